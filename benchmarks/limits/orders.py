"""What a person gives: prompts, attachments, configuration, schemas, schedules and events."""

import asyncio
import base64
import json
import os
import subprocess
from pathlib import Path

from benchmarks.bench import source_text
from benchmarks.limits import capping
from benchmarks.limits.common import WIDE_WINDOW, lines, refused, says, sent, sparse
from outlast.clients.demo.scripted import Reply
from outlast.config.syntax.located import read_text
from tests.support import http, schedules
from tests.support.scripts import Held, bash, call
from tests.support.waiting import until


async def prompt_and_id(lab):
    lab.configure(limit=WIDE_WINDOW)
    await refused(lab.start("x" * 100_000_000), "1,000,000 characters")
    await refused(lab.start(id="x" * 1_000_000), "200 characters")
    await lab.run(prompt=(text := source_text(300_000, 1) * 3 + "end"), id="x" * 200)
    assert text in lab.model.requests[-1].contents("user")[0]


async def steer(lab):
    lab.configure(limit=WIDE_WINDOW)
    lab.script(held := Held(bash("true")))
    job = await lab.start()
    await until(lambda: held.asked)
    await refused(job.steer("x" * 100_000_000), "1,000,000 characters")
    await job.steer(text := "한" * 900_000)
    held.release()
    await lab.finish(job)
    says(sent(lab), text)


async def attachments(lab):
    lab.configure(limit=WIDE_WINDOW)
    for name, limit in (("a.txt", "1,000,000"), ("a.png", "5,000,000"), ("a.pdf", "5,000,000")):
        await refused(lab.start(files=[sparse(lab, name)]), name, limit)
    text, pdf = lines(35_000), b"%PDF-1.4\n" + os.urandom(3_500_000)
    await lab.run(files=[lab.write("a.txt", text), lab.write("a.pdf", pdf)])
    says(sent(lab), repr(text)[1:-3], base64.b64encode(pdf).decode())


async def mentions(lab):
    lab.configure(limit=WIDE_WINDOW)
    sparse(lab, "huge", b"not attached")
    for number in range(200):
        lab.write(f"f{number}", lines(4000) + f"end of {number}.")
    lab.write(".opencode/commands/look.md", "Look at $ARGUMENTS")
    await lab.run(prompt="@huge", command="look")
    assert "not attached" not in sent(lab)
    await lab.run(prompt=lines(200, "@f{} "), command="look")
    assert sent(lab).count("end of ") == 20


async def output_in_a_template(lab):
    lab.write(lab.user_home / ".config/opencode/commands/flood.md", "!`seq 9; yes | head -c $1; echo end`")
    await lab.run(prompt="2000", command="flood")
    says(sent(lab), "9\\n" + "y\\n" * 1000 + "end")
    await lab.run(prompt="10000000", command="flood")
    says(sent(lab), "1\\n2\\n", "Cut here, from 10,000,0", "y\\nend")
    await refused(lab.start("1500000000", command="flood"), "20,000,000 bytes")


async def configuration_files(lab):
    for name in ("opencode.json", "AGENTS.md"):
        path = sparse(lab, name)
        await refused(lab.start(), name, "1,000,000 bytes")
        path.unlink()
    sparse(lab, ".opencode/skills/huge/SKILL.md")
    says(str((await lab.outlast.project(lab.folder, lab.environment)).warnings()), "SKILL.md", "1,000,000 bytes")
    rules = {f"program-{number} *": "deny" for number in range(2000)}
    lab.configure(limit=WIDE_WINDOW, permission={"bash": rules})
    lab.write("AGENTS.md", instructions := lines(10_000))
    lab.write(".opencode/skills/long/SKILL.md", f"---\nname: long\ndescription: Long.\n---\n{lines(1900)}")
    denied, skill = await lab.results(bash("program-1999 go"), call("skill", name="long"))
    says(denied, "denied")
    says(skill, lines(1900).strip())
    says(lab.model.requests[-1].contents("system")[0], instructions.strip())


async def file_with_no_end(lab):
    """A pipe has no size to go by."""
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as writer:
        await refused(asyncio.to_thread(read_text, Path(f"/dev/fd/{writer.stdout.fileno()}")), "1,000,000 bytes")


async def schema(lab):
    def of(count):
        names = [f"field_{number}" for number in range(count)]
        return {"type": "object", "properties": {name: {"type": "integer"} for name in names}, "required": names}

    await refused(lab.start(schema=of(200_000)), "100,000 characters")
    answer = dict.fromkeys(of(1000)["required"], 1)
    job = await lab.run("{}", "{}", "{}", json.dumps(answer), schema=of(1000))
    assert await job.result() == answer
    lab.model.requests.clear()
    lab.model.script = lambda _: Reply("{}")
    info = await lab.ended(await lab.start(schema=of(1000)))
    assert (info.state, len(lab.model.requests)) == ("failed", 4)
    says(info.reason, "never fitted")


async def importing(lab):
    await refused(lab.outlast.import_file(sparse(lab, "huge.json")), "500,000,000 bytes")
    export = (await (await lab.run(bash("seq 2000"))).export()).model_dump(mode="json", by_alias=True)
    export["info"]["id"] = "ses_imported"
    prompt, *steps = export["messages"]
    copies = (json.dumps(steps).replace("msg_", f"msg_{n:04}").replace("prt_", f"prt_{n:04}") for n in range(1000))
    export["messages"] = [prompt, *(message for copy in copies for message in json.loads(copy))]
    job = await lab.outlast.import_file(lab.write("long.json", json.dumps(export)), directory=lab.folder)
    assert len(await job.messages()) == 2001


async def failing_check(lab):
    lab.script()
    info = await lab.reaches(await lab.start(until="false"), "suspended")
    says(info.reason, "failed 10 times")


async def signal(lab):
    async def notice():
        return (await job.info()).notice

    lab.configure(limit=WIDE_WINDOW)
    lab.script(held := Held(bash("true")))
    job = await lab.start(direct=False)
    await until(lambda: held.asked)
    await lab.signal(job, "steer", "x" * 1_900_000)  # Temporal itself takes 2 MB.
    says(await until(notice, "a notice"), "200,000 bytes")
    await lab.signal(job, "steer", text := "y" * 190_000)
    held.release()
    await lab.finish(job)
    says(sent(lab), text)
    assert "xxx" not in sent(lab)


async def http_body(lab):
    async def huge():
        for _ in range(200):
            yield b" " * 2**20

    lab.configure(limit=WIDE_WINDOW)
    lab.script()
    async with http.client_for(lab) as client:
        await client.get("/session")  # The server starts when it is first asked.
        capping.cap_memory(server := await until(lambda: lab.stack.state.server))
        kind = {"content-type": "application/json"}
        for length in ({}, {"content-length": str(200 * 2**20)}):
            assert (await client.post("/session", content=huge(), headers=kind | length)).status_code == 413
        session = (await client.post("/session", content=b"{}" + b" " * 19_000_000, headers=kind)).json()["id"]
        parts = [{"type": "text", "text": (text := "y" * 900_000)}]
        (await client.post(f"/session/{session}/message", json={"parts": parts})).raise_for_status()
    assert capping.peak_megabytes(server) < capping.MEGABYTES
    says(sent(lab), text)


async def schedule(lab):
    lab.direct = False
    await refused(schedules.add(lab, "x" * 1_000_000), "64")
    for every in (0.001, 1e300):
        await refused(schedules.add(lab, when={"every": every}), "366 days")
    await schedules.add(lab, name := "x" * 64, "y" * 900_000, when={"every": 366 * 86400})
    await lab.outlast.schedules.remove(name)


async def events_and_waits(lab):
    says(await lab.result(call("wait", seconds=1e300)), "seconds", str(366 * 86400))
    lab.script(held := Held(call("wait", event=(name := "n" * 100))))
    job = await lab.start()
    await until(lambda: held.asked)
    await refused(job.send("n" * 1_000_000), "100 characters")
    await refused(job.send("n", "x" * 100_000_000), "100,000 characters")
    await job.send(name, text := "y" * 50_000)
    for _ in range(999):
        await job.send("other")
    await refused(job.send("other"), "1,000 events")
    held.release()
    await lab.finish(job)
    says(lab.told[0], text)
