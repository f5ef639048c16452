"""What a tool call is about to do, in the terms that rules speak of."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class FileRead:
    path: Path
    """Resolved."""


@dataclass(frozen=True)
class FileChange:
    path: Path
    """Resolved."""
    kind: Literal["create", "change", "delete"]


@dataclass(frozen=True)
class Search:
    tool: Literal["list", "glob", "grep"]
    pattern: str
    path: Path
    """The resolved folder or file that is searched."""


@dataclass(frozen=True)
class ShellCommand:
    line: str
    directory: Path


@dataclass(frozen=True)
class Use:
    """Anything that rules know only by name: `Use("task", "explore")`, `Use("todowrite")`."""

    permission: str
    pattern: str = "*"


@dataclass(frozen=True)
class Foreign:
    """A plugin's or an MCP server's tool that does not say that it only reads."""

    tool: str


Access = FileRead | FileChange | Search | ShellCommand | Use | Foreign
