"""A thousand faults under jobs with subagents, edits, commands, steers and approvals: half on each database."""

import asyncio
import os
import random
import sys
from collections import Counter

from benchmarks.bench import Figure, fresh_lab
from tests.chaos import checker
from tests.chaos.campaign import Campaign
from tests.chaos.harm import Harm
from tests.support import postgres

SEED, FAULTS = int(os.environ.get("SEED", 1)), int(os.environ.get("FAULTS", 1000))


async def _tell_progress(seed, campaign, harm):
    while await asyncio.sleep(60, True):
        counts = f"{harm.injected.total()} faults, {campaign.jobs} jobs"
        print(f"  seed {seed}: {counts}, violations: {campaign.violations or 0}", file=sys.stderr, flush=True)


async def _campaign(seed, database, opening):
    await opening.acquire()  # The SDK finds its database in this process's environment.
    async with fresh_lab(database) as lab:
        opening.release()
        campaign = Campaign(lab, seed, stories=6)
        harm = Harm(lab.stack, database, random.Random(seed), campaign.progress, long_stalls=0.1)
        telling = asyncio.create_task(_tell_progress(seed, campaign, harm))
        await campaign.run(lambda: harm.inject(FAULTS // 2), at_once=3)
        telling.cancel()
        if campaign.violations:
            print(*campaign.violations, lab.stack.log()[-20_000:], sep="\n", file=sys.stderr)
        return campaign, harm, lab.stack.points_reached()


async def measure():
    with postgres.Server() as database:
        opening = asyncio.Lock()
        both = await asyncio.gather(_campaign(SEED, None, opening), _campaign(SEED + 1, database, opening))
    campaigns, harms, points = zip(*both, strict=True)
    injected = sum((harm.injected for harm in harms), Counter())
    yield Figure("faults", injected.total(), "")
    for name, count in sorted(injected.items()):
        yield Figure(f"  {name}", count, "")
    yield Figure("named points that were reached", len(set().union(*points)), "")
    yield Figure("  of those, hit by a fault", len(set().union(*(harm.points_hit for harm in harms))), "")
    yield Figure("jobs", sum(campaign.jobs for campaign in campaigns), "")
    found = Counter(kind for campaign in campaigns for kind, _ in campaign.violations)
    for kind in checker.KINDS:
        yield Figure(kind, found[kind], "", at_most=0)
