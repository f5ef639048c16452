"""Ids in OpenCode's format: a prefix, 12 hex digits of time, and 14 more characters."""

import hashlib
import secrets
import threading
import time
from typing import Literal

Prefix = Literal["ses", "msg", "prt", "per", "que", "inp"]

_lock = threading.Lock()
_last_tick = 0


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def new_id(prefix: Prefix) -> str:
    """Ids made by one process sort in the order of their making, which OpenCode's clients rely on."""
    global _last_tick
    with _lock:
        _last_tick = tick = max(_last_tick + 1, now_ms() * 0x1000)
    return f"{prefix}_{tick % 2**48:012x}{secrets.token_hex(7)}"


def new_session_id() -> str:
    """Random from the first character, so that a short prefix is enough to name a session."""
    return f"ses_{secrets.token_hex(13)}"


def derived_id(prefix: Prefix, *source: str) -> str:
    """The same id every time for the same source: a repeated request finds what the first one made."""
    digest = hashlib.sha256("\0".join(source).encode(errors="surrogatepass")).hexdigest()
    return f"{prefix}_{digest[:26]}"
