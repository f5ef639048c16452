"""What a session tool is, and what it is given."""

from abc import abstractmethod
from dataclasses import dataclass, field

from outlast.activities.tools.base import Arguments, BaseTool, ToolResult
from outlast.contracts.steps import Child
from outlast.home import Home
from outlast.jobs.scope import Scope
from outlast.settings import Secrets
from outlast.store import Transaction
from outlast.transcript import JsonObject


@dataclass(frozen=True)
class SessionCall:
    tx: Transaction
    home: Home
    scope: Scope
    secrets: Secrets
    id: str
    begun: bool
    """The tool has answered `NotYet` for this call before."""


@dataclass(frozen=True)
class NotYet:
    """The call stays open, and the tool is asked again when the session is nudged."""

    reason: str = ""
    child: Child | None = None
    metadata: JsonObject = field(default_factory=dict)


@dataclass(frozen=True)
class Dispatched(ToolResult):
    """The call is done, and leaves a subagent to start."""

    child: Child | None = None


class SessionTool(BaseTool[Arguments]):
    def describe(self, scope: Scope) -> str:
        return self.description

    @abstractmethod
    def apply(self, arguments: Arguments, call: SessionCall) -> ToolResult | NotYet:
        """May raise `ToolError`, but only before it has changed anything."""
