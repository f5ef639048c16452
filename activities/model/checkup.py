"""Tries a model as a job would use it: one call with a tool, and one more with the tool's result."""

import asyncio
import secrets
from contextlib import aclosing
from dataclasses import dataclass, replace

from outlast.activities.model import concessions, provider, written_calls
from outlast.activities.model.exchange import Completion, Prompt, ProviderError, ToolCall, ToolSchema
from outlast.activities.model.provider import signing
from outlast.activities.model.provider.formats.base import as_object
from outlast.base.errors import OutlastError
from outlast.base.text import one_line
from outlast.contracts.transcript import (
    AssistantMessage,
    Message,
    MessagePath,
    MessageTime,
    Part,
    Span,
    TextPart,
    ToolCompleted,
    ToolPart,
    UserMessage,
)
from outlast.models import Route, local

_TOOL = ToolSchema(
    "look_up",
    "Get the number that is kept under a name.",
    {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
)
_SYSTEM = "You are being checked. Use your tool when you are asked to, and answer briefly."
# Asked to "call it, then say the number", a small model makes the number up.
_ASK = 'Use the look_up tool to get the number that is kept under the name "outlast".'
_NOW = MessageTime(created=0)
_SECONDS = 120
_ADVICE = {
    "auth": " Check the key or the login.",
    "quota": " The account has nothing left.",
    "unreachable": " Check the address, and that the server is running.",
}


@dataclass(frozen=True)
class Report:
    window: int | None
    cost: float | None
    used_the_result: bool


async def try_out(way: Route) -> Report:
    """Raises `OutlastError`, saying which call failed and how."""
    way = await asyncio.to_thread(local.as_served, way) if local.is_asked(way) else way
    way = way if way.local else replace(way, timeout_seconds=way.timeout_seconds or _SECONDS)
    asking = UserMessage(id="asked", session_id="", time=_NOW, agent="", model=way.ref)
    prompt = Prompt(_SYSTEM, [Message(info=asking, parts=(TextPart.of(asking, text=_ASK),))], [_TOOL])
    first = await _complete(way, prompt, "The call with a tool")
    if not first.calls:
        written = written_calls.is_in(first.text, [_TOOL.name])
        problem = (
            "wrote its tool call as text: check its server's chat template" if written else "did not call the tool"
        )
        raise OutlastError(f"{way.ref} {problem}. It said: {one_line(first.text, 200)}")
    number = str(1000 + secrets.randbelow(9000))
    prompt = replace(prompt, history=[*prompt.history, _answered(way, first, number)])
    second = await _complete(way, prompt, "The call after the tool's result")
    cost = None if first.cost is None or second.cost is None else first.cost + second.cost
    return Report(way.context_limit, cost, number in second.text.replace(",", ""))


async def _complete(way: Route, prompt: Prompt, what: str) -> Completion:
    try:
        completion = await _bargained_for(way, prompt)
    except ProviderError as error:
        has_its_own_advice = str(error).startswith(signing.NO_CREDENTIALS)
        advice = "" if has_its_own_advice else _ADVICE.get(error.kind, "")
        raise OutlastError(f"{what} failed. {way.ref}: {error}{advice}") from None
    if completion.finish == "content-filter":
        raise OutlastError(f"{what} was refused. {way.ref}: {completion.refusal}")
    return completion


async def _bargained_for(way: Route, prompt: Prompt) -> Completion:
    """Like a job, it gives up an option or a format. Without the tool or its result, the check would show nothing."""
    bargain = concessions.Bargain()
    while True:
        now, asked = concessions.rerouted(way, bargain.made), concessions.applied(prompt, bargain.made)
        try:
            async with aclosing(provider.stream(now, asked, way.key(0))) as events:
                (completion,) = [event async for event in events if isinstance(event, Completion)]
        except ProviderError as error:
            offer = concessions.next_offer(error, now, prompt, bargain)
            if not offer or offer.made[-1].kind not in ("field", "format"):
                raise
            bargain = offer
        else:
            return completion


def _answered(way: Route, completion: Completion, result: str) -> Message:
    info = AssistantMessage(
        id="answered",
        session_id="",
        parent_id="asked",
        time=_NOW,
        provider_id=way.ref.provider_id,
        model_id=way.ref.model_id,
        agent="",
        mode="",
        path=MessagePath(cwd="", root=""),
        finish=completion.finish,
        wire_format=completion.wire_format,
        prefix=completion.prefix,
    )
    parts: list[Part] = []
    for block in completion.blocks:
        if isinstance(block, ToolCall):
            state = ToolCompleted(input=as_object(block.arguments) or {}, output=result, title="", time=Span(start=0))
            parts.append(ToolPart.of(info, call_id=block.id, tool=block.name, state=state, native=block.native))
        else:
            parts.append(block.as_part(info, Span(start=0)))
    return Message(info=info, parts=tuple(parts))
