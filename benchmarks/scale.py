"""How costs grow: with subagents, with a job's length, and with the number of jobs."""

import statistics
import time

import psutil

from benchmarks.bench import Figure, fresh_lab, timed_job
from outlast.base.ids import new_session_id
from tests.support.histories import activities_of
from tests.support.scripts import as_answer, call, prompt_of, task

STEPS, SAMPLE, ROUNDS = 1000, 40, 9


async def measure():
    for part in (_subagents, _long_job, _listing):
        async with fresh_lab() as lab:
            async for figure in part(lab):
                yield figure


async def _subagents(lab):
    lab.configure(delegation={"max_sessions": 1000})
    seconds = {}
    for count in (2, 16, 40, 400):
        job, seconds[count] = await _delegate(lab, count)
        if count in (16, 400):
            each = (await activities_of(lab, job)).total() / count
            yield Figure(f"activities in the parent for each of {count} subagents", each, "", at_most=4)
    yield Figure("40 subagents", seconds[40], "s")
    yield Figure("400 subagents, over 40", seconds[400] / seconds[40], "times", at_most=11)


async def _delegate(lab, count):
    def script(request):
        lab.model.requests.clear()
        delegates = prompt_of(request) == "go" and not request.step
        return as_answer([task(f"part {number}") for number in range(count)] if delegates else "Done.", request)

    lab.model.script = script
    began, job = time.perf_counter(), await lab.start()
    assert (await (await lab.stack.workflow(job.id)).result())["state"] == "done"
    return job, time.perf_counter() - began


async def _long_job(lab):
    """Sending the bytes is counted too, so the figure errs high."""
    lab.configure(limit={"context": 10_000_000, "output": 1000})
    for number in range(STEPS + SAMPLE + 1):
        lab.write(f"{number}.txt", f"line of file {number:04}, with some words to fill it\n" * 20)

    def read(number):
        return call("read", filePath=f"{number}.txt")

    await timed_job(lab, read, 5)
    worker, used = psutil.Process(lab.stack.state.worker), []
    await timed_job(lab, read, STEPS + SAMPLE, lambda _: used.append(sum(worker.cpu_times()[:2])))
    early, late = ((used[first + SAMPLE] - used[first]) / SAMPLE * 1000 for first in (10, STEPS))
    yield Figure("the worker's CPU for a step, from step 10", early, "ms")
    yield Figure(f"  from step {STEPS:,}, uncompacted, over that", late / early, "times", at_most=1.5)


async def _listing(lab):
    model = await (await lab.run()).info()

    def copy(tx, count):
        session = tx.sessions.get(model.id)
        for session_id in (new_session_id() for _ in range(count)):
            tx.sessions.add(session.model_copy(update={"id": session_id, "root_id": session_id}))

    async def seconds():
        began = time.perf_counter()
        assert (await lab.cli("sessions")).code == 0
        return time.perf_counter() - began

    medians = []
    for more in (199, 1800):
        await lab.outlast._store.write(model.id, copy, more)
        medians.append(statistics.median([await seconds() for _ in range(ROUNDS)]))
    yield Figure("outlast sessions, with 200 jobs", medians[0], "s")
    yield Figure("  with 2,000, over that", medians[1] / medians[0], "times", at_most=1.2)
