"""Taking a session's changes back, and bringing them back again."""

import asyncio
from collections.abc import Collection, Sequence
from pathlib import Path

from outlast.clients.sdk.connection import Connection
from outlast.clients.sdk.views import Restored
from outlast.errors import UsageError
from outlast.jobs import changes
from outlast.snapshots import Archive, Change, restoring
from outlast.store import Transaction
from outlast.store.footprints import Footprint
from outlast.store.records import Session, Undone
from outlast.transcript import UserMessage


async def undo(connection: Connection, session_id: str, from_step: int | None, partial: bool) -> Restored:
    session, step, footprints = await connection.store.read(_to_undo, session_id, from_step)
    if not partial and (blind := next((item for item in footprints if item.problem), None)):
        raise UsageError(
            f"Step {blind.step} ({blind.title}) has no snapshot, so what it changed is not known. {blind.problem}\n"
            "Nothing was changed. --partial takes back the rest."
        )
    backwards = [change.reversed() for change in changes.net(footprints)]
    restored = await _restore(connection, session, backwards, changes.interleaved(footprints), partial, step)
    infos = await connection.store.read(lambda tx: tx.transcripts.infos(session_id))
    first = next((info.id for info in infos if info.step >= step), "")
    record = Undone(
        from_step=step, message_id=first, footprints=tuple(item.key for item in footprints), files=restored.files
    )
    await connection.store.write(session_id, _note, session_id, (*session.undone, record), record, True)
    return restored


async def redo(connection: Connection, session_id: str) -> Restored:
    session = await connection.store.read(_at_rest, session_id)
    if not session.undone:
        raise UsageError("There is nothing to redo. An undo can be redone until the session's next step.")
    *earlier, last = session.undone
    footprints = await connection.store.read(lambda tx: list(filter(None, map(tx.footprints.find, last.footprints))))
    forwards = [item for item in changes.net(footprints) if session.workspace.display(item.path) in last.files]
    restored = await _restore(connection, session, forwards, (), False, last.from_step)
    await connection.store.write(session_id, _note, session_id, tuple(earlier), last, False)
    return restored


def _at_rest(tx: Transaction, session_id: str) -> Session:
    session = tx.sessions.get(session_id)
    if session.parent_id:
        raise UsageError(f"{session_id} is a subagent. Undo in its root session, {session.root_id}.")
    if session.active and session.state != "suspended":
        raise UsageError(f"The job is {session.state}. Suspend or abort it first.")
    return session


def _to_undo(tx: Transaction, session_id: str, from_step: int | None) -> tuple[Session, int, list[Footprint]]:
    session = _at_rest(tx, session_id)
    if from_step is None:
        before = session.undone[-1].from_step if session.undone else session.step + 2
        prompts = [
            info for info in tx.transcripts.infos(session_id) if isinstance(info, UserMessage) and info.is_prompt
        ]
        from_step = max((prompt.step for prompt in prompts if prompt.step < before), default=None)
    if from_step is None or not 1 <= from_step <= session.step + 1:
        raise UsageError(f"There is nothing to undo there. The session has {session.step} steps.")
    return session, from_step, [item for item in changes.of(tx, session_id) if item.step >= from_step]


async def _restore(
    connection: Connection,
    session: Session,
    wanted: Sequence[Change],
    mixed: Collection[Path],
    partial: bool,
    step: int,
) -> Restored:
    connection.refuse_agents()
    archive, display = Archive(connection.home, session.workspace.root), session.workspace.display
    known = [change for change in wanted if change.is_known]
    blocked = {change.path for change in await asyncio.to_thread(restoring.obstructed, archive, known)}
    blocked |= {change.path for change in known if change.path in mixed}
    if blocked and not partial:
        raise UsageError(
            f"Something else has changed these files since: {', '.join(map(display, sorted(blocked)))}.\n"
            "Nothing was changed. `undo --partial` leaves them alone, and takes back the rest."
        )
    clear = [change for change in known if change.path not in blocked]
    await asyncio.to_thread(restoring.apply, archive, clear)
    left = (change.path for change in wanted if change.path in blocked or not change.is_known)
    return Restored(from_step=step, files=tuple(display(item.path) for item in clear), left=tuple(map(display, left)))


def _note(tx: Transaction, session_id: str, stack: tuple[Undone, ...], record: Undone, undone: bool) -> None:
    tx.footprints.mark(record.footprints, undone=undone)
    tx.sessions.change(session_id, undone=stack)
    tx.sessions.announce(session_id)
