"""What a script can answer, and the record of what the stand-ins have issued."""

import base64
import json
import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from outlast.clients.demo.scripted import Call

SIGNED = "c2lnbmVk"
"""Every signature and all encrypted content starts with this."""


@dataclass(frozen=True)
class Text:
    text: str
    phase: str | None = None
    """For Responses. By default the last block is the final answer, and any other is commentary."""
    signed: bool = False
    """For Gemini: the signature comes on this part."""


@dataclass(frozen=True)
class Thinking:
    text: str = ""
    redacted: bool = False
    """For Anthropic."""


@dataclass(frozen=True)
class Usage:
    input: int | None = None
    """The whole prompt, with what was read from the cache or written to it."""
    output: int = 10
    """The whole reply, with its reasoning."""
    reasoning: int = 0
    cache_read: int = 0
    cache_write_5m: int = 0
    cache_write_1h: int = 0
    service_tier: str | None = None
    raw: Mapping[str, object] = field(default_factory=dict)
    """Laid over the format's own usage object."""

    @property
    def cache_write(self):
        return self.cache_write_5m + self.cache_write_1h


@dataclass(frozen=True)
class Rich:
    """A reply whose blocks are sent in just this order."""

    blocks: Sequence[Text | Thinking | Call]
    finish: str | None = None
    usage: Usage = field(default_factory=Usage)

    @property
    def calls(self):
        return [block for block in self.blocks if isinstance(block, Call)]


class Ledger:
    def __init__(self):
        self.issued = {}
        """By model and by signature or item id: what it was issued for."""
        self.authors = defaultdict(set)
        """By text: the models that have said it."""
        self.phases = defaultdict(set)
        """By model and text: the phases that it came in."""
        self.thought_before = {}
        """By the id of a Responses item: the reasoning item that led to it."""
        self.streams = []
        """(model, pieces) for each raw answer. A recording holds signatures of its own."""

    def sign(self, model, **facts):
        signature = SIGNED + base64.b64encode(secrets.token_bytes(24)).decode()
        self.issued[model, signature] = facts
        return signature

    def facts(self, model, token):
        """None if this model never sent the token, and empty if it came in a raw stream."""
        if (model, token) in self.issued:
            return self.issued[model, token]
        raw = ("".join(pieces) for author, pieces in self.streams if author == model)
        is_foreign = isinstance(token, str) and not token.startswith(SIGNED)
        return {} if token and is_foreign and any(json.dumps(token) in stream for stream in raw) else None


def blocks_of(reply):
    thought = [Thinking(reply.reasoning)] if reply.reasoning else []
    return [*thought, *([Text(reply.text)] if reply.text else []), *reply.calls]


def arguments_of(call):
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)


def halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def named_event(fields):
    return f"event: {fields['type']}\ndata: {json.dumps(fields)}\n\n"
