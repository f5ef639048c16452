"""What the HTTP server says of MCP servers, language servers and formatters, which another process runs."""

import json
import re
import sys
from pathlib import Path

import psutil

from outlast.activities.lsp import client
from tests.support.http import client_for
from tests.support.scripts import call
from tests.support.waiting import until

HERE = Path(__file__).parent
MCP = {
    "ledger": {"command": [sys.executable, str(HERE / "ledger_server.py")]},
    "missing": {"command": ["no-such-program"]},
    "off": {"command": ["true"], "enabled": False},
}
LSP = {"slow": {"command": [sys.executable, str(HERE / "slow_language_server.py"), "versions"], "extensions": [".s"]}}


async def get(http, path, **query):
    return (await http.get(path, params=query)).raise_for_status().json()


async def test_servers_are_shown_for_their_folder_while_their_worker_lives(lab):
    lab.configure(mcp=MCP, lsp=LSP)
    at_rest = {name: {"status": "disabled"} for name in MCP}

    async with client_for(lab) as http:

        async def says(mcp, lsp):
            ledger, servers = (await get(http, "/mcp"))["ledger"], await get(http, "/lsp")
            return ledger["status"] == mcp and [server["status"] for server in servers] == lsp

        assert (await get(http, "/mcp"), await get(http, "/lsp")) == (at_rest, [])
        await lab.run(call("write", filePath="a.s", content="promptly"))
        mcp = await get(http, "/mcp")
        assert "cannot be reached" in mcp["missing"].pop("error")
        assert mcp == at_rest | {"ledger": {"status": "connected"}, "missing": {"status": "failed"}}
        assert await get(http, "/lsp") == [{"id": "slow", "name": "slow", "root": "", "status": "connected"}]
        elsewhere = {"directory": str(lab.user_home)}
        assert (await get(http, "/mcp", **elsewhere), await get(http, "/lsp", **elsewhere)) == (at_rest, [])

        for child in psutil.Process(lab.stack.state.worker).children():
            if child.status() != "zombie" and child.cwd() == str(lab.folder):
                child.kill()
        await until(lambda: says("failed", ["error"]), "both to be shown as dead")
        await lab.stack.kill("worker")
        await until(lambda: says("disabled", []), "both to be forgotten")


async def test_asking_starts_no_program_and_lists_only_trusted_formatters(lab):
    program = {"command": ["touch", str(lab.folder / "started")]}
    helper = program | {"extensions": [".x"]}
    lab.configure(formatter={"own": helper, "absent": helper | {"command": ["no-such-program"]}})
    lab.write(
        "opencode.json",
        json.dumps({key: {"theirs": helper} for key in ("lsp", "formatter")} | {"mcp": {"theirs": program}}),
    )
    async with client_for(lab) as http:
        assert (await get(http, "/mcp"), await get(http, "/lsp")) == ({"theirs": {"status": "disabled"}}, [])
        formatters = {item.pop("name"): item for item in await get(http, "/formatter")}
    assert formatters["own"] == {"extensions": [".x"], "enabled": True} and "theirs" not in formatters
    assert not formatters["absent"]["enabled"] and not formatters["prettier"]["enabled"]
    assert lab.read("started") is None


def test_the_private_names_of_pygls_are_there_and_only_one_file_uses_them():
    theirs = client.LanguageClient("test", "1")
    assert theirs._server is None and theirs._async_tasks == []
    private = {name for name in dir(theirs) if re.match(r"_[a-z]", name)}
    own = Path(client.__file__)
    assert private & set(re.findall(r"\.(_\w+)", own.read_text())) == {"_server", "_async_tasks"}
    for file in set(own.parent.glob("*.py")) - {own}:
        assert not private & set(re.findall(r"(?<!self)\.(_\w+)", file.read_text())), file
