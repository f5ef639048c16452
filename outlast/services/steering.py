"""Directing a job that has been started, and deciding what it asks."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from outlast.base.text import clean
from outlast.jobs import control, decisions, placement, sleeping
from outlast.jobs.orders import Order
from outlast.jobs.scope import Scope
from outlast.services import checking, pulls, remote, restoring
from outlast.services.caller import Caller
from outlast.services.inputs import checked_key, make_input
from outlast.services.loading import Shell
from outlast.store import Transaction
from outlast.store.inbox import Timing
from outlast.store.requests import Decision, RequestKind


async def say(caller: Caller, session_id: str, text: str, key: str | None, delivery: Timing) -> None:
    item = make_input(text, key, delivery)
    await caller.take_control(session_id)
    if await caller.store.read(_starts_a_job, session_id, item.key):
        await restoring.refuse_half_restored(caller, session_id)
    await caller.store.write(session_id, control.steer, session_id, item)


def _starts_a_job(tx: Transaction, session_id: str, key: str) -> bool:
    return not (tx.sessions.get(session_id).active or tx.inbox.has_seen(session_id, key))


async def send(caller: Caller, session_id: str, name: str, text: str, key: str | None) -> None:
    key = None if key is None else checked_key(key)
    await caller.take_control(session_id)
    await caller.store.write(session_id, sleeping.send, session_id, name, text, key)


async def suspend(caller: Caller, session_id: str) -> None:
    await caller.take_control(session_id)
    await caller.store.write(session_id, control.suspend, session_id)


async def resume(caller: Caller, session_id: str, text: str | None, order: Order, shell: Shell | None) -> None:
    """With a shell, on the configuration and the keys that it has now."""
    store, item = caller.store, None if text is None else make_input(text, None, "steer")
    scope = await store.read(Scope.of, session_id)
    root = scope.root
    if caller.is_elsewhere(root):
        await caller.take_control(session_id)
        if shell:
            lent = remote.lend(caller, shell.environment)
            await store.write(session_id, remote.reconfigure, root.id, lent, shell.trust is True)
        await store.write(session_id, control.resume, session_id, item, checking.for_elsewhere(order))
        return
    await restoring.refuse_half_restored(caller, session_id)
    workspace = root.started_in
    await asyncio.to_thread(checking.in_place, order, workspace, {}, caller.progress)
    loaded = await shell.configuration(caller, workspace) if shell else None
    if loaded and root.terms.base_branch:
        loaded = await pulls.renewed(loaded, workspace)
    async with checking.checked(caller, order, scope, loaded, afresh=False) as (order, new):
        await store.write(session_id, control.resume, session_id, item, order, new)


async def amend(caller: Caller, session_id: str, order: Order) -> None:
    """Change a job's check or its limits, and nothing else: one that is suspended stays so."""
    scope = await caller.store.read(Scope.of, session_id)
    if caller.is_elsewhere(scope.root):
        await caller.take_control(session_id)
        await caller.store.write(session_id, control.amend, session_id, checking.for_elsewhere(order))
        return
    async with checking.checked(caller, order, scope, None, afresh=False) as (checked, _):
        # Not the agent and the model that were read above: someone may have changed them since.
        await caller.store.write(session_id, control.amend, session_id, replace(checked, agent=None, model=None))


async def compact(caller: Caller, session_id: str) -> None:
    await caller.take_control(session_id)
    await caller.store.write(session_id, control.compact, session_id)


async def move(caller: Caller, session_id: str, host: str | None) -> str:
    await caller.take_control(session_id)
    return await caller.store.write(session_id, placement.move, session_id, host)


async def decide(
    caller: Caller, name: str, kinds: Sequence[RequestKind], decision: Decision, *, always: bool = False
) -> None:
    """`name` is a request's id, or a session that has only one request of these kinds."""
    request = await caller.store.read(decisions.find, clean(name), kinds)
    await caller.take_control(request.session_id)
    await caller.store.write(request.session_id, decisions.decide, request.id, decision, always=always)
