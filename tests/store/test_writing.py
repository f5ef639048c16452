"""The store's own threads, and the commits that transactions share."""

import asyncio
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from contextvars import ContextVar

import pytest
from sqlalchemy import Engine, event

from outlast.base import faults
from outlast.base.errors import UsageError
from outlast.store.errors import StoreUnavailable
from tests.store.sessions import ROOT

on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def plan(tx, key, then=None):
    tx.ledger.plan(key, ROOT, "tool")
    tx.sessions.set_notes(ROOT, step=tx.sessions.get(ROOT).notes.step + 1)
    if then:
        then()
    return key


def refuse():
    raise UsageError("no")


def durable(store):
    with closing(sqlite3.connect(store.file)) as other:
        return [key for (key,) in other.execute("SELECT key FROM ledger ORDER BY seq")]


@asynccontextmanager
async def one_group(store):
    """The writes that are started in here queue up behind one that waits."""
    began, go = threading.Event(), threading.Event()
    first = asyncio.create_task(store.write(ROOT, lambda tx: (began.set(), go.wait(30))))
    await asyncio.to_thread(began.wait, 30)
    try:
        yield lambda *args: asyncio.create_task(store.write(ROOT, *args))
        await asyncio.sleep(0)
    finally:
        go.set()
        await first


async def test_it_works_while_the_loops_threads_are_all_busy_and_sees_the_callers_context(store):
    who, go, loop = ContextVar("who"), threading.Event(), asyncio.get_running_loop()

    async def ask(name):
        who.set(name)
        return await store.write(ROOT, lambda tx: who.get()), await store.read(lambda tx: who.get())

    loop.set_default_executor(ThreadPoolExecutor(1))
    busy = loop.run_in_executor(None, go.wait)
    try:
        assert await asyncio.wait_for(asyncio.gather(*map(ask, "abc")), 30) == [(name, name) for name in "abc"]
    finally:
        go.set()
        await busy
        loop.set_default_executor(ThreadPoolExecutor())


@on_sqlite
async def test_a_group_commits_once_and_a_failure_in_it_spoils_no_other(store, monkeypatch):
    points, writes = [], []

    def reach(point):
        if point.endswith(".plan"):
            points.append((point, durable(store), any(write.done() for write in writes[:3])))

    monkeypatch.setattr(faults, "reach", reach)
    async with one_group(store) as write:
        writes += [write(plan, "a"), write(plan, "b", refuse), write(plan, "c"), write(plan, "withdrawn")]
        await asyncio.sleep(0)
        writes[3].cancel()
    outcomes = await asyncio.gather(*writes, return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [str, UsageError, str, asyncio.CancelledError]
    assert points == [(f"before.{__name__}.plan", [], False)] * 2 + [(f"after.{__name__}.plan", ["a", "c"], False)] * 2
    assert (await store.read(lambda tx: tx.sessions.get(ROOT))).notes.step == 2


@on_sqlite
async def test_when_the_disk_fills_nobody_hears_of_a_success_that_was_rolled_back(store):
    def cap(connection):
        connection.connection.execute("PRAGMA max_page_count = 200")

    event.listen(Engine, "engine_connect", cap)
    try:
        async with one_group(store) as write:
            large = bytes(range(256)).hex() * 10_000
            writes = [write(plan, "a"), write(plan, large), write(plan, "c")]
        outcomes = await asyncio.gather(*writes, return_exceptions=True)
    finally:
        event.remove(Engine, "engine_connect", cap)
    assert isinstance(outcomes[1], StoreUnavailable) and "full" in str(outcomes[1])
    assert durable(store) == [outcome for outcome in outcomes if not isinstance(outcome, StoreUnavailable)]
    assert await store.write(ROOT, plan, "d") == durable(store)[-1]
