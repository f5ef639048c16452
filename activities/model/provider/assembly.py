"""Puts a reply together from LiteLLM's chunks. Its own builder is slow, and fuses calls that share an index."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from outlast.activities.model.exchange import Completion, Delta, ProviderError, Thought, ToolCall
from outlast.ids import new_id
from outlast.models import Route
from outlast.text import clean
from outlast.transcript import CacheTokens, JsonObject, Tokens

_SIGNATURE_IN_ID = "__thought__"
_MOST_CHARACTERS = 4_000_000


@dataclass
class _Call:
    id: str
    index: int
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    metadata: JsonObject | None = None


class Assembly:
    def __init__(self, way: Route) -> None:
        self._way = way
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._thoughts: list[Thought] = []
        self._details: list[JsonObject] = []
        self._calls: list[_Call] = []
        self._finish: str | None = None
        self._usage: Any = None
        self._size = 0
        self.is_complete = False
        """LiteLLM sends the usage last, in a chunk of its own. Nothing may be read after that."""

    def add(self, chunk: Any) -> list[Delta]:
        """What is new in the chunk. Empty for one that only keeps the connection alive."""
        if usage := getattr(chunk, "usage", None):
            self._usage, self.is_complete = usage, self._finish is not None or not chunk.choices
        deltas = []
        for choice in chunk.choices[:1]:
            self._finish = choice.finish_reason or self._finish
            deltas = list(self._read(choice.delta))
        self._size += sum(len(delta.text) for delta in deltas)
        if self._size > _MOST_CHARACTERS:
            raise ProviderError("transient", f"The reply ran past {_MOST_CHARACTERS:,} characters.")
        return deltas

    def completion(self) -> Completion:
        text = _joined(self._text)
        if self._finish is None or self._finish == "error":
            raise ProviderError("transient", "The stream ended before the reply did.")
        cut = {"length": "length", "content_filter": "content-filter"}.get(self._finish)
        if not (text.strip() or self._calls or cut):
            raise ProviderError("transient", "The reply was empty.")
        if self._thinking:
            self._end_thought(None)
        self._thoughts += [Thought("", {"reasoning_details": detail}) for detail in self._details]
        calls = tuple(
            ToolCall(
                clean(call.id) or new_id("prt").replace("prt", "call"),
                clean(call.name),
                _joined(call.arguments),
                call.metadata,
            )
            for call in self._calls
        )
        tokens, billed = self._tokens(), getattr(self._usage, "cost", None)
        return Completion(
            text=text,
            thoughts=tuple(self._thoughts),
            calls=calls,
            finish="length" if cut == "length" else "tool-calls" if calls else "content-filter" if cut else "stop",
            tokens=tokens,
            # OpenRouter reports what it charged.
            cost=billed if billed and self._way.protocol == "openrouter" else self._way.cost(tokens),
        )

    def _read(self, delta: Any) -> Iterator[Delta]:
        if thinking := getattr(delta, "reasoning_content", None):
            self._thinking.append(thinking)
            yield Delta("reasoning", clean(thinking))
        self._read_signatures(delta)
        if delta.content:
            self._text.append(delta.content)
            yield Delta("text", clean(delta.content))
        for fragment in delta.tool_calls or ():
            yield Delta("arguments", self._read_call(fragment))

    def _read_signatures(self, delta: Any) -> None:
        for item in getattr(delta, "reasoning_items", None) or ():
            if item.get("encrypted_content"):
                self._end_thought({"reasoning_items": dict(item)})
        for block in (getattr(delta, "thinking_blocks", None) or ()) if self._way.protocol == "anthropic" else ():
            if block.get("signature") or block.get("data"):
                signed = {key: block[key] for key in ("type", "signature", "data") if key in block}
                self._end_thought({"thinking_blocks": signed})
        for detail in getattr(delta, "reasoning_details", None) or ():
            self._read_detail(detail)

    def _read_detail(self, detail: dict[str, Any]) -> None:
        """OpenRouter streams a thought in fragments, and wants it back whole."""
        last = self._details[-1] if self._details else {}
        key = next((key for key in ("text", "summary") if key in last), None)
        if key and all(last.get(name) == detail.get(name) for name in ("type", "index")):
            last |= {name: value for name, value in detail.items() if value} | {
                key: f"{last[key]}{detail.get(key) or ''}"
            }
        else:
            self._details.append(dict(detail))

    def _end_thought(self, metadata: JsonObject | None) -> None:
        self._thoughts.append(Thought(_joined(self._thinking), metadata))
        self._thinking = []

    def _read_call(self, fragment: Any) -> str:
        call_id, _, signature = (fragment.id or "").partition(_SIGNATURE_IN_ID)
        name, arguments = fragment.function.name or "", fragment.function.arguments or ""
        call = next((call for call in reversed(self._calls) if call.index == fragment.index), None)
        # A new id starts a new call, whatever the index says. So does a name that comes after whole arguments.
        if (
            call is None
            or (call_id and call.id not in ("", call_id))
            or (name and arguments[:1] in "{" and _is_whole(call))
        ):
            self._calls.append(call := _Call(call_id, fragment.index))
        call.id, call.name = call.id or call_id, call.name or name
        call.arguments.append(arguments)
        fields = getattr(fragment, "provider_specific_fields", None) or {}
        if signature := signature or fields.get("thought_signature"):
            call.metadata = {"thought_signature": signature}
        return arguments

    def _tokens(self) -> Tokens:
        def count(*path: str) -> int:
            value = self._usage
            for name in path:
                value = getattr(value, name, None)
            return max(0, int(value or 0))

        read = count("prompt_tokens_details", "cached_tokens") or count("cache_read_input_tokens")
        write = count("cache_creation_input_tokens") or count("prompt_tokens_details", "cache_write_tokens")
        reasoning = min(count("completion_tokens_details", "reasoning_tokens"), count("completion_tokens"))
        return Tokens(
            input=max(0, count("prompt_tokens") - read - write),
            output=count("completion_tokens") - reasoning,
            reasoning=reasoning,
            cache=CacheTokens(read=read, write=write),
        )


def _is_whole(call: _Call) -> bool:
    text = "".join(call.arguments).strip()
    return text.endswith("}") and text.count("{") == text.count("}")


def _joined(pieces: list[str]) -> str:
    """A character can be split between two chunks, as a pair of surrogates."""
    return clean("".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
