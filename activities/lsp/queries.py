"""The questions that can be put to a language server, with their answers as places."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.uris import to_fs_path

from outlast.activities.lsp.places import Place, line_of
from outlast.activities.lsp.server import LanguageServer

_MOST_MENTIONS_TRIED = 20
_LINES_SEARCHED = 5000


@dataclass(frozen=True)
class Symbol:
    name: str
    """With those of its containers, parted by dots."""
    kind: str
    place: Place


class Queries:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server

    async def definitions(self, place: Place) -> list[Place]:
        return _places(await self._server.ask(types.TEXT_DOCUMENT_DEFINITION, types.DefinitionParams(*_at(place))))

    async def implementations(self, place: Place) -> list[Place]:
        params = types.ImplementationParams(*_at(place))
        return _places(await self._server.ask(types.TEXT_DOCUMENT_IMPLEMENTATION, params))

    async def references(self, place: Place, *, declarations: bool) -> list[Place]:
        params = types.ReferenceParams(types.ReferenceContext(declarations), *_at(place))
        return _places(await self._server.ask(types.TEXT_DOCUMENT_REFERENCES, params))

    async def hover(self, place: Place) -> str:
        found = await self._server.ask(types.TEXT_DOCUMENT_HOVER, types.HoverParams(*_at(place)))
        contents = found.contents if found else []
        pieces = contents if isinstance(contents, list | tuple) else [contents]
        return "\n".join(str(getattr(piece, "value", piece)) for piece in pieces)

    async def symbols_in(self, path: Path) -> list[Symbol]:
        params = types.DocumentSymbolParams(types.TextDocumentIdentifier(path.as_uri()))
        return list(_symbols(await self._server.ask(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, params), path, ""))

    async def symbols_like(self, query: str) -> list[Symbol]:
        return list(
            _symbols(await self._server.ask(types.WORKSPACE_SYMBOL, types.WorkspaceSymbolParams(query)), None, "")
        )

    async def calls(self, place: Place, direction: str) -> list[Symbol]:
        """`incomingCalls`, `outgoingCalls`, or with anything else, the function itself."""
        params = types.CallHierarchyPrepareParams(*_at(place))
        items = await self._server.ask(types.TEXT_DOCUMENT_PREPARE_CALL_HIERARCHY, params) or []
        if items and direction == "incomingCalls":
            incoming = types.CallHierarchyIncomingCallsParams(items[0])
            items = [call.from_ for call in await self._server.ask(types.CALL_HIERARCHY_INCOMING_CALLS, incoming) or ()]
        elif items and direction == "outgoingCalls":
            outgoing = types.CallHierarchyOutgoingCallsParams(items[0])
            items = [call.to for call in await self._server.ask(types.CALL_HIERARCHY_OUTGOING_CALLS, outgoing) or ()]
        return list(_symbols(items, None, ""))

    async def find(self, name: str, files: Sequence[Path]) -> list[Place]:
        """One place for each different thing of this name that the files declare, else a mention that resolves."""
        dotted = name.replace("::", ".")
        declared = [symbol for path in files for symbol in await self.symbols_in(path)]
        exact = [symbol.place for symbol in declared if symbol.name == dotted]
        distinct, covered = [], set[Place]()
        for place in exact or [symbol.place for symbol in declared if symbol.name.endswith(f".{dotted}")]:
            same = {place, *await self.references(place, declarations=True), *await self.definitions(place)}
            distinct += [] if same & covered else [place]
            covered |= same
        if distinct or not files:
            return distinct
        for mention in itertools.islice(mentions(dotted.rpartition(".")[2], files[0]), _MOST_MENTIONS_TRIED):
            if await self.definitions(mention):
                return [mention]
        return []


def mentions(word: str, path: Path, lines: Sequence[int] | None = None) -> Iterator[Place]:
    texts = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")[:_LINES_SEARCHED]
    numbered = enumerate(texts, 1) if lines is None else ((number, line_of(path, number)) for number in lines)
    for number, text in numbered:
        yield from (
            Place(path, number, found.start() + 1) for found in re.finditer(rf"(?<!\w){re.escape(word)}(?!\w)", text)
        )


def _at(place: Place) -> tuple[types.TextDocumentIdentifier, types.Position]:
    return types.TextDocumentIdentifier(place.path.as_uri()), types.Position(*place.to_wire())


def _place(uri: str, span: types.Range | None) -> Place:
    start = span.start if span else types.Position(0, 0)
    return Place.from_wire(Path(to_fs_path(uri) or uri), start.line, start.character)


def _places(found: Any) -> list[Place]:
    items = found if isinstance(found, list | tuple) else [found] if found else []
    links = [(item.target_uri, item.target_selection_range) for item in items if isinstance(item, types.LocationLink)]
    spans = links or [(item.uri, item.range) for item in items]
    return sorted({_place(uri, span) for uri, span in spans})


def _symbols(items: Any, path: Path | None, container: str) -> Iterator[Symbol]:
    for item in items or ():
        if location := getattr(item, "location", None):
            place = _place(location.uri, getattr(location, "range", None))
        else:
            place = _place(path.as_uri() if path else item.uri, item.selection_range)
        name = ".".join(filter(None, [container or getattr(item, "container_name", ""), item.name.replace("::", ".")]))
        yield Symbol(name, types.SymbolKind(item.kind).name.lower(), place)
        yield from _symbols(getattr(item, "children", None), path, name)
