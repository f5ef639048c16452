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

from outlast.activities.lsp import settings, watching
from outlast.activities.lsp.client import Client
from outlast.activities.lsp.places import is_too_large
from outlast.activities.lsp.pool import LspFailure
from outlast.base.home import Home
from outlast.config.programs import Launch
from outlast.services.server_states import StateFile

_REQUEST_SECONDS = 30
_AGAIN_SECONDS = 0.1
_MOST_OPEN = 100
_MOST_EVENTS = 5000
_TSSERVER = "typescript.tsserverRequest"
# Those that the protocol does not name after their extension.
_LANGUAGES = {
    **dict.fromkeys((".h", ".cc", ".cxx", ".hh", ".hpp", ".hxx"), "cpp"),
    **dict.fromkeys((".py", ".pyi"), "python"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
    ".tsx": "typescriptreact",
    ".jsx": "javascriptreact",
    ".rs": "rust",
    **dict.fromkeys((".sh", ".bash"), "shellscript"),
    **dict.fromkeys((".clj", ".cljs", ".cljc"), "clojure"),
    **dict.fromkeys((".ex", ".exs"), "elixir"),
    **dict.fromkeys((".erl", ".hrl"), "erlang"),
    **dict.fromkeys((".fs", ".fsi", ".fsx"), "fsharp"),
    **dict.fromkeys((".pl", ".pm"), "perl"),
    **dict.fromkeys((".rb", ".rake", ".gemspec"), "ruby"),
    ".cs": "csharp",
    ".hs": "haskell",
    ".htm": "html",
    ".m": "objective-c",
    ".md": "markdown",
    ".mm": "objective-cpp",
    ".ps1": "powershell",
    ".R": "r",
    ".yml": "yaml",
}
_CAPABILITIES = types.ClientCapabilities(
    workspace=types.WorkspaceClientCapabilities(
        configuration=True,
        workspace_folders=True,
        did_change_configuration=types.DidChangeConfigurationClientCapabilities(),
        did_change_watched_files=types.DidChangeWatchedFilesClientCapabilities(dynamic_registration=True),
    ),
    text_document=types.TextDocumentClientCapabilities(
        publish_diagnostics=types.PublishDiagnosticsClientCapabilities(version_support=True),
        diagnostic=types.DiagnosticClientCapabilities(),
        document_symbol=types.DocumentSymbolClientCapabilities(hierarchical_document_symbol_support=True),
        call_hierarchy=types.CallHierarchyClientCapabilities(),
    ),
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

    def __init__(self, home: Home, launch: Launch, root: Path, environment: Mapping[str, str]) -> None:
        self._helper = helper = launch.helper
        self._folder = launch.folder
        self.name = helper.name
        self.watcher = watching.Watcher(launch.folder, launch.packages)
        self._watched: dict[str, list[str]] = {}
        """The patterns of each registration."""
        self._catching_up = asyncio.Lock()
        self.last_used = time.monotonic()
        self._state = StateFile(home, "lsp", helper.name, root)
        self._client = Client(on_exit=lambda: self._state.tell("failed"))
        self._documents: dict[Path, _Document] = {}
        self._versions = 0
        self._pulls = self._has_tsserver = False
        self._failure: LspFailure | None = None
        self._starting = asyncio.create_task(self._start(environment))

    @property
    def has_ended(self) -> bool:
        return self._failure is not None or self._client.stopped

    async def ready(self) -> None:
        await asyncio.shield(self._starting)
        if self._failure:
            raise self._failure

    async def stop(self) -> None:
        self._state.close()
        await self._client.end(politely=self._starting.done() and not self._failure)

    async def ask(self, method: str, params: object) -> Any:
        self.last_used = time.monotonic()
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                while True:
                    try:
                        return await self._client.protocol.send_request_async(method, params)
                    except JsonRpcException as error:
                        if not _asks_for_another_try(error):
                            raise
                    await asyncio.sleep(_AGAIN_SECONDS)
        except (TimeoutError, RuntimeError, JsonRpcException, OSError) as error:
            raise LspFailure(f"{self.name} gave no answer: {str(error) or 'it took too long'}.") from None

    async def catch_up(self) -> None:
        """Servers are slow to notice new packages, or never do, so after an installation this one has ended."""
        async with self._catching_up:
            found = await asyncio.to_thread(self.watcher.changes)
            if any(watching.is_package(path, self._helper.extensions) for path, _ in found):
                self._failure = LspFailure(f"{self.name} is starting again.")
            elif changes := [(path, event) for path, event in found if self._minds(path)]:
                self.open([])
                events = [types.FileEvent(path.as_uri(), types.FileChangeType[event]) for path, event in changes]
                self._client.workspace_did_change_watched_files(
                    types.DidChangeWatchedFilesParams(events[:_MOST_EVENTS])
                )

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
                is_clean = not any(item.severity in (None, 1) for item in document.diagnostics or ())
                return await self._type_errors(path) if is_clean and self._has_tsserver else document.diagnostics
        return None

    async def _type_errors(self, path: Path) -> list[types.Diagnostic]:
        """typescript-language-server publishes the syntax errors first, and does not say that more is to come."""
        params = types.ExecuteCommandParams(_TSSERVER, ["semanticDiagnosticsSync", {"file": path.as_uri()}])
        found = (await self.ask(types.WORKSPACE_EXECUTE_COMMAND, params) or {}).get("body") or ()
        errors = [item for item in found if item["category"] == "error"]
        starts = (types.Position(item["start"]["line"] - 1, item["start"]["offset"] - 1) for item in errors)
        return [types.Diagnostic(types.Range(at, at), item["text"]) for at, item in zip(starts, errors, strict=True)]

    def _minds(self, path: Path) -> bool:
        globs = [glob for globs in self._watched.values() for glob in globs]
        return self._helper.handles(path) or any(watching.matches(glob, path, self._folder) for glob in globs)

    def _register(self, params: types.RegistrationParams) -> None:
        for item in params.registrations:
            if item.method == types.WORKSPACE_DID_CHANGE_WATCHED_FILES:
                globs = [watcher["globPattern"] for watcher in (item.register_options or {}).get("watchers", ())]
                self._watched[item.id] = [glob if isinstance(glob, str) else f"**/{glob['pattern']}" for glob in globs]

    def _unregister(self, params: types.UnregistrationParams) -> None:
        for item in params.unregisterations:
            self._watched.pop(item.id, None)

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

    async def _start(self, environment: Mapping[str, str]) -> None:
        client, helper, root = self._client, self._helper, self._folder
        await asyncio.to_thread(self.watcher.changes)  # The server reads for itself what is there by now.
        client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self._published(params))
        client.feature(types.WORKSPACE_CONFIGURATION)(
            lambda params: [settings.section(helper, item.section) for item in params.items]
        )
        client.feature(types.CLIENT_REGISTER_CAPABILITY)(lambda params: self._register(params))
        client.feature(types.CLIENT_UNREGISTER_CAPABILITY)(lambda params: self._unregister(params))
        folders = [types.WorkspaceFolder(root.as_uri(), root.name)]
        client.feature(types.WORKSPACE_WORKSPACE_FOLDERS)(lambda *_: folders)
        params = types.InitializeParams(
            capabilities=_CAPABILITIES,
            process_id=os.getpid(),
            root_uri=root.as_uri(),
            workspace_folders=folders,
            initialization_options=helper.initialization,
        )
        try:
            await client.launch(helper.command, root, {**environment, **helper.environment})
            abilities = (await self.ask(types.INITIALIZE, params)).capabilities
            self._pulls = bool(abilities.diagnostic_provider)
            self._has_tsserver = _TSSERVER in getattr(abilities.execute_command_provider, "commands", ())
            client.initialized(types.InitializedParams())
            if helper.initialization:
                client.workspace_did_change_configuration(types.DidChangeConfigurationParams(settings.nested(helper)))
            self._state.tell("connected")
        except (LspFailure, OSError) as error:
            self._failure = LspFailure(f"{self.name} does not start. {error}")
            self._state.tell("failed")
            await client.end(politely=False)


def _asks_for_another_try(error: JsonRpcException) -> bool:
    """A server that is loading, or has just seen a change, gives a request up."""
    data = error.data
    again = data.get("retriggerRequest", True) if isinstance(data, dict) else getattr(data, "retriggerRequest", True)
    return bool(again) and error.code in (types.LSPErrorCodes.ServerCancelled, types.LSPErrorCodes.ContentModified)


def _text_of(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file() and not is_too_large(path):
            return path.read_text(encoding="utf-8-sig", errors="replace")
    return None
