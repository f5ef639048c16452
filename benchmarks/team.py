"""Two hundred jobs with a subagent each on two workers and PostgreSQL, and then a thousand that are suspended."""

import asyncio
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.bench import Figure, cpu_seconds, idle_percents, source_text
from outlast.clients.demo.scripted import ScriptedModel
from outlast.clients.sdk import Budget
from tests.support import postgres
from tests.support.lab import calls_of
from tests.support.scripts import bash, call, cast, task
from tests.support.team import team_lab
from tests.support.waiting import until

JOBS, SUSPENDED, LATENCY, IDLE_SECONDS = 200, 1000, 1, 60
READS = [call("read", filePath=f"{number}.py") for number in range(3)]
SCRIPT = cast(
    go=[*READS, task("child"), bash("cat notes")],
    child=[*READS, call("write", filePath="notes", content="noted")],
)


async def measure():
    with (
        tempfile.TemporaryDirectory(prefix="outlast-bench-") as scratch,
        postgres.Server() as database,
        ScriptedModel(_slowly) as model,
    ):
        async with team_lab(database, model, Path(scratch)) as lab:
            hosts = await lab.add_hosts("north", "south", options=("--max-jobs", "2000"))
            for number in range(len(READS)):
                lab.write(f"{number}.py", source_text(4000, number))
            lab.commit_all()
            parts = {
                "the workers, with their git and commands": [host.process.pid for host in hosts],
                "Temporal": [lab.stack.temporal.pid],
                "PostgreSQL": [database.pid],
            }
            async for figure in _under_load(lab, parts):
                yield figure
            async for figure in _suspended(lab, [host.process.pid for host in hosts]):
                yield figure


def _slowly(request):
    time.sleep(LATENCY)
    return SCRIPT(request)


async def _all(lab, count, *states):
    async def there():
        await asyncio.sleep(1)
        return sum(info.state in states for info in await lab.outlast.sessions() if not info.parent_id) >= count

    await until(there, f"{count} jobs to be {states}", timeout=1800)


async def _under_load(lab, parts):
    before, began = {name: cpu_seconds(*pids) for name, pids in parts.items()}, time.perf_counter()
    psutil.cpu_percent()
    jobs = await asyncio.gather(*(lab.start() for _ in range(JOBS)))
    await _all(lab, JOBS, "done", "failed", "suspended")
    seconds, busy = time.perf_counter() - began, psutil.cpu_percent()
    spent = {name: cpu_seconds(*pids) - before[name] for name, pids in parts.items()}

    sessions = await lab.outlast.sessions()
    steps = sum(info.steps for info in sessions)
    answers = [(await calls_of(job))[-1].result for job in jobs]
    errors = sum(info.state != "done" for info in sessions) + sum(text != "noted\nExit code: 0" for text in answers)
    yield Figure("sessions", len(sessions), "")
    yield Figure("sessions that failed or gave a wrong result", errors, "", at_most=0)
    yield Figure("requests that were repeated", len(lab.model.requests) - steps, "", at_most=0)
    yield Figure("steps a second", steps / seconds, "")
    yield Figure(f"the {psutil.cpu_count()} cores were busy for", busy, "%")
    for name, used in spent.items():
        yield Figure(f"  CPU a step: {name}", used / steps * 1000, "ms")


async def _suspended(lab, workers):
    async def idle_percent():
        await asyncio.sleep(IDLE_SECONDS + 10)  # Temporal's last tasks drain, and the audit meets each new job.
        (share,) = await idle_percents(IDLE_SECONDS, workers)
        return share

    empty = await idle_percent()
    lab.model.script = SCRIPT
    for count in range(100, SUSPENDED + 1, 100):
        await asyncio.gather(*(lab.start(budget=Budget(steps=1)) for _ in range(100)))
        await _all(lab, count, "suspended")
    loaded = await idle_percent()
    yield Figure("two idle workers, no unfinished job", empty, "% core")
    yield Figure(f"  more with {SUSPENDED:,} suspended", loaded - empty, "% core", at_most=0.5)
