"""What a model and its commands bring in."""

import itertools
import re
from pathlib import Path

from benchmarks.limits.common import WIDE_WINDOW, lines, says
from outlast.clients.demo.scripted import Raw, Reply, chunk
from tests.support.lab import outputs_of
from tests.support.scripts import as_answer, attempts, bash, call, task


def saved_output(result):
    return Path(re.search(r"saved output: (\S+)\]", result)[1]).read_text()


async def reply_with_no_end(lab):
    endless = Raw(itertools.repeat(chunk({"content": "word " * 2000})))
    job = await lab.run(attempts(endless, Reply("Done.")))
    assert await job.text() == "Done." and len(lab.model.requests) == 2


async def reply_with_a_line_that_has_no_end(lab):
    endless = Raw(itertools.chain(["data: "], itertools.repeat("x" * 2**20)))
    job = await lab.run(attempts(endless, Reply("Done.")))
    assert await job.text() == "Done." and len(lab.model.requests) == 2


async def long_reply(lab):
    lab.configure(limit=WIDE_WINDOW)
    text = lines(10_000).strip()
    job = await lab.run(call("write", filePath="a", content=text * 10), Reply("Cut", finish="length"), text)
    assert await job.text() == text and lab.read("a") == text * 10


async def command_output(lab):
    whole, long, huge = await lab.results(bash("seq 1999"), bash("seq 500000"), bash("seq 9; yes | head -c 1G; seq 9"))
    says(whole, lines(2000, "{}\n")[2:])
    assert saved_output(long) == lines(500_001, "{}\n")[2:]
    says(huge, "1\n2\n", "bytes that were not kept", "8\n9\n")
    assert 4_250_000 <= len(saved_output(huge)) < 4_251_000
    assert all(len(text) < 52_000 and text.count("\n") < 2010 for text in (long, huge))


async def long_command(lab):
    huge, document, many, endless = await lab.results(
        bash("echo " + "x" * 3_000_000),
        bash(f"wc -l <<'END'\n{lines(4000)}END"),
        bash(lines(1000, "echo {} && true\n")),
        bash("sleep 1000", timeout=200),
    )
    says(huge, "120,000 bytes")
    says(document, "4000\nExit code: 0")
    says(many, lines(1000, "{}\n"))
    says(endless, "Timed out after 200 ms")


async def proposed_skill(lab):
    past = await lab.run()
    fields = {"name": "long", "when": "When it is needed", "sessions": [past.id]}
    text = "Some words. " * 800
    lab.script([call("propose_skill", instructions=given, **fields) for given in (text * 100, text)])
    job = await lab.start(agent="outlast-learn")
    await lab.outlast.approve((await lab.request(job)).id)
    await lab.finish(job)
    says(lab.told[0], "instructions", "10000")
    says(lab.read(".outlast/skills/long/SKILL.md"), text.strip())


async def subagents_in_depth(lab):
    lab.configure(agent={"general": {"permission": {"task": "allow"}}})
    lab.model.script = lambda request: as_answer("Done." if request.step else task("deeper"), request)
    job, depth = await lab.finish(await lab.start()), 0
    while children := await lab.children(job):
        job, depth = children[0], depth + 1
    assert depth == 3
    says((await outputs_of(job))[0], "3 deep")


async def subagents_in_number(lab):
    lab.configure(limit=WIDE_WINDOW)
    tasks = [task(f"part {number}") for number in range(120)]
    lab.model.script = lambda r: as_answer(tasks if r.contents("user")[0] == "go" and not r.step else "Done.", r)
    outputs = await outputs_of(await lab.finish(await lab.start()))
    assert [sum(word in text for text in outputs) for word in ("Done.", "limit of 100 subagents")] == [100, 20]
