"""The system prompt. It depends only on what is fixed for the job, so every request starts with the same bytes."""

import platform
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files

from outlast.jobs.scope import Scope
from outlast.store.session import Session


def system_prompt(scope: Scope, *, short: bool = False) -> str:
    sections = [
        scope.agent.prompt or prompt_text(scope.agent.name if scope.agent.tools else "short" if short else "base")
    ]
    if scope.session.parent_id:
        sections.append(prompt_text("subagent"))
    if scope.plan_mode:
        sections.append(prompt_text("plan"))
    sections.append(_environment(scope.session))
    sections += [f"# Instructions from {item.source}\n{item.text.strip()}" for item in scope.settings.instructions]
    return "\n\n".join(sections)


def _environment(session: Session) -> str:
    started = datetime.fromtimestamp(session.created / 1000, UTC)
    return "\n".join(
        [
            "# Environment",
            f"Working directory: {session.workspace.directory}",
            f"Git repository: {session.workspace.root if session.in_git else 'none'}",
            f"Platform: {platform.system()} {platform.machine()}",
            f"This session began on {started:%Y-%m-%d} (UTC).",
        ]
    )


@cache
def prompt_text(name: str) -> str:
    return files("outlast.activities.model").joinpath(f"prompts/{name}.md").read_text(encoding="utf-8").strip()
