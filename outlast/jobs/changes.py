"""What a session and its subagents have done to the files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from outlast.jobs import inputs
from outlast.snapshots import Change
from outlast.store import Transaction
from outlast.store.footprints import Footprint
from outlast.store.inbox import Input
from outlast.workspace import Workspace

_MOST_NAMES = 50


def of(tx: Transaction, session_id: str, *, this_job: bool = False) -> list[Footprint]:
    """In its own workspace: a subagent's work in a worktree counts once it is merged."""
    session = tx.sessions.get(session_id)
    ids = {member.id for member in tx.sessions.subtree(session_id)}
    found = tx.footprints.of_tree(session.root_id, session.job_mark if this_job else 0)
    return [
        item
        for item in found
        if item.session_id in ids and item.workspace == session.workspace.root and not (item.undone or item.before)
    ]


def net(footprints: Iterable[Footprint]) -> list[Change]:
    """From each file's first version to its last."""
    by_path: dict[Path, Change] = {}
    for change in (change for footprint in footprints for change in footprint.changes):
        by_path[change.path] = by_path.get(change.path, change).model_copy(update={"after": change.after})
    return [change for _, change in sorted(by_path.items()) if change.before != change.after or not change.is_known]


def interleaved(footprints: Iterable[Footprint]) -> set[Path]:
    """The files that someone else changed between two of these."""
    last: dict[Path, str | None] = {}
    found = set()
    for change in (change for footprint in footprints for change in footprint.changes):
        if last.get(change.path, change.before) != change.before:
            found.add(change.path)
        last[change.path] = change.after
    return found


def names(footprints: Sequence[Footprint], workspace: Workspace) -> str:
    files = [workspace.display(change.path) for change in net(footprints)]
    more = [f"and {len(files) - _MOST_NAMES} more"] if len(files) > _MOST_NAMES else []
    unknown = ["perhaps others (a snapshot failed)"] if any(footprint.problem for footprint in footprints) else []
    return ", ".join([*files[:_MOST_NAMES], *more, *unknown])


def tell_of_undoing(tx: Transaction, session_id: str) -> None:
    """The transcript still shows the work, so the model must hear that it is gone. That also ends `redo`."""
    if undone := tx.sessions.get(session_id).undone:
        files = ", ".join(list(dict.fromkeys(name for item in undone for name in item.files))[:_MOST_NAMES])
        text = f"The person has taken back your latest changes. These files are as they were before: {files or 'none'}."
        inputs.say(tx, session_id, Input(key="", text=text, synthetic=True))
        tx.sessions.change(session_id, undone=())
