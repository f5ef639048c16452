"""A transcript as chat messages. What is sent for a message depends only on it and on those before it."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from outlast.activities.model.exchange import Prompt
from outlast.models import Route
from outlast.transcript import (
    AssistantMessage,
    Attachment,
    FilePart,
    Message,
    ReasoningPart,
    TextPart,
    ToolCompleted,
    ToolPart,
)

Wire = dict[str, Any]
"""LiteLLM takes plain dictionaries."""

_TAKES_PLAIN_REASONING = ("compatible", "deepseek")


def messages_for(way: Route, prompt: Prompt) -> list[Wire]:
    wire: list[Wire] = [{"role": "system", "content": prompt.system}]
    ids: set[str] = set()
    for message in prompt.history:
        if not isinstance(message.info, AssistantMessage):
            wire.append(_user(way, [part for part in message.parts if isinstance(part, TextPart | FilePart)]))
        elif message.info.finish and (message.calls or message.text.strip()):
            wire += _step(way, message, message.info, ids)
    return wire


def _user(way: Route, parts: Sequence[TextPart | Attachment | str]) -> Wire:
    blocks = [
        _file(way, part) if isinstance(part, Attachment) else _text(getattr(part, "text", part)) for part in parts
    ]
    only_text = all(block["type"] == "text" for block in blocks)
    return {"role": "user", "content": "\n\n".join(block["text"] for block in blocks) if only_text else blocks}


def _text(text: object) -> Wire:
    return {"type": "text", "text": text}


def _file(way: Route, file: Attachment) -> Wire:
    if not way.images:
        return _text(f"[{file.filename} is left out: this model reads only text.]")
    if file.mime.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": file.url}}
    return {"type": "file", "file": {"file_data": file.url, "filename": file.filename}}


def _step(way: Route, message: Message, info: AssistantMessage, ids: set[str]) -> Iterator[Wire]:
    own = (info.provider_id, info.model_id) == (way.ref.provider_id, way.ref.model_id)
    calls = [(_wire_id(way, call, own, ids), call) for call in message.calls]
    # Hosted providers refuse blank text, and some local servers a message with no `content` at all.
    blank = "" if way.protocol == "compatible" else None
    reply: Wire = {"role": "assistant", "content": message.text if message.text.strip() else blank}
    if calls:
        reply["tool_calls"] = [_call(wire_id, call, own) for wire_id, call in calls]
    yield reply | (_reasoning(way, message) if own else {})
    files: list[Attachment] = []
    for wire_id, call in calls:
        yield {"role": "tool", "tool_call_id": wire_id, "content": call.result}
        files += call.state.attachments or () if isinstance(call.state, ToolCompleted) else ()
    if files:  # Few providers take an image in a tool's result.
        yield _user(way, ["The files that you read:", *files])


def _wire_id(way: Route, call: ToolPart, own: bool, taken: set[str]) -> str:
    """A model gets back its own id, unless it has used that before. Nine letters and digits suit every provider."""
    usable = own and call.call_id not in taken and re.fullmatch(r"[\w.:-]{1,64}", call.call_id, re.ASCII)
    wire_id = call.call_id if usable else hashlib.sha256(call.id.encode()).hexdigest()[:9]
    taken.add(wire_id)
    return wire_id


def _call(wire_id: str, call: ToolPart, own: bool) -> Wire:
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", call.tool) or "unnamed"
    function = {"name": name, "arguments": json.dumps(call.state.input, ensure_ascii=False)}
    signature = {"provider_specific_fields": call.metadata} if own and call.metadata else {}
    return {"id": wire_id, "type": "function", "function": function, **signature}


def _reasoning(way: Route, message: Message) -> Wire:
    """Each thought's metadata is one item, under the name of the field that it goes back in."""
    fields: Wire = {}
    for part in message.parts:
        if isinstance(part, ReasoningPart):
            for name, item in (part.metadata or {}).items():
                has_text_apart = name == "thinking_blocks" and isinstance(item, dict) and "signature" in item
                fields.setdefault(name, []).append(
                    item | {"thinking": part.text} if isinstance(item, dict) and has_text_apart else item
                )
            if way.protocol in _TAKES_PLAIN_REASONING:
                fields["reasoning_content"] = fields.get("reasoning_content", "") + part.text
    return fields
