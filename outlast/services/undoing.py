"""What an undo takes back and a redo brings back, and whether the checkout still stands where they belong."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

from outlast.base.errors import UsageError
from outlast.contracts.transcript import UserMessage
from outlast.contracts.workspace import Workspace
from outlast.jobs import changes, gaps
from outlast.services.caller import Caller
from outlast.services.restoring import Order, at_rest, carry_out, refuse_half_restored, turn
from outlast.services.views import Restored
from outlast.store import Transaction
from outlast.store.footprints import Footprint
from outlast.store.records import Undone
from outlast.store.session import Session
from outlast.workspaces.snapshots import Change, saved
from outlast.workspaces.snapshots.checkouts import head_of
from outlast.workspaces.snapshots.records import FolderChange, Head
from outlast.workspaces.snapshots.restoring import Restoration
from outlast.workspaces.snapshots.saved import Verb


async def undo(caller: Caller, session_id: str, from_step: int | None, partial: bool) -> Restored:
    async with turn(caller, session_id, "undo") as (archive, finished, notes):
        if finished:
            return finished
        session, record, footprints, blind = await caller.store.read(_to_undo, session_id, from_step)
        backwards = [change.reversed() for change in changes.net(footprints)]
        if blind and not (partial and backwards):
            rest = " --partial takes back the rest." if backwards else ""
            raise UsageError("\n".join([*blind, f"Nothing was changed.{rest}"]))
        heads, moves = await _check_heads("undo", session.workspace, changes.heads(footprints), backwards, partial)
        order = Order(
            "undo",
            session,
            record.model_copy(update={"heads": heads}),
            backwards,
            [change.reversed() for change in changes.net_folders(footprints)],
            [*notes, *moves, *blind, *gaps.uncovered(footprints, session.workspace)],
            contested=changes.interleaved(footprints),
            moved_in=changes.moved_in(footprints),
            by_commands={change.path for item in footprints if item.began for change in item.changes},
        )
        return await carry_out(caller, archive, order, partial)


async def redo(caller: Caller, session_id: str, partial: bool) -> Restored:
    async with turn(caller, session_id, "redo") as (archive, finished, notes):
        if finished:
            return finished
        session = await caller.store.read(at_rest, session_id)
        if not session.notes.undone:
            reminder = saved.reminder(caller.home, session_id)
            raise UsageError(
                f"There is nothing to redo. An undo can be redone until the session's next step. {reminder}".strip()
            )
        last = session.notes.undone[-1]
        if session.merged and session.merged[-1].step == session.notes.step:
            reminder = saved.reminder(caller.home, session_id)
            raise UsageError(f"The undo was made in a worktree, which has been merged since. {reminder}".strip())
        if undoing := last.saved and Restoration.load(archive, saved.folder_of(archive.home, session_id) / last.saved):
            forwards = [Change(path=swap.path, before=swap.becomes, after=swap.was) for swap in undoing.plan.swaps]
            folders = [change.reversed() for change in undoing.plan.folders]
        elif last.was_back:
            forwards, folders = [], []
        else:
            forwards, folders = await caller.store.read(_as_recorded, session, last)
        recorded = {folder: (head, head) for folder, head in last.heads.items()}
        _, moves = await _check_heads("redo", session.workspace, recorded, forwards, partial)
        order = Order("redo", session, last, forwards, folders, [*notes, *moves], reversing=undoing or None)
        return await carry_out(caller, archive, order, partial)


async def redo_all(caller: Caller, session_id: str) -> list[Restored]:
    """Reverses every undo, the latest first."""

    def is_any_left(tx: Transaction) -> bool:
        return bool(tx.sessions.get(session_id).notes.undone) or saved.unfinished(caller.home, session_id) == "redo"

    restored = []
    while await caller.store.read(is_any_left):
        await caller.need_files_of(session_id)
        restored.append(await redo(caller, session_id, partial=False))
    await refuse_half_restored(caller, session_id)
    return restored


def _to_undo(
    tx: Transaction, session_id: str, from_step: int | None
) -> tuple[Session, Undone, list[Footprint], list[str]]:
    session, infos = at_rest(tx, session_id), tx.transcripts.infos(session_id)
    if from_step is None:
        before = session.notes.undone[-1].from_step if session.notes.undone else session.notes.step + 2
        prompts = (info for info in infos if isinstance(info, UserMessage) and info.is_prompt)
        from_step = max((prompt.step for prompt in prompts if prompt.step < before), default=None)
    if from_step is None and session.notes.undone:
        raise UsageError("Every prompt's changes have been taken back already. `redo` reverses the last undo.")
    if from_step is None or not 1 <= from_step <= session.notes.step + 1:
        raise UsageError(f"There is nothing to undo there. The session has {session.notes.step} steps.")
    footprints = [item for item in changes.of(tx, session_id) if item.step >= from_step]
    blind = gaps.blind_steps(tx, session, footprints, from_step)
    blind += [
        f"Step {item.step} ({item.title}) has not ended, so what it changes is not known."
        for item in changes.under_way(tx, session_id)
        if item.step >= from_step
    ]
    blind += _merged_away(session, from_step)
    first = next((info.id for info in infos if info.step >= from_step), "")
    record = Undone(from_step=from_step, message_id=first, footprints=tuple(item.key for item in footprints), files=())
    return session, record, footprints, blind


def _merged_away(session: Session, from_step: int) -> list[str]:
    return [
        f"The changes up to step {item.step} are merged into {item.into}, and undo takes back no commits. "
        f"They are {item.worktree.base[:10]}..{item.commit[:10]}, for `git revert`."
        if item.commit != item.worktree.base
        else f"The changes up to step {item.step} were made in a worktree, and its merge added no commit."
        for item in session.merged
        if item.step >= from_step
    ]


def _as_recorded(tx: Transaction, session: Session, last: Undone) -> tuple[list[Change], list[FolderChange]]:
    """For an undo that has no folder: one of release 0.1.0, or one whose folder is gone."""
    footprints = list(filter(None, map(tx.footprints.find, last.footprints)))
    if last.files and len(footprints) < len(last.footprints):
        raise UsageError("There is no record of what the undo took: `outlast gc` has removed it. Nothing was changed.")
    forwards = [item for item in changes.net(footprints) if changes.shown(item.path, session.workspace) in last.files]
    return forwards, changes.net_folders(footprints)


async def _check_heads(
    verb: Verb,
    workspace: Workspace,
    recorded: Mapping[Path, tuple[Head, Head]],
    changed: Sequence[Change],
    partial: bool,
) -> tuple[dict[Path, Head], list[str]]:
    """`recorded`: before and after the changes. Returns where the repositories stand now, and what to say of it."""
    heads = await asyncio.to_thread(lambda: {folder: head_of(folder) for folder in recorded})
    concerned = {workspace.root, *(folder for change in changed for folder in change.path.parents)}
    notes, problems = [], []
    for folder, (first, last) in sorted(recorded.items()):
        if (now := heads[folder]) == first:
            continue
        name = "The folder" if folder == workspace.root else changes.shown(folder, workspace)
        by_the_job = verb == "undo" and now == last
        if by_the_job and now == Head():
            notes.append(f"{name} was a repository. Undo brings back its files, and not its history.")
        elif first == Head():
            notes.append(f"{name} has become a repository, and its .git stays.")
        elif folder in concerned and _is_elsewhere(first, now, by_the_job):
            did = "began" if verb == "undo" else "were undone"
            problems.append(f"{name} is on {now}, and these changes {did} on {first}.")
        else:
            who = "The job moved HEAD" if by_the_job else "HEAD has moved"
            where, commit = "" if folder == workspace.root else f" in {name}", now.commit[:10] or "no commit"
            to = f"along {now}, to {commit}" if now.branch and now.branch == first.branch else f"to {now}, at {commit}"
            notes.append(f"{who}{where} {to}. {verb.title()} changes only files, not commits.")
    if problems and not partial:
        way_out = f"Nothing was changed. Switch back first, or {verb} them here with --partial."
        raise UsageError("\n".join([*problems, way_out]))
    return heads, [*problems, *notes]


def _is_elsewhere(first: Head, now: Head, by_the_job: bool) -> bool:
    """The versions on record are those of the first branch. To begin a new one there checks nothing out."""
    return now.branch != first.branch and not (by_the_job and now.commit == first.commit)
