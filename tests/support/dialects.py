"""A script's replies in each provider's own stream format, chosen by the path that was asked."""

import json

from outlast.clients.demo.scripted import Raw, Reply, events

SIGNATURE = "c2lnbmVkLWJ5LXRoZS1tb2RlbA=="
CACHED, WRITTEN = 60, 15


def dialect_of(request):
    marks = {"/messages": "anthropic", "/responses": "responses", ":streamGenerateContent": "gemini"}
    return next((name for mark, name in marks.items() if mark in request.path), "chat")


def turns(request):
    """The conversation as text, one item for each of the protocol's own entries, with its role."""
    entries = request.body.get("messages") or request.body.get("contents") or request.body["input"]
    return [(entry.get("role") or entry["type"], json.dumps(entry, ensure_ascii=False)) for entry in entries]


def step_of(request):
    roles = [role for role, _ in turns(request)]
    return (
        roles.count("function_call")
        if dialect_of(request) == "responses"
        else roles.count("assistant") + roles.count("model")
    )


def pieces(reply, request):
    encode = {"anthropic": _anthropic, "responses": _responses, "gemini": _gemini, "chat": events}
    return list(encode[dialect_of(request)](reply))


def spoken(answer, request):
    return Raw(pieces(answer, request)) if isinstance(answer, Reply) else answer


def refusal(status, message, **headers):
    error = {"type": "error", "error": {"type": "error", "code": status, "message": message}}
    return Raw([json.dumps(error)], status, {name.replace("_", "-"): value for name, value in headers.items()})


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _anthropic(reply):
    usage = {"input_tokens": reply.input_tokens - CACHED - WRITTEN, "output_tokens": 1}
    usage |= {"cache_read_input_tokens": CACHED, "cache_creation_input_tokens": WRITTEN}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    yield _event("message_start", message=message)
    blocks = []
    if reply.reasoning:
        deltas = [{"type": "thinking_delta", "thinking": half} for half in _halves(reply.reasoning)]
        blocks.append(
            ({"type": "thinking", "thinking": ""}, [*deltas, {"type": "signature_delta", "signature": SIGNATURE}])
        )
    if reply.text:
        blocks.append(
            ({"type": "text", "text": ""}, [{"type": "text_delta", "text": half} for half in _halves(reply.text)])
        )
    for call in reply.calls:
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(json.dumps(call.arguments))]
        blocks.append(({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}, deltas))
    for index, (block, deltas) in enumerate(blocks):
        yield _event("content_block_start", index=index, content_block=block)
        yield from (_event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield _event("content_block_stop", index=index)
    ending = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
    yield _event("message_delta", delta=ending, usage={"output_tokens": reply.output_tokens}) + _event("message_stop")


def _responses(reply):
    response = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "output": [],
        "status": "in_progress",
    }
    yield _event("response.created", response=response)
    items = []
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        item = {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SIGNATURE}
        items.append((item, {"summary": [], "encrypted_content": None}, "reasoning_summary_text", reply.reasoning))
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
        items.append((item, {"content": []}, "output_text", reply.text))
    for call in reply.calls:
        item = {"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id, "name": call.name}
        item["arguments"] = json.dumps(call.arguments)
        items.append((item, {"arguments": ""}, "function_call_arguments", item["arguments"]))
    for index, (item, at_first, kind, text) in enumerate(items):
        yield _event("response.output_item.added", output_index=index, item=item | at_first)
        place = {"output_index": index, "item_id": item["id"], "content_index": 0, "summary_index": 0}
        yield from (_event(f"response.{kind}.delta", delta=half, **place) for half in _halves(text))
        yield _event("response.output_item.done", output_index=index, item=item)
    usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
    usage |= {"total_tokens": sum(usage.values()), "input_tokens_details": {"cached_tokens": CACHED}}
    whole = {"status": "completed", "output": [item for item, *_ in items], "usage": usage}
    yield _event("response.completed", response=response | whole)


def _gemini(reply):
    def event(parts, usage=None, **ending):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **ending}
        return f"data: {json.dumps({'candidates': [candidate]} | ({'usageMetadata': usage} if usage else {}))}\r\n\r\n"

    if reply.reasoning:
        yield event([{"text": reply.reasoning, "thought": True}])
    yield from (event([{"text": half}]) for half in _halves(reply.text) if half)
    for number, call in enumerate(reply.calls):
        signed = {"thoughtSignature": SIGNATURE} if reply.reasoning and number == 0 else {}
        yield event([{"functionCall": {"name": call.name, "args": call.arguments}, **signed}])
    usage = {"promptTokenCount": reply.input_tokens, "candidatesTokenCount": reply.output_tokens}
    yield event(
        [{"text": ""}],
        usage | {"totalTokenCount": sum(usage.values()), "cachedContentTokenCount": CACHED},
        finishReason="STOP",
    )
