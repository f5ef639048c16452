"""What a provider's failure means for the next try."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from outlast.activities.model.exchange import OUTPUT_CAPS, OVER_THE_ALLOWANCE, FailureKind, ProviderError
from outlast.base import retry_after
from outlast.base.text import cleaned, one_line

_LONGEST_READ = 20_000


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.IGNORECASE)


_EMPTY_ACCOUNT = _any_of(
    r"insufficient[_ ](quota|credits?|balance|funds)|credit balance|exceeded_current_quota|billing_hard_limit",
    r"credits are depleted|(used|out of) (all )?(available )?credits|spend(ing)? (limit|cap)|API usage limits",
    r"limit: 0\b|billing_error|billing_not_active|arrearage|payment required|no payment method",
    r"package has expired|plan does not yet include|key is limited to enterprise",
)
# Z.ai's windows of hours or days. It adds that there is no money to go past them.
_SPENT_WINDOW = _any_of("usage limit reached for the past")
# OpenRouter answers these with 403, though the key is good.
_BLOCKED = _any_of(r'"flagged_input"|"error_type": ?"(content_policy_violation|refusal)"|"request blocked:')
_BILLING = _any_of("billing details")
_OVERFLOW = _any_of(
    r"context[_ ](length|window|size|limit)|(prompt|input|request) is too (long|large)|request[_ ]too[_ ]large",
    r"(prompt|input( token length)?) too long|cannot truncate prompt|tokens \+ `max_new_tokens` must be",
    r"maximum (number of (input )?tokens|prompt length|allowed (input )?length|model length)|too many (input )?tokens",
    r"reduce the length of the (messages|prompt)|exceeded model token limit|prompt exceeds max length",
    r"range of input length|input token count|prompt token count|too large for model|input tokens exceed",
    r"request exceeds the maximum size|payload size exceeds",
)
# A request that alone is more than a minute's allowance will never pass.
_OVER_THE_ALLOWANCE = _any_of(OVER_THE_ALLOWANCE)
_BAD_KEY = _any_of(
    r"api[_ ]?key.{0,20}(not valid|invalid|expired)|(incorrect|invalid)[_ ](x-)?api[_ -]?key|authentication_error",
    r"security token.{0,40}(invalid|expired)",
)
_BAD_OUTPUT = _any_of(r"tool_use_failed|output_parse_failed|(failed to parse|error parsing) (input|tool call)")
# llama.cpp and Ollama answer these with 500, though no wait will help.
_NEVER_TAKEN = _any_of(
    r"is not supported|not support|--jinja|roles must alternate|jinja (exception|template)|missing data required",
    r"requires more system memory",
)
_OVERLOADED = _any_of("overloaded|at capacity")
# Inside a stream, an error has a name and no status.
_STATUS_BY_NAME = {
    "rate.?limit|throttling|resource.?exhausted|too.?many.?requests|quota|billing": 429,
    "authentication|permission|unauthenticated|accessdenied": 401,
    "invalid|validation|bad.?request|not.?found|policy|image|unsupported|filter|inspection|residency": 400,
    "overloaded|server|api_error|internal|unavailable|timeout|stream": 500,
}
_WAIT_IN_BODY = re.compile(r'(?:"retryDelay": ?"|(?:try again|retry) (?:in|after) )((?:[\d.]+ ?(?:ms|h|m|s))+)', re.I)
_REGAIN = re.compile(r"regain access on (\d{4}-\d\d-\d\d at \d\d:\d\d) UTC")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def refused(status: int, body: str, headers: Mapping[str, str]) -> ProviderError:
    """For an HTTP status that is not a success."""
    error = _explained(status, body[:_LONGEST_READ], headers)
    error.status = status
    return error


def interrupted(event: Mapping[str, object]) -> ProviderError:
    """For an error inside a stream that began well."""
    inner = event.get("error")
    fields = inner if isinstance(inner, dict) else event
    marks = [str(fields.get(name)) for name in ("code", "status_code", "status", "type")]
    numbered = (int(mark) for mark in marks if re.fullmatch(r"[45]\d\d", mark))
    named = (status for words, status in _STATUS_BY_NAME.items() if re.search(words, " ".join(marks), re.IGNORECASE))
    status = next(numbered, None) or next(named, None)
    error = _explained(status or 500, json.dumps(event)[:_LONGEST_READ], {})
    if status is None and error.kind == "transient" and not _OVERLOADED.search(error.details):
        error.kind = "broken"  # Nothing says that waiting would help.
    error.status = 200
    return error


def may_be_the_caps_fault(error: ProviderError) -> bool:
    """Groq counts the cap on the reply against a minute's allowance, so a prompt of one word can be too large."""
    is_over = error.kind == "overflow" and _OVER_THE_ALLOWANCE.search(error.details)
    return bool(is_over and error.fields_sent & OUTPUT_CAPS)


def _explained(status: int, body: str, headers: Mapping[str, str]) -> ProviderError:
    wait = _wait_in_headers(headers)
    wait = _wait_in_body(body) if wait is None else wait
    error = ProviderError(_kind(status, body, wait), words_of(body) or "No reason was given.", wait)
    error.details = body
    return error


def _kind(status: int, body: str, wait: float | None) -> FailureKind:
    if status == 403 and _BLOCKED.search(body):
        return "rejected"
    is_reserved = wait is not None and "openrouter_in_flight_budget" in body  # By requests that are still running.
    if is_reserved or _REGAIN.search(body) or _SPENT_WINDOW.search(body):
        return "rate_limit"
    # Gemini's limit for a minute also speaks of billing, but it names a wait or a window.
    is_unpaid = _BILLING.search(body) and wait is None and "RESOURCE_EXHAUSTED" not in body
    if status == 402 or (status < 500 and (_EMPTY_ACCOUNT.search(body) or is_unpaid)):
        return "quota"
    if status == 429 and not _OVER_THE_ALLOWANCE.search(body):
        return "rate_limit"
    if _BAD_OUTPUT.search(body):
        return "broken"
    if status in (413, 429) or (status <= 500 and _OVERFLOW.search(body)):
        return "overflow"
    if status in (401, 403) or (status < 500 and _BAD_KEY.search(body)):
        return "auth"
    if status in (408, 409, 424, 425, 498, 499) or _OVERLOADED.search(body):
        return "transient"
    return "rejected" if status < 500 or status == 501 or (status == 500 and _NEVER_TAKEN.search(body)) else "transient"


def words_of(body: str) -> str:
    """The sentence in an error's body, whether that is JSON or a proxy's page."""
    with suppress(ValueError, RecursionError):
        return one_line(cleaned(_message_in(json.loads(body)) or body), _LONGEST_READ)
    return one_line(cleaned(re.sub(r"(?s)<(script|style).*?</\1>|</?[a-zA-Z!][^<>]*>", " ", body)), _LONGEST_READ)


def _message_in(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(filter(None, map(_message_in, value)))
    if not isinstance(value, dict):
        return value if isinstance(value, str) else ""
    found = (_message_in(value.get(name)) for name in ("error", "message", "Message", "detail", "msg"))
    # OpenRouter keeps the upstream's own words apart.
    upstream = metadata.get("raw") if isinstance(metadata := value.get("metadata"), dict) else None
    return " ".join(filter(None, [next(filter(None, found), ""), upstream and words_of(str(upstream))]))


def _wait_in_headers(headers: Mapping[str, str]) -> float | None:
    if re.fullmatch(r"\d{1,12}(\.\d+)?", milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    return retry_after.seconds_in(headers.get("retry-after", ""))


def _wait_in_body(body: str) -> float | None:
    with suppress(ValueError):
        if day := _REGAIN.search(body):
            moment = datetime.strptime(day[1], "%Y-%m-%d at %H:%M").replace(tzinfo=UTC)
            return left if (left := moment.timestamp() - time.time()) > 0 else None
        spans = [re.findall(r"([\d.]+) ?(ms|h|m|s)", found.lower()) for found in _WAIT_IN_BODY.findall(body)]
        return max((sum(float(count) * _SECONDS[unit] for count, unit in span) for span in spans), default=None)
    return None
