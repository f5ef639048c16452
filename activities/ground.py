"""A step needs a record that is up to date, and a workspace, to stand on."""

from outlast.base.errors import OutlastError
from outlast.base.home import Home
from outlast.jobs import trail
from outlast.store.session import Session
from outlast.workspaces.snapshots import saved


class NotBuilt(Exception):
    """The job's clone is to be built on this host first."""

    def __init__(self, root_id: str) -> None:
        self.root_id = root_id


class Behind(OutlastError):
    """The job may have done more than the store knows of."""


def is_built(root: Session) -> bool:
    return root.origin is None or (root.origin.is_built and root.origin.is_configured and root.workspace.root.exists())


def check(home: Home, lineage: list[Session]) -> None:
    """Comes before anything is claimed. A session that is being stopped needs no workspace."""
    session, root = lineage[0], lineage[-1]
    if trail.is_ahead_of(home, root):
        raise Behind(f"The store does not agree with {trail.path(home, root.id)}. See `outlast doctor`.")
    if session.standing.stop or not session.active:
        return
    if not is_built(root):
        raise NotBuilt(root.id)
    if not (session.lacks_its_worktree or session.workspace.root.is_dir()):
        raise OutlastError(f"The workspace {session.workspace.root} is gone. Put it back, and resume.")
    is_held = any(member.standing.hold for member in lineage)
    if not is_held and (verb := saved.half_done(home, root.id, root.workspace.root)):
        # This reason outlives the undo, so it must not advise another. `resume` does, for as long as one is needed.
        raise OutlastError(f"It was woken before its {verb} had finished. To go on: outlast resume {root.id}")
