"""One server for each language, folder and environment: started on first use, and after a crash."""

import asyncio
import importlib
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from outlast.activities.keeper import processes
from outlast.base.home import Home
from outlast.config.programs import Launch

if TYPE_CHECKING:
    from outlast.activities.lsp.server import LanguageServer


class LspFailure(Exception):
    pass


class LanguageServers:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._running: dict[tuple[object, ...], LanguageServer] = {}

    async def server(self, launch: Launch, root: Path, environment: Mapping[str, str]) -> "LanguageServer":
        """It has heard of all that has changed on disk. Raises `LspFailure`."""
        module = await asyncio.to_thread(importlib.import_module, "outlast.activities.lsp.server")
        environment = processes.unmarked(environment, launch.folder)
        key = (launch.folder, launch.helper.model_dump_json(), frozenset(environment.items()))
        if (running := self._running.get(key)) and not running.has_ended:
            await running.ready()
            await running.catch_up()
        server = known = self._running.get(key)
        if server is None or server.has_ended:
            server = self._running[key] = module.LanguageServer(self._home, launch, root, environment)
            if known:
                await known.stop()
        await server.ready()
        return server

    @asynccontextmanager
    async def told_of(self, paths: Collection[Path], *, is_change: bool) -> AsyncIterator[None]:
        """Around a call that may change these files, or with none, any. A file tool asks a server before it ends."""

        def suspect() -> None:
            for server in self._running.values() if is_change else ():
                server.watcher.suspect(paths)

        if paths:
            suspect()
        try:
            yield
        finally:
            suspect()

    async def stop(self, idle_for: float) -> None:
        idle = [key for key, server in self._running.items() if server.last_used <= time.monotonic() - idle_for]
        await asyncio.gather(*(self._running.pop(key).stop() for key in idle))
