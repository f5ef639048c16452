"""Gemini's generateContent, direct and on Vertex. Field names are from the `google-genai` SDK's types."""

import base64
import json

from outlast.clients.demo.scripted import Call
from tests.support.providers.readers import camel, cloud_of, model_of, tools_of
from tests.support.providers.replies import Text, Thinking, blocks_of, halves
from tests.support.providers.rules import (
    MEGABYTE,
    check_images,
    check_key,
    check_streamed,
    check_tool_names,
    need,
    only,
    version_in,
)

# Google documents these for calls that Gemini did not make. Its SDKs and LiteLLM send them in base64.
_WORDS = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")
PLACEHOLDERS = (*_WORDS, *(base64.b64encode(word.encode()).decode() for word in _WORDS))
_FIELDS = "contents! systemInstruction tools toolConfig generationConfig safetySettings cachedContent model"
_CONFIG = (
    "maxOutputTokens temperature topP topK seed stopSequences candidateCount thinkingConfig presencePenalty "
    "frequencyPenalty responseMimeType responseSchema responseJsonSchema responseModalities mediaResolution"
)
_DATA = {
    "text": None,
    "inlineData": "mimeType! data! displayName",
    "fileData": "fileUri! mimeType",
    "functionCall": "name! args id",
    "functionResponse": "name! response! id parts",
}
_SCHEMA = (
    "type format title description nullable enum items minItems maxItems properties required minProperties "
    "maxProperties minLength maxLength pattern minimum maximum example default anyOf propertyOrdering"
)
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def needs_signatures(model):
    return version_in(model, "gemini") >= (3, 0) or (model.startswith("gemini") and model.endswith("-latest"))


def check(request, ledger):
    body, is_vertex = camel(request.body), cloud_of(request) == "vertex"
    if "key=" not in request.path:
        check_key(request, "x-goog-api-key")
    check_streamed(":streamGenerateContent" in request.path and "alt=sse" in request.path)
    only(body, _FIELDS + (" labels" if is_vertex else " serviceTier"), "")
    _check_config(camel(body.get("generationConfig", {})), model_of(request))
    _check_tools(request)
    if "systemInstruction" in body:
        _check_content(body["systemInstruction"], "systemInstruction", model_of(request))
    contents = body["contents"]
    need(contents, "contents is not specified")
    for number, content in enumerate(contents):
        need(content.get("role") in ("user", "model"), "Please use a valid role: user, model.")
        _check_content(content, f"contents[{number}]", model_of(request))
    _check_pairs(contents)
    need(contents[-1]["role"] == "user", "Requests ending with a model turn are not supported.")
    _check_signatures(contents, model_of(request), ledger)
    check_images(request, ("image/png", "image/jpeg", "image/webp"), largest=20 * MEGABYTE)


def _check_config(config, model):
    only(config, _CONFIG, "generationConfig.")
    thinking = camel(config.get("thinkingConfig", {}))
    only(thinking, "includeThoughts thinkingBudget thinkingLevel", "generationConfig.thinkingConfig.")
    is_off = thinking.get("thinkingBudget") == 0
    need(not (is_off and "2.5-pro" in model), "Budget 0 is invalid: this model cannot turn thinking off.")
    if "thinkingLevel" in thinking:
        need("thinkingBudget" not in thinking, "You can only set one of thinking budget and thinking level.")
        need(needs_signatures(model), "Thinking level is not supported for this model.")
        is_known = thinking["thinkingLevel"].lower() in ("minimal", "low", "medium", "high", "xhigh")
        need(is_known, "Invalid value at 'generation_config.thinking_config.thinking_level'")


def _check_tools(request):
    for tool in request.body.get("tools", []):
        only(camel(tool), "functionDeclarations googleSearch urlContext codeExecution", "tools.")
    for number, function in enumerate(tools_of(request)):
        where = f"functionDeclarations[{number}]."
        only(function, "name! description parameters parametersJsonSchema response responseJsonSchema", where)
        if "parameters" in function:
            need("parametersJsonSchema" not in function, f"{where}parameters: not with parametersJsonSchema")
            _check_schema(function["parameters"], f"{where}parameters.")
    check_tool_names(request, "[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}")


def _check_schema(schema, where):
    schema = camel(schema)
    only(schema, _SCHEMA, where)
    kind, properties = str(schema.get("type", "object")).lower(), schema.get("properties", {})
    need(kind in _TYPES, f"{where}type: Invalid value")
    need(kind != "array" or "items" in schema, f"{where}items: missing field.")
    need(all(isinstance(value, str) for value in schema.get("enum", [])), f"{where}enum: only strings are allowed")
    need(set(schema.get("required", [])) <= set(properties), f"{where}required: property is not defined")
    items = [("items", schema["items"])] if "items" in schema else []
    for name, inner in (*properties.items(), *enumerate(schema.get("anyOf", [])), *items):
        _check_schema(inner, f"{where}{name}.")


def _check_content(content, where, model):
    only(content, "role parts!", f"{where}.")
    need(content["parts"], f"{where}.parts: contents.parts must not be empty.")
    for index, part in enumerate(map(camel, content["parts"])):
        here = f"{where}.parts[{index}]."
        only(part, " ".join([*_DATA, "thought thoughtSignature mediaResolution"]), here)
        kinds = [kind for kind in _DATA if kind in part]
        need(len(kinds) == 1, f"{here}data: required oneof field 'data' must have one initialized field")
        if (kind := kinds[0]) == "text":
            need(part["text"] or part.get("thoughtSignature"), f"{here}text: an empty text parameter is not allowed")
            continue
        only(camel(part[kind]), _DATA[kind], f"{here}{kind}.")
        for name in ("args", "response"):
            need(isinstance(part[kind].get(name, {}), dict), f"{here}{kind}.{name}: expected an object")
        if not needs_signatures(model):  # Both came with Gemini 3, by LiteLLM's Gemini transformation.
            need("id" not in part[kind], f"{here}{kind}.id: not supported for this model")
            need("parts" not in part[kind], "Multimodal function responses are not supported for this model.")


def _parts(content, kind):
    return [part for part in map(camel, content["parts"]) if kind in part]


def _check_pairs(contents):
    waiting, role = [], None
    for content in contents:
        answers = [part["functionResponse"] for part in _parts(content, "functionResponse")]
        need(waiting or not answers, "A function response turn must come immediately after a function call turn.")
        is_whole = len(answers) == len(waiting) and (not answers or content["role"] == "user")
        need(is_whole, "The number of function response parts must equal the number of function call parts.")
        named = [sorted((each["name"], each.get("id", "")) for each in side) for side in (answers, waiting)]
        need(named[0] == named[1], "Each function response must have the name and id of its function call.")
        waiting = [part["functionCall"] for part in _parts(content, "functionCall")]
        is_in_turn = not waiting or (role, content["role"]) == ("user", "model")
        need(is_in_turn, "A function call turn must come immediately after a user turn or a function response turn.")
        role = content["role"]


def _identity(part):
    return ["call", part["functionCall"]["name"]] if "functionCall" in part else ["text", part.get("text")]


def _check_signatures(contents, model, ledger):
    unsigned = []
    for content in contents:
        for part in _parts(content, "thoughtSignature"):
            if part["thoughtSignature"] not in PLACEHOLDERS:
                facts = ledger.facts(model, part["thoughtSignature"])
                need(facts is not None, "Corrupted thought signature.")
                need(not facts or facts["part"] == _identity(part), "Thought signature is not valid on this part.")
        calls = _parts(content, "functionCall")
        if calls and "thoughtSignature" not in calls[0]:
            unsigned.append(calls[0]["functionCall"]["name"])
        elif content["role"] == "user" and not _parts(content, "functionResponse"):
            unsigned = []  # Only the current turn is checked.
    if needs_signatures(model):
        need(not unsigned, f"Function call is missing a thought_signature in functionCall parts: {unsigned}")


def arrange(reply, request):
    signs_the_end = reply.reasoning and not reply.calls and needs_signatures(model_of(request))
    return [*blocks_of(reply), *([Text("", signed=True)] if signs_the_end else [])]


def encode(reply, request, ledger):
    used, head = reply.usage, {"modelVersion": model_of(request), "responseId": "response-1"}

    def event(part, usage, **ending):
        candidate = {"content": {"parts": [part], "role": "model"}, **ending, "index": 0}
        return f"data: {json.dumps({'candidates': [candidate], 'usageMetadata': usage, **head})}\r\n\r\n"

    parts = list(_reply_parts(reply, request, ledger))
    last = parts.pop() if parts and parts[-1].get("text") == "" else {"text": ""}
    yield from (event(part, {"promptTokenCount": used.input, "totalTokenCount": used.input}) for part in parts)
    usage = {"promptTokenCount": used.input, "candidatesTokenCount": used.output - used.reasoning}
    usage |= {"thoughtsTokenCount": used.reasoning, "cachedContentTokenCount": used.cache_read}
    usage |= {"totalTokenCount": used.input + used.output, "serviceTier": used.service_tier}
    is_malformed = any(_arguments(call) is None for call in reply.calls)
    finish = reply.finish or ("MALFORMED_FUNCTION_CALL" if is_malformed else "STOP")
    yield event(last, {name: count for name, count in usage.items() if count} | dict(used.raw), finishReason=finish)


def _arguments(call):
    """None for what is no object, which this format cannot carry."""
    try:
        arguments = json.loads(call.arguments) if isinstance(call.arguments, str) else dict(call.arguments)
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None


def _reply_parts(reply, request, ledger):
    model = model_of(request)
    config = camel(camel(camel(request.body).get("generationConfig", {})).get("thinkingConfig", {}))
    signs_a_call = needs_signatures(model) or any(isinstance(block, Thinking) for block in reply.blocks)

    def signed(part):
        return part | {"thoughtSignature": ledger.sign(model, part=_identity(part))}

    for block in reply.blocks:
        if isinstance(block, Text):
            yield from [signed({"text": block.text})] if block.signed else ({"text": t} for t in halves(block.text))
        elif isinstance(block, Thinking) and block.text and config.get("includeThoughts"):
            yield {"text": block.text, "thought": True}
        elif isinstance(block, Call) and (arguments := _arguments(block)) is not None:
            named = {"id": block.id} if needs_signatures(model) else {}
            part = {"functionCall": {"name": block.name, "args": arguments, **named}}
            yield signed(part) if signs_a_call else part
            signs_a_call = False
