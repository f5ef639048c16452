"""Ending a job that cannot be closed out in the usual way, as when a record of it is damaged."""

import asyncio
from contextlib import suppress
from pathlib import Path

from sqlalchemy.exc import DatabaseError

from outlast.activities.host import Host
from outlast.activities.keeper import processes
from outlast.base.home import Home
from outlast.base.ids import now_ms
from outlast.contracts.reasons import Reason
from outlast.contracts.transcript import Span, ToolFailed
from outlast.jobs import control, endings, inputs, states
from outlast.store import Transaction, files
from outlast.store.errors import StoreDamaged
from outlast.store.requests import Decision
from outlast.store.session import Session
from outlast.store.wreckage import Wreck


async def write_off(host: Host, session_id: str, cause: str = "") -> None:
    """It reads no note and runs no tool, so a call that was under way gets no account of how far it came."""
    if kept := await host.store.write(session_id, _take_out_wrecks, host.home.path, session_id):
        cause = f"Damaged records of it were set aside in {kept}."
    tree = await host.store.write(session_id, _fence, session_id)
    await asyncio.to_thread(end_commands, host.home, {session.id for session in tree})
    await host.store.write(session_id, _end, tree, cause)
    if kept:
        await host.store.write(session_id, states.give_notice, session_id, cause)
    with suppress(StoreDamaged):  # The job has ended even if its transcript is on a bad page.
        await host.store.write(session_id, _close_calls, tree)


def shelve(tx: Transaction, wrecks: list[Wreck], shelf: Path) -> None:
    for wreck in wrecks:
        (shelf / f"{wreck.table}-{wreck.key}".replace("/", "_")).write_bytes(wreck.content)
        tx.wreckage.remove(wreck)
    for wreck in wrecks:
        if wreck.table == "sessions" and wreck.key == wreck.root_id:
            tx.sessions.set_identity(
                wreck.root_id, configuration=control.unconfigured(tx, tx.sessions.get(wreck.root_id)).configuration
            )


def _take_out_wrecks(tx: Transaction, home: Path, session_id: str) -> Path | None:
    try:
        wrecks = tx.wreckage.find(tx.wreckage.root_of(session_id) or session_id)
    except DatabaseError:  # A bad page. Only a new file mends that.
        return None
    if not wrecks:
        return None
    shelve(tx, wrecks, shelf := files.new_shelf(home))
    return shelf


def _fence(tx: Transaction, session_id: str) -> list[Session]:
    """Those that are to end, with any stand-in: what its session had started may still run."""
    tree = [session for session in tx.sessions.subtree(session_id) if session.active or not session.created]
    for session in tree:
        tx.sessions.set_standing(session.id, stop=session.standing.stop or control.ABORTED)
        tx.ledger.fence(session.id)
    return tree


def end_commands(home: Home, session_ids: set[str]) -> bool:
    """By the marks in their environment, with no help from the store. False if there were none."""
    running = processes.of_sessions(home, session_ids)
    processes.end(running)
    return bool(running)


def _end(tx: Transaction, tree: list[Session], cause: str) -> None:
    for session in reversed(tree):
        if not (stop := tx.sessions.get(session.id).standing.stop):
            continue
        for effect in tx.ledger.open(session.id):
            tx.ledger.finish(tx.ledger.claim(effect))
        for request in tx.requests.pending(session.root_id):
            if request.session_id == session.id:
                tx.requests.decide(request, Decision(verdict="withdrawn"))
        endings.end(
            tx, session.id, stop.state, Reason(code=stop.reason.code, text=f"{stop.reason.text} {cause}".strip())
        )
        states.stir(tx, session.id)


def _close_calls(tx: Transaction, tree: list[Session]) -> None:
    for session in tree:
        if tx.sessions.get(session.id).active:  # It has been prompted again.
            continue
        for call in (call for message in tx.transcripts.of(session.id) for call in message.calls if call.is_open):
            error = "The job was ended while this call was open. It may have had its effect."
            state = ToolFailed(input=call.state.input, error=error, time=Span(start=now_ms(), end=now_ms()))
            tx.transcripts.replace_part(call.model_copy(update={"state": state}))
        inputs.admit(tx, session.id, tx.inbox.waiting(session.id))
