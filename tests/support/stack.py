"""An embedded stack in a home of its own, and the means to harm it."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import platformdirs
import psutil

from outlast.activities.keeper import processes
from outlast.base.home import Home
from outlast.jobs.secrets import JOB_HOME_VARIABLE
from outlast.workers import temporal
from outlast.workers.stack.state import read_state
from tests.support import forks
from tests.support.waiting import until

OUTLAST = [sys.executable, "-P", "-m", "outlast.clients.cli"]


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self
        return json.loads(self.out)


async def run_command(*command, env=None, cwd=None, stdin=b""):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(*map(str, command), env=env, cwd=cwd, **pipes)
    try:
        out, err = await process.communicate(stdin)
    finally:
        if process.returncode is None:
            process.kill()
    return Ran(process.returncode, out.decode(), err.decode())


async def run_forked(*command, env, cwd=None):
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = forks.popen(command, env=env, cwd=cwd, stdout=out, stderr=err)
        try:
            await until(lambda: process.poll() is not None, f"{command} to end", timeout=600)
        finally:
            process.kill()
        out.seek(0)
        err.seek(0)
        return Ran(process.returncode, out.read().decode(), err.read().decode())


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Machine:
    """A home, an environment, and the points at which its worker can be made to fail."""

    def __init__(self, folder):
        self.home = folder / "home"
        self._faults = folder / "faults"
        self._faults.mkdir()
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "OUTLAST_HOME": str(self.home),
            "OUTLAST_FAULTS": str(self._faults),
            "OUTLAST_CACHE": os.environ.get("OUTLAST_CACHE") or str(platformdirs.user_cache_path("outlast")),
        }
        # What a closed network needs to reach conda-forge.
        passed = ("OUTLAST_CONDA_CHANNEL", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy", "NO_PROXY")
        self.environment |= {name: os.environ[name] for name in passed if name in os.environ}

    async def cli(self, *arguments, env=None, cwd=None, stdin=b"", afresh=False):
        """In a fork, unless there is input to pipe, or the test is about how a process starts `afresh`."""
        run = partial(run_command, stdin=stdin) if stdin or afresh else run_forked
        return await run(*OUTLAST, *arguments, env=self.environment | (env or {}), cwd=cwd)

    def commands(self):
        """The processes that its jobs have started."""
        return processes.marked(JOB_HOME_VARIABLE, [str(self.home)])

    def arm(self, point, action="KILL"):
        """The worker that next reaches this point is killed, or stopped."""
        staged = self._faults / "staged"
        staged.write_text(action)
        Path(self._faults, f"{point}.hit").unlink(missing_ok=True)
        staged.rename(self._faults / point)

    def fired(self, point):
        return Path(self._faults, f"{point}.hit").exists()

    def points_reached(self):
        """Since this was first asked."""
        (seen := self._faults / "seen").mkdir(exist_ok=True)
        return sorted(path.name for path in seen.iterdir())

    @contextmanager
    def killing_at_new_points(self, folder):
        """At each that has no file in this folder yet. It gets one."""
        (link := self._faults / "first").symlink_to(folder)
        try:
            yield
        finally:
            link.unlink()

    def last_reached(self, point):
        """A time, or 0. It is known once `points_reached` has been asked."""
        return path.stat().st_mtime if (path := self._faults / "seen" / point).exists() else 0

    def disarm(self, point=None):
        for fault in [self._faults / point] if point else filter(Path.is_file, self._faults.iterdir()):
            fault.unlink(missing_ok=True)


class Stack(Machine):
    def __enter__(self):
        return self

    def __exit__(self, *_):
        with tempfile.TemporaryFile() as said:
            code = forks.popen([*OUTLAST, "down"], env=self.environment, stdout=said, stderr=said).wait()
            said.seek(0)
            assert code == 0, said.read()

    @property
    def state(self):
        return read_state(Home.open(self.home))

    async def up(self):
        if not (self.state and self.state.is_up()):
            started = await self.cli("up")
            assert started.code == 0, started

    async def down(self):
        assert (await self.cli("down")).code == 0

    async def temporal_cli(self, *arguments):
        state = self.state
        ran = await run_command(state.binary, *arguments, "--address", state.address, env=self.environment)
        assert ran.code == 0, ran
        return ran

    async def workflow(self, session_id):
        return (await temporal.connect(self.state.address)).get_workflow_handle(session_id)

    async def kill(self, part):
        """`kill -9` the worker, Temporal, the HTTP server or the supervisor."""
        await until(lambda: self.state.is_up(), "the stack")
        pid = getattr(self.state, part)
        os.kill(pid, signal.SIGKILL)
        await until(lambda: not is_alive(pid), f"the {part} to die")

    def log(self):
        return (self.home / "logs" / "worker.log").read_text()
