"""One server for each language, folder and environment: started on first use, and after a crash."""

import asyncio
import importlib
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from outlast.activities.keeper import processes
from outlast.contracts.extensions import Helper

if TYPE_CHECKING:
    from outlast.activities.lsp.server import LanguageServer


class LspFailure(Exception):
    pass


def helper_for(path: Path, helpers: Sequence[Helper], installed: Collection[str]) -> Helper | None:
    return next((helper for helper in helpers if helper.name in installed and helper.handles(path)), None)


class LanguageServers:
    def __init__(self) -> None:
        self._running: dict[tuple[object, ...], LanguageServer] = {}

    async def server(self, helper: Helper, root: Path, environment: Mapping[str, str]) -> "LanguageServer":
        """Raises `LspFailure`."""
        module = await asyncio.to_thread(importlib.import_module, "outlast.activities.lsp.server")
        environment = processes.unmarked(environment, root)
        key = (root, helper.model_dump_json(), frozenset(environment.items()))
        if key not in self._running or self._running[key].has_ended:
            self._running[key] = module.LanguageServer(helper, root, environment)
        server = self._running[key]
        await server.ready()
        return server

    async def stop(self, idle_for: float) -> None:
        for key, server in list(self._running.items()):
            if server.last_used <= time.monotonic() - idle_for:
                await self._running.pop(key, server).stop()
