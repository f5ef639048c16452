"""The embedded HTTP server, as its clients meet it."""

import asyncio
import json
import subprocess
from contextlib import asynccontextmanager

import httpx

from outlast.base.home import Home
from outlast.workers.stack import access
from tests.support.stack import OUTLAST


def server_for(lab):
    """With the lab's environment lent to it, as `outlast web` does."""
    access.lend_environment(Home.open(lab.stack.home), lab.environment | {"PWD": str(lab.folder)})
    return lab.outlast.status().server


def client_for(lab):
    return client_of(server_for(lab))


def client_of(server):
    return httpx.AsyncClient(base_url=server.url, auth=("opencode", server.password), timeout=90, trust_env=False)


@asynccontextmanager
async def served(lab, *arguments, password="the operator's"):
    """A server of its own. The client has no password yet."""
    environment = lab.environment | {"OUTLAST_SERVER_PASSWORD": password}
    with subprocess.Popen([*OUTLAST, *arguments], env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = (await asyncio.to_thread(server.stdout.readline)).strip()
            async with httpx.AsyncClient(base_url=url, timeout=90, trust_env=False) as http:
                yield http
        finally:
            server.kill()


@asynccontextmanager
async def events(http, last_id=None):
    """Yields an iterator of (id, event), once connected."""

    async def parsed(lines):
        name = None
        async for line in lines:
            name = line.removeprefix("id: ") if line.startswith("id: ") else name
            if line.startswith("data: "):
                yield name, json.loads(line.removeprefix("data: "))

    async with http.stream("GET", "/event", headers={"last-event-id": last_id} if last_id else {}) as response:
        stream = parsed(response.aiter_lines())
        assert (await anext(stream))[1]["type"] == "server.connected"
        yield stream
