"""One request to a model and what comes of it, whatever the provider."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from outlast.contracts.transcript import (
    AssistantMessage,
    JsonObject,
    Message,
    ReasoningPart,
    Span,
    TextPart,
    Tokens,
    WireFormat,
)
from outlast.models.prices import Metered

CHARACTERS_A_TOKEN = 4
"""For estimates."""


@dataclass(frozen=True)
class ToolSchema:
    name: str
    description: str
    parameters: JsonObject

    @cached_property
    def parameters_json(self) -> str:
        return json.dumps(self.parameters)

    @cached_property
    def size(self) -> int:
        return len(self.name) + len(self.description.encode()) + len(str(self.parameters))


@dataclass(frozen=True)
class Prompt:
    system: str
    history: Sequence[Message]
    tools: Sequence[ToolSchema] = ()
    calls_allowed: bool = True
    """If false the model must answer in text. The tools are still listed, to keep the cached prefix."""
    temperature: float | None = None
    top_p: float | None = None
    options: JsonObject = field(default_factory=dict)
    """The agent's model options, in OpenCode's spelling."""
    cache_key: str = ""
    """The same for requests that begin alike. Empty for one that is not worth caching."""
    slow: bool = False
    """Steps have been too far apart for the provider's short cache."""
    without: frozenset[str] = frozenset()
    """Fields of the request that the provider has refused."""


@dataclass(frozen=True)
class Delta:
    kind: Literal["text", "reasoning", "arguments"]
    text: str
    block: int = 0
    """The place in the reply of the block that it adds to."""


@dataclass(frozen=True)
class Words:
    kind: Literal["text", "reasoning"]
    text: str
    native: tuple[JsonObject, ...] = ()
    phase: str | None = None
    """With the one above, as in `TextPart`."""

    def as_part(self, reply: AssistantMessage, time: Span) -> TextPart | ReasoningPart:
        fields = {"text": self.text, "time": time, "native": self.native or None}
        return (
            TextPart.of(reply, phase=self.phase, **fields) if self.kind == "text" else ReasoningPart.of(reply, **fields)
        )


@dataclass(frozen=True)
class ToolCall:
    id: str
    """Never empty: a call that came without an id is given one."""
    name: str
    arguments: str
    """As the model sent them: perhaps not JSON."""
    native: tuple[JsonObject, ...] = ()


Finish = Literal["stop", "tool-calls", "length", "content-filter"]


@dataclass(frozen=True)
class Completion:
    blocks: tuple[Words | ToolCall, ...]
    """In the order in which the model wrote them."""
    finish: Finish
    tokens: Tokens
    cost: float | None
    """None for a model with no known price."""
    wire_format: WireFormat | None = None
    prefix: str | None = None
    """With the one above, as in `AssistantMessage`."""
    refusal: str = ""
    """The provider's explanation, if it gave one."""

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks if isinstance(block, Words) and block.kind == "text")

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.blocks if isinstance(block, ToolCall)]

    def rewritten(self, text: str, calls: Sequence[ToolCall], finish: Finish) -> "Completion":
        """No longer what the model wrote, so nothing of it goes back under the provider's signature."""
        words = [block for block in self.blocks if isinstance(block, Words)]
        phase = next((block.phase for block in reversed(words) if block.phase), None)
        blocks: tuple[Words | ToolCall, ...] = (
            *(Words("reasoning", block.text) for block in words if block.kind == "reasoning" and block.text),
            *([Words("text", text, phase=phase)] if text.strip() else []),
            *(ToolCall(call.id, call.name, call.arguments) for call in calls),
        )
        return Completion(blocks, finish, self.tokens, self.cost, refusal=self.refusal)


OUTPUT_CAPS = frozenset({"max_tokens", "max_completion_tokens", "max_output_tokens"})
"""The names of the option that caps a reply."""
OVER_THE_ALLOWANCE = "request too large for"
"""How Groq and OpenAI refuse a request that is larger than a minute's allowance of tokens."""

FailureKind = Literal[
    "transient",  # The provider is down or overloaded.
    "rate_limit",  # This key has used its share for now.
    "unreachable",  # Nothing answered at the address.
    "broken",  # A reply came, and cannot be used.
    "quota",  # The account is empty.
    "auth",
    "overflow",  # The provider says that the request is too long.
    "full",  # We cannot make it shorter.
    "rejected",  # The provider will never take this request.
]


class ProviderError(Exception):
    """A model call that gave no complete reply. The message is short and holds no credential."""

    def __init__(
        self, kind: FailureKind, message: str, retry_after: float | None = None, *, status: int | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.status = status
        """Of HTTP, if the provider answered at all."""
        self.details = message
        """All that the provider said, for looking into and never for showing."""
        self.fields_sent: frozenset[str] = frozenset()
        """The options that the request had, as `Prompt.without` names them."""
        self.used: Metered | None = None
        """What the provider had counted by then."""
