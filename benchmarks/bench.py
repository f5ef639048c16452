"""What the benchmarks share: a fresh stack, and a way to report a figure beside its target."""

import asyncio
import itertools
import random
import sqlite3
import statistics
import tempfile
import time
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from outlast.clients.demo.scripted import ScriptedModel
from outlast.workers import temporal
from tests.support.lab import lab_on
from tests.support.scripts import as_answer, asks_for_a_summary
from tests.support.stack import Stack
from tests.support.waiting import until


@dataclass
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None

    @property
    def missed(self):
        return self.at_most is not None and self.value > self.at_most

    def __str__(self):
        target = "" if self.at_most is None else f"{'MISSED' if self.missed else 'met'}: at most {self.at_most:g}"
        return f"  {self.name:<58}{self.value:>10,.2f} {self.unit:<7}{target}"


@asynccontextmanager
async def fresh_lab(postgres=None):
    with (
        tempfile.TemporaryDirectory(prefix="outlast-bench-") as scratch,
        Stack(Path(scratch)) as stack,
        ScriptedModel(lambda _: None) as model,
    ):
        stack.environment |= {"OUTLAST_DATABASE_URL": postgres.new_database()} if postgres else {}
        async with lab_on(stack, model, Path(scratch)) as lab:
            yield lab


async def timed_job(lab, line, steps, on_request=lambda _: None, **options):
    """Run `line(number)` for so many steps. Returns the job, and the seconds between its model requests."""
    moments = []

    def script(request):
        on_request(request)
        if asks_for_a_summary(request):
            return as_answer("The work so far was reading files. " * 40, request)
        moments.append(time.perf_counter())
        lab.model.requests.clear()
        return as_answer(line(len(moments)) if len(moments) <= steps else "Done.", request)

    lab.model.script = script
    job = await lab.start(**options)
    # Waiting on Temporal takes no time from the stack, as polling the store would.
    await until(lambda: moments, "the first request")
    assert (await (await lab.stack.workflow(job.id)).result())["state"] == "done"
    return job, gaps(moments)


def cpu_seconds(*pids):
    """With their children, alive or waited for."""
    total = 0
    for process in map(psutil.Process, pids):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                total += sum(member.cpu_times()[:4])
    return total


async def idle_percents(seconds, *groups):
    """The share of a core that each group of processes uses, while the benchmark does nothing."""
    before = [cpu_seconds(*pids) for pids in groups]
    await asyncio.sleep(seconds)
    return [(cpu_seconds(*pids) - earlier) / seconds * 100 for pids, earlier in zip(groups, before, strict=True)]


def gaps(moments):
    return [later - earlier for earlier, later in itertools.pairwise(moments)]


def median_ms(seconds):
    return statistics.median(seconds) * 1000


async def history_bytes(lab, job):
    """Of all its runs."""
    client, total, run_id = await temporal.connect(lab.stack.state.address), 0, None
    while run_id != "":
        run = client.get_workflow_handle(job.id, run_id=run_id)
        total += (await run.describe()).raw_description.workflow_execution_info.history_size_bytes
        first = await anext(run.fetch_history_events(page_size=1))
        run_id = first.workflow_execution_started_event_attributes.continued_execution_run_id
    return total


def database_bytes(lab):
    with closing(sqlite3.connect(lab.stack.home / "outlast.db")) as database:
        return database.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]


def source_text(size, seed):
    """Real code, which compresses as real tool output does."""
    text = "".join(path.read_text() for path in sorted(Path(asyncio.__file__).parent.glob("*.py")))
    start = random.Random(seed).randrange(len(text) - size)
    return text[start : start + size]


def write_files_to_read(lab, count):
    for number in range(count + 1):
        lab.write(f"{number}.txt", f"line of file {number:04}, with some words to fill it\n" * 90)
