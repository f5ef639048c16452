"""A schedule's plan: an order that is checked now, and given later."""

import asyncio
from contextlib import suppress
from dataclasses import fields, replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from outlast.base.errors import ConfigError, UsageError
from outlast.base.text import one_line
from outlast.config import Loaded
from outlast.contracts.settings import Budget
from outlast.contracts.workspace import Workspace
from outlast.jobs.orders import Order
from outlast.playbooks import library
from outlast.services import playing
from outlast.services.caller import Caller, Expanded
from outlast.services.loading import Shell
from outlast.services.submitting import submit
from outlast.store.schedules import Plan
from outlast.workspaces.worktrees import commits
from outlast.workspaces.worktrees.checkout import git_at

DEFAULT_BUDGET = Budget(cost=5, seconds=7200)
UNPRICED_BUDGET = Budget(steps=500, seconds=7200)


class NothingToDo(Exception):
    """Not a failure."""


@cache
def _orders() -> TypeAdapter[Order]:
    return TypeAdapter(Order)


def anchored(order: Order, shell: Shell) -> Order:
    """So that it means the same in any process, on any day."""
    if order.session or order.id or order.direct:
        raise UsageError("Each run is a new job in the stack, so a schedule takes no --session, -c, --id or --direct.")
    directory = order.directory if order.origin else shell.workspace_at(order.directory or ".").directory
    return replace(order, directory=directory, files=[Path(file).absolute() for file in order.files], traceparent="")


def of(order: Order, playbook: Path | None, items_from: Path | None) -> Plan:
    if items_from and not (order.script and order.script.is_shipped and "items" in order.script.args):
        raise UsageError("A file of items goes with a map.")
    if items_from and not items_from.is_file():
        raise UsageError(f"Each run reads its items from {items_from}, and that is not a file.")
    try:
        # Only the options that were given, so that an older worker can tell whether it knows them all.
        unset = {field.name for field in fields(Order) if getattr(order, field.name) == getattr(Order(), field.name)}
        given = _orders().dump_python(order, mode="json", exclude=unset)
        plan = Plan(order=given, playbook=playbook, items_from=items_from)
        plan.model_dump_json()
    except ValueError:
        raise UsageError("The order cannot be stored, since some of its text is not valid UTF-8.") from None
    return plan


def stored_order(plan: Plan) -> Order:
    if unknown := sorted(plan.order.keys() - {field.name for field in fields(Order)}):
        raise UsageError(f"The schedule has options that only a newer outlast knows: {', '.join(unknown)}.")
    try:
        return _orders().validate_python(plan.order)
    except ValidationError as error:
        raise UsageError(f"This outlast cannot read the schedule's order: {error.errors()[0]['msg']}.") from None


def next_order(plan: Plan, shell: Shell) -> Order:
    """With its files as they are now. It blocks."""
    order = stored_order(plan)
    if (script := order.script) is None:
        return order
    workspace = shell.workspace_at(order.directory or ".")
    if plan.playbook:
        script = library.find(str(plan.playbook), script.args, workspace)
    elif script.is_shipped and script.name in library.SHIPPED:
        script = library.shipped(script.name, script.args)
    if plan.items_from:
        if not any(map(str.strip, items := playing.items_from(plan.items_from, workspace.directory))):
            raise NothingToDo(f"There are no items in {plan.items_from}.")
        script = script.model_copy(update={"args": script.args | {"items": playing.checked_items(items)}})
    return replace(order, script=script)


def summary(order: Order) -> str:
    return one_line(order.title or (f"/{order.command} {order.prompt}" if order.command else order.prompt), 200)


async def with_budget(caller: Caller, order: Order, shell: Shell, loaded: Loaded | None) -> Order:
    """Nobody watches a run, so it always has a limit. Raises what starting it now would raise."""
    if order.budget != Budget() or (loaded and loaded.settings.budget != Budget()):
        order = replace(order, budget=(loaded.settings.budget if loaded else Budget()).with_limits_of(order.budget))
    elif loaded:
        with suppress(ConfigError):  # Its model may have no price. Any other cause comes again below.
            return await rehearsed(caller, replace(order, budget=DEFAULT_BUDGET), shell)
    return await rehearsed(caller, replace(order, budget=UNPRICED_BUDGET) if order.budget == Budget() else order, shell)


async def rehearsed(caller: Caller, order: Order, shell: Shell) -> Order:
    """Submit it, up to the point at which something would change."""
    with suppress(_Sound):
        await submit(_Rehearsal(caller), order, shell)
    if order.worktree or order.attempts:
        root = shell.workspace_at(order.directory or ".").root
        head = await asyncio.to_thread(commits.resolve, git_at(root), "HEAD") if (root / ".git").exists() else ""
        if not head:
            raise UsageError(f"A worktree needs a git repository with a commit, and there is no commit in {root}.")
    return order


class _Sound(Exception):
    pass


class _Rehearsal(Caller):
    def __init__(self, real: Caller) -> None:
        super().__init__(real.home, real.store, real.progress)
        self.is_guest, self._real = real.is_guest, real

    async def take_control(self, session_id: str | None) -> None:
        raise _Sound

    async def expand(self, command: str, arguments: str, loaded: Loaded, workspace: Workspace) -> Expanded:
        """Without its template, whose shell lines are for a run to carry out."""
        bare = {name: known.model_copy(update={"template": name}) for name, known in loaded.commands.items()}
        return await self._real.expand(command, arguments, replace(loaded, commands=bare), workspace)
