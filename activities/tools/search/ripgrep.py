"""ripgrep's results as they come. Closing a generator ends the search."""

import asyncio
import os
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

from outlast.activities.tools.base import ToolError
from outlast.base import binaries

_SECONDS = 30
_ALWAYS = ("--no-config", "--no-messages", "--no-require-git", "--hidden", "--sort=path", "--null", "--glob=!.git")


@dataclass(frozen=True)
class Match:
    path: Path
    line: str
    text: str


async def files(folder: Path, globs: Sequence[str] = ()) -> AsyncGenerator[Path]:
    """All that are not ignored, in order."""
    async with aclosing(_records(folder, ["--files", *(f"--glob={glob}" for glob in globs)], ".", b"\0")) as records:
        async for record in records:
            yield folder / os.fsdecode(record)


async def files_with(folder: Path, word: str) -> AsyncGenerator[Path]:
    options = ["--files-with-matches", "--word-regexp", "--fixed-strings", f"--regexp={word}"]
    async with aclosing(_records(folder, options, ".", b"\0")) as records:
        async for record in records:
            yield folder / os.fsdecode(record)


async def matches(path: Path, pattern: str, include: str) -> AsyncGenerator[Match]:
    folder, target = (path, ".") if path.is_dir() else (path.parent, path.name)
    options = ["--with-filename", "--line-number", "--no-heading", "--max-columns=4000", "--max-columns-preview"]
    options += [f"--regexp={pattern}", *([f"--glob={include}"] if include else [])]
    async with aclosing(_records(folder, options, target, b"\n")) as records:
        async for record in records:
            name, is_match, rest = record.partition(b"\0")
            line, _, text = rest.decode(errors="replace").partition(":")
            if is_match:
                yield Match(folder / os.fsdecode(name), line, text.rstrip("\r"))


async def _records(folder: Path, options: list[str], target: str, separator: bytes) -> AsyncGenerator[bytes]:
    rg = await binaries.ensure(binaries.RIPGREP)
    search = await asyncio.create_subprocess_exec(
        rg, *options, *_ALWAYS, "--", target, cwd=folder, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, limit=2**20
    )
    assert search.stdout and search.stderr
    deadline = asyncio.get_running_loop().time() + _SECONDS
    try:
        while True:
            async with asyncio.timeout_at(deadline):
                record = await search.stdout.readuntil(separator)
            yield record[:-1]
    except asyncio.IncompleteReadError:
        complaint = (await search.stderr.read()).decode(errors="replace").strip()
        if await search.wait() == 2 and complaint.startswith("rg: ") and "No files were searched" not in complaint:
            raise ToolError(complaint[:1000]) from None
    except TimeoutError:
        raise ToolError(f"The search took over {_SECONDS} s. Search a smaller folder.") from None
    finally:
        if search.returncode is None:
            with suppress(ProcessLookupError):
                search.kill()
            await search.communicate()
