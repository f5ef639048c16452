"""Playbooks, and `map`."""

import psutil

from benchmarks.limits.common import WIDE_WINDOW, lines, refused, says, sparse
from tests.support.waiting import until


async def _result(lab, source, args=None):
    return await (await lab.finish(await lab.play(source, args))).text()


async def _fails(lab, source, *words):
    info = await lab.ended(await lab.play(source))
    assert info.state == "failed", info.state
    says(info.reason, *words)


async def file_and_arguments(lab):
    await refused(lab.outlast.play(sparse(lab, "huge.py"), **lab.usual_options), "200,000 bytes")
    await refused(lab.play("1", {"a": "x" * 100_000_000}), "5,000,000 characters")
    source = "total = 0\n" + lines(2000, "total += len('{:020}')\n") + "total + len(args['a'])"
    assert await _result(lab, source, {"a": "x" * 4_900_000}) == "4940000"


async def items_and_attempts(lab):
    lab.commit_all()
    await refused(lab.map("Do {}", lines(2_000_000).splitlines()), "20,000 items")
    await refused(lab.map("Do {}", ["a"], limit=10**9), "100 jobs")
    await refused(lab.start(attempts=10**9), "1 to 20")
    assert await _result(lab, "async def f(n):\n    return n\nlen(await each(range(5000), f, limit=100))") == "5000"


async def open_calls(lab):
    gather = "import asyncio\nlen(await asyncio.gather(*[sleep(0) for _ in range({})]))"
    await _fails(lab, gather.format(50_000), "1,000 calls at once")
    await _fails(lab, "await each(['true'], sh, limit=1000000)", "1 to 100")
    assert await _result(lab, gather.format(200)) == "200"


async def endless_loop(lab):
    await _fails(lab, "while True:\n    pass", "10 s")


async def memory(lab):
    await _fails(lab, "len('x' * 20_000_000_000)", "256 MB")
    await _fails(lab, "kept = []\nwhile True:\n    kept.append('x' * 1_000_000 + str(len(kept)))", "256 MB")
    assert await _result(lab, "len('x' * 100_000_000)") == "100000000"


async def printing(lab):
    await _fails(lab, "while True:\n    print('line\\n' * 100)", "100,000 printed lines")
    # Monty does not wait for the process that it kills. One that ran on would last for its 10 s.
    await until(lambda: not psutil.Process().children(), "the script's process to end", timeout=2)
    assert await _result(lab, "for n in range(10_000):\n    print(n)\n'ended'") == "ended"


async def printing_long_lines(lab):
    await _fails(lab, "while True:\n    print(('x' * 2000 + '\\n') * 100)", "past its limit", "print")


async def output_of_sh(lab):
    await _fails(lab, "await sh('yes | head -c 400M')", "4,000,000 bytes")
    assert await _result(lab, "len((await sh('yes | head -c 3900000')).output)") == "3900000"


async def arguments_and_result(lab):
    await _fails(lab, "await agent('x' * 50_000_000)", "1,000,000 characters")
    await _fails(lab, "'x' * 50_000_000", "1,000,000 characters")
    lab.configure(limit=WIDE_WINDOW)
    lab.script()
    assert await _result(lab, "(await agent('한' * 900_000)).text") == "Done."
    says(lab.model.requests[-1].contents("user")[0], "한" * 900_000)
