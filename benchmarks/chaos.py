"""Faults under every kind of work, half on each database. Then losses of the whole machine, and upgrades in mid-job."""

import asyncio
import os
import random
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from benchmarks.bench import Figure, fresh_lab
from tests.chaos import checker, episodes, upgrade
from tests.chaos.campaign import Campaign
from tests.chaos.harm import Harm
from tests.chaos.patience import STUCK_SECONDS
from tests.support import forks, gitea, postgres, waiting

SEED, FAULTS = int(os.environ.get("SEED", 1)), int(os.environ.get("FAULTS", 3000))
UPGRADES = int(os.environ.get("UPGRADES", 10))
WITH_LOSSES = 0.2


class Tally:
    def __init__(self):
        self.harms, self.campaigns, self.episodes, self.points = [], [], [], set()

    @property
    def injected(self):
        return sum((harm.injected for harm in self.harms), Counter())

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
            if len(self.violations) > told:
                print(*self.violations, sep="\n", file=sys.stderr)
            print(f"  {counts}, {(told := len(self.violations))} violations", file=sys.stderr, flush=True)


async def _campaigns(seed, database, forge, tally, opening):
    for share, loses_machine in ((WITH_LOSSES, True), (1 - WITH_LOSSES, False)):
        await opening.acquire()  # The SDK finds its database in this process's environment.
        async with fresh_lab(database) as lab:
            opening.release()
            campaign = Campaign(lab, seed, stories=4)
            others = episodes.Episodes(lab, forge, episodes.BEARING_LOSS if loses_machine else episodes.ALL, seed)
            harm = Harm(lab.stack, database, random.Random(seed), campaign.progress, 0.05, loses_machine)
            tally.harms.append(harm), tally.campaigns.append(campaign), tally.episodes.append(others)
            try:
                await campaign.run(
                    lambda harm=harm, share=share: harm.inject(round(FAULTS * share / 2)),
                    at_once=1,
                    beside=others.until_the_end_of,
                    losses=lambda harm=harm: harm.losses,
                )
            except Exception:  # Or the errors of clearing up would hide it.
                print(traceback.format_exc(), lab.stack.log()[-20_000:], file=sys.stderr)
                raise
            if campaign.violations or others.violations:
                print(lab.stack.log()[-20_000:], file=sys.stderr)
            tally.points.update(lab.stack.points_reached())


async def _upgrades():
    with tempfile.TemporaryDirectory(prefix="outlast-upgrade-") as scratch:
        (release := Path(scratch, "release")).mkdir()
        old = upgrade.install(upgrade.FIRST_RELEASE, release)
        for number in range(UPGRADES):
            (folder := Path(scratch, str(number))).mkdir()
            yield await upgrade.upgrade_midway(old, folder, SEED + number)


async def measure():
    tally, opening, waiting.patience = Tally(), asyncio.Lock(), STUCK_SECONDS
    telling = asyncio.create_task(tally.tell_progress())
    with postgres.Server() as database, gitea.Server() as forge, forks.new_meeting_place() as meeting_place:
        forks.meeting_place = Path(meeting_place)  # A stack's imports would take most of the time after a loss.
        both = ((SEED, None), (SEED + 1, database))
        await asyncio.gather(*(_campaigns(seed, store, forge, tally, opening) for seed, store in both if FAULTS))
    telling.cancel()
    forks.meeting_place = None
    upgrades = [outcome async for outcome in _upgrades()] if UPGRADES else []
    violations = [*tally.violations, *(found for _, some in upgrades for found in some)]
    print(*violations, sep="\n", file=sys.stderr)
    yield Figure("faults", tally.injected.total(), "")
    for name, count in sorted(tally.injected.items()):
        yield Figure(f"  {name}", count, "")
    missed = tally.points - set().union(*(harm.points_hit for harm in tally.harms))
    yield Figure("named points that were reached", len(tally.points), "")
    yield Figure(f"  of those, never hit {sorted(missed) or ''}", len(missed), "", at_most=0)
    yield Figure("jobs with subagents, steers and approvals", sum(campaign.jobs for campaign in tally.campaigns), "")
    for name, count in sorted(sum((part.played for part in tally.episodes), Counter()).items()):
        yield Figure(f"episodes: {name}", count, "")
    yield Figure(f"jobs under way in {len(upgrades)} upgrades", sum(count for count, _ in upgrades), "")
    found = Counter(kind for kind, _ in violations)
    for kind in checker.KINDS:
        yield Figure(kind, found[kind], "", at_most=0)
