"""What the model has seen of a file, so that `write` never replaces anything else.

Each read and each change leaves a `Sight` in its result's metadata. The transcript is the only record.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import JsonValue, TypeAdapter

from outlast.contracts.record import Record
from outlast.contracts.transcript import Message, TextPart, ToolCompleted, attached_text
from outlast.store import Transaction

Knowledge = Literal["all", "part", "an earlier version", "nothing"]
Lines = tuple[int, int | None]
"""The first, and the one after the last, which is None at the file's end."""

_METADATA_KEY = "seen"
_PAGE = 40


class Sight(Record):
    path: Path
    version: str
    lines: Lines | None = (1, None)
    """None for an edit."""
    edit_of: "Sight | None" = None
    """The model knows as much of an edit's result as it knew of this."""


_SIGHTS = TypeAdapter(list[Sight])


def version_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def as_metadata(sights: list[Sight]) -> dict[str, JsonValue]:
    return {_METADATA_KEY: _SIGHTS.dump_python(sights, mode="json", exclude_defaults=True)} if sights else {}


def knowledge_of(tx: Transaction, call_id: str, path: Path, content: bytes) -> Knowledge:
    """What the model had seen of this content when it made the call."""
    call, version = tx.transcripts.call(call_id), version_of(content)
    spans: list[Lines] = []
    found: Knowledge = "nothing"
    for message in _newest_first(tx, call.session_id):
        if _has_attached(message, path, content):
            return "all"
        # A read in the same reply has not come back yet.
        for sight in _sights(message, with_reads=message.info.id != call.message_id):
            if sight.path != path:
                continue
            if sight.version != version:
                return "part" if spans else "an earlier version"
            spans += [sight.lines] if sight.lines else []
            if _cover_all(spans):
                return "all"
            found = "part"
            if sight.edit_of:
                path, version, spans = sight.edit_of.path, sight.edit_of.version, []
    return found


def _newest_first(tx: Transaction, session_id: str) -> Iterator[Message]:
    before = ""
    while page := tx.transcripts.page(session_id, _PAGE, before):
        yield from reversed(page)
        before = page[0].info.id


def _sights(message: Message, *, with_reads: bool) -> Iterator[Sight]:
    for call in reversed(message.calls):
        if isinstance(call.state, ToolCompleted) and (with_reads or call.tool != "read"):
            yield from _SIGHTS.validate_python(call.state.metadata.get(_METADATA_KEY, []))


def _has_attached(message: Message, path: Path, content: bytes) -> bool:
    documents = [part.text for part in message.parts if isinstance(part, TextPart) and part.synthetic]
    return bool(documents) and attached_text(path, content.decode("utf-8-sig", errors="replace")) in documents


def _cover_all(spans: list[Lines]) -> bool:
    reached = 1
    for first, after_last in sorted(spans, key=lambda span: span[0]):
        if first > reached:
            return False
        if after_last is None:
            return True
        reached = max(reached, after_last)
    return False
