"""`run_tool`: check the call, claim it, run it, record its result."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from outlast.activities import observing
from outlast.activities.attempt import Attempt
from outlast.activities.calls import protecting, tracking
from outlast.activities.calls.closing import close_call
from outlast.activities.calls.context import call_context, clear_last_look
from outlast.activities.calls.masking import Masker
from outlast.activities.calls.opening import OpenCall, Unscreened, claim_late, glance, open_call
from outlast.activities.host import Host
from outlast.activities.keeper import Keeper
from outlast.activities.plugins import hooks
from outlast.activities.tools.base import (
    CallContext,
    Later,
    NeedsAnswer,
    OutcomeUnknown,
    SessionCall,
    ToolError,
    ToolResult,
)
from outlast.activities.tools.files import Read
from outlast.activities.tools.registry import resolve
from outlast.base import faults, scratch
from outlast.config import nested_instructions
from outlast.contracts.settings import Instruction
from outlast.contracts.steps import CallRef, Done, Wait
from outlast.contracts.workspace import Workspace
from outlast.jobs import decisions, secrets, sleeping, states
from outlast.jobs.scope import Scope
from outlast.permissions.access import FileChange, FileRead, Search
from outlast.store import Fenced, Transaction
from outlast.store.errors import StoreUnavailable
from outlast.store.footprints import Footprint
from outlast.workspaces.watching import Moment

logger = logging.getLogger(__name__)


async def run_tool(host: Host, ref: CallRef, as_of: int) -> Done | Wait:
    call = await host.store.read(glance, host.home, ref, as_of) or await _open(host, ref, as_of)
    if not isinstance(call, OpenCall):
        return call
    faults.reach("tool.claimed")
    attempt = Attempt(host.store, ref.session, call.claim)
    masker = Masker(call.scope.settings, secrets.load(host.home, call.scope.configuration.secrets_id))
    context = call_context(
        host,
        call.scope,
        attempt,
        call.effect,
        call.folder_name,
        masker,
        part=call.part,
        cleared=call.cleared,
        may_read=call.policy.may_read,
    )
    await clear_last_look(host, call.scope, call.effect, call.folder_name)
    result: ToolResult | str
    paths = [access.path for access in call.cleared if isinstance(access, FileChange)]
    is_watched = bool(call.scope.protect) and not paths and call.tool.may_change_files(call.arguments)
    if is_watched and (call.effect.progress is None or not call.effect.in_flight):
        await protecting.look(host, call.scope, Moment(begins=call.effect.key))
    async with tracking.alone_with(paths), host.language_servers.told_of(paths, is_change=not call.tool.read_only):
        footprint = await _footprint(host, attempt, call, paths, context.workspace)
        try:
            result = await attempt.watch(_observed(call, context, attempt), pulse=_claim_once(call, attempt))
        except (NeedsAnswer, Later) as need:
            if is_watched:
                await _with_warning(host, call, "")
            footprint = footprint and await tracking.measure(host, footprint)
            return await attempt.write(_leave_for_now, call, context, need, footprint)
        except OutcomeUnknown as unknown:
            observing.count("unknown_outcomes", "tool")
            result = str(unknown)
            if (await host.store.read(Scope.of, ref.session)).suspends_on_unknown:  # The terms may have changed.
                footprint = footprint and await tracking.measure(host, footprint)
                await _with_warning(host, call, result)
                return await attempt.write(_await_resolution, call, masker.text(result), footprint)
        footprint = footprint and await tracking.measure(host, footprint, _last_wrote_at(host, call))

    if is_watched:
        result = await _with_warning(host, call, result)
    if isinstance(result, ToolResult):
        result = replace(result, output=await hooks.after_tool(call.scope, call.part, masker.text(result.output)))
    else:
        result = await hooks.after_tool(call.scope, call.part, masker.text(result))
    instructions = await _instructions_near(call, context.workspace) if isinstance(result, ToolResult) else []
    faults.reach("tool.ran")
    done = await attempt.write(_record, call, masker.result(result), instructions, footprint)
    faults.reach("tool.recorded")
    return done


async def _open(host: Host, ref: CallRef, as_of: int) -> OpenCall | Done | Wait:
    call = await host.store.write(ref.session, open_call, host.home, ref, as_of)
    while isinstance(call, Unscreened):
        objection = await hooks.before_tool(call.scope, call.part) or await _screen(call)
        call = await host.store.write(ref.session, open_call, host.home, ref, as_of, objection)
    return call


async def _screen(call: Unscreened) -> str:
    try:
        tool, arguments = resolve(call.part, call.scope)
    except ToolError:  # `open_call` meets it again.
        return ""
    return await tool.screen(arguments)


def _claim_once(call: OpenCall, attempt: Attempt) -> Callable[[], Awaitable[None]]:
    is_claimed = call.is_claimed

    async def pulse() -> None:
        nonlocal is_claimed
        if not is_claimed:
            is_claimed = True
            await attempt.write(claim_late, call)

    return pulse


async def _footprint(
    host: Host, attempt: Attempt, call: OpenCall, named: list[Path], workspace: Workspace
) -> Footprint | None:
    paths = [path for path in named if not workspace.is_scratch(path)]
    if not call.tool.may_change_files(call.arguments) or (named and not paths):
        return None
    # What changed while the call was parked is not its doing.
    effect = call.effect if call.effect.in_flight else replace(call.effect, note=None)
    return await tracking.begin_or_resume(
        host, attempt, call.scope, effect, call.title, paths, with_note=call.tool.runs_commands
    )


def _last_wrote_at(host: Host, call: OpenCall) -> float | None:
    """Later changes to files are someone else's. None if the call may have written until now."""
    return None if call.tool.writes_after_its_command else Keeper(host.home.calls / call.folder_name).ended_at()


async def _with_warning(host: Host, call: OpenCall, result: ToolResult | str) -> ToolResult | str:
    """If protected files are not as they were."""
    seen = await protecting.look(host, call.scope, Moment(ends=[call.effect.key], ended_at=_last_wrote_at(host, call)))
    if not (warning := protecting.warning(seen)):
        return result
    return f"{result}\n{warning}" if isinstance(result, str) else replace(result, output=f"{result.output}\n{warning}")


async def _observed(call: OpenCall, context: CallContext, attempt: Attempt) -> ToolResult | str:
    with observing.tool_call(call.scope.session, call.part) as observed:
        if call.part.recovered:
            logger.warning("Picking up %s after a crash", call.part.id)
        result = await _run(call, context, attempt)
        observing.returned(
            observed, context.mask(result if isinstance(result, str) else result.output), failed=isinstance(result, str)
        )
        return result


async def _run(call: OpenCall, context: CallContext, attempt: Attempt) -> ToolResult | str:
    try:
        paths = (access.path for access in call.cleared if isinstance(access, FileChange | FileRead | Search))
        if context.workspace.scratch and any(map(context.workspace.is_scratch, paths)):
            scratch.make(context.workspace.scratch)
        return await call.tool.run(call.arguments, context)
    except ToolError as error:
        return str(error)
    except Later:
        if context.folder.exists():  # A sleep holds no process.
            await call.tool.interrupt(context)
        raise
    except (OutcomeUnknown, NeedsAnswer, Fenced, StoreUnavailable):  # After the last, it goes on as after a crash.
        raise
    except Exception as error:
        await attempt.write(lambda _: None)  # An attempt that was fenced trips over what its successor has moved.
        # Running it again would fail again, or do half of it twice.
        logger.error("%s failed in call %s: %s", call.tool.name, call.part.id, context.mask(repr(error)))
        progress = await call.tool.interrupt(context)
        return f"The tool failed: {str(error) or type(error).__name__}\n{progress}".strip()


async def _instructions_near(call: OpenCall, workspace: Workspace) -> list[Instruction]:
    if not isinstance(call.tool, Read):
        return []
    file, by_path = workspace.resolve(call.arguments.file_path), call.scope.settings.path_instructions
    return await asyncio.to_thread(nested_instructions, file, workspace, call.policy.may_read, by_path)


def _record(
    tx: Transaction,
    call: OpenCall,
    result: ToolResult | str,
    instructions: list[Instruction],
    footprint: Footprint | None,
) -> Done:
    in_background = isinstance(result, ToolResult) and bool(result.metadata.get("background"))
    if footprint:
        tracking.record(tx, footprint, in_background=in_background)
    session = tx.sessions.get(call.part.session_id)
    if in_background:
        tx.sessions.set_notes(session.id, background=(*session.notes.background, call.folder_name))
    if call.tool.runs_commands and not session.notes.ran_commands:
        tx.sessions.set_notes(session.id, ran_commands=True)
    new = [item for item in instructions if item.source not in session.notes.instructions_seen]
    if new and isinstance(result, ToolResult):
        tx.sessions.set_notes(
            session.id, instructions_seen=(*session.notes.instructions_seen, *(item.source for item in new))
        )
        notes = (f"The project's instructions for this folder, from {item.source}:\n{item.text}" for item in new)
        result = replace(result, output="\n\n".join([result.output, *notes]))
    done = close_call(tx, call.claim, call.part, result)
    if any(member.standing.hold for member in tx.sessions.lineage(session.id)) and tx.ledger.has_open(session.id):
        states.refresh(tx, session.id)  # If the other calls are parked, no step follows that would do this.
    return done


def _await_resolution(tx: Transaction, call: OpenCall, known: str, footprint: Footprint | None) -> Wait:
    session = call.scope.session
    _set_aside(tx, call, footprint)
    decisions.ask(tx, session, call.part.id, "unknown", call.title, detail=known)
    tx.ledger.release(call.claim)
    return states.wait(tx, session.id)


def _leave_for_now(
    tx: Transaction, call: OpenCall, context: CallContext, need: NeedsAnswer | Later, footprint: Footprint | None
) -> Done | Wait:
    _set_aside(tx, call, footprint)
    return _await_answer(tx, call, need) if isinstance(need, NeedsAnswer) else _fall_asleep(tx, call, context, need)


def _fall_asleep(tx: Transaction, call: OpenCall, context: CallContext, later: Later) -> Done | Wait:
    scope = Scope.of(tx, call.scope.session.id)
    inside = SessionCall(tx, context.host.home, scope, context.secrets, call.part.id, begun=True)
    if result := call.tool.has_come(call.arguments, inside):
        return close_call(tx, call.claim, call.part, result)
    return sleeping.begin(tx, scope.session.id, call.claim, replace(later.doze, what=context.mask(later.doze.what)))


def _await_answer(tx: Transaction, call: OpenCall, need: NeedsAnswer) -> Wait:
    session = call.scope.session
    decisions.ask(tx, session, call.part.id, "question", need.questions[0].question, questions=need.questions)
    tx.ledger.record(call.claim, need.note, "planned")
    return states.park(tx, session.id, call.claim, tx.requests.about(call.part.id)[-1].id)


def _set_aside(tx: Transaction, call: OpenCall, footprint: Footprint | None) -> None:
    if footprint:
        tracking.set_aside(tx, footprint, call.claim.token)
