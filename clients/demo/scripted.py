"""A stand-in for a model: an HTTP server on loopback that speaks OpenAI's chat completions, from a script."""

import json
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

_CHUNK_CHARACTERS = 24


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Mapping[str, object] | str
    """A string is sent as it is."""
    id: str = field(default_factory=lambda: f"call_{secrets.token_hex(6)}")


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: Sequence[Call] = ()
    reasoning: str = ""
    finish: str | None = None
    input_tokens: int = 100
    output_tokens: int = 10


@dataclass(frozen=True)
class Raw:
    """A response in any protocol. The script's generator may block between pieces."""

    pieces: Iterator[str | bytes] | Sequence[str | bytes]
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    path: str
    headers: Mapping[str, str]
    body: dict[str, Any]

    def contents(self, role: str) -> list[Any]:
        return [message.get("content") or "" for message in self.body["messages"] if message["role"] == role]

    @property
    def step(self) -> int:
        """How many replies it holds. A script that goes by this answers a repeated request alike."""
        return len(self.contents("assistant"))


Script = Callable[[Request], Reply | Raw]


class ScriptedModel(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, script: Script) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.requests: list[Request] = []
        self.pages: dict[str, object] = {}
        """The JSON that a GET of each path answers with."""
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ScriptedModel

    def handle(self) -> None:
        with suppress(ConnectionError):  # Its clients get killed.
            super().handle()

    def do_GET(self) -> None:
        page = self.server.pages.get(self.path)
        self._send(Raw([json.dumps(page)], 404 if page is None else 200, {"content-type": "application/json"}))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.requests.append(request)
        answer = self.server.script(request)
        self._send(answer if isinstance(answer, Raw) else Raw(["".join(events(answer))]))

    def _send(self, raw: Raw) -> None:
        self.send_response(raw.status)
        kind = "text/event-stream" if raw.status == 200 else "application/json"
        for name, value in {"content-type": kind, "transfer-encoding": "chunked", **raw.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for data in (piece if isinstance(piece, bytes) else piece.encode() for piece in raw.pieces if piece):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: object) -> None:
        pass


def events(reply: Reply) -> Iterator[str]:
    for name, text in (("reasoning_content", reply.reasoning), ("content", reply.text)):
        for start in range(0, len(text), _CHUNK_CHARACTERS):
            yield chunk({"role": "assistant", name: text[start : start + _CHUNK_CHARACTERS]})
    for index, call in enumerate(reply.calls):
        arguments = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
        function = {"name": call.name, "arguments": arguments}
        yield chunk({"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": function}]})
    usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
    finish = reply.finish or ("tool_calls" if reply.calls else "stop")
    yield chunk({}, finish, usage=usage | {"total_tokens": sum(usage.values())}) + "data: [DONE]\n\n"


def chunk(delta: Mapping[str, object], finish: str | None = None, **more: object) -> str:
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    fields = {
        "id": "scripted",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": "scripted",
        "choices": choices,
    }
    return f"data: {json.dumps(fields | more)}\n\n"
