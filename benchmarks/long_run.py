"""Ten thousand steps with 20 KB of output each, in a window of 32,000 tokens."""

import os
import statistics

import psutil

from benchmarks.bench import Figure, database_bytes, fresh_lab, source_text, timed_job
from tests.support.scripts import asks_for_a_summary, call, tokens_in

STEPS, WINDOW, FILES = int(os.environ.get("STEPS", 10_000)), 32_000, 50
TENTH = STEPS // 10


async def measure():
    async with fresh_lab() as lab:
        lab.configure(limit={"context": WINDOW})
        for number in range(FILES):
            lab.write(f"{number}.py", source_text(20_000, number))
        worker, sizes, summaries, memory, stored = psutil.Process(lab.stack.state.worker), [], [], [], []

        def on_request(request):
            sizes.append(tokens_in(request))
            summaries.append(asks_for_a_summary(request))

        def line(number):
            if number % TENTH == 0:
                memory.append(worker.memory_info().rss / 2**20)
                stored.append(database_bytes(lab) / 1e6)
            return call("read", filePath=f"{number % FILES}.py")

        _, seconds = await timed_job(lab, line, STEPS, on_request)
        first, last = sum(seconds[:TENTH]), sum(seconds[-TENTH:])
        yield Figure("steps", len(seconds), "")
        yield Figure("summaries", sum(summaries), "")
        yield Figure("largest request, at 4 bytes a token", max(sizes), "tokens", at_most=WINDOW)
        yield Figure("a step: median", statistics.median(seconds) * 1000, "ms")
        yield Figure("time for the last tenth over the first", last / first, "times", at_most=1.2)
        yield Figure("worker's memory after the first tenth", memory[0], "MiB")
        yield Figure("  at the end, over that", memory[-1] / memory[0], "times", at_most=1.1)
        yield Figure("database at the end", stored[-1], "MB")
        yield Figure(
            "  growth in the last tenth over the second", _growth(stored, 9) / _growth(stored, 1), "times", 1.1
        )


def _growth(sizes, tenth):
    return sizes[tenth] - sizes[tenth - 1]
