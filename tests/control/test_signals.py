"""Steering, suspending and stopping, from our clients and from Temporal's."""

import json

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from tests.support.cases import first_of
from tests.support.lab import outputs_of
from tests.support.scripts import Held, bash, gated, task
from tests.support.stack import is_alive
from tests.support.waiting import until

WAITING = bash(f"echo >began; {gated()}")
DELEGATING = {"general": {"permission": {"task": "allow"}}}


async def busy(lab, *later):
    lab.script(WAITING, *later)
    job = await lab.start()
    await lab.appears("began")
    return job


async def by_temporals_cli(lab, job, name, text=None):
    argument = [] if text is None else ["--input", json.dumps(text)]
    await lab.stack.temporal_cli("workflow", "signal", "-w", job.id, "--name", name, *argument)


async def by_our_cli(lab, job, name, text=None):
    command = ["steer", "--follow-up"] if name == "follow_up" else [name]
    assert (await lab.cli(*command, job.id, *filter(None, [text]))).code == 0


either_cli = pytest.mark.parametrize("send", [by_our_cli, by_temporals_cli])


@either_cli
async def test_a_steer_joins_the_next_step_and_a_follow_up_waits_for_the_end(lab, send):
    job = await busy(lab, bash("true"), "First done.", "Second done.")
    await send(lab, job, "follow_up", "then this")
    await send(lab, job, "steer", "use pathlib")
    lab.write("go")
    await lab.finish(job)
    heard = [request.contents("user")[1:] for request in lab.model.requests]
    assert heard == [[], ["use pathlib"], ["use pathlib"], ["use pathlib", "then this"]]


@either_cli
async def test_suspend_stops_the_tree_at_a_step_boundary_and_resume_goes_on(lab, send):
    lab.script(go=[task("work")], work=[WAITING, bash("touch second")])
    job = await lab.start()
    await lab.appears("began")
    await send(lab, job, "suspend")
    await until(lambda: _says(job, "Suspending"), "the hold")
    lab.write("go")
    await lab.reaches(job, "suspended")
    (child,) = await lab.children(job)
    assert ((await child.info()).state, len(lab.model.requests)) == ("suspended", 2)
    workflow = await lab.stack.workflow(job.id)
    await until(lambda: _status_is(workflow, "suspended"), "the query to agree")

    await send(lab, job, "resume", "carry on")
    await lab.finish(job)
    assert lab.read("second") == "" and lab.model.requests[-1].contents("user") == ["go", "carry on"]


async def _says(job, words):
    info = await job.info()
    return words in info.reason + info.notice


async def _status_is(workflow, state):
    return (await workflow.query("status"))["state"] == state


async def cancel(lab, job, _name):
    await lab.stack.temporal_cli("workflow", "cancel", "-w", job.id)


async def terminate(lab, job, _name):
    await lab.stack.temporal_cli("workflow", "terminate", "-w", job.id)


@first_of("send", [by_our_cli, terminate, by_temporals_cli, cancel], usual=2)
async def test_abort_ends_three_levels_and_their_processes_and_the_session_can_go_on(lab, send):
    lab.configure(agent=DELEGATING)
    stubborn = "trap '' TERM; setsid sleep 600 & echo $! >away; echo partial; echo $$ >pid; sleep 600"
    streaming = Held("Never seen.")
    lab.script(
        go=[[task("child"), task("talker")], "Fresh start."],
        child=[task("grandchild")],
        grandchild=[[bash(stubborn), bash("touch never")]],
        talker=[streaming],
    )
    job = await lab.start()
    await until(lambda: lab.read("pid") and streaming.asked, "the tree to be at work")
    await send(lab, job, "abort")
    assert (await lab.ended(job)).state == "aborted"
    streaming.release()

    assert not is_alive(int(lab.read("pid"))) and not is_alive(int(lab.read("away")))
    assert all(info.has_ended for info in await lab.outlast.sessions())
    (grandchild,) = [found for child in await lab.children(job) for found in await lab.children(child)]
    interrupted, unrun = await outputs_of(grandchild)
    assert "interrupted" in interrupted and interrupted.endswith("partial") and "not run" in unrun

    await lab.finish(await lab.start("again", session=job.id))
    roles = [message["role"] for message in lab.model.requests[-1].body["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "tool", "user"] and lab.read("never") is None


async def test_an_abort_is_carried_through_when_the_worker_dies_in_the_middle_of_it(lab):
    job = await busy(lab)
    lab.stack.arm("stop.interrupted")
    assert (await job.abort()).state == "aborted" and lab.stack.fired("stop.interrupted")


async def test_an_abort_withdraws_what_was_pending(lab):
    lab.configure(permission={"bash": "ask"})
    lab.script(bash("touch f"))
    job = await lab.start()
    await lab.request(job)
    await job.abort()
    assert await lab.outlast.pending() == [] and lab.read("f") is None


async def test_malformed_signals_are_reported_and_never_wedge_a_session(lab):
    job = await busy(lab)
    workflow = await lab.stack.workflow(job.id)
    garbage = RawValue(Payload(metadata={"encoding": b"binary/unknown"}, data=b"\xff\0{"))
    for name in ("steer", "approve", "answer", "resolve", "stear", "x" * 900):
        for argument in ([], [None], [[1]], [{"text": {}}], [garbage], ["x" * 300_000], [" ", 2]):
            await workflow.signal(name, args=argument)
    await workflow.signal("steer", 5)
    await until(lambda: _says(job, "must be a JSON string"), "the notice")
    await workflow.signal("steer", "nul\0 is cleaned")
    lab.write("go")
    await lab.finish(job)
    assert lab.model.requests[-1].contents("user") == ["go", "nul\ufffd is cleaned"]


async def test_with_raw_signals_off_only_our_own_clients_give_inputs_and_decisions(lab):
    lab.configure(control={"raw_signals": False}, permission={"bash": "ask"})
    lab.script(bash("touch f"))
    job = await lab.start()
    request = await lab.request(job)
    await lab.signal(job, "steer", "from a stranger")
    await lab.signal(job, "approve")
    await until(lambda: _says(job, "'approve' was not carried out"), "the notice")
    assert lab.read("f") is None
    await lab.outlast.approve(request.id)
    await lab.finish(job)
    assert lab.model.requests[-1].contents("user") == ["go"]


async def test_a_finished_session_is_prompted_with_signal_with_start(lab):
    job = await lab.run("One.", "Two.")
    await (await lab.stack.workflow(job.id)).result()
    start = ["workflow", "signal-with-start", "-w", job.id, "--type", "Session", "--task-queue", "outlast"]
    await lab.stack.temporal_cli(*start, "--signal-name", "steer", "--signal-input", '"again"')
    assert (await (await lab.stack.workflow(job.id)).result())["preview"] == "Two."


async def test_a_resume_by_signal_does_not_build_on_an_undo_that_was_killed(lab, tmp_path):
    lab.write("f", "0\n")
    lab.script(bash("echo 1 >f"), WAITING, bash("cp f seen"))
    job = await lab.start()
    await lab.appears("began")
    await job.suspend()
    lab.write("go")
    await lab.reaches(job, "suspended")
    (tmp_path / "undo.removed").write_text("KILL")
    assert (await lab.cli("undo", job.id, env={"OUTLAST_FAULTS": str(tmp_path)})).code == -9
    await by_temporals_cli(lab, job, "resume")
    await until(lambda: _says(job, "before its undo had finished"), "the refusal")
    await lab.reaches(job, "suspended")
    await job.steer("This only waits.")
    assert f"outlast undo {job.id}" in (await lab.cli("resume", job.id)).err
    assert len(lab.model.requests) == 2
    await job.undo()
    await job.resume()
    await lab.finish(job)
    assert lab.read("seen") == "0\n"
