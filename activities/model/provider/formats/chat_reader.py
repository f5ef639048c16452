"""Reads a stream of chat completions, from any of the servers that send one."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import AliasPath, Field, NonNegativeFloat

from outlast.activities.model.exchange import Delta, ToolCall, Words
from outlast.activities.model.provider.formats import base
from outlast.activities.model.provider.formats.base import Ending, Fields, TokenDetails, Wire
from outlast.activities.model.provider.framing import Event
from outlast.models.prices import Metered

_WHOLE = ("stop", "tool_calls", "function_call", "end_turn", "tool_use", "stop_sequence", "eos", "eos_token")
_ENDINGS: dict[str, Ending] = {
    **dict.fromkeys(_WHOLE, "stop"),
    **dict.fromkeys(("length", "max_tokens"), "length"),
    **dict.fromkeys(("content_filter", "sensitive", "refusal", "safety"), "refusal"),
    **dict.fromkeys(("model_length", "model_context_window_exceeded"), "overflow"),
}
# A gateway may say `stop` over these, which it reports as the upstream's own word.
_NOT_WHOLE_UPSTREAM = ("malformed_function_call", "unexpected_tool_call", "network_error", "error", "refusal")
_OPENS, _CLOSES = "<think>", "</think>"
_THOUGHT, _TEXT = 0, 1
_TICKS_A_DOLLAR = 10**10


class _Function(Fields):
    name: str = ""
    arguments: str | dict[str, Any] = ""


class _Fragment(Fields, extra="allow"):
    index: int = 0
    id: str = ""
    type: str = ""
    function: _Function = Field(default_factory=_Function)


class _Chunk(Fields):
    """Of Mistral's, whose content is a list."""

    text: str = ""
    thinking: list["_Chunk"] = Field(default_factory=list)
    signature: str = ""


class _Delta(Fields):
    content: str | list[_Chunk] = ""
    refusal: str = ""
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[dict[str, Any]] = Field(default_factory=list)
    tool_calls: list[_Fragment] = Field(default_factory=list)
    extra_content: dict[str, Any] | None = None


class _Choice(Fields):
    delta: _Delta = Field(default_factory=_Delta)
    finish_reason: str = ""
    native_finish_reason: str = ""
    error: dict[str, Any] | None = None
    usage: "_Usage | None" = None


class _Usage(Fields):
    prompt_tokens: base.TokenCount = 0
    completion_tokens: base.TokenCount = 0
    total_tokens: base.TokenCount = 0
    prompt_cache_hit_tokens: base.TokenCount = 0
    cached_tokens: base.TokenCount = 0
    prompt_tokens_details: TokenDetails = Field(default_factory=TokenDetails)
    completion_tokens_details: TokenDetails = Field(default_factory=TokenDetails)
    cost: NonNegativeFloat | dict[str, Any] | None = None
    cost_in_usd_ticks: NonNegativeFloat = 0
    is_byok: bool = False
    upstream_cost: NonNegativeFloat | None = Field(
        None, validation_alias=AliasPath("cost_details", "upstream_inference_cost")
    )


class _Event(Fields):
    choices: list[_Choice] = Field(default_factory=list)
    usage: _Usage | None = None
    service_tier: str = ""
    stopped_by_groq: str | None = Field(None, validation_alias=AliasPath("x_groq", "error"))


@dataclass
class _Call:
    index: int
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extras: Wire = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        return base.as_object("".join(self.arguments)) is not None


class ChatReader(base.Reader):
    def __init__(self) -> None:
        super().__init__()
        self._content = _Content()
        self._reasoning: defaultdict[str, list[str]] = defaultdict(list)
        self._details: list[Wire] = []
        self._listed_thought: list[str] = []
        self._listed_signature: Wire = {}
        self._extras: Wire = {}
        self._calls: list[_Call] = []
        self._refusal = ""

    def read(self, event: Event) -> Iterator[Delta]:
        if event.get("error") or event.get("object") == "error":
            raise base.Failed(event)
        fields = _Event.model_validate(event)
        usage = fields.usage
        if fields.stopped_by_groq:
            raise base.Failed({"error": {"message": fields.stopped_by_groq}})
        for choice in fields.choices[:1]:
            if choice.error:
                raise base.Failed({"error": choice.error})
            yield from self._add(choice.delta)
            usage, upstream = usage or choice.usage, choice.native_finish_reason.lower()
            if choice.finish_reason and self.ending in (None, "stop"):
                self.end(upstream if upstream in _NOT_WHOLE_UPSTREAM else choice.finish_reason.lower(), _ENDINGS)
        if self._refusal and self.ending:
            self.ending, self.ended_with = "refusal", self._refusal
        if self.ended_with in ("tool_calls", "function_call") and not self._calls:
            self.ending = "broken"
        if usage:
            self.used = _metered(usage, fields.service_tier)

    def blocks(self) -> Iterator[Words | ToolCall]:
        native: Wire = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        inline, text = self._content.parted()
        shown = next(filter(None, native.values()), "") or "".join(self._listed_thought) or inline
        native |= {"reasoning_details": self._details} if self._details else {}
        if self._listed_thought:
            thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "".join(self._listed_thought)}]}
            native["content"] = [thinking | self._listed_signature, *([{"type": "text", "text": text}] if text else [])]
        elif inline:
            native["content"] = self._content.whole
        if shown or self._details or self._extras or (native and self._calls):
            yield Words("reasoning", shown, (native | self._extras,))
        yield Words("text", text)
        for call in self._calls:
            arguments = "".join(call.arguments)
            function: Wire = {"name": call.name, "arguments": arguments if call.is_whole else "{}"}
            yield ToolCall(call.id, call.name, arguments, ({"function": function} | call.extras,))

    def _add(self, delta: _Delta) -> Iterator[Delta]:
        for name, piece in (("reasoning_content", delta.reasoning_content), ("reasoning", delta.reasoning)):
            if piece is not None:
                self._reasoning[name].append(piece)
        yield Delta("reasoning", delta.reasoning_content or delta.reasoning or "", _THOUGHT)
        for detail in delta.reasoning_details:
            self._add_detail(detail)
        for chunk in [_Chunk(text=delta.content)] if isinstance(delta.content, str) else delta.content:
            if thought := "".join(inner.text for inner in chunk.thinking):
                self._listed_thought.append(thought)
                yield Delta("reasoning", thought, _THOUGHT)
            self._listed_signature |= {"signature": chunk.signature} if chunk.signature else {}
            yield from self._content.add(chunk.text)
        self._extras |= {"extra_content": delta.extra_content} if delta.extra_content else {}
        self._refusal += delta.refusal
        yield from (Delta("arguments", self._add_fragment(fragment)) for fragment in delta.tool_calls)

    def _add_detail(self, detail: Wire) -> None:
        """OpenRouter streams a thought in fragments, and wants it back whole. A signature ends one."""
        last = self._details[-1] if self._details else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        if key and not last.get("signature") and all(last.get(name) == detail.get(name) for name in ("type", "index")):
            joined = (last.get(key) or "") + (detail.get(key) or "")
            last |= {name: value for name, value in detail.items() if value} | {key: joined}
        else:
            self._details.append(dict(detail))

    def _add_fragment(self, fragment: _Fragment) -> str:
        name, given = fragment.function.name, fragment.function.arguments
        arguments = given if isinstance(given, str) else base.json_text(given)
        call = next((call for call in reversed(self._calls) if call.index == fragment.index), None)
        # A new id starts a new call, whatever the index says. So does a name that comes after whole arguments.
        is_new = call is None or (fragment.id and call.id not in ("", fragment.id))
        if call is None or is_new or (name and (arguments or not fragment.id) and call.is_whole):
            self._calls.append(call := _Call(fragment.index))
        call.id, call.name = call.id or fragment.id, call.name or name
        call.arguments.append(arguments)
        call.extras |= fragment.model_extra or {}
        return arguments or name


class _Content:
    """A server that does not know its model's template leaves the thought in the text, between tags."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._held = ""
        self._place: int | None = None

    @property
    def whole(self) -> str:
        return "".join(self._pieces)

    def add(self, piece: str) -> Iterator[Delta]:
        self._pieces.append(piece)
        self._held += piece
        if self._place is None and not _OPENS.startswith(start := self._held.lstrip()):
            self._place = _THOUGHT if start.startswith(_OPENS) else _TEXT
            self._held = start.removeprefix(_OPENS) if self._place == _THOUGHT else self._held
        if self._place is None and piece.isspace():
            yield Delta("arguments", piece)  # Not shown yet, but billed.
        if self._place == _THOUGHT:
            thought, closed, rest = self._held.partition(_CLOSES)
            # What could be the start of the closing tag is held back.
            sure = len(thought) if closed else max(0, len(thought) - len(_CLOSES))
            yield Delta("reasoning", thought[:sure], _THOUGHT)
            self._place, self._held = (_TEXT, rest) if closed else (_THOUGHT, thought[sure:])
        if self._place == _TEXT:
            text, self._held = self._held, ""
            yield Delta("text", text, _TEXT)

    def parted(self) -> tuple[str, str]:
        """The thought and the text."""
        if not (start := self.whole.lstrip()).startswith(_OPENS):
            return "", self.whole
        thought, _, text = start.removeprefix(_OPENS).partition(_CLOSES)
        return thought, text


def _metered(usage: _Usage, tier: str) -> Metered:
    sent, details = usage.prompt_tokens, usage.prompt_tokens_details
    tokens = base.inclusive_tokens(
        sent,
        # xAI and Gemini count reasoning only in the total.
        max(usage.completion_tokens, usage.total_tokens - sent),
        read=details.cached_tokens or usage.prompt_cache_hit_tokens or usage.cached_tokens,
        cached=details.cache_write_tokens,
        reasoning=usage.completion_tokens_details.reasoning_tokens,
    )
    # With the person's own key behind it, OpenRouter's `cost` is only its fee.
    billed = (usage.cost if isinstance(usage.cost, float) else 0.0) + ((usage.upstream_cost or 0.0) * usage.is_byok)
    return Metered(tokens, tier=tier, billed=billed or usage.cost_in_usd_ticks / _TICKS_A_DOLLAR or None)
