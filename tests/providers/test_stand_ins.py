"""The stand-ins take a good request, and refuse it once one thing in it is spoiled."""

import base64
import copy
import functools
import io
import json
import struct
import zlib

import pytest
from PIL import Image

from outlast.clients.demo.scripted import Call, Raw, Reply, Request
from tests.support import providers
from tests.support.providers import SIGNED, Rich, StrictProviders, Text, Thinking, Usage
from tests.support.providers.anthropic import BINDING_BETA
from tests.support.providers.gemini import PLACEHOLDERS

GONE = object()
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
REPLY = Reply("Looking.", [Call("read", {"path": "a"}, "call_a"), Call("read", {"path": "b"}, "call_b")], "Hm.")
KEY = {"authorization": "Bearer key"}
MARK = {"type": "ephemeral"}
CLAUDE, OLD_CLAUDE, GPT, GEMINI = "claude-sonnet-5-5", "claude-haiku-4-5", "gpt-5.6-sol", "gemini-3.8-flash"


@functools.cache
def png(width=1):
    file = io.BytesIO()
    Image.new("1", (width, 1)).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def image(data=None, mime="image/png"):
    return {"type": "image", "source": {"type": "base64", "media_type": mime, "data": data or png()}}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def user(content):
    return {"role": "user", "content": content}


def events(pieces):
    return [json.loads(piece.partition("data: ")[2]) for piece in pieces if "[DONE]" not in piece]


def anthropic(strict, model):
    thinking = {"type": "enabled", "budget_tokens": 1024} if model == OLD_CLAUDE else {"type": "adaptive"}
    body = {"model": model, "max_tokens": 2000, "stream": True, "system": "Be brief.", "thinking": thinking}
    body |= {"tools": [{"name": "read", "input_schema": SCHEMA}], "messages": [user("Go.")]}
    request = Request("/v1/messages", {"x-api-key": "key", "anthropic-version": "2023-06-01"}, body)
    blocks = []
    for event in events(strict.pieces(REPLY, request)):
        if event["type"] == "content_block_start":
            blocks.append(event["content_block"])
        for key in {"text", "thinking", "signature"} & set(event.get("delta", {})):
            blocks[-1][key] += event["delta"][key]
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": "Read."} for call in REPLY.calls]
    body["messages"] += [{"role": "assistant", "content": blocks}, user(results)]
    return request


def responses(strict, model):
    body = {"model": model, "stream": True, "store": False, "include": ["reasoning.encrypted_content"]}
    body |= {"tools": [{"type": "function", "name": "read", "parameters": SCHEMA, "strict": False}]}
    request = Request("/openai/v1/responses", KEY, body | {"instructions": "Be brief.", "input": [user("Go.")]})
    items = events(strict.pieces(REPLY, request))[-1]["response"]["output"]
    results = [{"type": "function_call_output", "call_id": call.id, "output": "Read."} for call in REPLY.calls]
    request.body["input"] += items + results
    return request


def gemini(strict, model):
    body = {"systemInstruction": {"parts": [{"text": "Be brief."}]}}
    body["tools"] = [{"functionDeclarations": [{"name": "read", "parameters": SCHEMA}]}]
    body["contents"] = [{"role": "user", "parts": [{"text": "Go."}]}]
    request = Request(f"/v1beta/models/{model}:streamGenerateContent?alt=sse", {"x-goog-api-key": "key"}, body)
    parts = [event["candidates"][0]["content"]["parts"][0] for event in events(strict.pieces(REPLY, request))][:-1]
    calls = [{key: value for key, value in part["functionCall"].items() if key != "args"} for part in parts[2:]]
    results = [{"functionResponse": call | {"response": {"output": "Read."}}} for call in calls]
    body["contents"] += [{"role": "model", "parts": parts}, {"role": "user", "parts": results}]
    return request


def chat(strict, model):
    body = {"model": model, "stream": True, "tools": [{"type": "function", "function": {"name": "read"}}]}
    body["messages"] = [{"role": "system", "content": "Be brief."}, user("Go.")]
    request = Request("/v1/chat/completions", KEY, body)
    deltas = [event["choices"][0]["delta"] for event in events(strict.pieces(REPLY, request))]
    said = {key: delta[key] for delta in deltas for key in delta if "reasoning" in key}
    calls = [call for delta in deltas for call in delta.get("tool_calls", []) if "id" in call]
    results = [{"role": "tool", "tool_call_id": call["id"], "content": "Read."} for call in calls]
    body["messages"] += [{"role": "assistant", "content": "Looking.", "tool_calls": calls, **said}, *results]
    return request


def changed(request, changes):
    """Each key is a dotted path into the body, or into `headers`. A function is given the old value."""
    whole = json.loads(json.dumps(request.body | {"headers": request.headers}))
    for path, value in changes.items():
        *steps, last = (int(step) if step.lstrip("-").isdigit() else step for step in path.split("."))
        holder = functools.reduce(lambda found, step: found[step], steps, whole)
        if value is GONE:
            del holder[last]
        else:
            holder[last] = value(holder[last]) if callable(value) else copy.deepcopy(value)
    return Request(request.path, whole.pop("headers"), whole)


def plus(*more):
    return lambda old: [*old, *more]


def without(*kinds):
    return lambda old: [each for each in old if each.get("type") not in kinds]


def answer(strict, request, reply=REPLY):
    return strict.serve(lambda _: reply)(request)


SAID, RESULTS = "messages.1.content", "messages.2.content"
DROP = {"thinking.block_binding": {"prefix_mismatch_behavior": "drop_block"}}
FUNCTION, PARTS = "tools.0.functionDeclarations.0", "contents.1.parts"
DATA_URL = f"data:image/png;base64,{png()}"

# For each request: changes to it, with words of the refusal that they earn, or None if they are allowed.
CASES = {
    (anthropic, CLAUDE): [
        ({"headers.x-api-key": GONE}, "API key"),
        ({"headers.anthropic-version": GONE}, "anthropic-version"),
        ({"max_tokens": GONE}, "max_tokens: Field required"),
        ({"max_tokens": 200_000}, "max_tokens"),
        ({"stream_options": {}}, "Extra inputs"),
        ({"system": lambda _: "x" * 2**25}, "maximum size"),
        ({"temperature": 0}, "deprecated"),
        ({"thinking": {"type": "enabled", "budget_tokens": 1024}}, "not supported"),
        ({"thinking": {"type": "disabled"}}, "not supported"),
        ({"output_config": {"effort": "xhigh"}}, None),
        ({"tool_choice": {"type": "any"}}, "force"),
        ({"tools.0.name": "a.b"}, "pattern"),
        ({"tools": lambda old: old * 2}, "unique"),
        ({"tools.0.input_schema.anyOf": []}, "top level"),
        ({RESULTS: plus(text(" "))}, "non-whitespace"),
        ({RESULTS: lambda old: old[:1]}, "without `tool_result`"),
        ({RESULTS: lambda old: [text("First."), *old]}, "without `tool_result`"),
        ({RESULTS: lambda old: [*old, old[0]]}, "single result"),
        ({RESULTS: plus(text("After."))}, None),
        ({f"{RESULTS}.0.tool_use_id": "other"}, "unexpected"),
        ({f"{RESULTS}.0.content": "", f"{RESULTS}.0.is_error": True}, "cannot be empty"),
        ({f"{SAID}.3.id": "read:0"}, "pattern"),
        ({"messages": lambda old: old + old[1:]}, "ids must be unique"),
        ({"messages": plus({"role": "assistant", "content": "So"})}, "end with a user"),
        ({f"{SAID}.0.signature": lambda old: old + "x"}, "Invalid `signature`"),
        ({"model": "claude-opus-5-5"}, "Invalid `signature`"),
        ({f"{SAID}.0.thinking": "Other."}, "remain as they were"),
        ({SAID: lambda old: sorted(old, key=lambda block: block["type"] != "thinking")}, "remain as they were"),
        ({f"{SAID}.2": GONE}, "remain as they were"),
        ({SAID: lambda old: old[:2], RESULTS: "Go on."}, None),
        ({SAID: lambda old: old[:1], RESULTS: "Go on."}, "final block"),
        ({"system": "Other."}, "bound to a different"),
        ({"tools": GONE}, "bound to a different"),
        ({"messages.0.content": "Other."}, "bound to a different"),
        ({"system": "Other.", SAID: without("thinking")}, None),
        ({"system": "Other.", **DROP}, "block_binding: Extra"),
        ({"system": "Other.", **DROP, "headers.anthropic-beta": f"other, {BINDING_BETA}"}, None),
        ({"system": [text("Be brief.", cache_control=MARK)], "messages.0": user([text("Go.")])}, None),
        ({RESULTS: plus(*[text("a", cache_control=MARK)] * 4)}, None),
        ({RESULTS: plus(*[text("a", cache_control=MARK)] * 5)}, "maximum of 4"),
        ({f"{SAID}.0.cache_control": MARK}, "thinking.cache_control"),
        ({"tools.0.cache_control": MARK, f"{RESULTS}.0.cache_control": MARK | {"ttl": "1h"}}, "must not come after"),
        ({f"{RESULTS}.0.content": [image(png(8000))]}, None),
        ({f"{RESULTS}.0.content": [image(png(8001))]}, "8000 pixels"),
        ({RESULTS: plus(*[image(png(2001))] * 20)}, None),
        ({RESULTS: plus(*[image(png(2001))] * 21)}, "2000 pixels"),
        ({RESULTS: plus(*[image()] * 101)}, "too much media"),
        ({RESULTS: plus(image("A" * 6 * 2**20))}, "5 MB"),
        ({RESULTS: plus(image("AAAA"))}, "Could not process"),
        ({RESULTS: plus(image(mime="image/jpeg"))}, "does not match"),
        ({"messages": [7]}, "malformed"),
    ],
    (anthropic, OLD_CLAUDE): [
        ({"system": "Other."}, None),
        ({"thinking": {"type": "adaptive"}}, "not supported"),
        ({"thinking.budget_tokens": 2000}, "must be greater"),
        ({"thinking.budget_tokens": 1000}, "at least 1024"),
        ({"output_config": {"effort": "low"}}, "effort"),
        ({"temperature": 0}, "may only be 1"),
        ({"temperature": 0, "thinking": GONE}, None),
        ({"temperature": 0, "top_p": 1, "thinking": GONE}, "cannot both"),
        ({SAID: without("thinking")}, "must start with a thinking"),
        ({SAID: [text("Done.")], RESULTS: "Go on."}, None),
    ],
    (responses, GPT): [
        ({"headers": {}}, "API key"),
        ({"headers": {"api-key": "key"}}, None),
        ({"max_tokens": 100}, "Extra inputs"),
        ({"max_output_tokens": 8}, ">= 16"),
        ({"temperature": 0}, "temperature"),
        ({"temperature": 0, "reasoning": {"effort": "none"}}, None),
        ({"reasoning": {"effort": "minimal"}}, "effort"),
        ({"model": "gpt-4.1"}, "Encrypted content is not supported"),
        ({"prompt_cache_key": "k" * 65}, "too long"),
        ({"tools.0.strict": GONE}, "strict"),
        ({"tools.0.strict": GONE, "tools.0.parameters.required": ["path"]}, None),
        ({"tools.0.name": "a.b"}, "pattern"),
        ({"input.0.content": [text("Go.")]}, "Invalid value"),
        ({"input.1.encrypted_content": GONE}, "not persisted"),
        ({"input.1.encrypted_content": GONE, "store": True}, None),
        ({"input.1.encrypted_content": lambda old: old[:16]}, "could not be verified"),
        ({"model": "gpt-5.5"}, "could not be verified"),
        ({"input.1": GONE}, "required 'reasoning' item"),
        ({"input.2.id": GONE, "input.3.id": GONE, "input.4.id": GONE, "input.1": GONE}, None),
        ({"input": lambda old: [*old[:2], user("Go on.")]}, "following item"),
        ({"input.2.phase": GONE}, "phase"),
        ({"input.3.id": "call_a"}, "begin with"),
        ({"input.3.call_id": "c" * 65}, "1 to 64"),
        ({"input.-1": GONE}, "No tool output"),
        ({"input": lambda old: [*old, old[-1]]}, "No tool call"),
        ({"input.-1.output": [{"type": "input_image", "image_url": DATA_URL}]}, None),
        ({"input.-1.output": [{"type": "input_image", "image_url": DATA_URL[:40]}]}, "Could not process"),
    ],
    (gemini, GEMINI): [
        ({"headers": {}}, "API key"),
        ({"temperature": 0}, "Extra inputs"),
        ({"generation_config": {"max_output_tokens": 9}}, None),
        ({"generationConfig": {"maxTokens": 9}}, "Extra inputs"),
        ({"generationConfig": {"thinkingConfig": {"thinkingLevel": "low", "thinkingBudget": 9}}}, "only set one"),
        ({f"{FUNCTION}.name": "1st"}, "pattern"),
        ({f"{FUNCTION}.parameters.additionalProperties": False}, "Extra inputs"),
        ({f"{FUNCTION}.parameters.properties.path.type": ["string", "null"]}, "Invalid value"),
        ({f"{FUNCTION}.parameters": GONE, f"{FUNCTION}.parametersJsonSchema": {"additionalProperties": False}}, None),
        ({"contents.1.role": "assistant"}, "valid role"),
        ({"contents.0.parts": []}, "must not be empty"),
        ({PARTS: plus({"text": ""})}, "empty text"),
        ({PARTS: plus({})}, "oneof"),
        ({"contents.2.parts.1": GONE}, "number of function response"),
        ({"contents.2.parts.1.functionResponse.id": GONE}, "name and id"),
        ({"contents.2.parts.1.functionResponse.response": "Read."}, "expected an object"),
        ({"contents.1": GONE}, "immediately after a function call"),
        ({"contents.0": GONE}, "immediately after a user turn"),
        ({f"{PARTS}.2.thoughtSignature": GONE}, "missing a thought_signature"),
        ({f"{PARTS}.2.thoughtSignature": GONE, "contents": lambda old: [*old, old[0]]}, None),
        ({f"{PARTS}.2.thoughtSignature": PLACEHOLDERS[0]}, None),
        ({f"{PARTS}.2.thoughtSignature": SIGNED}, "Corrupted"),
        ({PARTS: lambda old: [old[0] | {"thoughtSignature": old[2]["thoughtSignature"]}, *old[1:]]}, "on this part"),
        ({"contents.0.parts": plus({"inlineData": {"mimeType": "image/gif", "data": png()}})}, "Unsupported image"),
    ],
    (gemini, "gemini-pro-latest"): [({f"{PARTS}.2.thoughtSignature": GONE}, "missing a thought_signature")],
    (gemini, "gemini-2.5-pro"): [
        ({f"{PARTS}.2.thoughtSignature": GONE}, None),
        ({"generationConfig": {"thinkingConfig": {"thinkingLevel": "low"}}}, "not supported"),
        ({"contents.2.parts.0.functionResponse.parts": [{}]}, "Multimodal"),
        ({f"{PARTS}.2.functionCall.id": "call_a"}, "id: not supported"),
    ],
    (chat, "scripted"): [
        ({"headers": {}}, "API key"),
        ({"anything": 1}, None),
        ({"messages.-1": GONE}, "followed by tool messages"),
        ({"messages": lambda old: [*old[:4], user("Wait."), old[4]]}, "followed by tool messages"),
        ({"messages.2": GONE}, "preceding call"),
        ({"messages.2.tool_calls.0.function.arguments": {}}, "must be a string"),
    ],
    (chat, "gpt-5.5"): [
        ({"anything": 1}, "Extra inputs"),
        ({"model": GPT}, "/v1/responses"),
        ({"model": GPT, "reasoning_effort": "none"}, None),
        ({"max_tokens": 99}, "max_completion_tokens"),
        ({"messages.3.content": [{"type": "image_url", "image_url": {"url": DATA_URL}}]}, "no image_url"),
        ({"messages.2.tool_calls.0.id": "c" * 41, "messages.3.tool_call_id": "c" * 41}, "too long"),
    ],
    (chat, "deepseek-v4-pro"): [
        ({"messages.2.reasoning_content": GONE}, "passed back"),
        ({"messages.2.reasoning_content": ""}, None),
    ],
    (chat, "kimi-k3"): [({"messages.2.reasoning_content": ""}, "is missing"), ({"temperature": 0}, "only 1")],
    (chat, "devstral-latest"): [
        ({"messages.2.tool_calls.0.id": "call_a", "messages.3.tool_call_id": "call_a"}, "length of 9"),
        ({"messages.2.reasoning_content": "Hm."}, "Extra inputs"),
        ({"max_completion_tokens": 99}, "Extra inputs"),
        ({"stream_options": {"include_usage": True}}, "Extra inputs"),
        ({"messages": plus(user("And this."))}, "after role 'tool'"),
    ],
    (chat, "openai/gpt-oss-120b"): [({"messages.2.reasoning_content": "Hm."}, "Extra inputs")],
    (chat, "openai/gpt-6.2-sol"): [({"messages.2.reasoning_details.0.data": "other"}, "Invalid signature")],
    (chat, "qwen3:8b"): [({"headers": {}}, None)],
    (chat, GEMINI): [
        ({"messages.2.tool_calls.0.extra_content": GONE}, "missing a thought_signature"),
        ({"messages.2.tool_calls.0.extra_content.google.thought_signature": "other"}, "Corrupted"),
    ],
}
EACH_FORMAT = pytest.mark.parametrize(
    ("build", "model"), [(anthropic, CLAUDE), (responses, GPT), (gemini, GEMINI), (chat, "deepseek-v4-pro")]
)


@pytest.mark.parametrize(
    ("build", "model", "changes", "words"),
    [
        pytest.param(build, model, changes, words, id=f"{model}-{'+'.join(changes)}-{words}")
        for (build, model), cases in CASES.items()
        for changes, words in [({}, None), *cases]
    ],
)
def test_a_rule(build, model, changes, words):
    strict = StrictProviders()
    raw = answer(strict, changed(build(strict, model), changes))
    if words is None:
        assert (strict.violations, raw.status) == ([], 200)
    else:
        [violation] = strict.violations
        assert words in violation
        assert words in raw.pieces[0]
        assert raw.status >= 400


@EACH_FORMAT
def test_the_readers_see_the_same_in_each_format(build, model):
    request = build(StrictProviders(), model)
    assert (providers.format_of(request), providers.model_of(request)) == (build.__name__, model)
    assert (providers.step_of(request), providers.system_of(request)) == (1, "Be brief.")
    assert (providers.user_texts(request), providers.tool_results(request)) == (["Go."], ["Read.", "Read."])
    assert (providers.tool_names(request), providers.images_of(request)) == (["read"], [])


@EACH_FORMAT
def test_an_overflow_is_no_violation(build, model):
    strict = StrictProviders(window=20)
    raw = answer(strict, build(strict, model))
    assert (strict.overflows, strict.violations) == (1, [])
    assert '"error"' in "".join(raw.pieces)


@EACH_FORMAT
def test_usage_is_the_size_of_the_request_when_there_is_a_window(build, model):
    strict = StrictProviders(window=9000)
    request = build(strict, model)
    assert f": {len(json.dumps(request.body)) // 4}," in "".join(answer(strict, request).pieces)


def test_rich_keeps_its_order_and_its_cache_counts():
    strict = StrictProviders()
    usage = Usage(1000, cache_read=600, cache_write_5m=200, cache_write_1h=100)
    reply = Rich([Text("a"), Thinking(redacted=True), Text("b")], "pause_turn", usage)
    sent = events(strict.pieces(reply, anthropic(strict, CLAUDE)))
    kinds = [event["content_block"]["type"] for event in sent if "content_block" in event]
    assert (kinds, sent[-2]["delta"]["stop_reason"]) == (["text", "redacted_thinking", "text"], "pause_turn")
    assert sent[0]["message"]["usage"]["input_tokens"] == 100
    assert sent[0]["message"]["usage"]["cache_creation"]["ephemeral_1h_input_tokens"] == 100


@pytest.mark.parametrize("display", ["summarized", "omitted"])
def test_thinking_is_streamed_only_on_request(display):
    strict = StrictProviders()
    request = changed(anthropic(strict, CLAUDE), {"thinking.display": display})
    assert ("thinking_delta" in "".join(strict.pieces(REPLY, request))) == (display == "summarized")


def test_a_signature_in_a_raw_stream_may_come_back():
    strict = StrictProviders()
    request = gemini(strict, GEMINI)
    answer(strict, request, Raw(['data: {"thoughtSignature": "recorded"}\n\n']))
    assert answer(strict, changed(request, {f"{PARTS}.2.thoughtSignature": "recorded"})).status == 200


def test_vertex_takes_the_model_from_the_path():
    strict = StrictProviders()
    path = f"/v1/projects/p/locations/global/publishers/anthropic/models/{CLAUDE}:streamRawPredict"
    request = Request(path, KEY, anthropic(strict, CLAUDE).body | {"anthropic_version": "vertex-2023-10-16"})
    assert [answer(strict, each).status for each in (request, changed(request, {"model": GONE}))] == [400, 200]


def test_bedrock_answers_in_binary_frames():
    strict = StrictProviders()
    body = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 99, "messages": [user("Go.")]}
    request = Request("/model/us.anthropic.claude-haiku-4-5-v1%3A0/invoke-with-response-stream", KEY, body)
    frame = answer(strict, request).pieces[0]
    total, head = struct.unpack(">II", frame[:8])
    assert (total, frame[-4:]) == (len(frame), struct.pack(">I", zlib.crc32(frame[:-4])))
    event = json.loads(base64.b64decode(json.loads(frame[12 + head : -4])["bytes"]))
    assert event["message"]["model"] == "us.anthropic.claude-haiku-4-5-v1:0"
    assert answer(strict, changed(request, {"stream": True})).headers == {"x-amzn-errortype": "ValidationException"}


def test_the_repeated_share_ignores_marks_and_sees_an_early_change():
    request = anthropic(StrictProviders(), CLAUDE)
    marked = changed(request, {"system": [text("Be brief.", cache_control=MARK)]})
    assert providers.repeated_share([request, marked]) == 1
    assert providers.repeated_share([request, changed(request, {"tools.0.name": "other"})]) < 0.1
