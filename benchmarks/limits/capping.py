"""Runs a case in a process of its own, under caps. A case is a public async function that takes a `Lab`."""

import asyncio
import importlib
import inspect
import os
import pickle
import re
import resource
import signal
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from outlast.clients.demo.scripted import ScriptedModel
from tests.support import forks
from tests.support.lab import lab_on
from tests.support.waiting import until

CPU_SECONDS = 20
MEGABYTES = 1000
_WAIT_SECONDS = 120
# The kernel counts what is only reserved too, such as the threads' stacks, so its cap is the wider one.
_DATA_BYTES = 2 * MEGABYTES * 10**6
# The first import asks `forks` for a fork that has a worker's code.
_PROGRAM = "import outlast.workers; from benchmarks.limits import capping; capping.main()"


@dataclass
class Outcome:
    seconds: float = 0
    megabytes: float = 0
    fault: str = ""


def cases_of(module):
    functions = (item for item in vars(module).values() if inspect.iscoroutinefunction(item))
    own = (item.__name__ for item in functions if item.__module__ == module.__name__)
    return [f"{module.__name__}.{name}" for name in own if not name.startswith("_")]


async def tried(name, stack):
    with tempfile.TemporaryDirectory(prefix="outlast-bench-") as scratch, tempfile.TemporaryFile() as said:
        Path(scratch, "stack").write_bytes(pickle.dumps(stack))
        own = {"PYTHONPATH": str(Path(__file__).parents[2]), "XDG_CACHE_HOME": str(platformdirs.user_cache_path())}
        command = [sys.executable, "-P", "-c", _PROGRAM, name]
        process = forks.popen(command, env=stack.environment | own, cwd=scratch, stdout=said, stderr=said)
        try:
            await until(lambda: process.poll() is not None, timeout=_WAIT_SECONDS)
        except AssertionError:
            return Outcome(fault=f"It had not ended after {_WAIT_SECONDS} s.")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if process.returncode == 0:
            return pickle.loads(Path(scratch, "outcome").read_bytes())
        said.seek(0)
        ending = signal.strsignal(-process.returncode) if process.returncode < 0 else ""
        return Outcome(fault=f"{ending}\n{said.read()[-1500:].decode(errors='replace')}")


def main():
    cap_memory(os.getpid())
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    module, _, name = sys.argv[1].rpartition(".")
    folder = Path.cwd()
    asyncio.run(_in_a_lab(getattr(importlib.import_module(module), name), folder))
    used = [resource.getrusage(whose) for whose in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    seconds, kibibytes = sum(item.ru_utime + item.ru_stime for item in used), max(item.ru_maxrss for item in used)
    (folder / "outcome").write_bytes(pickle.dumps(Outcome(seconds, kibibytes * 1024 / 10**6)))
    os._exit(0)  # Taking the interpreter down costs more than most cases.


async def _in_a_lab(case, folder):
    with ScriptedModel(lambda _: None) as model:
        async with lab_on(pickle.loads((folder / "stack").read_bytes()), model, folder) as lab:
            lab.direct = True
            await case(lab)


def cap_memory(pid):
    resource.prlimit(pid, resource.RLIMIT_DATA, (_DATA_BYTES, _DATA_BYTES))


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 10**6
