"""A transcript as the turns that one model is shown. A turn depends only on its message and on those before it."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from outlast.activities import images
from outlast.activities.model.exchange import Prompt, Words
from outlast.activities.model.provider.earlier import native_of
from outlast.models import Route
from outlast.transcript import (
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

Piece = str | Attachment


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


@dataclass(frozen=True)
class Conversation:
    turns: list[Turn]
    prefix: str
    """A digest of the instructions, the tools and the turns."""


def conversation(way: Route, prompt: Prompt) -> Conversation:
    digest = hashlib.sha256(
        repr((prompt.system, [(t.name, t.description, t.parameters) for t in prompt.tools])).encode()
    )
    # Claude's newer models refuse a thought unless all before it is as it was when they had it. The older ones are
    # the reverse: they take it anywhere, and miss it.
    is_bound = way.maker == "anthropic" and way.traits.thinking != "budget"
    turns: list[Turn] = []
    ids: set[str] = set()
    for message in prompt.history:
        info = message.info
        if not isinstance(info, AssistantMessage):
            turns.append(_said(way, message))
        elif info.finish not in (None, "content-filter") and (message.calls or message.text.strip()):
            same = (info.provider_id, info.model_id) == (way.ref.provider_id, way.ref.model_id)
            own = same and info.wire_format in (None, way.address.format)
            own = own and not (is_bound and info.prefix != digest.hexdigest()[:16])
            turns.append(Answered(tuple(_blocks(way, message, own, same, ids)), own))
        else:
            continue
        digest.update("\0".join(_changeable(info.id, turns[-1])).encode())
    return Conversation(turns, digest.hexdigest()[:16])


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
