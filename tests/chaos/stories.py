"""Seeded jobs. Every effect leaves a mark of its own in a file, so that one done twice can be counted."""

import itertools
import random
import time
from dataclasses import dataclass

from outlast.clients.demo.scripted import Call, Raw, Reply, events
from tests.support.scripts import bash, call, prompt_of

RULES = {
    "permission": {"bash": {"*": "allow", "printf *": "ask"}},
    "agent": {"general": {"permission": {"task": "allow"}}},
}
REFUSED = "refused"


class Story:
    """The calls of a lead and its subagents, each of whom has files of their own."""

    def __init__(self, seed):
        self._chance, self._numbers = random.Random(seed), itertools.count()
        self.roles = {}
        self._cast("lead", depth=0)

    def files(self):
        return {f"{role}.txt": "end\n" for role in self.roles}

    def _cast(self, role, depth):
        moves = [self._command, self._edit, self._patch, self._reads, self._approval, self._batch]
        steps = [move(role) for move in self._chance.sample(moves, 5 if depth == 0 else 2)]
        if depth == 0 or (depth == 1 and self._chance.random() < 0.3):
            helpers = [f"{role}-{number}" for number in range(self._chance.randint(1, 2))]
            tasks = [call("task", description=name, prompt=name, subagent_type="general") for name in helpers]
            steps.insert(self._chance.randrange(len(steps)), tasks)
            for name in helpers:
                self._cast(name, depth + 1)
        self.roles[role] = steps

    def _mark(self):
        return f"mark{next(self._numbers)}."

    def _command(self, role):
        first, last, pause = self._mark(), self._mark(), self._chance.choice([0, 0.1, 0.5])
        return [bash(f"echo {first} >>{role}.log; sleep {pause}; echo {last} >>{role}.log; echo {last}; exit 3")]

    def _edit(self, role):
        return [call("edit", filePath=f"{role}.txt", oldString="end", newString=f"{self._mark()}\nend")]

    def _patch(self, role):
        update = f"*** Update File: {role}.txt\n-end\n+{self._mark()}\n+end"
        text = f"*** Begin Patch\n{update}\n*** Add File: new/{role}.txt\n+{self._mark()}\n*** End Patch"
        return [call("apply_patch", patchText=text)]

    def _reads(self, role):
        return [call("read", filePath=f"{role}.txt"), call("read", filePath=f"{role}.txt", limit=1)]

    def _approval(self, role):
        return [bash(f"printf {self._chance.choice([self._mark(), self._mark(), REFUSED])} >>{role}.log")]

    def _batch(self, role):
        return [*self._edit(role), *self._command(role), call("write", filePath=f"{role}.md", content=self._mark())]


@dataclass(frozen=True)
class Exchange:
    messages: list
    reply: str
    """Unlike that of any other exchange."""


class Prompter:
    """The model's script for many jobs at once. A session's first prompt is its job's name and its role."""

    def __init__(self):
        self.stories, self.log = {}, {}
        self._numbers = itertools.count()

    def __call__(self, request):
        job, role = prompt_of(request).split()
        number, steps = next(self._numbers), self.stories[job].roles[role]
        self.log.setdefault(job, {}).setdefault(role, []).append(Exchange(request.body["messages"], f"Reply {number}."))
        calls = [_for_job(item, job) for item in steps[request.step]] if request.step < len(steps) else []
        return Raw(_slowly(events(Reply(f"Reply {number}.", calls)), pause=0.2 if number % 4 == 0 else 0))


def _for_job(item, job):
    return Call(
        item.name, item.arguments | ({"prompt": f"{job} {item.arguments['prompt']}"} if item.name == "task" else {})
    )


def _slowly(pieces, pause):
    """So that some faults fall in the middle of a stream."""
    yield next(pieces)
    time.sleep(pause)
    yield from pieces
