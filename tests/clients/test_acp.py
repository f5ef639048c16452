"""`outlast acp`, driven by the protocol's own client."""

import asyncio
import sys
from functools import partial
from pathlib import Path

import pytest
from acp import RequestError, schema, spawn_agent_process

from outlast.clients.acp.agent import EditorAgent
from outlast.clients.acp.changes import hunks
from outlast.clients.demo.scripted import Reply
from outlast.clients.sdk import Budget
from tests.support.scripts import bash, call, gated
from tests.support.stack import OUTLAST
from tests.support.waiting import until


class Editor:
    def __init__(self):
        self.updates, self.asked = [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append(tool_call)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=options[0].option_id))

    def of(self, kind):
        return [update for update in self.updates if isinstance(update, kind)]

    def words(self, kind=schema.AgentMessageChunk):
        return "".join(update.content.text for update in self.updates if isinstance(update, kind))


async def test_a_conversation_with_an_approval_a_question_a_cancel_and_a_reload(lab):
    lab.configure(permission={"bash": {"touch *": "ask"}})
    todos, question = (
        call("todowrite", todos=[{"content": "Do it", "status": "completed"}]),
        call("question", questions=[{"question": "Which?"}]),
    )
    lab.script([todos, bash("touch f")], question, "Blue it is.", bash(f"echo >began; {gated()}"))
    editor = Editor()
    async with spawn_agent_process(editor, *OUTLAST, "acp", env=lab.environment) as (agent, _):

        def say(words):
            return agent.prompt(session.session_id, [schema.TextContentBlock(text=words)])

        assert (await agent.initialize(1)).agent_capabilities.load_session
        session = await agent.new_session(str(lab.folder))
        assert [mode.id for mode in session.modes.available_modes] == ["build", "plan"]
        assert [(await say(words)).stop_reason for words in ("go", "Blue")] == ["end_turn"] * 2
        assert (editor.words().split(), lab.read("f")) == (["Which?", "Blue", "it", "is."], "")
        calls = [
            update for update in editor.updates if getattr(update, "tool_call_id", "") == editor.asked[0].tool_call_id
        ]
        assert (calls[0].kind, calls[-1].status) == ("execute", "completed")
        assert any(isinstance(update, schema.AgentPlanUpdate) for update in editor.updates)

        turn = asyncio.create_task(say("more"))
        await lab.appears("began")
        await agent.cancel(session.session_id)
        assert (await turn).stop_reason == "cancelled"
        editor.updates.clear()
        await agent.load_session(str(lab.folder), session.session_id)
        assert (editor.words(schema.UserMessageChunk), editor.words()) == ("gomore", "Blue it is.")


@pytest.mark.slow
async def test_the_editor_is_told_of_commands_diffs_locations_and_the_mode_that_holds(lab):
    think = {"template": "Think about $ARGUMENTS", "description": "Plan it", "agent": "plan"}
    lab.configure(command={"think": think}, permission={"edit": "ask"})
    before = "".join(f"line {number}\n" for number in range(1, 21))
    file = str(lab.write("a.txt", before))
    edit = call("edit", filePath="a.txt", oldString="line 12", newString="twelve")
    lab.script(
        call("read", filePath="a.txt", offset=3), edit, "Done.", "A plan.", bash(f"echo >began; {gated()}"), "Done."
    )
    editor = Editor()
    async with spawn_agent_process(editor, *OUTLAST, "acp", env=lab.environment) as (agent, _):

        def say(words):
            return agent.prompt(session, [schema.TextContentBlock(text=words)])

        await agent.initialize(1)
        session = (await agent.new_session(str(lab.folder))).session_id
        (offer,) = await until(lambda: editor.of(schema.AvailableCommandsUpdate), "the commands")
        assert [(item.name, item.description) for item in offer.available_commands] == [("think", "Plan it")]

        await say("go")
        calls = editor.of(schema.ToolCallStart | schema.ToolCallProgress)
        assert [(call.locations[0].path, call.locations[0].line) for call in (calls[0], calls[-1])] == [
            (file, 3),
            (file, 12),
        ]
        (asked,), (made,) = editor.asked[0].content, calls[-1].content
        assert asked.path == file and "line 12" in asked.old_text and "twelve" in asked.new_text
        assert (made.path, made.old_text, made.new_text) == (file, before, lab.read("a.txt"))

        await say("/think\nthe rest")
        assert lab.model.requests[-1].contents("user")[-1].startswith("Think about the rest")
        assert editor.of(schema.CurrentModeUpdate)[-1].current_mode_id == "plan"
        assert (await agent.load_session(str(lab.folder), session)).modes.current_mode_id == "plan"
        with pytest.raises(RequestError, match="no mode"):
            await agent.set_session_mode(session_id=session, mode_id="explore")

        await agent.set_session_mode(session_id=session, mode_id="build")
        turn = asyncio.create_task(say("more"))
        await lab.appears("began")
        await agent.set_session_mode(session_id=session, mode_id="plan")
        assert (await (await lab.outlast.job(session)).info()).agent == "plan"
        await agent.cancel(session)
        await turn


def test_a_line_that_looks_like_a_header_stays_in_its_hunk_and_a_cut_hunk_is_left_out():
    patch = (
        "--- a\n+++ a\n@@ -1,2 +1,2 @@\n same\n--- x\n+++ y\n--- b\n+++ b\n@@ -0,0 +1 @@\n+new\n@@ -7,2 +7,2 @@\n-cut\n"
    )
    found = [(hunk.path, hunk.line, hunk.old, hunk.new) for hunk in hunks(patch, Path("/p"))]
    assert found == [("/p/a", 2, "same\n-- x\n", "same\n++ y\n"), ("/p/b", 1, None, "new\n")]


@pytest.mark.slow
async def test_the_editors_mcp_servers_join_a_configuration_that_has_comments(lab):
    script = Path(__file__).parents[1] / "extensions/ledger_server.py"
    token = schema.EnvVariable(name="LEDGER_TOKEN", value="ledger-token-0123456789")
    server = schema.McpServerStdio(name="bank", command=sys.executable, args=[str(script)], env=[token])
    own = {"OPENCODE_CONFIG_CONTENT": '{"permission": {"bash": "deny",}} // No shell.'}
    lab.script("Done.")
    async with spawn_agent_process(Editor(), *OUTLAST, "acp", env=lab.environment | own) as (agent, _):
        await agent.initialize(1)
        session = await agent.new_session(str(lab.folder), mcp_servers=[server])
        await agent.prompt(session.session_id, [schema.TextContentBlock(text="go")])
    offered = {tool["function"]["name"] for tool in lab.model.requests[0].body["tools"]}
    assert "bank_pay" in offered and "bash" not in offered


@pytest.fixture
async def opened(lab, monkeypatch):
    """An agent in this process, its editor, and a new session."""
    for name, value in lab.environment.items():
        monkeypatch.setenv(name, value)
    agent, editor = EditorAgent(lab.outlast, trust=False), Editor()
    agent.on_connect(editor)
    return agent, editor, (await agent.new_session(str(lab.folder))).session_id


@pytest.mark.parametrize(
    ("finish", "stop_reason", "said"),
    [("content_filter", "refusal", "refused"), ("length", "max_tokens", "output limit")],
)
async def test_a_turn_that_the_model_cannot_finish_has_its_stop_reason(lab, opened, finish, stop_reason, said):
    agent, editor, session = opened
    lab.script(*[Reply("I", finish=finish)] * 9)
    assert (await agent.prompt(session, [schema.TextContentBlock(text="go")])).stop_reason == stop_reason
    assert said in editor.words()


async def test_a_cancel_that_overtakes_its_prompt_still_ends_the_job(lab, opened, monkeypatch):
    agent, _, session = opened
    run = lab.outlast.run

    async def cancelled_first(*arguments, **options):
        await agent.cancel(session)
        return await run(*arguments, **options)

    monkeypatch.setattr(lab.outlast, "run", cancelled_first)
    lab.script(bash(gated()))
    assert (await agent.prompt(session, [schema.TextContentBlock(text="go")])).stop_reason == "cancelled"
    assert (await (await lab.outlast.job(session)).info()).state == "aborted"


async def test_loading_a_session_replays_the_images_of_its_prompts(lab, opened):
    agent, editor, session = opened
    pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
    prompt = [schema.TextContentBlock(text="go"), schema.ImageContentBlock(mime_type="image/png", data=pixel)]
    lab.script("Done.")
    await agent.prompt(session, prompt)
    assert not editor.of(schema.UserMessageChunk)
    await agent.load_session(str(lab.folder), session)
    assert [chunk.content for chunk in editor.of(schema.UserMessageChunk)] == prompt


async def test_an_unknown_session_is_a_resource_that_is_not_found(lab, opened):
    agent, *_ = opened
    for request in (agent.load_session(str(lab.folder), "ses_none"), agent.prompt("ses_none", [])):
        with pytest.raises(RequestError) as raised:
            await request
        assert (raised.value.code, raised.value.data) == (-32002, {"sessionId": "ses_none"})


async def test_a_budget_of_steps_ends_the_turn_as_too_many_requests(lab, opened, monkeypatch):
    agent, editor, session = opened
    monkeypatch.setattr(lab.outlast, "run", partial(lab.outlast.run, budget=Budget(steps=1)))
    lab.script(bash("true"), bash("true"))
    assert (await agent.prompt(session, [schema.TextContentBlock(text="go")])).stop_reason == "max_turn_requests"
    assert "A message resumes it" in editor.words()
