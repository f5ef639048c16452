"""Starting and stopping the stack, from any number of clients at once."""

import asyncio
import os
import secrets
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import filelock  # Its async lock is slow to load, and loads only when named.

from outlast.base import binaries
from outlast.base.errors import OutlastError, UsageError
from outlast.base.home import Home
from outlast.store.schema import REVISION
from outlast.workers.stack import access, choosing, databases, dev_server
from outlast.workers.stack.state import STACK_VARIABLE, TEMPORAL_FAILS, StackState, last_lines, log_file, read_state

_START_SECONDS = 180
_MOVE_SECONDS = 20
_LOG_LIMIT_BYTES = 10_000_000
# The stack serves every later job, so it must not carry the keys or endpoints of the shell that happened to start it.
_PRIVATE_ENDINGS = ("_KEY", "_TOKEN", "_SECRET", "_BASE_URL", "_API_BASE")


class _TemporalFails(OutlastError):
    pass


async def up(home: Home, progress: Callable[[str], None]) -> StackState:
    """The running stack, started now if need be."""
    if (state := read_state(home)) and state.is_up():
        return state
    async with filelock.AsyncFileLock(home.path / "launch.lock"):
        state = read_state(home)
        if state and state.process(state.supervisor):
            try:
                return await _ready(home, None)
            except _TemporalFails:  # A start afresh has other things to try.
                await _end(home)
        binary = await choosing.choose(home, progress)
        await binaries.ensure(binaries.RIPGREP, progress)
        progress("Starting Temporal and the worker")
        state = await _start(home, binary, progress)
        progress(f"The stack is up. Temporal's web UI: {state.ui}")
        return state


async def move_server(home: Home, port: int) -> None:
    """For good. The stack must be up."""

    def is_there() -> bool:
        return (state := read_state(home)) is not None and state.server_port == port

    if not is_there() and dev_server.free_port(port) != port:
        raise UsageError(f"The port {port} is taken, or not yours to use.")
    access.choose_port(home, port)
    deadline = time.monotonic() + _MOVE_SECONDS
    while not is_there():
        if time.monotonic() > deadline:
            raise OutlastError(f"The server has not moved to the port {port}. Run `outlast down`, and try again.")
        await asyncio.sleep(0.05)


async def end_if_outdated(home: Home) -> bool:
    """A worker of an earlier release cannot use the store once this one has migrated it."""

    def is_outdated() -> bool:
        state = read_state(home)
        return state is not None and state.store_format < REVISION and any(map(state.process, state.pids))

    if not is_outdated():
        return False
    async with filelock.AsyncFileLock(home.path / "launch.lock"):
        return is_outdated() and await _end(home)


async def down(home: Home) -> bool:
    """False if nothing was running. Commands go on under their keepers, and jobs resume with the next start."""
    async with held_down(home) as was_up:
        return was_up


@asynccontextmanager
async def held_down(home: Home) -> AsyncIterator[bool]:
    """No client can start the stack inside this. Yields whether it was running."""
    async with filelock.AsyncFileLock(home.path / "launch.lock"):
        yield await _end(home)


async def _start(home: Home, binary: choosing.Binary, progress: Callable[[str], None]) -> StackState:
    """The fault may be the binary's or the database's. Ours is tried on that database, and then on a new one."""
    last, database = choosing.remembered(home), databases.of_temporal(home)
    if last and last.version != binary.version and database.exists():
        await _end(home)
        progress(databases.retire_temporal(home, f"it was made by {last.version}, which is gone"))
    had_database = database.exists()
    try:
        return await _start_with(home, binary, progress)
    except _TemporalFails:
        if (own := await choosing.own(progress)).path == binary.path and not had_database:
            raise
    if own.path != binary.path:
        progress(f"{binary.path} does not start here, so {own.path} is used.")
        with suppress(_TemporalFails):
            return await _start_with(home, own, progress)
    progress(databases.retire_temporal(home, "Temporal does not start on it"))
    return await _start_with(home, own, progress)


async def _start_with(home: Home, binary: choosing.Binary, progress: Callable[[str], None]) -> StackState:
    state = await _ready(home, _spawn_supervisor(home, str(binary.path)))
    choosing.remember(home, binary)
    if state.news:
        progress(state.news)
    return state


async def _end(home: Home) -> bool:
    state = read_state(home)
    if not state or not any(map(state.process, state.pids)):
        return False
    if state.server == os.getpid():  # It would go down with the rest, and nobody would be left to start them.
        raise OutlastError(f"{state.problem or 'The stack is of an earlier release.'}\nRun `outlast up`.")
    await asyncio.to_thread(state.end, state.supervisor, patience=30)
    state = read_state(home) or state
    for orphan in (state.server, state.worker, state.temporal):
        await asyncio.to_thread(state.end, orphan, patience=5)
    return True


def _spawn_supervisor(home: Home, binary: str) -> subprocess.Popen[bytes]:
    for log in (log_file(home, "worker"), log_file(home, "temporal")):
        if log.exists() and log.stat().st_size > _LOG_LIMIT_BYTES:
            log.replace(log.with_suffix(".old.log"))
    environment = {name: value for name, value in os.environ.items() if not name.endswith(_PRIVATE_ENDINGS)}
    with log_file(home, "worker").open("ab") as output:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "outlast.workers.stack.supervisor", str(home.path), binary],
            cwd=home.path,
            env=environment | {STACK_VARIABLE: secrets.token_hex(8), "PYTHONUTF8": "1"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


async def _ready(home: Home, supervisor: subprocess.Popen[bytes] | None) -> StackState:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        state = read_state(home)
        if state and state.is_up():
            return state
        supervised = state and state.process(state.supervisor)
        if state and supervised and state.problem:
            if supervisor:
                await _end(home)
            raise (_TemporalFails if state.problem.startswith(TEMPORAL_FAILS) else OutlastError)(state.problem)
        if not supervised and (supervisor is None or supervisor.poll()):
            break
        await asyncio.sleep(0.05)
    raise OutlastError(f"The stack did not start.\n{last_lines(log_file(home, 'worker'))}")
