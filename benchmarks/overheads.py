"""Starting a job, fifty at once, the prompt's size, and a stack with nothing to do."""

import asyncio
import json
import statistics
import time

import psutil

from benchmarks import floor
from benchmarks.bench import Figure, fresh_lab, idle_percents, write_files_to_read
from tests.support.scripts import call
from tests.support.waiting import until

ROUNDS, SESSIONS, STEPS, IDLE_SECONDS = 9, 50, 20, 60


async def measure():
    async with fresh_lab() as lab:
        yield Figure("--help", await _median(_help_seconds, lab), "s", at_most=0.2)
        yield Figure("run, to the first request", await _median(_first_request_seconds, lab), "s", at_most=0.8)
        body = lab.model.requests[0].body
        size = len(body["messages"][0]["content"].encode()) + len(json.dumps(body["tools"]).encode())
        yield Figure(f"the system prompt and {len(body['tools'])} tools", size / 1000, "KB", at_most=11)
        async for figure in _idle(lab.stack.state):
            yield figure

        write_files_to_read(lab, STEPS)
        ours, least = [], []
        for _ in range(3):
            began = time.perf_counter()
            await floor.moments_of(lab.stack.state.address, STEPS, SESSIONS)
            least.append(SESSIONS * STEPS / (time.perf_counter() - began))
            ours.append(await _steps_a_second(lab))
        yield Figure(f"{SESSIONS} at once: the floor", statistics.median(least), "steps/s")
        yield Figure(f"{SESSIONS} at once: outlast", statistics.median(ours), "steps/s")
        yield Figure("  the floor over outlast", statistics.median(least) / statistics.median(ours), "times", at_most=2)


async def _median(measurement, lab):
    return statistics.median([await measurement(lab) for _ in range(ROUNDS)])


async def _help_seconds(lab):
    began = time.perf_counter()
    assert (await lab.cli("--help")).code == 0
    return time.perf_counter() - began


async def _first_request_seconds(lab):
    moments = []
    lab.script(lambda _: moments.append(time.perf_counter()) or "Done.")
    began = time.perf_counter()
    assert (await lab.cli("run", "go")).code == 0
    return moments[0] - began


async def _idle(state):
    """After a few jobs. The HTTP server is not running until a client asks for it."""
    await asyncio.sleep(5)
    whole, temporal = await idle_percents(IDLE_SECONDS, [state.supervisor], [state.temporal])
    memory = sum(psutil.Process(pid).memory_full_info().pss for pid in state.pids if pid)
    yield Figure("idle: memory (PSS)", memory / 2**20, "MiB", at_most=650)
    yield Figure("idle: Temporal", temporal, "% core")
    yield Figure("idle: the rest", whole - temporal, "% core", at_most=2)


async def _steps_a_second(lab):
    """From the first submission to the last job's end."""
    lab.script(*(call("read", filePath=f"{number}.txt") for number in range(STEPS)))
    lab.model.requests.clear()
    began = time.perf_counter()
    jobs = await asyncio.gather(*(lab.start() for _ in range(SESSIONS)))
    await until(lambda: len(lab.model.requests) >= SESSIONS * (STEPS + 1), "the last request", timeout=600)
    for job in jobs:
        await lab.finish(job)
    return SESSIONS * STEPS / (time.perf_counter() - began)
