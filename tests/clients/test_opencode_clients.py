"""OpenCode's own clients, unmodified, from npm."""

from pathlib import Path

import pytest

from tests.support.http import server_for
from tests.support.programs import from_npm, opencode_environment
from tests.support.scripts import bash, task
from tests.support.stack import run_command


@pytest.mark.slow
async def test_the_sdk_creates_prompts_follows_approves_and_lists_children(lab, tmp_path):
    lab.configure(permission={"bash": "ask"})
    lab.script(go=[task("work"), "All done."], work=[bash("touch f")])
    server, sdk = server_for(lab), from_npm("@opencode-ai/sdk@1.19.5") / "@opencode-ai/sdk"
    command = ["node", Path(__file__).with_name("opencode_sdk.mjs"), sdk, server.url, server.password]
    seen = (await run_command(*command, cwd=lab.folder, env=opencode_environment(tmp_path / "scratch"))).json

    (child,) = seen["children"]
    assert [part["text"] for part in seen["answer"]["parts"] if part["type"] == "text"] == ["All done."]
    assert (seen["asked"]["sessionID"], seen["asked"]["patterns"], lab.read("f")) == (child["id"], ["touch f"], "")
    assert child["title"] == "work (@general subagent)"
    assert {"session.created", "message.updated", "message.part.updated", "permission.replied"} <= set(seen["types"])


async def test_run_attach_completes_a_job(lab, tmp_path):
    lab.script(bash("echo x >>f; echo printed"), "The answer.")
    server, opencode = server_for(lab), from_npm("opencode-ai@1.19.5") / ".bin/opencode"
    command = [opencode, "run", "--attach", server.url, "--password", server.password, "--dir", lab.folder, "go"]
    ran = await run_command(*command, cwd=lab.folder, env=opencode_environment(tmp_path / "scratch"))
    assert (ran.code, ran.out.strip(), lab.read("f")) == (0, "The answer.", "x\n"), ran
    assert ran.err.count("$ \x1b[0mecho x") + ran.err.count("$ echo x") == 1
    assert "question" not in [tool["function"]["name"] for tool in lab.model.requests[0].body["tools"]]
