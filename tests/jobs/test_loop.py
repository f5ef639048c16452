"""What the loop makes of a model's replies, odd ones included."""

import json

import pytest

from outlast.clients.demo.scripted import Call, Raw, Reply, chunk
from tests.support.lab import outputs_of, parts_of
from tests.support.scripts import attempts, bash, call

pytestmark = pytest.mark.usefixtures("either_way")


def calls_sent(request):
    return [item for message in request.body["messages"] for item in message.get("tool_calls", ())]


def fragment(call_id, index, name, arguments):
    return chunk({"tool_calls": [{"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}]})


async def test_calls_that_change_things_run_in_the_order_given(lab):
    lab.write("f", "one two\n")
    edits = [call("edit", filePath="f", oldString=old, newString=old.upper()) for old in ("one", "two")]
    results = await lab.results(*edits, bash("cat f"), call("read", filePath="f"))
    assert results[2:] == ["ONE TWO\nExit code: 0", "1: ONE TWO"]


async def test_the_loop_goes_on_when_a_reply_with_calls_says_stop(lab):
    job = await lab.run(Reply(calls=[bash("echo ran")], finish="stop"), "Seen.")
    assert (lab.told, await job.text()) == (["ran\nExit code: 0"], "Seen.")


async def test_call_ids_that_repeat_or_are_empty_become_unique_and_stay_so(lab):
    steps = [Call("bash", {"command": f"echo {n} >>f"}, call_id) for n, call_id in enumerate(["same", "same", "", ""])]
    await lab.run(*steps)

    ids = [item["id"] for item in calls_sent(lab.model.requests[-1])]
    answered = [message["tool_call_id"] for message in lab.model.requests[-1].body["messages"][3::2]]
    assert lab.read("f") == "0\n1\n2\n3\n"
    assert len(set(ids)) == 4 and all(ids) and answered == ids
    assert [item["id"] for item in calls_sent(lab.model.requests[-2])] == ids[:3]


async def test_a_reply_with_one_id_twice_runs_nothing(lab):
    results = await lab.results(*(Call("bash", {"command": f"touch {name}"}, "same") for name in "ab"))
    assert all("same id" in text for text in results) and len(results) == 2
    assert list(lab.folder.iterdir()) == []


async def test_streamed_calls_that_share_an_index_stay_apart(lab):
    pieces = [fragment("a", 0, "bash", '{"command": '), fragment(None, 0, None, '"echo a"}')]
    pieces += [fragment("b", 0, "bash", '{"command": "echo b"}'), chunk({}, "tool_calls"), "data: [DONE]\n\n"]
    await lab.run(Raw(pieces))
    assert lab.told == ["a\nExit code: 0", "b\nExit code: 0"]


@pytest.mark.parametrize("arguments", ['{"command": "touch f', '["touch f"]', '{"command": "touch f"} trailing'])
async def test_broken_arguments_are_not_run_and_go_back_as_an_empty_object(lab, arguments):
    result = await lab.result(Call("bash", arguments))
    assert "not a complete JSON object" in result and lab.read("f") is None
    assert json.loads(calls_sent(lab.model.requests[-1])[0]["function"]["arguments"]) == {}


async def test_a_stream_that_ends_early_is_discarded_and_asked_again(lab):
    cut = Raw([chunk({"content": "Half an ans"}), fragment("a", 0, "bash", '{"command": "touch f"}')])
    job = await lab.run(attempts(cut, "The whole answer."))
    assert [part.text for part in await parts_of(job, "text")] == ["go", "The whole answer."]
    assert lab.read("f") is None and len(await parts_of(job, "retry")) == 1
    assert lab.model.requests[0].body == lab.model.requests[1].body


async def test_blank_text_is_left_out_and_empty_output_has_a_placeholder(lab):
    lab.write("empty")
    await lab.run(Reply(" \n", [bash("true"), call("read", filePath="empty")]))
    assert lab.model.requests[-1].contents("assistant") == [""]
    assert lab.told == ["(no output)\nExit code: 0", "The file is empty."]


async def test_an_empty_reply_is_asked_again(lab):
    job = await lab.run(attempts(Reply(""), "Here."))
    assert await job.text() == "Here."


async def test_a_reply_cut_at_the_output_limit_is_not_taken_for_the_end(lab):
    job = await lab.run(Reply("The first half", finish="length"), "and the second.")
    assert "cut off at the output limit" in lab.model.requests[-1].contents("user")[-1]
    assert await job.text() == "and the second."


async def test_near_misses_are_repaired(lab):
    lab.write("f", "a\nb\nc\n")
    results = await lab.results(
        Call("Read", {"path": "f", "offset": "2", "limit": 1.0}),
        Call("shell", {"cmd": "echo hi", "description": "greets", "timeout": None}),
        Call("todo_write", {"todos": '[{"content": "x", "id": "1"}]'}),
    )
    assert [text.split("\n")[0] for text in results] == ["2: b", "hi", "The list is saved: 0 of 1 done."]


async def test_a_bad_call_goes_back_as_an_error_to_act_on(lab):
    results = await lab.results(call("teleport"), call("read"), bash("true", sudo=True))
    assert "no tool named 'teleport'" in results[0]
    assert "filePath: Field required" in results[1] and "read takes: filePath, offset (optional)" in results[1]
    assert "sudo: Extra inputs" in results[2]


async def test_an_agents_step_limit_forces_a_last_summary(lab):
    lab.configure(agent={"build": {"steps": 3}})
    job = await lab.run(bash("echo 1"), bash("echo 2"), Reply("So far so good.", [bash("echo 3")]))
    assert lab.model.requests[-1].body["tool_choice"] == "none"
    assert (len(await outputs_of(job)), await job.text()) == (2, "So far so good.")
