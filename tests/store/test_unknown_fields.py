"""A worker keeps the fields that a newer outlast has stored, and shows them to nobody."""

import json

import pytest
from sqlalchemy import select, update

from outlast.clients.demo.scripted import Raw
from outlast.contracts.transcript import ModelRef, Todo
from outlast.contracts.workspace import Workspace
from outlast.store import schema
from outlast.store.dialects import dialect_for
from outlast.store.session import Notes, Session
from outlast.store.session_rows import PARTS
from outlast.store.unknown_fields import keeping_unknown
from tests.support.scripts import Held, attempts, bash, call, gated
from tests.support.waiting import until

NEW = "fromTheFuture"
COLUMNS = [
    *(schema.sessions.c[part] for part in PARTS),
    *(schema.metadata.tables[name].c.data for name in ("messages", "parts", "inbox", "requests")),
    schema.footprints.c.data,
    schema.ledger.c.note,
]
# These hold any JSON, and are no records.
FREE = ("input", "metadata", "files", "native", "began", "inner_heads", "heads")


def records_in(value, path=()):
    if isinstance(value, dict):
        yield path, value
    for key, item in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ()):
        if key not in (*FREE, "reason"):  # A reason is replaced whole.
            yield from records_in(item, (*path, key))


class NewerOutlast:
    """Adds a field to every record of a session, at every depth. Its value says where it was put."""

    def __init__(self, dialect):
        self._dialect, self.marks = dialect, {}

    def rows(self, session_id):
        with self._dialect.reading() as connection:
            for column in COLUMNS:
                (key,) = column.table.primary_key
                query = select(key, column).where(column.is_not(None), self._belongs(column.table, session_id))
                for row_id, text in connection.execute(query).all():
                    yield column, row_id, json.loads(text)

    def mark(self, session_id):
        with self._dialect.writing(session_id) as connection:
            for column, row_id, data in list(self.rows(session_id)):
                for path, record in list(records_in(data)):
                    place = (column.table.name, column.name, row_id, *path)
                    record[NEW] = self.marks[place] = [repr(place), None]
                (key,) = column.table.primary_key
                connection.execute(update(column.table).where(key == row_id).values({column: json.dumps(data)}))

    def check(self, session_id):
        """Each marked record that is still there has its mark. Returns their tables."""
        found = {
            (column.table.name, column.name, row_id, *path): record.get(NEW)
            for column, row_id, data in self.rows(session_id)
            for path, record in records_in(data)
        }
        assert found == {place: self.marks.get(place) for place in found}
        return {place[0] for place, mark in found.items() if mark}

    @staticmethod
    def _belongs(table, session_id):
        if table is schema.parts:
            own = select(schema.messages.c.id).where(schema.messages.c.session_id == session_id)
            return table.c.message_id.in_(own)
        return table.c.get("root_id", table.c.get("session_id")) == session_id


@pytest.fixture
def newer(lab):
    dialect = dialect_for(lab.stack.environment.get("OUTLAST_DATABASE_URL", f"sqlite:///{lab.stack.home}/outlast.db"))
    yield NewerOutlast(dialect)
    dialect.engine.dispose()


async def test_a_job_goes_on_and_keeps_them(lab, newer):
    lab.configure(permission={"bash": {"mkdir *": "ask"}})
    fails, answers = Held(Raw(["{}"], 500)), Held("Done.")
    lab.script(
        call("todowrite", todos=[{"content": "first"}]),
        call("write", filePath="f", content="text"),
        bash(f"echo >began; {gated()}"),
        bash("mkdir approved"),
        attempts(fails, answers),
    )
    job = await lab.start()
    await lab.appears("began")
    await job.follow_up("And then this.")
    newer.mark(job.id)
    lab.write("go")

    request = await lab.request(job)
    assert "inbox" in newer.check(job.id)
    newer.mark(job.id)
    assert NEW not in (await lab.request(job)).to_json()
    await lab.outlast.approve(request.id)

    await until(lambda: fails.asked, "the model call")
    newer.check(job.id)
    newer.mark(job.id)
    fails.release()
    await until(lambda: answers.asked, "its second try")
    assert "ledger" in newer.check(job.id)
    answers.release()

    await lab.finish(job)
    await job.undo(step=1)
    assert lab.read("f") is None
    assert newer.check(job.id) == {"sessions", "messages", "parts", "requests", "footprints"}
    assert NEW not in (await job.export()).to_json() + json.dumps(lab.model.requests[-1].body)


async def test_a_fork_keeps_those_of_the_transcript_and_the_secrets(lab, newer):
    def stored(job, *tables):
        return [data for column, _, data in newer.rows(job.id) if column.table in tables]

    def marks(job):
        rows = stored(job, schema.messages, schema.parts)
        return sorted(record[NEW][0] for data in rows for _, record in records_in(data))

    def secrets_file(job):
        identity, *_ = stored(job, schema.sessions)
        return lab.stack.home / "secrets" / f"{identity['configuration']['secrets_id']}.json"

    job = await lab.run(bash("true"))
    newer.mark(job.id)
    secrets = json.loads(secrets_file(job).read_text()) | {NEW: 1}
    secrets_file(job).write_text(json.dumps(secrets))

    fork = await job.fork()
    assert marks(fork) == marks(job) != []
    assert secrets_file(fork) != secrets_file(job) and json.loads(secrets_file(fork).read_text()) == secrets


def test_they_follow_their_record_and_pass_to_no_other(tmp_path):
    session = Session(
        id="ses_1",
        root_id="ses_1",
        title="t",
        agent="build",
        model=ModelRef.parse("a/old"),
        workspace=Workspace.at(tmp_path, tmp_path),
        created=1,
        notes=Notes(todos=(Todo(content="dropped"), Todo(content="kept"))),
        denials=({"permission": "edit", "action": "deny"}, {"permission": "bash", "action": "deny"}),
    )
    stored = json.loads(session.model_dump_json())
    for number, record in enumerate([stored["model"], *stored["notes"]["todos"], *stored["denials"]]):
        record[NEW] = number

    todos = (Todo(content="kept", status="completed"), Todo(content="added"))
    changes = {"model": ModelRef.parse("a/new"), "notes": Notes(todos=todos), "denials": session.denials[1:]}
    written = json.loads(keeping_unknown(json.dumps(stored), session.model_copy(update=changes)))
    records = [written["model"], *written["notes"]["todos"], *written["denials"]]
    assert [record.get(NEW) for record in records] == [None, 2, None, 4]
