"""Gemini's generateContent, also on Vertex."""

import re
from collections.abc import Iterator
from typing import Any, Literal
from urllib.parse import quote

from pydantic import Field
from pydantic.alias_generators import to_camel

from outlast.activities.model.exchange import Delta, ToolCall, Words
from outlast.activities.model.provider.conversation import Answered, Called, Piece, Said, Turn
from outlast.activities.model.provider.formats import base
from outlast.activities.model.provider.formats.base import Ending, Fields, Question, Request, Wire, present
from outlast.activities.model.provider.framing import Event
from outlast.contracts.transcript import CacheTokens, Tokens
from outlast.models.prices import Metered

UNSIGNED = "skip_thought_signature_validator"
"""What Google asks for in place of a signature, on a call that Gemini did not make."""

_LEVELS = {"none": "low", "minimal": "low", "xhigh": "high", "max": "high"}
_BUDGETS = {"none": 0, "minimal": 512, "low": 1024, "medium": 8192}
_MOST_BUDGET = 24_576
# The standard one needs no asking, and OpenAI's `auto` and `default` are unknown here.
_SPECIAL_TIERS = ("flex", "priority")
_REFUSALS = (
    *("SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII", "MODEL_ARMOR", "ESCALATION", "PUP_LIMITED_DISABLED"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT"),
)
_ENDINGS: dict[str, Ending] = {
    "STOP": "stop",
    **dict.fromkeys(("MAX_TOKENS", "CONTINUATION"), "length"),
    **dict.fromkeys(_REFUSALS, "refusal"),
}


def checks_signatures(model: str) -> bool:
    return bool(re.search(r"gemini-(?![12]\.|exp)", model))


def request(question: Question) -> Request:
    prompt, model = question.prompt, question.way.address.model
    must_sign = checks_signatures(model)
    declared = [
        {"name": t.name, "description": t.description, "parametersJsonSchema": question.parameters(t)}
        for t in prompt.tools
    ]
    generation = {
        **{to_camel(name): value for name, value in question.sampling.items()},
        "maxOutputTokens": question.max_tokens,
        "seed": question.options.seed,
        "thinkingConfig": _thinking(question),
    }
    headers, tier = {"x-goog-api-key": question.key}, question.options.service_tier
    on_vertex = question.way.address.cloud == "vertex"
    if on_vertex and tier in _SPECIAL_TIERS:
        headers["x-vertex-ai-llm-shared-request-type"] = tier
    body = {
        "systemInstruction": {"parts": [{"text": prompt.system}]} if prompt.system.strip() else None,
        "tools": [{"functionDeclarations": declared}] if declared else None,
        "toolConfig": {"functionCallingConfig": {"mode": "NONE"}} if declared and not prompt.calls_allowed else None,
        "contents": question.spelled(lambda turns: [item for turn in turns for item in _contents(turn, must_sign)]),
        "generationConfig": present(generation),
        "serviceTier": tier if tier in _SPECIAL_TIERS and not on_vertex else None,
    }
    path = f"/models/{quote(model.removeprefix('models/'), safe='@')}:streamGenerateContent?alt=sse"
    return Request(path, body, headers)


def _thinking(question: Question) -> Wire | None:
    """Its thoughts are asked for so that a long one does not look like a stall."""
    effort, model = question.options.effort, question.way.address.model
    if question.options.thinking_config is not None:
        return {"includeThoughts": True} | question.options.thinking_config
    if question.way.traits.reasoning is False:
        return None
    if effort and checks_signatures(model):
        return {"includeThoughts": True, "thinkingLevel": _LEVELS.get(effort, effort)}
    if effort == "none" and question.way.traits.thinks == "always":
        effort = "minimal"
    budget = effort and _BUDGETS.get(effort, _MOST_BUDGET)
    return present({"includeThoughts": budget != 0, "thinkingBudget": budget})


def _contents(turn: Turn, must_sign: bool) -> Iterator[Wire]:
    if isinstance(turn, Said):
        yield {"role": "user", "parts": list(map(_piece, turn.pieces))}
        return
    yield {"role": "model", "parts": list(_parts(turn, must_sign))}
    if turn.calls:
        yield {"role": "user", "parts": list(map(_response, turn.calls))}
    if files := turn.files:
        yield from _contents(files, must_sign)


def _parts(turn: Answered, must_sign: bool) -> Iterator[Wire]:
    for block in turn.blocks:
        if not isinstance(block, Called):
            yield from block.native or ([{"text": block.text}] if block.kind == "text" else [])
        elif block.native:
            yield block.native
        else:
            first = must_sign and block is turn.calls[0]
            yield present({"functionCall": _function(block), "thoughtSignature": UNSIGNED if first else None})


def _function(call: Called) -> Wire:
    given = call.native.get("functionCall")
    return given if isinstance(given, dict) else {"name": call.name, "args": call.input}


def _response(call: Called) -> Wire:
    function, outcome = _function(call), {"error" if call.failed else "output": call.result}
    return {"functionResponse": present({"id": function.get("id"), "name": function.get("name"), "response": outcome})}


def _piece(piece: Piece) -> Wire:
    if isinstance(piece, str):
        return {"text": piece}
    return {"inlineData": {"mimeType": piece.mime, "data": base.data_of(piece)}}


class _Camel(Fields, alias_generator=to_camel):
    pass


class _Content(_Camel):
    parts: list[dict[str, Any]] = Field(default_factory=list)


class _Candidate(_Camel):
    content: _Content = Field(default_factory=_Content)
    finish_reason: str = ""


class _Usage(_Camel):
    prompt_token_count: base.TokenCount = 0
    tool_use_prompt_token_count: base.TokenCount = 0
    cached_content_token_count: base.TokenCount = 0
    candidates_token_count: base.TokenCount = 0
    thoughts_token_count: base.TokenCount = 0
    service_tier: str = ""
    traffic_type: str = ""


class _Feedback(_Camel):
    block_reason: str = ""


class _Event(_Camel):
    candidates: list[_Candidate] = Field(default_factory=list)
    usage_metadata: _Usage | None = None
    prompt_feedback: _Feedback = Field(default_factory=_Feedback)


_Kind = Literal["text", "reasoning", "call"]


class _Reader(base.Reader):
    """Text comes in many parts. Those in a row are one block, in which a signed part is kept apart from the rest."""

    def __init__(self) -> None:
        super().__init__()
        self._runs: list[tuple[_Kind, list[Wire]]] = []

    def read(self, event: Event) -> Iterator[Delta]:
        if event.get("error"):
            raise base.Failed(event)
        fields = _Event.model_validate(event)
        if fields.usage_metadata:
            self._count(fields.usage_metadata)
        if reason := fields.prompt_feedback.block_reason:
            self.ending, self.ended_with = "refusal", reason
        for candidate in fields.candidates[:1]:
            for part in candidate.content.parts:
                yield from self._add(part)
            if candidate.finish_reason:
                self.end(candidate.finish_reason, _ENDINGS)
        # A call is sent only when it is whole, however long its arguments are.
        self.is_working = bool(self._runs)

    def blocks(self) -> Iterator[Words | ToolCall]:
        for kind, parts in self._runs:
            if kind == "call":
                call = parts[0]["functionCall"]
                yield ToolCall(
                    call.get("id", ""), call.get("name", ""), base.json_text(call.get("args") or {}), (*parts,)
                )
            else:
                text = "".join(part.get("text", "") for part in parts)
                yield Words(kind if text.strip() else "reasoning", text, tuple(parts))

    def _add(self, part: Wire) -> Iterator[Delta]:
        text: str = part.get("text", "")
        is_plain = part.keys() <= {"text", "thought"}
        if is_plain and not text:
            return
        kind: _Kind = "call" if "functionCall" in part else "reasoning" if part.get("thought") else "text"
        if kind == "call" or not self._runs or self._runs[-1][0] != kind:
            self._runs.append((kind, []))
        run = self._runs[-1][1]
        if is_plain and run and run[-1].keys() == part.keys():
            run[-1]["text"] += text
        else:
            run.append(dict(part))
        place = len(self._runs) - 1
        yield Delta("arguments", str(part["functionCall"]), place) if kind == "call" else Delta(kind, text, place)

    def _count(self, usage: _Usage) -> None:
        read = usage.cached_content_token_count
        tokens = Tokens(
            input=max(0, usage.prompt_token_count + usage.tool_use_prompt_token_count - read),
            output=usage.candidates_token_count,
            reasoning=usage.thoughts_token_count,
            cache=CacheTokens(read=read),
        )
        self.used = Metered(tokens, tier=(usage.service_tier or usage.traffic_type).lower().rpartition("_")[2])


def reader() -> base.Reader:
    return _Reader()
