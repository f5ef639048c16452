"""From a reply's bytes to its events."""

import base64
import codecs
import json
import re
from collections.abc import Iterator
from typing import Any, Protocol

from botocore.eventstream import EventStreamBuffer

Event = dict[str, Any]
"""As the provider sent it. Each format checks the fields that it reads."""

DONE: Event = {"done": True}

_LINE_END = re.compile(rb"\r\n|\n|\r(?!\Z)")
_STRAY_BYTES = 4000


class Framing(Protocol):
    stray: bytes
    """The start of whatever was no event, such as a proxy's page or an error sent as plain JSON."""

    def feed(self, data: bytes) -> Iterator[Event]:
        """Empty data is the end. Raises `ValueError` for what cannot be read."""


class ServerSentEvents:
    def __init__(self) -> None:
        self.stray = b""
        self._rest = bytearray()
        self._data: list[bytes] = []
        self._mark = codecs.BOM_UTF8
        """Only the first line may begin with one."""

    def feed(self, data: bytes) -> Iterator[Event]:
        self._rest += data or b"\n\n"
        if data and b"\n" not in data and b"\r" not in data:  # A long line is looked through once.
            return
        *lines, rest = _LINE_END.split(bytes(self._rest))
        self._rest = bytearray(rest)
        for line in lines:
            field, _, value = line.removeprefix(self._mark).partition(b":")
            self._mark = b""
            if field == b"data":
                self._data.append(value.strip())
            elif field == b"error":  # llama.cpp's own field.
                self._data.append(b'{"error": %s}' % value)
            elif not line and self._data:
                payload, self._data = b"\n".join(self._data), []
                yield from [DONE] if payload == b"[DONE]" else [_parsed(payload)] if payload else []
            elif field not in (b"", b"event", b"id", b"retry"):
                self.stray = (self.stray + line + b"\n")[:_STRAY_BYTES]


class AwsEvents:
    """Bedrock's binary frames, each with one of the model's own events inside."""

    def __init__(self) -> None:
        self.stray = b""
        self._buffer = EventStreamBuffer()

    def feed(self, data: bytes) -> Iterator[Event]:
        self._buffer.add_data(data)
        for frame in self._buffer:
            if frame.headers.get(":message-type") == "event":
                yield _parsed(base64.b64decode(_parsed(frame.payload)["bytes"]))
            else:
                kind = frame.headers.get(":exception-type") or frame.headers.get(":error-code")
                yield {"error": {"type": kind} | _parsed(frame.payload or b"{}")}


def _parsed(payload: bytes) -> Event:
    event = json.loads(payload.decode(errors="replace"), strict=False, parse_constant=str)
    if not isinstance(event, dict):
        raise ValueError("an event is not a JSON object")
    return event
