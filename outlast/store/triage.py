"""The few facts by which sessions are sorted into lists. The database picks them out, so no record is parsed."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Text, case, cast, exists, false, func, literal_column, select, true

from outlast.contracts.reasons import Why
from outlast.store.schema import footprints, sessions

_LAST = "-1"
"""In a path into JSON, the last item of a list."""


class Listed(NamedTuple):
    id: str
    state: str
    created: int
    updated: int
    title: str
    project: str
    """A folder, or a repository's URL."""
    has_changes: bool
    """Of a job that is done: some are on record for the folder that it works in now, or a branch waits to be merged."""
    is_archived: bool


class Names(NamedTuple):
    """What a search looks at. One that a session lacks is empty."""

    id: str
    parent_id: str
    title: str
    folder: str
    branch: str
    pull_url: str


class Triage:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def roots(self) -> list[Listed]:
        return self._select(sessions.c.parent_id.is_(None))

    def children(self, parent_id: str) -> list[Listed]:
        return self._select(sessions.c.parent_id == parent_id)

    def child_count(self, parent_id: str) -> int:
        return self._connection.scalar(select(func.count()).where(sessions.c.parent_id == parent_id)) or 0

    def with_pulls(self) -> list[Listed]:
        """Inside a JSON string the quotes would be escaped, so no title can match."""
        return self._select(sessions.c.identity.like('%"pull":{%'))

    def names(self, root_id: str | None = None) -> list[Names]:
        """Of one tree, or of all. `folder` and `pull_url` are as in `Session`."""
        part = self._identity
        columns = (
            (sessions.c.parent_id,),
            (part("title"),),
            (part("origin", "url"), part("worktree", "origin", "directory"), part("workspace", "directory")),
            (part("worktree", "branch"),),
            (part("worktree", "pull", "url"), part("merged", _LAST, "worktree", "pull", "url")),
        )
        query = select(sessions.c.id, *(func.coalesce(*choices, "") for choices in columns))
        rows = self._connection.execute(query.where(sessions.c.root_id == root_id) if root_id else query)
        return list(map(Names._make, rows))

    def _select(self, condition: ColumnElement[bool]) -> list[Listed]:
        folder = self._identity("workspace", "root")
        project = func.coalesce(self._identity("origin", "url"), self._identity("workspace", "copy_of"), folder, "")
        changed = exists().where(footprints.c.root_id == sessions.c.root_id, footprints.c.workspace == folder)
        left_below = sessions.c.standing.like(f'%"code":"{Why.NOT_MERGED}"%') & ~sessions.c.identity.like(
            '%"merged":[{%'
        )
        has_branch = func.coalesce(self._identity("worktree", "base"), "") != ""  # Snapshots may be off.
        query = select(
            *sessions.c["id", "state", "created", "updated"],
            func.coalesce(self._identity("title"), ""),
            project,
            case(((sessions.c.state == "done") & (changed | left_below | has_branch), true()), else_=false()),
            sessions.c.standing.like('%"is_archived":true%'),
        )
        return list(map(Listed._make, self._connection.execute(query.where(condition))))

    def _identity(self, *path: str) -> ColumnElement[str]:
        column = sessions.c.identity
        if self._connection.dialect.name == "sqlite":  # One damaged record must not hide the others.
            place = "".join("[#-1]" if name == _LAST else f".{name}" for name in path)
            return cast(case((func.json_valid(column), func.json_extract(column, f"${place}"))), Text)
        return literal_column(f"(sessions.identity::json #>> '{{{','.join(path)}}}')", Text)
