"""One running language server, and the files that it has open."""

import asyncio
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from outlast.activities.lsp.client import Client
from outlast.activities.lsp.pool import LspFailure
from outlast.base.home import Home
from outlast.contracts.extensions import Helper
from outlast.services.server_states import StateFile

_REQUEST_SECONDS = 30
_MOST_OPEN = 100
_FILE_BYTES = 2_000_000
_LANGUAGES = {
    **dict.fromkeys((".h", ".cc", ".cxx", ".hh", ".hpp", ".hxx"), "cpp"),
    **dict.fromkeys((".py", ".pyi"), "python"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
    ".tsx": "typescriptreact",
    ".jsx": "javascriptreact",
    ".rs": "rust",
    ".sh": "shellscript",
    ".md": "markdown",
}
_CAPABILITIES = types.ClientCapabilities(
    text_document=types.TextDocumentClientCapabilities(
        publish_diagnostics=types.PublishDiagnosticsClientCapabilities(version_support=True),
        diagnostic=types.DiagnosticClientCapabilities(),
        document_symbol=types.DocumentSymbolClientCapabilities(hierarchical_document_symbol_support=True),
        call_hierarchy=types.CallHierarchyClientCapabilities(),
    )
)


@dataclass
class _Document:
    text: str
    version: int = 1
    behind: bool = False
    """It was changed again before the server had spoken of the version before."""
    diagnostics: Sequence[types.Diagnostic] | None = None
    spoken: asyncio.Event = field(default_factory=asyncio.Event)


class LanguageServer:
    """Columns are in UTF-16 units on the wire, which every server knows."""

    def __init__(self, home: Home, helper: Helper, root: Path, environment: Mapping[str, str]) -> None:
        self.name = helper.name
        self.last_used = time.monotonic()
        self._state = StateFile(home, "lsp", helper.name, root)
        self._client = Client(on_exit=lambda: self._state.tell("failed"))
        self._documents: dict[Path, _Document] = {}
        self._versions = 0
        self._pulls = False
        self._failure: LspFailure | None = None
        self._starting = asyncio.create_task(self._start(helper, root, environment))

    @property
    def has_ended(self) -> bool:
        return self._failure is not None or self._client.stopped

    async def ready(self) -> None:
        await asyncio.shield(self._starting)
        if self._failure:
            raise self._failure

    async def stop(self) -> None:
        self._state.close()
        await self._client.kill()

    async def ask(self, method: str, params: object) -> Any:
        self.last_used = time.monotonic()
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                return await self._client.protocol.send_request_async(method, params)
        except (TimeoutError, RuntimeError, JsonRpcException, OSError) as error:
            raise LspFailure(f"{self.name} gave no answer: {error or 'it took too long'}.") from None

    def open(self, paths: Sequence[Path]) -> None:
        """Tell the server what these files hold now, and the other open ones too: a command may have changed them."""
        for path in paths:
            if path in self._documents:
                self._documents[path] = self._documents.pop(path)
        wanted = list(dict.fromkeys([*self._documents, *paths]))
        for index, path in enumerate(wanted):
            self._synchronise(path, _text_of(path) if index >= len(wanted) - _MOST_OPEN else None)

    async def diagnostics(self, path: Path, seconds: float) -> Sequence[types.Diagnostic] | None:
        """Those of the file as it is now. None if the server has not given them in time."""
        self.open([path])
        self.last_used = time.monotonic()
        with suppress(TimeoutError, LspFailure, KeyError):
            async with asyncio.timeout(seconds):
                if self._pulls:
                    params = types.DocumentDiagnosticParams(types.TextDocumentIdentifier(path.as_uri()))
                    return list((await self.ask(types.TEXT_DOCUMENT_DIAGNOSTIC, params)).items)
                document = self._documents[path]
                await document.spoken.wait()
                return document.diagnostics
        return None

    def _synchronise(self, path: Path, text: str | None) -> None:
        uri, known = path.as_uri(), self._documents.get(path)
        if text is None:
            if self._documents.pop(path, None):
                self._client.text_document_did_close(
                    types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(uri))
                )
        elif known is None or known.text != text:
            self._versions += 1
            self._documents[path] = _Document(text, self._versions, behind=bool(known and not known.spoken.is_set()))
            if known is None:
                item = types.TextDocumentItem(uri, _LANGUAGES.get(path.suffix, path.suffix[1:]), self._versions, text)
                self._client.text_document_did_open(types.DidOpenTextDocumentParams(item))
            else:
                name = types.VersionedTextDocumentIdentifier(version=self._versions, uri=uri)
                change = types.TextDocumentContentChangeWholeDocument(text)
                self._client.text_document_did_change(types.DidChangeTextDocumentParams(name, [change]))

    def _published(self, params: types.PublishDiagnosticsParams) -> None:
        document = self._documents.get(Path(to_fs_path(params.uri) or ""))
        if document and params.version is None and document.behind:
            document.behind = False  # With no version given, these may be the late ones for the old text.
        elif document and params.version in (None, document.version):
            document.diagnostics = params.diagnostics
            document.spoken.set()

    async def _start(self, helper: Helper, root: Path, environment: Mapping[str, str]) -> None:
        client = self._client
        client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self._published(params))
        client.feature(types.WORKSPACE_CONFIGURATION)(lambda params: [None] * len(params.items))
        params = types.InitializeParams(
            capabilities=_CAPABILITIES,
            process_id=os.getpid(),
            root_uri=root.as_uri(),
            workspace_folders=[types.WorkspaceFolder(root.as_uri(), root.name)],
            initialization_options=helper.initialization,
        )
        try:
            await client.launch(helper.command, root, {**environment, **helper.environment})
            self._pulls = bool((await self.ask(types.INITIALIZE, params)).capabilities.diagnostic_provider)
            client.initialized(types.InitializedParams())
            self._state.tell("connected")
        except (LspFailure, OSError) as error:
            self._failure = LspFailure(f"{self.name} does not start. {error}")
            self._state.tell("failed")
            await client.kill()


def _text_of(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= _FILE_BYTES:
            return path.read_text(encoding="utf-8-sig", errors="replace")
    return None
