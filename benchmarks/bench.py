"""What the benchmarks share: a fresh stack, and a way to report a figure beside its target."""

import itertools
import statistics
import tempfile
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from outlast.clients.demo.scripted import ScriptedModel
from outlast.clients.sdk import Outlast
from tests.support.lab import Lab
from tests.support.scripts import as_answer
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
async def fresh_lab():
    with tempfile.TemporaryDirectory(prefix="outlast-bench-") as scratch, Stack(Path(scratch)) as stack:
        await stack.up()
        with ScriptedModel(lambda _: None) as model:
            async with Outlast.open(stack.home) as outlast, Lab(stack, outlast, model, Path(scratch)) as lab:
                yield lab


async def timed_job(lab, line, steps, **options):
    """Run `line(number)` for so many steps. Returns the job, and the seconds between its model requests."""
    moments = []

    def script(request):
        moments.append(time.perf_counter())
        lab.model.requests.clear()
        return as_answer(line(len(moments)) if len(moments) <= steps else "Done.", request)

    lab.model.script = script
    job = await lab.start(**options)
    # Waiting on Temporal takes no time from the stack, as polling the store would.
    await until(lambda: moments, "the first request")
    assert (await (await lab.stack.workflow(job.id)).result())["state"] == "done"
    return job, gaps(moments)


def gaps(moments):
    return [later - earlier for earlier, later in itertools.pairwise(moments)]


def median_ms(seconds):
    return statistics.median(seconds) * 1000


async def history_bytes(lab, job):
    """Of the latest run."""
    described = await (await lab.stack.workflow(job.id)).describe()
    return described.raw_description.workflow_execution_info.history_size_bytes
