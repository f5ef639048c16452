"""Which parts of the worker a read step spends its time in."""

import asyncio
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.bench import Figure, fresh_lab, timed_job, write_files_to_read
from tests.support.scripts import call

STEPS = 400
PY_SPY = Path(sys.executable).with_name("py-spy")

IDLE = ("_worker (concurrent/futures/thread.py)", "select (selectors.py)", "wait (threading.py)")
TRANSACTIONS = {"store writes": "_drain (outlast/store/writer.py)", "store reads": "run (outlast/store/store.py)"}
PARTS = {
    "the workflow": ("workflows/",),
    "activities": ("activities/", "outlast/"),
    "Temporal's SDK": ("temporalio/",),
    "LiteLLM and HTTP": ("litellm/", "openai/", "httpx", "httpcore", "aiohttp/"),
    "asyncio": ("asyncio/",),
}


async def measure():
    async with fresh_lab() as lab:
        write_files_to_read(lab, STEPS)

        def read(number):
            return call("read", filePath=f"{number}.txt")

        await timed_job(lab, read, 5)
        samples = await sampled(lab.stack.state.worker, timed_job(lab, read, STEPS))
    yield Figure("samples", samples.total(), "")
    for part, count in samples.most_common():
        yield Figure(f"  {part}", count / samples.total() * 100, "%")


async def sampled(pid, work):
    """How many samples of the process fall in each part, while `work` runs."""
    with tempfile.NamedTemporaryFile("r") as output:
        arguments = ("record", "--nolineno", "--format=raw", f"--pid={pid}", f"--output={output.name}")
        spy = await asyncio.create_subprocess_exec(PY_SPY, *arguments, stdout=asyncio.subprocess.PIPE)
        try:
            await work
        finally:
            spy.send_signal(signal.SIGINT)
            await spy.communicate()
        samples = Counter()
        for line in output:
            stack, count = line.rsplit(" ", 1)
            if stack and not stack.endswith(IDLE):
                samples[part_of(stack)] += int(count)
        return samples


def part_of(stack):
    for part, mark in TRANSACTIONS.items():
        if mark in stack:
            return part
    for frame in reversed(stack.split(";")):
        for part, folders in PARTS.items():
            if any(f"({folder}" in frame for folder in folders):
                return part
    return "other"
