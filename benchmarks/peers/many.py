"""One `kill -9` halfway through a run of many jobs, while four are in a command. A peer is launched again at once."""

import time

from benchmarks.bench import Figure, fresh_lab
from benchmarks.peers.contenders import AT_ONCE, OpenCode, Ours, PydanticAi
from tests.support.scripts import gated
from tests.support.waiting import until

ITEMS = [f"item{number:02}" for number in range(40)]
CAUGHT = ITEMS[20 : 20 + AT_ONCE]


async def measure():
    for make in (
        Ours,
        OpenCode,
        lambda lab: PydanticAi(lab, "pydantic-ai on DBOS"),
        lambda lab: PydanticAi(lab, "pydantic-ai on Temporal", lab.stack.state.address),
    ):
        async with fresh_lab() as lab:
            async for figure in _killed_halfway(lab, make(lab)):
                yield figure


async def _killed_halfway(lab, contender):
    lab.write("README")
    lab.commit_all()
    marks, gate, requests = lab.write(lab.user_home / "marks"), lab.user_home / "go", []

    def line(step, item):
        requests.append(item)
        return (
            "Done." if step else contender.bash(f"echo {item} >>{marks}; {gated(gate) if item in CAUGHT else 'true'}")
        )

    async with contender.running(line, ITEMS):
        await until(lambda: set(CAUGHT) <= set(marks.read_text().split()), "half of them", timeout=900)
        began = time.perf_counter()
        await contender.crash()
        lab.write(gate)
        await until(lambda: ITEMS[20 + AT_ONCE] in requests, "a new job", timeout=900)
        seconds = time.perf_counter() - began
    ran, none = marks.read_text().split(), 0 if isinstance(contender, Ours) else None
    yield Figure(f"{contender.name}: of {len(ITEMS)} commands, never ran", len(set(ITEMS) - set(ran)), "", none)
    yield Figure("  ran twice", len(ran) - len(set(ran)), "", none)
    yield Figure("  model calls beyond two a job", len(requests) - 2 * len(ITEMS), "", none)
    yield Figure("  from the kill to a new job", seconds, "s")
