"""The services work with no client, as an activity calls them."""

import pytest

from outlast.base.errors import UsageError
from outlast.base.home import Home
from outlast.jobs.orders import Order
from outlast.services import undoing
from outlast.services.caller import Caller
from outlast.services.loading import Shell
from outlast.services.submitting import submit
from tests.support.scripts import bash, call


@pytest.fixture
async def caller(lab):
    await lab.outlast.up()
    return Caller(Home.open(lab.stack.home), lab.outlast._store)


async def test_a_bare_caller_starts_a_job_once_and_undoes_it(lab, caller):
    lab.script(bash("echo x >>f"))
    order, shell = Order(prompt="go", directory=lab.folder, id="nightly", until="test -e f"), Shell(lab.environment)
    session_id = await submit(caller, order, shell)
    assert await submit(caller, order, shell) == session_id
    assert (await lab.ended(await lab.outlast.job(session_id))).reason_code == "check_passed"
    assert lab.read("f") == "x\n"
    assert (await undoing.undo(caller, session_id, None, False)).files == ("f",) and lab.read("f") is None

    with pytest.raises(UsageError, match="Only a client"):
        await submit(caller, Order(prompt="go", directory=lab.folder, direct=True), shell)


async def test_a_step_that_reads_takes_three_transactions(lab, monkeypatch):
    store, written = lab.outlast._store, []
    write = store.write

    def counting(session_id, work, *arguments, **options):
        written.append(work.__qualname__)
        return write(session_id, work, *arguments, **options)

    monkeypatch.setattr(store, "write", counting)
    await lab.run(*(call("read", filePath=str(lab.write(name, name))) for name in "abc"), direct=True)
    # A slow moment adds one, to show what is under way.
    steady = [name for name in written if name not in ("claim_late", "LiveReply._append")]
    third = [place for place, name in enumerate(steady) if name == "_record"][1] + 1
    assert steady[third : third + 4] == ["open_step", "commit", "_record", "open_step"]


async def test_a_listing_can_be_of_the_latest_or_of_one_folder(lab):
    lab.configure(permission={"bash": "ask"})
    lab.script(waits=[bash("true")], quick=[])
    waiting = await lab.start("waits")
    await lab.request(waiting)
    ended = [(await lab.finish(await lab.start("quick"))).id for _ in range(3)]

    async def listed(**options):
        return [info.id for info in await lab.outlast.sessions(directory=lab.folder, **options)]

    assert await listed() == [waiting.id, *ended]
    assert await listed(latest=2) == [waiting.id, *ended[1:]]
    assert await listed(latest=0) == [waiting.id] and (await waiting.info()).reason_code == "approval"
    assert await lab.outlast.sessions(directory=lab.user_home) == []
