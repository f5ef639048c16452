"""MCP servers: the reference one, and two that misbehave or guard themselves on purpose."""

import asyncio
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest

from outlast.activities.tools.external import legalised
from outlast.contracts.extensions import ExternalTool
from outlast.workers.stack.dev_server import free_port
from tests.support.programs import from_npm, node_path
from tests.support.scripts import Held, call
from tests.support.stack import OUTLAST, is_alive
from tests.support.waiting import until

HERE = Path(__file__).parent
TOKEN = "ledger-token-0123456789"
LEDGER = {"command": [sys.executable, str(HERE / "ledger_server.py")], "environment": {"LEDGER_TOKEN": TOKEN}}
# The reference server takes a port and no host, so it is told here to keep to loopback.
ON_LOOPBACK = """data:text/javascript,import net from 'net'; const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ...rest) { return listen.call(this, port, '127.0.0.1', ...rest) }"""


@asynccontextmanager
async def serving(port, *command, **variables):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.DEVNULL) as server:
        try:
            await until(listens, "the server")
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.kill()


@pytest.fixture
def everything(lab):
    lab.environment["PATH"] = node_path()
    return str(from_npm("@modelcontextprotocol/server-everything@2026.8.31") / ".bin/mcp-server-everything")


def over_http(everything, port):
    return serving(
        port, "node", "--import", ON_LOOPBACK, everything, "streamableHttp", PORT=str(port), PATH=node_path()
    )


async def use_everything(lab):
    calls = [
        call("all_echo", message="한글"),
        call("all_get-sum", a=2, b=3),
        call("all_get-sum", a="x"),
        call("all_resource"),
    ]

    def first_resource(request):
        return call("all_resource", uri=request.contents("tool")[3].split()[0])

    await lab.run(calls, first_resource, call("all_get-tiny-image"))
    echoed, total, refused, _, resource, _ = lab.told
    assert echoed == "Echo: 한글" and "5" in total and refused.startswith("Error:") and len(resource) > 100
    assert lab.model.requests[-1].contents("user")[-1][1]["image_url"]["url"].startswith("data:image/png;base64,")

    (listed,) = (await lab.cli("mcp", "list", "--json")).json
    assert "echo" in listed["tools"] and "args-prompt" in listed["prompts"]
    await lab.run(prompt="Seoul", command="all:args-prompt")
    assert "Seoul" in lab.model.requests[-1].contents("user")[0]


async def test_the_reference_server_over_stdio(lab, everything):
    lab.configure(mcp={"all": {"type": "local", "command": [everything, "stdio"]}})
    await use_everything(lab)


async def test_the_reference_server_over_http_and_after_its_restart(lab, everything):
    async with over_http(everything, port := free_port()) as url:
        lab.configure(mcp={"all": {"type": "remote", "url": url}})
        await use_everything(lab)
    async with over_http(everything, port):
        assert await lab.result(call("all_get-sum", a=1, b=1)) == "The sum of 1 and 1 is 2."


@pytest.mark.parametrize(("tool", "calls", "told"), [("bank_pay", 1, "unknown"), ("bank_pay_again", 2, "paid")])
async def test_after_a_crash_only_an_idempotent_tool_is_called_again(lab, tool, calls, told):
    lab.configure(mcp={"bank": LEDGER})
    lab.script(call(tool))
    job = await lab.start()
    await lab.appears("calls")
    await lab.stack.kill("worker")
    lab.write("go")
    await lab.finish(job)
    assert len(lab.read("calls").split()) == calls and told in lab.told[0]


async def test_one_connection_serves_every_step_and_is_made_again_when_the_server_dies(lab):
    lab.configure(mcp={"bank": LEDGER, "dead": {"command": ["false"]}, "absent": {"command": ["no-such-program"]}})
    lab.write("go")
    held = Held(call("bank_pay"))
    lab.script(call("bank_token"), call("bank_pay"), held, call("bank_crash"), call("bank_token"))
    job = await lab.start()
    await until(lambda: held.asked, "the third step")
    (first,) = map(int, lab.read("starts").split())
    os.kill(first, signal.SIGKILL)
    await until(lambda: not is_alive(first), "the server to die")
    held.release()
    await lab.finish(job)

    assert lab.told[:3] == ["[key hidden by outlast]", "paid", "paid"] and "unknown" in lab.told[3]
    assert (len(lab.read("starts").split()), len(lab.read("calls").split())) == (3, 3)
    notice = (await job.info()).notice
    assert "server dead cannot be reached" in notice and "server absent cannot be reached" in notice


@pytest.mark.direct
async def test_its_tools_are_under_the_rules(lab):
    lab.configure(mcp={"bank": LEDGER}, permission={"bank_crash": "deny"})
    lab.script(call("bank_token"), call("bank_crash"), call("bank_pay"))
    job = await lab.start(agent="plan")
    assert (await lab.request(job)).title == "bank_pay: {}"
    assert "Permission denied" in lab.told[1] and lab.read("calls") is None
    assert "bank_crash" not in str(lab.model.requests[0].body["tools"])


async def test_a_header_or_an_oauth_login_opens_a_guarded_server(lab):
    async with serving(port := free_port(), sys.executable, HERE / "guarded_server.py", str(port)) as url:
        lab.configure(mcp={"g": {"url": url, "headers": {"Authorization": "Bearer a-static-token-0123"}}})
        assert await lab.result(call("g_hello")) == "hello, friend"

        lab.configure(mcp={"g": {"url": url}})
        assert "outlast mcp login g" in (await (await lab.run()).info()).notice
        options = {"cwd": lab.folder, "env": lab.environment, "stderr": subprocess.PIPE}
        login = await asyncio.create_subprocess_exec(*OUTLAST, "mcp", "login", "g", **options)
        await login.stderr.readuntil(b"log in:\n")
        async with httpx.AsyncClient(follow_redirects=True, trust_env=False) as browser:
            await browser.get((await login.stderr.readline()).decode().strip())
        assert await login.wait() == 0
        assert await lab.result(call("g_hello")) == "hello, friend"


def test_names_and_schemas_are_made_legal_and_a_hopeless_tool_is_dropped():
    def tool(name, parameters=None):
        return ExternalTool(
            name=name, description="", parameters=parameters or {}, source="mcp", owner="s", own_name=name
        )

    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}
    members = {"list": {"type": "array"}, "maybe": {"anyOf": [{"type": "integer"}, {"type": "null"}]}, "tree": node}
    awkward = tool("awkward", {"properties": members, "required": ["list", "gone"], "$defs": {"node": node}})
    hopeless = [
        tool("text", {"type": "string"}),
        tool("far", {"$ref": "http://elsewhere/x"}),
        tool("lost", {"$ref": "#/x"}),
    ]
    named, warnings = [tool(name) for name in ("a/b", "a.b", "read", "9 lives", "x" * 99, "한")], []
    *renamed, mended = legalised([*named, *hopeless, awkward], ["read"], warnings.append)

    names = [item.name for item in renamed]
    assert len({*names, "read"}) == 7 and all(re.fullmatch(r"[a-zA-Z_][\w-]{0,63}", name, re.ASCII) for name in names)
    assert [item.own_name for item in renamed] == [item.name for item in named] and len(warnings) == 3
    assert mended.parameters["properties"]["list"] == {"type": "array", "items": {"type": "string"}}
    assert mended.parameters["properties"]["maybe"] == {"type": "integer"}
    assert mended.parameters["required"] == ["list"] and "$ref" not in str(mended.parameters)
