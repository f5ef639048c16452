"""The sizes and counts of docs/limits.md, each far past its limit and well below it, under caps on memory and time."""

import os
import tempfile
from pathlib import Path

from benchmarks.bench import Figure
from benchmarks.limits import capping, files, orders, playbooks, results, servers
from tests.support import forks
from tests.support.github.hub import GitHubHub
from tests.support.stack import Stack


async def measure():
    """`CASES=edit,image` runs only those whose names hold one of these words, and shows what each one took."""
    words = os.environ.get("CASES", "").split(",")
    cases = [case for module in (orders, files, results, playbooks, servers) for case in capping.cases_of(module)]
    outcomes = []
    with GitHubHub():  # Its first use installs a package, which no case should pay for.
        pass
    # A worker's imports take longer than most cases, so each is a fork.
    with (
        tempfile.TemporaryDirectory(prefix="outlast-bench-") as scratch,
        forks.new_meeting_place(),
        Stack(Path(scratch)) as stack,
    ):
        await stack.up()
        capping.cap_memory(worker := stack.state.worker)
        for name in (name for name in cases if any(word in name for word in words)):
            outcomes.append(outcome := await capping.tried(name, stack))
            if outcome.fault:
                print(f"  {name} fails: {outcome.fault}", flush=True)
            elif any(words):
                yield Figure(f"{name.partition('limits.')[2]}, {outcome.megabytes:.0f} MB", outcome.seconds, "s")
        of_the_worker = capping.peak_megabytes(worker)
    yield Figure("cases", len(outcomes), "")
    yield Figure("cases that fail", sum(bool(outcome.fault) for outcome in outcomes), "", 0)
    yield Figure("most CPU time of a case", max(outcome.seconds for outcome in outcomes), "s", capping.CPU_SECONDS)
    yield Figure("most memory of a case", max(outcome.megabytes for outcome in outcomes), "MB", capping.MEGABYTES)
    yield Figure("most memory of the stack's worker", of_the_worker, "MB", capping.MEGABYTES)
