"""Each provider's request and stream format, through the real LiteLLM."""

import itertools
import json
import threading

import pytest

from outlast.clients.demo.scripted import Raw, Reply, chunk, events
from tests.support import dialects
from tests.support.dialects import CACHED, SIGNATURE, WRITTEN, refusal
from tests.support.lab import KEY, parts_of
from tests.support.scripts import as_answer, attempts, bash, call

MODELS = {
    "anthropic": "anthropic/claude-sonnet-4-5",
    "responses": "openai/gpt-5.1-codex",
    "gemini": "google/gemini-2.5-pro",
    "chat": "openai/gpt-4.1",
}
THOUGHTFUL = Reply("Looking.", [bash("echo marker")], reasoning="A private thought.")
SERVING = """
from outlast.plugins import Plugin

plugin = Plugin("serving")

@plugin.tool(read_only=True)
def serve(cache_control: str) -> str:
    "Serve a page."
    return cache_control
"""
each_dialect = pytest.mark.parametrize("dialect", MODELS)


def prepare(lab, *steps, options=None, **settings):
    provider = {"options": {"baseURL": lab.model.url, "apiKey": KEY} | (options or {})}
    lab.configure(provider=dict.fromkeys(("anthropic", "openai", "google", "openrouter"), provider), **settings)

    def script(request):
        step = dialects.step_of(request)
        return dialects.spoken(as_answer(steps[step] if step < len(steps) else "Done.", request), request)

    lab.model.script = script


async def run(lab, dialect):
    job = await lab.finish(await lab.start(model=MODELS[dialect]))
    assert dialects.dialect_of(lab.model.requests[0]) == dialect
    return job


async def retry_notices(job):
    return [part.error.data.message for part in await parts_of(job, "retry")]


@each_dialect
async def test_text_reasoning_calls_tokens_and_cost(lab, dialect):
    prepare(lab, THOUGHTFUL)
    job = await run(lab, dialect)

    _, step, answer = await job.messages()
    assert [part.text for part in step.parts if part.type in ("reasoning", "text")] == [
        "A private thought.",
        "Looking.",
    ]
    assert (step.calls[0].state.output, answer.text) == ("marker\nExit code: 0", "Done.")
    tokens = step.info.tokens
    assert (tokens.count(), tokens.output + tokens.reasoning) == (110, 10)
    assert tokens.cache.read == (0 if dialect == "chat" else CACHED)
    assert tokens.cache.write == (WRITTEN if dialect == "anthropic" else 0)
    assert step.info.cost > 0
    first, second = lab.model.requests
    assert KEY in str(first.headers) and "marker\\nExit code: 0" in dialects.turns(second)[-1][1]


@each_dialect
async def test_several_calls_in_one_reply_and_an_image(lab, dialect):
    lab.write("dot.gif", b"GIF89a\x01\0\x01\0\0\0\0;")
    lab.write("f", "words")
    prepare(lab, [call("read", filePath="dot.gif"), call("read", filePath="f")])
    await run(lab, dialect)
    sent = json.dumps(lab.model.requests[-1].body)
    assert "R0lGODlhAQABAAAAADs=" in sent and "1: words" in sent


@pytest.mark.parametrize("dialect", ["anthropic", "responses", "gemini"])
async def test_signed_reasoning_goes_back_whole_and_to_its_own_model_only(lab, dialect):
    prepare(lab, THOUGHTFUL)
    job = await run(lab, dialect)
    own = json.dumps(lab.model.requests[-1].body)
    assert own.count(SIGNATURE) == 1
    if dialect == "anthropic":
        block = lab.model.requests[-1].body["messages"][1]["content"][0]
        assert block == {"type": "thinking", "thinking": "A private thought.", "signature": SIGNATURE}

    for other in [*(MODELS[name] for name in MODELS if name != dialect), "anthropic/claude-opus-4-5"]:
        await lab.finish(await lab.start("more", session=job.id, model=other))
        foreign = json.dumps(lab.model.requests[-1].body)
        assert "marker" in foreign and SIGNATURE not in foreign and "private thought" not in foreign


@each_dialect
async def test_each_request_begins_with_the_one_before(lab, dialect):
    prepare(lab, THOUGHTFUL, bash("echo two"), bash("echo three"))
    await run(lab, dialect)
    mark = ', "cache_control": {"type": "ephemeral"}'
    sent = [[text.replace(mark, "") for _, text in dialects.turns(request)] for request in lab.model.requests]
    assert all(after[: len(before)] == before for before, after in itertools.pairwise(sent))
    if dialect == "anthropic":
        last = lab.model.requests[-1]
        assert "cache_control" in last.body["system"][0] and "cache_control" in dialects.turns(last)[-1][1]


@each_dialect
async def test_a_429_and_a_500_are_retried_by_one_layer_only(lab, dialect):
    prepare(lab, attempts(refusal(429, "slow down", retry_after="0.25"), refusal(500, "our fault"), "Through."))
    job = await run(lab, dialect)
    first, second = await retry_notices(job)
    assert "Trying again in 0.25 s" in first and "slow down" in first and "our fault" in second
    assert (len(lab.model.requests), await job.text()) == (3, "Through.")


@each_dialect
async def test_a_stream_that_closes_cleanly_without_its_finish_is_discarded(lab, dialect):
    cut = Reply("Half.", [bash("touch f")])
    prepare(lab, attempts(lambda request: Raw(dialects.pieces(cut, request)[:-1]), "Whole."))
    job = await run(lab, dialect)
    assert (len(await retry_notices(job)), await job.text(), lab.read("f")) == (1, "Whole.", None)


@each_dialect
async def test_a_stream_that_sends_only_keep_alives_is_given_up(lab, dialect):
    over = threading.Event()

    def stall(request):
        yield from dialects.pieces(Reply("Half."), request)[:-1]
        while not over.wait(0.05):
            yield 'event: ping\ndata: {"type": "ping"}\n\n' if dialect == "anthropic" else ": keep-alive\n\n"

    prepare(lab, attempts(lambda request: Raw(stall(request)), "Whole."), options={"chunkTimeout": 1500})
    job = await run(lab, dialect)
    over.set()
    assert "sent nothing for 1.5 s" in (await retry_notices(job))[0] and await job.text() == "Whole."


@pytest.mark.parametrize(("dialect", "second"), list(itertools.pairwise([*MODELS, "anthropic"])))
async def test_a_fallback_to_another_provider_in_mid_session(lab, dialect, second):
    def down_for_the_first(request):
        return refusal(503, "down") if dialects.dialect_of(request) == dialect else bash("echo second")

    prepare(lab, THOUGHTFUL, down_for_the_first, fallback=[MODELS[second]])
    job = await run(lab, dialect)
    assert [dialects.dialect_of(request) for request in lab.model.requests] == [dialect] * 4 + [second] * 2
    sent = json.dumps(lab.model.requests[-1].body)
    assert "marker" in sent and SIGNATURE not in sent
    assert f"Falling back to {MODELS[second]}" in (await retry_notices(job))[-1]


@pytest.mark.parametrize(
    ("dialect", "field", "value"),
    [
        ("anthropic", "thinking", "budget_tokens"),
        ("responses", "reasoning", "high"),
        ("gemini", "generationConfig", "thinking"),
    ],
)
async def test_a_variant_sets_the_reasoning_effort(lab, dialect, field, value):
    prepare(lab)
    await lab.finish(await lab.start(model=f"{MODELS[dialect]}#high"))
    assert value in json.dumps(lab.model.requests[0].body[field])


async def test_openrouter_reports_its_own_cost_and_gets_its_reasoning_details_back(lab):
    detail = {"type": "reasoning.text", "index": 0}
    fragments = [detail | {"text": "Hm, "}, detail | {"text": "yes.", "signature": SIGNATURE}]
    stream = [chunk({"reasoning": item["text"], "reasoning_details": [item]}) for item in fragments]
    stream += list(events(Reply(calls=[bash("true")])))[:-1]
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10, "cost": 0.125}
    prepare(lab, Raw([*stream, chunk({}, "tool_calls", usage=usage), "data: [DONE]\n\n"]))
    job = await lab.finish(await lab.start(model="openrouter/openai/gpt-5-mini"))

    body = lab.model.requests[-1].body
    assert (body["model"], (await job.messages())[1].info.cost) == ("openai/gpt-5-mini", 0.125)
    assert body["messages"][2]["reasoning_details"] == [detail | {"text": "Hm, yes.", "signature": SIGNATURE}]


async def test_ollama_needs_only_its_host(lab):
    lab.script(bash("echo local"))
    environment = lab.environment | {"OLLAMA_HOST": f"127.0.0.1:{lab.model.server_port}"}
    job = await lab.finish(await lab.start(model="ollama/qwen3:8b", environment=environment))
    request = lab.model.requests[-1]
    assert (request.path, request.body["model"], (await job.info()).cost) == ("/v1/chat/completions", "qwen3:8b", 0)


async def test_a_compatible_endpoint_gets_a_tools_schema_as_it_is(lab):
    lab.write(".outlast/plugins/serving.py", SERVING)
    await lab.run("Done.", trust=True)
    schemas = {item["function"]["name"]: item["function"]["parameters"] for item in lab.model.requests[0].body["tools"]}
    assert list(schemas["serve"]["properties"]) == ["cache_control"]
