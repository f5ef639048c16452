"""One connection for each server, folder and environment, shared by the jobs that agree in all three."""

import asyncio
import importlib
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from outlast.activities.keeper import processes
from outlast.base.home import Home
from outlast.contracts.extensions import McpServer
from outlast.contracts.transcript import Attachment

if TYPE_CHECKING:
    from outlast.activities.mcp.connection import McpConnection


class McpFailure(Exception):
    def __init__(self, message: str, *, may_have_run: bool = False, reconnect_helps: bool = False) -> None:
        super().__init__(message)
        self.may_have_run = may_have_run
        self.reconnect_helps = reconnect_helps


@dataclass(frozen=True)
class Answer:
    text: str
    attachments: tuple[Attachment, ...] = ()
    is_error: bool = False


class McpConnections:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._open: dict[tuple[object, ...], McpConnection] = {}

    async def connection(
        self, name: str, server: McpServer, root: Path, environment: Mapping[str, str]
    ) -> "McpConnection":
        """Raises `McpFailure`."""
        module = await asyncio.to_thread(importlib.import_module, "outlast.activities.mcp.connection")
        environment = processes.unmarked(environment, root / server.cwd)
        key = (name, server.model_dump_json(), root, frozenset(environment.items()))
        known = self._open.get(key)
        if not (known and await known.still_answers()) and self._open.get(key) is known:
            self._open[key] = module.McpConnection(self._home, name, server, root, environment)
            if known:
                known.state.close()
        connection = self._open[key]
        await connection.ready()
        return connection

    async def stop(self, idle_for: float) -> None:
        for key, connection in list(self._open.items()):
            if not idle_for or (not connection.calls and connection.last_used < time.monotonic() - idle_for):
                await self._open.pop(key, connection).close()
