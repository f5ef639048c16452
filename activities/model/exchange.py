"""One request to a model and what comes of it, whatever the provider."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from outlast.transcript import JsonObject, Message, Tokens

CHARACTERS_A_TOKEN = 4
"""For estimates."""


@dataclass(frozen=True)
class ToolSchema:
    name: str
    description: str
    parameters: JsonObject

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


@dataclass(frozen=True)
class Delta:
    kind: Literal["text", "reasoning", "arguments"]
    text: str


@dataclass(frozen=True)
class Thought:
    text: str
    metadata: JsonObject | None = None


@dataclass(frozen=True)
class ToolCall:
    id: str
    """Never empty: a call that came without an id is given one."""
    name: str
    arguments: str
    """As the model sent them: perhaps not JSON."""
    metadata: JsonObject | None = None


@dataclass(frozen=True)
class Completion:
    text: str
    thoughts: tuple[Thought, ...]
    calls: tuple[ToolCall, ...]
    finish: Literal["stop", "tool-calls", "length", "content-filter"]
    tokens: Tokens
    cost: float
    """Zero for a model with no known price."""


FailureKind = Literal["transient", "rate_limit", "quota", "auth", "overflow", "full", "rejected"]
"""`overflow` is the provider's word that a request is too long; `full` is ours that it cannot be made shorter."""


class ProviderError(Exception):
    """A model call that gave no complete reply. The message is short and holds no credential."""

    def __init__(self, kind: FailureKind, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
