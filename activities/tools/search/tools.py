"""The `list`, `glob` and `grep` tools."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from pathlib import Path

from pydantic import Field

from outlast.activities.tools.arguments import ToolArguments
from outlast.activities.tools.base import CallContext, Tool, ToolError, ToolResult
from outlast.activities.tools.search import ripgrep
from outlast.contracts.workspace import Workspace
from outlast.jobs.policy import policy_of
from outlast.permissions.access import Access, Search
from outlast.permissions.patterns import matches

_MOST_RESULTS = 100
_MOST_ENTRIES = 500
_LINE_WIDTH = 400


class ListArguments(ToolArguments):
    path: str = "."
    ignore: list[str] = Field(default_factory=list, description="Name patterns to leave out")


class GlobArguments(ToolArguments):
    pattern: str = Field(min_length=1)
    path: str = "."


class GrepArguments(ToolArguments):
    pattern: str = Field(min_length=1, description="A ripgrep regular expression; (?i) ignores case")
    path: str = Field(".", description="A folder or a file")
    include: str = Field("", description="Only files that match this glob, such as *.{ts,tsx}")


class List(Tool[ListArguments]):
    name = "list"
    description = "List what is in one folder."
    read_only = True
    arguments = ListArguments

    def title(self, arguments: ListArguments, workspace: Workspace) -> str:
        return workspace.display(workspace.resolve(arguments.path))

    def accesses(self, arguments: ListArguments, workspace: Workspace) -> list[Access]:
        return [Search("list", self.title(arguments, workspace), workspace.resolve(arguments.path))]

    async def run(self, arguments: ListArguments, context: CallContext) -> ToolResult:
        folder = _folder(context.workspace, arguments.path)
        may_find = _finder(context, Search("list", "", folder))
        return ToolResult(await asyncio.to_thread(listing, folder, arguments.ignore, may_find))


class Glob(Tool[GlobArguments]):
    name = "glob"
    description = "Find files by name, such as **/*.py or src/**/test_*. Ignored folders are left out."
    read_only = True
    arguments = GlobArguments

    def title(self, arguments: GlobArguments, workspace: Workspace) -> str:
        return _title(arguments.pattern, arguments.path, workspace)

    def accesses(self, arguments: GlobArguments, workspace: Workspace) -> list[Access]:
        return [Search("glob", arguments.pattern, workspace.resolve(_anchored(arguments)[0]))]

    async def run(self, arguments: GlobArguments, context: CallContext) -> ToolResult:
        path, pattern = _anchored(arguments)
        may_find = _finder(context, Search("glob", pattern, context.workspace.resolve(path)))

        async def lines() -> AsyncGenerator[str]:
            async with aclosing(ripgrep.files(_folder(context.workspace, path), [pattern])) as files:
                async for file in files:
                    if may_find(file):
                        yield context.workspace.display(file)

        return await _first(lines(), "No file matches.")


class Grep(Tool[GrepArguments]):
    name = "grep"
    description = "Search the text of files, and get path:line:text for each match. Ignored files are left out."
    read_only = True
    arguments = GrepArguments

    def title(self, arguments: GrepArguments, workspace: Workspace) -> str:
        return _title(arguments.pattern, arguments.path, workspace)

    def accesses(self, arguments: GrepArguments, workspace: Workspace) -> list[Access]:
        return [Search("grep", arguments.pattern, workspace.resolve(arguments.path))]

    async def run(self, arguments: GrepArguments, context: CallContext) -> ToolResult:
        path = context.workspace.resolve(arguments.path)
        if not (path.is_dir() or path.is_file()):
            raise ToolError(f"There is no file or folder {path}.")
        may_find = _finder(context, Search("grep", arguments.pattern, path))

        async def lines() -> AsyncGenerator[str]:
            current, readable = None, False
            async with aclosing(ripgrep.matches(path, arguments.pattern, arguments.include)) as found:
                async for match in found:
                    name = context.workspace.display(match.path)
                    if match.path != current:
                        current, readable = match.path, context.may_read(match.path) and may_find(match.path)
                        if not readable:
                            yield f"{name}: not shown, because the rules guard this file"
                    if readable:
                        yield f"{name}:{match.line}:{context.mask(match.text)[:_LINE_WIDTH]}"

        return await _first(lines(), "No match.")


def listing(folder: Path, ignore: list[str], may_find: Callable[[Path], bool] = lambda _: True) -> str:
    with os.scandir(folder) as entries:
        kept = [entry for entry in entries if not any(matches(pattern, entry.name) for pattern in ignore)]
        names = sorted(entry.name + "/" * entry.is_dir() for entry in kept if may_find(folder / entry.name))
    more = [f"[{len(names) - _MOST_ENTRIES:,} more. Use glob to narrow it down.]"] if len(names) > _MOST_ENTRIES else []
    return "\n".join(names[:_MOST_ENTRIES] + more) or "The folder is empty."


def _finder(context: CallContext, search: Search) -> Callable[[Path], bool]:
    return partial(policy_of(context.scope).may_find, search)


def _anchored(arguments: GlobArguments) -> tuple[str, str]:
    """The folder to search and the pattern within it. Models often put the folder into the pattern."""
    pieces = arguments.pattern.split("/")
    if pieces[0] not in ("", "~", ".", ".."):
        return arguments.path, arguments.pattern
    fixed = next((index for index, piece in enumerate(pieces) if set(piece) & set("*?[{")), len(pieces) - 1)
    folder = "/".join(pieces[:fixed]) or "/"
    return (folder if pieces[0] == "~" else str(Path(arguments.path, folder))), "/" + "/".join(pieces[fixed:])


def _title(pattern: str, path: str, workspace: Workspace) -> str:
    place = workspace.display(workspace.resolve(path))
    return pattern if place == "." else f"{pattern} in {place}"


def _folder(workspace: Workspace, path: str) -> Path:
    if not (folder := workspace.resolve(path)).is_dir():
        raise ToolError(f"There is no folder {folder}.")
    return folder


async def _first(lines: AsyncGenerator[str], if_none: str) -> ToolResult:
    found: list[str] = []
    async with aclosing(lines):
        async for line in lines:
            if len(found) == _MOST_RESULTS:
                found.append(f"[Only the first {_MOST_RESULTS} are shown. Narrow the pattern or the path.]")
                break
            found.append(line)
    return ToolResult("\n".join(found) or if_none)
