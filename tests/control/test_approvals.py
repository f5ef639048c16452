"""Calls that wait for a person."""

import asyncio
import json

import pytest

from outlast.clients.demo.scripted import Raw, ScriptedModel
from outlast.clients.sdk import UsageError
from tests.support.scripts import bash, call, task
from tests.support.stack import OUTLAST
from tests.support.waiting import until

ASKING = {"bash": {"*": "ask", "rm *": "deny"}}


@pytest.mark.slow
async def test_a_grandchilds_request_survives_down_and_up_and_is_approved_with_temporals_cli(lab):
    lab.configure(permission=ASKING, agent={"general": {"permission": {"task": "allow"}}})
    lab.script(go=[task("child")], child=[task("grandchild")], grandchild=[bash("echo x >>f")])
    headless = await lab.cli("run", "go")
    (listed,) = (await lab.cli("pending", "--json")).json
    job = await lab.outlast.job(listed["rootID"])
    assert headless.code == 3 and f"outlast approve {listed['id']}" in headless.err
    assert listed["sessionID"] not in (job.id, (await lab.children(job))[0].id)

    await lab.stack.down()
    await lab.stack.up()
    answer = await lab.stack.temporal_cli("workflow", "query", "-w", job.id, "--name", "status", "--output", "json")
    (status,) = answer.json["queryResult"]
    assert (status["state"], status["pending"][0]["id"], lab.read("f")) == ("waiting", listed["id"], None)
    assert not (await (await lab.stack.workflow(listed["sessionID"])).describe()).raw_description.pending_activities

    approve = ["workflow", "signal", "-w", job.id, "--name", "approve", "--input", json.dumps(listed["id"])]
    await lab.stack.temporal_cli(*approve)
    await lab.finish(job)
    assert lab.read("f") == "x\n" and await lab.outlast.pending() == []


@pytest.mark.direct
async def test_auto_allows_what_would_ask_at_any_depth_and_a_deny_still_holds(lab):
    lab.configure(permission=ASKING)
    lab.script(go=[task("child")], child=[[bash("echo x >>f"), bash("rm f")]])
    await lab.finish(await lab.start(auto=True))
    assert lab.read("f") == "x\n"
    assert 'The rule bash "rm *"' in lab.requests_of("child")[-1].contents("tool")[1]


async def test_a_call_that_is_denied_has_its_title(lab):
    lab.configure(permission={"grep": {"needle": "deny"}, "bash": {"rm *": "deny"}})
    job = await lab.run([call("grep", pattern="needle"), bash("rm f")])
    states = [part.state for message in await job.messages() for part in message.calls]
    assert [(state.status, state.title) for state in states] == [("error", "needle"), ("error", "rm f")]


async def test_once_asks_again_and_always_is_stored_for_the_project(lab):
    lab.configure(permission=ASKING)
    lab.script(bash("touch a"), bash("touch b"), bash("touch c"))
    job = await lab.start()
    await lab.outlast.approve((await lab.request(job)).id)
    assert (await lab.cli("approve", (await lab.request(job)).id, "--always")).code == 0
    await lab.finish(job)
    await lab.stack.kill("worker")
    await lab.run(bash("touch d"))
    assert sorted(path.name for path in lab.folder.iterdir()) == list("abcd")

    assert (await lab.cli("approvals", "--forget")).out == "bash touch *\n"
    assert (await lab.request(await lab.start())).title == "bash: touch d"


async def test_a_rejection_and_its_message_reach_the_model_and_cannot_be_reversed(lab):
    lab.configure(permission=ASKING)
    lab.script(bash("touch a"))
    job = await lab.start()
    request = await lab.request(job)
    assert (await lab.cli("reject", request.id, "use", "make")).code == 0
    await lab.finish(job)
    assert lab.told == ["Error: The person rejected this call. They say: use make"] and lab.read("a") is None
    with pytest.raises(UsageError, match="no longer pending"):
        await lab.outlast.approve(request.id)


async def test_a_signal_with_no_id_decides_only_if_there_is_one_request(lab):
    lab.configure(permission=ASKING)
    lab.script(go=[[task("a"), task("b")]], a=[bash("touch a")], b=[bash("touch b")])
    job = await lab.start()
    await until(lambda: _has_pending(job, 2), "two requests")
    await lab.signal(job, "approve")
    assert "Name one" in await until(lambda: _notice(job), "the notice")

    first = next(request for request in await job.pending() if request.title == "bash: touch a")
    await lab.signal(job, "reject", {"id": first.id, "message": "no"})
    await lab.signal(job, "approve")
    await lab.finish(job)
    assert (lab.read("a"), lab.read("b")) == (None, "")


async def _has_pending(job, count):
    return len(await job.pending()) == count


async def _notice(job):
    return (await job.info()).notice


@pytest.mark.direct
async def test_an_approval_does_not_cover_a_path_that_has_come_to_lead_elsewhere(lab):
    link = lab.folder / "link"
    link.symlink_to(lab.write("../shown", "harmless"))
    lab.script(call("read", filePath="link"))
    job = await lab.start()
    request = await lab.request(job)
    link.unlink()
    link.symlink_to(lab.write(lab.user_home / "private", "secret"))
    await lab.outlast.approve(request.id)
    assert "user/private" in (await lab.request(job)).title


@pytest.mark.direct
async def test_the_same_call_with_the_same_result_and_no_edit_between_asks(lab):
    lab.script(*[bash("cat missing") for _ in range(5)])
    job = await lab.start()
    request = await lab.request(job)
    assert (request.needs[0].permission, len(lab.model.requests)) == ("doom_loop", 4)


@pytest.mark.direct
async def test_a_call_repeated_between_edits_or_with_new_results_is_no_loop(lab):
    rounds = [[call("write", filePath="f", content=str(n)), bash("false")] for n in range(5)]
    await lab.run(*rounds, *[bash("echo >>g; wc -l g") for _ in range(5)])
    assert len(lab.told) == 15


async def test_questions_are_listed_and_answered_by_command_or_signal(lab):
    colour = {"question": "Which colour?", "options": [{"label": "Red"}, {"label": "Blue"}]}
    lab.script(call("question", questions=[colour, {"question": "How many?"}]), call("question", questions=[colour]))
    job = await lab.start()
    await lab.request(job)
    assert "2. Blue" in (await lab.cli("pending")).out
    assert (await lab.cli("answer", job.id, "a", "b", "c")).code == 2
    assert (await lab.cli("answer", job.id, "Blue", "Three")).code == 0
    await lab.request(job)
    await lab.signal(job, "answer", "Red")
    await lab.finish(job)
    assert lab.told[0].endswith("Which colour?\n  Blue\n- How many?\n  Three") and lab.told[1].endswith("Red")


@pytest.mark.direct
async def test_an_agent_cannot_approve_its_own_calls(lab):
    result = await lab.result(bash(f"{' '.join(OUTLAST)} down"))
    assert "may not control the stack that runs it" in result and result.endswith("Exit code: 2")


async def test_a_command_and_a_webhook_hear_when_a_job_needs_a_person_and_when_it_ends(lab):
    with ScriptedModel(lambda _: Raw(["{}"])) as hook:
        command = 'echo "$OUTLAST_MESSAGE" >>heard'
        lab.configure(permission=ASKING, notify={"command": command, "webhook": hook.url})
        lab.script(bash("true"))
        job = await lab.start(title="$(touch run)")
        await lab.outlast.approve((await lab.request(job)).id)
        await asyncio.gather(lab.finish(job), until(lambda: len(hook.requests) == 2, "two notifications"))

    assert [(news.body["sessionID"], news.body["state"]) for news in hook.requests] == [
        (job.id, "waiting"),
        (job.id, "done"),
    ]
    assert lab.read("heard") == "$(touch run): waiting. Needs approval: bash: true\n$(touch run): done.\n"


async def test_a_long_edit_is_shown_whole(lab):
    lab.configure(permission={"edit": "ask"})
    lab.script(call("write", filePath="f", content="a line of some length\n" * 2000 + "the last line\n"))
    job = await lab.start()
    (request,) = await until(job.pending)
    assert request.detail.rstrip().endswith("+the last line")
    await job.abort()
