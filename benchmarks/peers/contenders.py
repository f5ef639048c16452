"""Each system from its own registry, behind one interface, on the lab's folder and scripted model."""

import asyncio
import json
import secrets
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path

import platformdirs
import psutil

from outlast.clients.demo.scripted import Raw
from outlast.workers.stack import dev_server
from tests.support.programs import from_npm, opencode_environment
from tests.support.scripts import as_answer, bash, call, prompt_of
from tests.support.waiting import until

PYTHON_PEERS = ("pydantic-ai-slim[openai,temporal,dbos]==2.82.0", "dbos==3.9.0")
OPENCODE = "@opencode/cli@2.2.5"
AT_ONCE = 4


class Contender:
    def __init__(self, lab):
        self._lab = lab

    def read(self, path):
        return call("read", path=path)

    def bash(self, command):
        return bash(command)

    def last_result(self):
        return str(self._lab.told[-1])

    @asynccontextmanager
    async def running(self, line, items=()):
        """`line(step)` is the model's answer, or `line(step, item)` with a job for each. On leaving, all is done."""

        def script(request):
            del self._lab.model.requests[:-1]
            answer = as_answer(line(request.step, *(item for item in items if item in prompt_of(request))), request)
            return answer if request.body.get("stream") else _whole(answer)

        self._lab.model.script = script
        async with self._job(items):
            yield


class Ours(Contender):
    name = "outlast"

    def read(self, path):
        return call("read", filePath=path)

    def has_snapshots(self):
        return any(self._lab.stack.home.glob("snapshots/*/index"))

    async def crash(self):
        await self._lab.stack.kill("worker")

    @asynccontextmanager
    async def _job(self, items):
        # It reads one file again and again, or writes outside the project, which would ask.
        job = await (self._lab.map("{}", items, limit=AT_ONCE, auto=True) if items else self._lab.start(auto=True))
        yield
        assert (await (await self._lab.stack.workflow(job.id)).result())["state"] == "done"


class Peer(Contender):
    """One process, which runs one job and exits."""

    async def crash(self):
        self._process.kill()
        await self._process.wait()
        await self._launch()

    @asynccontextmanager
    async def _job(self, items):
        self._id, self._items = secrets.token_hex(6), items
        await self._launch()
        try:
            yield
            assert await self._process.wait() == 0, self._log.read_text()[-3000:]
        finally:
            if self._process.returncode is None:
                self._process.kill()

    async def _launch(self):
        command, environment = self._command()
        self._log = self._lab.user_home / "peer.log"
        with self._log.open("w") as log:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._process = await asyncio.create_subprocess_exec(
                *command, env=environment, cwd=self._lab.folder, **pipes
            )


class PydanticAi(Peer):
    def __init__(self, lab, name, temporal=None):
        super().__init__(lab)
        self.name, self._temporal = name, temporal

    def _command(self):
        engine = self._temporal or f"sqlite:///{self._lab.user_home}/{self._id}.db"
        script = Path(__file__).with_name("pydantic_agent.py")
        command = [_peers_python(), script, self._lab.model.url, engine, self._id, *self._items]
        return command, {"PATH": self._lab.environment["PATH"]}


class OpenCode(Peer):
    name = "OpenCode 2"

    def bash(self, command):
        return call("shell", command=command)

    def has_snapshots(self):
        return any(self._lab.user_home.glob("opencode/.local/share/opencode/snapshot/**/index"))

    def _command(self):
        options = {"baseURL": self._lab.model.url, "apiKey": "none"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"model": {}}}
        settings = json.dumps({"model": "scripted/model", "provider": {"scripted": provider}})
        home = self._lab.user_home / "opencode"
        self._lab.write(home / ".config/opencode/opencode.json", settings)
        command = [from_npm(OPENCODE) / ".bin/opencode", "run", "--standalone", "--auto", "--title", "Reading"]
        listing = self._lab.write(home / "items", "\n".join(self._items))
        # When several start at once, one's server sometimes exits before it is ready. That is not the kill's doing.
        retrying = ["sh", "-c", '"$@" || "$@" || "$@"', "sh"]
        each = ["xargs", "-a", listing, "-n1", f"-P{AT_ONCE}", *retrying]
        return [*each, *command] if self._items else [*command, "go"], opencode_environment(home)

    async def crash(self):
        """It is several processes, and none would take up another's work."""
        xargs = psutil.Process(self._process.pid)
        xargs.suspend()
        for process in xargs.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        await super().crash()


@asynccontextmanager
async def default_temporal(lab):
    """On a file, as ours is, and with no other setting."""
    port, binary = dev_server.free_port(), lab.stack.state.binary
    command = [binary, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    command += ["--db-filename", lab.user_home / "default.db"]
    with subprocess.Popen(command, env=lab.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            await until(lambda: dev_server.listens(server.pid, port), "Temporal")
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


@cache
def _peers_python():
    folder = Path(platformdirs.user_cache_path("outlast"), "test-packages", "python-peers")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", *PYTHON_PEERS], check=True)
    return folder / "bin/python"


def _whole(reply):
    """For a client that does not stream."""
    calls = [
        {"id": item.id, "type": "function", "function": {"name": item.name, "arguments": json.dumps(item.arguments)}}
        for item in reply.calls
    ]
    message = {"role": "assistant", "content": reply.text or None, "tool_calls": calls or None}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    body = {"id": "scripted", "object": "chat.completion", "created": 1, "model": "model", "choices": [choice]}
    return Raw([json.dumps(body)], headers={"content-type": "application/json"})
