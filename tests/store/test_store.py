"""One suite, on both databases."""

import asyncio
import sqlite3
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import Engine, event, text

from outlast.base.errors import ConfigError, OutlastError, UsageError
from outlast.base.text import clean
from outlast.jobs import inputs
from outlast.store import Fenced, Store, batches
from outlast.store.dialects import dialect_for
from outlast.store.inbox import Input
from outlast.store.schema import metadata
from outlast.store.script_calls import ScriptCall
from outlast.store.store import StoreUnavailable
from tests.store.sessions import ROOT, add
from tests.support.stack import run_forked

COUNTER = """
import asyncio, sys
from outlast.store import Store
def add_one(tx):
    tx.sessions.set_notes("ses_root", step=tx.sessions.get("ses_root").notes.step + 1)
    tx.sessions.announce("ses_root")
async def main():
    store = await Store.open(sys.argv[1])
    for _ in range(int(sys.argv[2])):
        await store.write("ses_root", add_one)
asyncio.run(main())
"""


async def say(store, words):
    await store.write(ROOT, inputs.say, ROOT, Input(key="", text=words))


async def test_the_migrations_build_the_schema_that_the_code_uses(store, url):
    with dialect_for(url).reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


async def test_a_newer_schema_is_refused(store, url):
    with dialect_for(url).migrating() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(OutlastError, match="Upgrade outlast"):
        await Store.open(url)


async def test_eight_processes_migrate_and_write_at_once(url):
    async def eight(writes):
        command = (sys.executable, "-P", "-c", COUNTER, url, str(writes))
        runs = await asyncio.gather(*(run_forked(*command, env={}) for _ in range(8)))
        assert [(ran.code, ran.err) for ran in runs] == [(0, "")] * 8

    await eight(0)
    store = await Store.open(url)
    await add(store, ROOT)
    await eight(20)
    assert (await store.read(lambda tx: tx.sessions.get(ROOT))).notes.step == 160
    store.close()


@pytest.mark.parametrize(
    "words", ["한글 😀 '; DROP TABLE parts; --", clean("a\0b\ud800"), "long " * 100_000, "\\u0000"], ids=len
)
async def test_text_comes_back_as_it_went_in(store, words):
    await say(store, words)
    await store.write(ROOT, lambda tx: tx.sessions.set_identity(ROOT, title=words))
    messages, session = await store.read(lambda tx: (tx.transcripts.of(ROOT), tx.sessions.get(ROOT)))
    assert (messages[0].text, session.title) == (words, words)


async def test_a_transaction_that_fails_changes_nothing(store):
    def half(tx):
        inputs.say(tx, ROOT, Input(key="", text="lost"))
        raise UsageError("no")

    before = await store.read(lambda tx: tx.events.position())
    with pytest.raises(UsageError):
        await store.write(ROOT, half)
    assert await store.read(lambda tx: (tx.transcripts.of(ROOT), tx.events.position())) == ([], before)


async def test_a_later_claim_fences_an_earlier_one(store):
    await store.write(ROOT, lambda tx: tx.ledger.plan("k", ROOT, "tool"))
    first = await store.write(ROOT, lambda tx: tx.ledger.claim(tx.ledger.find("k", 10), 10))
    second = await store.write(ROOT, lambda tx: tx.ledger.claim(tx.ledger.find("k", 20), 20))
    for stale in (lambda tx: tx.ledger.finish(first), lambda tx: tx.ledger.find("k", 15)):
        with pytest.raises(Fenced):
            await store.write(ROOT, stale)
    await store.write(ROOT, lambda tx: tx.ledger.finish(second))
    with pytest.raises(Fenced):
        await store.write(ROOT, lambda tx: tx.ledger.record(second, None, "claimed"))
    assert await store.read(lambda tx: (tx.ledger.find("k").state, tx.ledger.open(ROOT))) == ("done", [])


async def test_the_inbox_takes_a_key_once_even_after_it_was_admitted(store):
    async def enqueue(key):
        return await store.write(ROOT, inputs.enqueue, ROOT, Input(key=key, text=key))

    assert sorted(await asyncio.gather(*[enqueue("b") for _ in range(5)])) == [False] * 4 + [True]
    assert await enqueue("a")
    await store.write(ROOT, lambda tx: inputs.admit(tx, ROOT, inputs.ready(tx, ROOT)))
    assert not await enqueue("b")
    assert [message.text for message in await store.read(lambda tx: tx.transcripts.of(ROOT))] == ["b", "a"]


@pytest.mark.parametrize("of_all_trees", [False, True])
async def test_a_follower_misses_no_event_while_many_write(store, of_all_trees):
    def append(tx, name, number):
        tx.events.append(name if of_all_trees else ROOT, "part", str(number))

    async def after(position):
        if of_all_trees:
            return await store.read_log(lambda tx: tx.events.everywhere_after(position, 500))
        return await store.read(lambda tx: tx.events.after(ROOT, position, 500))

    names, start = [f"ses_{number}" for number in range(6)], await store.read_log(lambda tx: tx.events.position())
    writing = asyncio.gather(*(store.write(name, append, name, number) for number, name in enumerate(names * 20)))
    seen = []
    while len(seen) < 120:
        was_over = writing.done()
        new = await after(seen[-1].seq if seen else start)
        assert new or not was_over
        seen += new
    await writing
    assert sorted(int(event.ref) for event in seen) == list(range(120))


async def test_deltas_go_when_their_part_is_complete_and_their_numbers_are_not_reused(store):
    await say(store, "x")
    (part,) = (await store.read(lambda tx: tx.transcripts.of(ROOT)))[0].parts
    await store.write(ROOT, lambda tx: (tx.transcripts.stream(part, "a"), tx.transcripts.stream(part, "b")))
    streamed, position = await store.read(lambda tx: (tx.events.streamed(part.id), tx.events.position()))
    await store.write(ROOT, lambda tx: tx.transcripts.replace_part(part))
    left, later = await store.read(lambda tx: (tx.events.streamed(part.id), tx.events.after(ROOT, position, 9)))
    assert (streamed, left, [event.type for event in later]) == ("ab", "", ["part"])


async def test_sessions_are_found_by_prefix_and_by_tree(store):
    for session_id, parent_id in (("ses_a1", ROOT), ("ses_a2", ROOT), ("ses_b", "ses_a1")):
        await add(store, session_id, parent_id)
    below, above = await store.read(lambda tx: (tx.sessions.subtree("ses_a1"), tx.sessions.lineage("ses_b")))
    assert [session.id for session in below + above] == ["ses_a1", "ses_b", "ses_b", "ses_a1", ROOT]
    assert (await store.read(lambda tx: tx.sessions.lookup("b"))).id == "ses_b"
    for prefix, words in (("a", "2 session ids"), ("%", "No session"), ("", "No session")):
        with pytest.raises(UsageError, match=words):
            await store.read(lambda tx, prefix=prefix: tx.sessions.lookup(prefix))


@pytest.fixture
def few_values(monkeypatch):
    """SQLite refuses a statement with more than 30."""

    def limit(connection, _):
        if isinstance(connection, sqlite3.Connection):
            connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 30)

    monkeypatch.setattr(batches, "_MOST_VALUES", 20)
    event.listen(Engine, "connect", limit)
    yield
    event.remove(Engine, "connect", limit)


async def test_a_tree_may_be_wider_than_a_statement_has_room_for(few_values, store):
    names = [f"ses_{number:02}" for number in range(45)]
    parents = dict.fromkeys(names, ROOT) | {"ses_x": names[-1], "ses_y": names[0]}
    for session_id, parent_id in (*parents.items(), ("ses_other", None)):
        await add(store, session_id, parent_id)
    await store.write(ROOT, lambda tx: [tx.script_calls.put(ROOT, ScriptCall(name, "run")) for name in names])
    tree, calls = await store.read(lambda tx: (tx.sessions.subtree(ROOT), tx.script_calls.find(ROOT, names * 2)))
    assert [session.id for session in tree] == [ROOT, *parents] and sorted(call.name for call in calls) == names

    for session_id in ("ses_x", "ses_other"):
        await store.write(session_id, inputs.say, session_id, Input(key="", text="Said"))
    await store.write(ROOT, lambda tx: tx.removal.drop_tree(ROOT))
    left, calls = await store.read(lambda tx: (tx.sessions.all(), tx.script_calls.find(ROOT, names)))
    said = await store.read(lambda tx: [len(tx.transcripts.of(name)) for name in ("ses_x", "ses_other")])
    assert ([session.id for session in left], calls, said) == (["ses_other"], [], [0, 1])


async def test_an_outage_is_reported_without_the_password_and_passes(postgres_server):
    store = await Store.open(postgres_server.new_database().replace("postgres@", "postgres:hunter2@"))
    await add(store, ROOT)
    postgres_server.crash()
    try:
        with pytest.raises(StoreUnavailable) as outage:
            await say(store, "lost")
    finally:
        postgres_server.start()
    await say(store, "kept")
    assert "hunter2" not in str(outage.value)
    assert [message.text for message in await store.read(lambda tx: tx.transcripts.of(ROOT))] == ["kept"]
    store.close()


@pytest.mark.parametrize("address", ["mysql://host/db", "not a url"])
async def test_another_kind_of_address_is_refused(address):
    with pytest.raises(ConfigError, match="OUTLAST_DATABASE_URL must look like"):
        await Store.open(address)
