"""A folder's configuration, for looking at."""

import re
from collections.abc import Sequence
from pathlib import Path

from outlast import config, models
from outlast.base import scratch
from outlast.base.errors import ConfigError, UsageError
from outlast.base.home import Home
from outlast.config import programs
from outlast.config.syntax.located import read_text
from outlast.contracts.extensions import Command, Helper
from outlast.contracts.settings import Agent, Rule
from outlast.contracts.workspace import Workspace
from outlast.jobs.scope import agent_named
from outlast.models import Route
from outlast.permissions import Policy, Verdict
from outlast.permissions.access import Access, FileChange, FileRead, Search, ShellCommand, Use
from outlast.playbooks import library
from outlast.services.loading import parse_model
from outlast.services.project_views import AgentInfo, ModelInfo
from outlast.services.server_states import Kind, ServerState, server_states

_HOLDS_CREDENTIALS = re.compile(r"(opencode|outlast|auth|\.mcp|\.claude|settings\.local)\.jsonc?")


class Project:
    def __init__(self, workspace: Workspace, loaded: config.Loaded, approvals: Sequence[Rule]) -> None:
        self.sources = loaded.sources
        self.unused = loaded.unused
        self.untrusted = [str(reason) for reason in loaded.untrusted]
        self.approvals = approvals
        self.commands = list(loaded.commands.values())
        for name in sorted(library.in_project(workspace).keys() - loaded.commands.keys()):
            self.commands.append(Command(name=name, template="", description="A playbook, for a new session."))
        self.skills = loaded.settings.skills
        self.mcp_names = loaded.mcp_names
        self.workspace = workspace.with_scratch(scratch.example())
        self.settings = loaded.settings
        self._loaded = loaded

    def warnings(self) -> list[str]:
        return [*self._loaded.warnings, *config.model_findings(self._loaded.settings, self._loaded.secrets)]

    def left_out(self, *kinds: str) -> list[str]:
        """Why each agent, command or skill that cannot be used is missing."""
        faults = self.settings.left_out.items()
        return [f"The {key} is left out. {fault}" for key, fault in faults if key.partition(" ")[0] in kinds]

    def lead(self) -> Agent:
        """The default agent. Raises `ConfigError` if it is faulty."""
        return agent_named(self.settings.default_agent, self.settings)

    def agents(self) -> list[AgentInfo]:
        return [
            AgentInfo.of(agent, self._policy(agent))
            for agent in self._loaded.settings.agents.values()
            if not agent.tools and f"agent {agent.name}" not in self.settings.left_out
        ]

    def models(self) -> list[ModelInfo]:
        return list(map(ModelInfo.of, models.usable_models(self._loaded.settings, self._loaded.secrets)))

    def servers(self, home: Home, kind: Kind) -> list[ServerState]:
        """Those that jobs have started in this folder, or have tried to."""
        states = server_states(home, kind, self.workspace.root).values()
        return [state.model_copy(update={"error": self.masked(state.error)}) for state in states]

    def formatters(self) -> list[tuple[Helper, bool]]:
        """Each with whether a job here would use it."""
        secrets, place = self._loaded.secrets, (self.workspace.directory, self.workspace)
        return [
            (helper, programs.is_used(helper, *place) and bool(programs.launch_of(helper, *place, secrets.environment)))
            for helper in secrets.formatters
        ]

    def default_model(self) -> str:
        """Raises `ConfigError` if a job could not start on it."""
        return str(self.route().ref)

    def route(self, model: str | None = None) -> Route:
        settings, secrets = self._loaded.settings, self._loaded.secrets
        ref = parse_model(model) or self.lead().model
        try:
            return models.route(ref or models.default_model(settings, secrets), settings, secrets)
        except ConfigError as error:
            raise ConfigError("\n".join([str(error), *self.unasked()])) from None

    def unasked(self) -> list[str]:
        """Why a server's models may be missing."""
        return [
            f"{name} was not asked for its models: the project's settings for it are not trusted yet."
            for name, address in self._loaded.secrets.connections.items()
            if address.untrusted and not self.settings.providers[name].models
        ]

    def shown(self, path: Path) -> str:
        """A file's text, for a client. Raises `UsageError` for one that the default agent would not read unasked."""
        policies = [self._policy(self.lead())]
        if self.untrusted:
            policies.append(Policy(self._loaded.own_rules, self.workspace, grants=self.approvals))
        is_guarded = any(policy.decide([FileRead(path)]).action != "allow" for policy in policies)
        if _HOLDS_CREDENTIALS.fullmatch(path.name) or is_guarded:
            raise UsageError(f"{path.name} is not shown: it is configuration, or the rules guard it.")
        return self.masked(read_text(path))

    def explain(self, tool: str, subject: str, *, agent: str | None = None) -> Verdict:
        settings = self._loaded.settings
        return self._policy(agent_named(agent or settings.default_agent, settings)).decide(
            [self._access(tool, subject)]
        )

    def masked(self, text: str) -> str:
        return models.masked(text, models.secret_values(self.settings, self._loaded.secrets))

    def _policy(self, agent: Agent) -> Policy:
        return Policy(
            agent.rules,
            self.workspace,
            grants=self.approvals,
            plan_mode=agent.plan_mode,
            subagent=agent.mode == "subagent",
            protected=self._loaded.settings.config_paths,
        )

    def _access(self, tool: str, subject: str) -> Access:
        match tool:
            case "bash" | "shell":
                return ShellCommand(subject, self.workspace.directory)
            case "read":
                return FileRead(self.workspace.resolve(subject))
            case "write" | "edit" | "apply_patch":
                path = self.workspace.resolve(subject)
                return FileChange(path, "change" if tool == "edit" or path.exists() else "create")
            case "list" | "glob" | "grep":
                return Search(tool, subject, self.workspace.resolve(subject if tool == "list" else "."))
            case "task" | "todowrite" | "question" | "skill" | "lsp" | "webfetch" | "websearch":
                return Use(tool, subject or "*")
        raise UsageError(f"There is no tool named {tool!r}. Try: outlast explain bash 'git push'")
