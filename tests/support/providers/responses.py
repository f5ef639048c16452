"""OpenAI's Responses API, direct and on Azure. Field names are from the `openai` SDK's types."""

import re
import secrets

from outlast.clients.demo.scripted import Call
from tests.support.providers.readers import entries_of, is_the_models, model_of, texts_in
from tests.support.providers.replies import Text, Thinking, arguments_of, blocks_of, halves, named_event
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

_FIELDS = (
    "model! input! background context_management conversation include instructions max_output_tokens max_tool_calls "
    "metadata moderation parallel_tool_calls previous_response_id prompt prompt_cache_key prompt_cache_options "
    "prompt_cache_retention reasoning safety_identifier service_tier store stream stream_options temperature text "
    "tool_choice tools top_logprobs top_p truncation user"
)
_ITEMS = {
    "message": ("msg", "role! content! phase"),
    "reasoning": ("rs", "summary! content encrypted_content"),
    "function_call": ("fc", "call_id! name! arguments! caller namespace"),
    "function_call_output": ("fc", "call_id! output!"),
}
_SAID = {"output_text": "text! annotations logprobs", "refusal": "refusal!"}
_GIVEN = {
    "input_text": "text! prompt_cache_breakpoint",
    "input_image": "image_url file_id detail prompt_cache_breakpoint",
    "input_file": "file_data file_id file_url filename detail prompt_cache_breakpoint",
}


def check(request, ledger):
    body, items = request.body, entries_of(request)
    check_key(request, "api-key")
    only(body, _FIELDS, "")
    check_streamed(body.get("stream") is True)
    reasoning = body.get("reasoning") or {}
    only(reasoning, "effort summary context mode", "reasoning.")
    only(body.get("stream_options") or {}, "include_obfuscation", "stream_options.")
    check_openai_sampling(body, body["model"], reasoning.get("effort"))
    need(_reasons(request) or not _wants_encrypted(request), "Encrypted content is not supported with this model.")
    need(len(body.get("prompt_cache_key") or "") <= 64, "Invalid 'prompt_cache_key': string too long, over 64.")
    need((body.get("max_output_tokens") or 16) >= 16, "Invalid 'max_output_tokens': expected a value >= 16.")
    _check_tools(request)
    need(items, "input: at least one item is required")
    for number, item in enumerate(items):
        _check_item(item, f"input[{number}].")
    _check_pairs(items)
    _check_reasoning(request, ledger)
    _check_phases(request, ledger)
    check_images(request, largest=20 * MEGABYTE)


def _reasons(request):
    return is_openai_reasoner(model_of(request)) or not (0, 0) < version_in(model_of(request), "gpt") < (5, 0)


def _wants_encrypted(request):
    return "reasoning.encrypted_content" in (request.body.get("include") or [])


def _check_tools(request):
    for number, tool in enumerate(request.body.get("tools") or []):
        only(tool, "type! name! description parameters strict defer_loading output_schema", f"tools[{number}].")
        schema = tool.get("parameters") or {"type": "object"}
        need(schema.get("type") == "object", f"Invalid schema for function {tool['name']!r}: not of type object.")
        # Left out, `strict` draws no error from the real API. It makes the model fill in every argument.
        is_safe = tool.get("strict") is False or not _has_optional(schema)
        need(is_safe, f"Invalid schema for function {tool['name']!r}: optional properties need `strict: false`.")
    check_tool_names(request, "[a-zA-Z0-9_-]{1,64}")


def _has_optional(schema):
    if not isinstance(schema, dict):
        return False
    properties = schema.get("properties", {})
    inner = [*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", []), schema.get("items")]
    return bool(set(properties) - set(schema.get("required", []))) or any(map(_has_optional, inner))


def _check_item(item, where):
    kind = item.get("type", "message")
    need(kind in _ITEMS, f"{where}type: Invalid value {kind!r}")
    prefix, fields = _ITEMS[kind]
    only(item, f"type id status {fields}", where)
    need(re.fullmatch(rf"{prefix}[\w-]{{0,61}}", item.get("id", prefix)), f"{where}id: should begin with {prefix!r}")
    need(1 <= len(item.get("call_id", "-")) <= 64, f"{where}call_id: expected a string of 1 to 64 characters")
    need(item.get("role", "user") in ("user", "assistant", "system", "developer"), f"{where}role: Invalid value")
    if kind == "function_call":
        need(isinstance(item["arguments"], str), f"{where}arguments: expected a string")
        need(re.fullmatch(r"[\w-]+", item["name"], re.ASCII), f"{where}name: string does not match pattern")
    content = item.get("content", item.get("output", ""))
    if kind != "reasoning" and not isinstance(content, str):
        allowed = _SAID if item.get("role") == "assistant" else _GIVEN
        for part in content:
            need(part["type"] in allowed, f"{where}content: Invalid value {part['type']!r}")
            only(part, f"type! {allowed[part['type']]}", f"{where}content.")
            need(isinstance(part.get("image_url", ""), str), f"{where}content.image_url: expected a string")


def _check_pairs(items):
    ids = [item["id"] for item in items if "id" in item]
    need(len(set(ids)) == len(ids), "Duplicate item found. Remove duplicate items from your input.")
    waiting = []
    for item in items:
        if item.get("type") == "function_call":
            need(item["call_id"] not in waiting, f"Duplicate function call with call_id {item['call_id']}.")
            waiting.append(item["call_id"])
        elif item.get("type") == "function_call_output":
            need(item["call_id"] in waiting, f"No tool call found for function call output {item['call_id']}.")
            waiting.remove(item["call_id"])
    need(not waiting, f"No tool output found for function call {', '.join(waiting)}.")


def _check_reasoning(request, ledger):
    model, items, earlier = model_of(request), entries_of(request), set()
    for item, following in zip(items, [*items[1:], {}], strict=True):
        name = item.get("id")
        if item.get("type") == "reasoning":
            if secret := item.get("encrypted_content"):
                facts = ledger.facts(model, secret)
                is_its_own = facts is not None and name in (None, facts.get("item", name))
                need(is_its_own, f"The encrypted content for item {name} could not be verified.")
                name = facts.get("item", name)
            else:
                is_kept = request.body.get("store") is not False and ledger.facts(model, name) is not None
                need(is_kept, f"Item with id {name!r} not found. Items are not persisted when `store` is false.", 404)
            need(is_the_models(following), f"Item {name!r} was provided without its required following item.")
            earlier.add(name)
        elif thought := ledger.thought_before.get(name):
            need(thought in earlier, f"Item {name!r} was provided without its required 'reasoning' item: {thought!r}.")


def _check_phases(request, ledger):
    """The real API takes a message without its phase, and then stops early or repeats itself."""
    model = model_of(request)
    for item in (item for item in entries_of(request) if item.get("role") == "assistant"):
        text = "".join(texts_in(item))
        phases = ledger.phases.get((model, text))
        if phases and ledger.authors[text] == {model}:
            need(item.get("phase") in phases, f"The message {text[:40]!r} must come back with its `phase`.")


def arrange(reply, request):
    is_on = _reasons(request) and (request.body.get("reasoning") or {}).get("effort") != "none"
    return [block for block in blocks_of(reply) if is_on or not isinstance(block, Thinking)]


def encode(reply, request, ledger):
    events = _events(reply, request, ledger)
    return (named_event(event | {"sequence_number": number}) for number, event in enumerate(events))


def _events(reply, request, ledger):
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": model_of(request), "output": []}
    response |= {"status": "in_progress", "error": None, "incomplete_details": None, "usage": None}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.in_progress", "response": response}
    items = list(_items(reply, request, ledger))
    for index, item in enumerate(items):
        yield {"type": "response.output_item.added", "output_index": index, "item": _at_first(item)}
        for kind, fields in _progress(item):
            yield {"type": f"response.{kind}", "item_id": item["id"], "output_index": index, **fields}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    used = reply.usage
    usage = {"input_tokens": used.input, "output_tokens": used.output, "total_tokens": used.input + used.output}
    usage["input_tokens_details"] = {"cached_tokens": used.cache_read, "cache_write_tokens": used.cache_write}
    usage["output_tokens_details"] = {"reasoning_tokens": used.reasoning}
    ending = {"output": items, "usage": {**usage, **used.raw}, "service_tier": used.service_tier or "default"}
    if reply.finish in (None, "completed"):
        ending |= {"status": "completed"}
    elif reply.finish == "failed":
        ending |= {"status": "failed", "error": {"code": "server_error", "message": "The model failed to answer."}}
    else:
        ending |= {"status": "incomplete", "incomplete_details": {"reason": reply.finish}}
    yield {"type": f"response.{ending['status']}", "response": response | ending}


def _items(reply, request, ledger):
    model, thought = model_of(request), None
    for number, block in enumerate(reply.blocks, 1):
        name = secrets.token_hex(25)
        if isinstance(block, Text):
            content = [{"type": "output_text", "text": block.text, "annotations": [], "logprobs": []}]
            item = {"id": f"msg_{name}", "type": "message", "role": "assistant", "status": "completed"}
            item["content"] = content
            if block.phase or version_in(model, "gpt") >= (5, 3):
                item["phase"] = block.phase or ("final_answer" if number == len(reply.blocks) else "commentary")
                ledger.phases[model, block.text].add(item["phase"])
        elif isinstance(block, Call):
            item = {"id": f"fc_{name}", "type": "function_call", "status": "completed", "call_id": block.id}
            item |= {"name": block.name, "arguments": arguments_of(block)}
        else:
            thought = f"rs_{name}"
            is_shown = block.text and (request.body.get("reasoning") or {}).get("summary")
            summary = [{"type": "summary_text", "text": block.text}] if is_shown else []
            item = {"id": thought, "type": "reasoning", "summary": summary}
            ledger.issued[model, thought] = {"item": thought}
            if _wants_encrypted(request):
                item["encrypted_content"] = ledger.sign(model, item=thought)
        ledger.thought_before[item["id"]] = thought
        yield item


def _at_first(item):
    if item["type"] == "reasoning":  # The SDK warns that the encrypted content may be incomplete at this point.
        cut = {"encrypted_content": item["encrypted_content"][:16]} if "encrypted_content" in item else {}
        return item | {"summary": []} | cut
    return item | {"status": "in_progress"} | ({"content": []} if item["type"] == "message" else {"arguments": ""})


def _progress(item):
    if item["type"] == "function_call":
        yield from (("function_call_arguments.delta", {"delta": half}) for half in halves(item["arguments"]))
        yield "function_call_arguments.done", {"arguments": item["arguments"]}
        return
    key, frame, words = {
        "message": ("content", "content_part", "output_text"),
        "reasoning": ("summary", "reasoning_summary_part", "reasoning_summary_text"),
    }[item["type"]]
    for index, part in enumerate(item[key]):
        place = {f"{key}_index": index}
        yield f"{frame}.added", place | {"part": part | {"text": ""}}
        yield from ((f"{words}.delta", place | {"delta": half}) for half in halves(part["text"]))
        yield f"{words}.done", place | {"text": part["text"]}
        yield f"{frame}.done", place | {"part": part}
