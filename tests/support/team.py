"""A team: Temporal, a PostgreSQL database, and `outlast worker` processes that each have a home of their own."""

import asyncio
import json
import os
import shutil
from contextlib import asynccontextmanager, suppress
from unittest.mock import patch

import httpx
import psutil

from outlast.base import binaries
from outlast.clients.sdk import Outlast
from outlast.workers import temporal
from outlast.workers.stack import dev_server
from tests.support import forks
from tests.support.lab import KEY, Lab, configuration
from tests.support.stack import OUTLAST, Machine
from tests.support.waiting import until


class Host(Machine):
    """One worker's machine. Its key is in its own environment, and nowhere else."""

    def __init__(self, team, name, options, variables):
        folder = team.folder / name
        folder.mkdir()
        super().__init__(folder)
        self.name, self.folder, self.process = name, folder, None
        self.environment |= team.variables | {"SCRIPTED_KEY": KEY} | variables
        self._log, self._port = team.folder / f"{name}.log", dev_server.free_port()
        self._command = [*OUTLAST, "worker", "--host", name, "--health-port", str(self._port), *options]

    def configure(self, model, **settings):
        path = self.folder / ".config/opencode/opencode.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(configuration(model.url, key="{env:SCRIPTED_KEY}", **settings)))

    async def start(self):
        with self._log.open("ab") as log:
            self.process = forks.popen(self._command, env=self.environment, cwd=self.folder, stdout=log, stderr=log)

        async def is_ready():
            assert self.process.poll() is None, self.log()
            return await self.probe("/readyz") == 200

        await until(is_ready, f"{self.name} to be ready")

    async def probe(self, path):
        with suppress(httpx.TransportError):
            async with httpx.AsyncClient(trust_env=False, verify=False) as http:
                return (await http.get(f"http://127.0.0.1:{self._port}{path}")).status_code

    async def exited(self):
        await until(lambda: self.process.poll() is not None, f"{self.name} to exit")
        return self.process.returncode

    def die(self):
        """With its keepers, their commands, and all its folders."""
        self.process.kill()
        self.process.wait()
        for mark in self.home.glob("calls/*/started"):
            with suppress(psutil.Error, ValueError):
                if (keeper := psutil.Process(int(mark.read_text()))).cwd() == str(mark.parent):
                    keeper.kill()
        for command in self.commands():
            with suppress(psutil.Error):
                command.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def log(self):
        return self._log.read_text()


class Team(Machine):
    """As a machine, it is that of a client, which has no worker."""

    def __init__(self, folder, database_url):
        super().__init__(folder)
        self.folder, self.hosts, self._port = folder, {}, dev_server.free_port()
        self.address = f"127.0.0.1:{self._port}"
        self.variables = {"TEMPORAL_ADDRESS": self.address, "OUTLAST_DATABASE_URL": database_url}
        self.environment |= self.variables

    async def __aenter__(self):
        binary, files = await binaries.ensure(binaries.TEMPORAL), (self.folder / "temporal.db", self.folder / "log")
        self.temporal = dev_server.start(str(binary), files[0], self._port, dev_server.free_port(), files[1])
        await until(lambda: dev_server.listens(self.temporal.pid, self._port), "Temporal")
        return self

    async def __aexit__(self, *_):
        for host in self.hosts.values():
            if host.process:
                host.die()
        self.temporal.kill()
        self.temporal.wait()

    async def workflow(self, session_id):
        return (await temporal.connect(self.address)).get_workflow_handle(session_id)

    def log(self):
        return "".join(host.log() for host in self.hosts.values())


class TeamLab(Lab):
    """Its folder is the repository that jobs are given."""

    async def __aexit__(self, *_):
        pass

    async def add_hosts(self, *names, options=(), variables=None, **settings):
        hosts = [Host(self.stack, name, options, variables or {}) for name in names]
        for host in hosts:
            self.stack.hosts[host.name] = host
            host.configure(self.model, **settings)
        await asyncio.gather(*(host.start() for host in hosts))
        return hosts

    async def start(self, prompt="go", **options):
        if not (self.folder / ".git").exists():
            self.commit_all()
        return await self.outlast.run(prompt, **({} if "session" in options else {"repo": str(self.folder)}) | options)

    async def host_of(self, job):
        return self.stack.hosts[(await job.info()).host]

    def outside(self, name):
        """A path that every host can reach, and that no clone holds."""
        return self.user_home / name


@asynccontextmanager
async def team_lab(postgres_server, model, folder):
    async with Team(folder, postgres_server.new_database()) as team:
        with patch.dict(os.environ, team.variables):
            async with Outlast.open(team.home) as outlast:
                yield TeamLab(team, outlast, model, folder)
