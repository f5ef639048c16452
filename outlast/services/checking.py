"""Checks an order against the job's configuration, before anything is stored."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import get_args

from outlast.base.errors import UsageError
from outlast.base.text import clean
from outlast.config import Loaded
from outlast.contracts.settings import Secrets, Settings
from outlast.contracts.transcript import ModelRef
from outlast.contracts.workspace import Workspace
from outlast.jobs import secrets
from outlast.jobs.model_choice import check_models
from outlast.jobs.orders import Clearable, NewConfiguration, Order
from outlast.jobs.scope import Scope, agent_named
from outlast.models import default_model
from outlast.permissions.protection import Protection
from outlast.services import check_files
from outlast.services.caller import Caller
from outlast.workspaces import sandbox

_A_CLONE = Workspace(directory=Path("/its-clone"), root=Path("/its-clone"), user_home=Path("/"))


@asynccontextmanager
async def checked(
    caller: Caller, order: Order, current: Scope | None, loaded: Loaded | None, *, afresh: bool
) -> AsyncIterator[tuple[Order, NewConfiguration | None]]:
    """The order with its agent, model and limits settled. Without `loaded`, the job keeps its configuration.

    If the block refuses it, its secrets are removed.
    """
    if loaded:
        settings, private = loaded.settings, loaded.secrets
        await asyncio.to_thread(sandbox.check, settings.sandbox, private.environment)
    else:
        assert current is not None
        settings, private = current.settings, secrets.load(caller.home, current.configuration.secrets_id)
    order = well_formed(order)
    if afresh and "budget" not in order.clears:
        # A later prompt takes the configuration's limits anew, and keeps those that the person set for this job.
        standing = settings.budget.model_copy(update=_own_limits(current) if current else {})
        budget = standing.with_limits_of(order.budget)
    else:
        budget = order.budget
    if afresh and current:
        _say_what_is_kept(order, current, caller.progress)
    agent, model = _agent_and_model(order, current, settings, private)
    kept_limit = current.cost_limit if current and not afresh and "budget" not in order.clears else None
    check_models(model, agent_named(agent, settings), budget.cost or kept_limit, settings, private)

    if not order.direct:
        await caller.take_control(current.session.id if current else None)
    notifies = bool(private.notify.command or private.notify.webhook)
    new = NewConfiguration(settings.model_dump_json(), secrets.save(caller.home, private), notifies) if loaded else None
    try:
        yield replace(order, agent=agent, model=model, budget=budget), new
    except UsageError:
        if new:
            secrets.discard(caller.home, new.secrets_id)
        raise


def well_formed(order: Order) -> Order:
    """What can be checked without a configuration."""
    if order.until is not None and not order.until.strip():
        raise UsageError("The command to check the job with is empty. To drop a check, give --no-until.")
    if not all(0 < code < 256 for code in order.pending_codes):
        raise UsageError('An exit code that means "not yet" must be from 1 to 255.')
    for name, limit in order.budget.model_dump(exclude_none=True).items():
        if not (math.isfinite(limit) and limit > 0):
            raise UsageError(f"A limit on {name} must be a number above zero, not {limit}.")
    return replace(order, agent=order.agent and clean(order.agent), until=order.until and clean(order.until))


def for_elsewhere(order: Order) -> Order:
    """For a workspace that is another host's."""
    Protection(order.protect, _A_CLONE)
    return well_formed(order)


def in_place(order: Order, workspace: Workspace, environment: Mapping[str, str], warn: Callable[[str], None]) -> None:
    """What would otherwise show only at the job's end. Each may yet come right, so it is only a warning."""
    Protection(order.protect, workspace)
    for glob in order.protect:
        if not glob.startswith("!") and next(Protection([glob], workspace).files(), None) is None:
            warn(f"No file matches --protect {glob} yet.")
    if order.until and (needed := check_files.obstacle(order.until, workspace.directory, environment)):
        warn(f"The check needs {needed}. Unless that changes, the job will fail.")


def checked_globs(globs: Collection[str]) -> tuple[str, ...]:
    if isinstance(globs, str):
        raise UsageError("`protect` must be a list of globs.")
    return tuple(map(clean, globs))


def _own_limits(current: Scope) -> dict[str, float | None]:
    configured = current.settings.budget.model_dump()
    return {
        name: limit for name, limit in current.session.terms.budget.model_dump().items() if limit != configured[name]
    }


def _say_what_is_kept(order: Order, current: Scope, progress: Callable[[str], None]) -> None:
    if current.session.terms.until and not (order.until or "until" in order.clears):
        progress(f"The job keeps its check: {current.session.terms.until} (--no-until drops it)")
    if current.session.terms.protect and "protect" not in order.clears:
        progress(f"The job keeps protecting: {', '.join(current.session.terms.protect)} (--no-protect drops that)")
    given = order.budget.model_dump(exclude_none=True)
    limits = {name: limit for name, limit in _own_limits(current).items() if limit and name not in given}
    kept = [f"{name} {'$' * (name == 'cost')}{limit:,.12g}" for name, limit in limits.items()]
    if kept and "budget" not in order.clears:
        progress(f"The job keeps its limits, counted from this prompt: {', '.join(kept)} (--no-limits drops them)")


def checked_clears(names: Collection[str]) -> frozenset[Clearable]:
    known: tuple[Clearable, ...] = get_args(Clearable)
    if isinstance(names, str) or not set(names) <= set(known):
        raise UsageError(f"`clear` must be a list with some of: {', '.join(known)}.")
    return frozenset(name for name in known if name in names)


def _agent_and_model(order: Order, current: Scope | None, settings: Settings, private: Secrets) -> tuple[str, ModelRef]:
    session = current.session if current and not current.session.is_blank else None
    agent = agent_named(order.agent or (session.agent if session else settings.default_agent), settings)
    if agent.mode == "subagent" and not (session and session.parent_id):
        raise UsageError(f'{agent.name!r} is a subagent: only another agent can start it. Give it the mode "all".')
    model = order.model
    if session and agent.name == session.agent:
        return agent.name, model or session.model
    return agent.name, model or agent.model or (session.model if session else default_model(settings, private))
