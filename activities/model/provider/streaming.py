"""One streamed call, with no retry of its own."""

import asyncio
import math
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl, urlsplit

import httpx
from pydantic.alias_generators import to_snake

from outlast.activities.model.context.shortening import estimate
from outlast.activities.model.exchange import (
    CHARACTERS_A_TOKEN,
    Completion,
    Delta,
    Finish,
    Prompt,
    ProviderError,
    ToolCall,
    Words,
)
from outlast.activities.model.provider import errors, relay, signing
from outlast.activities.model.provider.conversation import conversation
from outlast.activities.model.provider.formats import FORMATS
from outlast.activities.model.provider.formats.base import Failed, Question, Reader, Wire, as_object, options_of
from outlast.activities.model.provider.framing import DONE, AwsEvents, Framing, ServerSentEvents
from outlast.base.ids import new_id
from outlast.base.text import MASK, MOST_NESTING, clean, cleaned, nesting, one_line
from outlast.contracts.transcript import Tokens
from outlast.models import Route, catalogue, local
from outlast.models.prices import Metered

_IDLE_SECONDS = 300
# On a laptop, reading a long prompt alone takes many minutes. So does the queue of the tier `flex`.
_SLOW_IDLE_SECONDS = 1800
_WORKING_FACTOR = 10
_HIDE_THEIR_THOUGHTS = ("openai", "gemini", "anthropic", "xai")
# For the count of tokens, which may follow the ending.
_AFTER_THE_ENDING_SECONDS = 10
_MOST_CHARACTERS = 4_000_000
_MOST_BYTES = 200_000_000
_SHORTEST_SECRET = 9
# By these a request finds the server that has its cache.
_SESSION_HEADERS = {"opencode": "x-opencode-session", "opencode_go": "x-opencode-session", "xai": "x-grok-conv-id"}


@dataclass(frozen=True)
class _Outgoing:
    url: str
    headers: dict[str, str]
    body: bytes
    prefix: str
    fields: frozenset[str]
    is_slow: bool


def warm_up() -> None:
    """Load what the first call would. It opens no socket and starts no thread, so the process may fork afterwards."""
    relay.warm_up()
    catalogue.find("openai", "")
    local.client()


async def stream(way: Route, prompt: Prompt, key: str | None) -> AsyncGenerator[Delta | Completion]:
    """Ends with a `Completion`, or raises `ProviderError`."""
    reader, headers, sent = FORMATS[way.address.format].reader(), {}, None
    try:
        sent = await asyncio.to_thread(_outgoing, way, prompt, key)
        headers = await signing.signed(way, key, sent.url, sent.headers, sent.body)
        async with aclosing(_deltas(way, replace(sent, headers=headers), reader)) as deltas:
            async for delta in deltas:
                yield delta
        completion = _completion(way, prompt, reader, sent.prefix)
    except ProviderError as error:
        if error.kind == "auth":
            signing.forget(way)
        status = f" (HTTP {error.status})" if error.status not in (None, 200) else ""
        error.args = (one_line(_masked(clean(str(error)), way, headers), 400) + status,)
        error.fields_sent = sent.fields if sent else frozenset()
        if errors.may_be_the_caps_fault(error) and way.address.format != "anthropic":  # That format needs a cap.
            error.kind = "rejected"
        is_unseen = error.kind == "broken" and reader.is_working
        error.used = _used(way, reader) or (_estimated(prompt, []) if is_unseen else None)
        raise
    yield completion


def _outgoing(way: Route, prompt: Prompt, key: str | None) -> _Outgoing:
    with conversation(way, prompt) as shown:
        question = Question(way, prompt, shown, options_of(way, prompt), key or "none")
        request = FORMATS[way.address.format].request(question)
        body = _without(request.body, prompt.without)
        encoded, prefix = shown.encode(body), shown.prefix
    base, (path, _, query) = urlsplit(way.address.url), request.path.partition("?")
    url = base._replace(path=base.path.rstrip("/") + path, query="&".join(filter(None, (base.query, query)))).geturl()
    session = {name: prompt.cache_key} if (name := _SESSION_HEADERS.get(way.vendor)) and prompt.cache_key else {}
    is_slow = way.local or question.options.service_tier == "flex"
    return _Outgoing(url, request.headers | session, encoded, prefix, frozenset(_fields(body, prompt)), is_slow)


def _without(options: Wire, refused: frozenset[str]) -> Wire:
    """Messages and tools are in lists, and this does not look into those."""
    kept = ((name, value) for name, value in options.items() if value is not None and to_snake(name) not in refused)
    return {name: _without(value, refused) if isinstance(value, dict) else value for name, value in kept}


def _fields(options: Wire, prompt: Prompt) -> Iterator[str]:
    yield from ("cache_control", *(["ttl"] if prompt.slow else [])) if prompt.cache_key else ()
    for name, value in options.items():
        yield to_snake(name)
        yield from _fields(value, prompt) if isinstance(value, dict) else ()


class _Watch:
    """Only content moves the deadline on: a stalled server may well go on sending keep-alives."""

    def __init__(self, way: Route, reader: Reader, *, is_slow: bool) -> None:
        self._clock, self._reader = asyncio.get_running_loop().time, reader
        self._idle = way.idle_seconds or (_SLOW_IDLE_SECONDS if is_slow else _IDLE_SECONDS)
        self._limit = way.timeout_seconds or math.inf
        self._began = self._progressed = self._clock()
        self.characters = 0

    @property
    def _allowed(self) -> float:
        if self._reader.ending:
            return min(self._idle, _AFTER_THE_ENDING_SECONDS)
        return self._idle * (_WORKING_FACTOR if self._reader.is_working else 1)

    def waiting(self) -> asyncio.Timeout:
        return asyncio.timeout_at(min(self._began + self._limit, self._progressed + self._allowed))

    def saw(self, delta: Delta) -> None:
        self.characters += len(delta.text)
        if delta.text.strip():
            self.moved_on()
        if self.characters > _MOST_CHARACTERS:
            raise ProviderError("broken", f"The reply ran past {_MOST_CHARACTERS:,} characters.", status=200)

    def moved_on(self) -> None:
        self._progressed = self._clock()

    def complaint(self) -> str:
        if self._clock() >= self._began + self._limit:
            return f"The model took over {self._limit:g} s."
        return f"The model sent nothing {'more ' * bool(self.characters)}for {self._allowed:g} s."


async def _deltas(way: Route, sent: _Outgoing, reader: Reader) -> AsyncGenerator[Delta]:
    watch, size = _Watch(way, reader, is_slow=sent.is_slow), 0
    # Over chat completions, these makers' models show nothing of a thought.
    hides = way.address.format == "chat" and way.traits.reasoning and way.maker in _HIDE_THEIR_THOUGHTS
    framing = AwsEvents() if (way.address.cloud, way.address.format) == ("bedrock", "anthropic") else ServerSentEvents()
    async with aclosing(await _open(way, sent, watch)) as reply:
        while not reader.is_over:
            reader.is_working = not watch.characters if hides else reader.is_working
            try:
                async with watch.waiting():
                    data = await anext(reply, b"")
            except Exception as error:  # Those of LiteLLM's transports have no common base.
                if reader.ending:
                    return
                why = watch.complaint() if isinstance(error, TimeoutError) else "The connection broke in mid-reply."
                is_billed = watch.characters or reader.is_working
                raise ProviderError("broken" if is_billed else "transient", why, status=200) from None
            if (size := size + len(data)) > _MOST_BYTES:
                raise ProviderError("broken", f"The reply ran past {_MOST_BYTES:,} bytes.", status=200)
            for delta in _read(data, framing, reader, watch):
                yield delta
            if not data:
                break
    if reader.ending is None:
        raise _cut_off(framing.stray.decode(errors="replace"), began=bool(watch.characters))


async def _open(way: Route, sent: _Outgoing, watch: _Watch) -> AsyncGenerator[bytes, bytes]:
    try:
        async with watch.waiting():
            return await relay.post(sent.url, sent.headers, sent.body)
    except httpx.HTTPStatusError as error:
        body = ""
        with suppress(httpx.ResponseNotRead):
            body = error.response.text
        raise errors.refused(error.response.status_code, body, error.response.headers) from None
    except TimeoutError:
        raise ProviderError("unreachable", watch.complaint()) from None
    except Exception as error:
        why = str(error).replace(sent.url, way.address.host)
        raise ProviderError("unreachable", f"No connection to {way.address.host}. {why}".strip()) from None


def _read(data: bytes, framing: Framing, reader: Reader, watch: _Watch) -> Iterator[Delta]:
    try:
        for event in framing.feed(data):
            if event is DONE or reader.is_over:
                reader.is_over = True
                return
            was_working = reader.is_working
            for delta in reader.read(event):
                watch.saw(delta)
                yield from [replace(delta, text=clean(delta.text))] if delta.text else []
            if was_working and not reader.is_working:
                watch.moved_on()
    except Failed as failed:
        raise errors.interrupted(failed.args[0]) from None
    except ProviderError:
        raise
    except Exception as error:  # An event is the provider's, and may have any shape.
        raise _unreadable(error) from None


def _unreadable(error: Exception) -> ProviderError:
    return ProviderError("broken", f"The reply could not be read: {error}", status=200)


def _cut_off(stray: str, *, began: bool) -> ProviderError:
    if (answer := as_object(stray)) and answer.get("error"):
        return errors.interrupted(answer)
    if stray.strip() and not began:
        return ProviderError("broken", f"The answer is not a model's stream: {errors.words_of(stray)}", status=200)
    return ProviderError("broken" if began else "transient", "The stream ended before the reply did.", status=200)


def _completion(way: Route, prompt: Prompt, reader: Reader, prefix: str) -> Completion:
    try:
        blocks = [_storable(block) for block in reader.blocks() if not _is_blank(block)]
    except Exception as error:
        raise _unreadable(error) from None
    has_calls = any(isinstance(block, ToolCall) for block in blocks)
    if reader.ending in ("broken", "overflow"):
        raise ProviderError(reader.ending, f"The reply broke off ({one_line(reader.ended_with, 80)}).", status=200)
    if reader.ending == "length" and blocks and isinstance(last := blocks[-1], ToolCall) and not last.arguments.strip():
        blocks[-1] = replace(last, arguments="{")  # Cut before its arguments began, which is not the same as none.
    used = _used(way, reader) or _estimated(prompt, blocks)
    finishes: dict[str | None, Finish] = {"length": "length", "refusal": "content-filter"}
    finish = finishes.get(reader.ending, "tool-calls" if has_calls else "stop")
    refusal = one_line(cleaned(reader.ended_with), 400) if reader.ending == "refusal" else ""
    return Completion(tuple(blocks), finish, used.tokens, way.cost(used), way.address.format, prefix, refusal)


def _used(way: Route, reader: Reader) -> Metered | None:
    """Only OpenRouter's and xAI's figures are known to be the whole charge."""
    if reader.used is None or not reader.used.tokens.count():
        return None
    return reader.used if way.vendor in ("openrouter", "xai") else replace(reader.used, billed=None)


def _is_blank(block: Words | ToolCall) -> bool:
    return isinstance(block, Words) and block.kind == "text" and not block.text.strip()


def _storable(block: Words | ToolCall) -> Words | ToolCall:
    if isinstance(block, ToolCall) and nesting(block.native) > MOST_NESTING:
        block = replace(block, native=())
    block = replace(block, **cleaned(vars(block)))
    return (
        replace(block, id=new_id("prt").replace("prt", "call"))
        if isinstance(block, ToolCall) and not block.id
        else block
    )


def _estimated(prompt: Prompt, blocks: list[Words | ToolCall]) -> Metered:
    written = sum(len(block.text if isinstance(block, Words) else block.arguments) for block in blocks)
    return Metered(Tokens(input=estimate(prompt), output=math.ceil(written / CHARACTERS_A_TOKEN)))


def _masked(message: str, way: Route, headers: dict[str, str]) -> str:
    sent = (
        value.rpartition(" ")[2] for name, value in headers.items() if name not in ("content-type", "anthropic-version")
    )
    url = urlsplit(way.address.url)
    in_url = (url.password or "", *(value for name, value in parse_qsl(url.query) if "version" not in name))
    for secret in (*way.api_keys, *way.headers.values(), *sent, *in_url):
        message = message.replace(secret, MASK) if len(secret) >= _SHORTEST_SECRET else message
    return message
