"""The only statements that remove what a session has stored."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, select

from outlast.store.schema import carried, events, footprints, inbox, ledger, messages, parts, requests, sessions


class Removal:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def effect_owners(self) -> dict[str, str]:
        """The session of each effect that may have a folder."""
        query = select(ledger.c.key, ledger.c.session_id).where(ledger.c.kind != "model")
        return {row.key: row.session_id for row in self._connection.execute(query)}

    def drop_working_data(self, root_id: str) -> None:
        """What following and undoing need. The transcript stays."""
        for table in (events, footprints):
            self._connection.execute(delete(table).where(table.c.root_id == root_id))

    def drop_tree(self, root_id: str, session_ids: Collection[str]) -> None:
        self.drop_working_data(root_id)
        theirs = select(messages.c.id).where(messages.c.session_id.in_(session_ids))
        self._connection.execute(delete(parts).where(parts.c.message_id.in_(theirs)))
        for table in (messages, inbox, ledger):
            self._connection.execute(delete(table).where(table.c.session_id.in_(session_ids)))
        for table in (requests, carried, sessions):
            self._connection.execute(delete(table).where(table.c.root_id == root_id))
