"""Faults under every kind of work, half on each database, some with losses of the whole machine. Then upgrades."""

import asyncio
import itertools
import os
import random
import re
import sys
import tempfile
import traceback
from collections import Counter
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.bench import Figure, fresh_lab
from outlast.workers.stack import launch
from outlast.workers.stack.state import read_state
from tests.chaos import checker, episodes, upgrade
from tests.chaos.campaign import Campaign
from tests.chaos.harm import Harm
from tests.chaos.patience import STUCK_SECONDS
from tests.support import forks, gitea, postgres, waiting

SEED, FAULTS = int(os.environ.get("SEED", 1)), int(os.environ.get("FAULTS", 3000))
UPGRADES = int(os.environ.get("UPGRADES", 4))
WITH_LOSSES = 0.38  # Then the four stacks take about equally long.


def _marked_points():
    """Those beside commits are named as the program runs, so they are known only once they have been reached."""
    root = Path(__file__).parents[1]
    sources = (path for layer in ("activities", "outlast", "workers") for path in (root / layer).rglob("*.py"))
    return {point for path in sources for point in re.findall(r'faults\.reach\("(.+?)"\)', path.read_text())}


class Tally:
    def __init__(self, folder):
        self.harms, self.campaigns, self.episodes = [], [], []
        self.points, self.first_kills = _marked_points(), {on: folder / str(on) for on in (False, True)}
        for of_a_database in self.first_kills.values():
            of_a_database.mkdir()

    @property
    def killed_at(self):
        """On how many of the two databases."""
        return Counter(path.name for folder in self.first_kills.values() for path in folder.iterdir())

    @property
    def injected(self):
        first = Counter({"kill at a named point": self.killed_at.total()})
        return sum((harm.injected for harm in self.harms), first)

    @property
    def spared(self):
        return sorted(self.points - self.killed_at.keys())

    @property
    def violations(self):
        return [found for part in (*self.campaigns, *self.episodes) for found in part.violations]

    async def tell_progress(self):
        told = 0
        while await asyncio.sleep(60, True):
            played = sum(part.played.total() for part in self.episodes)
            counts = (
                f"{self.injected.total()} faults, {sum(part.jobs for part in self.campaigns)} jobs, {played} episodes"
            )
            counts += f", no kill yet at {self.spared if len(self.spared) < 20 else len(self.spared)} points"
            if len(self.violations) > told:
                print(*self.violations, sep="\n", file=sys.stderr)
            print(f"  {counts}, {(told := len(self.violations))} violations", file=sys.stderr, flush=True)


async def _campaign(seed, on_postgres, loses_machine, forge, tally, opening):
    count = round(FAULTS / 2 * (WITH_LOSSES if loses_machine else 1 - WITH_LOSSES))
    with postgres.Server() if on_postgres else nullcontext() as database:
        await opening.acquire()  # The SDK finds its database in this process's environment.
        async with fresh_lab(database) as lab:
            opening.release()
            campaign = Campaign(lab, seed, stories=2)
            others = episodes.Episodes(lab, forge, episodes.BEARING_LOSS if loses_machine else episodes.ALL, seed)
            harm = Harm(lab.stack, database, random.Random(seed), partial(_last_progress, lab), 0.03, loses_machine)
            tally.harms.append(harm), tally.campaigns.append(campaign), tally.episodes.append(others)

            async def disturb():
                to_the_end.enter_context(lab.stack.killing_at_new_points(tally.first_kills[on_postgres]))
                await harm.inject(count)

            try:
                with ExitStack() as to_the_end:
                    await campaign.run(disturb, at_once=1, beside=others.until_the_end_of, losses=lambda: harm.losses)
                    # Other faults may have come before a point every time. With none, the episodes reach them all.
                    for episode in () if loses_machine else reversed(episodes.ALL):
                        if tally.spared:
                            await others.play(episode)
            except Exception:  # Or the errors of clearing up would hide it.
                print(traceback.format_exc(), lab.stack.log()[-20_000:], file=sys.stderr)
                raise
            if campaign.violations or others.violations:
                print(lab.stack.log()[-20_000:], file=sys.stderr)
            tally.points.update(lab.stack.points_reached())


def _last_progress(lab):
    """Of any job."""
    return max(lab.stack.last_reached("tool.recorded"), lab.stack.last_reached("model.committed"))


async def _up_by_other_hands(home, _progress):
    """A stack that the SDK started would get this process's environment, which has neither its database nor faults."""
    return await waiting.until(lambda: (state := read_state(home)) and state.is_up() and state, "the stack")


async def _upgrades():
    with tempfile.TemporaryDirectory(prefix="outlast-upgrade-") as scratch:
        (release := Path(scratch, "release")).mkdir()
        old = upgrade.install(upgrade.FIRST_RELEASE, release)
        for number in range(UPGRADES):
            (folder := Path(scratch, str(number))).mkdir()
            yield await upgrade.upgrade_midway(old, folder, SEED + number)


async def measure():
    with tempfile.TemporaryDirectory(prefix="outlast-kills-") as first_kills:
        async for figure in _measure(Tally(Path(first_kills))):
            yield figure


async def _measure(tally):
    opening, waiting.patience = asyncio.Lock(), STUCK_SECONDS
    telling = asyncio.create_task(tally.tell_progress())
    with (
        gitea.Server() as forge,
        forks.new_meeting_place(),  # Imports would take most of the time after a loss.
        patch.object(launch, "up", _up_by_other_hands),
    ):
        kinds = enumerate(itertools.product((False, True), repeat=2), SEED) if FAULTS else ()
        await asyncio.gather(*(_campaign(seed, *kind, forge, tally, opening) for seed, kind in kinds))
    telling.cancel()
    upgrades = [outcome async for outcome in _upgrades()] if UPGRADES else []
    violations = [*tally.violations, *(found for _, some in upgrades for found in some)]
    print(*violations, sep="\n", file=sys.stderr)
    print("  Killed at:", *sorted(tally.killed_at), file=sys.stderr)
    yield Figure("faults", tally.injected.total(), "")
    for name, count in sorted(tally.injected.items()):
        yield Figure(f"  {name}", count, "")
    yield Figure("named points", len(tally.points), "")
    yield Figure(f"  with no kill {tally.spared or ''}", len(tally.spared), "", at_most=0 if FAULTS else None)
    yield Figure("  with a kill on both databases", sum(count == 2 for count in tally.killed_at.values()), "")
    stalled = {point for harm in tally.harms for point, action in harm.hits if action == "STOP"}
    yield Figure("  with a stall too", len(stalled), "")
    yield Figure("jobs with subagents, steers and approvals", sum(campaign.jobs for campaign in tally.campaigns), "")
    for name, count in sorted(sum((part.played for part in tally.episodes), Counter()).items()):
        yield Figure(f"episodes: {name}", count, "")
    yield Figure(f"jobs under way in {len(upgrades)} upgrades", sum(count for count, _ in upgrades), "")
    found = Counter(kind for kind, _ in violations)
    for kind in checker.KINDS:
        yield Figure(kind, found[kind], "", at_most=0)
