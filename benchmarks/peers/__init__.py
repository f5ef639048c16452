"""outlast beside the floor and its peers: a step that reads 4 KB, `kill -9` during a command, and a shell step."""

import statistics
import time

from benchmarks.bench import Figure, fresh_lab
from benchmarks.peers import many
from benchmarks.peers.contenders import Ours, PydanticAi, default_temporal
from benchmarks.peers.steps import reading, running_commands
from tests.support.scripts import gated
from tests.support.waiting import until

KILLS, EARLY, LATE = 3, 10, 1000


async def measure():
    async with fresh_lab() as lab, default_temporal(lab) as default:
        ours, dbos = Ours(lab), PydanticAi(lab, "pydantic-ai on DBOS")
        tuned = PydanticAi(lab, "pydantic-ai on Temporal, tuned", lab.stack.state.address)
        async for figure in reading(lab, dbos, tuned, PydanticAi(lab, "pydantic-ai on Temporal, default", default)):
            yield figure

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
    for part in (running_commands, many.measure):
        async for figure in part():
            yield figure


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
