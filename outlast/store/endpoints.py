"""What is known of the models' endpoints, for all jobs to share. Each is under a digest: no address or key is kept."""

from sqlalchemy import Connection, bindparam, select, update

from outlast.contracts.record import Record
from outlast.store.dialects import Dialect
from outlast.store.prepared import Prepared
from outlast.store.schema import endpoints

_ROW = select(endpoints.c.data).where(endpoints.c.name == bindparam("endpoint"))
_GET = Prepared(_ROW)
_LOCK, _LOCK_IF_FREE = Prepared(_ROW.with_for_update()), Prepared(_ROW.with_for_update(skip_locked=True))


class Pause(Record):
    """An outage that a step is sitting out."""

    leader: str
    """That step's key in the ledger."""
    until: int
    since: int
    """From when on a reply to anyone shows that the outage is over, or that it was only the leader's."""
    answered: int = 0
    cause: str
    is_of_key: bool
    """Another key may still work."""
    queued: int = 0


class Endpoints:
    def __init__(self, connection: Connection, dialect: Dialect) -> None:
        self._connection = connection
        self._dialect = dialect

    def has(self, name: str) -> bool:
        return bool(_GET.rows(self._connection, endpoint=name))

    def add(self, name: str) -> None:
        if not self.has(name):
            self._dialect.add_for_all(self._connection, endpoints, {"name": name})

    def pause(self, name: str, *, to_change: bool = False) -> Pause | None:
        """`to_change`: other jobs' transactions wait for this one."""
        if to_change:
            self.add(name)
        data = (_LOCK if to_change else _GET).value(self._connection, endpoint=name)
        return Pause.model_validate_json(data) if data else None

    def note_answer(self, name: str, now: int) -> None:
        """It waits for nobody. If another job is changing the row, the next reply is noted instead."""
        pause = self.pause(name)
        if pause and pause.answered < pause.since and (data := _LOCK_IF_FREE.value(self._connection, endpoint=name)):
            self.set_pause(name, Pause.model_validate_json(data).model_copy(update={"answered": now}))

    def set_pause(self, name: str, pause: Pause) -> None:
        self._connection.execute(update(endpoints).where(endpoints.c.name == name).values(data=pause.model_dump_json()))
