"""A map: under kills, at two sizes, and beside the same jobs started and merged one by one."""

import asyncio
import os
import random
import statistics
import time

from benchmarks.bench import Figure, fresh_lab
from tests.chaos.migration import Migration
from tests.support.scripts import bash, lines, prompt_of
from tests.support.waiting import until

ITEMS = int(os.environ.get("ITEMS", 1000))
BY_HAND, TOGETHER, KILLS = 40, 64, ITEMS // 10
_WAITING = """
async def make(name: str) -> Job:
    return await agent(f"touch {name}", worktree=True)
async def bring(job: Job) -> None:
    await land(job, check=args["check"])
await each(await each([f"file{number}" for number in range(int(args["count"]))], make), bring, limit=100)
"""


async def measure():
    for part in (_checks, _beside_single_jobs, _growth, _kills):
        async for figure in part():
            yield figure


async def _checks():
    async with fresh_lab() as lab:
        lab.configure(permission={"external_directory": "allow"})
        lab.commit_all()
        lab.model.script = lambda request: lines(bash(prompt_of(request)))(request)
        log = lab.user_home / "checks"
        job = await lab.play(_WAITING, {"count": str(TOGETHER), "check": f"echo >>{log}"})
        assert (await job.wait()).state == "done" and len(list(lab.folder.glob("file*"))) == TOGETHER
        yield Figure(f"checks for {TOGETHER} clean items that wait together", len(log.read_text()), "", at_most=8)


async def _beside_single_jobs():
    """Through the SDK, which spares the single jobs a process each."""
    mapped = await _seconds_an_item(BY_HAND)
    async with fresh_lab() as lab:
        migration, began = Migration(lab, BY_HAND), time.perf_counter()
        for item in migration.items:
            job = await lab.start(item, worktree=True, until="! grep -q '<<<' index")
            assert (await job.wait()).state == "done"
            await job.merge()
        single = (time.perf_counter() - began) / BY_HAND
    yield Figure(f"{BY_HAND} jobs, started and merged one by one: each", single, "s")
    yield Figure("  a map, over that", mapped / single, "times", at_most=1)


async def _growth():
    """In the same repository, since a job's worktree and first snapshot cost time by its files."""
    before, many, after = [await _seconds_an_item(count, ITEMS) for count in (ITEMS // 10, ITEMS, ITEMS // 10)]
    few = (before + after) / 2  # The machine's speed drifts.
    yield Figure(f"an item of {ITEMS // 10:,}", few, "s")
    yield Figure(f"  of {ITEMS:,}, over that", many / few, "times", at_most=1.2)
    yield Figure("  and the difference", many - few, "s")


async def _seconds_an_item(count, files=0):
    async with fresh_lab() as lab:
        migration, began = Migration(lab, count, files=files), time.perf_counter()
        await migration.run()
        seconds = time.perf_counter() - began
        assert await migration.violations() == []
        return seconds / count


async def _kills():
    async with fresh_lab() as lab:
        migration, chance = Migration(lab, ITEMS), random.Random(1)
        running, recoveries = asyncio.create_task(migration.run()), []
        for number in (10 + at * (ITEMS - 30) // KILLS for at in range(KILLS)):
            await until(lambda number=number: len(migration.begun) >= number or running.done(), timeout=600)
            await asyncio.sleep(chance.uniform(0, 0.5))
            recoveries.append(await _recovery(lab, migration))
        await running
        violations, marks = await migration.violations(), migration.marks
    yield Figure(f"{ITEMS:,} items: kills of the worker", len(recoveries), "")
    yield Figure("  jobs sent back for a conflict", sum(mark.endswith(".2") for mark in marks), "")
    yield Figure("  most worktrees at once, for 8 jobs", migration.most_folders, "")
    yield Figure(f"  violations {violations or ''}", len(violations), "", at_most=0)
    fifth = len(recoveries) // 5
    for until_what, seconds in zip(("the script's next step", "a new job"), zip(*recoveries, strict=True), strict=True):
        early, late = statistics.median(seconds[:fifth]), statistics.median(seconds[-fifth:])
        yield Figure(f"  from a kill to {until_what}: shortest", min(seconds), "s")
        yield Figure("    longest", max(seconds), "s")
        yield Figure("    median of the first fifth", early, "s")
        yield Figure("    of the last fifth, over that", late / early, "times", at_most=1.5)


async def _recovery(lab, migration):
    """Seconds until the script's next step is stored, and until a new job asks the model."""
    began = time.perf_counter()
    await lab.stack.kill("worker")
    steps, begun = await _steps_stored(lab, migration), len(migration.begun)

    async def has_stepped():
        return await _steps_stored(lab, migration) > steps

    async def seconds_until(condition):
        await until(condition, timeout=600)
        return time.perf_counter() - began

    return await asyncio.gather(
        seconds_until(has_stepped), seconds_until(lambda: len(migration.begun) > begun or begun == ITEMS)
    )


async def _steps_stored(lab, migration):
    session = await lab.outlast.live.caller.store.read(lambda tx: tx.sessions.get(migration.job.id))
    return session.notes.play.revision
