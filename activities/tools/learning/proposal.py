"""The `propose_skill` tool. It writes configuration, so it always asks; and like any write, it can be undone."""

import json
import re
from pathlib import Path

from pydantic import Field

from outlast.activities.tools.arguments import ToolArguments
from outlast.activities.tools.base import SessionCall, ToolError
from outlast.activities.tools.files.landing import FileTool, Plan, Rewrite, existing_content
from outlast.activities.tools.learning.evidence import finished
from outlast.base.text import MASK
from outlast.contracts.workspace import Workspace
from outlast.models import secret_values
from outlast.permissions.access import Access, FileChange

_LOOKS_SECRET = re.compile(
    r"\b(sk-|gh[pousr]_|github_pat_|xox[abprs]-|glpat-|AKIA|AIza)[\w-]{12,}|-----BEGIN [A-Z ]*PRIVATE KEY"
    r"|://[^/\s:]+:[^/\s@$]+@|(?i:password|secret|token|api_?key)[\"']?\s*[:=]\s*[\"']?[\w+/-]{12,}"
)


class Proposal(ToolArguments):
    name: str = Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=64, description="Such as run-the-tests")
    when: str = Field(min_length=10, max_length=500, description="When an agent should load it")
    instructions: str = Field(min_length=10, max_length=10_000, description="Markdown")
    sessions: list[str] = Field(min_length=1, max_length=20, description="The ids of the sessions that show the need")


class ProposeSkill(FileTool[Proposal]):
    name = "propose_skill"
    description = "Propose a new skill, or a new text for one. The person sees it, and decides."
    arguments = Proposal

    def title(self, arguments: Proposal, workspace: Workspace) -> str:
        return arguments.name

    def accesses(self, arguments: Proposal, workspace: Workspace) -> list[Access]:
        path = _path(arguments, workspace)
        if workspace.resolve(str(path)) != path:
            raise ToolError(f"{path} leads elsewhere through a link, so nothing can be proposed there.")
        return [FileChange(path, "change" if path.exists() else "create")]

    def review(self, arguments: Proposal, call: SessionCall) -> str | None:
        if unknown := set(arguments.sessions) - {session.id for session in finished(call)}:
            raise ToolError(f"{min(unknown)} is not a finished session of this project. Cite only what you have read.")
        text, keys = _text(arguments), secret_values(call.scope.settings, call.secrets)
        if _LOOKS_SECRET.search(text) or any(value in text for value in (*keys, MASK)):
            raise ToolError("The proposal holds what looks like a credential. Name a variable in its place.")
        return super().review(arguments, call)

    def plan(self, arguments: Proposal, workspace: Workspace) -> Plan:
        path = _path(arguments, workspace)
        change = Rewrite(path, existing_content(path) if path.exists() else None, _text(arguments).encode())
        return Plan([change], f"Approved, and saved as {workspace.display(path)}.")


def _path(proposal: Proposal, workspace: Workspace) -> Path:
    return workspace.root / ".outlast/skills" / proposal.name / "SKILL.md"


def _text(proposal: Proposal) -> str:
    fields = {"name": proposal.name, "description": proposal.when, "metadata": {"learnt_from": proposal.sessions}}
    header = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())
    return f"---\n{header}---\n{proposal.instructions.strip()}\n"
