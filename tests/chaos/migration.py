"""A map whose every command leaves a mark, and of whose items a tenth conflict. Its judge uses only git and files."""

import asyncio
from collections import Counter
from contextlib import suppress

from outlast.clients.sdk import OutlastError
from tests.chaos.checker import ASKED_AGAIN, LOST, REPEATED, STUCK, TREE
from tests.support.scripts import as_answer, bash, prompt_of

_SETTLE = "sed -i '/^[<=>]\\{7\\}/d' index; sort -o index index"


class Migration:
    def __init__(self, lab, count, limit=8, files=0):
        """The repository begins with the files of the first so many items. They differ, or git would store one."""
        self._lab, self._limit, self._marks = lab, limit, lab.user_home / "marks"
        self.items = [f"item{number:05}" for number in range(count)]
        # In pairs, so that they do meet.
        self._conflicting = {item for number, item in enumerate(self.items) if number % 20 < 2}
        self.requests, self.begun, self.most_folders, self.job = 0, set(), 0, None
        lab.configure(permission={"external_directory": "allow"})
        self._at_first = {"index": ""} | {f"item{number:05}": f"file {number}\n" for number in range(files)}
        for name, text in self._at_first.items():
            lab.write(name, text)
        lab.commit_all()
        lab.model.script = self._script

    def _script(self, request):
        self._lab.model.requests.clear()
        item, rounds = prompt_of(request), len(request.contents("user"))
        self.requests += 1
        self.begun.add(item)
        self.most_folders = max(self.most_folders, len(self._folders()))
        if request.body["messages"][-1]["role"] == "tool":
            return as_answer("Done.", request)
        return as_answer(
            bash(f"echo {item}.{rounds} >>{self._marks}; {self.command(item) if rounds == 1 else _SETTLE}"), request
        )

    def command(self, item):
        return f"echo {item} >>{item}" + f"; echo {item} >>index; sort -o index index" * (item in self._conflicting)

    def _folders(self):
        """Those that git has on record, as other stories share the home."""
        return list((self._lab.folder / ".git/worktrees").glob("*"))

    async def run(self):
        check = f"git rev-parse HEAD >>{self._marks}; ! grep -q '<<<' index"
        self.job = await self._lab.map("{}", self.items, limit=self._limit, check=check)
        while True:
            with suppress(OutlastError):  # The database is having its fault.
                if (info := await self.job.info()).state != "running":
                    return info
            await asyncio.sleep(0.2)

    @property
    def marks(self):
        return self._marks.read_text().split()

    async def violations(self):
        lab, info = self._lab, await self.job.info()
        if info.state != "done":
            return [(STUCK, info.reason)]
        await self.job.merge()
        expected = (
            self._at_first
            | {item: f"{self._at_first.get(item, '')}{item}\n" for item in self.items}
            | {"index": "".join(f"{x}\n" for x in sorted(self._conflicting))}
        )
        found = [(REPEATED, mark) for mark, count in Counter(self.marks).items() if count > 1]
        if (files := {name: lab.read(name) for name in lab.git("ls-files").split()}) != expected:
            found.append((TREE, sorted(files.items() ^ expected.items())))
        if sorted(subjects := lab.git("log", "--format=%s").split()) != ["Begin", *self.items]:
            found.append((LOST, ("commits", len(subjects))))
        if (jobs := len(await lab.children(self.job))) != len(self.items):
            found.append((ASKED_AGAIN, ("jobs", jobs)))
        if left := [*lab.git("for-each-ref", "--format=%(refname)").split()[1:], *self._folders()]:
            found.append((TREE, ("left behind", left)))
        return found
