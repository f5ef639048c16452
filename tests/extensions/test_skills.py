"""Skills, slash commands, mentions, and learning."""

import re

import pytest

from outlast.clients.sdk import ConfigError, UsageError
from tests.support.lab import KEY
from tests.support.scripts import bash, call

pytestmark = pytest.mark.direct


def skills_offered(lab):
    tools = {tool["function"]["name"]: tool["function"] for tool in lab.model.requests[-1].body["tools"]}
    return re.findall(r"(?m)^- ([\w-]+): ", tools.get("skill", {}).get("description", ""))


def proposal(session, **changes):
    fields = {"name": "run-tests", "when": "Before: running the tests", "instructions": "Use `make check`, not pytest."}
    return call("propose_skill", **fields | {"sessions": [session]} | changes)


async def test_skills_are_found_in_every_folder_and_loaded_on_request(lab):
    places = {"a": ".opencode/skill", "b": ".claude/skills", "c": ".agents/skills", "hidden": ".outlast/skills"}
    for name, place in (places | {"own": lab.user_home / ".claude/skills"}).items():
        lab.write(
            f"{place}/{name}/SKILL.md", f"\ufeff---\r\nname: {name}\r\ndescription: Use when: x\r\n---\r\nDo {name}."
        )
    lab.write(".claude/skills/broken/SKILL.md", "---\nmetadata: [\n---\n")
    notes = lab.write(lab.user_home / ".claude/skills/own/notes.md", "More.")
    lab.configure(permission={"skill": {"hidden": "deny"}})
    own, read, hidden = await lab.results(
        call("skill", name="own"), call("read", filePath=str(notes)), call("skill", name="hidden")
    )

    assert sorted(skills_offered(lab)) == ["a", "b", "c", "own"]
    assert own == f"Do own.\n\nPaths in this skill start from {notes.parent}" and read == "1: More."
    assert "Permission denied" in hidden
    assert "broken/SKILL.md:3: the front matter is not valid YAML" in (await lab.cli("config", "check")).out


async def test_a_command_fills_in_its_arguments_and_they_stay_text(lab):
    template = 'Fix $1 as in $2. All: $ARGUMENTS\n!`echo "shell saw $1"`\nSee @notes.md.'
    lab.write(".claude/commands/git/fix.md", f"---\nagent: plan\nmodel: scripted/other\n---\n{template}")
    lab.write("notes.md", "The notes.")
    lab.script()
    arguments = "'$(touch a)' !`touch b` $1"
    with pytest.raises(ConfigError, match="runs shell commands when /git/fix is used"):
        await lab.start(arguments, command="git/fix")
    assert (await lab.cli("run", "--trust", "--command", "git/fix", arguments)).code == 0

    request = lab.model.requests[0]
    assert request.contents("user")[0].startswith(
        f"Fix $(touch a) as in !`touch b` $1. All: {arguments}\nshell saw $(touch a)\n"
    )
    assert request.contents("user")[0].endswith("The notes.") and (lab.read("a"), lab.read("b")) == (None, None)
    assert request.body["model"] == "other" and "Plan mode" in request.contents("system")[0]


async def test_a_command_from_the_configuration_and_one_that_is_not_there(lab):
    lab.configure(command={"review": {"template": "Review the diff."}, "dig": {"template": "Dig.", "agent": "explore"}})
    await lab.run(prompt="don't rush", command="review")
    await lab.run(prompt="", command="dig")
    review, dig = (request.contents("user")[0] for request in lab.model.requests)
    assert review == "Review the diff.\n\ndon't rush" and "subagent_type explore" in dig
    with pytest.raises(UsageError, match="There are: review, dig"):
        await lab.start(command="reveiw")


async def test_only_the_projects_own_text_files_are_attached_by_a_mention(lab):
    for name in ("src/a.py", ".env", "../outside", "mail.com"):
        lab.write(name, f"content of {name}")
    await lab.run(prompt="See @src/a.py, @.env, @../outside, @absent, @src and me@mail.com")
    assert re.findall(r"content of (\S+)", lab.model.requests[0].contents("user")[0]) == ["src/a.py"]


@pytest.fixture
async def past(lab):
    """Two sessions that stumble over the same thing."""
    await lab.run(bash("./pytest"))
    job = await lab.run(bash("./pytest"), "Stuck.", bash("echo make check"))
    await lab.finish(await lab.start("No: use make check.", session=job.id))
    return job.id


async def test_an_approved_skill_is_offered_to_the_next_session_and_can_be_rolled_back(lab, past):
    lab.script(call("past_sessions"), call("past_sessions", session=past), proposal(past))
    asked = await lab.cli("learn")
    overview, story = lab.told
    assert "The person then said: No: use make check." in overview and "Worked: bash echo make check" in overview
    assert re.search(rf"2 times, in ses_\w+, {past}: bash ./pytest", overview) and "[assistant] Stuck." in story
    assert asked.code == 3 and "+Use `make check`, not pytest." in asked.err and not (lab.folder / ".outlast").exists()

    (request,) = await lab.outlast.pending()
    await lab.outlast.approve(request.id)
    learning = await lab.finish(await lab.outlast.job(request.session_id))
    assert past in lab.read(".outlast/skills/run-tests/SKILL.md")
    assert (await lab.result(call("skill", name="run-tests"))).startswith("Use `make check`")
    assert skills_offered(lab) == ["run-tests"]
    stats = (await lab.cli("stats", "--json")).json
    assert stats["skills"]["run-tests"] == 1 and stats["tools"]["bash"]["failures"] >= 2 and stats["cost"] > 0

    await learning.undo()
    await lab.run()
    assert skills_offered(lab) == []


async def test_a_rejected_or_invalid_proposal_writes_nothing(lab, past):
    invalid = [
        proposal(past, name="../../escape"),
        proposal(past, instructions="x" * 10_001),
        proposal(past, instructions=f"Log in with {KEY}"),
        proposal(past, instructions="export API_KEY=abcdef0123456789"),
        proposal("ses_invented"),
        call("write", filePath=".outlast/skills/x/SKILL.md", content="x"),
    ]
    lab.script([*invalid, proposal(past)])
    job = await lab.start(agent="outlast-learn")
    await lab.outlast.reject((await lab.request(job)).id)
    await lab.finish(job)
    causes = [
        "name:",
        "instructions:",
        "credential",
        "credential",
        "not a finished session",
        "no tool named",
        "rejected",
    ]
    assert all(cause in told for cause, told in zip(causes, lab.told, strict=True))
    assert list(lab.folder.iterdir()) == []
