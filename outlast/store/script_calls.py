"""What a playbook has called, by name. With the transcript, this is all that it needs to go on."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, Select, insert, select, update

from outlast.store.batches import among
from outlast.store.schema import script_calls


@dataclass(frozen=True)
class ScriptCall:
    name: str
    """Made from its function, its arguments, and which repeat of those it is."""
    run: str
    """The last in which it was under way."""
    part_id: str | None = None
    """Its latest try."""
    turn: int | None = None
    """Results are handed to the script in this order. None until it has had this one."""
    reading: str | None = None
    """For a look at the clock, which has no part."""
    spot: str | None = None
    """Where the script last made it. None if its playbook's first calls had none."""
    strand: str | None = None
    """The item or branch that first made it."""


class ScriptCalls:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def find(self, session_id: str, names: Collection[str]) -> list[ScriptCall]:
        query, batches = _of(session_id), among(script_calls.c.name, names)
        return [ScriptCall(*row) for named in batches for row in self._connection.execute(query.where(named))]

    def made(self, session_id: str) -> list[ScriptCall]:
        """All but the readings."""
        query = _of(session_id).where(script_calls.c.part_id.is_not(None))
        return [ScriptCall(*row) for row in self._connection.execute(query)]

    def put(self, session_id: str, call: ScriptCall) -> None:
        same = (script_calls.c.session_id == session_id, script_calls.c.name == call.name)
        if not self._connection.execute(update(script_calls).where(*same).values(asdict(call))).rowcount:
            self._connection.execute(insert(script_calls), {"session_id": session_id, **asdict(call)})


def _of(session_id: str) -> Select[*tuple[Any, ...]]:
    columns = (script_calls.c[name] for name in ScriptCall.__dataclass_fields__)
    return select(*columns).where(script_calls.c.session_id == session_id)
