"""A GET that goes only where it may. Each hop's name is resolved once, and the address that was checked is dialled."""

import asyncio
import ipaddress
import socket
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import httpx

from outlast import __version__
from outlast.activities.tools.base import ToolError

PAGE_BYTES = 5_000_000
_MOST_REDIRECTS = 10
# These wrap an IPv4 address, which may be a private one.
_TRANSLATED = [ipaddress.ip_network(prefix) for prefix in ("64:ff9b::/96", "2002::/16", "::/96")]

Leave = Literal["none", "public", "any"]
"""Where the rules let a URL lead."""


@dataclass(frozen=True)
class Page:
    url: httpx.URL
    mime: str
    charset: str
    body: bytes


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(item[4][0]) for item in found))


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    return parsed.is_global and not parsed.is_multicast and not any(parsed in network for network in _TRANSLATED)


async def fetch(
    url: httpx.URL, leave: Callable[[httpx.URL], Leave], resolver: Callable[[str], Awaitable[list[str]]] = resolve
) -> Page:
    for _ in range(_MOST_REDIRECTS):
        if url.scheme not in ("http", "https") or not url.host:
            raise ToolError(f"{url} is not an http or https address.")
        if leave(url) == "none":
            raise ToolError(f"The page redirects to {url}, which the rules do not allow unasked. Fetch that directly.")
        addresses = await resolver(url.raw_host.decode())
        if leave(url) != "any" and not all(map(is_public, addresses)):
            raise ToolError(f"{url.host} is not a public address. Only a webfetch rule that names it allows that.")
        if isinstance(found := await _get_from_any(url, addresses), Page):
            return found
        url = url.join(found)
    raise ToolError("The page redirects too often.")


async def _get_from_any(url: httpx.URL, addresses: list[str]) -> Page | str:
    for address in addresses[:-1]:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return await _get(url, address)
    return await _get(url, addresses[-1])


async def _get(url: httpx.URL, address: str) -> Page | str:
    """The page, or where it has moved."""
    headers = {"host": url.netloc.decode(), "user-agent": f"outlast/{__version__}", "accept-encoding": "gzip"}
    # A proxy would resolve the name again, by itself.
    transport, name = httpx.AsyncHTTPTransport(), {"sni_hostname": url.raw_host.decode()}
    async with (
        httpx.AsyncClient(transport=transport, trust_env=False, timeout=httpx.Timeout(None, connect=5)) as client,
        client.stream("GET", url.copy_with(host=address), headers=headers, extensions=name) as response,
    ):
        if response.has_redirect_location:
            return str(response.headers["location"])
        if not response.is_success:
            raise ToolError(f"{url} answered with HTTP {response.status_code}.")
        body = await body_of(response)
        mime = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        return Page(url, mime, response.encoding or "utf-8", body)


async def body_of(response: httpx.Response) -> bytes:
    """Of a streamed response to a request that accepts only gzip."""
    body = bytearray()
    async for piece in response.aiter_raw():
        body += piece
        _check_size(body)
    if response.headers.get("content-encoding") == "gzip":  # Unpacked here, where its growth can be bounded.
        try:
            body[:] = zlib.decompressobj(31).decompress(body, PAGE_BYTES + 1)
        except zlib.error:
            raise httpx.DecodingError("its gzip is damaged") from None
        _check_size(body)
    return bytes(body)


def _check_size(body: bytearray) -> None:
    if len(body) > PAGE_BYTES:
        raise ToolError(f"The page is over {PAGE_BYTES:,} bytes.")
