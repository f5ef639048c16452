"""After a stop is recorded: end the tree's commands, and give every open call a result. Safe to repeat."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from outlast.activities import setting_up
from outlast.activities.attempt import Attempt
from outlast.activities.calls import protecting, tracking
from outlast.activities.calls.closing import close_call
from outlast.activities.calls.context import call_context, folder_name
from outlast.activities.calls.masking import Masker
from outlast.activities.host import Host
from outlast.activities.keeper import Keeper, processes
from outlast.activities.model.failures import charge_estimate
from outlast.activities.model.step import StepNote, abandon, retract
from outlast.activities.playbooks.tools import OF_SCRIPTS
from outlast.activities.tools.base import Tool
from outlast.activities.tools.registry import BUILT_IN
from outlast.base import faults
from outlast.base.errors import OutlastError
from outlast.contracts.settings import Secrets
from outlast.contracts.transcript import NamedError
from outlast.jobs import endings, inputs, secrets
from outlast.jobs.scope import Scope
from outlast.store import Claim, Transaction
from outlast.store.footprints import Footprint
from outlast.store.ledger import Effect
from outlast.store.session import Session
from outlast.workspaces.watching import Moment


@dataclass(frozen=True)
class _Begun:
    """An effect that may still be at work in the world."""

    scope: Scope
    effect: Effect
    tool_name: str
    folder_name: str


async def close_out(host: Host, session_id: str) -> None:
    # A stop fences every attempt, so the notes that are read here are the last ones.
    while True:
        begun = await host.store.read(_begun, session_id)
        progress = await asyncio.gather(*(_interrupt(host, item) for item in begun))
        await _end_leftovers(host, session_id)
        await _end_watches(host, session_id)
        for item in begun:
            await _note_its_traces(host, item)
        unfinished = await host.store.read(_unfinished_footprints, session_id)
        footprints = [await tracking.measure(host, footprint) for footprint in unfinished]
        faults.reach("stop.interrupted")
        said = {item.effect.key: text for item, text in zip(begun, progress, strict=True)}
        if await host.store.write(session_id, _close, session_id, said, footprints):
            return


def _stopped(tx: Transaction, session_id: str) -> list[Session]:
    return [session for session in tx.sessions.subtree(session_id) if session.standing.stop]


def _begun(tx: Transaction, session_id: str) -> list[_Begun]:
    found = []
    for session in _stopped(tx, session_id):
        for effect in tx.ledger.open(session.id):
            if effect.kind in ("tool", "check", "setup") and effect.note is not None:
                name = tx.transcripts.call(effect.key).tool if effect.kind == "tool" else "bash"
                found.append(_Begun(Scope.of(tx, session.id), effect, name, folder_name(tx, effect.key)))
    return found


def _unfinished_footprints(tx: Transaction, session_id: str) -> list[Footprint]:
    stopped = _stopped(tx, session_id)
    found = (tx.footprints.find(effect.key) for session in stopped for effect in tx.ledger.open(session.id))
    return list(filter(None, found))


async def _interrupt(host: Host, begun: _Begun) -> str:
    tool, effect = BUILT_IN.get(begun.tool_name), begun.effect
    if begun.scope.session.terms.script_id and effect.kind == "tool" and not (tool := OF_SCRIPTS.get(begun.tool_name)):
        return ""  # It waits to land.
    if tool is None:
        host.mcp.abandon(effect.key)
        return "It may have had its effect all the same."
    if not isinstance(tool, Tool):
        return ""
    attempt = Attempt(host.store, effect.session_id, Claim(effect.key, effect.token))
    try:
        job_secrets = secrets.load(host.home, begun.scope.configuration.secrets_id)
    except OutlastError:  # Nothing may stand in the way of a stop.
        job_secrets = Secrets()
    masker = Masker(begun.scope.settings, job_secrets)
    context = call_context(host, begun.scope, attempt, effect, begun.folder_name, masker)
    try:
        return masker.text(await tool.interrupt(context))
    except OSError as error:
        return masker.text(f"How far it got is not known: {error}")


async def _note_its_traces(host: Host, begun: _Begun) -> None:
    with suppress(OutlastError, OSError):  # Nothing may stand in the way of a stop.
        if begun.effect.kind == "setup":
            keeper = Keeper(host.home.calls / begun.folder_name)
            await asyncio.to_thread(setting_up.note_what_it_made, begun.scope.session, keeper)


async def _end_watches(host: Host, session_id: str) -> None:
    """What is changed from now on is not the job's doing."""

    def watched(tx: Transaction) -> list[tuple[Scope, list[str]]]:
        stopped = _stopped(tx, session_id)
        bound = (session for session in stopped if any(item.terms.protect for item in tx.sessions.lineage(session.id)))
        return [(Scope.of(tx, item.id), [effect.key for effect in tx.ledger.open(item.id)]) for item in bound]

    for scope, keys in await host.store.read(watched):
        with suppress(OutlastError, OSError):
            await protecting.look(host, scope, Moment(ends=keys))


async def _end_leftovers(host: Host, session_id: str) -> None:
    """End what finished commands left in the background."""

    def stopped(tx: Transaction) -> set[str]:
        return {session.id for session in _stopped(tx, session_id)}

    sessions = await host.store.read(stopped)
    leftovers = await asyncio.to_thread(processes.of_sessions, host.home, sessions)
    # If another attempt has closed a session meanwhile, these may belong to its next job.
    if leftovers and await host.store.read(stopped) == sessions:
        await asyncio.to_thread(processes.end, leftovers)


def _close(tx: Transaction, session_id: str, progress: dict[str, str], footprints: list[Footprint]) -> bool:
    """False if another stop has come since the effects were interrupted."""
    if any(item.effect.key not in progress for item in _begun(tx, session_id)):
        return False
    for footprint in footprints:
        if (stored := tx.footprints.find(footprint.key)) and stored.before:  # Else another attempt was first.
            tracking.record(tx, footprint)
    for session in reversed(tx.sessions.subtree(session_id)):
        if not session.standing.stop:
            continue
        for effect in tx.ledger.open(session.id):
            _close_effect(tx, effect, session.standing.stop.reason.text, progress.get(effect.key))
        endings.end(tx, session.id, session.standing.stop.state, session.standing.stop.reason)
        if tx.inbox.waiting(session.id):  # It was prompted again after the stop.
            inputs.begin_job(tx, session.id)
            tx.sessions.nudge(session.id)
    return True


def _close_effect(tx: Transaction, effect: Effect, reason: str, progress: str | None) -> None:
    claim = tx.ledger.claim(effect)
    if effect.kind in ("check", "merge", "setup"):
        tx.ledger.finish(claim)
    elif effect.kind == "tool":
        happened = "This call was not run." if progress is None else "This call was interrupted."
        close_call(tx, claim, tx.transcripts.call(effect.key), f"{happened} {reason}\n{progress or ''}".strip())
    elif note := effect.recall(StepNote):
        if effect.state == "sent":
            charge_estimate(tx, effect.session_id, note, retract(tx, note))
        abandon(tx, claim, note, NamedError.of("MessageAbortedError", reason))
