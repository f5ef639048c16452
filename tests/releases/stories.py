"""The jobs that a release is frozen with. A story's name is its prompt, and that of its project's folder.

Add stories freely, but change none: the tests expect the same of every release that has one.
"""

from functools import partial
from pathlib import Path

from outlast.clients.demo.scripted import Raw
from tests.support.lab import KEY
from tests.support.scripts import Held, bash, call, cast, gated, task
from tests.support.waiting import until

PROVIDERS = {
    "anthropic": "anthropic/claude-sonnet-4-5",
    "responses": "openai/gpt-5.1-codex",
    "gemini": "google/gemini-2.5-pro",
}
PERMISSION = {"bash": {"mkdir *": "ask"}}
_STREAMS = Path(__file__).with_name("streams")
_EDIT = call("edit", filePath="notes.txt", oldString="before", newString="after")
_PLAYBOOK = """
await land(await agent("landed", worktree=True))
second = await agent("not_landed", worktree=True)
await sh("echo once >>effects")
word = await wait_for("go")
await land(second, check="test -e effects")
word
"""


async def begin(site):
    """Bring each job to the point at which it is frozen, and return them by name."""
    provider = {"options": {"baseURL": site.model.url, "apiKey": KEY}}
    site.configure(permission=PERMISSION, provider=dict.fromkeys(("anthropic", "openai", "google"), provider))
    jobs = {name: await _answered_by(site, name) for name in PROVIDERS}

    subagent_asks, worktree_asks = Held("Too late."), Held("Too late.")
    site.model.script = cast(
        undone=[_EDIT, bash("echo made >made.txt")],
        approval=[bash("mkdir approved")],
        repository=[_EDIT, bash("mkdir approved")],
        delegation=[task("subagent")],
        subagent=[bash("echo once >>effects"), subagent_asks],
        worktree=[_EDIT, worktree_asks],
        sleeping=[call("wait", event="go")],
        landed=[_EDIT],
        not_landed=[call("write", filePath="second.txt", content="second\n")],
        command_lost=[bash("echo Begun.; echo once >>effects; sleep 600", timeout=600_000)],
        command_ended=[bash(f"echo once >>effects; {gated()}; echo Ended.; exit 7", timeout=600_000)],
    )
    for name in ("undone", "approval", "delegation", "command_lost", "command_ended", "sleeping"):
        jobs[name] = await site.start(name, directory=_project(site, name))
    jobs["worktree"] = await site.start("worktree", directory=_project(site, "worktree"), worktree=True)
    jobs["repository"] = await site.start("repository", directory=None, repo=str(_project(site, "repository")))
    jobs["playbook"] = await site.play(_PLAYBOOK, directory=_project(site, "playbook"))
    await _add_a_paused_schedule(site)

    await (await site.finish(jobs["undone"])).undo()
    await site.request(jobs["approval"])
    await site.request(jobs["repository"])
    await until(lambda: subagent_asks.asked and worktree_asks.asked, "two model calls in flight")
    (jobs["subagent"],) = await site.children(jobs["delegation"])
    await jobs["delegation"].follow_up("And then this.")
    for name in ("command_lost", "command_ended"):
        await site.appears(site.project(name) / "effects")
    for name in ("sleeping", "playbook"):
        await until(partial(_waits_for_its_event, jobs[name]), f"{name} to wait")
    return jobs | {(await job.info()).title: job for job in await site.children(jobs["playbook"])}


async def _waits_for_its_event(job):
    return "Waiting for the event" in (await job.info()).reason


async def _add_a_paused_schedule(site):
    """Or it would have runs to make up for, whenever it is thawed."""
    options = site.usual_options | {"directory": _project(site, "scheduled")}
    await site.outlast.schedules.add("nightly", lambda later: later.run("scheduled", **options), cron="0 3 * * *")
    await site.outlast.schedules.pause("nightly")


async def end_commands(site):
    """With no worker running, one command comes to its end, and the other dies with its keeper as in a reboot."""

    def unended():
        return [mark for mark in site.machine.home.glob("calls/*/started") if not mark.with_name("exit").exists()]

    (site.project("command_ended") / "go").touch()
    await until(lambda: len(unended()) == 1, "one command to end")
    commands = site.machine.commands()
    (keeper,) = {process.parent() for process in commands} - set(commands)
    assert keeper.pid == int(unended()[0].read_text())
    for process in (keeper, *commands):
        process.kill()


async def _answered_by(site, provider):
    """A signed thought with a call, and then the answer."""
    replies = [Raw([(_STREAMS / f"{provider}-{turn}.sse").read_bytes().decode()]) for turn in ("call", "answer")]
    site.model.script = lambda _: replies.pop(0)
    return await site.finish(await site.start(provider, model=PROVIDERS[provider]))


def _project(site, story):
    folder = site.write(site.project(story) / "notes.txt", "before\n").parent
    site.git("init", "--quiet", "--initial-branch=main", "--template=", cwd=folder)
    site.git("add", "--all", cwd=folder)
    site.git("commit", "--quiet", "--message", "Begin", cwd=folder)
    return folder
