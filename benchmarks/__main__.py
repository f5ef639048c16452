import asyncio
import importlib
import sys

import psutil

from tests.support import waiting

NAMES = (
    "peers",
    "overheads",
    "steps",
    "profile",
    "scale",
    "recovery",
    "storage",
    "opening",
    "web",
    "team",
    "long_run",
    "playbooks",
    "waiting",
    "limits",
    "limits.durations",
    "chaos",
)
PARTS = ("peers.steps", "peers.many")


async def main(names):
    if unknown := set(names) - {*NAMES, *PARTS}:
        sys.exit(f"There is no benchmark {', '.join(unknown)}. There are: {', '.join(NAMES + PARTS)}.")
    missed = False
    for name in names:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"{name}: {module.__doc__}", flush=True)
        waiting.longest_pause = 0.2 if name == "chaos" else 0.03
        psutil.cpu_times_percent()
        async for figure in module.measure():
            print(figure, flush=True)
            missed |= figure.missed
        if (stolen := getattr(psutil.cpu_times_percent(), "steal", 0)) >= 2:
            print(f"  Other guests of this machine's host took {stolen:.0f}% of its CPU time.", flush=True)
    return int(missed)


sys.exit(asyncio.run(main(sys.argv[1:] or NAMES)))
