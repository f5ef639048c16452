"""The ledger and the inbox against simple models of them, over seeded sequences of moves, on a real database."""

import tempfile
from contextlib import contextmanager, suppress

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, rule

from outlast.contracts.transcript import ModelRef, Todo
from outlast.contracts.workspace import Workspace
from outlast.jobs import control, endings, inputs
from outlast.store import Fenced, Transaction
from outlast.store.dialects import dialect_for
from outlast.store.inbox import Input
from outlast.store.schema import metadata
from outlast.store.session import Session

ROOT = "ses_root"
KEYS = st.sampled_from("abc")


class Crash(Exception):
    pass


class OnAStore(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self._folder = tempfile.TemporaryDirectory()
        self._dialect = dialect_for(f"sqlite:///{self._folder.name}/store.db")
        with self._dialect.migrating() as connection:
            metadata.create_all(connection)
        place, model = Workspace(directory="/w", root="/w", user_home="/h"), ModelRef.parse("a/b")
        with self.transaction() as tx:
            tx.sessions.add(Session(id=ROOT, root_id=ROOT, title="", agent="", model=model, workspace=place, created=1))

    def teardown(self):
        self._dialect.engine.dispose()
        self._folder.cleanup()

    @contextmanager
    def transaction(self):
        with self._dialect.writing(ROOT) as connection:
            yield (tx := Transaction(connection, self._dialect))
            tx.flush()


class Ledger(OnAStore):
    """Only the latest claim on an effect may write, and none once it is finished or fenced."""

    claims = Bundle("claims")

    def __init__(self):
        super().__init__()
        self.holder, self.issued, self.notes, self.finished = {}, dict.fromkeys("abc", 0), {}, set()
        with self.transaction() as tx:
            for key in "abc":
                tx.ledger.plan(key, ROOT, "tool")

    @rule(target=claims, key=KEYS, as_of=st.integers(0, 3))
    def claim(self, key, as_of):
        with self.transaction() as tx:
            if key not in self.finished and as_of < self.issued[key]:
                with pytest.raises(Fenced):
                    tx.ledger.find(key, as_of)
            elif (effect := tx.ledger.find(key, as_of)).state != "done":
                self.holder[key], self.issued[key] = tx.ledger.claim(effect, as_of), as_of
        return self.holder.get(key)

    @rule(claim=claims.filter(bool), words=st.text("xy", min_size=1, max_size=2), finishing=st.booleans())
    def write(self, claim, words, finishing):
        def attempt():
            with self.transaction() as tx:
                tx.ledger.finish(claim) if finishing else tx.ledger.record(claim, Todo(content=words), "sent")

        if self.holder.get(claim.key) != claim:
            with pytest.raises(Fenced):
                attempt()
            return
        attempt()
        self.notes[claim.key] = None if finishing else Todo(content=words)
        if finishing:
            self.finished.add(self.holder.pop(claim.key).key)

    @rule()
    def abort(self):
        with self.transaction() as tx:
            tx.ledger.fence(ROOT)
        self.holder.clear()

    @invariant()
    def what_is_open_has_the_last_note_that_was_accepted(self):
        with self.transaction() as tx:
            found = {effect.key: effect.recall(Todo) for effect in tx.ledger.open(ROOT)}
        assert found == {key: self.notes.get(key) for key in "abc" if key not in self.finished}


class Inbox(OnAStore):
    """Each acknowledged input is waiting or in the transcript, once; and each kind keeps its order."""

    def __init__(self):
        super().__init__()
        self.acknowledged = {}

    @rule(key=st.integers(0, 8).map(str), delivery=st.sampled_from(["steer", "follow_up"]), crash=st.booleans())
    def send(self, key, delivery, crash):
        with self.perhaps_cut_off(crash) as tx:
            begins_a_job = not tx.sessions.get(ROOT).active
            assert inputs.enqueue(tx, ROOT, Input(key=key, text=key, delivery=delivery)) == (
                key not in self.acknowledged
            )
        if not crash:
            self.acknowledged.setdefault(key, "steer" if begins_a_job else delivery)

    @rule(with_calls=st.booleans(), crash=st.booleans())
    def step(self, with_calls, crash):
        with self.perhaps_cut_off(crash) as tx:
            ready, waiting = inputs.ready(tx, ROOT), [item.delivery for item in tx.inbox.waiting(ROOT)]
            follow_ups = 0 if tx.sessions.get(ROOT).notes.reply_due else min(1, waiting.count("follow_up"))
            assert len(ready) == waiting.count("steer") + follow_ups
            inputs.admit(tx, ROOT, ready)
            tx.sessions.set_notes(ROOT, reply_due=with_calls)

    @rule()
    def abort(self):
        with self.transaction() as tx:
            control.stop(tx, ROOT)
            endings.end(tx, ROOT, "aborted")

    @invariant()
    def nothing_is_lost_repeated_or_overtaken(self):
        with self.transaction() as tx:
            found = [item.text for item in (*tx.transcripts.of(ROOT), *tx.inbox.waiting(ROOT))]
        assert sorted(found) == sorted(self.acknowledged)
        for kind in ("steer", "follow_up"):
            sent = [key for key, delivery in self.acknowledged.items() if delivery == kind]
            assert [key for key in found if key in sent] == sent

    @contextmanager
    def perhaps_cut_off(self, crash):
        with suppress(Crash), self.transaction() as tx:
            yield tx
            if crash:
                raise Crash


TestLedger, TestInbox = Ledger.TestCase, Inbox.TestCase
TestLedger.settings = TestInbox.settings = settings(max_examples=25, stateful_step_count=30)
