"""Runs the demo's three parts on the real stack, and checks what each one claims."""

import asyncio
import json
import os
import shlex
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from outlast.clients.cli.exits import Exit
from outlast.clients.cli.output.terminal import err, out, styled
from outlast.clients.cli.watch import watch
from outlast.clients.demo import story
from outlast.clients.demo.forge import ISSUE, REPOSITORY, ScriptedForge
from outlast.clients.demo.scripted import ScriptedModel
from outlast.clients.sdk import Job, Outlast

_OPENING = (
    "In this demo, scripts play the model and the forge (GitHub or Gitea), so it needs no key.\n"
    "The rest is real, the crashes too. The worker is the background process that runs your jobs.\n"
    "Temporal keeps track of them. Each job begins with its agent (build), its model and a link to its page there."
)


@dataclass(frozen=True)
class _Stage:
    outlast: Outlast
    model: ScriptedModel
    folder: Path
    environment: dict[str, str]

    async def show(self, job: Job, crash_when: Callable[[], bool] | None = None, during: str = "") -> bool:
        """Whether it was done, and the crash came."""
        crash = asyncio.create_task(self._kill_worker(crash_when, during) if crash_when else asyncio.sleep(0))
        try:
            code = await watch(self.outlast, job, "text", owner=False)
            return code == Exit.DONE and crash.done()
        finally:
            crash.cancel()
            await job.abort()  # Its folder and its model are about to go.

    async def _kill_worker(self, is_time: Callable[[], bool], during: str) -> None:
        while not is_time():
            await asyncio.sleep(0.05)
        (worker,) = self.outlast.status().workers
        os.kill(worker.pid, signal.SIGKILL)
        _aside(f"The demo kills the worker (kill -9) {during}", "bold red")


async def run_demo(outlast: Outlast) -> int:
    err.print(styled((_OPENING, "bold")))
    if not outlast.status().workers:
        err.print("The first start after installing can take half a minute.")
    with tempfile.TemporaryDirectory(prefix="outlast-demo-") as scratch, ScriptedModel(story.script) as model:
        story.make_repository(folder := Path(scratch, "shop"))
        provider = {"options": {"baseURL": model.url}, "models": {"demo": {"cost": {"input": 0, "output": 0}}}}
        settings = {"model": "scripted/demo", "provider": {"scripted": provider}, "retries": {"attempts": 1}}
        # A home of its own keeps the person's rules and keys out of it.
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": scratch,
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
        }
        for part in (_one_job, _many_jobs, _pull_request):
            if not await part(_Stage(outlast, model, folder, environment)):
                out.print("\nThat did not go as it should. `outlast doctor --offline` may say why.")
                return Exit.FAILED
    program = "outlast" if shutil.which("outlast") else shlex.quote(str(Path(sys.executable).with_name("outlast")))
    err.print(f"\nTo look at these jobs: {program} web\nTo stop outlast's background processes: {program} down")
    return Exit.DONE


async def _one_job(stage: _Stage) -> bool:
    _heading("1 of 3: a job survives a crash")
    _command("run", story.FIX)
    log = stage.folder / story.PASSING_RUNS
    job = await stage.outlast.run(story.FIX, directory=stage.folder, environment=stage.environment)
    if not await stage.show(job, log.exists, "while the test is running"):
        return False
    story.git(stage.folder, "commit", "--all", "--message", "Fix the discount")
    holds = len(log.read_text().splitlines()) == 1 and story.passed(stage.model.requests[-1])
    return _claim(holds, "The test ran on through the crash and was not started again. A new worker took its result.")


async def _many_jobs(stage: _Stage) -> bool:
    _heading(f"2 of 3: one change to {len(story.MODULES)} files, with a job for each")
    err.print("Each job works on a copy. It has landed when its change is on the branch that gathers them all.")
    _command("map", "-j", "3", story.DOCUMENT, piped_from=shlex.join(["ls", *story.MODULES]))
    halfway = len(stage.model.requests) + len(story.MODULES) + 1
    job = await stage.outlast.map(
        story.DOCUMENT, story.MODULES, limit=3, directory=stage.folder, environment=stage.environment
    )
    if not await stage.show(job, lambda: len(stage.model.requests) >= halfway, "halfway through"):
        return False
    _command("merge", job.id)
    await job.merge()
    holds = all((stage.folder / name).read_text().count("of the shop") == 1 for name in story.MODULES)
    return _claim(holds, "Every file got its docstring, and none got it twice.")


async def _pull_request(stage: _Stage) -> bool:
    _heading(f'3 of 3: from the issue "{story.ISSUE[0]}" to a merged pull request')
    _command("issue", str(ISSUE), "--merge")
    hub = stage.folder.parent
    story.git(hub, "clone", "--bare", str(stage.folder), f"{REPOSITORY}.git")
    story.git(stage.folder, "remote", "add", "origin", f"forge:{REPOSITORY}.git")
    with ScriptedForge(hub / f"{REPOSITORY}.git", lambda news: _aside(news, "bold yellow")) as forge:
        # git takes the forge for an SSH host, and this runs its commands here.
        access = {"GIT_SSH_COMMAND": """sh -c 'cd && eval "git ${2#git-}"' --""", "GIT_SSH_VARIANT": "simple"}
        environment = stage.environment | access | {"OUTLAST_FORGE_URL": forge.url, "GITEA_TOKEN": "only-for-the-demo"}
        job = await stage.outlast.issue(ISSUE, merge=True, poll=0.2, directory=stage.folder, environment=environment)
        holds = await stage.show(job) and forge.is_merged and forge.opened == 1
    return _claim(holds, "It opened a pull request, mended what CI found, and merged it once it was approved.")


def _heading(title: str) -> None:
    err.print(styled((f"\n{title}", "bold underline")))


def _command(*words: str, piped_from: str = "") -> None:
    err.print(styled((f"$ {piped_from and f'{piped_from} | '}outlast {shlex.join(words)}", "cyan")))


def _aside(news: str, style: str) -> None:
    err.print(styled((f"  *** {news} ***", style)))


def _claim(holds: bool, sentence: str) -> bool:
    if holds:
        out.print(styled((f"\n{sentence}", "bold green")))
    return holds
