"""What a plugin is written against. The names in `__all__` are public; see docs/extending.md."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from outlast.contracts.transcript import JsonObject

__all__ = ["Blocked", "Context", "IncomingMessage", "ModelReply", "ModelRequest", "Plugin", "ToolCall"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Blocked(Exception):
    """Raised by a `before_tool` hook to refuse a call, or by a tool to fail. The model gets the message."""


@dataclass(frozen=True)
class Context:
    """A tool gets this for a parameter of this type, and a hook as its last argument."""

    session_id: str
    agent: str
    directory: Path
    idempotency_key: str
    """The same for every attempt at one call, step or message, and for no other."""


@dataclass(frozen=True)
class IncomingMessage:
    text: str


@dataclass(frozen=True)
class ModelRequest:
    model: str
    system: str
    tools: tuple[str, ...]
    """Names. A hook may leave some out."""


@dataclass(frozen=True)
class ToolCall:
    tool: str
    arguments: JsonObject


@dataclass(frozen=True)
class ModelReply:
    text: str
    tools_called: tuple[str, ...]
    cost: float


@dataclass(frozen=True)
class _Tool:
    function: Callable[..., Any]
    read_only: bool
    idempotent: bool


@dataclass
class Plugin:
    """Hooks and tools may be plain or async. A hook that returns None changes nothing."""

    name: str
    order: int = 0
    """Lower runs first on the way to a model or a tool, and last on the way back."""
    _tools: dict[str, _Tool] = field(default_factory=dict, init=False, repr=False)
    _hooks: list[tuple[str, Callable[..., Any]]] = field(default_factory=list, init=False, repr=False)

    def tool(self, *, read_only: bool = False, idempotent: bool = False) -> Callable[[_Function], _Function]:
        """After a crash, only a tool that is read-only or idempotent is called again."""

        def register(function: _Function) -> _Function:
            self._tools[function.__name__] = _Tool(function, read_only, idempotent)
            return function

        return register

    def on_message(self, hook: _Function) -> _Function:
        """`(IncomingMessage, Context)`, returning new text."""
        return self._add("on_message", hook)

    def before_model(self, hook: _Function) -> _Function:
        """`(ModelRequest, Context)`, returning one with another system prompt or fewer tools."""
        return self._add("before_model", hook)

    def after_model(self, hook: _Function) -> _Function:
        """`(ModelReply, Context)`, returning new text."""
        return self._add("after_model", hook)

    def before_tool(self, hook: _Function) -> _Function:
        """`(ToolCall, Context)`, perhaps raising `Blocked`."""
        return self._add("before_tool", hook)

    def after_tool(self, hook: _Function) -> _Function:
        """`(ToolCall, output, Context)`, returning new output."""
        return self._add("after_tool", hook)

    def _add(self, kind: str, hook: _Function) -> _Function:
        self._hooks.append((kind, hook))
        return hook
