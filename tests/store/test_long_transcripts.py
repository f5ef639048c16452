"""What a client asks when it opens a session reads only a few of its messages."""

import pytest

from outlast.contracts.transcript import AssistantMessage, MessagePath, MessageTime, ModelRef, UserMessage
from outlast.store import transcripts
from tests.store.sessions import ROOT

STEPS = 150


@pytest.fixture
async def parsed(store, monkeypatch):
    """The messages that are read. Four are a person's, and the nth has the time n."""
    path, model = MessagePath(cwd="/w", root="/w"), ModelRef.parse("a/b")
    reply = {"provider_id": "a", "model_id": "b", "mode": "build", "path": path}

    def write(tx):
        prompt = ""
        for at, role in enumerate("u" + "a" * STEPS + "uu" + "a" * STEPS + "u", 1):
            fields = {"id": f"msg_{at}", "session_id": ROOT, "time": MessageTime(created=at), "agent": "build"}
            if role == "u":
                prompt = fields["id"]
                tx.transcripts.add_message(UserMessage(**fields, model=model))
            else:
                tx.transcripts.add_message(AssistantMessage(**fields, **reply, parent_id=prompt))

    await store.write(ROOT, write)
    seen, parse = [], transcripts._INFO.validate_json
    monkeypatch.setattr(transcripts._INFO, "validate_json", lambda data: seen.append(data) or parse(data))
    return seen


async def test_prompts_and_the_end_of_a_copy_are_found_without_reading_the_steps(store, parsed):
    said = await store.read(lambda tx: [info.time.created for info in tx.transcripts.user_messages(ROOT)])
    assert said == [304, 153, 152, 1] and len(parsed) < 10
    for time, last in ((1, None), (2, "msg_1"), (100, "msg_99"), (304, "msg_303"), (999, "msg_304")):
        parsed.clear()
        found = await store.read(lambda tx, time=time: tx.transcripts.last_older_than(ROOT, time))
        assert (found and found.id) == last and len(parsed) < 15
    assert await store.read(lambda tx: tx.transcripts.last_older_than("ses_none", 9)) is None
