"""What jobs ask of people, and what people have allowed for good."""

from typing import Literal

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from outlast.contracts.settings import Rule
from outlast.contracts.transcript import Shape
from outlast.store.events import Events
from outlast.store.prepared import Prepared
from outlast.store.schema import grants, requests
from outlast.store.unknown_fields import keeping_unknown

RequestKind = Literal["permission", "question", "unknown"]

_ABOUT = Prepared(select(requests.c.data).where(requests.c.effect_key == bindparam("effect")).order_by(requests.c.seq))
_PENDING_IN = Prepared(
    select(requests.c.data).where(requests.c.pending, requests.c.root_id == bindparam("root")).order_by(requests.c.seq)
)
_GRANTS = Prepared(
    select(grants.c.permission, grants.c.pattern).where(grants.c.project == bindparam("root")).order_by(grants.c.seq)
)


class Need(Shape):
    """One thing that a call may not do unasked."""

    permission: str
    pattern: str
    reason: str
    always: str | None = None
    """What an approval for good would allow."""


class Option(Shape):
    label: str
    description: str = ""


class Question(Shape):
    question: str
    header: str = ""
    options: tuple[Option, ...] = ()
    multiple: bool = False


class Decision(Shape):
    verdict: Literal["approved", "rejected", "answered", "continue", "rerun", "withdrawn"]
    message: str = ""
    answers: tuple[str, ...] = ()


class Request(Shape):
    id: str
    session_id: str
    root_id: str
    effect_key: str
    kind: RequestKind
    title: str
    detail: str = ""
    whole_detail: str | None = None
    """If the one above is cut short."""
    created: int
    needs: tuple[Need, ...] = ()
    questions: tuple[Question, ...] = ()
    decision: Decision | None = None

    @property
    def uncut_detail(self) -> str:
        return self.whole_detail or self.detail


class Requests:
    def __init__(self, connection: Connection, events: Events) -> None:
        self._connection = connection
        self._events = events

    def add(self, request: Request) -> None:
        row = {"id": request.id, "root_id": request.root_id, "effect_key": request.effect_key, "pending": True}
        self._connection.execute(insert(requests), {**row, "data": request.to_json()})
        self._events.append(request.root_id, "request", request.id)

    def decide(self, request: Request, decision: Decision) -> None:
        stored = self._connection.scalar(select(requests.c.data).where(requests.c.id == request.id))
        data = keeping_unknown(stored, request.model_copy(update={"decision": decision}), exclude_none=True)
        self._connection.execute(update(requests).where(requests.c.id == request.id).values(pending=False, data=data))
        self._events.append(request.root_id, "request", request.id)

    def starting_with(self, prefix: str) -> list[Request]:
        return self._select(requests.c.id.startswith(prefix, autoescape=True))

    def get(self, request_id: str) -> Request:
        (request,) = self._select(requests.c.id == request_id)
        return request

    def about(self, effect_key: str) -> list[Request]:
        return [Request.model_validate_json(data) for data in _ABOUT.column(self._connection, effect=effect_key)]

    def pending(self, root_id: str | None = None) -> list[Request]:
        if not root_id:
            return self._select(requests.c.pending)
        return [Request.model_validate_json(data) for data in _PENDING_IN.column(self._connection, root=root_id)]

    def grants(self, project: str) -> list[Rule]:
        rows = _GRANTS.rows(self._connection, root=project)
        return [Rule(permission=name, pattern=pattern, action="allow", origin="approved") for name, pattern in rows]

    def grant(self, project: str, permission: str, pattern: str) -> None:
        self._connection.execute(insert(grants), {"project": project, "permission": permission, "pattern": pattern})

    def forget_grants(self, project: str) -> None:
        self._connection.execute(delete(grants).where(grants.c.project == project))

    def _select(self, *conditions: ColumnElement[bool]) -> list[Request]:
        query = select(requests.c.data).where(*conditions).order_by(requests.c.seq)
        return [Request.model_validate_json(data) for data in self._connection.scalars(query)]
