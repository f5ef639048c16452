"""Each reply goes back as it came, in each provider's own format."""

import itertools
import json

import pytest

from outlast.activities.model.provider import streaming
from outlast.clients.demo.scripted import Call, Raw, Reply, chunk, events
from tests.support.lab import KEY
from tests.support.providers import SIGNED, Rich, Text, Thinking, Usage, format_of, repeated_share, tool_results
from tests.support.providers.bench import MODELS
from tests.support.providers.readers import entries_of, tools_of
from tests.support.scripts import bash, call

SERVING = """
from outlast.plugins import Plugin

plugin = Plugin("serving")

@plugin.tool(read_only=True)
def serve(cache_control: str) -> str:
    "Serve a page."
    return cache_control
"""
REDACTING = """
from outlast.plugins import Plugin

plugin = Plugin("redacting")

@plugin.after_model
def redact(reply, context):
    return reply.text.replace("hunter2", "[gone]")
"""
each_format = pytest.mark.parametrize("wire", MODELS)


def thoughtful():
    return Reply("Looking.", [bash("echo marker")], reasoning="A private thought.")


def sent(request):
    return json.dumps(request.body)


@each_format
async def test_text_reasoning_calls_tokens_and_cost(providers, wire):
    providers.lab.direct = False
    blocks = [Thinking("A private thought."), Text("Looking."), bash("echo marker")]
    job = await providers.run(wire, Rich(blocks, usage=Usage(100, 10, reasoning=4, cache_read=60)))

    _, step, answer = await job.messages()
    words = [part.text for part in step.parts if part.type in ("reasoning", "text")]
    assert list(filter(None, words)) == ["A private thought.", "Looking."]
    assert (step.calls[0].state.output, answer.text) == ("marker\nExit code: 0", "Done.")
    tokens = step.info.tokens
    assert (tokens.input, tokens.cache.read, tokens.output, tokens.reasoning) == (40, 60, 6, 4) and step.info.cost > 0
    first, second = providers.requests
    assert format_of(first) == wire and KEY in str(first.headers)
    assert tool_results(second) == ["marker\nExit code: 0"]


async def test_claudes_blocks_go_back_in_their_order(providers):
    blocks = [
        Thinking("One."),
        Text("First."),
        Thinking(redacted=True),
        bash("echo 1"),
        Thinking("Two."),
        bash("echo 2"),
    ]
    job = await providers.run("anthropic", Rich([*blocks[:5], Text("Then."), blocks[5]]))
    back = providers.requests[1].body["messages"][1]["content"]
    kinds = ["thinking", "text", "redacted_thinking", "tool_use", "thinking", "text", "tool_use"]
    assert [block["type"] for block in back] == kinds
    stored = [part.type for part in (await job.messages())[1].parts][1:-1]
    assert stored == ["reasoning", "text", "reasoning", "tool", "reasoning", "text", "tool"]


async def test_openais_messages_keep_their_phase_and_are_not_fused(providers):
    steps = Rich([Thinking("Hm."), Text("Looking."), bash("true")]), Rich([Text("Checked."), Text("The answer.")])
    job = await providers.run("responses", *steps)
    first, second = (request.body for request in providers.requests)
    assert [item.get("phase") for item in second["input"] if item.get("role") == "assistant"] == ["commentary"]
    assert [part.text for part in (await job.messages())[-1].parts if part.type == "text"] == [
        "Checked.",
        "The answer.",
    ]
    assert await job.text() == "The answer."
    assert first["prompt_cache_key"] == second["prompt_cache_key"] == job.id


async def test_geminis_signature_stays_on_its_text_and_does_not_split_the_answer(providers):
    job = await providers.run("gemini", Rich([Text("The ans"), Text("wer.", signed=True)]))
    assert await job.text() == "The answer."
    await providers.run("gemini", session=job.id)
    parts = providers.requests[-1].body["contents"][1]["parts"]
    assert "".join(part["text"] for part in parts) == "The answer."
    assert ["thoughtSignature" in part for part in parts] == [False] * (len(parts) - 1) + [True]


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("deepseek/deepseek-v4-pro", "reasoning_content"),
        ("moonshotai/kimi-k3", "reasoning_content"),
        ("groq/openai/gpt-oss-120b", "reasoning"),
        ("gateway/qwen3:8b", "reasoning"),
        ("mistral/mistral-large-latest", "content"),
        ("openrouter/anthropic/claude-sonnet-5.5", "reasoning_details"),
    ],
)
async def test_over_chat_reasoning_goes_back_in_the_field_that_the_server_reads(providers, name, field):
    job = await providers.run(name, thoughtful(), bash("true"))
    await providers.run(name, session=job.id)
    back = json.dumps(providers.requests[-1].body["messages"][2][field])
    assert (SIGNED if field == "reasoning_details" else "A private thought.") in back
    assert (SIGNED in back) == (field in ("reasoning_details", "content"))


async def test_geminis_signature_goes_back_through_a_gateway(providers):
    await providers.run("gateway/gemini-3.8-flash", thoughtful())
    (back,) = providers.requests[-1].body["messages"][2]["tool_calls"]
    assert back["extra_content"]["google"]["thought_signature"].startswith(SIGNED)


async def test_a_thought_left_in_the_text_is_shown_as_one_and_goes_back_in_place(providers):
    pieces = [chunk({"content": piece}) for piece in ("<th", "ink>Hm, ", "yes.</th", "ink>\n\nFour.")]
    job = await providers.run("gateway/m", Raw([*pieces, chunk({}, "stop")]))
    assert [part.text.strip() for part in (await job.messages())[1].parts[1:-1]] == ["Hm, yes.", "Four."]
    await providers.run("gateway/m", session=job.id)
    assert providers.requests[-1].contents("assistant") == ["<think>Hm, yes.</think>\n\nFour."]


async def test_arguments_go_back_as_they_were_written_unless_they_are_broken(providers):
    spaced = '{ "command" :"echo \\u00e9" }'
    await providers.run("responses", [Call("Bash", spaced), Call("bash", '{"command": "ech')])
    calls = [item for item in entries_of(providers.requests[-1]) if item.get("type") == "function_call"]
    assert [(item["name"], item["arguments"]) for item in calls] == [("Bash", spaced), ("bash", "{}")]


@each_format
async def test_odd_calls_do_not_spoil_the_next_request(providers, wire):
    same_id, odd_name = Call("bash", {"command": "true"}, id="call_0"), Call("functions.no such<|tool|>", {})
    await providers.run(wire, Reply(" \n", [same_id]), same_id, odd_name)
    assert "no tool named" in tool_results(providers.requests[-1])[-1]


@each_format
async def test_each_request_begins_with_the_one_before(providers, wire):
    await providers.run(wire, thoughtful(), bash("echo two"), bash("echo three"))
    for before, after in itertools.pairwise(providers.requests):
        assert repeated_share([after, before]) == 1
    if wire == "anthropic":
        last = providers.requests[-1].body
        assert "cache_control" in last["system"][0] and "cache_control" in last["messages"][-1]["content"][-1]


@each_format
async def test_text_that_a_plugin_changed_does_not_go_back_as_it_came(providers, wire):
    providers.lab.write(".outlast/plugins/redacting.py", REDACTING)
    job = await providers.run(wire, Reply("It is hunter2.", [bash("true")], reasoning="Hm."), trust=True)
    assert "It is [gone]." in sent(providers.requests[-1])
    assert "hunter2" not in sent(providers.requests[-1]) + (await job.export()).to_json()


@each_format
async def test_at_the_last_step_calls_are_forbidden_and_one_that_is_made_all_the_same_is_dropped(providers, wire):
    providers.configure(agent={"build": {"steps": 1}})
    job = await providers.run(wire, Reply("Stopping.", [bash("touch f")], reasoning="Hm."))
    assert "none" in sent(providers.requests[0]).lower().rpartition("tool")[0] and providers.lab.read("f") is None
    await providers.run(wire, session=job.id)


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("anthropic/claude-haiku-4-5#high", "thinking", {"type": "enabled", "budget_tokens": 16000}),
        ("anthropic/claude-sonnet-5-5#high", "output_config", {"effort": "high"}),
        ("anthropic/claude-sonnet-5-5#none", "thinking", {"type": "between_tools"}),
        ("anthropic/claude-haiku-5-5#none", "thinking", {"type": "disabled"}),
        ("anthropic/claude-opus-5-5#none", "output_config", {"effort": "low"}),
        ("anthropic/claude-sonnet-9", "thinking", {"type": "adaptive", "display": "summarized"}),
        ("openai/gpt-6.2-sol#high", "reasoning", {"effort": "high", "summary": "auto"}),
        ("gateway/gpt-5.6-sol#high", "reasoning", {"effort": "high", "summary": "auto"}),
        ("deepseek/deepseek-v4-pro#high", "reasoning_effort", "high"),
        ("zai/glm-5.3#none", "reasoning_effort", "low"),
        ("zai/glm-4.7#none", "thinking", {"type": "disabled"}),
        ("moonshotai/kimi-k3#medium", "reasoning_effort", "high"),
        ("moonshotai/kimi-k2.6#none", "thinking", {"type": "disabled"}),
        ("openai/gpt-4.1", "temperature", 0.2),
        ("anthropic/claude-haiku-4-5", "temperature", 0.2),
    ],
)
async def test_effort_and_temperature_are_sent_as_the_model_takes_them(providers, name, field, value):
    providers.configure(agent={"build": {"temperature": 0.2, "top_p": 0.9}})
    await providers.run(name, thoughtful())
    assert providers.requests[-1].body[field] == value


@pytest.mark.parametrize(("name", "key"), [("gemini-3.8-flash", "thinkingLevel"), ("gemini-2.5-pro", "thinkingBudget")])
async def test_geminis_effort_is_a_level_or_a_budget(providers, name, key):
    await providers.run(f"google/{name}#high", thoughtful())
    assert key in providers.requests[-1].body["generationConfig"]["thinkingConfig"]


@pytest.mark.parametrize(("name", "budget"), [("gemini-2.5-flash", 0), ("gemini-2.5-pro", 512)])
async def test_a_gemini_that_must_think_is_not_told_to_stop(providers, name, budget):
    await providers.run(f"google/{name}#none", "Done.")
    assert providers.requests[-1].body["generationConfig"]["thinkingConfig"]["thinkingBudget"] == budget


@pytest.mark.parametrize(("effort", "sent_as"), [("medium", {"effort": "medium"}), ("max", None)])
async def test_thinking_between_tools_is_sent_as_configured_with_an_effort_that_it_takes(providers, effort, sent_as):
    options = {"thinking": {"type": "between_tools"}, "effort": effort}
    providers.configure(models={MODELS["anthropic"]: {"options": options}})
    await providers.run("anthropic", thoughtful())
    body = providers.requests[-1].body
    assert (body["thinking"], body.get("output_config")) == (options["thinking"], sent_as)


@pytest.mark.parametrize(("tier", "sent_as"), [("priority", "priority"), ("auto", None)])
async def test_gemini_is_asked_for_a_tier_that_it_has(providers, tier, sent_as):
    providers.configure(models={MODELS["gemini"]: {"options": {"serviceTier": tier}}})
    await providers.run("gemini", "Done.")
    assert providers.requests[0].body.get("serviceTier") == sent_as


async def test_the_queue_of_the_tier_flex_is_no_stall(providers, monkeypatch):
    monkeypatch.setattr(streaming, "_IDLE_SECONDS", 0)
    providers.configure(models={MODELS["gemini"]: {"options": {"serviceTier": "flex"}}}, retries={"attempts": 1})
    await providers.run("gemini", "Done.")
    assert [request.body["serviceTier"] for request in providers.requests] == ["flex"]


async def test_xai_is_told_the_conversation_and_reports_its_own_cost(providers):
    job = await providers.run("xai/grok-4.7", Rich([Text("Done.")], usage=Usage(raw={"cost_in_usd_ticks": 37_756_000})))
    assert (providers.requests[0].headers["x-grok-conv-id"], (await job.info()).cost) == (job.id, 0.0037756)


async def test_zai_streams_its_calls_and_at_the_last_step_is_offered_no_tools(providers):
    providers.configure(agent={"build": {"steps": 2}})
    await providers.run("zai/glm-5.3", bash("true"))
    first, last = (request.body for request in providers.requests)
    assert first["tool_stream"] is True and not last.keys() & {"tools", "tool_choice", "tool_stream"}


async def test_deepseek_gets_an_empty_thought_with_another_models_answer(providers):
    job = await providers.run("anthropic", "Hello.")
    await providers.run("chat", session=job.id)
    assert providers.requests[-1].body["messages"][2]["reasoning_content"] == ""


async def test_mistral_gets_a_pdf_as_a_document(providers):
    providers.lab.write("a.pdf", b"%PDF-1.4\n\x00\n%%EOF\n")
    await providers.run("mistral/mistral-large-latest", call("read", filePath="a.pdf"))
    document = providers.requests[-1].body["messages"][-1]["content"][-1]
    assert document["document_url"].startswith("data:application/pdf;base64,")


async def test_openrouter_reports_its_own_cost_and_gets_its_reasoning_details_back(providers):
    detail = {"type": "reasoning.text", "index": 0}
    fragments = [detail | {"text": "Hm, "}, detail | {"text": "yes.", "signature": "c2ln"}]
    stream = [chunk({"reasoning": item["text"], "reasoning_details": [item]}) for item in fragments]
    stream += list(events(Reply(calls=[bash("true")])))[:-1]
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10, "cost": 0.025, "is_byok": True}
    usage["cost_details"] = {"upstream_inference_cost": 0.1}
    ending = [chunk({}, "tool_calls", usage=usage), "data: [DONE]\n\n"]
    job = await providers.run("openrouter/openai/gpt-5-mini", Raw([*stream, *ending]))

    body = providers.requests[-1].body
    assert (body["model"], (await job.messages())[1].info.cost) == ("openai/gpt-5-mini", 0.125)
    assert body["messages"][2]["reasoning_details"] == [detail | {"text": "Hm, yes.", "signature": "c2ln"}]


@each_format
async def test_a_tools_schema_is_sent_as_it_is(providers, wire):
    providers.lab.write(".outlast/plugins/serving.py", SERVING)
    await providers.run(wire, call("serve", cache_control="x"), trust=True)
    (tool,) = (tool for tool in tools_of(providers.requests[0]) if tool["name"] == "serve")
    assert '"properties": {"cache_control"' in json.dumps(tool)
