"""OpenAI's chat completions, as each of its many servers takes them. `chat_reader` reads the replies."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from pydantic.alias_generators import to_snake

from outlast.activities.model.exchange import Words
from outlast.activities.model.provider.conversation import Answered, Called, Piece, Said, Turn, legal_name
from outlast.activities.model.provider.formats import base, gemini
from outlast.activities.model.provider.formats.base import Question, Request, Wire
from outlast.activities.model.provider.formats.chat_reader import ChatReader
from outlast.models import Route

# These take any field, so options that we do not know are passed on.
_OPEN_BODIES = ("", "openrouter", "moonshot", "zai", "opencode", "opencode_go", "azure")
_NOT_FOR_CHAT = ("include", "store")
# They serve other makers' models in a form of their own.
_TRANSLATORS = ("openrouter", "groq", "mistral", "cerebras", "bedrock")
# These refuse a turn with calls and no `reasoning_content`. Kimi also refuses an empty one.
_NO_THOUGHT = {"deepseek": "", "moonshot": " "}
_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details")
# By vendor and model. The first take only three efforts, and the second stop thinking only if `thinking` says so.
_ALWAYS_THINK = re.compile(r"zai/glm-5\.3|moonshot/kimi-k3")
_HAVE_A_SWITCH = re.compile(r"zai/glm-(4\.[5-7]|5(\.[12])?)(?![.\d])|moonshot/kimi-k2\.[56]")
_OF_THREE_EFFORTS = {"none": "low", "minimal": "low", "medium": "high", "xhigh": "max"}
# Unless they are asked, these send nothing of a call until it is whole, and a long one looks like a stall.
_HOLD_CALLS_BACK = re.compile(r"zai/glm-(4\.[67]|[5-9](\.\d+)?)(?![.\dv])")


def request(question: Question) -> Request:
    way, prompt, options = question.way, question.prompt, question.options
    functions = [
        {"name": t.name, "description": t.description, "parameters": question.parameters(t)} for t in prompt.tools
    ]
    if way.vendor == "zai" and not prompt.calls_allowed:  # Its only `tool_choice` is `auto`.
        functions = []
    is_openai = way.vendor in ("openai", "azure") or (way.maker == "openai" and way.vendor != "openrouter")
    is_open = way.vendor in _OPEN_BODIES
    sampling = {} if (is_openai or way.vendor == "moonshot") and way.traits.reasoning else question.sampling
    served, effort, thinking = f"{way.vendor}/{way.address.model}", options.effort, options.thinking
    if effort and _ALWAYS_THINK.match(served):
        effort = _OF_THREE_EFFORTS.get(effort, effort)
    elif effort == "none" and _HAVE_A_SWITCH.match(served):
        effort, thinking = None, thinking or {"type": "disabled"}
    body = {
        "model": way.address.model,
        "tools": [{"type": "function", "function": function} for function in functions] or None,
        "tool_choice": "none" if functions and not prompt.calls_allowed else None,
        "tool_stream": True if functions and _HOLD_CALLS_BACK.match(served) else None,
        "messages": _all_messages(question),
        "max_completion_tokens" if is_openai else "max_tokens": question.max_tokens,
        **(sampling if is_open else sampling | {"top_k": None}),
        "reasoning_effort": effort if is_open or way.traits.reasoning is not False else None,
        "thinking": {to_snake(k): v for k, v in thinking.items()} if isinstance(thinking, dict) else thinking,
        "thinkingConfig": options.thinking_config if is_open else None,
        "verbosity": options.verbosity,
        "service_tier": options.service_tier,
        "parallel_tool_calls": options.parallel_tool_calls if functions else None,
        "random_seed" if way.vendor == "mistral" else "seed": options.seed,
        "prompt_cache_key": prompt.cache_key or None if way.vendor == "openai" else None,
        "stream": True,
        # Mistral always counts, and refuses to be asked.
        "stream_options": None if way.vendor == "mistral" else {"include_usage": True},
    }
    extras = {name: value for name, value in (options.model_extra or {}).items() if name not in _NOT_FOR_CHAT}
    return Request("/chat/completions", body | (extras if is_open else {}))


def reader() -> base.Reader:
    return ChatReader()


def _messages(way: Route, turns: Sequence[Turn]) -> list[Wire]:
    messages: list[Wire] = []
    for message in (message for turn in turns for message in _turn(way, turn)):
        after_a_result = messages and (messages[-1]["role"], message["role"]) == ("tool", "user")
        if after_a_result and "mistral" in (way.vendor, way.maker):  # It wants a reply between the two.
            messages.append({"role": "assistant", "content": "I have the results."})
        messages.append(message)
    return messages


def _turn(way: Route, turn: Turn) -> Iterator[Wire]:
    if isinstance(turn, Said):
        texts = [piece for piece in turn.pieces if isinstance(piece, str)]
        only_text = len(texts) == len(turn.pieces)
        content = "\n\n".join(texts) if only_text else [_piece(piece, way.vendor) for piece in turn.pieces]
        yield {"role": "user", "content": content}
        return
    yield _reply(way, turn)
    yield from ({"role": "tool", "tool_call_id": call.id, "content": call.result} for call in turn.calls)
    if files := turn.files:
        yield from _turn(way, files)


def _piece(piece: Piece, vendor: str = "") -> Wire:
    if isinstance(piece, str):
        return {"type": "text", "text": piece}
    if piece.mime.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": piece.url}}
    if vendor == "mistral":  # Its `file` is only for one that was uploaded.
        return {"type": "document_url", "document_url": piece.url, "document_name": piece.filename or "file.pdf"}
    return {"type": "file", "file": {"file_data": piece.url, "filename": piece.filename or "file.pdf"}}


def _reply(way: Route, turn: Answered) -> Wire:
    """A native block here is some of the message's fields, so reasoning goes back in the field that it came in."""
    words = [block for block in turn.blocks if isinstance(block, Words)]
    text = "\n".join(block.text for block in words if block.kind == "text")
    # Hosted providers refuse blank text, and some local servers a message with no `content` at all.
    reply: Wire = {"role": "assistant", "content": text or (None if way.vendor else "")}
    for native in (native for block in words for native in block.native):
        reply |= {
            name: reply[name] + value if isinstance(reply.get(name), list) else value for name, value in native.items()
        }
    if not turn.calls:  # DeepSeek's own service wants the field even here.
        return {"reasoning_content": ""} | reply if way.vendor == "deepseek" else reply
    reply["tool_calls"] = list(map(_call, turn.calls))
    if way.vendor in _TRANSLATORS:
        return reply
    if way.maker in _NO_THOUGHT and not reply.keys() & _REASONING_FIELDS:
        thought = "".join(block.text for block in words if block.kind == "reasoning")
        reply["reasoning_content"] = thought or _NO_THOUGHT[way.maker]
    if gemini.checks_signatures(way.address.model) and not turn.calls[0].native:
        reply["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": gemini.UNSIGNED}}
    return reply


def _call(call: Called) -> Wire:
    given = call.native.get("function")
    function = given if isinstance(given, dict) else {"name": call.name, "arguments": base.json_text(call.input)}
    return call.native | {
        "id": call.id,
        "type": "function",
        "function": function | {"name": legal_name(function["name"])},
    }


def _all_messages(question: Question) -> list[Wire]:
    way, system = question.way, [{"role": "system", "content": question.prompt.system}]
    if (way.vendor, way.maker) != ("openrouter", "anthropic") or not (mark := question.cache_mark):
        return [*system, *question.spelled(lambda turns: _messages(way, turns))]
    marked = partial(_marked, mark=mark)
    return [*marked(_as_pieces(system)), *question.spelled(lambda turns: _as_pieces(_messages(way, turns)), marked)]


def _as_pieces(messages: list[Wire]) -> list[Wire]:
    """All alike, so that a message looks the same once the cache's mark has moved on."""
    for message in messages:
        if message["role"] != "assistant" and isinstance(message["content"], str):
            message["content"] = [_piece(message["content"])]
    return messages


def _marked(messages: list[Wire], mark: Wire) -> list[Wire]:
    for message in [message for message in messages if message["role"] != "assistant"][-2:]:
        message["content"][-1] |= mark
    return messages
