"""The two installations that are frozen, each wholly in one folder. Neither has a worker until it is started."""

import os
from contextlib import asynccontextmanager
from unittest.mock import patch

from outlast.clients.sdk import Outlast
from tests.support.lab import Lab
from tests.support.stack import Stack
from tests.support.team import Host, Team


class Site(Lab):
    def __init__(self, stack, model, place):
        super().__init__(stack, None, model, place)
        self.place = place

    def project(self, story):
        return self.place / "projects" / story


class HomeSite(Site):
    """One person's home, with its embedded stack."""

    kind = "home"

    def __init__(self, model, place):
        super().__init__(Stack(place), model, place)
        self.machine = self.stack
        self.database_url = f"sqlite:///{self.stack.home}/outlast.db"

    @asynccontextmanager
    async def opened(self):
        with self.stack:
            async with Outlast.open(self.stack.home) as self.outlast:
                yield self

    async def start_worker(self):
        await self.stack.up()

    async def stop(self):
        await self.stack.down()


class TeamSite(Site):
    """PostgreSQL, Temporal and one host. The client is on that host, where undo and merge have the files at hand."""

    kind = "team"

    def __init__(self, model, place, database_url):
        super().__init__(Team(place, database_url), model, place)
        self.machine = self.stack.hosts["north"] = Host(self.stack, "north", (), {})
        self.database_url = database_url

    @asynccontextmanager
    async def opened(self):
        with patch.dict(os.environ, self.stack.variables):
            async with self.stack, Outlast.open(self.machine.home) as self.outlast:
                yield self

    async def start_worker(self):
        await self.machine.start()

    async def stop(self):
        self.machine.process.kill()
        self.machine.process.wait()
        self.stack.temporal.terminate()
        self.stack.temporal.wait()
