"""On PostgreSQL, trees are written side by side, and followers still miss nothing."""

import asyncio
import threading
from contextlib import asynccontextmanager
from types import SimpleNamespace

import psycopg
import pytest

from outlast.base import faults
from outlast.contracts.transcript import Span, TextPart
from outlast.jobs import inputs
from outlast.services.following import follow
from outlast.services.live import Live, TextAdded
from outlast.services.views import Delta
from outlast.store import Store
from outlast.store.endpoints import Pause
from outlast.store.errors import StoreUnavailable
from outlast.store.inbox import Input
from tests.store.sessions import ROOT, add

OTHER = "ses_other"

pytestmark = pytest.mark.parametrize("url", ["postgresql"], indirect=True)


@pytest.fixture
def stalled(store, monkeypatch):
    """A transaction of ROOT that has done everything except commit."""

    @asynccontextmanager
    async def stall(work):
        began, go = threading.Event(), threading.Event()

        def stuck(tx):
            work(tx)

        def reach(point):
            if point == f"before.{__name__}.{stuck.__qualname__}":
                began.set()
                go.wait(60)

        monkeypatch.setattr(faults, "reach", reach)
        writing = asyncio.create_task(store.write(ROOT, stuck))
        try:
            assert await asyncio.to_thread(began.wait, 20)
            async with asyncio.timeout(20):
                yield
        finally:
            go.set()
            await writing

    return stall


async def begin_part(store, session_id):
    def write(tx):
        inputs.say(tx, session_id, Input(key="", text="x"))
        tx.transcripts.add_part(part := TextPart.of(tx.transcripts.infos(session_id)[0], text="", time=Span(start=1)))
        return part

    return await store.write(session_id, write)


async def test_a_stalled_transaction_holds_up_no_write_in_another_tree(store, url, stalled):
    def step(tx, session_id):
        tx.team.spend(0.25)
        tx.blobs.put("the same settings")
        tx.endpoints.add("the same address")
        tx.endpoints.note_answer("model", 2)
        inputs.say(tx, session_id, Input(key="", text="x"))

    def pause(tx):
        tx.endpoints.add("model")
        tx.endpoints.set_pause("model", Pause(leader="k", until=1, since=1, cause="", is_of_key=True))

    with psycopg.connect(url) as connection:
        connection.execute("UPDATE account SET spent = 3")  # As release 0.1.0 kept it.
    children = [f"ses_{number}" for number in range(10)]
    for child in children:
        await add(store, child, ROOT)
    await add(store, OTHER)
    await store.write(ROOT, pause)
    async with stalled(lambda tx: step(tx, ROOT)):
        behind_it = asyncio.gather(*(store.write(child, step, child) for child in children))
        for _ in range(3):
            await store.write(OTHER, step, OTHER)
        await store.write("account", lambda tx: tx.team.limit_spending(9))
    await behind_it
    account = await store.read(lambda tx: tx.team.account())
    assert (account.spent, account.spending_limit) == (3 + 14 * 0.25, 9)


@pytest.mark.parametrize("first_number", [100, 2**32 - 8])
async def test_events_that_commit_out_of_order_are_each_seen_once(store, url, stalled, first_number):
    async def heard(live, position, count):
        texts = []
        async for notices in live.notices(position):
            texts += [notice.change.text for notice in notices if isinstance(notice.change, TextAdded)]
            if len(texts) >= count:
                break
        return texts

    async def first_delta(updates):
        return await anext(update.text async for update in updates if isinstance(update, Delta))

    with psycopg.connect(url) as connection:
        connection.execute("SELECT setval('events_seq_seq', %s)", [first_number])
    await add(store, OTHER)
    ours, theirs = await begin_part(store, ROOT), await begin_part(store, OTHER)
    live = Live(SimpleNamespace(home=None, store=store))
    await store.write(OTHER, lambda tx: tx.transcripts.stream(theirs, "early"))
    async with asyncio.timeout(30):
        async with stalled(lambda tx: tx.transcripts.stream(ours, "slow")):
            await store.write(OTHER, lambda tx: tx.transcripts.stream(theirs, "quick"))
            page, from_the_start = await live.page(OTHER, None), await anext(live.notices(0))
            assert await first_delta(follow(store, OTHER)) == "earlyquick"
            await anext(of_ours := follow(store, ROOT))
        assert page.messages[0].parts[-1].text == "early"
        assert from_the_start[-1].position == page.position
        assert await heard(live, page.position, 2) == ["slow", "quick"]
        assert await first_delta(of_ours) == "slow"


async def test_a_stalled_tenant_hides_no_event_of_another(store, url, stalled):
    other = await Store.open(url, "blue")
    await other.write(OTHER, lambda tx: [tx.events.append(OTHER, "part", str(number)) for number in range(9)])
    async with stalled(lambda tx: tx.sessions.announce(ROOT)):
        assert await other.read_log(lambda tx: tx.events.position()) == 9
    other.close()


@pytest.mark.parametrize("work", [lambda tx: tx.ledger.plan("k", ROOT, "tool"), lambda tx: tx.sessions.lookup(ROOT)])
async def test_a_transaction_that_the_server_ends_can_be_tried_again(store, url, work):
    def cut_off(tx):
        with psycopg.connect(url) as connection:
            ours = "datname = current_database() AND state = 'idle in transaction'"
            connection.execute(f"SELECT pg_terminate_backend(pid, 20000) FROM pg_stat_activity WHERE {ours}")
        work(tx)

    with pytest.raises(StoreUnavailable):
        await store.write(ROOT, cut_off)
    await store.write(ROOT, work)


async def test_a_listener_hears_of_a_commit(store, url):
    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as connection:
        await connection.execute("LISTEN outlast_")
        await store.write(ROOT, lambda tx: tx.sessions.announce(ROOT))
        assert [note async for note in connection.notifies(timeout=20, stop_after=1)]
