"""One attempt at one effect, for as long as it holds the claim."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from outlast.store import Claim, Fenced, Store, Transaction
from outlast.store.store import StoreUnavailable

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_PULSE_SECONDS = 0.15
_GATHERING_SECONDS = 0.02

logger = logging.getLogger(__name__)


class _RollCall:
    """Checks the claims of all running attempts with one query, however many there are."""

    def __init__(self) -> None:
        self._keys: set[str] = set()
        self._next: asyncio.Task[dict[str, int] | None] | None = None

    async def has_lost(self, store: Store, claim: Claim) -> bool:
        self._keys.add(claim.key)
        self._next = self._next or asyncio.create_task(self._call(store))
        tokens = await asyncio.shield(self._next)
        return tokens is not None and tokens.get(claim.key) != claim.token

    async def _call(self, store: Store) -> dict[str, int] | None:
        await asyncio.sleep(_GATHERING_SECONDS)
        keys, self._keys, self._next = self._keys, set(), None
        with suppress(StoreUnavailable):
            return await store.read(lambda tx: tx.ledger.tokens(keys))
        return None


_rolls: WeakKeyDictionary[Store, _RollCall] = WeakKeyDictionary()


class Attempt:
    def __init__(self, store: Store, session_id: str, claim: Claim) -> None:
        self.claim = claim
        self._store = store
        self._session_id = session_id
        self._deferred: list[Callable[[Transaction], None]] = []

    def defer(self, work: Callable[[Transaction], None]) -> None:
        """It joins this attempt's next transaction, which saves a sync."""
        self._deferred.append(work)

    async def write(
        self,
        work: Callable[Concatenate[Transaction, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """A transaction that raises `Fenced` if the claim is lost. It sits out an outage: a result is not dropped."""

        deferred, self._deferred = self._deferred, []

        def fenced(tx: Transaction) -> Result:
            tx.ledger.check(self.claim)
            for earlier in deferred:
                earlier(tx)
            return work(tx, *args, **kwargs)

        # They name the commit's fault points.
        fenced.__module__, fenced.__qualname__ = work.__module__, work.__qualname__
        while True:
            try:
                return await self._store.write(self._session_id, fenced)
            except StoreUnavailable as error:
                logger.warning("Holding a result of %s: %s", self._session_id, error)
                await asyncio.sleep(1)

    async def watch(
        self, work: Coroutine[Any, Any, Result], pulse: Callable[[], Awaitable[None]] | None = None
    ) -> Result:
        """Run `work`, and give it up as soon as the claim is lost. That is how an abort reaches a running attempt."""
        task = asyncio.create_task(work)
        try:
            while not (await asyncio.wait([task], timeout=_PULSE_SECONDS))[0]:
                if await _rolls.setdefault(self._store, _RollCall()).has_lost(self._store, self.claim):
                    raise Fenced(self.claim.key)
                if pulse:
                    await pulse()
            return task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
