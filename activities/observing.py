"""Spans and metrics, named as OpenTelemetry's GenAI conventions have them.

The workflow makes none, so a replay repeats none. A job's own span has its ids in the store, and is sent at its end.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal

from opentelemetry import metrics, trace
from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan, Span, SpanContext, SpanKind, StatusCode, TraceFlags

from outlast.activities.host import Host
from outlast.activities.model.exchange import Completion, Prompt, ProviderError
from outlast.base.text import middle_cut
from outlast.contracts.transcript import Tokens, ToolPart
from outlast.models import Route
from outlast.store import Transaction
from outlast.store.records import Trace
from outlast.store.session import Session

_CONTENT_BYTES = 50_000
# By the catalogue's names. Where the conventions have a name for a provider, no other may be used.
_PROVIDERS = {
    **{name: name for name in ("anthropic", "openai", "deepseek", "groq")},
    "gemini": "gcp.gemini",
    "vertex_ai": "gcp.vertex_ai",
    "bedrock": "aws.bedrock",
    "azure": "azure.ai.openai",
    "xai": "x_ai",
    "mistral": "mistral_ai",
    "moonshot": "moonshot_ai",
}
_FINISHES = {"tool-calls": "tool_call", "content-filter": "content_filter"}
# The conventions' own. The SDK's are made for milliseconds, and end at 10,000.
_TOKEN_BUCKETS = [4**power for power in range(14)]
_SECOND_BUCKETS = [2**power / 100 for power in range(14)]

about: ContextVar[tuple[str, str]] = ContextVar("about", default=("", ""))
"""The session and the trace at hand, for the log."""
chosen_ids: ContextVar[Trace | None] = ContextVar("chosen_ids", default=None)

_tracer, _meter = trace.get_tracer("outlast"), metrics.get_meter("outlast")
_TOKENS = _meter.create_histogram(
    "gen_ai.client.token.usage", "{token}", explicit_bucket_boundaries_advisory=_TOKEN_BUCKETS
)
_SECONDS = _meter.create_histogram(
    "gen_ai.client.operation.duration",
    "s",
    "Of a model call or a tool call",
    explicit_bucket_boundaries_advisory=_SECOND_BUCKETS,
)
_TOOL_SECONDS = _meter.create_histogram(
    "gen_ai.execute_tool.duration", "s", explicit_bucket_boundaries_advisory=_SECOND_BUCKETS
)
_COST = _meter.create_counter("outlast.cost", "{USD}")
_COUNTERS = {name: _meter.create_counter(f"outlast.{name}") for name in ("recoveries", "unknown_outcomes")}
WAITING = _meter.create_gauge("outlast.requests.waiting", description="Approvals and questions that wait for a person")


@dataclass
class Observed:
    span: Span
    failure: dict[str, str] = field(default_factory=dict)
    """For the metric, which is kept even where the span is not."""

    def fail(self, kind: str) -> None:
        self.failure = {"error.type": kind}
        self.span.set_status(StatusCode.ERROR)
        self.span.set_attributes(self.failure)


def count(name: Literal["recoveries", "unknown_outcomes"], kind: Literal["model", "tool"]) -> None:
    _COUNTERS[name].add(1, {"outlast.kind": kind})


@contextmanager
def model_call(session: Session, way: Route, prompt: Prompt) -> Iterator[Observed]:
    names = {"gen_ai.operation.name": "chat", **_names_of(way)}
    with _span(session, f"chat {way.address.model}", names, SpanKind.CLIENT) as call:
        if _wants_content():
            latest = prompt.history[-1]
            call.span.set_attribute("gen_ai.input.messages", _message(latest.info.role, latest.text))
        try:
            yield call
        except ProviderError as error:
            if error.used:  # A reply that broke off is billed too.
                _billed(call.span, way, error.used.tokens, way.cost(error.used))
            raise


def _names_of(way: Route) -> dict[str, str]:
    provider = _PROVIDERS.get(way.vendor, way.ref.provider_id)
    return {"gen_ai.provider.name": provider, "gen_ai.request.model": way.address.model}


def _billed(span: Span, way: Route, tokens: Tokens, cost: float | None) -> None:
    names = _names_of(way)
    used = {"input": tokens.sent(), "output": tokens.output + tokens.reasoning}
    for kind, amount in used.items():
        span.set_attribute(f"gen_ai.usage.{kind}_tokens", amount)
        _TOKENS.record(amount, {**names, "gen_ai.operation.name": "chat", "gen_ai.token.type": kind})
    if cost is not None:
        span.set_attribute("outlast.cost", cost)
        _COST.add(cost, names)


def replied(call: Observed, way: Route, completion: Completion) -> None:
    span = call.span
    _billed(span, way, completion.tokens, completion.cost)
    span.set_attribute("gen_ai.response.finish_reasons", [_FINISHES.get(completion.finish, completion.finish)])
    if _wants_content():
        span.set_attribute("gen_ai.output.messages", _message("assistant", completion.text))


@contextmanager
def tool_call(session: Session, part: ToolPart) -> Iterator[Observed]:
    names = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": part.tool}
    with _span(session, f"execute_tool {part.tool}", names, SpanKind.INTERNAL) as call:
        call.span.set_attributes({"gen_ai.tool.call.id": part.id, "outlast.recovered": part.recovered is not None})
        if _wants_content():
            arguments = middle_cut(json.dumps(part.state.input), _CONTENT_BYTES)
            call.span.set_attribute("gen_ai.tool.call.arguments", arguments)
        yield call


def returned(call: Observed, text: str, *, failed: bool) -> None:
    if failed:
        call.fail("ToolError")
    if _wants_content():
        call.span.set_attribute("gen_ai.tool.call.result", middle_cut(text, _CONTENT_BYTES))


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
        Observed(span).fail(session.standing.state)
    span.end()
    await host.store.write(session_id, _mark_sent, session_id, own)


def _mark_sent(tx: Transaction, session_id: str, sent: Trace) -> None:
    if tx.sessions.get(session_id).notes.trace == sent:
        tx.sessions.set_notes(session_id, trace=sent.model_copy(update={"is_sent": True}))


@contextmanager
def _span(session: Session, name: str, names: dict[str, str], kind: SpanKind) -> Iterator[Observed]:
    own, began = session.notes.trace, time.monotonic()
    about.set((session.id, own.trace_id if own else ""))
    above = _within(own.trace_id, own.span_id) if own else None
    call = Observed(_tracer.start_span(name, above, kind, {**names, "gen_ai.conversation.id": session.id}))
    try:
        yield call
    except Exception as error:
        # Only its kind: its text may quote content.
        call.fail(error.kind if isinstance(error, ProviderError) else type(error).__name__)
        raise
    finally:
        call.span.end()
        seconds, names = time.monotonic() - began, names | call.failure
        _SECONDS.record(seconds, names)
        if "gen_ai.tool.name" in names:
            _TOOL_SECONDS.record(seconds, names | {"gen_ai.agent.name": session.agent})


def _within(trace_id: str, span_id: str) -> Context:
    parent = SpanContext(
        int(trace_id, 16), int(span_id, 16), is_remote=True, trace_flags=TraceFlags(TraceFlags.SAMPLED)
    )
    return trace.set_span_in_context(NonRecordingSpan(parent))


def _wants_content() -> bool:
    mode = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
    return mode.strip().lower() in ("span_only", "span_and_event", "true")


def _message(role: str, text: str) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": middle_cut(text, _CONTENT_BYTES)}]}])
