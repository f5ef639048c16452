"""Recording a model call that gave no reply, and what follows from it."""

from dataclasses import replace

from outlast.activities import observing
from outlast.activities.model import retries
from outlast.activities.model.context import compaction
from outlast.activities.model.exchange import CHARACTERS_A_TOKEN, ProviderError
from outlast.activities.model.step import OpenStep, StepNote, abandon, replay, retract
from outlast.contracts.steps import Reply, Wait
from outlast.ids import now_ms
from outlast.jobs import budgets, control, decisions, states
from outlast.store import Transaction
from outlast.store.records import Stop, Usage
from outlast.transcript import MessageTime, NamedError, RetryPart, Tokens

_CUT_OFF = "The model call was cut off before its reply was stored."


def record_crash(tx: Transaction, step: OpenStep) -> OpenStep:
    """The request went out, and its attempt was never heard from again."""
    observing.count("recoveries", "model")
    observing.count("unknown_outcomes", "model")
    charge_estimate(tx, step.scope.session.id, step.note, retract(tx, step.note))
    _ask_if_configured(tx, step)
    return _log(tx, step, NamedError.of("InterruptedError", f"{_CUT_OFF} Its cost is an estimate."))


def record_failure(tx: Transaction, step: OpenStep, error: ProviderError, received: int, keys: int) -> Reply | Wait:
    """The provider failed, after sending `received` characters."""
    session_id = step.scope.session.id
    retract(tx, step.note)
    if received:
        charge_estimate(tx, session_id, step.note, received)
    cause = f"{step.model}: {error}"
    if error.kind == "overflow" and compaction.learn_ceiling(tx, step):
        notice = NamedError.of("ContextOverflowError", f"Making room in the context. {cause}")
        abandon(tx, step.claim, _log(tx, step, notice).note, notice)
        return replay(tx, session_id)
    retry = retries.after(error, step.note.position, len(step.chain), keys, step.scope.settings.retries)
    if retry is None:
        return _give_up(tx, step, error, cause)
    if received:
        _ask_if_configured(tx, step)
    moved = replace(step, note=step.note.model_copy(update={"position": retry.position}))
    reason = f"{_what_next(step, moved, retry.delay)}. {cause}"
    step = _log(tx, moved, NamedError.of("APIError", reason))
    waiting = {"not_before": now_ms() + round(retry.delay * 1000), "waiting_because": reason}
    tx.ledger.record(step.claim, step.note.model_copy(update=waiting), "planned")
    return states.wait(tx, session_id, reason, seconds=max(retry.delay, 0.001))


def charge_estimate(tx: Transaction, session_id: str, note: StepNote, characters: int) -> None:
    """A provider bills for a call that was cut off, and never says how much."""
    tokens = Tokens(input=note.input_tokens, output=characters // CHARACTERS_A_TOKEN)
    cost = note.input_cost + tokens.output * note.cost_per_output_token
    budgets.charge(tx, session_id, Usage(cost=cost, tokens=tokens))
    reply = tx.transcripts.reply(note.reply_id)
    tx.transcripts.replace_message(reply.model_copy(update={"cost": reply.cost + cost}))


def _what_next(failed: OpenStep, following: OpenStep, delay: float) -> str:
    if following.model != failed.model:
        return f"Falling back to {following.model}"
    if following.note.position.key != failed.note.position.key:
        return "Trying the next key"
    return f"Trying again in {delay:.3g} s"


def _log(tx: Transaction, step: OpenStep, error: NamedError) -> OpenStep:
    attempt = step.note.failures + 1
    reply = tx.transcripts.reply(step.note.reply_id)
    tx.transcripts.add_part(RetryPart.of(reply, attempt=attempt, error=error, time=MessageTime(created=now_ms())))
    return replace(step, note=step.note.model_copy(update={"failures": attempt}))


def _ask_if_configured(tx: Transaction, step: OpenStep) -> None:
    if step.scope.settings.on_unknown == "suspend":
        detail = f"{_CUT_OFF} It may have been billed. Resolving asks the model again."
        decisions.ask(tx, step.scope.session, step.claim.key, "unknown", f"a call to {step.model}", detail=detail)


def _give_up(tx: Transaction, step: OpenStep, error: ProviderError, cause: str) -> Reply | Wait:
    """Time or a new key can mend an outage, so it suspends the job. A subagent fails, and its parent decides."""
    session = step.scope.session
    if error.retry_after:
        cause += f" (It asks for a wait of {error.retry_after:,.0f} s.)"
    too_long = error.kind in ("overflow", "full")
    name = "ContextOverflowError" if too_long else "ProviderAuthError" if error.kind == "auth" else "APIError"
    tx.sessions.change(session.id, context=tx.sessions.get(session.id).context.but(summaries=0, overflows=0))
    abandon(tx, step.claim, step.note, NamedError.of(name, cause))
    if session.parent_id or error.kind == "rejected":
        control.stop(tx, session.id, Stop(state="failed", reason=cause))
        return replay(tx, session.id)
    advice = " After changing the key, resume with --reload." if error.kind == "auth" else ""
    advice += " Resume with a --model that has a larger window." if too_long else ""
    tx.sessions.change(session.id, hold=f"{'The context is full' if too_long else 'No model answers'}. {cause}{advice}")
    return states.wait(tx, session.id)
