"""outlast beside the floor and its peers: a step that reads 4 KB, and `kill -9` during a command."""

import statistics
import time

from benchmarks import floor
from benchmarks.bench import Figure, fresh_lab, gaps, median_ms, write_files_to_read
from benchmarks.peers.contenders import OpenCode, Ours, PydanticAi, default_temporal
from tests.support.scripts import gated
from tests.support.waiting import until

STEPS, ROUNDS, KILLS, EARLY, LATE = 50, 5, 3, 10, 1000


async def measure():
    async with fresh_lab() as lab, default_temporal(lab) as default:
        write_files_to_read(lab, STEPS)
        lab.commit_all()
        ours, dbos, opencode = Ours(lab), PydanticAi(lab, "pydantic-ai on DBOS"), OpenCode(lab)
        on_temporal = [
            PydanticAi(lab, "pydantic-ai on Temporal, tuned", lab.stack.state.address),
            PydanticAi(lab, "pydantic-ai on Temporal, default", default),
        ]
        await _step_seconds(ours)  # Each of the others starts cold, and a median leaves that out.
        least, seconds = [], {contender: [] for contender in (ours, dbos, opencode, *on_temporal)}
        for _ in range(ROUNDS):  # In turns, so that all meet the same drift.
            least += await floor.step_seconds(lab.stack.state.address, STEPS)
            for contender, samples in seconds.items():
                samples += await _step_seconds(contender)
        yield Figure("step: the floor, two no-op activities", median_ms(least), "ms")
        for contender, samples in seconds.items():
            yield Figure(f"step: {contender.name}", median_ms(samples), "ms")
        yield Figure("  outlast over the floor", median_ms(seconds[ours]) / median_ms(least), "times", at_most=1.6)
        yield Figure("  outlast over OpenCode", median_ms(seconds[ours]) / median_ms(seconds[opencode]), "times", 1)

        recoveries = {contender: await _recoveries(lab, contender) for contender in (dbos, ours)}
        for step in (EARLY, LATE):
            medians = {contender: statistics.median(found[step]) for contender, (found, _) in recoveries.items()}
            yield Figure(f"recovery at step {step:,}: {dbos.name}", medians[dbos], "s")
            yield Figure(f"recovery at step {step:,}: outlast", medians[ours], "s", at_most=3)
            yield Figure("  outlast over DBOS", medians[ours] / medians[dbos], "times", at_most=1)
        for contender, (_, twice) in recoveries.items():
            yield Figure(
                f"of {2 * KILLS} commands, ran twice: {contender.name}", twice, "", 0 if contender is ours else None
            )


async def _step_seconds(contender):
    moments = []

    def line(step):
        moments.append(time.perf_counter())
        return contender.read(f"{step}.txt") if step < STEPS else "Done."

    async with contender.running(line):
        pass
    assert len(moments) == STEPS + 1 and f"file {STEPS - 1:04}" in contender.last_result()
    return gaps(moments)


async def _recoveries(lab, contender):
    """From the kill to the next request. The command may finish at once, and a peer is relaunched at once."""
    asked, tag = {}, type(contender).__name__
    steps = [step for first in (EARLY, LATE) for step in range(first, first + KILLS)]
    lab.write("small.txt", "A line.\n")

    def line(step):
        asked.setdefault(step, time.perf_counter())
        if step in steps:
            return contender.bash(f"echo x >>{tag}-{step}; {gated(f'{tag}-{step}.go')}")
        return contender.read("small.txt") if step < steps[-1] else "Done."

    seconds = []
    async with contender.running(line):
        for step in steps:
            await until(lambda step=step: lab.read(f"{tag}-{step}"), f"step {step}", timeout=1800)
            began = time.perf_counter()
            await contender.crash()
            lab.write(f"{tag}-{step}.go")
            await until(lambda step=step: step + 1 in asked, "the next request", timeout=600)
            seconds.append(asked[step + 1] - began)
    twice = sum(lab.read(f"{tag}-{step}") != "x\n" for step in steps)
    return {EARLY: seconds[:KILLS], LATE: seconds[KILLS:]}, twice
