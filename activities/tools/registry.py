"""Every tool, in the order in which models are shown them."""

from functools import cache
from typing import Any

from outlast.activities.model.exchange import ToolSchema
from outlast.activities.tools.arguments import parse, schema_of
from outlast.activities.tools.base import BaseTool, ToolError
from outlast.activities.tools.diff import Diff
from outlast.activities.tools.files import ApplyPatch, Edit, Read, Write
from outlast.activities.tools.search import Glob, Grep, List
from outlast.activities.tools.session import AskPerson, Recall, Task, TodoWrite
from outlast.activities.tools.session.base import SessionTool
from outlast.activities.tools.shell import Bash, Process
from outlast.contracts.steps import Call
from outlast.jobs.policy import policy_of
from outlast.jobs.scope import Scope
from outlast.text import one_line
from outlast.transcript import JsonObject, ToolPart, ToolPending
from outlast.workspace import Workspace

_ALL: list[BaseTool[Any]] = [
    Read(),
    List(),
    Glob(),
    Grep(),
    Edit(),
    Write(),
    ApplyPatch(),
    Bash(),
    Process(),
    Diff(),
    Recall(),
    TodoWrite(),
    Task(),
    AskPerson(),
]
TOOLS = {tool.name: tool for tool in _ALL}
_OTHER_NAMES = {"shell": "bash", "patch": "apply_patch", "ls": "list", "subagent": "task"}
_BY_SPELLING = {name.replace("_", ""): name for name in TOOLS} | _OTHER_NAMES


def canonical_name(name: str) -> str:
    """Repairs `Read`, `todo_write` and the like. An unknown name stays as it is."""
    return _BY_SPELLING.get(name.strip().lower().replace("_", "").replace("-", ""), one_line(name, 64))


def offered(scope: Scope) -> list[ToolSchema]:
    policy = policy_of(scope)
    return [
        ToolSchema(name, tool.describe(scope) if isinstance(tool, SessionTool) else tool.description, _schema(name))
        for name, tool in TOOLS.items()
        if policy.offers(name)
    ]


@cache
def _schema(name: str) -> JsonObject:
    return schema_of(TOOLS[name])


def resolve(part: ToolPart) -> tuple[BaseTool[Any], Any]:
    """The call's tool and its arguments. Raises `ToolError`."""
    if part.tool not in TOOLS:
        raise ToolError(f"There is no tool named {part.tool!r}. Use one of the tools that you were given.")
    if isinstance(part.state, ToolPending) and part.state.raw:
        raise ToolError(
            "The arguments were not a complete JSON object, so the call was not run. If your reply was cut off, "
            f"send less at a time. They began: {one_line(part.state.raw, 200)}"
        )
    tool = TOOLS[part.tool]
    return tool, parse(tool, part.state.input)


def describe(part: ToolPart, workspace: Workspace) -> Call:
    """What the workflow is told of a call."""
    try:
        tool, arguments = resolve(part)
        title = f"{tool.name}: {tool.title(arguments, workspace)}"
    except (ToolError, ValueError, OSError):
        return Call(id=part.id, title=f"{part.tool}: invalid call", concurrent=True)
    return Call(id=part.id, title=one_line(title, 90), concurrent=tool.read_only or isinstance(tool, Task))
