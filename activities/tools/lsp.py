"""The `lsp` tool."""

import re
from collections.abc import Sequence
from contextlib import aclosing
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from outlast.activities.lsp.places import FILE_BYTES, Place, is_too_large, line_of
from outlast.activities.lsp.pool import LspFailure
from outlast.activities.tools.arguments import ToolArguments
from outlast.activities.tools.base import CallContext, Tool, ToolError, ToolResult, capped
from outlast.activities.tools.files.aftercare import server_for
from outlast.activities.tools.search import ripgrep
from outlast.config.programs import Launch
from outlast.contracts.workspace import Workspace
from outlast.jobs.scope import Scope
from outlast.permissions.access import Access, FileRead, Use

if TYPE_CHECKING:
    from outlast.activities.lsp.queries import Queries, Symbol

_MOST_FILES = 40
_MOST_RESULTS = 200

Operation = Literal[
    "goToDefinition",
    "findReferences",
    "hover",
    "documentSymbol",
    "workspaceSymbol",
    "goToImplementation",
    "prepareCallHierarchy",
    "incomingCalls",
    "outgoingCalls",
]


class LspArguments(ToolArguments):
    operation: Operation
    symbol: str = Field("", description="Such as count or Parser.parse")
    file_path: str = ""
    line: int | None = Field(None, ge=1)
    character: int | None = Field(None, ge=1)
    query: str = Field("", description="For workspaceSymbol")

    @property
    def name(self) -> str:
        return self.symbol or self.query


class Lsp(Tool[LspArguments]):
    name = "lsp"
    description = (
        "Ask a language server about code. Unlike grep, it tells a symbol from comments and from others of the same "
        "name. Give symbol, or filePath with line and character (from 1)."
    )
    read_only = True
    arguments = LspArguments

    def describe(self, scope: Scope) -> str | None:
        fits = set(scope.inventory.language_servers) & set(scope.situation.language_servers)
        return self.description if fits else None

    def title(self, arguments: LspArguments, workspace: Workspace) -> str:
        place = ":".join(str(item) for item in (arguments.file_path, arguments.line, arguments.character) if item)
        return " ".join(filter(None, [arguments.operation, arguments.name, place]))

    def accesses(self, arguments: LspArguments, workspace: Workspace) -> list[Access]:
        return [Use("lsp"), *([FileRead(workspace.resolve(arguments.file_path))] if arguments.file_path else [])]

    async def run(self, arguments: LspArguments, context: CallContext) -> ToolResult:
        launch, files = await _files(arguments, context)
        try:
            server = await context.host.language_servers.server(launch, context.workspace.root, context.environment)
            from outlast.activities.lsp.queries import Queries

            server.open(files)
            lines = await _answer(Queries(server), arguments, files, context)
        except LspFailure as failure:
            raise ToolError(f"{failure} Try once more, or use grep.") from None
        more = [f"[{len(lines) - _MOST_RESULTS} more]"] if len(lines) > _MOST_RESULTS else []
        return ToolResult(capped("\n".join(lines[:_MOST_RESULTS] + more) or "Nothing was found.", context))


async def _files(arguments: LspArguments, context: CallContext) -> tuple[Launch, list[Path]]:
    """The file given, and those that mention the name: a server with no build files knows only what is open."""
    files = [context.workspace.resolve(arguments.file_path)] if arguments.file_path else []
    if files and not files[0].is_file():
        raise ToolError(f"There is no file {files[0]}.")
    if files and is_too_large(files[0]):
        raise ToolError(f"{files[0]} is over {FILE_BYTES:,} bytes, which no language server is given. Use grep.")
    word = re.split(r"\.|::", arguments.name)[-1] or _word_at(files, arguments)
    if not (files or word):
        raise ToolError("Give a symbol, or a filePath.")

    @cache
    def server(path: Path) -> Launch | None:
        return None if is_too_large(path) else server_for(path, context)

    if word:
        async with aclosing(ripgrep.files_with(context.workspace.root, word)) as found:
            async for path in found:
                if path not in files and server(path) and (not files or server(path) == server(files[0])):
                    files.append(path)
                if len(files) == _MOST_FILES:
                    break
    if not files or (chosen := server(files[0])) is None:
        installed = ", ".join(context.scope.inventory.language_servers) or "none"
        raise ToolError(f"No file that a language server covers matches that. The servers here: {installed}.")
    return chosen, files


def _word_at(files: Sequence[Path], arguments: LspArguments) -> str:
    words = re.finditer(r"\w+", line_of(files[0], arguments.line) if files and arguments.line else "")
    return next((word[0] for word in words if word.end() >= (arguments.character or 1)), "")


async def _answer(queries: "Queries", arguments: LspArguments, files: list[Path], context: CallContext) -> list[str]:
    def places(found: Sequence[Place]) -> list[str]:
        return [f"{_where(place, context)}: {_source(place, context)}" for place in found]

    def symbols(found: Sequence["Symbol"]) -> list[str]:
        return [f"{_where(symbol.place, context)}: {symbol.kind} {symbol.name}" for symbol in found]

    if arguments.operation == "documentSymbol":
        return symbols(await queries.symbols_in(files[0]))
    for path in files:  # The answer waits until the server has read the file.
        await queries.symbols_in(path)
    if arguments.operation == "workspaceSymbol":
        return symbols(await queries.symbols_like(arguments.name))
    place, *others = await _targets(queries, arguments, files)
    if others:
        return ["Several things have that name. Give the filePath and line of one:", *places([place, *others])]
    match arguments.operation:
        case "goToDefinition":
            # Asked at the definition itself, some servers go to the declaration instead.
            uses = [] if arguments.line else await queries.references(place, declarations=False)
            return places(await queries.definitions(next(iter(uses), place)) or ([] if arguments.line else [place]))
        case "findReferences":
            every, uses = [await queries.references(place, declarations=flag) for flag in (True, False)]
            return ["Declared at:", *places([item for item in every if item not in uses]), "Used at:", *places(uses)]
        case "goToImplementation":
            return places(await queries.implementations(place))
        case "hover":
            return (await queries.hover(place)).splitlines()
        case _:
            return symbols(await queries.calls(place, arguments.operation))


async def _targets(queries: "Queries", arguments: LspArguments, files: list[Path]) -> list[Place]:
    from outlast.activities.lsp.queries import mentions

    if arguments.line and arguments.file_path and (arguments.character or not arguments.name):
        return [Place(files[0], arguments.line, arguments.character or 1)]
    if not arguments.name:
        raise ToolError("Give a symbol, or a line and a character.")
    if arguments.line and arguments.file_path:
        found = list(mentions(re.split(r"\.|::", arguments.name)[-1], files[0], [arguments.line]))[:1]
    else:
        found = await queries.find(arguments.name, files[:1] if arguments.file_path else files)
    if not found:
        raise ToolError(f"No symbol named {arguments.name} was found there. For a local, give filePath and line too.")
    return found


def _where(place: Place, context: CallContext) -> str:
    return f"{context.workspace.display(place.path)}:{place.line}:{place.character}"


def _source(place: Place, context: CallContext) -> str:
    return context.mask(line_of(place.path, place.line)).strip()[:200] if context.may_read(place.path) else ""
