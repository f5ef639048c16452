"""Reads an export, ours or OpenCode's."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from outlast.base.errors import UsageError
from outlast.base.text import clean_json
from outlast.config.syntax.located import read_text
from outlast.contracts.transcript import JsonObject, Message, Part, Shape, Todo

_FILE_BYTES = 500_000_000
_KNOWN_PARTS = {shape.model_fields["type"].default for shape in get_args(get_args(Part)[0])}


class _Info(Shape):
    id: str
    title: str
    directory: str
    todos: tuple[Todo, ...] = ()


class _Entry(Shape):
    info: JsonObject
    parts: list[JsonObject]


class _File(Shape):
    info: _Info
    messages: list[_Entry]


class Imported(Shape):
    info: _Info
    messages: list[Message]


def read(path: Path, warn: Callable[[str], None]) -> Imported:
    try:
        file = _File.model_validate(clean_json(read_text(path, most_bytes=_FILE_BYTES)))
        messages = [
            {"info": entry.info, "parts": [part for part in entry.parts if _is_known(part)]} for entry in file.messages
        ]
        imported = Imported.model_validate({"info": file.info, "messages": messages})
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{path} is not an export: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON: {error}.") from None
    if not any(message.info.role == "user" for message in imported.messages):
        raise UsageError(f"{path} holds no prompt.")
    if left := Counter(str(part.get("type")) for entry in file.messages for part in entry.parts if not _is_known(part)):
        warn(
            f"Parts that outlast has no use for were left out: {', '.join(f'{n} {kind}' for kind, n in left.items())}."
        )
    return imported


def _is_known(part: JsonObject) -> bool:
    """OpenCode keeps a mentioned file as a link, with its text in a part beside it."""
    is_link = part.get("type") == "file" and not str(part.get("url")).startswith("data:")
    return str(part.get("type")) in _KNOWN_PARTS and not is_link
