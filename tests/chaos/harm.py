"""The faults. Each ends with all that it stalled going on again; what it killed is the supervisor's to restart."""

import asyncio
import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress

import psutil

from outlast.activities.keeper import processes
from outlast.workers.stack.state import STACK_VARIABLE
from tests.support.stack import is_alive
from tests.support.waiting import until

# Longer than the heartbeat's timeout, so that Temporal starts a second attempt beside the first.
PAST_THE_TIMEOUT = 12
_PATIENCE_AT_A_POINT = 5
_OTHER_POINTS = 8


class Harm:
    def __init__(self, stack, postgres, chance, progress, long_stalls, loses_machine=False):
        self.injected, self.hits = Counter(), Counter()
        self._stack, self._postgres, self._chance, self._progress = stack, postgres, chance, progress
        self._long_stalls, self._loses_machine, self.losses = long_stalls, loses_machine, 0

    async def inject(self, count):
        await asyncio.gather(self._at_random_times(count), self._at_named_points(count))

    async def _at_random_times(self, count):
        faults = {
            ("kill", "worker"): 8,
            ("kill", "temporal"): 3,
            ("kill", "server"): 2,
            ("stall", "worker"): 3,
            ("stall", "temporal"): 2,
            ("stall", "server"): 1,
            ("stall", "database"): 2,
            ("kill", "database"): 3 if self._postgres else 0,
            ("kill", "machine"): 8 if self._loses_machine else 0,
        }
        while self.injected.total() < count:
            if self._chance.random() < 0.8:  # The others fall on a recovery that is under way.
                await self._some_progress()
            await asyncio.sleep(self._chance.uniform(0, 1))
            ((action, part),) = self._chance.choices(list(faults), list(faults.values()))
            with suppress(psutil.NoSuchProcess):
                await (self._kill if action == "kill" else self._stall)(part)
                self.injected[f"{action} {part}"] += 1

    async def _at_named_points(self, count):
        """Several are armed at once, since most are seldom reached. In half of the rounds, only the least hit are."""
        while self.injected.total() < count:
            await self._some_progress()
            points, action = self._stack.points_reached(), self._chance.choice(["KILL", "KILL", "KILL", "STOP"])
            points = self._chance.sample(points, len(points))
            least_hit = sorted(points, key=lambda point: self.hits[point, action])[: len(points) // 2]
            await self._at(sorted({*least_hit, *points[: self._chance.choice([0, _OTHER_POINTS])]}), action)

    async def _at(self, points, action):
        for point in points:
            self._stack.arm(point, action)
        deadline = time.monotonic() + _PATIENCE_AT_A_POINT
        await until(lambda: any(map(self._stack.fired, points)) or time.monotonic() > deadline)
        for point in points:
            self._stack.disarm(point)
        if fired := list(filter(self._stack.fired, points)):
            self.injected[f"{'kill' if action == 'KILL' else 'stall'} at a named point"] += 1
            self.hits.update((point, action) for point in fired)
            if action == "STOP":
                await asyncio.sleep(self._stall_seconds())
                _resume(filter(None, map(self._stack.state.process, self._stack.state.pids)))

    async def _some_progress(self):
        """Or a while with none: a job that is stuck is for the campaign to report."""
        before, deadline = self._progress(), time.monotonic() + 20
        await until(lambda: self._progress() > before or time.monotonic() > deadline)

    def _stall_seconds(self):
        return PAST_THE_TIMEOUT if self._chance.random() < self._long_stalls else self._chance.uniform(0.2, 1.5)

    def _processes(self, part):
        if part == "database":
            return [(server := psutil.Process(self._postgres.pid)), *server.children()]
        state = self._stack.state
        if process := state.process(getattr(state, part)):
            return [process]
        raise psutil.NoSuchProcess(0)

    async def _lose_machine(self):
        """All its processes stop before any dies, so that none sees another go. The disk's cache is not lost."""
        self.losses += 1
        frozen = set()
        while new := self._all_processes() - frozen:
            for process in new:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            frozen |= new
        if self._postgres:
            self._postgres.crash()
        for process in frozen:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        await until(lambda: not any(is_alive(process.pid) for process in frozen), "all to die")
        if self._postgres:
            await asyncio.to_thread(self._postgres.start)
        await until(self._starts, "the stack")
        self.losses += 1  # Whatever was under way at any time in between has met it.

    async def _starts(self):
        """Unless a fault at a named point ends the worker just then."""
        return (await self._stack.cli("up")).code == 0

    def _all_processes(self):
        found = {*processes.marked(STACK_VARIABLE, [self._stack.state.id]), *self._stack.commands()}
        for process in list(found):
            with suppress(psutil.NoSuchProcess):
                found.update(process.children(recursive=True))
        return found

    async def _kill(self, part):
        if part == "machine":
            await self._lose_machine()
        elif part == "database":
            await asyncio.to_thread(self._postgres.crash)
            await asyncio.to_thread(self._postgres.start)
        else:
            self._processes(part)[0].kill()

    async def _stall(self, part):
        seconds = self._stall_seconds()
        if part == "database" and not self._postgres:
            await asyncio.to_thread(_hold_the_lock, self._stack.home / "outlast.db", seconds)
            return
        stalled = self._processes(part)
        try:
            for process in stalled:
                process.suspend()
            await asyncio.sleep(seconds)
        finally:
            _resume(stalled)


def _resume(stalled):
    for process in stalled:
        with suppress(psutil.NoSuchProcess):
            process.resume()


def _hold_the_lock(path, seconds):
    with closing(sqlite3.connect(path, timeout=90, isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        time.sleep(seconds)
