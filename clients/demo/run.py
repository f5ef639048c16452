"""Runs the demo on the real stack, and checks what it claims."""

import asyncio
import json
import os
import signal
import tempfile
from pathlib import Path

from outlast.clients.cli.exits import Exit
from outlast.clients.cli.output.terminal import err, out, styled
from outlast.clients.cli.watch import watch
from outlast.clients.demo import story
from outlast.clients.demo.scripted import ScriptedModel
from outlast.clients.sdk import Outlast


async def run_demo(outlast: Outlast) -> int:
    with tempfile.TemporaryDirectory(prefix="outlast-demo-") as scratch, ScriptedModel(story.script) as model:
        folder = Path(scratch)
        story.make_repository(folder)
        err.print(styled(("The model in this demo is a script. Temporal, the tools and the crash are real.", "bold")))
        provider = {"options": {"baseURL": model.url}, "models": {"demo": {}}}
        settings = {"model": "scripted/demo", "provider": {"scripted": provider}, "retries": {"attempts": 1}}
        # A home of its own keeps the person's rules and keys out of it.
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": scratch,
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
        }
        job = await outlast.run(story.PROMPT, directory=folder, title="Demo (scripted model)", environment=environment)
        crash = asyncio.create_task(_kill_worker_during_last_test(outlast, folder))
        try:
            code = await watch(outlast, job, "text", owner=False)
        finally:
            crash.cancel()
            await job.abort()  # Its folder and its model are about to go.
        if code != Exit.DONE:
            return code
        killed, runs, passed = crash.done() and not crash.cancelled(), _runs(folder), story.passed(model.requests[-1])
    out.print(f"\nThe worker was {'killed' if killed else 'NOT killed'} during the test run.")
    out.print(
        f"The test was started {story.TEST_RUNS} times and ran {runs} times. It {'passes' if passed else 'FAILS'}."
    )
    out.print(f"The workflow: {job.workflow_url}")
    err.print(styled(("The stack stays up for that link. `outlast down` stops it.", "dim")))
    return Exit.DONE if killed and passed and runs == story.TEST_RUNS else Exit.FAILED


async def _kill_worker_during_last_test(outlast: Outlast, folder: Path) -> None:
    while _runs(folder) < story.TEST_RUNS:
        await asyncio.sleep(0.05)
    await asyncio.sleep(0.5)  # Lets the command appear on the screen first.
    (worker,) = outlast.status().workers
    os.kill(worker.pid, signal.SIGKILL)
    err.print(styled((f"  *** kill -9 {worker.pid}: the worker dies while the test runs ***", "bold red")))


def _runs(folder: Path) -> int:
    log = folder / story.RUN_LOG
    return len(log.read_text().splitlines()) if log.exists() else 0
