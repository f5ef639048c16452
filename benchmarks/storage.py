"""What two hundred steps store, and what snapshots cost in a large repository."""

import statistics
import time

from benchmarks.bench import Figure, database_bytes, fresh_lab, history_bytes, median_ms, source_text, timed_job
from outlast.base.home import Home
from outlast.workspaces.snapshots import Archive
from tests.support.scripts import bash, call

STEPS, FILES, ROUNDS = 200, 50_000, 20


async def measure():
    async with fresh_lab() as lab:
        for number in range(STEPS + 1):
            lab.write(f"{number}.py", source_text(4000, number))
        job, _ = await timed_job(lab, lambda number: call("read", filePath=f"{number}.py"), STEPS)
        database, history = database_bytes(lab) / 1e6, await history_bytes(lab, job) / 1e6
        yield Figure("200 steps of 4 KB: database", database, "MB")
        yield Figure("  with the history", database + history, "MB", at_most=1.9)

        for number in range(FILES):
            lab.write(f"src/{number // 50}/{number}.py", f"value = {number}\n")
        lab.commit_all()
        await timed_job(lab, lambda number: call("read", filePath=f"{number}.py"), ROUNDS)
        taken = Archive(Home.open(lab.stack.home), lab.folder).folder.exists()
        yield Figure("50,000 files: snapshot stores made by steps that read", int(taken), "", at_most=0)
        status = statistics.median(_seconds(lambda: lab.git("status", "--porcelain")) for _ in range(ROUNDS)) * 1000
        yield Figure("git status", status, "ms")

        lines = {
            "write": lambda number: call("write", filePath=f"src/0/new{number}.py", content=str(time.time())),
            "a command": lambda number: bash(f"echo {time.time()} >src/0/0.py"),
        }
        for name, line in lines.items():
            steps = {}
            for snapshot in (True, False):
                lab.configure(snapshot=snapshot)
                steps[snapshot] = (await timed_job(lab, line, ROUNDS))[1]
            cost = median_ms(steps[True]) - median_ms(steps[False])
            yield Figure(f"snapshots around {name} that changes one file", cost, "ms")
            yield Figure("  over git status", cost / status, "times", at_most=2 if name == "write" else None)
        yield Figure("the first command's snapshot, of every file", steps[True][0], "s")


def _seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
