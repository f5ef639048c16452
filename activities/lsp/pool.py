"""One server for each language, folder and environment: started on first use, and after a crash."""

import asyncio
import importlib
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from outlast.activities.keeper import processes
from outlast.base.home import Home
from outlast.contracts.extensions import Helper

if TYPE_CHECKING:
    from outlast.activities.lsp.server import LanguageServer


class LspFailure(Exception):
    pass


def helper_for(path: Path, helpers: Sequence[Helper], installed: Collection[str]) -> Helper | None:
    return next((helper for helper in helpers if helper.name in installed and helper.handles(path)), None)


class LanguageServers:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._running: dict[tuple[object, ...], LanguageServer] = {}

    async def server(self, helper: Helper, root: Path, environment: Mapping[str, str]) -> "LanguageServer":
        """Raises `LspFailure`."""
        module = await asyncio.to_thread(importlib.import_module, "outlast.activities.lsp.server")
        environment = processes.unmarked(environment, root)
        key = (root, helper.model_dump_json(), frozenset(environment.items()))
        server = known = self._running.get(key)
        if server is None or server.has_ended:
            server = self._running[key] = module.LanguageServer(self._home, helper, root, environment)
            if known:
                await known.stop()
        await server.ready()
        return server

    async def stop(self, idle_for: float) -> None:
        for key, server in list(self._running.items()):
            if server.last_used <= time.monotonic() - idle_for:
                await self._running.pop(key, server).stop()
