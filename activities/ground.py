"""A step needs a workspace to stand on."""

from outlast.errors import OutlastError
from outlast.store.records import Session


class NotBuilt(Exception):
    """The job's clone is to be built on this host first."""

    def __init__(self, root_id: str) -> None:
        self.root_id = root_id


def is_built(root: Session) -> bool:
    return root.origin is None or (root.origin.is_built and root.origin.is_configured and root.workspace.root.exists())


def check(lineage: list[Session]) -> None:
    """Comes before anything is claimed. A session that is being stopped needs none."""
    session, root = lineage[0], lineage[-1]
    if session.stop or not session.active:
        return
    if not is_built(root):
        raise NotBuilt(root.id)
    is_to_be_made = session.worktree and not session.worktree.base
    if not (is_to_be_made or session.workspace.root.is_dir()):
        raise OutlastError(f"The workspace {session.workspace.root} is gone. Put it back, and resume.")
