"""pygls's client, with a hold on the server's process.

Every name of pygls's that is not public is in this file, and a test pins them.
"""

import asyncio
import logging
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.client import LanguageClient
from pygls.protocol import default_converter

_LEAVING_SECONDS = 2

logging.getLogger("pygls").setLevel(logging.CRITICAL)


class Client(LanguageClient):
    def __init__(self, on_exit: Callable[[], None]) -> None:
        super().__init__("outlast", "1", converter_factory=_converter)
        self._on_exit = on_exit

    async def launch(self, command: Sequence[str], root: Path, environment: Mapping[str, str]) -> None:
        await self.start_io(*command, cwd=root, env=environment, start_new_session=True)
        self._async_tasks.append(asyncio.create_task(self._drain_errors()))

    async def end(self, *, politely: bool) -> None:
        """The server, and all that it started. If it is asked first, it can save its index and remove its locks."""
        if not self._server or self._server.returncode is not None:
            return
        try:
            if politely:
                with suppress(TimeoutError, RuntimeError, JsonRpcException, OSError):
                    async with asyncio.timeout(_LEAVING_SECONDS):
                        await self.shutdown_async(None)
                        self.exit(None)
                        await self._server.wait()
        finally:
            with suppress(OSError):
                os.killpg(self._server.pid, signal.SIGKILL)
        await self.stop()  # type: ignore[no-untyped-call]

    async def server_exit(self, server: asyncio.subprocess.Process) -> None:
        self._on_exit()

    async def _drain_errors(self) -> None:
        """pygls pipes them and never reads them, so a talkative server would block."""
        assert self._server and self._server.stderr
        while await self._server.stderr.read(65536):
            pass


def _converter() -> Any:
    """lsprotocol cannot decode every server's notebook options, and a reply that it cannot decode never arrives."""
    converter = default_converter()  # type: ignore[no-untyped-call]
    converter.register_structure_hook(types.NotebookDocumentSyncOptions, lambda *_: None)
    return converter
