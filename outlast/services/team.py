"""Hosts and tenants."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from outlast.contracts.transcript import Shape
from outlast.jobs import placement
from outlast.services.caller import Caller
from outlast.store import Store, Transaction
from outlast.store.team import Account


class HostInfo(Shape):
    name: str
    state: Literal["up", "draining", "silent"]
    jobs: int
    capacity: int
    version: str
    seen: int


class TeamDesk:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._store = caller.store

    async def hosts(self) -> list[HostInfo]:
        def read(tx: Transaction) -> list[HostInfo]:
            jobs = tx.sessions.jobs_by_host()
            return [
                HostInfo(
                    **host.model_dump(exclude={"open"}),
                    state="silent" if not placement.is_alive(host) else "up" if host.open else "draining",
                    jobs=jobs.get(host.name, 0),
                )
                for host in tx.team.hosts()
            ]

        return await self._store.read(read)

    def confine(self) -> None:
        """For a tenant's requests to a shared server."""
        self._caller.is_guest = True

    async def tenant_of(self, token: str) -> str | None:
        return await self._store.read(lambda tx: tx.team.tenant_of(token))

    async def issue_token(self, tenant: str) -> str:
        async with self._store_of(tenant):
            return await self._store.write("tokens", lambda tx: tx.team.issue_token(tenant))

    async def revoke_tokens(self, tenant: str) -> int:
        self._caller.refuse_agents()
        return await self._store.write("tokens", lambda tx: tx.team.revoke_tokens(tenant))

    async def limit_spending(self, tenant: str, dollars: float | None) -> None:
        async with self._store_of(tenant) as store:
            await store.write("account", lambda tx: tx.team.limit_spending(dollars))

    async def accounts(self) -> dict[str, Account]:
        found = {}
        for tenant in await self._store.read(lambda tx: tx.team.tenants()):
            async with self._store_of(tenant) as store:
                found[tenant] = await store.read(lambda tx: tx.team.account())
        return found

    @asynccontextmanager
    async def _store_of(self, tenant: str) -> AsyncIterator[Store]:
        """Its schema is made on first use."""
        self._caller.refuse_agents()
        store = await Store.open(self._caller.home.database_url, tenant or "?")
        try:
            yield store
        finally:
            store.close()
