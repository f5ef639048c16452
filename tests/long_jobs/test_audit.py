"""The audit leaves a resting job alone until it changes."""

from outlast.activities import setbacks
from outlast.activities.host import Host
from outlast.base.home import Home
from outlast.clients.sdk import Budget
from outlast.store import Store
from outlast.workers import audit, temporal
from tests.support.scripts import bash
from tests.support.waiting import until


async def test_a_suspended_job_is_read_again_only_once_it_has_changed(lab, monkeypatch):
    lab.script(bash("true"), bash("true"), bash("true"))
    job, checked = await lab.start(budget=Budget(steps=1)), []
    await lab.reaches(job, "suspended")

    async def check(host, session_id):
        checked.append(session_id)

    async def checks_in_three_looks():
        checked.clear()
        for _ in range(3):
            await auditor.look()
        return checked.count(job.id)

    monkeypatch.setattr(setbacks, "check", check)
    monkeypatch.setattr(audit, "_AGAIN_SECONDS", 0)
    home = Home(lab.stack.home)
    store = await Store.open(home.database_url)
    try:
        auditor = audit.Audit(Host(home, store, ""), await temporal.connect(lab.stack.state.address))

        async def is_left_alone():
            return await checks_in_three_looks() == 0

        assert await checks_in_three_looks() > 0
        await until(is_left_alone)
        await job.resume(budget=Budget(steps=2))
        await lab.reaches(job, "suspended")
        assert await checks_in_three_looks() > 0
        await until(is_left_alone)
    finally:
        store.close()
        await job.abort()
