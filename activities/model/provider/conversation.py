"""A transcript as the turns that one model is shown. A turn depends only on its message and on those before it."""

import hashlib
import re
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from cachetools import LRUCache
from pydantic_core import to_json

from outlast.activities import images
from outlast.activities.model.exchange import Prompt, Words
from outlast.activities.model.provider.earlier import native_of
from outlast.contracts.transcript import (
    AssistantMessage,
    Attachment,
    FilePart,
    JsonObject,
    Message,
    ReasoningPart,
    TextPart,
    ToolCompleted,
    ToolPart,
)
from outlast.models import Route

Piece = str | Attachment
Wire = dict[str, Any]
"""A piece of a request's JSON."""

_RECENT_REPLIES = 3
_CONVERSATIONS_KEPT = 128
_EARLIER: Wire = {"earlier": secrets.token_hex(16)}


@dataclass(frozen=True)
class Said:
    pieces: tuple[Piece, ...]


@dataclass(frozen=True)
class Called:
    """A call, and what came of it."""

    id: str
    name: str
    input: JsonObject
    native: JsonObject
    """Empty if the call is not to go back as it came."""
    result: str
    failed: bool
    files: tuple[Attachment, ...]


@dataclass(frozen=True)
class Answered:
    blocks: tuple[Words | Called, ...]
    own: bool
    """This model wrote it. Another's comes without its reasoning."""

    @property
    def calls(self) -> list[Called]:
        return [block for block in self.blocks if isinstance(block, Called)]

    @property
    def files(self) -> Said | None:
        """For the formats in which a result is only text."""
        files = [file for call in self.calls for file in call.files]
        return Said(("The files that you read:", *files)) if files else None

    @property
    def up_to_last_act(self) -> tuple[Words | Called, ...]:
        """Anthropic and OpenAI refuse a reply that ends with a thought, as one that was cut short can."""
        acts = (place for place, b in enumerate(self.blocks, 1) if isinstance(b, Called) or b.kind == "text")
        return self.blocks[: max(acts)]


Turn = Said | Answered


class Conversation:
    """The turns of one request. The next request goes on from it, so that a step pays only for what is new."""

    def __init__(self, way: Route, prompt: Prompt) -> None:
        self.turns: list[Turn] = []
        self._way, self._setting = way, _setting(way, prompt)
        tools = [(tool.name, tool.description, tool.parameters) for tool in prompt.tools]
        self._digest = hashlib.sha256(repr((prompt.system, tools)).encode())
        self._messages: list[Message] = []
        self._ids: set[str] = set()
        self._replies: list[int] = []
        self._encoded: list[bytes] = []
        self._turns_encoded = 0

    @property
    def prefix(self) -> str:
        """A digest of the instructions, the tools and the turns."""
        return self._digest.hexdigest()[:16]

    @property
    def recent(self) -> list[Turn]:
        """Those that a format may yet mark for the provider's cache."""
        return self.turns[self._first_recent :]

    def leads_to(self, way: Route, prompt: Prompt) -> bool:
        return self._setting == _setting(way, prompt) and self._messages == list(prompt.history[: len(self._messages)])

    def catch_up(self, history: Sequence[Message]) -> None:
        for message in history[len(self._messages) :]:
            self._messages.append(message)
            if turn := self._turn(message):
                self._replies += [len(self.turns)] if isinstance(turn, Answered) else []
                self.turns.append(turn)
                self._digest.update("\0".join(_changeable(message.info.id, turn)).encode())

    def earlier(self, spell: Callable[[Sequence[Turn]], list[Wire]]) -> list[Wire]:
        """Stands for the turns before the recent ones. `spell` gets each once, in runs that end before a reply."""
        if items := spell(self.turns[self._turns_encoded : self._first_recent]):
            self._encoded += [b","] * bool(self._encoded) + [to_json(items)[1:-1]]
        self._turns_encoded = self._first_recent
        return [_EARLIER] if self._encoded else []

    def encode(self, body: Wire) -> bytes:
        before, _, after = to_json(body).partition(to_json(_EARLIER))
        return b"".join([before, *self._encoded, after])

    @property
    def _first_recent(self) -> int:
        return self._replies[-_RECENT_REPLIES] if len(self._replies) > _RECENT_REPLIES else 0

    def _turn(self, message: Message) -> Turn | None:
        way, info = self._way, message.info
        if not isinstance(info, AssistantMessage):
            return _said(way, message)
        if info.finish in (None, "content-filter") or not (message.calls or message.text.strip()):
            return None
        # Claude's newer models refuse a thought unless all before it is as it was when they had it. The older ones
        # are the reverse: they take it anywhere, and miss it.
        is_bound = way.maker == "anthropic" and way.traits.thinking != "budget"
        same = (info.provider_id, info.model_id) == (way.ref.provider_id, way.ref.model_id)
        own = same and info.wire_format in (None, way.address.format)
        own = own and not (is_bound and info.prefix != self.prefix)
        return Answered(tuple(_blocks(way, message, own, same, self._ids)), own)


_lock = threading.Lock()
_latest: LRUCache[str, Conversation] = LRUCache(_CONVERSATIONS_KEPT)


@contextmanager
def conversation(way: Route, prompt: Prompt) -> Iterator[Conversation]:
    """While one is in use, no other attempt can get it."""
    with _lock:
        last = _latest.pop(prompt.cache_key, None)
    shown = last if last and last.leads_to(way, prompt) else Conversation(way, prompt)
    shown.catch_up(prompt.history)
    yield shown
    if prompt.cache_key:
        with _lock:
            _latest[prompt.cache_key] = shown


def _setting(way: Route, prompt: Prompt) -> tuple[object, ...]:
    """All that decides how a message is shown, but the messages."""
    return way.ref, way.address, way.traits, way.vendor, way.maker, prompt.system, list(prompt.tools), prompt.without


def _changeable(message_id: str, turn: Turn) -> Iterator[str]:
    """A stored message never changes, so this is all that can differ between two showings of it."""
    yield message_id
    if isinstance(turn, Said):
        yield from (piece if isinstance(piece, str) else piece.mime for piece in turn.pieces)
    else:
        yield str([bool(block.native) for block in turn.blocks])
        yield from (f"{call.id} {len(call.files)} {call.result}" for call in turn.calls)


def _said(way: Route, message: Message) -> Said:
    parts = (part for part in message.parts if isinstance(part, TextPart | FilePart))
    pieces = (part.text if isinstance(part, TextPart) else _shown(way, part) for part in parts)
    return Said(tuple(piece for piece in pieces if not isinstance(piece, str) or piece.strip()) or ("(empty)",))


def _shown(way: Route, file: Attachment) -> Piece:
    if way.traits.images is False:
        return f"[{file.filename} is left out: this model reads only text.]"
    if not file.mime.startswith("image/"):
        return file
    try:
        return images.fitted(file)
    except images.Unreadable as error:
        return f"[{file.filename} is left out: {error}]"


def _blocks(way: Route, message: Message, own: bool, same: bool, ids: set[str]) -> Iterator[Words | Called]:
    for part in message.parts:
        if not isinstance(part, TextPart | ReasoningPart | ToolPart):
            continue
        native = (part.native or native_of(part, way.address.format)) if own else ()
        if isinstance(part, ToolPart):
            yield replace(_called(way, part, _wire_id(part, same, ids)), native=native[0] if native else {})
        elif own if isinstance(part, ReasoningPart) else part.text.strip():
            yield Words(part.type, part.text, native, part.phase if isinstance(part, TextPart) else None)


def _called(way: Route, call: ToolPart, wire_id: str) -> Called:
    attached = call.state.attachments or () if isinstance(call.state, ToolCompleted) else ()
    pieces = [_shown(way, file) for file in attached]
    result = "\n".join([call.result, *(piece for piece in pieces if isinstance(piece, str))])
    files = tuple(piece for piece in pieces if isinstance(piece, Attachment))
    return Called(wire_id, legal_name(call.tool), call.state.input, {}, result, call.state.status == "error", files)


def legal_name(name: object) -> str:
    return re.sub(r"^(?![a-zA-Z_])|[^a-zA-Z0-9_-]", "_", str(name))[:64]


def _wire_id(call: ToolPart, same: bool, taken: set[str]) -> str:
    """A model gets back its own id, unless it has used that before. Nine letters and digits suit every provider."""
    usable = same and call.call_id not in taken and re.fullmatch(r"[\w.:-]{1,64}", call.call_id, re.ASCII)
    wire_id = call.call_id if usable else hashlib.sha256(call.id.encode()).hexdigest()[:9]
    taken.add(wire_id)
    return wire_id
