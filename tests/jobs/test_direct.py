"""`--direct`, beyond the loop's own tests, which run both ways."""

from tests.support.lab import Lab
from tests.support.scripts import bash, gated
from tests.support.stack import OUTLAST, is_alive


async def test_a_direct_job_starts_no_stack_and_cannot_wait_for_a_person(own_stack, model, tmp_path):
    lab = Lab(own_stack, None, model, tmp_path)
    lab.configure(permission={"bash": {"touch *": "ask"}})
    lab.script(bash("echo x >f"), "Made.", bash("touch g"))
    first, second = await lab.cli("run", "--direct", "go"), await lab.cli("run", "--direct", "-c", "more")
    assert (first.code, first.out, lab.read("f")) == (0, "Made.\n", "x\n")
    assert second.code == 3 and "cannot wait for anyone" in second.err and "--auto" in second.err
    assert own_stack.state is None and [info["state"] for info in (await lab.cli("sessions", "--json")).json] == [
        "aborted"
    ]


async def test_it_is_steered_and_approved_from_another_terminal(lab):
    lab.configure(permission={"bash": "ask"})
    lab.script(bash("touch f"))
    job = await lab.start(direct=True)
    request = await lab.request(job)
    assert [(await lab.cli(*line)).code for line in (("steer", job.id, "also"), ("approve", request.id))] == [0, 0]
    await lab.finish(job)
    assert lab.read("f") == "" and lab.model.requests[-1].contents("user") == ["go", "also"]


async def test_one_whose_process_is_killed_is_closed_out_and_can_go_on_durably(lab):
    lab.script(bash(f"echo $$ >pid; {gated()}"))
    with lab.in_the_background(*OUTLAST, "run", "--direct", "go"):
        pid = int(await lab.appears("pid"))
    job = await lab.outlast.job((await lab.outlast.sessions())[-1].id)
    assert "its process has ended" in (await lab.ended(job)).reason and not is_alive(pid)
    await job.resume()
    await lab.finish(job)
