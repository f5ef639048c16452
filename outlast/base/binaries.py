"""The outside programs that outlast runs: from PATH, else installed from conda-forge into the user's cache."""

import asyncio
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import filelock  # Its async lock is slow to load, and loads only when named.
import platformdirs

from outlast.base.errors import OutlastError


@dataclass(frozen=True)
class Program:
    command: str
    package: str


TEMPORAL = Program("temporal", "temporalio-cli")
RIPGREP = Program("rg", "ripgrep")


def _prefix(program: Program) -> Path:
    cache = os.environ.get("OUTLAST_CACHE") or platformdirs.user_cache_path("outlast")
    return Path(cache).absolute() / "programs" / program.package


def find(program: Program) -> Path | None:
    if on_path := shutil.which(program.command):
        return Path(on_path).absolute()
    return installed(program)


def installed(program: Program) -> Path | None:
    prefix = _prefix(program)
    return prefix / "bin" / program.command if (prefix / "complete").exists() else None


async def ensure(program: Program, progress: Callable[[str], None] = lambda _: None) -> Path:
    """Find the program, installing it first if this machine lacks it."""
    return find(program) or await install(program, progress)


async def install(program: Program, progress: Callable[[str], None]) -> Path:
    """Our own copy, whatever is on PATH."""
    if found := installed(program):
        return found
    prefix = _prefix(program)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    async with filelock.AsyncFileLock(prefix.with_suffix(".lock")):
        if not installed(program):
            progress(f"Installing {program.package} from conda-forge (first start only)")
            await _install(program, prefix)
    return prefix / "bin" / program.command


async def _install(program: Program, prefix: Path) -> None:
    import rattler  # Most runs never need it.

    await asyncio.to_thread(shutil.rmtree, prefix, ignore_errors=True)
    channel = os.environ.get("OUTLAST_CONDA_CHANNEL", "conda-forge")
    try:
        packages = await rattler.solve([channel], [program.package], virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(packages, prefix, show_progress=False)
    except Exception as error:  # rattler's errors have no common base.
        raise OutlastError(
            f"Could not install {program.package} from {channel}: {error}\n"
            f"Put `{program.command}` on PATH, or set OUTLAST_CONDA_CHANNEL to a mirror of conda-forge."
        ) from error
    (prefix / "complete").touch()
