"""The `grep` tool. It counts first, and then fetches only the lines of one page."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from outlast.activities.tools.arguments import ToolArguments
from outlast.activities.tools.base import CallContext, Tool, ToolError, ToolResult, as_shown
from outlast.activities.tools.search import globs, ripgrep
from outlast.activities.tools.search.paging import PAGE, Page
from outlast.activities.tools.search.ripgrep import Row
from outlast.activities.tools.search.tools import finder, title_of
from outlast.base.text import shortened
from outlast.contracts.workspace import Workspace
from outlast.permissions.access import Access, Search

_LINE_WIDTH = 400
_MOST_AROUND = 100
_LARGEST_PAGE = 1000
_OTHER_MODES = {"content": "lines", "files_with_matches": "files", "counts": "count"}


class GrepArguments(ToolArguments):
    pattern: str = Field(min_length=1, description="A ripgrep regular expression; (?i) ignores case")
    path: str = Field(".", description="A folder or a file")
    include: str = Field("", description="A glob, such as *.{ts,tsx}")
    mode: Annotated[Literal["lines", "files", "count"], BeforeValidator(lambda it: _OTHER_MODES.get(str(it), it))] = (
        "lines"
    )
    context: int = Field(0, ge=0, description="Lines around each match")
    offset: int = Field(0, ge=0, le=10**9, description="Results to skip")
    limit: int = Field(PAGE, ge=0)


@dataclass(frozen=True)
class _Share:
    """A file's results on the page."""

    name: str
    matches: int
    wanted: range
    is_open: bool

    @property
    def skipped(self) -> int:
        """The matches that the page has no use for. The last one before it ends the first one's context."""
        return max(0, self.wanted.start - 1)


class Grep(Tool[GrepArguments]):
    name = "grep"
    description = "Search the text of files, and get path:line:text. Ignored files are left out unless named."
    read_only = True
    arguments = GrepArguments

    def title(self, arguments: GrepArguments, workspace: Workspace) -> str:
        return title_of(arguments.pattern, arguments.path, workspace)

    def accesses(self, arguments: GrepArguments, workspace: Workspace) -> list[Access]:
        return [Search("grep", arguments.pattern, _place(arguments, workspace)[0])]

    async def run(self, arguments: GrepArguments, context: CallContext) -> ToolResult:
        path, include = _place(arguments, context.workspace)
        if not (path.is_dir() or path.is_file()):
            raise ToolError(f"There is no file or folder {path}.")
        folder = path if path.is_dir() else path.parent
        counts, lapse = await _counts(path, include, arguments.pattern, context.workspace)
        if not counts:
            return ToolResult(f"No match. {lapse}".strip())
        may_find = finder(context, Search("grep", arguments.pattern, path))
        page = Page(arguments.offset, min(arguments.limit or _LARGEST_PAGE, _LARGEST_PAGE), context.limits)
        by_line, around = arguments.mode == "lines", min(arguments.context, _MOST_AROUND)
        shares, total = _shares(
            counts, page, by_line, lambda name: context.may_read(folder / name) and may_find(folder / name)
        )
        rows = await _rows(folder, shares, arguments.pattern, around, context) if by_line else {}
        for share in shares:
            name = context.workspace.display(folder / share.name)
            if not share.is_open:
                page.add([f"{name}: not shown, because the rules guard this file"])
            elif not by_line:
                page.add([f"{name}:{share.matches}" if arguments.mode == "count" else name])
            elif not rows[share.name]:
                page.add([f"{name}: a binary file that matches"], len(share.wanted))
            else:
                wanted = range(share.wanted.start - share.skipped, share.wanted.stop - share.skipped)
                for lines in _blocks(name, rows[share.name], wanted, around, is_first=not page.lines):
                    page.add(lines)
        in_all = f"{sum(count for _, count in counts):,} matching lines in {len(counts):,} files"
        said = page.text(total, in_all, always=arguments.mode == "count" and all(item.is_open for item in shares))
        return ToolResult(f"{said}\n{lapse}".strip())


def _place(arguments: GrepArguments, workspace: Workspace) -> tuple[Path, str]:
    if (path := workspace.resolve(arguments.path)).is_file():
        return path, ""
    return globs.anchored(arguments.path, arguments.include, workspace)


async def _counts(path: Path, include: str, pattern: str, workspace: Workspace) -> tuple[list[tuple[str, int]], str]:
    """In order. With a word on why there may be too few."""
    chosen: set[str] | None = None
    if not path.is_dir():
        found = ripgrep.counts(path.parent, f"./{path.name}", pattern, [])
    elif include:
        selection = await globs.select(path, include, workspace)
        if not (chosen := set(selection.names)):
            return [], "No file fits include."
        found = ripgrep.counts(path, ".", pattern, selection.options)
    else:
        found = ripgrep.counts(path, ".", pattern, await globs.options_for(path, workspace))
    counts, lapse = [], ""
    try:
        async with aclosing(found):
            async for name, count in found:
                counts += [(name, count)] if chosen is None or name in chosen else []
    except ripgrep.TookTooLong as error:
        lapse = f"Not all files were searched. {error}"
    return sorted(counts, key=lambda item: item[0].split("/")), lapse


def _shares(
    counts: Sequence[tuple[str, int]], page: Page, by_line: bool, is_open: Callable[[str], bool]
) -> tuple[list[_Share], int]:
    """Also how many results there are. A guarded file is one. The rules are not asked about files past the page."""
    shares, position = [], 0
    for name, matches in counts:
        size = matches if by_line else 1
        if position < page.stop:
            size = size if (is_shown := is_open(name)) else 1
            if wanted := range(max(0, page.start - position), min(size, page.stop - position)):
                shares.append(_Share(name, matches, wanted, is_shown))
        position += size
    return shares, position


async def _rows(
    folder: Path, shares: Sequence[_Share], pattern: str, around: int, context: CallContext
) -> dict[str, list[Row]]:
    rows: dict[str, list[Row]] = defaultdict(list)
    if wanted := {share.name: share.wanted.stop for share in shares if share.is_open}:
        paths = {name: folder / name for name in wanted}
        to_skip = Counter({share.name: share.skipped for share in shares})
        async with aclosing(ripgrep.rows(folder, list(wanted), pattern, around, max(wanted.values()))) as found:
            async for row in found:
                if to_skip[row.name]:
                    to_skip[row.name] -= row.column is not None
                    continue
                text = as_shown(row.text, paths.get(row.name, folder), context)
                rows[row.name].append(replace(row, text=shortened(text, _LINE_WIDTH, row.column or 0)))
    return rows


def _blocks(name: str, rows: Sequence[Row], wanted: range, around: int, *, is_first: bool) -> Iterator[list[str]]:
    """Each wanted match, with those of the lines around it that no other has taken."""
    matches = [index for index, row in enumerate(rows) if row.column is not None]
    bounds, last = [-1, *matches, len(rows)], None
    for position, index in list(enumerate(matches))[wanted.start : wanted.stop]:
        between = rows[max(bounds[position] + 1, index - around) : min(bounds[position + 2], index + around + 1)]
        near = [row for row in between if abs(row.number - rows[index].number) <= around and row.number > (last or 0)]
        is_apart = not is_first if last is None else near[0].number > last + 1
        last = near[-1].number
        marked = ((row, "-" if row.column is None else ":") for row in near)
        yield ["--"] * bool(around and is_apart) + [f"{name}{mark}{row.number}{mark}{row.text}" for row, mark in marked]
