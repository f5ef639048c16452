"""What the record of a session's changes lacks, in words. Whoever shows or undoes changes passes these on."""

from collections.abc import Sequence
from dataclasses import dataclass

from outlast.contracts.display import not_merged
from outlast.contracts.transcript import UserMessage
from outlast.contracts.workspace import Workspace
from outlast.jobs import changes
from outlast.jobs.scope import Scope
from outlast.store import Transaction
from outlast.store.footprints import Footprint
from outlast.store.session import Session
from outlast.workspaces.snapshots.records import in_git
from outlast.workspaces.worktrees.installed import is_cache

SNAPSHOTS_OFF = 'Snapshots are off ("snapshot": false).'
NOTHING = "Nothing has been changed. Snapshots leave out ignored files, and all outside the project."


@dataclass(frozen=True)
class Gaps:
    blind: tuple[str, ...]
    """Steps of which it is not known what they changed."""
    others: tuple[str, ...]

    @property
    def all(self) -> tuple[str, ...]:
        return (*self.blind, *self.others)


def in_diff(tx: Transaction, session_id: str) -> Gaps:
    session, footprints = tx.sessions.get(session_id), changes.standing(tx, session_id)
    workspace, net = session.workspace, changes.net(footprints)
    unknown = [item.path for item in net if not item.is_known]
    permissions = [item.path for item in net if item.is_known and in_git(item.before) == in_git(item.after)]
    permissions += [item.path for item in changes.net_folders(footprints) if None not in (item.before, item.after)]
    others = [
        *changes.sentence("Changed too, but a version is not known", unknown, workspace),
        *changes.sentence("Permissions changed, which a patch does not show", permissions, workspace),
        *uncovered(footprints, workspace),
        *unmerged_below(tx, session_id),
    ]
    if not net:
        moved = {folder for item in footprints for folder in item.moved_heads}
        about = "HEAD has moved too, which a patch does not show"
        others += [f"{about}."] if moved == {workspace.root} else changes.sentence(f"{about}, in", moved, workspace)
    if under_way := changes.under_way(tx, session_id):
        others.append(f"What step {under_way[0].step} ({under_way[0].title}) changes is not known until it ends.")
    # A merge stores the patch of the steps before it.
    merged = 0 if session.is_subagent else max((item.step for item in session.merged if item.patch_id), default=0)
    return Gaps(tuple(blind_steps(tx, session, footprints, merged + 1)), tuple(others))


def unmerged_below(tx: Transaction, session_id: str) -> list[str]:
    below = filter(is_unmerged, tx.sessions.subtree(session_id)[1:])
    return [not_merged(member.id, member.title, of_playbook=member.of_playbook) for member in below]


def is_unmerged(subagent: Session) -> bool:
    worktree = subagent.worktree
    if not worktree or worktree.is_discarded or subagent.active:
        return False
    return bool(worktree.is_shelved or (worktree.base and not worktree.setup_due))


def blind_steps(tx: Transaction, session: Session, footprints: Sequence[Footprint], from_step: int) -> list[str]:
    """`footprints`: the session's own, from that step on."""
    stored = tx.footprints.of_tree(session.root_id)
    lost = [(item.step, item.problem) for item in stored if item.is_collected]
    lost.append((_copied_steps(tx, session), "They were copied from another session, by `fork` or `import`."))
    if not stored:  # Release 0.1.0 left no mark of these two.
        if not tx.events.after(session.root_id, 0, 1):
            lost.append((session.notes.step, "`outlast gc` has removed it."))
        elif not Scope.of(tx, session.id).settings.snapshot:
            lost.append((session.notes.step, SNAPSHOTS_OFF))
    found = [f"There is no record of the changes up to step {step}. {why}" for step, why in lost if step >= from_step]
    if failed := [item for item in footprints if item.problem]:
        first, more = failed[0], f" Nor have {len(failed) - 1} later calls." if len(failed) > 1 else ""
        found.append(
            f"Step {first.step} ({first.title}) has no snapshot, so what it changed is not known.{more} {first.problem}"
        )
    return found


def uncovered(footprints: Sequence[Footprint], workspace: Workspace) -> list[str]:
    unseen = {path for item in footprints for path in item.unseen} - {item.path for item in changes.net(footprints)}
    unseen = {path for path in unseen if not is_cache(path)}
    found = changes.sentence("Changed too, but in no snapshot (ignored, too large or unreadable)", unseen, workspace)
    return found + [
        f"Step {item.step} left a command running ({item.title}). What that changed between calls is not known."
        for item in footprints
        if item.in_background
    ]


def _copied_steps(tx: Transaction, session: Session) -> int:
    """The messages of a fork or an import come first, and keep their times."""
    last = None if session.parent_id else tx.transcripts.last_older_than(session.id, session.created)
    if last is None:
        return 0
    return last.step - 1 if isinstance(last, UserMessage) else last.step
