"""What a provider's failure means for the next try."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import litellm

from outlast.activities.model.exchange import FailureKind, ProviderError
from outlast.models import Route
from outlast.text import MASK, clean, one_line

_QUOTA = re.compile(
    r"insufficient_quota|credit balance|billing details|insufficient credits|spend(ing)? limit", re.IGNORECASE
)
_OVERFLOW = re.compile(
    r"context (length|window|size)|prompt is too long|too many tokens|maximum number of tokens", re.IGNORECASE
)
_WRAPPING = re.compile(r"^(\s*(litellm\.)?\w*(Error|Exception|Timeout)\w*\s*[:-])+", re.IGNORECASE)
_MESSAGE = re.compile(r"""["']message["']: ?(["'])(.+?)(?<!\\)\1""")


def explain(error: Exception, way: Route) -> ProviderError:
    cause = getattr(error, "original_exception", None) or error
    status, text = getattr(cause, "status_code", None) or getattr(error, "status_code", None), str(error)
    message = found[2] if (found := _MESSAGE.search(text)) else _WRAPPING.sub("", text.partition("\nTraceback")[0])
    for secret in (*way.api_keys, *way.headers.values()):
        message = message.replace(secret, MASK) if len(secret) > 8 else message
    if "Connection error" in message and way.base_url:
        message = f"No connection to {urlsplit(way.base_url).netloc.rpartition('@')[2]}."
    kind = _kind(cause, status, text)
    headers = getattr(error, "litellm_response_headers", None) or getattr(cause, "litellm_response_headers", None)
    shown = f" (HTTP {status})" if headers and status != 200 else ""
    return ProviderError(kind, one_line(clean(message), 400) + shown, _retry_after(headers or {}))


def _kind(error: Exception, status: int | None, text: str) -> FailureKind:
    if status == 402 or (status in (400, 403, 429) and _QUOTA.search(text)):
        return "quota"
    if status == 429:
        return "rate_limit"
    if isinstance(error, litellm.exceptions.ContextWindowExceededError) or status == 413 or _OVERFLOW.search(text):
        return "overflow"
    if status in (401, 403):
        return "auth"
    if isinstance(error, UnicodeError) or (status and 400 <= status < 500 and status not in (408, 409, 425, 499)):
        return "rejected"
    return "transient"


def _retry_after(headers: dict[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
