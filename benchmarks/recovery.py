"""How soon a job moves again after a crash, and how soon an abort is complete."""

import statistics
import time

from benchmarks.bench import Figure, fresh_lab
from tests.support.scripts import bash, gated, task
from tests.support.stack import is_alive
from tests.support.waiting import until

ROUNDS = 5


async def _down_and_up(stack):
    await stack.down()
    await stack.up()


async def _recovery_seconds(lab, crash):
    """From the crash to the next model request. The command is let finish at the moment of the crash."""
    for name in ("f", "go"):
        (lab.folder / name).unlink(missing_ok=True)
    lab.script(bash(f"echo x >>f; {gated()}; echo y >>f; echo fin"))
    job = await lab.start()
    await lab.appears("f")
    asked, began = len(lab.model.requests), time.perf_counter()
    await crash(lab.stack)
    lab.write("go")
    await until(lambda: len(lab.model.requests) > asked, "the next request")
    seconds = time.perf_counter() - began
    await lab.finish(job)
    assert (lab.read("f"), lab.told) == ("x\ny\n", ["fin\nExit code: 0"])
    return seconds


async def _abort_seconds(lab):
    (lab.folder / "pid").unlink(missing_ok=True)
    lab.script(go=[task("child")], child=[task("grandchild")], grandchild=[bash("echo $$ >pid; sleep 600")])
    job = await lab.start()
    pid = int(await lab.appears("pid"))
    began = time.perf_counter()
    await lab.signal(job, "abort")
    await lab.ended(job)
    assert not is_alive(pid) and all(info.has_ended for info in await lab.outlast.sessions())
    return time.perf_counter() - began


async def measure():
    async with fresh_lab() as lab:
        lab.configure(agent={"general": {"permission": {"task": "allow"}}})
        crashes = {
            "kill -9 of the worker": lambda stack: stack.kill("worker"),
            "kill -9 of Temporal": lambda stack: stack.kill("temporal"),
            "down and up": _down_and_up,
        }
        for name, crash in crashes.items():
            seconds = [await _recovery_seconds(lab, crash) for _ in range(ROUNDS)]
            yield Figure(f"{name}, to the next request: median", statistics.median(seconds), "s")
            yield Figure("  worst", max(seconds), "s", at_most=15)
        yield Figure("abort of three levels: worst", max([await _abort_seconds(lab) for _ in range(ROUNDS)]), "s", 2)
