"""The arguments of one LiteLLM call."""

from pydantic import JsonValue

from outlast.activities.model.exchange import Prompt
from outlast.activities.model.provider.messages import Wire, messages_for
from outlast.models import Route
from outlast.transcript import JsonObject

# The mark before the last lets a step with many calls find the prefix that the step before it cached.
_CACHE_MARKS = [{"location": "message", **place} for place in ({"role": "system"}, {"index": -3}, {"index": -1})]
# OpenCode's names for options, and LiteLLM's. Other options go only to the protocols that take any body.
_OPTIONS = {
    "reasoningEffort": "reasoning_effort",
    "effort": "reasoning_effort",
    "textVerbosity": "verbosity",
    "serviceTier": "service_tier",
    "parallelToolCalls": "parallel_tool_calls",
    "maxOutputTokens": "max_tokens",
    "topK": "top_k",
    "thinking": "thinking",
    "thinkingConfig": "thinkingConfig",
    "seed": "seed",
}
_OPEN_BODIES = ("compatible", "openrouter")
_RESPONSES_ONLY = ("reasoningSummary", "include", "store")
_NO_DEADLINE_SECONDS = 24 * 3600


def arguments_for(way: Route, prompt: Prompt, api_key: str | None) -> Wire:
    arguments: Wire = {
        "model": way.wire_id,
        "custom_llm_provider": "custom_openai" if way.protocol == "compatible" else way.protocol,
        "messages": messages_for(way, prompt),
        "api_base": _base_url(way),
        # With none, LiteLLM would look for a key in the worker's own environment.
        "api_key": api_key or "none",
        "extra_headers": dict(way.headers) or None,
        "temperature": prompt.temperature,
        "top_p": prompt.top_p,
        # Anthropic needs one. Elsewhere, a guess could be over the model's limit.
        "max_tokens": way.output_room if way.output_limit or way.protocol == "anthropic" else None,
        "stream": True,
        "stream_options": {"include_usage": True},
        "timeout": _NO_DEADLINE_SECONDS,
        "max_retries": 0,
        "drop_params": True,
    }
    if prompt.tools:
        functions = ({"name": t.name, "description": t.description, "parameters": t.parameters} for t in prompt.tools)
        arguments["tools"] = [{"type": "function", "function": function} for function in functions]
        arguments["tool_choice"] = None if prompt.calls_allowed else "none"
    if way.protocol == "anthropic" or (way.protocol == "openrouter" and way.wire_id.startswith("anthropic/")):
        arguments["cache_control_injection_points"] = _CACHE_MARKS
    options = way.options | prompt.options
    arguments |= _options(way, options)
    if way.protocol == "compatible" and prompt.tools:
        # As they are. LiteLLM would search every schema at every step, and drop any property named `cache_control`.
        offer = {name: value for name in ("tools", "tool_choice") if (value := arguments.pop(name))}
        arguments["extra_body"] = offer | (arguments["extra_body"] or {})
    if _uses_responses(way, options):
        arguments |= _responses(way, options)
    return {name: value for name, value in arguments.items() if value is not None}


def _base_url(way: Route) -> str | None:
    """OpenCode's address for Anthropic ends with the version, and LiteLLM adds that itself."""
    url = way.base_url and way.base_url.rstrip("/")
    return url.removesuffix("/v1") if url and way.protocol == "anthropic" else url


def _options(way: Route, options: JsonObject) -> Wire:
    known = {
        _OPTIONS.get(name, name): value for name, value in options.items() if name in (*_OPTIONS, *_OPTIONS.values())
    }
    if isinstance(thinking := known.get("thinking"), dict):
        known["thinking"] = {"budget_tokens" if key == "budgetTokens" else key: item for key, item in thinking.items()}
    if way.protocol not in _OPEN_BODIES:
        return known
    body: dict[str, JsonValue] = {
        name: value for name, value in options.items() if name not in (*_OPTIONS, *_RESPONSES_ONLY)
    }
    cap = {"max_tokens": known.pop("max_tokens")} if "max_tokens" in known else {}
    return cap | {"extra_body": body | known or None}


def _uses_responses(way: Route, options: JsonObject) -> bool:
    """Only that API carries reasoning between steps. A proxy may lack it, so there it must be needed or asked for."""
    asked = "reasoningEffort" in options or "reasoningSummary" in options
    return way.protocol == "openai" and (way.responses_only or (way.reasoning and (asked or not way.base_url)))


def _responses(way: Route, options: JsonObject) -> Wire:
    arguments: Wire = {"model": f"responses/{way.wire_id}", "store": False}
    if way.reasoning:
        arguments["include"] = ["reasoning.encrypted_content"]
    if summary := options.get("reasoningSummary"):
        arguments["reasoning_effort"] = {"effort": options.get("reasoningEffort", "medium"), "summary": summary}
    return arguments
