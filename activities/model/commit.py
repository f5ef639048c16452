"""The transaction that makes a reply part of the record."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import TypeAdapter

from outlast.activities.calls.closing import close_call, finish_step
from outlast.activities.model.context import compaction
from outlast.activities.model.exchange import Completion, ToolCall
from outlast.activities.model.step import OpenStep, replay
from outlast.activities.tools.registry import canonical_name
from outlast.contracts.steps import Reply
from outlast.ids import now_ms
from outlast.jobs import budgets, control, inputs
from outlast.jobs.scope import Scope
from outlast.store import Transaction
from outlast.store.inbox import Input
from outlast.store.records import Detour, Stop, Usage
from outlast.text import clean_json, one_line
from outlast.transcript import AssistantMessage, JsonObject, ReasoningPart, Span, TextPart, ToolPart, ToolPending

_ARGUMENTS = TypeAdapter(JsonObject)
_DETOUR_MS = 10 * 60 * 1000
_MOST_CUT_SHORT = 3
_CUT_SHORT = "Your reply was cut off at the output limit. Go on from there, in smaller pieces."
_SAME_ID = "Two calls in this reply had the same id, so none of its calls was run. Send them again."


def commit(tx: Transaction, step: OpenStep, completion: Completion) -> Reply:
    session_id = step.scope.session.id
    if (step.note.last_step or step.note.summarises_through) and completion.calls:
        completion = replace(completion, calls=(), finish="stop")
    reply = _settle(tx, step, completion)
    if step.note.summarises_through:
        compaction.adopt_summary(tx, step, reply, completion.text)
        finish_step(tx, reply.id)
        return replay(tx, session_id).model_copy(update={"preview": "(a summary of the context)"})
    _store_words(tx, reply, completion)
    compaction.learn_density(tx, step, completion.tokens)
    tx.sessions.change(session_id, reply_due=bool(completion.calls))
    if completion.calls:
        tx.sessions.change(session_id, idle_checks=0, replies_cut_short=0)
        _plan_calls(tx, step.scope, reply, completion.calls)
    else:
        finish_step(tx, reply.id)
        _judge_ending(tx, session_id, completion)
    return replay(tx, session_id).model_copy(update={"preview": one_line(completion.text, 100)})


def _settle(tx: Transaction, step: OpenStep, completion: Completion) -> AssistantMessage:
    reply = tx.transcripts.reply(step.note.reply_id)
    facts = {"provider_id": step.model.provider_id, "model_id": step.model.model_id, "finish": completion.finish}
    costs = {"cost": reply.cost + completion.cost, "tokens": completion.tokens}
    reply = reply.model_copy(update={"time": reply.time.model_copy(update={"answered": now_ms()})})
    reply = reply.model_copy(update={**facts, **costs, "summary": bool(step.note.summarises_through) or None})
    tx.ledger.finish(step.claim)
    tx.transcripts.replace_message(reply)
    budgets.charge(tx, reply.session_id, Usage(cost=completion.cost, tokens=completion.tokens))
    tx.sessions.announce(reply.session_id)
    _remember_detour(tx, step)
    return reply


def _store_words(tx: Transaction, reply: AssistantMessage, completion: Completion) -> None:
    """A part that was streamed keeps its id, so that a watcher shows it once."""
    now = now_ms()
    span = Span(start=reply.time.created, end=now)
    words: list[TextPart | ReasoningPart] = [
        ReasoningPart.of(reply, text=thought.text, metadata=thought.metadata, time=span)
        for thought in completion.thoughts
    ]
    if completion.text.strip():
        words.append(TextPart.of(reply, text=completion.text, time=span))
    streamed = {
        part.type: part for part in tx.transcripts.parts(reply.id) if isinstance(part, TextPart | ReasoningPart)
    }
    for part in words:
        if begun := streamed.pop(part.type, None):
            tx.transcripts.replace_part(part.model_copy(update={"id": begun.id}))
        else:
            tx.transcripts.add_part(part)
    for leftover in streamed.values():
        tx.transcripts.remove_part(leftover)


def _plan_calls(tx: Transaction, scope: Scope, reply: AssistantMessage, calls: Sequence[ToolCall]) -> None:
    planned = []
    for call in calls:
        name, state = canonical_name(call.name, scope), _pending(call.arguments)
        part = ToolPart.of(reply, call_id=call.id, tool=name, state=state, metadata=call.metadata)
        tx.transcripts.add_part(part)
        planned.append((part, tx.ledger.plan(part.id, reply.session_id, "tool", f"{name} {call.arguments}")))
    if len({call.id for call in calls}) < len(calls):
        for part, effect in planned:
            close_call(tx, tx.ledger.claim(effect), part, _SAME_ID)


def _pending(arguments: str) -> ToolPending:
    """Broken arguments are never guessed at: the call gets an error, and later requests an empty object."""
    try:
        return ToolPending(input=_ARGUMENTS.validate_python(clean_json(arguments.strip() or "{}")))
    except (ValueError, RecursionError):
        return ToolPending(input={}, raw=arguments)


def _remember_detour(tx: Transaction, step: OpenStep) -> None:
    """Spare the next steps the failures that this one went through."""
    position = step.note.position
    if step.note.failures:
        detour = Detour(model=position.model, key=position.key, until=now_ms() + _DETOUR_MS)
        tx.sessions.change(step.scope.session.id, detour=detour)


def _judge_ending(tx: Transaction, session_id: str, completion: Completion) -> None:
    """A reply with no calls ends the job, but only one that the model itself chose to end."""
    session = tx.sessions.get(session_id)
    cut_short = session.replies_cut_short + 1 if completion.finish == "length" else 0
    tx.sessions.change(session_id, replies_cut_short=cut_short % (_MOST_CUT_SHORT + 1))
    if completion.finish == "content-filter":
        control.stop(tx, session_id, Stop(state="failed", reason="The provider's content filter stopped the reply."))
    elif cut_short > _MOST_CUT_SHORT:
        control.stop(tx, session_id, Stop(state="failed", reason="The model's replies keep reaching its output limit."))
    elif cut_short:
        inputs.enqueue(tx, session_id, Input(key=f"cut:{session.step}", text=_CUT_SHORT, synthetic=True))
