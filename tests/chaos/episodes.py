"""Stories beyond one job. Each has a folder and a model of its own, and is judged by files, git and the forge.

Those of `BEARING_LOSS` change files only through tools, so they come out the same when the whole machine is lost.
"""

import asyncio
import itertools
import random
import time
import traceback
from collections import Counter

from outlast.clients.demo.scripted import ScriptedModel
from tests.chaos import checker
from tests.chaos.migration import Migration
from tests.chaos.patience import Patient, post
from tests.support.gitea import GiteaHub
from tests.support.http import client_of
from tests.support.lab import Lab
from tests.support.owning import Owning
from tests.support.pull_story import story
from tests.support.scripts import as_answer, call, lines, prompt_of, refusal
from tests.support.waiting import until


def _append(mark, file="log"):
    return call("edit", filePath=file, oldString="end", newString=f"{mark}\nend")


def _differences(found, expected):
    return [] if found == expected else [(checker.TREE, (found, expected))]


async def migration(lab, _):
    await (work := Migration(lab, 8, limit=4)).run()
    return await work.violations()


async def waits(lab, _):
    """For a time, an event that is sent twice, a command, and a pending check."""
    lab.write("log", "end\n")
    timed = [call("wait", seconds=1), call("wait", event="news"), call("wait", command="test -e ready", every=0.3)]
    lab.script(*itertools.chain(*((_append(number), wait) for number, wait in enumerate(timed))), _append(3))
    job = await lab.start(until="test -e green || exit 75")
    for _ in range(2):
        await job.send("news", "It has come.", id="once")
    await until(lambda: "2" in lab.read("log"), "the third wait")
    lab.write("ready")
    await until(lambda: "3" in lab.read("log"), "the check")
    await asyncio.sleep(1)
    lab.write("green")
    await lab.finish(job)
    heard = sum("It has come." in text for text in lab.told)
    return _differences((lab.read("log"), heard), ("0\n1\n2\n3\nend\n", 1))


async def outage(lab, _):
    """The provider is down for longer than the quick retries last."""
    lab.configure(retries={"attempts": 3, "first_delay_seconds": 0.01, "patience_seconds": 3600})
    lab.write("log", "end\n")
    usual, began = lines(_append(0), _append(1)), []

    def script(request):
        began.extend([time.monotonic()] * (request.step == 1))
        is_down = request.step == 1 and (len(began) < 5 or time.monotonic() < began[0] + 2)
        return as_answer(refusal(503, "Overloaded.", **{"retry-after": "1"}), request) if is_down else usual(request)

    lab.model.script = script
    await lab.finish(await lab.start())
    return _differences(lab.read("log"), "0\n1\nend\n")


async def schedule(lab, _):
    """Every run is in a worktree, which goes again, since the job changes nothing."""
    lab.commit_all()
    lab.script()
    name, schedules = lab.folder.parent.name, lab.outlast.schedules

    def start(later):
        return later.run("go", **lab.usual_options, worktree=True)

    await schedules.add(name, start, every=3, replace=True)

    async def runs(condition):
        return condition(found := (await schedules.get(name)).runs) and found

    await until(lambda: runs(lambda found: len({run.session_id for run in found} - {None}) >= 3), "three runs")
    await schedules.pause(name)
    ended = await until(
        lambda: runs(lambda found: {run.state for run in found} <= {"done", "skipped", "missed"}), "ends"
    )
    await until(lambda: len(lab.git("worktree", "list").splitlines()) == 1, "the worktrees to go")
    jobs = [info.id for info in await lab.outlast.sessions() if info.title.startswith(f"{name}:")]
    await schedules.remove(name)
    twice = [moment for moment, count in Counter(run.time for run in ended).items() if count > 1]
    unlisted = set(jobs) - {run.session_id for run in ended} if len(ended) < 20 else ()
    return [(checker.REPEATED, found) for found in (*twice, *unlisted)]


async def undo_and_merge(lab, _):
    """Through the HTTP server, so that the faults fall on those commands themselves."""
    for name in ("changed", "removed"):
        lab.write(name, "end\n")
    lab.commit_all()
    patch = "*** Begin Patch\n*** Delete File: removed\n*** Add File: new/added\n+added\n*** End Patch"
    lab.script([_append(0, "changed"), call("apply_patch", patchText=patch)])
    job = await lab.finish(await lab.start(worktree=True))
    there, first = lab.folder / (await job.info()).directory, (await job.messages())[0].info.id
    before = {"changed": "end\n", "removed": "end\n"}
    after = {"changed": "0\nend\n", "new/added": "added\n"}
    lab.write("mine", "uncommitted\n")
    async with client_of(lab.outlast.status().server) as http:  # It keeps the environment that it was lent.
        await post(http, f"/session/{job.id}/revert", {"messageID": first})
        found = _differences(_files(there), before)
        await post(http, f"/session/{job.id}/unrevert")
        found += _differences(_files(there), after)
        await post(http, f"/session/{job.id}/merge")
    found += _differences(_files(lab.folder), after | {"mine": "uncommitted\n"})
    return found + _differences((lab.git("status", "--porcelain"), lab.git("branch")), ("?? mine\n", "* main\n"))


def _files(folder):
    return {name: text for name, text in checker.files_in(folder, but=".git").items() if text}


async def landing(lab, _):
    """A map and a subagent, each in worktrees that are set up."""
    lab.configure(worktree={"setup": "true"})
    for name in (names := ["a", "b", "c", "d"]):
        lab.write(name, "end\n")
    lab.commit_all()
    helper = call("task", description="d", prompt="d", subagent_type="general", isolation="worktree")
    lab.model.script = lambda r: lines([_append(0, prompt_of(r)), *[helper] * (prompt_of(r) == "c")])(r)
    job = await lab.map("{}", names[:3], limit=2, check="true")
    # Set-up whose outcome is unknown is for a person to try again.
    while (info := await lab.ended(job)).state != "done":
        assert "set-up failed" in info.reason, info.reason
        await job.resume()
    await job.merge()
    return _differences((_files(lab.folder), lab.git("branch")), (dict.fromkeys(names, "0\nend\n"), "* main\n"))


async def pull_request(lab, gitea):
    await story(Owning(lab, GiteaHub(gitea)), count=lambda requests: len({request.step for request in requests}))
    return []


async def plain_pull_request(lab, gitea):
    owning = Owning(lab, hub := GiteaHub(gitea))
    hub.push("main", {"log": "end\n"})
    lab.script(_append(0), "Done.", _append(1))
    await owning.opened(merge=True)
    hub.say(owning.number, "Once more.")
    await owning.says(1)
    hub.set_check(owning.head, "tests", "passed")
    await owning.rests("a review")
    await owning.looks_again()
    hub.review(owning.number, "approval")
    await lab.finish(owning.job)
    seen = owning.show("main", "show", "{}:log"), len(owning.said()), len(hub.pulls()), lab.git("branch")
    return _differences(seen, ("0\n1\nend\n", 1, 1, "* main\n"))


BEARING_LOSS = [waits, outage, schedule, undo_and_merge, landing, plain_pull_request]
ALL = [*BEARING_LOSS[:-1], migration, pull_request]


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
                found = await episode(Lab(self._lab.stack, Patient(self._lab.outlast), model, folder), self._gitea)
            except Exception:
                found = [(checker.STUCK, traceback.format_exc())]
        self.played[episode.__name__] += 1
        self.violations += [(kind, (folder.name, details)) for kind, details in found]
