"""Seeded sequences of jobs, a person's edits and our commands. `--sequences N` runs more of them."""

# ruff: noqa: T201 - a failure shows its story.

import subprocess
from collections import Counter
from random import Random

from outlast.clients.sdk import Outlast, OutlastError
from tests.sequences import inventory
from tests.sequences.moves import BEGINNING, GITCONFIG, Moves
from tests.support.lab import Lab
from tests.support.scripts import bash, call
from tests.support.stack import Machine

ROUNDS = 4


class Sequence:
    def __init__(self, lab, seed):
        self.lab, self.random = lab, Random(seed)
        self.outside, self.home = lab.folder.with_name("outside"), lab.stack.home
        self.moves = Moves(self.random, self.outside)
        self.share_of_worktrees = 0.8 if seed % 2 else 0.1
        self.jobs, self.tally = [], Counter()
        self.expected = None
        """The tracked files before the latest prompt, while nothing else has happened."""

    async def play(self):
        self.lab.write(self.lab.user_home / ".gitconfig", GITCONFIG)
        for name in "op":
            self.lab.write(self.outside / name, f"outside {name}")
        self.person(f"{BEGINNING}; touch -d 2001-01-01 {self.outside}/*", self.lab.folder)
        for _ in range(ROUNDS):
            await self.prompt()
            for _ in range(self.random.randint(2, 4)):
                job = self.jobs and (self.jobs[-1] if self.chance(0.8) else self.random.choice(self.jobs))
                if self.chance(0.3):
                    self.person(self.moves.line(2), self.folder_of(job if self.chance(0.5) else None))
                if job:
                    merges = [self.merge] * (0 if self.folder_of(job) == self.lab.folder else 10)
                    commands = [self.undo] * 6 + [self.redo, self.delete, self.gc, self.delete, self.merge, *merges]
                    await self.random.choice(commands)(job)

    def chance(self, share):
        return self.random.random() < share

    def folder_of(self, job):
        own = job and self.home / "worktrees" / job.id
        return own if own and own.exists() else self.lab.folder

    def person(self, line, folder):
        print(f"person, in {folder.name}: {line}")
        self.expected = None
        subprocess.run(["bash", "-c", line], cwd=folder, env=self.lab.environment, check=False, capture_output=True)

    async def prompt(self):
        earlier = self.jobs[-1] if self.jobs and self.chance(0.3) else None
        apart = not earlier and self.chance(self.share_of_worktrees)
        folder, steps = self.folder_of(earlier), []
        for _ in range(self.random.randint(1, 2)):
            steps.append(bash(self.moves.line(5)))
            if self.chance(0.3):
                name = self.moves.name()
                steps += [call("read", filePath=name), call("write", filePath=name, content=self.moves.content())]
        edit = self.moves.line(2) if self.chance(0.2) else ""
        tracked = inventory.tracked(folder)
        before = {path: item for path, item in inventory.state(folder).items() if path in tracked and item[1]}
        self.expected = None if apart else before
        print("prompt", f"to {earlier.id}" if earlier else "in a worktree" if apart else "in place")

        def reply(_request):
            if len(steps) == 1 and edit:
                self.person(edit, folder)
            print("agent:", steps[0].arguments if steps else "done")
            return steps.pop(0) if steps else "Done."

        self.lab.script(*[reply] * 100)
        where = {"session": earlier.id} if earlier else {"worktree": apart}
        job = await self.lab.finish(await self.lab.start(auto=True, direct=True, **where))
        self.jobs += [] if earlier else [job]

    async def undo(self, job):
        step = self.random.randint(1, (await job.info()).steps) if self.chance(0.2) else None
        expected = self.expected if job is self.jobs[-1] and step is None else None
        before = self.state()
        if restored := await self.command("undo", job.undo, step=step, partial=self.chance(0.4)):
            if expected and not restored.left:
                now = self.state()
                assert {path: now.get(path) for path in expected} == expected, "a tracked file is not back"
                self.tally["undos compared with the start"] += 1
            if self.chance(0.6):
                assert await self.command("redo", job.redo), "redo was refused right after undo"
                assert self.state() == before, "redo is not exact"
                self.tally["round trips"] += 1

    async def redo(self, job):
        await self.command("redo", job.redo, partial=self.chance(0.4))

    async def merge(self, job):
        await self.command("merge", job.merge)

    async def delete(self, job):
        force = self.chance(0.25)
        # With force, the person asks for the end of what only the job's worktree and branch have.
        folder = self.folder_of(job)
        given_up = inventory.of_worktree(folder) if force and folder != self.lab.folder else set()
        if await self.command("delete", job.delete, given_up, force=force):
            self.jobs.remove(job)

    async def gc(self, _job):
        await self.command("gc", self.lab.outlast.gc, older_than=0)

    async def command(self, name, run, given_up=frozenset(), **options):
        """Its result, or True if it has none, or None if it refused."""
        self.expected = None
        contents, state = self.contents(), self.state()
        try:
            result = await run(**options) or True
            print(name, getattr(run.__self__, "id", ""), options, "->", result)
        except OutlastError as error:
            result = None
            print(name, getattr(run.__self__, "id", ""), options, "refused:", error)
            assert self.state() == state, f"{name} refused, and changed files"
        self.tally[name if result else f"{name} refused"] += 1
        lost = contents.keys() - self.contents().keys() - given_up
        assert not lost, f"{name} destroyed the only copy of: {sorted(contents[digest] for digest in lost)}"
        return result

    def state(self):
        return inventory.state(self.lab.folder, self.outside, *self.home.glob("worktrees/*/"))

    def contents(self):
        kept = [*self.home.glob("worktrees/*/"), *self.home.glob("saved/*/*/*/"), self.home / "kept"]
        return inventory.contents(self.lab.folder, self.outside, *kept)


def pytest_generate_tests(metafunc):
    first, _, last = metafunc.config.getoption("--sequences").rpartition("-")
    metafunc.parametrize("seed", range(int(first or 1), int(last) + 1))


async def test_no_command_destroys_an_only_copy_and_redo_is_exact(seed, model, tmp_path, record_property):
    machine = Machine(tmp_path)
    async with Outlast.open(machine.home) as outlast:
        sequence = Sequence(Lab(machine, outlast, model, tmp_path), seed)
        await sequence.play()
    record_property("tally", dict(sequence.tally))
