"""Adding and directing schedules. All of it changes only the store, and a worker tells Temporal."""

import asyncio
import re
import time
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from typing import get_args

from outlast.base import faults
from outlast.base.errors import UsageError
from outlast.base.home import is_team
from outlast.base.ids import now_ms
from outlast.base.text import clean, one_line
from outlast.config import Loaded
from outlast.contracts.schedule import Missed, Overlap, Timing
from outlast.contracts.settings import Secrets
from outlast.jobs import firing, secrets, timing
from outlast.jobs.orders import Order
from outlast.services import plans
from outlast.services.caller import Caller
from outlast.services.inputs import checked_key
from outlast.services.loading import Shell
from outlast.services.schedule_views import RunInfo, ScheduleInfo, run_info, schedule_info
from outlast.store import Transaction
from outlast.store.errors import StoreDamaged
from outlast.store.schedules import Plan, Schedule

MOST_SCHEDULES = 1000
_NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)
_LONGEST_DESCRIPTION = 500
_PATIENCE_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class NewSchedule:
    name: str
    description: str
    cron: str | None
    every: float | None
    time_zone: str | None
    overlap: Overlap
    missed: Missed
    pause_after: int
    replace: bool
    playbook: Path | None
    items_from: Path | None


async def add(caller: Caller, new: NewSchedule, order: Order, shell: Shell) -> ScheduleInfo:
    caller.refuse_agents()
    _well_formed(new)
    _timing(new, shell)
    await caller.store.read(_earlier, new)
    if not order.origin or order.files or new.items_from:
        caller.refuse_guests()
    order = plans.anchored(order, shell)
    if is_team() and order.files and not caller.home.host:
        raise UsageError("Each run reads the attached files anew, and no worker serves this machine's folders.")
    plans.of(order, new.playbook, new.items_from)
    loaded = await _configuration(caller, order, shell)
    order = await plans.with_budget(_saying_once(caller), order, Shell(shell.environment), loaded)

    await caller.take_control(None)
    when, now = _timing(new, shell), now_ms()  # An interval counts from when the stack is up.
    schedule = Schedule(
        id=token_hex(8),
        name=new.name,
        created=now,
        timing=when,
        overlap=new.overlap,
        missed=new.missed,
        pause_after=new.pause_after,
        what=one_line(clean(new.description), _LONGEST_DESCRIPTION) or plans.summary(order),
        directory=None if order.origin else str(order.directory),
        repo=order.origin.url if order.origin else None,
        budget=order.budget,
        host="" if order.origin and not order.files else caller.home.host,
        secrets_id=_keep_secrets(caller, shell, loaded),
        due=timing.next_after(when, now),
    )
    faults.reach("schedule.secrets_kept")
    try:
        unused = await caller.store.write(
            firing.LANE, _add, new, schedule, plans.of(order, new.playbook, new.items_from)
        )
    except UsageError:
        _discard(caller, schedule.secrets_id)
        raise
    _discard(caller, unused)
    return await info(caller, new.name)


async def renew(caller: Caller, name: str, shell: Shell) -> None:
    """Later runs get this shell's environment and keys, if the order can run with them."""
    caller.refuse_agents()
    schedule = await caller.store.read(firing.named, name)
    if schedule.secrets_id is None:
        raise UsageError(f"The runs of {name} have their workers' keys, so there is nothing to renew.")
    caller.refuse_guests()
    if schedule.host != caller.home.host:
        raise UsageError(f"The keys of {name} are on the host {schedule.host}. Renew them from there.")
    order = plans.stored_order(await caller.store.read(lambda tx: tx.schedules.plan(schedule.id)))
    loaded = await _configuration(caller, order, shell)
    await plans.rehearsed(_saying_once(caller), order, Shell(shell.environment))
    fresh = _keep_secrets(caller, shell, loaded)
    _discard(caller, await caller.store.write(firing.LANE, _renew, name, fresh))


async def pause(caller: Caller, name: str) -> None:
    caller.refuse_agents()
    await caller.store.write(firing.LANE, firing.pause, name)


async def resume(caller: Caller, name: str) -> None:
    await caller.store.read(firing.id_of, name)
    await caller.take_control(None)
    await caller.store.write(firing.LANE, firing.resume, name)


async def now(caller: Caller, name: str, key: str | None) -> RunInfo:
    """Returns once the run has a job, is queued, or has failed to start. It gives up waiting for an absent host."""
    schedule_id = await caller.store.read(firing.id_of, name)
    await caller.take_control(None)
    number = await caller.store.write(firing.LANE, firing.fire_now, name, checked_key(key))

    def read(tx: Transaction) -> RunInfo:
        if (run := tx.schedules.runs(schedule_id).get(number)) is None:
            raise UsageError(f"The schedule {name} has been removed meanwhile.")
        return run_info(tx, run)

    deadline = time.monotonic() + _PATIENCE_SECONDS
    while (run := await caller.store.read(read)).state == "starting" and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
    return run


async def remove(caller: Caller, name: str) -> None:
    """Its jobs stay, and one that is under way goes on."""
    caller.refuse_agents()
    host, secrets_id = await caller.store.write(firing.LANE, _remove, name)
    faults.reach("schedule.removed")
    if host == caller.home.host:  # Else `gc` on that host takes them.
        _discard(caller, secrets_id)


async def info(caller: Caller, name: str) -> ScheduleInfo:
    return await caller.store.read(lambda tx: schedule_info(tx, firing.named(tx, name)))


async def listing(caller: Caller) -> list[ScheduleInfo]:
    def read(tx: Transaction, schedule_id: str) -> list[ScheduleInfo]:
        schedule = tx.schedules.find(schedule_id)
        return [schedule_info(tx, schedule)] if schedule and not schedule.is_removed else []

    found = []
    for schedule_id in (await caller.store.read(lambda tx: tx.schedules.ids())).values():
        try:
            found += await caller.store.read(read, schedule_id)
        except StoreDamaged as error:  # It hides no other.
            caller.progress(str(error))
    return found


def _well_formed(new: NewSchedule) -> None:
    if not _NAME.fullmatch(new.name):
        raise UsageError("A schedule's name has up to 64 of these: a to z, A to Z, digits, dots, dashes, underscores.")
    for what, given, known in (("overlap", new.overlap, get_args(Overlap)), ("missed", new.missed, get_args(Missed))):
        if given not in known:
            raise UsageError(f"`{what}` must be one of: {', '.join(known)}.")
    if new.pause_after < 0:
        raise UsageError("The number of failures to pause after cannot be negative. With 0, it never pauses.")


def _timing(new: NewSchedule, shell: Shell) -> Timing:
    return timing.checked(new.cron, new.every, new.time_zone, shell.environment, now_ms())


async def _configuration(caller: Caller, order: Order, shell: Shell) -> Loaded | None:
    """Trust is given here, to the files as they are now. A run never gives any."""
    if order.origin:
        return None
    return await shell.configuration(Caller(caller.home, caller.store), shell.workspace_at(order.directory or "."))


def _saying_once(caller: Caller) -> Caller:
    """An order may be rehearsed twice."""
    said: set[str] = set()

    def say(text: str) -> None:
        if text not in said:
            said.add(text)
            caller.progress(text)

    (once := copy(caller)).progress = say
    return once


def _keep_secrets(caller: Caller, shell: Shell, loaded: Loaded | None) -> str | None:
    """Runs use the environment. The rest tells whom to notify when the configuration can no longer be read."""
    if is_team() and not loaded:
        return None
    private = loaded.secrets if loaded else Secrets()
    return secrets.save(caller.home, private.model_copy(update={"environment": dict(shell.environment)}))


def _discard(caller: Caller, secrets_id: str | None) -> None:
    if secrets_id:
        secrets.discard(caller.home, secrets_id)


def _earlier(tx: Transaction, new: NewSchedule) -> Schedule | None:
    known = tx.schedules.ids()
    if new.name in known and not new.replace:
        raise UsageError(f"There is a schedule {new.name} already. --replace puts this one in its place.")
    if new.name not in known and len(known) >= MOST_SCHEDULES:
        raise UsageError(f"There are {MOST_SCHEDULES:,} schedules already. Remove one first.")
    return firing.named(tx, new.name) if new.name in known else None


def _add(tx: Transaction, new: NewSchedule, schedule: Schedule, plan: Plan) -> str | None:
    """One that replaces another takes over its runs. Returns the secrets that are no longer needed."""
    earlier = _earlier(tx, new)
    tx.schedules.put(schedule.but(id=earlier.id) if earlier else schedule, plan, stale=True)
    return earlier.secrets_id if earlier else None


def _renew(tx: Transaction, name: str, secrets_id: str | None) -> str | None:
    schedule = firing.named(tx, name)
    tx.schedules.put(schedule.but(secrets_id=secrets_id))
    return schedule.secrets_id


def _remove(tx: Transaction, name: str) -> tuple[str, str | None]:
    return tx.schedules.mark_removed(firing.id_of(tx, name))
