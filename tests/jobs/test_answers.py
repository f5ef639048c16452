"""Answers for programs: `--schema` and `--format pi`."""

import json

import pytest

from outlast.clients.demo.scripted import Reply
from outlast.clients.sdk import UsageError
from tests.support.scripts import bash, call

pytestmark = pytest.mark.direct

SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}


async def test_the_model_is_asked_again_until_its_answer_fits_and_only_that_is_printed(lab):
    lab.write("schema.json", f"\ufeff// What I want.\r\n{json.dumps(SCHEMA)}")
    lab.script(Reply("Counting.", [bash("true")]), "Three.", '{"count": "3"}', '```json\n{"count": 3}\n```')
    ran = await lab.cli("run", "--schema", "schema.json", "count")
    assert ran.json == {"count": 3}
    first, not_json, wrong_type = lab.model.requests[-1].contents("user")
    assert '"required": ["count"]' in first and "not JSON" in not_json and "At $.count" in wrong_type


async def test_an_answer_that_never_fits_fails_the_job(lab):
    lab.script()
    job = await lab.start(schema=SCHEMA)
    assert "never fitted" in (await lab.ended(job)).reason and len(lab.model.requests) == 4
    with pytest.raises(UsageError, match="has no result"):
        await job.result()


@pytest.mark.parametrize("schema", [{"type": "integr"}, {"$ref": "http://127.0.0.1:1/schema"}])
async def test_a_schema_that_cannot_be_used_is_refused(lab, schema):
    with pytest.raises(UsageError, match="The schema"):
        await lab.start(schema=schema)


async def test_pis_event_stream(lab):
    lab.script(Reply("Looking.", [bash("echo hi"), call("read", filePath="absent")], reasoning="Hm."), "Seen.")
    events = [json.loads(line) for line in (await lab.cli("run", "--format", "pi", "go")).out.splitlines()]
    message, tool = ["message_start", "message_end"], ["tool_execution_start", "tool_execution_end"]
    first_turn = ["turn_start", *message, *message, *tool, *message, *tool, *message, "turn_end"]
    expected = ["session", "agent_start", *first_turn, "turn_start", *message, "turn_end", "agent_end", "agent_settled"]
    assert [event["type"] for event in events if event["type"] != "message_update"] == expected

    updates = [event["assistantMessageEvent"] for event in events if event["type"] == "message_update"]
    assert "".join(update["delta"] for update in updates if update["type"] == "text_delta") == "Looking.Seen."
    _, reply, good, bad, answer = events[-2]["messages"]
    assert [block["type"] for block in reply["content"]] == ["thinking", "text", "toolCall", "toolCall"]
    assert (reply["stopReason"], reply["usage"]["totalTokens"], answer["stopReason"]) == ("toolUse", 110, "stop")
    assert (good["toolCallId"], good["isError"], bad["isError"]) == (reply["content"][2]["id"], False, True)
