"""Chat completions, with each host's own demands. Field names are from the `openai`, `mistralai` and `groq` SDKs."""

import hashlib
import itertools
import json
import re

from outlast.clients.demo.scripted import Call
from tests.support.providers.gemini import PLACEHOLDERS, needs_signatures
from tests.support.providers.readers import blocks_in, has_tools, host_of, model_of
from tests.support.providers.replies import Text, Thinking, arguments_of, blocks_of, halves
from tests.support.providers.rules import (
    MEGABYTE,
    check_images,
    check_key,
    check_openai_sampling,
    check_streamed,
    check_tool_names,
    is_openai_reasoner,
    need,
    only,
    version_in,
)

_COMMON = (
    "model! messages! stream tools tool_choice parallel_tool_calls max_tokens temperature top_p stop n "
    "frequency_penalty presence_penalty response_format reasoning_effort metadata prediction prompt_cache_key "
    "service_tier logprobs top_logprobs "
)
_FIELDS = {
    "openai": _COMMON + "max_completion_tokens seed store user verbosity logit_bias modalities safety_identifier "
    "prompt_cache_options prompt_cache_retention stream_options",
    "mistral": _COMMON + "random_seed prompt_mode safe_prompt top_k min_tokens repetition_penalty",
}
_ASSISTANT_FIELDS = {"mistral": "prefix", "groq": "name reasoning"}
_MISTRAL_ID = "[a-zA-Z0-9]{9}"


def check(request, ledger):
    body, host = request.body, host_of(request)
    if host not in ("ollama", "vllm"):
        check_key(request, "api-key")
    need(body.get("model") and body.get("messages"), "`model` and at least one message are required.")
    if host in _FIELDS:
        only(body, _FIELDS[host], "", 422 if host == "mistral" else 400)
    check_streamed(body.get("stream") is True)
    for tool in body.get("tools") or []:
        need(tool.get("type") == "function" and "function" in tool, "tools: expected a `function`")
    check_tool_names(request, "[a-zA-Z0-9_-]{1,64}")
    for number, message in enumerate(body["messages"]):
        _check_message(message, host, f"messages.{number}.")
    _check_pairs(body["messages"])
    if host in _HOST_CHECKS:
        _HOST_CHECKS[host](request, ledger)
    check_images(request, largest=20 * MEGABYTE)


def _check_message(message, host, where):
    role = message["role"]
    roles = ("system", "user", "assistant", "tool", *(() if host in ("mistral", "deepseek") else ("developer",)))
    need(role in roles, f"{where}role: Invalid value {role!r}")
    if host in _ASSISTANT_FIELDS:
        more = {"assistant": f"tool_calls {_ASSISTANT_FIELDS[host]}", "tool": "tool_call_id name"}.get(role, "")
        only(message, f"role! content {more}", where, 422 if host == "mistral" else 400)
    need(message.get("tool_calls") != [], f"{where}tool_calls: expected an array with minimum length 1")
    is_filled = message.get("content") is not None
    if role == "assistant" and host in ("mistral", "moonshot"):
        is_filled = message.get("content")
    need(is_filled or message.get("tool_calls"), f"{where}content: a message needs content or tool_calls")
    for part in blocks_in(message):
        document = "document_url" if host == "mistral" else "file"
        is_media = part["type"] in ("image_url", document) and (role == "user" or host not in ("openai", "groq"))
        is_thought = part["type"] == "thinking" and (host, role) == ("mistral", "assistant")
        need(part["type"] == "text" or is_media or is_thought, f"{where}content: no {part['type']} in this message")
    for call in message.get("tool_calls") or []:
        need(call["id"] and call["function"]["name"], f"{where}tool_calls: a call needs an id and a name")
        need(isinstance(call["function"]["arguments"], str), f"{where}tool_calls: arguments must be a string")


def _check_pairs(messages):
    waiting = []
    for message in (*messages, {"role": "end"}):
        if message["role"] == "tool":
            need(message["tool_call_id"] in waiting, "A 'tool' message must answer a preceding call, and only once.")
            waiting.remove(message["tool_call_id"])
            continue
        need(not waiting, f"A message with 'tool_calls' must be followed by tool messages for each of {waiting}.")
        waiting = [call["id"] for call in message.get("tool_calls") or []]
        need(len(set(waiting)) == len(waiting), "Duplicate tool call id in assistant message.")


def _tool_turns(messages):
    return [message for message in messages if message.get("tool_calls")]


def _call_ids(request):
    return [call["id"] for message in _tool_turns(request.body["messages"]) for call in message["tool_calls"]]


def _check_openai(request, _ledger):
    body, model = request.body, model_of(request)
    effort = body.get("reasoning_effort")
    if version_in(model, "gpt") >= (5, 6) and effort != "none":
        need(not has_tools(request), f"Function tools are not supported for {model} here. Use /v1/responses.")
    if is_openai_reasoner(model):
        need("max_tokens" not in body, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    check_openai_sampling(body, model, effort)
    need(all(len(name) <= 40 for name in _call_ids(request)), "Invalid tool call id: string too long, over 40.")


def _check_mistral(request, _ledger):
    for name in _call_ids(request):
        need(re.fullmatch(_MISTRAL_ID, name), f"Tool call id was {name} but must be a-z, A-Z, 0-9, with a length of 9.")
    roles = [message["role"] for message in request.body["messages"]]
    for before, role in itertools.pairwise(roles):
        need(before != "tool" or role in ("tool", "assistant"), f"Unexpected role {role!r} after role 'tool'")
    need(roles[-1] in ("user", "tool"), "Expected last role User or Tool")


def _is_thinking_off(request):
    return (request.body.get("thinking") or {}).get("type") == "disabled"


def _check_deepseek(request, _ledger):
    replies = [message for message in request.body["messages"] if message["role"] == "assistant"]
    for message in replies if has_tools(request) and not _is_thinking_off(request) else []:
        need(isinstance(message.get("reasoning_content"), str), "The `reasoning_content` must be passed back.")


def _check_moonshot(request, _ledger):
    """From LiteLLM's Moonshot transformation, which sends a space where it has no reasoning."""
    if re.search(r"thinking|kimi-(k2\.[5-9]|k[3-9]|latest)", model_of(request)) and not _is_thinking_off(request):
        need(request.body.get("temperature", 1) == 1, "invalid temperature: only 1 is allowed for this model")
        need(request.body.get("top_p", 0.95) == 0.95, "invalid top_p: only 0.95 is allowed for this model")
        for message in _tool_turns(request.body["messages"]):
            need(message.get("reasoning_content"), "reasoning_content is missing in assistant tool call message")


def _check_zai(request, _ledger):
    need(request.body.get("tool_choice", "auto") == "auto", "Parameter tool_choice is invalid.")
    if model_of(request).startswith("glm-5.3"):
        need(request.body.get("reasoning_effort", "max") in ("low", "high", "max"), "Invalid API parameter.")
        need(not _is_thinking_off(request), "Invalid API parameter.")


def _check_gemini(request, ledger):
    model, messages = model_of(request), request.body["messages"]
    turn = max((number for number, message in enumerate(messages) if message["role"] == "user"), default=0)
    for number, message in enumerate(messages):
        for index, call in enumerate(message.get("tool_calls") or []):
            signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            is_due = index == 0 and number > turn and needs_signatures(model)
            need(signature or not is_due, "Function call is missing a thought_signature in functionCall parts.")
            is_valid = not signature or signature in PLACEHOLDERS or ledger.facts(model, signature) is not None
            need(is_valid, "Corrupted thought signature.")


def _check_openrouter(request, ledger):
    for message in request.body["messages"]:
        for detail in message.get("reasoning_details") or []:
            if token := detail.get("signature") or detail.get("data"):
                need(ledger.facts(model_of(request), token) is not None, "Invalid signature in `reasoning_details`.")


_HOST_CHECKS = {
    "openai": _check_openai,
    "mistral": _check_mistral,
    "deepseek": _check_deepseek,
    "moonshot": _check_moonshot,
    "zai": _check_zai,
    "gemini": _check_gemini,
    "openrouter": _check_openrouter,
}


def arrange(reply, request):
    is_hidden = host_of(request) in ("openai", "gemini") or _is_thinking_off(request)
    return [block for block in blocks_of(reply) if not (is_hidden and isinstance(block, Thinking))]


def encode(reply, request, ledger):
    used = reply.usage
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": model_of(request)}
    head |= {"service_tier": used.service_tier} if used.service_tier else {}

    def event(delta, finish=None, **more):
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
        return f"data: {json.dumps(head | {'choices': choices} | more)}\n\n"

    yield event({"role": "assistant", "content": ""})
    yield from map(event, _deltas(reply, request, ledger))
    usage = {"prompt_tokens": used.input, "completion_tokens": used.output, "total_tokens": used.input + used.output}
    usage["prompt_tokens_details"] = {"cached_tokens": used.cache_read}
    usage["prompt_tokens_details"] |= {"cache_write_tokens": used.cache_write} if used.cache_write else {}
    usage |= {"completion_tokens_details": {"reasoning_tokens": used.reasoning}, **used.raw}
    finish = reply.finish or ("tool_calls" if reply.calls else "stop")
    if host_of(request) in ("mistral", "deepseek", "groq", "openrouter"):  # These count without being asked.
        yield event({}, finish, usage=usage)
    else:
        yield event({}, finish)
        if (request.body.get("stream_options") or {}).get("include_usage"):
            yield event(None, usage=usage)
    yield "data: [DONE]\n\n"


def _deltas(reply, request, ledger):
    host, model, calls = host_of(request), model_of(request), itertools.count()
    for block in reply.blocks:
        if isinstance(block, Text):
            yield from ({"content": half} for half in halves(block.text))
        elif isinstance(block, Call):
            yield from ({"tool_calls": [part]} for part in _call_parts(block, next(calls), request, ledger))
        else:
            yield from (_thought(half, host) for half in halves(block.text))
            if host == "mistral":
                yield {"content": [{"type": "thinking", "thinking": [], "signature": ledger.sign(model)}]}
            if host == "openrouter":
                yield {"reasoning_details": [{"type": "reasoning.encrypted", "data": ledger.sign(model), "index": 0}]}


def _thought(text, host):
    if host == "mistral":
        return {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]}
    return {"reasoning" if host in ("groq", "ollama", "vllm", "openrouter") else "reasoning_content": text}


def _call_parts(call, index, request, ledger):
    host, model = host_of(request), model_of(request)
    start = {"index": index, "id": call.id, "type": "function"}
    if host == "mistral" and not re.fullmatch(_MISTRAL_ID, call.id):
        start["id"] = hashlib.sha256(call.id.encode()).hexdigest()[:9]
    if host == "gemini" and index == 0 and needs_signatures(model):
        start["extra_content"] = {"google": {"thought_signature": ledger.sign(model)}}
    if host in ("mistral", "gemini", "groq", "ollama"):  # These send a call in one piece.
        return [start | {"function": {"name": call.name, "arguments": arguments_of(call)}}]
    rest = [{"index": index, "function": {"arguments": half}} for half in halves(arguments_of(call))]
    return [start | {"function": {"name": call.name, "arguments": ""}}, *rest]
