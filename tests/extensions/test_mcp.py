"""MCP servers: the reference one, and two that misbehave or guard themselves on purpose."""

import asyncio
import json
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

from outlast.activities.mcp.pool import McpConnections
from outlast.activities.tools.external import legalised
from outlast.base.home import Home
from outlast.contracts.extensions import ExternalTool, McpServer
from outlast.workers.stack.dev_server import free_port
from tests.support.programs import from_npm, node_path
from tests.support.scripts import Held, call
from tests.support.stack import OUTLAST, is_alive
from tests.support.waiting import until

HERE = Path(__file__).parent
TOKEN = "ledger-token-0123456789"
LEDGER = {"command": [sys.executable, str(HERE / "ledger_server.py")], "environment": {"LEDGER_TOKEN": TOKEN}}
SLOPPY = {"command": [sys.executable, str(HERE / "sloppy_server.py")]}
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


def over_http(everything, port, transport="streamableHttp"):
    return serving(port, "node", "--import", ON_LOOPBACK, everything, transport, PORT=str(port), PATH=node_path())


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


@pytest.mark.slow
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


@pytest.mark.slow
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
    assert mended.parameters["properties"]["list"] == {"type": "array", "items": {}}


@pytest.mark.direct
async def test_a_sloppy_server_costs_only_what_is_faulty_and_its_instructions_go_with_its_tools(lab):
    lab.configure(mcp={"s": SLOPPY, "hidden": SLOPPY}, permission={"hidden_*": "deny"})
    results = [
        {"content": [{"type": "text", "text": "2 rows"}], "structuredContent": {"rows": ["값", "b"]}},
        {"content": [{"type": "text", "text": '{\n "a": 1}'}], "structuredContent": {"a": 1}},
        {
            "content": [{"type": "text", "text": "1"}, {"type": "text", "text": "2"}],
            "structuredContent": {"result": [1, 2]},
        },
        {"structuredContent": [1]},
        {"content": [{"type": "chart", "of": 1}, {"type": "resource_link", "uri": "x://y", "name": "why"}]},
    ]
    job = await lab.run([call("s_echo", result=result) for result in results])
    assert lab.told == [
        '2 rows\n{"rows": ["값", "b"]}',
        '{\n "a": 1}',
        "1\n2",
        "[1]",
        '{"type": "chart", "of": 1}\n[The resource x://y: why]',
    ]
    request = lab.model.requests[0]
    offered = [name for tool in request.body["tools"] if (name := tool["function"]["name"]).startswith("s_")]
    assert offered == ["s_echo", "s_bare", "s_ask"] and "it has no name" in (await job.info()).notice
    assert request.contents("system")[0].count("Search first.") == 1


@pytest.mark.direct
async def test_a_servers_form_is_a_question_that_is_put_again_until_the_answer_fits(lab):
    lab.configure(mcp={"s": SLOPPY})
    lab.commit_all()
    lab.script(call("s_ask"), call("s_ask"))
    job = await lab.start()
    first = await lab.request(job)
    assert "s asks: How many?" in first.title and [o.label for o in first.questions[1].options] == ["Red", "Blue"]
    lab.write("mine.txt", "written meanwhile")
    await lab.outlast.answer(first.id, "many", "Red")
    second = await lab.request(job)
    assert "does not fit" in second.title
    await lab.outlast.answer(second.id, "3\nblue")
    await lab.outlast.reject((await lab.request(job)).id, "Not today.")
    await lab.finish(job)
    assert json.loads(lab.told[0]) == {"action": "accept", "content": {"count": 3, "colour": "b"}}
    assert "decline" in lab.told[1] and "Not today." in lab.told[1]
    assert lab.read("asked") == "xx" and [item.file for item in await job.diff()] == ["asked"]


@pytest.mark.direct
async def test_a_question_ends_when_nobody_is_there_or_the_server_stops_waiting(lab):
    lab.configure(mcp={"s": SLOPPY})
    told = await lab.result(call("s_ask"), unattended=True)
    assert "cancel" in told and "Nobody is there" in told
    lab.script(call("s_ask", until="enough"))
    job = await lab.start()
    await lab.request(job)
    lab.write("enough")
    await lab.finish(job)
    assert lab.told[0].startswith("gave up") and not await job.pending()


@pytest.mark.slow
async def test_a_held_call_goes_on_through_temporal_and_ends_with_an_abort_or_its_server(lab):
    lab.configure(mcp={"s": SLOPPY})
    lab.script(call("s_ask"))
    job = await lab.start()
    await lab.request(job)
    await job.abort()
    lab.script(call("s_ask"), call("s_ask", until="enough"))
    job = await lab.start()
    request = await lab.request(job)
    await job.suspend()
    await lab.reaches(job, "suspended")
    await job.resume()
    await lab.outlast.answer(request.id, '{"count": 2}')
    await lab.request(job)
    lab.write("enough")
    await lab.finish(job)
    assert '"count": 2' in lab.told[0] and "gave up" in lab.told[1]


@pytest.mark.slow
async def test_a_crash_during_a_question_repeats_no_call_that_is_held_open(lab):
    lab.configure(mcp={"s": SLOPPY})
    lab.script(call("s_ask"))
    job = await lab.start()
    request = await lab.request(job)
    await lab.stack.kill("worker")
    await lab.outlast.answer(request.id, "3", "Red")
    await lab.finish(job)
    assert "unknown" in lab.told[0] and lab.read("asked") == "x"


@pytest.mark.slow
async def test_in_the_newer_protocol_a_question_outlasts_a_crash_and_an_older_way_of_asking_is_found_out(lab):
    async with serving(
        port := free_port(), sys.executable, HERE / "asking_server.py", "streamable-http", str(port)
    ) as url:
        lab.configure(mcp={"s": {"url": url, "oauth": False}})
        lab.script(call("s_stateless"), call("s_live"), call("s_live"))
        job = await lab.start()
        request = await lab.request(job)
        await lab.stack.kill("worker")
        await lab.outlast.answer(request.id, "Ada")
        await lab.outlast.answer((await lab.request(job)).id, "Bo")
        await lab.finish(job)
    assert lab.told[0] == "Hello, Ada" and "Called again" in lab.told[1] and lab.told[2] == "Hello, Bo"


@pytest.mark.slow
@pytest.mark.direct
@pytest.mark.parametrize("tool", ["live", "stateless"])
async def test_the_sdks_own_server_can_ask_over_stdio(lab, tool):
    lab.configure(mcp={"s": {"command": [sys.executable, str(HERE / "asking_server.py"), "stdio"]}})
    lab.script(call(f"s_{tool}"))
    job = await lab.start()
    await lab.outlast.answer((await lab.request(job)).id, "Ada")
    await lab.finish(job)
    assert lab.told == ["Hello, Ada"]


@pytest.mark.direct
async def test_the_reference_server_over_the_older_transport_asks_its_form(lab, everything):
    async with over_http(everything, free_port(), "sse") as url:
        lab.configure(mcp={"all": {"type": "remote", "url": url.replace("/mcp", "/sse")}})
        lab.script(call("all_trigger-elicitation-request"))
        job = await lab.start()
        await lab.outlast.answer((await lab.request(job)).id, '{"name": "Ada", "check": true, "integer": 7}')
        await lab.finish(job)
    assert '"name": "Ada"' in lab.told[0] and '"integer": 7' in lab.told[0]


@pytest.mark.parametrize("manner", ["paged", "whole"])
async def test_an_empty_cursor_is_followed_and_lists_no_tool_twice(tmp_path, manner):
    pool, server = McpConnections(Home(tmp_path)), McpServer(command=(*SLOPPY["command"], manner))
    tools = await (await pool.connection("s", server, tmp_path, {})).tools()
    await pool.stop(idle_for=0)
    assert [tool.get("name") for tool in tools] == ["echo", "bare", None, "text", "ask"]
