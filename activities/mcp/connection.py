"""A connection to one server. The SDK must be entered and left in one task, so a task of its own holds it."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.oauth import AuthorizationRequiredError
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from outlast.activities.mcp import oauth
from outlast.activities.mcp.pool import Answer, McpFailure
from outlast.base.home import Home
from outlast.base.text import one_line
from outlast.contracts.extensions import McpServer
from outlast.contracts.transcript import Attachment, JsonObject
from outlast.services.server_states import StateFile

_START_SECONDS = 30
_CALL_SECONDS = 600
_MOST_PAGES = 50
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_IMAGE_CHARACTERS = 5_000_000

# It logs whole tracebacks for failures that reach us as exceptions anyway.
logging.getLogger("mcp").setLevel(logging.CRITICAL)


class McpConnection:
    def __init__(self, home: Home, name: str, server: McpServer, root: Path, environment: Mapping[str, str]) -> None:
        self.calls = 0
        self.last_used = time.monotonic()
        self.state = StateFile(home, "mcp", name, root)
        self._home, self._name, self._server = home, name, server
        self._client: asyncio.Future[Client | McpFailure] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._owner = asyncio.create_task(self._own(root, environment))

    @property
    def has_ended(self) -> bool:
        return self._closing.is_set() or self._owner.done()

    async def ready(self) -> Client:
        if isinstance(client := await asyncio.shield(self._client), McpFailure):
            raise client
        return client

    async def still_answers(self) -> bool:
        """A server that died or restarted while idle must not make the next call's outcome unknown."""
        if self._client.done() and not self.has_ended and not self.calls:
            try:
                async with self._using() as client, asyncio.timeout(_START_SECONDS):
                    if client.server_capabilities.tools:
                        await client.list_tools(cache_mode="bypass")
            except McpFailure:
                self._closing.set()
        return not self.has_ended

    async def close(self) -> None:
        self.state.close()
        self._closing.set()
        await asyncio.wait([self._owner], timeout=10)

    async def listing(self, kind: str) -> list[Any]:
        """All its `tools`, `resources` or `prompts`."""
        async with self._using() as client:
            if getattr(client.server_capabilities, kind) is None:
                return []
            page: Callable[..., Awaitable[Any]] = getattr(client, f"list_{kind}")
            found, cursor = [], None
            async with asyncio.timeout(_START_SECONDS):
                for _ in range(_MOST_PAGES):
                    result = await page(cursor=cursor)
                    found += getattr(result, kind)
                    if not (cursor := result.next_cursor):
                        break
            return found

    async def has_resources(self) -> bool:
        return (await self.ready()).server_capabilities.resources is not None

    async def call(self, tool: str, arguments: JsonObject) -> Answer:
        async with self._using() as client:
            result = await client.call_tool(tool, arguments)
        answer = _answer(result.content)
        structured = "" if result.structured_content is None else json.dumps(result.structured_content)
        return Answer(answer.text or structured, answer.attachments, result.is_error)

    async def resource(self, arguments: JsonObject) -> Answer:
        if not (uri := arguments.get("uri")):
            lines = (f"{item.uri}  {item.description or item.name}" for item in await self.listing("resources"))
            return Answer("\n".join(lines) or "It lists no resources.")
        async with self._using() as client:
            return _answer((await client.read_resource(str(uri))).contents)

    async def prompt(self, name: str, arguments: dict[str, str]) -> str:
        async with self._using() as client:
            return _answer(message.content for message in (await client.get_prompt(name, arguments)).messages).text

    @asynccontextmanager
    async def _using(self) -> AsyncIterator[Client]:
        client = await self.ready()
        self.calls += 1
        try:
            yield client
        except (RequestTimeoutError, TimeoutError):
            raise McpFailure(f"the MCP server {self._name} did not answer in time", may_have_run=True) from None
        except Exception as error:
            if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError | SessionNotFoundError):
                raise McpFailure(f"The MCP server {self._name} refused: {error}") from None
            self._closing.set()
            refused = isinstance(error, SessionNotFoundError | AuthorizationRequiredError)
            raise McpFailure(self._lost(error), may_have_run=not refused, reconnect_helps=True) from None
        finally:
            self.calls, self.last_used = self.calls - 1, time.monotonic()

    async def _own(self, root: Path, environment: Mapping[str, str]) -> None:
        try:
            async with asyncio.timeout(max(self._server.timeout_seconds or 0, _START_SECONDS)) as starting:
                async with AsyncExitStack() as held:
                    transport = await self._transport(held, root, environment)
                    client = Client(
                        transport, read_timeout_seconds=max(self._server.timeout_seconds or 0, _CALL_SECONDS)
                    )
                    self._client.set_result(await held.enter_async_context(client))
                    starting.reschedule(None)
                    self.state.tell("connected")
                    await self._closing.wait()
        except Exception as error:
            if not self._client.done():
                self._client.set_result(McpFailure(self._lost(error)))

    async def _transport(self, held: AsyncExitStack, root: Path, environment: Mapping[str, str]) -> Any:
        server = self._server
        if server.command:
            program, *arguments = server.command
            variables = {**environment, **server.environment}
            launch = StdioServerParameters(command=program, args=arguments, env=variables, cwd=root / server.cwd)
            log = held.enter_context((self._home.folder("logs") / "mcp.log").open("a"))
            return self._noticing_its_exit(stdio_client(launch, errlog=log))
        assert server.url
        timeout = httpx2.Timeout(_START_SECONDS, read=None)
        http = httpx2.AsyncClient(headers=server.headers, auth=oauth.stored_login(self._home, server), timeout=timeout)
        return streamable_http_client(server.url, http_client=await held.enter_async_context(http))

    @asynccontextmanager
    async def _noticing_its_exit(self, transport: Any) -> AsyncIterator[Any]:
        """The SDK would tell only the next caller."""
        sender, receiver = anyio.create_memory_object_stream[Any]()

        async def pass_on(messages: AsyncIterator[Any]) -> None:
            with sender, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in messages:
                    await sender.send(message)
                if self._client.done() and not self.has_ended:
                    self.state.tell("failed", f"the MCP server {self._name} has exited")

        with sender, receiver:
            async with transport as (messages, requests), anyio.create_task_group() as group:
                group.start_soon(pass_on, messages)
                yield receiver, requests
                group.cancel_scope.cancel()

    def _lost(self, error: BaseException) -> str:
        """Tells the state, and returns the cause in words."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, AuthorizationRequiredError):
            self.state.tell("needs_auth")
            return f"the MCP server {self._name} wants a login: outlast mcp login {self._name}"
        # A URL may hold a credential.
        cause = str(error).replace(self._server.url or "\0", "its address") or type(error).__name__
        said = f"the MCP server {self._name} cannot be reached ({one_line(cause, 200)})"
        self.state.tell("failed", said)
        return said


def _answer(blocks: Iterable[Any]) -> Answer:
    texts, attachments = [], []
    for block in blocks:
        item = block.resource if isinstance(block, types.EmbeddedResource) else block
        data = getattr(item, "data", None) or getattr(item, "blob", "")
        if (text := getattr(item, "text", None)) is not None:
            texts.append(text)
        elif data and item.mime_type in _IMAGES and len(data) <= _IMAGE_CHARACTERS:
            attachments.append(Attachment(mime=item.mime_type, url=f"data:{item.mime_type};base64,{data}"))
        else:
            texts.append(f"[{getattr(item, 'uri', 'Content')} of type {item.mime_type}, not shown]")
    return Answer("\n".join(texts), tuple(attachments))
