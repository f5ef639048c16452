"""When a provider refuses a request, the step asks again without the part that it cannot take.

The provider's words point at the part if they can. Otherwise the likely parts go one at a time. A concession is
kept only if the model then answers, and only for that model. The transcript itself is not changed.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from outlast.activities.model import dialects
from outlast.activities.model.context.shortening import each_call, with_result
from outlast.activities.model.exchange import OUTPUT_CAPS, OVER_THE_ALLOWANCE, Prompt, ProviderError
from outlast.base.text import one_line
from outlast.contracts.record import Record
from outlast.contracts.transcript import (
    AssistantMessage,
    FilePart,
    Message,
    ReplyPart,
    TextPart,
    ToolCompleted,
    ToolPart,
)
from outlast.models import Route
from outlast.store.records import Concession

_MOST_A_STEP = 10
_NO_SUCH_PATH = (404, 405)
_ABOUT_FILES = re.compile(
    r"(?<![a-z])(images?|pdf|document|media.?type|inline.?data|vision|multimodal|file.?data)(?![a-z])", re.IGNORECASE
)
_ABOUT_REASONING = re.compile(
    r"signature|thinking.{0,3}block|encrypted.?content|reasoning.?(content|details|item)|'reasoning'|\brs_",
    re.IGNORECASE,
)
_ABOUT_SCHEMAS = re.compile(r"schema|grammar|\btools\b.*parameters|function_?declarations", re.IGNORECASE)
_TOOL_NUMBER = re.compile(r"(?:function_?declarations|tools)[.\[](\d+)(?!.*function_?declarations)", re.IGNORECASE)
_TOOL_NAME = re.compile(r"""(?:function|tool)\W{1,3}['"`]([\w-]+)""", re.IGNORECASE)
# A request means the same without these.
_FIELDS = (
    *("temperature", "top_p", "top_k", "stream_options", "reasoning_effort", "prompt_cache_key", "service_tier"),
    *("parallel_tool_calls", "verbosity", "seed", "output_config", "max_completion_tokens", "max_output_tokens"),
    *(
        "max_tokens",
        "summary",
        "ttl",
        "cache_control",
        "thinking",
        "thinking_config",
        "reasoning",
        "include",
        "tool_choice",
        "tool_stream",
    ),
)
# Ollama, Groq and OpenAI do not always call these by their names.
_OTHER_WORDS = {
    "reasoning_effort": "reasoning_?effort|invalid reasoning value|does not support thinking",
    **{cap: f"{cap.replace('_', '_?')}|{OVER_THE_ALLOWANCE}" for cap in OUTPUT_CAPS},
}
_DESCRIPTIONS = {
    "files": "without the attached files",
    "reasoning": "without the model's earlier reasoning",
    "results": "without the last step's results",
    "tool": "without the tool {}",
    "field": "without the option {}",
    "format": "over {}",
    "nothing": "as it was",
}


class Bargain(Record):
    """How far one step has got with its providers."""

    made: tuple[Concession, ...] = ()
    in_vain: tuple[Concession, ...] = ()
    """These left the error as it was, and were taken back."""


def described(bargain: Bargain) -> str:
    if (name := bargain.made[-1].name).startswith(dialects.SCHEMA_OF):
        return f"without {name}"
    return _DESCRIPTIONS[bargain.made[-1].kind].format(bargain.made[-1].name)


def rerouted(way: Route, made: Sequence[Concession]) -> Route:
    for concession in made:
        if concession.kind == "format":
            way = replace(
                way, address=replace(way.address, format="chat" if concession.name == "chat" else "responses")
            )
    return way


def applied(prompt: Prompt, made: Sequence[Concession]) -> Prompt:
    for concession in made:
        if concession.kind == "field":
            prompt = replace(prompt, without=prompt.without | {concession.name})
        elif concession.kind == "tool":
            told = f"\n\nThe tool {concession.name} is not offered, because the provider refused it: {concession.why}"
            tools = [tool for tool in prompt.tools if tool.name != concession.name]
            prompt = replace(prompt, tools=tools, system=prompt.system + told)
        elif concession.last:
            prompt = replace(prompt, history=_without(prompt.history, concession))
    return prompt


def next_offer(error: ProviderError, way: Route, prompt: Prompt, so_far: Bargain) -> Bargain | None:
    """`prompt` is without this step's own concessions. None if nothing is left to try."""
    model, why = str(way.ref), one_line(str(error), 200)
    made, in_vain = so_far.made, so_far.in_vain
    tried = [item for item in (*made, *in_vain) if item.model == model]
    if error.kind != "rejected" or error.status is None or len(tried) >= _MOST_A_STEP:
        return None
    refused = applied(prompt, [item for item in made if item.model == model])
    if made and (made[-1].model, _gist(made[-1].why)) == (model, _gist(why)):
        made, in_vain = made[:-1], (*in_vain, made[-1])
    prompt = applied(prompt, [item for item in made if item.model == model])
    blank = Concession(kind="nothing", model=model, why=why)
    looks = [applied(prompt, [item]) for item in in_vain if item.model == model and item.last]
    for concession in _candidates(error, way, refused, blank):
        if any((item.kind, item.name) == (concession.kind, concession.name) for item in tried if not item.last):
            continue
        is_back = concession.kind == "format" and any(item.kind == "format" for item in tried)
        if not is_back and not (concession.last and applied(prompt, [concession]) in (prompt, *looks)):
            return Bargain(made=(*made, concession), in_vain=in_vain)
    return None


def _gist(why: str) -> str:
    """Less the id of the request, which many errors carry."""
    return re.sub(r"[\w-]{16,}", "", why)


def _candidates(error: ProviderError, way: Route, prompt: Prompt, blank: Concession) -> Iterator[Concession]:
    def of(kind: str, **fields: str) -> Concession:
        return blank.model_copy(update={"kind": kind, **fields})

    said, last = error.details, prompt.history[-1].info.id
    answered = (message.info.id for message in reversed(prompt.history) if getattr(message.info, "finish", None))
    # All before the last reply has been taken once already.
    new = {"first": next(answered, ""), "last": last}
    files, reasoning = [of("files", **new), of("files", last=last)], of("reasoning", last=last)
    if way.address.format == "chat" and "/responses" in said:
        yield of("format", name="responses")
    if way.address.format == "responses" and error.status in _NO_SUCH_PATH and "model" not in str(error).lower():
        yield of("format", name="chat")
    yield from files if _ABOUT_FILES.search(said) else ()
    if error.status in _NO_SUCH_PATH:
        return
    yield from [reasoning] if _ABOUT_REASONING.search(said) else ()
    yield from (of("field", name=name) for name in _schemas_to_narrow(said, way, prompt))
    yield from (of("tool", name=name) for name in _tools_named(said, prompt))
    required = ("max_tokens",) if way.address.format == "anthropic" else ()
    sent = (name for name in _FIELDS if name in error.fields_sent and name not in required)
    words = {name: _OTHER_WORDS.get(name, name.replace("_", "_?")) for name in sent}
    yield from (of("field", name=name) for name in words if re.search(rf"\b({words[name]})\b", said, re.I))
    if new["first"] or applied(prompt, files) != prompt:
        # A gateway passes on its upstream's hiccups as 400, and those are no reason to leave anything out.
        yield from (blank, *files, reasoning, of("results", **new))


def _schemas_to_narrow(said: str, way: Route, prompt: Prompt) -> Iterator[str]:
    """That of the tool that is named. All, if none is or if it is not the first, since a step has few tries."""
    named = _tools_named(said, prompt)
    is_first = not any(name.startswith(dialects.SCHEMA_OF) for name in prompt.without)
    less = dialects.SCHEMA_OF + (named[0] if named and is_first else dialects.EVERY_TOOL)
    suspects = (tool for tool in prompt.tools if tool.name in named or (not named and _ABOUT_SCHEMAS.search(said)))
    if any(
        dialects.parameters(tool, way, [less]) != dialects.parameters(tool, way, prompt.without) for tool in suspects
    ):
        yield less


def _tools_named(said: str, prompt: Prompt) -> list[str]:
    names = [tool.name for tool in prompt.tools]
    numbered = (names[int(number)] for number in _TOOL_NUMBER.findall(said) if int(number) < len(names))
    about_a_schema = re.search("schema|parameters", said, re.IGNORECASE)
    return [*numbered, *(name for name in _TOOL_NAME.findall(said) if name in names and about_a_schema)][:1]


def _without(history: Sequence[Message], concession: Concession) -> Sequence[Message]:
    """A message that is no longer in the history was before all that are."""
    ids = [message.info.id for message in history]
    start = ids.index(concession.first) if concession.first in ids else 0
    end = ids.index(concession.last) + 1 if concession.last in ids else 0
    change = {"files": _no_files, "reasoning": _no_reasoning, "results": _no_results}[concession.kind]
    return [
        *history[:start],
        *(change(message, concession.why) for message in history[start:end]),
        *history[max(start, end) :],
    ]


def _no_files(message: Message, why: str) -> Message:
    def note(name: str | None) -> str:
        return f"[{name} is left out, because the provider refused it: {why}]"

    def bare(call: ToolPart) -> ToolPart:
        files = call.state.attachments if isinstance(call.state, ToolCompleted) else None
        return with_result(call, "\n".join([call.result, *(note(file.filename) for file in files)])) if files else call

    parts = (
        TextPart(id=part.id, session_id=part.session_id, message_id=part.message_id, text=note(part.filename))
        if isinstance(part, FilePart)
        else part
        for part in message.parts
    )
    return each_call(Message(info=message.info, parts=tuple(parts)), bare)


def _no_reasoning(message: Message, _why: str) -> Message:
    """It is shown as another model's reply would be."""
    has_any = any(isinstance(part, ReplyPart) and (part.native or part.type == "reasoning") for part in message.parts)
    if not isinstance(message.info, AssistantMessage) or not (has_any or message.calls):
        return message
    return Message(info=message.info.model_copy(update={"model_id": ""}), parts=message.parts)


def _no_results(message: Message, why: str) -> Message:
    withheld = "[The call ran, but its result is left out, because the provider refused it: "
    return each_call(message, lambda call: call if withheld in call.result else with_result(call, f"{withheld}{why}]"))
