"""Requests to a forge: paging, conditional requests, rate limits and redirects. The token stays with its host."""

import asyncio
import hashlib
import ssl
import time
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from cachetools import LRUCache
from pydantic import BaseModel, ValidationError

from outlast import __version__
from outlast.base import retry_after
from outlast.base.text import MASK, clean, clean_json, one_line
from outlast.forges.protocol import ForgeDown, ForgeRefused, NoAccess

LOG_BYTES = 200_000
_REMEMBERED_BYTES = 16_000_000
_LATEST_WRITE_SECONDS = 5
_MOST_REDIRECTS = 5
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 60, 3600

Shape = TypeVar("Shape", bound=BaseModel)


@dataclass(frozen=True)
class _Pause:
    until: float
    refusals: int
    """In a row."""


@dataclass(frozen=True)
class Reply:
    status: int
    url: httpx.URL
    headers: httpx.Headers
    content: bytes
    next_link: str

    @property
    def moved_to(self) -> httpx.URL | None:
        is_redirect = self.status in (301, 302, 303, 307, 308) and "location" in self.headers
        return self.url.join(self.headers["location"]) if is_redirect else None

    def json(self) -> Any:
        try:
            return clean_json(self.content.decode(errors="replace"))
        except (ValueError, RecursionError):
            # As a proxy's page does while the forge is being mended.
            raise ForgeDown(f"{self.url.host} answered with something other than JSON.") from None

    def parsed(self, shape: type[Shape]) -> Shape:
        return self.checked(shape, self.json())

    def checked(self, shape: type[Shape], value: object) -> Shape:
        try:
            return shape.model_validate(value)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
            raise ForgeRefused(f"outlast cannot read {self.url.host}'s answer to {self.url.path} ({cause}).") from None

    @property
    def words(self) -> str:
        """The reason that it gives for a refusal."""
        with suppress(ForgeDown, AttributeError, TypeError):
            body = self.json()
            details = [item.get("message") if isinstance(item, dict) else item for item in body.get("errors") or []]
            return one_line(": ".join(filter(None, [body.get("message"), *details])), 400)
        return "" if b"<" in self.content else one_line(clean(self.content.decode(errors="replace")), 400)

    @property
    def reason(self) -> str:
        """As a sentence."""
        return (self.words or f"HTTP {self.status}").rstrip(".") + "."


# These are kept by a digest of the token, as a forge's answers and limits differ from one to the next.
_replies: LRUCache[tuple[str, str], Reply] = LRUCache(_REMEMBERED_BYTES, lambda reply: len(reply.content) + 4000)
_pauses: LRUCache[str, _Pause] = LRUCache(1000)
_next_writes: LRUCache[str, float] = LRUCache(1000)


def segment(name: str) -> str:
    """A name as one part of a path. Dots alone would lead out of it."""
    return name.replace(".", "%2E") if name in (".", "..") else quote(name, safe="")


def origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


@cache
def _trust() -> ssl.SSLContext:
    """Reading the certificates takes longer than a request."""
    return httpx.create_ssl_context()


def client(seconds: float = 30) -> httpx.AsyncClient:
    """It follows no redirect."""
    return httpx.AsyncClient(verify=_trust(), timeout=seconds, headers={"user-agent": f"outlast/{__version__}"})


@contextmanager
def reaching(url: httpx.URL, token: str = "") -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:
        cause = str(error).replace(token, MASK) if token else str(error)  # It quotes a reply that is not HTTP.
        raise ForgeDown(f"Could not reach {url.netloc.decode()}: {cause or type(error).__name__}") from None


class Api:
    def __init__(
        self, base: str, token: str, headers: Mapping[str, str], page: tuple[str, int], rights: str, gap: float = 0
    ) -> None:
        """`page` is the parameter for a page's size, and its value. `rights` says what a token needs.

        `gap` is the seconds from one write to the next.
        """
        self._gap = gap
        self._base, self._token, self._headers, self._page, self._rights = base, token, headers, page, rights
        self._origin = origin(httpx.URL(base))
        self._key = hashlib.sha256(f"{base} {token}".encode()).hexdigest()

    async def get(self, shape: type[Shape], path: str) -> Shape:
        return (await self.ask("GET", path)).parsed(shape)

    async def ask(self, method: str, path: str, body: object = None, *, accept: Collection[int] = ()) -> Reply:
        """A failure is raised, unless its status is in `accept`. A rate limit always is."""
        return await self._ask(method, self._url(path), body, accept)

    async def all(self, shape: type[Shape], path: str, within: str = "", **query: str) -> list[Shape]:
        return [item async for item in self.each(shape, path, within, **query)]

    async def each(self, shape: type[Shape], path: str, within: str = "", **query: str) -> AsyncIterator[Shape]:
        """The items of all pages. `within` is the field that has them, if a page is not a bare list."""
        parameter, size = self._page
        url: httpx.URL | None = self._url(path).copy_merge_params({**query, parameter: size, "page": 1})
        count, previous = 0, None
        while url:
            reply = await self._ask("GET", url, None, ())
            page = reply.json()
            items = (page.get(within) if within and isinstance(page, dict) else page) or []
            if not items or items == previous:
                return
            if len(items) >= size and not reply.next_link:
                # When a page is added after this one, its tag stays the same, and only a whole reply has the link.
                _replies.pop((self._key, str(reply.url)), None)
            for item in items:
                yield reply.checked(shape, item)
            count, previous = count + len(items), items
            url = self._next_page(reply, count)

    async def tail(self, address: str) -> str:
        """The end of a log, or nothing if it is not to be had. It may be kept elsewhere, behind a signed link."""
        reply = await self._follow("GET", httpx.URL(address), None, is_log=True)
        if reply.status in (401, 403, 404, 410):
            return ""
        if not reply.moved_to:
            self._raise_failure("GET", reply)
        elif stored := await _stored(reply.moved_to):
            reply = stored
        else:
            return ""
        if reply.headers.get("content-type", "").startswith("text/html"):  # A page to sign in on.
            return ""
        return clean(self._masked(reply.content).decode("utf-8-sig", errors="replace"))

    def refusal(self, reply: Reply, what: str) -> ForgeRefused:
        return ForgeRefused(f"{reply.url.host} refused to {what}: {reply.reason}")

    def _url(self, path: str) -> httpx.URL:
        return httpx.URL(f"{self._base}/{path}")

    def _masked(self, content: bytes) -> bytes:
        return content.replace(self._token.encode(), MASK.encode())

    def _next_page(self, reply: Reply, count: int) -> httpx.URL | None:
        if reply.next_link:
            link = reply.url.join(reply.next_link)
            # A forge behind a proxy may know itself by another name.
            return link if origin(link) == self._origin else reply.url.copy_with(query=link.query)
        total = reply.headers.get("x-total-count", "")  # Some of Gitea's lists have this, and no link.
        if total.isdecimal() and count < int(total):
            return reply.url.copy_set_param("page", int(reply.url.params.get("page", 1)) + 1)
        return None

    async def _ask(self, method: str, url: httpx.URL, body: object, accept: Collection[int]) -> Reply:
        if self._gap and method != "GET":
            now = time.monotonic()
            turn = max(now, _next_writes.get(self._key, now))
            _next_writes[self._key] = turn + self._gap
            await asyncio.sleep(turn - now)
            if time.monotonic() > turn + _LATEST_WRITE_SECONDS:  # After a stall, another attempt may have written it.
                raise ForgeDown(f"A request to {url.host} missed its turn.", self._gap)
        reply = await self._follow(method, url, body)
        if reply.status not in accept:
            self._raise_failure(method, reply)
        return reply

    async def _follow(self, method: str, url: httpx.URL, body: object, *, is_log: bool = False) -> Reply:
        if (pause := _pauses.get(self._key)) and (left := pause.until - time.time()) > 0:
            raise ForgeDown(f"{url.host} has asked for a pause in requests.", left)
        for _ in range(_MOST_REDIRECTS):
            reply = await self._send(method, url, body, is_log)
            moved = reply.moved_to
            if not moved or (is_log and origin(moved) != self._origin):
                return reply
            if origin(moved) != self._origin:
                raise ForgeRefused(
                    f"{self._base} redirects to {moved.scheme}://{moved.netloc.decode()}, which is not sent its token. "
                    "If the repository has moved there, change the remote's URL."
                )
            url = moved
        raise ForgeDown(f"{url.host} redirects without end.")

    async def _send(self, method: str, url: httpx.URL, body: object, is_log: bool) -> Reply:
        key, headers = (self._key, str(url)), dict(self._headers)
        if known := _replies.get(key) if method == "GET" else None:
            headers["if-none-match"] = known.headers["etag"]
        with reaching(url, self._token):
            async with client() as http, http.stream(method, url, json=body, headers=headers) as response:
                content = await (_end_of(response) if is_log else response.aread())
        if not response.is_success:  # A proxy's page may quote the request.
            content = self._masked(content)
        reply = Reply(
            response.status_code, url, response.headers, content, response.links.get("next", {}).get("url", "")
        )
        self._heed_limits(reply)
        if known and reply.status == 304:  # The tag is of the content alone, and the token's scopes may have changed.
            return replace(known, headers=httpx.Headers({**known.headers, **reply.headers}))
        if method == "GET" and reply.status == 200 and "etag" in reply.headers and not is_log:
            with suppress(ValueError):  # It is larger than the whole cache.
                _replies[key] = reply
        return reply

    def _heed_limits(self, reply: Reply) -> None:
        asked = retry_after.seconds_in(reply.headers.get("retry-after", "")) if reply.status >= 400 else None
        seconds = asked if asked is not None else _seconds_to_reset(reply.headers)
        is_limited = reply.status == 429 or (
            reply.status == 403 and (seconds is not None or "rate limit" in reply.words.lower())
        )
        refusals = (_pauses.get(self._key) or _Pause(0, 0)).refusals + 1 if is_limited else 0
        if is_limited and seconds is None:
            seconds = min(_FIRST_PAUSE_SECONDS * 2 ** (refusals - 1), _LONGEST_PAUSE_SECONDS)
        if seconds is not None:
            _pauses[self._key] = _Pause(time.time() + seconds, refusals)
        elif (pause := _pauses.get(self._key)) and pause.until <= time.time():  # Else it is newer than this request.
            del _pauses[self._key]
        if is_limited:
            raise ForgeDown(f"{reply.url.host} is limiting the rate of requests: {reply.reason}", seconds)

    def _raise_failure(self, method: str, reply: Reply) -> None:
        if reply.status < 300:
            return
        host, words = reply.url.host, reply.reason
        if reply.status >= 500 or reply.status == 408:
            seconds = retry_after.seconds_in(reply.headers.get("retry-after", ""))
            raise ForgeDown(f"{host} is failing: {words}", seconds)
        if reply.status == 401:
            raise NoAccess(f"{host} does not accept the token, which is wrong or has run out: {words}")
        if reply.status == 403:
            raise NoAccess(f"{host} does not let the token {method} {reply.url.path}: {words} {self._rights}")
        raise self.refusal(reply, f"{method} {reply.url.path}")


def _seconds_to_reset(headers: httpx.Headers) -> float | None:
    """If no request is left. By the forge's own clock, which ours may be ahead of."""
    if headers.get("x-ratelimit-remaining") != "0" or not (reset := headers.get("x-ratelimit-reset", "")).isdecimal():
        return None
    now = time.time()
    with suppress(ValueError):
        now = parsedate_to_datetime(headers.get("date", "")).timestamp()
    return max(1.0, int(reset) - now)


async def _stored(link: httpx.URL) -> Reply | None:
    """Asked with no token. A firewall may shut that host out for good, so its failure is not the forge's."""
    with suppress(httpx.HTTPError):
        async with client() as http, http.stream("GET", link, follow_redirects=True) as response:
            return Reply(200, link, response.raise_for_status().headers, await _end_of(response), "")
    return None


async def _end_of(response: httpx.Response) -> bytes:
    kept, is_cut = bytearray(), False
    async for piece in response.aiter_bytes():
        kept += piece
        is_cut |= len(kept) > LOG_BYTES
        del kept[:-LOG_BYTES]
    return bytes((kept.partition(b"\n")[2] or kept) if is_cut else kept)
