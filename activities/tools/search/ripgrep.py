"""ripgrep's results as they come. Closing a generator ends the search."""

import asyncio
import os
import re
import tempfile
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from subprocess import DEVNULL, PIPE

from outlast.activities.tools.base import ToolError
from outlast.base import binaries

_SECONDS = 30
_LINE_BYTES = 10_000_000
_ALWAYS = ("--no-config", "--no-messages", "--no-require-git", "--hidden", "--null", "--glob=!.git")
_PLACEHOLDERS = (".gitkeep", ".keep", ".gitignore")
_ROW = re.compile(rb"([^\0]*)\0(\d+)(?::(\d+):|-)(.*)", re.DOTALL)


class TookTooLong(ToolError):
    pass


@dataclass(frozen=True)
class Row:
    name: str
    number: int
    column: int | None
    """Where the match begins, in characters from 0. None for a line of context."""
    text: str


async def files(folder: Path) -> AsyncGenerator[Path]:
    """All that are not ignored, in order."""
    async with aclosing(names(folder, ["--sort=path"])) as found:
        async for name in found:
            yield folder / name


async def names(folder: Path, options: Sequence[str]) -> AsyncGenerator[str]:
    async with aclosing(_records(folder, ["--files", *options], ["."], b"\0")) as records:
        async for record in records:
            yield _name(record)


async def reaches(top: Path, folder: Path) -> bool:
    """Whether a search from `top` would come to any file in this folder."""
    steps = folder.relative_to(top).parts
    escaped = [re.sub(r"([^\w.-])", r"\\\1", step) for step in steps]
    way = ["".join(f"/{step}" for step in escaped[:length]) for length in range(len(steps) + 1)]
    # Such a file is weaker than the project's own, so it only keeps the walk out of the other folders.
    with tempfile.NamedTemporaryFile() as fence:
        fence.write(os.fsencode("".join(f"{outer}/*\n!{inner}\n" for outer, inner in pairwise(way))))
        fence.flush()
        async with aclosing(names(top, [f"--ignore-file={fence.name}"])) as found:
            async for name in found:
                if Path(name).parts[: len(steps)] == steps and Path(name).name not in _PLACEHOLDERS:
                    return True
    return False


async def files_with(folder: Path, word: str) -> AsyncGenerator[Path]:
    options = ["--sort=path", "--files-with-matches", "--word-regexp", "--fixed-strings", f"--regexp={word}"]
    async with aclosing(_records(folder, options, ["."], b"\0")) as records:
        async for record in records:
            yield folder / os.fsdecode(record)


async def counts(folder: Path, target: str, pattern: str, options: Sequence[str]) -> AsyncGenerator[tuple[str, int]]:
    """Each file that matches, with how many of its lines do. In no order."""
    options = ["--count", "--with-filename", f"--regexp={pattern}", *options]
    async with aclosing(_records(folder, options, [target], b"\n")) as records:
        async for record in records:
            name, is_count, count = record.partition(b"\0")
            if is_count:
                yield _name(name), int(count)


async def rows(folder: Path, targets: Sequence[str], pattern: str, around: int, most: int) -> AsyncGenerator[Row]:
    """The first `most` matches of each file, with the lines around them. For a huge line, ripgrep gives a note."""
    options = ["--with-filename", "--line-number", "--column", "--no-heading", f"--context={around}"]
    options += [f"--max-count={most}", f"--max-columns={_LINE_BYTES}", f"--regexp={pattern}"]
    async with aclosing(_records(folder, options, [f"./{name}" for name in targets], b"\n")) as records:
        async for record in records:
            if row := _ROW.fullmatch(record):
                column = len(row[4][: int(row[3]) - 1].decode(errors="replace")) if row[3] else None
                yield Row(_name(row[1]), int(row[2]), column, row[4].decode(errors="replace").rstrip("\r"))


def _name(record: bytes) -> str:
    return os.fsdecode(record).removeprefix("./")


async def _records(folder: Path, options: list[str], targets: list[str], separator: bytes) -> AsyncGenerator[bytes]:
    rg = await binaries.ensure(binaries.RIPGREP)
    search = await asyncio.create_subprocess_exec(
        rg, *options, *_ALWAYS, "--", *targets, cwd=folder, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, limit=2**20
    )
    assert search.stdout and search.stderr
    deadline = asyncio.get_running_loop().time() + _SECONDS
    unfinished = bytearray()
    try:
        while True:
            async with asyncio.timeout_at(deadline):
                if not (piece := await search.stdout.read(2**16)):
                    break
            *whole, rest = piece.split(separator)
            for record in whole:
                yield bytes(unfinished) + record
                unfinished.clear()
            unfinished += rest
        complaint = (await search.stderr.read()).decode(errors="replace").strip()
        if await search.wait() == 2 and complaint.startswith("rg: ") and "No files were searched" not in complaint:
            advice = "\nTo find ( [ { * + ? themselves, put a backslash before each." * ("regex parse" in complaint)
            raise ToolError(complaint[:1000] + advice) from None
    except TimeoutError:
        raise TookTooLong(f"The search took over {_SECONDS} s. Search a smaller folder.") from None
    finally:
        if search.returncode is None:
            with suppress(ProcessLookupError):
                search.kill()
            await search.communicate()
