"""Checks what a person asks of a job against its configuration, before anything is stored."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self, get_args

from outlast import sandbox
from outlast.clients.sdk import loading
from outlast.clients.sdk.connection import Connection
from outlast.config import Loaded
from outlast.errors import ConfigError, UsageError
from outlast.jobs import secrets
from outlast.jobs.control import Clearable, Configuration, Terms
from outlast.jobs.model_choice import check_models
from outlast.jobs.scope import Scope, agent_named
from outlast.models import default_model
from outlast.settings import Budget, Secrets, Settings
from outlast.text import clean
from outlast.transcript import JsonObject, ModelRef
from outlast.workspace import Workspace

_MOST_WARNINGS = 3


@dataclass(frozen=True)
class Wishes:
    """As the caller gave them. What is None is left to the session or the configuration."""

    agent: str | None = None
    model: str | None = None
    auto: bool | None = None
    until: str | None = None
    budget: Budget | None = None
    schema: JsonObject | None = None
    direct: bool = False
    traceparent: str = ""
    clears: frozenset[Clearable] = frozenset()


@dataclass(frozen=True)
class Reading:
    """How to read the configuration anew."""

    workspace: Workspace
    environment: Mapping[str, str]
    trust: loading.Trust

    @classmethod
    def here(cls, directory: Path | str, trust: loading.Trust) -> Self:
        environment = loading.environment_or_ours(None)
        return cls(loading.workspace_at(directory, environment), environment, trust)

    async def load(self, connection: Connection) -> Loaded:
        """Raises `ConfigError` if it is not trusted."""
        loaded = await asyncio.to_thread(loading.load, connection.home, self.workspace, self.environment, self.trust)
        _report(loaded, connection.progress)
        return loaded


@asynccontextmanager
async def terms_for(
    connection: Connection, wishes: Wishes, current: Scope | None, loaded: Loaded | None, *, afresh: bool
) -> AsyncIterator[Terms]:
    """Without `loaded`, the job keeps its configuration. If the terms are refused, their secrets are removed."""
    if loaded:
        settings, private = loaded.settings, loaded.secrets
        await asyncio.to_thread(sandbox.check, settings.sandbox, private.environment)
    else:
        assert current is not None
        settings, private = current.settings, secrets.load(connection.home, current.job.secrets_id)
    if wishes.until is not None and not wishes.until.strip():
        raise UsageError("The command to check the job with is empty. To drop a check, give --no-until.")
    budget = checked_budget(_standing_budget(wishes, current, settings, afresh=afresh), wishes.budget)
    if afresh and current:
        _say_what_is_kept(wishes, current, connection.progress)
    agent, model = _agent_and_model(wishes, current, settings, private)
    check_models(model, agent_named(agent, settings), budget, settings, private)

    if not wishes.direct:
        await connection.take_control(current.session.id if current else None)
    configuration = None
    if loaded:
        notifies = bool(private.notify.command or private.notify.webhook)
        configuration = Configuration(settings.model_dump_json(), secrets.save(connection.home, private), notifies)
    try:
        until = wishes.until and clean(wishes.until)
        yield Terms(
            configuration,
            agent,
            model,
            wishes.auto,
            until,
            wishes.schema,
            wishes.direct,
            budget,
            wishes.traceparent,
            wishes.clears,
        )
    except UsageError:
        if configuration:
            secrets.discard(connection.home, configuration.secrets_id)
        raise


def _standing_budget(wishes: Wishes, current: Scope | None, settings: Settings, *, afresh: bool) -> Budget:
    """A later prompt takes the configuration's limits anew, and keeps those that the person set for this job."""
    if "budget" in wishes.clears:
        return Budget()
    if current and not afresh:
        return current.job.budget
    return settings.budget.model_copy(update=_own_limits(current) if current else {})


def _own_limits(current: Scope) -> dict[str, float | None]:
    configured = current.settings.budget.model_dump()
    return {name: limit for name, limit in current.job.budget.model_dump().items() if limit != configured[name]}


def _say_what_is_kept(wishes: Wishes, current: Scope, progress: Callable[[str], None]) -> None:
    if current.job.until and not (wishes.until or "until" in wishes.clears):
        progress(f"The job keeps its check: {current.job.until} (--no-until drops it)")
    given = wishes.budget.model_dump(exclude_none=True) if wishes.budget else {}
    kept = [f"{name} {limit:,g}" for name, limit in _own_limits(current).items() if limit and name not in given]
    if kept and "budget" not in wishes.clears:
        progress(f"The job keeps its limits, counted from this prompt: {', '.join(kept)} (--no-limits drops them)")


def checked_clears(names: Collection[str]) -> frozenset[Clearable]:
    known: tuple[Clearable, ...] = get_args(Clearable)
    if isinstance(names, str) or not set(names) <= set(known):
        raise UsageError(f"`clear` must be a list with some of: {', '.join(known)}.")
    return frozenset(name for name in known if name in names)


def _report(loaded: Loaded, progress: Callable[[str], None]) -> None:
    if loaded.untrusted:
        reasons = "".join(f"\n  {reason}" for reason in loaded.untrusted)
        raise ConfigError(f"This project's configuration needs your trust:{reasons}\nIf you trust it, add --trust.")
    for warning in loaded.warnings[:_MOST_WARNINGS]:
        progress(f"warning: {warning}")
    if len(loaded.warnings) > _MOST_WARNINGS:
        progress(f"`outlast config check` lists all {len(loaded.warnings)} warnings.")


def checked_budget(base: Budget, wished: Budget | None) -> Budget:
    limits = wished.model_dump(exclude_none=True) if wished else {}
    for name, limit in limits.items():
        if not (math.isfinite(limit) and limit > 0):
            raise UsageError(f"A limit on {name} must be a number above zero, not {limit}.")
    return base.model_copy(update=limits)


def _agent_and_model(
    wishes: Wishes, current: Scope | None, settings: Settings, private: Secrets
) -> tuple[str, ModelRef]:
    session = current.session if current and not current.session.is_blank else None
    agent = agent_named(wishes.agent or (session.agent if session else settings.default_agent), settings)
    if agent.mode == "subagent" and not (session and session.parent_id):
        raise UsageError(f'{agent.name!r} is a subagent: only another agent can start it. Give it the mode "all".')
    model = loading.parse_model(wishes.model)
    if session and agent.name == session.agent:
        return agent.name, model or session.model
    return agent.name, model or agent.model or (session.model if session else default_model(settings, private))
