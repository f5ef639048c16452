"""The only statements that remove what a session has stored."""

from pathlib import Path

from sqlalchemy import Connection, Table, delete, select

from outlast.store.footprints import Footprint, Footprints
from outlast.store.schema import (
    carried,
    events,
    footprints,
    inbox,
    ledger,
    messages,
    parts,
    requests,
    script_calls,
    sessions,
)


class Removal:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def effect_owners(self) -> dict[str, str]:
        """The session of each effect that may have a folder."""
        query = select(ledger.c.key, ledger.c.session_id).where(ledger.c.kind != "model")
        return {row.key: row.session_id for row in self._connection.execute(query)}

    def drop_working_data(self, root_id: str) -> None:
        """What following and undoing need. The transcript stays, and a mark that the record of changes is gone."""
        recorded = Footprints(self._connection)
        steps = [footprint.step for footprint in recorded.of_tree(root_id)]
        self._drop_rows(root_id, events, footprints)
        # With no workspace, it keeps no snapshots alive. With no changes there is nothing to mark, so its step is 0.
        mark = Footprint(
            key=f"collected:{root_id}",
            session_id=root_id,
            root_id=root_id,
            workspace=Path(),
            step=max(steps, default=0),
            title="",
            problem="`outlast gc` has removed it.",
            is_collected=True,
        )
        recorded.put(mark)

    def drop_tree(self, root_id: str) -> None:
        session_ids = select(sessions.c.id).where(sessions.c.root_id == root_id)
        theirs = select(messages.c.id).where(messages.c.session_id.in_(session_ids))
        self._connection.execute(delete(parts).where(parts.c.message_id.in_(theirs)))
        for table in (messages, inbox, ledger, script_calls):
            self._connection.execute(delete(table).where(table.c.session_id.in_(session_ids)))
        self._drop_rows(root_id, events, footprints, requests, carried, sessions)

    def _drop_rows(self, root_id: str, *tables: Table) -> None:
        for table in tables:
            self._connection.execute(delete(table).where(table.c.root_id == root_id))
