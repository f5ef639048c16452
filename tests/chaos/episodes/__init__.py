"""Stories beyond one job. Each has a folder and a model of its own, and is judged by files, git and the forge.

Those of `BEARING_LOSS` change files only through tools, so they come out the same when the whole machine is lost.
"""

import asyncio
import itertools
import random
import traceback
from collections import Counter

from outlast.clients.demo.scripted import ScriptedModel
from tests.chaos import checker
from tests.chaos.episodes import changes, jobs, playbooks
from tests.chaos.patience import STUCK_SECONDS, Patient
from tests.support.lab import Lab

_EITHER_WAY = [
    jobs.waits,
    jobs.outage,
    jobs.plugin,
    jobs.abort,
    jobs.attended,
    jobs.schedule,
    jobs.schedule_added_and_removed,
    changes.undo_and_merge,
    changes.linked_file,
    changes.pushed_clone,
    playbooks.landing,
    playbooks.attempts,
]
BEARING_LOSS = [*_EITHER_WAY, playbooks.plain_pull_request]
ALL = [*_EITHER_WAY, playbooks.migration, playbooks.pull_request]


class Episodes:
    def __init__(self, lab, gitea, kinds, seed):
        self.played, self.violations = Counter(), []
        self._lab, self._gitea, self._numbers = lab, gitea, itertools.count()
        self._kinds = itertools.cycle(random.Random(seed).sample(kinds, len(kinds)))

    async def until_the_end_of(self, disturbing, at_once=1):
        async def one_after_another():
            while not disturbing.done():
                await self.play(next(self._kinds))

        await asyncio.gather(*(one_after_another() for _ in range(at_once)))

    async def play(self, episode):
        folder = self._lab.user_home / f"{episode.__name__}-{next(self._numbers)}"
        folder.mkdir()
        with ScriptedModel(lambda _: None) as model:
            try:
                async with asyncio.timeout(2 * STUCK_SECONDS):
                    found = await episode(Lab(self._lab.stack, Patient(self._lab.outlast), model, folder), self._gitea)
            except Exception:
                found = [(checker.STUCK, traceback.format_exc())]
        self.played[episode.__name__] += 1
        self.violations += [(kind, (folder.name, details)) for kind, details in found]
