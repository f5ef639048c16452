"""What a thousand sleeping jobs cost, and what a month of polling stores."""

import asyncio
import os
from typing import NamedTuple

import psutil

from benchmarks.bench import Figure, database_bytes, fresh_lab, idle_percents
from tests.support.scripts import call
from tests.support.waiting import until

SLEEPERS, IDLE_SECONDS = int(os.environ.get("SLEEPERS", 1000)), 120
DAY, MONTH = 24, 30 * 24


class _Idle(NamedTuple):
    whole: float
    temporal: float
    processes: int


async def measure():
    for part in (_month, _sleepers):
        async for figure in part():
            yield figure


async def _month():
    """An hour is 10 ms here. The command may write, so each look also takes its snapshots."""
    async with fresh_lab() as lab:
        lab.configure(permission={"external_directory": "allow"})
        lab.commit_all()
        lab.script()
        await lab.finish(await lab.start())
        empty, log, sizes = _stored_bytes(lab), lab.write(lab.user_home / "looks"), []
        lab.script(call("wait", command=f"echo >>{log}; date; false", every=0.01))
        job = await lab.start()
        workflow, histories = await lab.stack.workflow(job.id), []

        async def has_looked(times):
            histories.append((await workflow.describe()).raw_description.workflow_execution_info.history_size_bytes)
            return log.stat().st_size >= times

        for looks in (DAY, MONTH):
            await until(lambda looks=looks: has_looked(looks), timeout=900)
            await job.suspend()
            await lab.reaches(job, "suspended")
            sizes.append((_stored_bytes(lab) - empty, max(histories)))
            await job.resume()
        for name, (stored, history) in zip(("a day", "a month"), sizes, strict=True):
            yield Figure(f"{name} of hourly looks: the store and the home's files", stored / 1000, "KB")
            yield Figure("  the longest history of a run", history / 1000, "KB")
        yield Figure("the month over the day", sum(sizes[1]) / sum(sizes[0]), "times", at_most=2)
        yield Figure("model calls meanwhile", len(lab.model.requests) - 2, "", at_most=0)


def _stored_bytes(lab):
    folders = (lab.stack.home / name for name in ("calls", "trails", "snapshots", "secrets"))
    return database_bytes(lab) + sum(
        file.stat().st_size for folder in folders for file in folder.rglob("*") if file.is_file()
    )


async def _sleepers():
    async with fresh_lab() as lab:
        stack = psutil.Process(lab.outlast.status().supervisor.pid)

        async def idle():
            await asyncio.sleep(IDLE_SECONDS)  # Temporal's last tasks drain, and the audit meets each new job.
            whole, temporal = await idle_percents(IDLE_SECONDS, [stack.pid], [lab.stack.state.temporal])
            return _Idle(whole, temporal, len(stack.children(recursive=True)))

        async def asleep(count):
            await asyncio.sleep(1)
            return sum(bool(info.sleeps) for info in await lab.outlast.sessions()) == count

        empty = await idle()
        lab.script(call("wait", command="false", every=86400))
        for count in range(100, SLEEPERS + 1, 100):
            await asyncio.gather(*(lab.start() for _ in range(100)))
            await until(lambda count=count: asleep(count), timeout=600)
        loaded = await idle()
        yield Figure("the idle stack, with Temporal", empty.whole, "% core")
        yield Figure(f"  more with {SLEEPERS:,} sleeping jobs", loaded.whole - empty.whole, "% core", at_most=1)
        yield Figure("    of that, in Temporal", loaded.temporal - empty.temporal, "% core")
        yield Figure("  more processes", loaded.processes - empty.processes, "", at_most=0)
        await asyncio.gather(*[(await lab.outlast.job(info.id)).abort() for info in await lab.outlast.sessions()])
