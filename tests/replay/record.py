"""Records a history of each kind of flow into `histories/VERSION/`: `python -m tests.replay.record [FLOW...]`.

Run it for a release. Histories of earlier releases stay for good: they stand for jobs that are running at an upgrade.
"""

import asyncio
import gzip
import sys
from pathlib import Path

from benchmarks.bench import fresh_lab
from outlast import __version__
from outlast.clients.sdk import Budget
from outlast.workers import temporal
from tests.support.scripts import attempts, bash, call, gated, refusal, task
from tests.support.waiting import until

FOLDER = Path(__file__).with_name("histories") / __version__
WAITING = bash(f"echo >began; {gated()}")


async def plain(lab):
    return await lab.run([call("list"), call("glob", pattern="*")], [bash("true"), bash("true")], until="true")


async def retry(lab):
    return await lab.run(attempts(refusal(429, "busy", retry_after="0.1"), "Through."))


async def delegation(lab):
    tasks = [task("quick"), task("late", timeout=1), task("quick", background=True)]
    lab.script(go=[tasks], quick=[], late=[bash("sleep 600")])
    return await lab.finish(await lab.start())


async def approval(lab):
    lab.script(call("read", filePath=".env"))
    job = await lab.start()
    await lab.request(job)
    await lab.signal(job, "approve")
    return await lab.finish(job)


async def signals_and_a_crash(lab):
    lab.script(WAITING)
    job = await lab.start(budget=Budget(steps=1))
    await lab.appears("began")
    for name, argument in (("steer", "also"), ("nonsense", 1), ("suspend", None)):
        await lab.signal(job, name, argument)
    await lab.stack.kill("worker")
    lab.write("go")
    await lab.reaches(job, "suspended")
    await job.resume(budget=Budget(steps=9))
    return await lab.finish(job)


async def cancel(lab):
    lab.script(WAITING)
    job = await lab.start()
    await lab.appears("began")
    await (await lab.stack.workflow(job.id)).cancel()
    await lab.ended(job)
    return job


async def rolling_over(lab):
    return await lab.run(*[call("glob", pattern=str(number)) for number in range(105)])


async def playbook(lab):
    lab.script("Done.")
    source = """
        import asyncio
        await asyncio.gather(each("ab", agent), sh("true"), ask("Which?"))
        """
    job = await lab.play(source)
    await lab.request(job)
    await lab.signal(job, "suspend")
    await lab.reaches(job, "suspended")
    await lab.signal(job, "answer", "this")
    await job.resume()
    return await lab.finish(job)


async def sleeping(lab):
    """Timers that fire, and those that an event and a steer cut short."""
    looks = call("wait", command="echo >>looks; test $(wc -l <looks) = 3", every=0.1)
    lab.script(call("wait", seconds=0.5), looks, call("wait", event="deployed"), call("wait", seconds=86400))
    job = await lab.start(until="test -e checked || { touch checked; exit 75; }")

    async def waits(what):
        return f"Waiting for {what}" in (await job.info()).reason

    await until(lambda: waits("the event"))
    await lab.signal(job, "event", {"name": "deployed"})
    await until(lambda: len(lab.model.requests) == 4 and waits(""))
    await job.steer("never mind")
    return await lab.finish(job)


async def save(lab, name, session_id):
    workflow = await lab.stack.workflow(session_id)
    await workflow.result()
    client, run_id, number = await temporal.connect(lab.stack.state.address), None, 0
    while run_id != "":
        history = await client.get_workflow_handle(session_id, run_id=run_id).fetch_history()
        (FOLDER / f"{name}-{number}.{session_id}.json.gz").write_bytes(
            gzip.compress(history.to_json().encode(), mtime=0)
        )
        run_id, number = (
            history.events[0].workflow_execution_started_event_attributes.continued_execution_run_id,
            number + 1,
        )


async def main():
    FOLDER.mkdir(parents=True, exist_ok=True)
    async with fresh_lab() as lab:
        for flow in (plain, retry, delegation, approval, signals_and_a_crash, cancel, rolling_over, playbook, sleeping):
            if flow.__name__ not in (sys.argv[1:] or [flow.__name__]):
                continue
            for leftover in lab.folder.iterdir():
                leftover.unlink()
            lab.model.requests.clear()
            job = await flow(lab)
            for session in [job, *await lab.children(job)]:
                await save(lab, flow.__name__, session.id)


asyncio.run(main())
