"""A job whose home is on a small disk that fills. It runs where the folder that it is given is such a disk."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path

from outlast.clients.demo.scripted import ScriptedModel
from tests.support.lab import lab_on
from tests.support.scripts import bash, gated
from tests.support.stack import Stack
from tests.support.waiting import until


def fill(path):
    with path.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1_000_000))


async def main(disk, elsewhere):
    with Stack(disk) as stack, ScriptedModel(lambda _: None) as model:
        async with lab_on(stack, model, elsewhere) as lab:
            lab.script(bash(f"echo x >>f; {gated()}; printf %9000s fin; echo y >>f; exit 3"))
            job = await lab.start()
            await lab.appears("f")
            fill(ballast := disk / "ballast")
            lab.write("go")
            await until(lambda: lab.read("f") == "x\ny\n", "the command to finish")
            listed, examined = await lab.cli("sessions"), await lab.cli("doctor", "--offline")
            assert "is full: 0 MB are free" in listed.err and job.id[:12] in listed.out, listed
            assert examined.code == 1 and "is full" in examined.out, examined

            os.truncate(ballast, ballast.stat().st_size - 20_000_000)
            assert "Make room, and resume" in (await lab.reaches(job, "suspended")).reason
            assert len(model.requests) == 1

            ballast.unlink()
            await job.resume()
            await lab.finish(job)
            assert (lab.read("f"), lab.told) == ("x\ny\n", [f"{'fin':>9000}\nExit code: 3"])


asyncio.run(main(*map(Path, sys.argv[1:])))
