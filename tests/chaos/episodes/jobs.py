"""Jobs that wait, call a plugin, are attended or aborted, or start by the clock."""

import asyncio
import itertools
import time
from collections import Counter

from outlast.clients.sdk import Budget
from tests.chaos import checker
from tests.chaos.episodes.common import append, differences, server_of
from tests.chaos.patience import patiently, post
from tests.support.scripts import as_answer, bash, call, lines, refusal
from tests.support.waiting import until

_CHARGING = """
from outlast.plugins import Context, Plugin
plugin = Plugin("charging")
@plugin.tool()
async def charge(mark: str, context: Context) -> str:
    with open(context.directory / "charges", "a") as file:
        file.write(mark)
    return "Charged."
"""


async def waits(lab, _):
    """For a time, an event that is sent twice, a command, and a pending check."""
    lab.write("log", "end\n")
    timed = [call("wait", seconds=1), call("wait", event="news"), call("wait", command="test -e ready", every=0.3)]
    lab.script(*itertools.chain(*((append(number), wait) for number, wait in enumerate(timed))), append(3))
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
    return differences((lab.read("log"), heard), ("0\n1\n2\n3\nend\n", 1))


async def outage(lab, _):
    """The provider is down for longer than the quick retries last."""
    lab.configure(retries={"attempts": 3, "first_delay_seconds": 0.01, "patience_seconds": 3600})
    lab.write("log", "end\n")
    usual, began = lines(append(0), append(1)), []

    def script(request):
        began.extend([time.monotonic()] * (request.step == 1))
        is_down = request.step == 1 and (len(began) < 5 or time.monotonic() < began[0] + 2)
        return as_answer(refusal(503, "Overloaded.", **{"retry-after": "1"}), request) if is_down else usual(request)

    lab.model.script = script
    await lab.finish(await lab.start())
    return differences(lab.read("log"), "0\n1\nend\n")


async def plugin(lab, _):
    """A call that was cut off may have had no effect, if the model is told so."""
    lab.write(lab.user_home / ".config/outlast/plugins/charging.py", _CHARGING)
    told, charges = await lab.results(*(call("charge", mark=mark) for mark in "abc")), lab.read("charges") or ""
    repeated = [(checker.REPEATED, mark) for mark in "abc" if charges.count(mark) > 1]
    results = zip("abc", told, strict=True)
    lost = [text for mark, text in results if "unknown" not in text and (text, mark in charges) != ("Charged.", True)]
    return repeated + [(checker.LOST, text) for text in lost]


async def abort(lab, _):
    lab.model.script = lambda request: as_answer(bash("echo yes >began; sleep 3000", timeout=3_000_000), request)
    job = await lab.start()
    await lab.appears("began")
    await patiently(job.abort)
    return differences((await job.info()).state, "aborted") + checker.left_behind(lab.folder)


async def attended(lab, _):
    """A person answers a question, raises a budget, sends an event, and at last deletes the job."""
    lab.write("log", "end\n")
    lab.script(call("question", questions=[{"question": "Which?"}]), append(0), call("wait", event="news"), append(1))
    job = await lab.start(budget=Budget(steps=2))
    async with await server_of(lab) as http:
        await post(http, f"/question/{(await lab.request(job)).id}/reply", {"answers": [["This one."]]})
        await lab.reaches(job, "suspended")
        await post(http, f"/session/{job.id}/resume", {"budget": {"steps": 9}})
        await post(http, f"/session/{job.id}/event", {"name": "news", "text": "It has come.", "id": "once"})
        await lab.finish(job)
        await post(http, f"/session/{job.id}", method="DELETE")
    heard = [sum(words in text for text in lab.told) for words in ("This one.", "It has come.")]
    is_kept = job.id in {info.id for info in await lab.outlast.sessions()}
    return differences((lab.read("log"), heard, is_kept), ("0\n1\nend\n", [1, 1], False))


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


async def schedule_added_and_removed(lab, _):
    name = lab.folder.parent.name
    order = {"name": name, "cron": "0 0 29 2 *", "replace": True, "job": {"prompt": "go", "directory": str(lab.folder)}}

    async def count():
        return sum(info.name == name for info in await lab.outlast.schedules.list())

    async with await server_of(lab) as http:
        await post(http, "/outlast/schedules", order)
        added = await count()
        for verb in ("pause", "resume", "renew"):
            await post(http, f"/outlast/schedules/{name}/{verb}")
        await post(http, f"/outlast/schedules/{name}", method="DELETE")
    return differences((added, await count()), (1, 0))
