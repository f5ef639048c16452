"""A project folder, a person's home, a scripted model and the SDK, on a real stack."""

import json
import os
import subprocess
import textwrap
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from unittest.mock import patch

from outlast.clients.sdk import Outlast
from outlast.contracts.transcript import ToolCompleted
from tests.support import forks, scripts
from tests.support.waiting import until

KEY = "sk-planted-0123456789abcdef"


def configuration(url, key=KEY, limit=None, provider=None, **settings):
    priced = {"cost": {"input": 10, "output": 100}, "limit": limit or {}}
    models = {"model": priced, "other": priced, "unpriced": {}}
    providers = {"scripted": {"options": {"baseURL": url, "apiKey": key}, "models": models}} | (provider or {})
    retries = {"attempts": 3, "first_delay_seconds": 0.01}
    return {"model": "scripted/model", "retries": retries, "provider": providers} | settings


class Lab:
    def __init__(self, stack, outlast, model, folder):
        self.stack, self.outlast, self.model = stack, outlast, model
        self.folder, self.user_home = folder / "project", folder / "user"
        self.folder.mkdir()
        self.user_home.mkdir()
        self.environment = stack.environment | {"HOME": str(self.user_home)}
        self.direct = False
        self.configure()

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        self.stack.disarm()
        for info in await self.outlast.sessions(latest=1):
            if not info.has_ended and not info.parent_id:
                await self.stack.up()
                await (await self.outlast.job(info.id)).abort()

    def put_on_path(self, *programs):
        """These alone, and not whatever lies beside them."""
        for program in programs:
            self.write(self.user_home / "bin" / program.name, f'#!/bin/sh\nexec "{program}" "$@"\n').chmod(0o755)
        self.environment["PATH"] = f"{self.user_home / 'bin'}:{self.environment['PATH']}"

    def configure(self, **settings):
        """The person's own configuration, which needs no trust."""
        text = json.dumps(configuration(self.model.url, **settings))
        self.write(self.user_home / ".config/opencode/opencode.json", text)

    def write(self, name, content=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        path = self.folder / name
        return path.read_bytes().decode() if path.exists() else None

    def git(self, *arguments, cwd=None):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        ran = subprocess.run(command, cwd=cwd or self.folder, env=self.environment, check=True, capture_output=True)
        return ran.stdout.decode()

    def commit_all(self):
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", "Begin")

    async def appears(self, name):
        return await until(lambda: self.read(name), f"something in {name}")

    def script(self, *steps, **roles):
        self.model.script = scripts.cast(**roles) if roles else scripts.lines(*steps)

    @property
    def usual_options(self):
        return {"directory": self.folder, "environment": self.environment, "direct": self.direct}

    async def start(self, prompt="go", **options):
        return await self.outlast.run(prompt, **self.usual_options | options)

    async def play(self, source, args=None, **options):
        (file := self.user_home / "book.py").write_text(textwrap.dedent(source))
        return await self.outlast.play(file, args, **self.usual_options | options)

    async def map(self, prompt, items, **options):
        return await self.outlast.map(prompt, items, **self.usual_options | options)

    async def run(self, *steps, prompt="go", **options):
        """Run a job on this script, to a good end."""
        self.script(*steps)
        return await self.finish(await self.start(prompt, **options))

    async def finish(self, job):
        info = await self.ended(job)
        assert info.state == "done", info.reason
        return job

    async def ended(self, job):
        return await self.reaches(job, "done", "failed", "aborted")

    async def reaches(self, job, *states):
        async def there():
            info = await job.info()
            assert info.state in states or not info.has_ended, f"{info.state}: {info.reason}"
            assert "outlast itself failed" not in info.reason, f"{info.reason}\n{self.stack.log()[-3000:]}"
            what[1:] = [info.state, info.reason]
            return info.state in states and info

        return await until(there, what := [f"the job to be {' or '.join(states)}"])

    async def request(self, job):
        """The one request that the job comes to wait on."""
        (request,) = await until(job.pending, "a request")
        return request

    async def results(self, *calls, **options):
        """What the model is told of these calls, made in one reply."""
        await self.run(list(calls), **options)
        return self.told

    async def result(self, call, **options):
        (text,) = await self.results(call, **options)
        return text

    @property
    def told(self):
        """The tool results in the latest request."""
        return self.model.requests[-1].contents("tool")

    def requests_of(self, prompt):
        return [request for request in self.model.requests if scripts.prompt_of(request) == prompt]

    async def children(self, job):
        infos = [info for info in await self.outlast.sessions() if info.parent_id == job.id]
        return [await self.outlast.job(info.id) for info in infos]

    async def cli(self, *arguments, env=None, **options):
        return await self.stack.cli(*arguments, env=self.environment | (env or {}), cwd=self.folder, **options)

    @contextmanager
    def in_the_background(self, *command):
        """A fork, which is killed on leaving."""
        with (self.user_home / "background.log").open("ab") as log:
            process = forks.popen(command, env=self.environment, cwd=self.folder, stdout=log, stderr=log)
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    async def signal(self, job, name, argument=None):
        """As Temporal's own clients send it."""
        await (await self.stack.workflow(job.id)).signal(name, args=[] if argument is None else [argument])


@asynccontextmanager
async def lab_on(stack, model, folder):
    await stack.up()
    async with AsyncExitStack() as opened:
        database = {name: value for name, value in stack.environment.items() if name == "OUTLAST_DATABASE_URL"}
        with patch.dict(os.environ, database):
            outlast = await opened.enter_async_context(Outlast.open(stack.home))
        yield await opened.enter_async_context(Lab(stack, outlast, model, folder))


async def calls_of(job):
    return [call for message in await job.messages() for call in message.calls]


async def outputs_of(job):
    states = [call.state for call in await calls_of(job)]
    return [state.output if isinstance(state, ToolCompleted) else state.error for state in states]


async def parts_of(job, kind):
    return [part for message in await job.messages() for part in message.parts if part.type == kind]
