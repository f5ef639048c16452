"""What a step costs in time and in history."""

from benchmarks import floor
from benchmarks.bench import Figure, fresh_lab, history_bytes, median_ms, timed_job, write_files_to_read
from tests.support.scripts import bash, call

STEPS, ROUNDS = 50, 3


async def measure():
    async with fresh_lab() as lab:
        write_files_to_read(lab, STEPS)

        def read(number):
            return call("read", filePath=f"{number}.txt")

        await timed_job(lab, read, 5)
        ours, least = [], []
        for _ in range(ROUNDS):  # In turns, so that both meet the same drift.
            least += await floor.step_seconds(lab.stack.state.address, STEPS)
            job, seconds = await timed_job(lab, read, STEPS)
            ours += seconds
        yield Figure("floor: two no-op activities", median_ms(least), "ms")
        yield Figure("a step that reads 4 KB", median_ms(ours), "ms")
        yield Figure("  over the floor", median_ms(ours) / median_ms(least), "times", at_most=1.8)
        yield Figure("history a step, reading 4 KB", await history_bytes(lab, job) / STEPS / 1000, "KB", at_most=3)

        job, seconds = await timed_job(lab, lambda number: bash(f"echo {number}"), STEPS)
        yield Figure("a step that runs echo", median_ms(seconds), "ms")
        job, _ = await timed_job(lab, lambda number: bash(f"yes {'가' * 300}{number} | head -c 1000000"), STEPS)
        yield Figure("history a step, printing 1 MB of Korean", await history_bytes(lab, job) / STEPS / 1000, "KB", 3)
