"""What a session tool is."""

from abc import abstractmethod
from dataclasses import dataclass, field

from outlast.activities.tools.base import Arguments, BaseTool, SessionCall, ToolResult
from outlast.contracts.steps import Child
from outlast.contracts.transcript import JsonObject


@dataclass(frozen=True)
class NotYet:
    """The call stays open, and the tool is asked again when what it awaits has ended."""

    awaits: str
    """The id of a subagent or of a request."""
    reason: str = ""
    child: Child | None = None
    metadata: JsonObject = field(default_factory=dict)


@dataclass(frozen=True)
class Dispatched(ToolResult):
    """The call is done, and leaves a subagent to start."""

    child: Child | None = None


class SessionTool(BaseTool[Arguments]):
    @abstractmethod
    def apply(self, arguments: Arguments, call: SessionCall) -> ToolResult | NotYet:
        """May raise `ToolError`, but only before it has changed anything."""
