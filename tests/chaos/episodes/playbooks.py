"""Many jobs as one: maps, attempts and pull requests."""

from tests.chaos.episodes.common import append, differences, files
from tests.chaos.migration import Migration
from tests.support.gitea import GiteaHub
from tests.support.owning import Owning
from tests.support.pull_story import story
from tests.support.scripts import call, lines, prompt_of


async def migration(lab, _):
    await (work := Migration(lab, 8, limit=4)).run()
    return await work.violations()


async def landing(lab, _):
    """A map and a subagent, each in worktrees that are set up."""
    lab.configure(worktree={"setup": "true"})
    for name in (names := ["a", "b", "c", "d"]):
        lab.write(name, "end\n")
    lab.commit_all()
    helper = call("task", description="d", prompt="d", subagent_type="general", isolation="worktree")
    lab.model.script = lambda r: lines([append(0, prompt_of(r)), *[helper] * (prompt_of(r) == "c")])(r)
    job = await lab.map("{}", names[:3], limit=2, check="true")
    # Set-up whose outcome is unknown is for a person to try again.
    while (info := await lab.ended(job)).state != "done":
        assert "set-up failed" in info.reason, info.reason
        await job.resume()
    await job.merge()
    return differences((files(lab.folder), lab.git("branch")), (dict.fromkeys(names, "0\nend\n"), "* main\n"))


async def attempts(lab, _):
    lab.write("log", "end\n")
    lab.commit_all()
    lab.model.script = lambda r: lines(append(r.body["model"]) if prompt_of(r) == "go" else '{"winner": 2}')(r)
    job = await lab.finish(await lab.start(attempts=2, model="scripted/model", other_models=["scripted/other"]))
    await job.merge()
    return differences((files(lab.folder), lab.git("branch")), ({"log": "other\nend\n"}, "* main\n"))


async def pull_request(lab, gitea):
    await story(
        Owning(lab, GiteaHub(gitea)),
        count=lambda requests: len({request.step for request in requests}),
        is_killed_at_random=True,
    )
    return []


async def plain_pull_request(lab, gitea):
    owning = Owning(lab, hub := GiteaHub(gitea))
    hub.push("main", {"log": "end\n"})
    lab.script(append(0), "Done.", append(1))
    await owning.opened(merge=True)
    hub.say(owning.number, "Once more.")
    await owning.says(1)
    hub.set_check(owning.head, "tests", "passed")
    await owning.rests("a review")
    await owning.looks_again()
    hub.review(owning.number, "approval")
    await lab.finish(owning.job)
    seen = owning.show("main", "show", "{}:log"), len(owning.said()), len(hub.pulls()), lab.git("branch")
    return differences(seen, ("0\n1\nend\n", 1, 1, "* main\n"))
