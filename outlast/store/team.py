"""What only a team needs: its hosts, the files of jobs that may move, and a tenant's tokens and spending."""

import hashlib
import secrets

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from outlast.contracts.record import Record
from outlast.store.dialects import Dialect
from outlast.store.schema import account, carried, hosts, tokens

_WITH_LIMIT = 1
_ACCOUNT = select(func.sum(account.c.spent).label("spent"), func.max(account.c.spending_limit).label("spending_limit"))
_FREE_ROW = select(account.c.id).where(account.c.id != _WITH_LIMIT).limit(1).with_for_update(skip_locked=True)
_SPEND = (
    update(account)
    .where(account.c.id == _FREE_ROW.correlate(None).scalar_subquery())
    .values(spent=account.c.spent + bindparam("cost"))
)


class HostRecord(Record):
    name: str
    capacity: int
    version: str
    seen: int
    open: bool
    """False while it drains."""


class CarriedFile(Record):
    path: str
    """From the workspace's root."""
    version: str
    content: bytes


class Account(Record):
    spent: float
    spending_limit: float | None


class Team:
    def __init__(self, connection: Connection, dialect: Dialect) -> None:
        self._connection = connection
        self._dialect = dialect

    def hosts(self) -> list[HostRecord]:
        return [HostRecord(**row._mapping) for row in self._connection.execute(select(hosts).order_by(hosts.c.name))]

    def report(self, host: HostRecord) -> None:
        if not self._connection.execute(
            update(hosts).where(hosts.c.name == host.name).values(host.model_dump())
        ).rowcount:
            self._dialect.add_for_all(self._connection, hosts, host.model_dump())

    def carry(self, root_id: str, file: CarriedFile) -> None:
        self._connection.execute(delete(carried).where(carried.c.root_id == root_id, carried.c.path == file.path))
        self._connection.execute(insert(carried), {"root_id": root_id, **file.model_dump()})

    def carried(self, root_id: str) -> list[CarriedFile]:
        rows = self._connection.execute(select(carried).where(carried.c.root_id == root_id))
        return [CarriedFile(**row._mapping) for row in rows]

    def account(self) -> Account:
        return Account(**self._connection.execute(_ACCOUNT).one()._mapping)

    def spend(self, cost: float) -> None:
        """Into a row that no other transaction holds. There are as many as have ever spent at the same moment."""
        if not self._connection.execute(_SPEND, {"cost": cost}).rowcount:
            self._connection.execute(insert(account), {"id": _WITH_LIMIT + 1 + secrets.randbits(30), "spent": cost})

    def limit_spending(self, limit: float | None) -> None:
        self._connection.execute(update(account).where(account.c.id == _WITH_LIMIT).values(spending_limit=limit))

    def issue_token(self, tenant: str) -> str:
        """Only its hash is kept."""
        token = f"ot_{secrets.token_urlsafe(32)}"
        self._connection.execute(insert(tokens), {"hash": _hashed(token), "tenant": tenant})
        return token

    def revoke_tokens(self, tenant: str) -> int:
        return self._connection.execute(delete(tokens).where(tokens.c.tenant == tenant)).rowcount

    def tenant_of(self, token: str) -> str | None:
        tenant: str | None = self._connection.scalar(select(tokens.c.tenant).where(tokens.c.hash == _hashed(token)))
        return tenant

    def tenants(self) -> list[str]:
        return sorted(set(self._connection.scalars(select(tokens.c.tenant))))


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
