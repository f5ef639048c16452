"""Carrying out an undo or a redo: one at a time, whole or not at all, and on record."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import AsyncFileLock

from outlast.base import faults
from outlast.base.errors import OutlastError, UsageError
from outlast.jobs import changes
from outlast.services.caller import Caller
from outlast.services.views import Restored
from outlast.store import Transaction
from outlast.store.errors import StoreUnavailable
from outlast.store.records import Undone
from outlast.store.session import Session
from outlast.workspaces.snapshots import ABSENT, Archive, Change, planning, saved
from outlast.workspaces.snapshots.records import FolderChange
from outlast.workspaces.snapshots.restoring import Restoration
from outlast.workspaces.snapshots.saved import Verb


@dataclass(frozen=True)
class Order:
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


@asynccontextmanager
async def turn(
    caller: Caller, session_id: str, verb: Verb
) -> AsyncIterator[tuple[Archive, Restored | None, list[str]]]:
    """One at a time in a workspace, and only once what was cut off has been settled.

    Gives the result if that was this same request, which must not be carried out twice, and any warnings.
    """
    caller.refuse_agents()
    archive = Archive(caller.home, (await caller.store.read(at_rest, session_id)).workspace.root)
    if not saved.is_in_place(archive.root):
        raise UsageError(f"The job's folder {archive.root} has been moved or removed. Nothing was changed.")
    try:
        async with AsyncFileLock(caller.home.folder("locks") / f"undo-{archive.folder.name}"):
            session = await caller.store.read(at_rest, session_id)
            yield archive, *await asyncio.to_thread(_settle, archive, session, verb)
    except OSError as error:
        raise UsageError(f"Cannot {verb}: {_cause(error)}") from None


def _settle(archive: Archive, session: Session, verb: Verb) -> tuple[Restored | None, list[str]]:
    finished, notes = None, []
    for folder in saved.pending(archive.home, session.id):
        restoration = Restoration.load(archive, folder) or Restoration(archive, folder, planning.Plan())
        if last := _record_of(session, restoration):
            restoration.finish()
            if folder.name.endswith(verb):
                said = (f"This finished the {verb} that had been cut off.", *_where_saved(restoration))
                finished = Restored(from_step=last.from_step, files=last.files, left=last.left, notes=said)
        elif restoration.roll_back(later=True) or folder.exists():
            notes.append(f"An earlier attempt was cut off, and files have changed since. What it saved is in {folder}.")
    return finished, notes


def _record_of(session: Session, restoration: Restoration) -> Undone | None:
    last = session.notes.last_restored
    return last if last and last.saved == restoration.folder.name else None


async def refuse_half_restored(caller: Caller, session_id: str) -> None:
    *_, root = await caller.store.read(lambda tx: tx.sessions.lineage(session_id))
    if verb := saved.half_done(caller.home, root.id, root.workspace.root):
        raise UsageError(
            f"Its last {verb} has not finished. If that was cut off, run `outlast {verb} {root.id}` again."
        )


def at_rest(tx: Transaction, session_id: str) -> Session:
    session = tx.sessions.get(session_id)
    if session.parent_id:
        raise UsageError(f"{session_id} is a subagent. Undo in its root session, {session.root_id}.")
    if session.active and session.standing.state != "suspended":
        raise UsageError(
            f"The job is {session.standing.state}. Suspend or abort it first, and wait until it has stopped."
        )
    return session


async def carry_out(caller: Caller, archive: Archive, order: Order, partial: bool) -> Restored:
    session = order.session
    restoration, restored, left = await asyncio.to_thread(_prepare, archive, order, partial)
    done = {"files": restored.files, "left": restored.left, "saved": restoration.folder.name}
    record = order.record.model_copy(update={**done, "was_back": restoration.plan == planning.Plan()})

    async def change_and_record() -> None:
        try:
            await asyncio.to_thread(restoration.carry_out, order.reversing)
            faults.reach("undo.done")
            await caller.store.write(session.id, _note, session, record, order.verb, left)
        except (OutlastError, OSError) as error:
            if not (isinstance(error, StoreUnavailable) and await _is_on_record(caller, order, restoration)):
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


async def _is_on_record(caller: Caller, order: Order, restoration: Restoration) -> bool:
    """A commit may stand though its answer was lost. If the store cannot say, the next run settles it."""
    try:  # A write waits for a commit that is still under way. A read would not.
        session = await caller.store.write(order.session.id, _session_now, order.session.id)
    except StoreUnavailable as error:
        raise StoreUnavailable(f"The {order.verb} has not finished, so run it again. {error}") from None
    return _record_of(session, restoration) is not None


def _session_now(tx: Transaction, session_id: str) -> Session:
    return tx.sessions.get(session_id)


def _prepare(archive: Archive, order: Order, partial: bool) -> tuple[Restoration, Restored, set[Path]]:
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
        ("These were that way already", {change.path for change in clear} - {swap.path for swap in plan.swaps}),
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
    kind = StoreUnavailable if isinstance(error, StoreUnavailable) else UsageError  # The first is worth another try.
    return kind(f"Cannot {verb}. {_cause(error)} Nothing was changed.{kept}")


def _cause(error: Exception) -> str:
    if not isinstance(error, OSError):
        return str(error)
    return f"{error.strerror or error} ({error.filename!r})." if error.filename else f"{error.strerror or error}."


def _note(tx: Transaction, seen: Session, record: Undone, verb: Verb, left: Collection[Path]) -> None:
    session = at_rest(tx, seen.id)
    if (session.notes.step, session.notes.undone) != (seen.notes.step, seen.notes.undone):
        raise UsageError("The session has gone on meanwhile.")
    tx.footprints.mark(record.footprints, undone=verb == "undo", left=left)
    stack = (*session.notes.undone, record) if verb == "undo" else session.notes.undone[:-1]
    tx.sessions.set_notes(session.id, undone=stack, last_restored=record.model_copy(update={"footprints": ()}))
    tx.sessions.announce(session.id)
