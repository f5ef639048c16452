"""Taking a session's changes back, and bringing them back again: one operation, in two directions."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import AsyncFileLock

from outlast import faults
from outlast.clients.sdk.connection import Connection
from outlast.clients.sdk.views import Restored
from outlast.errors import OutlastError, UsageError
from outlast.jobs import changes, gaps
from outlast.snapshots import ABSENT, Archive, Change, planning, saved
from outlast.snapshots.checkouts import head_of
from outlast.snapshots.records import FolderChange, Head
from outlast.snapshots.restoring import Restoration
from outlast.store import Transaction
from outlast.store.footprints import Footprint
from outlast.store.records import Session, Undone
from outlast.transcript import UserMessage

Verb = Literal["undo", "redo"]


@dataclass(frozen=True)
class _Order:
    verb: Verb
    session: Session
    record: Undone
    """What the session's stack gains or loses."""
    changes: Sequence[Change]
    folders: Sequence[FolderChange]
    notes: Sequence[str]
    """The warnings so far."""
    contested: Collection[Path] = ()
    """Someone else has changed these between two of the job's calls."""
    moved_in: Collection[Path] = ()
    by_commands: Collection[Path] = ()
    reversing: Restoration | None = None


async def undo(connection: Connection, session_id: str, from_step: int | None, partial: bool) -> Restored:
    async with _turn(connection, session_id, "undo") as (archive, finished, notes):
        if finished:
            return finished
        session, record, footprints, blind = await connection.store.read(_to_undo, session_id, from_step)
        if blind and not partial:
            rest = " --partial takes back the rest." if changes.net(footprints) else ""
            raise UsageError("\n".join([*blind, f"Nothing was changed.{rest}"]))
        head = await asyncio.to_thread(head_of, archive.root)
        notes += _check_head("undo", [item.heads for item in footprints if item.heads], head, partial)
        order = _Order(
            "undo",
            session,
            record.model_copy(update={"head": head}),
            [change.reversed() for change in changes.net(footprints)],
            [change.reversed() for change in changes.net_folders(footprints)],
            [*notes, *blind, *gaps.uncovered(footprints, session.workspace)],
            contested=changes.interleaved(footprints),
            moved_in=changes.moved_in(footprints),
            by_commands={change.path for item in footprints if item.began for change in item.changes},
        )
        return await _carry_out(connection, archive, order, partial)


async def redo(connection: Connection, session_id: str, partial: bool) -> Restored:
    async with _turn(connection, session_id, "redo") as (archive, finished, notes):
        if finished:
            return finished
        session = await connection.store.read(_at_rest, session_id)
        if not session.undone:
            reminder = saved.reminder(connection.home, session_id)
            raise UsageError(
                f"There is nothing to redo. An undo can be redone until the session's next step. {reminder}".strip()
            )
        last = session.undone[-1]
        if session.merged and session.merged[-1].step == session.step:
            reminder = saved.reminder(connection.home, session_id)
            raise UsageError(f"The undo was made in a worktree, which has been merged since. {reminder}".strip())
        head = await asyncio.to_thread(head_of, archive.root)
        notes += _check_head("redo", [(last.head, last.head)] if last.head else [], head, partial)
        if undoing := last.saved and Restoration.load(archive, saved.folder_of(archive.home, session_id) / last.saved):
            forwards = [Change(path=swap.path, before=swap.becomes, after=swap.was) for swap in undoing.plan.swaps]
            folders = [change.reversed() for change in undoing.plan.folders]
        else:
            forwards, folders = await connection.store.read(_as_recorded, session, last)
        order = _Order("redo", session, last, forwards, folders, notes, reversing=undoing or None)
        return await _carry_out(connection, archive, order, partial)


@asynccontextmanager
async def _turn(
    connection: Connection, session_id: str, verb: Verb
) -> AsyncIterator[tuple[Archive, Restored | None, list[str]]]:
    """One at a time in a workspace, and only once what was cut off has been settled.

    Gives the result if that was this same request, which must not be carried out twice, and any warnings.
    """
    connection.refuse_agents()
    archive = Archive(connection.home, (await connection.store.read(_at_rest, session_id)).workspace.root)
    if not archive.root.is_dir() or archive.root.resolve() != archive.root:
        raise UsageError(f"The job's folder {archive.root} has been moved or removed. Nothing was changed.")
    try:
        async with AsyncFileLock(connection.home.folder("locks") / f"undo-{archive.folder.name}"):
            session = await connection.store.read(_at_rest, session_id)
            yield archive, *await asyncio.to_thread(_settle, archive, session, verb)
    except OSError as error:
        raise UsageError(f"Cannot {verb}: {_cause(error)}") from None


def _settle(archive: Archive, session: Session, verb: Verb) -> tuple[Restored | None, list[str]]:
    finished, notes = None, []
    for folder in saved.pending(archive.home, session.id):
        restoration = Restoration.load(archive, folder) or Restoration(archive, folder, planning.Plan())
        if session.last_restored and session.last_restored.saved == folder.name:
            restoration.finish()
            if folder.name.endswith(verb):
                last = session.last_restored
                said = (f"This finished the {verb} that had been cut off.", *_where_saved(restoration))
                finished = Restored(from_step=last.from_step, files=last.files, left=last.left, notes=said)
        elif restoration.roll_back(later=True) or folder.exists():
            notes.append(f"An earlier attempt was cut off, and files have changed since. What it saved is in {folder}.")
    return finished, notes


def _at_rest(tx: Transaction, session_id: str) -> Session:
    session = tx.sessions.get(session_id)
    if session.parent_id:
        raise UsageError(f"{session_id} is a subagent. Undo in its root session, {session.root_id}.")
    if session.active and session.state != "suspended":
        raise UsageError(f"The job is {session.state}. Suspend or abort it first.")
    return session


def _to_undo(
    tx: Transaction, session_id: str, from_step: int | None
) -> tuple[Session, Undone, list[Footprint], list[str]]:
    session, infos = _at_rest(tx, session_id), tx.transcripts.infos(session_id)
    if from_step is None:
        before = session.undone[-1].from_step if session.undone else session.step + 2
        prompts = (info for info in infos if isinstance(info, UserMessage) and info.is_prompt)
        from_step = max((prompt.step for prompt in prompts if prompt.step < before), default=None)
    if from_step is None or not 1 <= from_step <= session.step + 1:
        raise UsageError(f"There is nothing to undo there. The session has {session.step} steps.")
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
        for item in session.merged
        if item.step >= from_step
    ]


def _as_recorded(tx: Transaction, session: Session, last: Undone) -> tuple[list[Change], list[FolderChange]]:
    """For an undo that has no folder: one of release 0.1.0, one that changed nothing, or one whose folder is gone."""
    footprints = list(filter(None, map(tx.footprints.find, last.footprints)))
    if last.files and len(footprints) < len(last.footprints):
        raise UsageError("There is no record of what the undo took: `outlast gc` has removed it. Nothing was changed.")
    forwards = [item for item in changes.net(footprints) if changes.shown(item.path, session.workspace) in last.files]
    return forwards, changes.net_folders(footprints)


def _check_head(verb: Verb, heads: Sequence[tuple[Head, Head]], now: Head, partial: bool) -> list[str]:
    """`heads`: before and after each call. The versions on record are those of the first, and of no other branch."""
    if not heads or now == (first := heads[0][0]):
        return []
    by_the_job = now == heads[-1][1]
    # Nothing was checked out: a new repository, or a new branch of the job's own.
    is_harmless = first == Head() or (by_the_job and now.commit == first.commit)
    if now.branch == first.branch or is_harmless:
        who = "The job moved HEAD" if by_the_job and verb == "undo" else "HEAD has moved"
        return [f"{who} to {now}, at {now.commit[:10] or 'no commit'}. {verb.title()} changes only files, not commits."]
    problem = f"The folder is on {now}, and these changes {'began' if verb == 'undo' else 'were undone'} on {first}."
    if not partial:
        raise UsageError(f"{problem}\nNothing was changed. Switch back first, or {verb} them here with --partial.")
    return [problem]


async def _carry_out(connection: Connection, archive: Archive, order: _Order, partial: bool) -> Restored:
    session = order.session
    restoration, restored, left = await asyncio.to_thread(_prepare, archive, order, partial)
    done = {"files": restored.files, "left": restored.left, "saved": restoration.folder.name}
    record = order.record.model_copy(update=done)

    async def change_and_record() -> None:
        try:
            await asyncio.to_thread(restoration.carry_out, order.reversing)
            faults.reach("undo.done")
            await connection.store.write(session.id, _note, session, record, order.verb, left)
        except (OutlastError, OSError) as error:
            raise await asyncio.to_thread(_roll_back, restoration, order.verb, error) from None
        faults.reach("undo.recorded")
        try:
            await asyncio.to_thread(restoration.finish)
        except OSError as error:
            raise OutlastError(f"The {order.verb} is done but for tidying up: {_cause(error)} Run it again.") from None
        if order.reversing:
            await asyncio.to_thread(order.reversing.discard_if_back)

    task = asyncio.ensure_future(change_and_record())
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:  # The turn is ours until the files are whole, one way or the other.
        await asyncio.wait([task])
        raise
    return restored


def _prepare(archive: Archive, order: _Order, partial: bool) -> tuple[Restoration, Restored, set[Path]]:
    workspace, verb = order.session.workspace, order.verb
    unknown = {change.path for change in order.changes if not change.is_known}
    only_copies = {item.path for item in order.changes if item.path in order.moved_in and _is_only_copy(item.path)}
    staying = {item.path for item in order.changes if item.path in only_copies and item.after == ABSENT}
    blocked = {change.path for change in order.changes if change.path in order.contested} - unknown - staying
    blocked |= planning.obstructed([item for item in order.changes if item.path not in unknown | staying | blocked])
    if blocked and not partial:
        raise UsageError(
            "\n".join(
                [
                    f"Something else has changed these files since: {changes.listed(blocked, workspace)}.",
                    *order.notes,
                    f"Nothing was changed. `{verb} --partial` leaves them alone, and does the rest.",
                ]
            )
        )
    left = unknown | staying | blocked
    clear = [change for change in order.changes if change.path not in left]
    plan = planning.plan(clear, order.folders, unshared=order.moved_in)
    restoration = Restoration(archive, saved.new_folder(archive.home, order.session.id, verb), plan)
    replaced = {swap.path for swap in plan.swaps if swap.was}
    doubts = (
        ("Something else has changed these since", blocked),
        ("A version of these is not known", unknown),
        ("These may be the only copies, moved in from an ignored or outside place, and stay", staying),
        (
            "What these held came from an ignored or outside place, and is now only saved",
            only_copies & replaced,
        ),
        (
            "These changed while a command ran. Undo cannot tell that from an edit of yours at the same time",
            replaced.intersection(order.by_commands),
        ),
    )
    notes = [line for about, paths in doubts for line in changes.sentence(about, paths, workspace)]
    chmods = [change.path for change in plan.folders if None not in (change.before, change.after)]
    restored = Restored(
        from_step=order.record.from_step,
        files=tuple(changes.shown(path, workspace) for path in [*(change.path for change in clear), *chmods]),
        left=tuple(changes.shown(path, workspace) for path in sorted(left)),
        notes=(*order.notes, *notes, *_where_saved(restoration)),
    )
    return restoration, restored, left


def _is_only_copy(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and path.stat().st_nlink == 1


def _where_saved(restoration: Restoration) -> list[str]:
    return [f"What it deleted or overwrote is saved in {restoration.folder}"] if restoration.has_copies else []


def _roll_back(restoration: Restoration, verb: Verb, error: Exception) -> OutlastError:
    try:
        changed = restoration.roll_back()
    except OSError as second:
        return OutlastError(
            f"The {verb} is half done: {_cause(error)} Going back failed too: {_cause(second)} "
            f"Put that right, and run it again. What it replaced is saved in {restoration.folder}"
        )
    kept = f" What it had saved is in {restoration.folder}" if changed else ""
    return UsageError(f"Cannot {verb}. {_cause(error)} Nothing was changed.{kept}")


def _cause(error: Exception) -> str:
    if not isinstance(error, OSError):
        return str(error)
    return f"{error.strerror or error} ({error.filename!r})." if error.filename else f"{error.strerror or error}."


def _note(tx: Transaction, seen: Session, record: Undone, verb: Verb, left: Collection[Path]) -> None:
    session = _at_rest(tx, seen.id)
    if (session.step, session.undone) != (seen.step, seen.undone):
        raise UsageError("The session has gone on meanwhile.")
    tx.footprints.mark(record.footprints, undone=verb == "undo", left=left)
    stack = (*session.undone, record) if verb == "undo" else session.undone[:-1]
    tx.sessions.change(session.id, undone=stack, last_restored=record.model_copy(update={"footprints": ()}))
    tx.sessions.announce(session.id)
