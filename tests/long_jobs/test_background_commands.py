"""Commands that the agent leaves running."""

import re

from tests.support.scripts import Held, bash, call, gated
from tests.support.stack import is_alive
from tests.support.waiting import until

SERVER = bash("echo x >>starts; echo $$ >pid; echo listening; sleep 600", background=True)


def process(**arguments):
    return lambda request: call("process", id=re.search(r"as (prt_\w+)", request.contents("tool")[0])[1], **arguments)


async def test_a_server_survives_the_worker_and_is_read_and_stopped(lab):
    held = Held(process())
    lab.script(SERVER, held, process(offset=10, stop=True), bash("kill -0 $(cat pid) && ps -o stat= -p $(cat pid)"))
    job = await lab.start()
    await until(lambda: held.asked and lab.read("pid"), "the server")
    await lab.stack.kill("worker")
    held.release()
    await lab.finish(job)

    _, read, stopped, probed = lab.told
    assert read.startswith("listening\nStill running") and read.endswith("offset 10.")
    assert stopped == "(no output)\nIt has been stopped." and not probed.startswith("S")
    assert lab.read("starts") == "x\n"


async def test_a_long_build_is_waited_for_and_its_changes_are_recorded(lab):
    build = bash(f"{gated('../go')}; echo built >out; echo finished; exit 5", background=True)
    lab.script(build, process(wait=600), call("process", id="../../etc"))
    job = await lab.start()

    async def waiting():
        footprints = await lab.outlast._store.read(lambda tx: tx.footprints.of_tree(job.id))
        return any(footprint.title.startswith("process") for footprint in footprints)

    await until(waiting, "the wait to begin")
    lab.write("../go")
    await lab.finish(job)
    assert lab.told[1] == "finished\nExit code: 5" and "has no background command" in lab.told[2]
    assert [item.file for item in await job.diff()] == ["out"]


async def test_what_is_still_running_serves_the_check_and_ends_with_the_job(lab):
    await lab.run(SERVER, bash(gated("pid")), until="kill -0 $(cat pid)")
    assert not is_alive(int(lab.read("pid")))
