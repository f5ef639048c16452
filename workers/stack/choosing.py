"""Which `temporal` runs a home's stack. Its database is of no use to another version, so a home keeps to one."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from outlast.base import binaries
from outlast.base.errors import OutlastError
from outlast.base.home import Home, write_private
from outlast.base.text import one_line
from outlast.contracts.record import Record
from outlast.workers.stack.state import read_state

_PROBE_SECONDS = 10


class Binary(Record):
    path: Path
    stamp: str
    """It changes with the file, which then has to be asked for its version again."""
    version: str

    @classmethod
    def at(cls, path: Path) -> Self:
        """Raises if that is not Temporal's command line."""
        try:
            said = _ask_version(path)
            if found := re.search(r"^temporal version .*", said, re.MULTILINE):
                return cls(path=path, stamp=_stamp(path), version=found[0])
        except OSError as error:
            said = str(error)
        raise OutlastError(f"{path} is not a working Temporal CLI: {one_line(said, 300) or 'it gives no version'}")


def remembered(home: Home) -> Binary | None:
    with suppress(OSError, ValidationError):
        return Binary.model_validate_json(_record(home).read_bytes())
    return None


def remember(home: Home, binary: Binary) -> None:
    write_private(_record(home), binary.model_dump_json())


async def choose(home: Home, progress: Callable[[str], None]) -> Binary:
    last = remembered(home)
    with suppress(OSError):
        if last and last.stamp == _stamp(last.path) and os.access(last.path, os.X_OK):
            return last
    state = read_state(home)
    if not (last or (home.path / "temporal.db").exists() or any(home.folder("secrets").iterdir())):
        return await _for_a_new_home(progress)
    earlier = last.path if last else Path(state.binary) if state and state.ready else None
    ours = binaries.installed(binaries.TEMPORAL)
    paths = dict.fromkeys([earlier, ours, shutil.which(binaries.TEMPORAL.command)])
    working = []
    for path in filter(None, paths):
        try:
            working.append(binary := await asyncio.to_thread(Binary.at, Path(path).absolute()))
        except OutlastError as error:
            progress(str(error))
            continue
        if last is None or binary.version == last.version:
            return binary
    return working[0] if working and not ours else await own(progress)


async def own(progress: Callable[[str], None]) -> Binary:
    """The one that outlast installs, whatever is on PATH."""
    return await asyncio.to_thread(Binary.at, await binaries.install(binaries.TEMPORAL, progress))


async def _for_a_new_home(progress: Callable[[str], None]) -> Binary:
    path = await binaries.ensure(binaries.TEMPORAL, progress)
    try:
        return await asyncio.to_thread(Binary.at, path)
    except OutlastError as error:
        advice = "Take it off PATH, and outlast installs its own."
        raise OutlastError(f"Temporal does not start. {error}\n{advice}") from None


def _ask_version(path: Path) -> str:
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([path, "--version"], start_new_session=True, **pipes) as asked:  # type: ignore[call-overload]
        try:
            return bytes(asked.communicate(timeout=_PROBE_SECONDS)[0]).decode(errors="replace")
        except subprocess.TimeoutExpired:
            os.killpg(asked.pid, signal.SIGKILL)
            return f"it did not answer `--version` in {_PROBE_SECONDS} s"


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def _record(home: Home) -> Path:
    return home.path / "temporal-binary.json"
