"""Spans and metrics, named as OpenTelemetry's GenAI conventions have them.

The workflow makes none, so a replay repeats none. A job's own span has its ids in the store, and is sent at its end.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

from opentelemetry import metrics, trace
from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan, Span, SpanContext, SpanKind, StatusCode, TraceFlags

from outlast.activities.host import Host
from outlast.activities.model.exchange import Completion, Prompt
from outlast.base.text import middle_cut
from outlast.contracts.transcript import ModelRef, ToolPart
from outlast.store import Transaction
from outlast.store.records import Trace
from outlast.store.session import Session

_CONTENT_BYTES = 50_000

about: ContextVar[tuple[str, str]] = ContextVar("about", default=("", ""))
"""The session and the trace at hand, for the log."""
chosen_ids: ContextVar[Trace | None] = ContextVar("chosen_ids", default=None)

_tracer, _meter = trace.get_tracer("outlast"), metrics.get_meter("outlast")
_TOKENS = _meter.create_histogram("gen_ai.client.token.usage", "{token}")
_SECONDS = _meter.create_histogram("gen_ai.client.operation.duration", "s", "Of a model call or a tool call")
_COST = _meter.create_counter("outlast.cost", "{USD}")
_COUNTERS = {name: _meter.create_counter(f"outlast.{name}") for name in ("recoveries", "unknown_outcomes")}
WAITING = _meter.create_gauge("outlast.requests.waiting", description="Approvals and questions that wait for a person")


def count(name: Literal["recoveries", "unknown_outcomes"], kind: Literal["model", "tool"]) -> None:
    _COUNTERS[name].add(1, {"outlast.kind": kind})


@contextmanager
def model_call(session: Session, model: ModelRef, prompt: Prompt) -> Iterator[Span]:
    names = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": model.provider_id,
        "gen_ai.request.model": model.model_id,
    }
    with _span(session, f"chat {model.model_id}", names, SpanKind.CLIENT) as span:
        if _wants_content():
            latest = prompt.history[-1]
            span.set_attribute("gen_ai.input.messages", _message(latest.info.role, latest.text))
        yield span


def replied(span: Span, model: ModelRef, completion: Completion) -> None:
    tokens, names = (
        completion.tokens,
        {"gen_ai.provider.name": model.provider_id, "gen_ai.request.model": model.model_id},
    )
    used = {"input": tokens.sent(), "output": tokens.output + tokens.reasoning}
    for kind, amount in used.items():
        span.set_attribute(f"gen_ai.usage.{kind}_tokens", amount)
        _TOKENS.record(amount, {**names, "gen_ai.operation.name": "chat", "gen_ai.token.type": kind})
    span.set_attribute("gen_ai.response.finish_reasons", [completion.finish])
    if completion.cost is not None:
        span.set_attribute("outlast.cost", completion.cost)
        _COST.add(completion.cost, names)
    if _wants_content():
        span.set_attribute("gen_ai.output.messages", _message("assistant", completion.text))


@contextmanager
def tool_call(session: Session, part: ToolPart) -> Iterator[Span]:
    names = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": part.tool}
    with _span(session, f"execute_tool {part.tool}", names, SpanKind.INTERNAL) as span:
        span.set_attributes({"gen_ai.tool.call.id": part.id, "outlast.recovered": part.recovered is not None})
        if _wants_content():
            span.set_attribute("gen_ai.tool.call.arguments", middle_cut(json.dumps(part.state.input), _CONTENT_BYTES))
        yield span


def returned(span: Span, text: str, *, failed: bool) -> None:
    if failed:
        _fail(span, "ToolError")
    if _wants_content():
        span.set_attribute("gen_ai.tool.call.result", middle_cut(text, _CONTENT_BYTES))


async def job_ended(host: Host, session_id: str) -> None:
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):  # Nobody is listening.
        return
    session = await host.store.read(lambda tx: tx.sessions.get(session_id))
    if (own := session.notes.trace) is None or own.is_sent or session.active:
        return
    names = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": session.agent,
        "outlast.state": session.standing.state,
    }
    token = chosen_ids.set(own)
    above = _within(own.trace_id, own.parent_id) if own.parent_id else Context()
    span = _tracer.start_span(f"invoke_agent {session.agent}", above, attributes=names, start_time=own.began * 10**6)
    chosen_ids.reset(token)
    span.set_attribute("gen_ai.conversation.id", session.id)
    if session.standing.state != "done":
        _fail(span, session.standing.state)
    span.end()
    await host.store.write(session_id, _mark_sent, session_id, own)


def _mark_sent(tx: Transaction, session_id: str, sent: Trace) -> None:
    if tx.sessions.get(session_id).notes.trace == sent:
        tx.sessions.set_notes(session_id, trace=sent.model_copy(update={"is_sent": True}))


@contextmanager
def _span(session: Session, name: str, names: dict[str, str], kind: SpanKind) -> Iterator[Span]:
    own, began = session.notes.trace, time.monotonic()
    about.set((session.id, own.trace_id if own else ""))
    above = _within(own.trace_id, own.span_id) if own else None
    span = _tracer.start_span(name, above, kind, {**names, "gen_ai.conversation.id": session.id})
    try:
        yield span
    except Exception as error:
        _fail(span, type(error).__name__)  # Only its kind: its text may quote content.
        raise
    finally:
        span.end()
        _SECONDS.record(time.monotonic() - began, names)


def _fail(span: Span, kind: str) -> None:
    span.set_status(StatusCode.ERROR)
    span.set_attribute("error.type", kind)


def _within(trace_id: str, span_id: str) -> Context:
    parent = SpanContext(
        int(trace_id, 16), int(span_id, 16), is_remote=True, trace_flags=TraceFlags(TraceFlags.SAMPLED)
    )
    return trace.set_span_in_context(NonRecordingSpan(parent))


def _wants_content() -> bool:
    return os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "").lower() == "true"


def _message(role: str, text: str) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": middle_cut(text, _CONTENT_BYTES)}]}])
