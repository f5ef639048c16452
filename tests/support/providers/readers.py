"""What a request holds, whichever format it is in."""

import base64
import bisect
import itertools
import json
import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

_TOKENS_IN_AN_IMAGE = 1500
_HOSTS = {
    "groq": r"openai/gpt-oss|groq/|llama-.*-(versatile|instant)",
    "openrouter": r"(anthropic|openai|google|deepseek|mistralai|moonshotai|x-ai|z-ai)/",
    "ollama": r".*:",
    "openai": r"gpt-\d|o\d",
    "gemini": r"gemini-",
    "deepseek": r"deepseek-",
    "moonshot": r"kimi-|moonshot-",
    "zai": r"glm-",
    "mistral": r"(mi|magi|dev|code|mini)stral|pixtral",
}


class Picture(NamedTuple):
    mime: str
    encoded: str

    @property
    def data(self):
        return base64.b64decode(self.encoded, validate=True)


def format_of(request):
    path = _path(request)
    if path.endswith(("/messages", ":streamRawPredict", "/invoke-with-response-stream")):
        return "anthropic"
    if path.endswith((":streamGenerateContent", ":generateContent")):
        return "gemini"
    return "responses" if path.endswith("/responses") else "chat"


def cloud_of(request):
    """The cloud that resells the model, if any."""
    path = _path(request)
    return "bedrock" if path.endswith("/invoke-with-response-stream") else "vertex" if "/publishers/" in path else None


def host_of(request):
    """Whose chat completions these are: a part of the path may say, as in /groq/v1. If not, the model's name does."""
    # Groq's and Azure's own paths hold "openai", so that word says nothing.
    named = [part for part in _path(request).split("/") if part in (*_HOSTS, "vllm") and part != "openai"]
    guessed = [host for host, pattern in _HOSTS.items() if re.match(pattern, model_of(request))]
    return (*named, *guessed, "other")[0]


def model_of(request):
    in_path = re.search(r"/models/(.+):\w+$|/model/(.+)/invoke-with-response-stream$", _path(request))
    return (in_path[1] or in_path[2]) if in_path else request.body.get("model", "")


def step_of(request):
    """How many of the model's replies it holds."""
    by_model = [is_the_models(entry) for entry in entries_of(request)]
    if format_of(request) == "responses":  # One reply is a run of items.
        return sum(key for key, _ in itertools.groupby(by_model))
    return sum(by_model)


def user_texts(request):
    """One for each text block, since some formats join neighbouring messages."""
    return [text for entry in entries_of(request) if entry.get("role") == "user" for text in texts_in(entry)]


def tool_results(request):
    """The text of each result."""
    results = []
    for entry in entries_of(request):
        if entry.get("role") == "tool" or entry.get("type") == "function_call_output":
            results.append("\n".join(texts_in(entry)))
        for block in blocks_in(entry):
            if block.get("type") == "tool_result":
                results.append("\n".join(texts_in(block)))
            elif answer := camel(block).get("functionResponse"):
                values = list(answer["response"].values())
                is_text = len(values) == 1 and isinstance(values[0], str)
                results.append(values[0] if is_text else json.dumps(answer["response"]))
    return results


def tools_of(request):
    tools = request.body.get("tools") or []
    if format_of(request) == "gemini":
        return [camel(each) for tool in tools for each in camel(tool).get("functionDeclarations", [])]
    return [tool.get("function", tool) for tool in tools]


def tool_names(request):
    return [tool["name"] for tool in tools_of(request)]


def has_tools(request):
    return bool(tools_of(request))


def system_of(request):
    inline = [entry for entry in entries_of(request) if entry.get("role") in ("system", "developer")]
    return "\n\n".join(text for entry in (_system(request), *inline) for text in texts_in(entry))


def images_of(request):
    """Every inline image, those in tool results too."""
    return [picture for entry in entries_of(request) for picture in _pictures(entry)]


def bytes_of(request):
    return len(json.dumps(request.body, ensure_ascii=False).encode(errors="replace"))


def tokens_of(request):
    """Four bytes a token, framing included. An image has a flat price, as no provider counts its base64."""
    pictures = images_of(request)
    text = bytes_of(request) - sum(len(picture.encoded) for picture in pictures)
    return text // 4 + _TOKENS_IN_AN_IMAGE * len(pictures)


def repeated_share(requests):
    """Of the bytes in all requests but the first, the share that repeats the start of the request before."""
    seen = [_as_a_cache_sees(request) for request in requests]
    total = sum(map(len, seen[1:]))
    return sum(itertools.starmap(_common_length, itertools.pairwise(seen))) / total if total else 0.0


def entries_of(request):
    """The format's own messages, contents or items."""
    key = {"gemini": "contents", "responses": "input"}.get(format_of(request), "messages")
    entries = request.body.get(key) or []
    return [{"role": "user", "content": entries}] if isinstance(entries, str) else entries


def is_the_models(entry):
    return entry.get("role") in ("assistant", "model") or entry.get("type") in ("reasoning", "function_call")


def blocks_in(entry):
    content = entry.get("content") or entry.get("parts") or entry.get("output") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def texts_in(entry):
    return [block["text"] for block in blocks_in(entry) if "text" in block]


def camel(fields):
    """Google takes each field's name in either spelling."""
    return {re.sub(r"_(\w)", lambda found: found[1].upper(), name): value for name, value in fields.items()}


def unmarked(value):
    """Without cache marks, and with text content as a block, which is what a mark turns it into."""
    if isinstance(value, list):
        return [unmarked(each) for each in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("content"), str):
        value = value | {"content": blocks_in(value)}
    return {key: unmarked(each) for key, each in value.items() if key != "cache_control"}


def preamble_of(request):
    return unmarked([request.body.get("tools") or [], blocks_in(_system(request))])


def _path(request):
    return unquote(urlsplit(request.path).path)


def _system(request):
    body = camel(request.body)
    return body.get("systemInstruction") or {"content": body.get("system") or body.get("instructions")}


def _pictures(entry):
    for block in map(camel, blocks_in(entry)):
        url = block.get("imageUrl")
        url = url["url"] if isinstance(url, dict) else url
        inline = camel(block.get("inlineData", {}))
        if block.get("type") == "image" and block["source"]["type"] == "base64":
            yield Picture(block["source"]["media_type"], block["source"]["data"])
        elif url and url.startswith("data:"):
            yield Picture(*url.removeprefix("data:").split(";base64,", 1))
        elif inline and inline["mimeType"].startswith("image/"):
            yield Picture(inline["mimeType"], inline["data"])
        elif block.get("type") == "tool_result" or "functionResponse" in block:
            yield from _pictures(block.get("functionResponse", block))


def _as_a_cache_sees(request):
    units = [model_of(request), *preamble_of(request), *unmarked(entries_of(request))]
    return "".join(map(json.dumps, units))


def _common_length(one, other):
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect.bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])
