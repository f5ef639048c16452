"""The loop's steps as Temporal activities."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from temporalio import activity
from temporalio.exceptions import ApplicationError

from outlast.activities import observing, signals
from outlast.activities.calls.run import run_tool
from outlast.activities.ending.conclude import conclude
from outlast.activities.host import Host
from outlast.activities.model.call import call_model
from outlast.activities.orphans import AttemptRegister
from outlast.activities.playbooks.step import run_script
from outlast.activities.steps import Ref, Result, give_up, take
from outlast.activities.underway import Underway, was_given_up_on
from outlast.base import faults
from outlast.contracts.session import Briefing, Delivery
from outlast.contracts.steps import CallRef, Conclusion, Done, Reply, StepRef, Wait
from outlast.store import Fenced, Store
from outlast.store.errors import StoreDamaged
from outlast.store.sessions import NoSuchSession
from outlast.store.store import StoreUnavailable

_HEARTBEAT_SECONDS = 2
_ATTEMPTS_AT_A_FAULT = 3

logger = logging.getLogger(__name__)


class Activities:
    def __init__(self, host: Host, store: Store, register: AttemptRegister, *, searchable: bool) -> None:
        self._host = host
        self._store = store
        """Unguarded: any host may store any session's signals."""
        self._register = register
        self._searchable = searchable
        self.underway = Underway()

    @activity.defn
    async def sync(self, delivery: Delivery) -> Briefing:
        async with self._alive():
            try:
                briefing = await self._store.write(delivery.session, signals.sync, delivery, self._searchable)
            except NoSuchSession as error:
                raise _unknown(error) from None
            except StoreDamaged as error:
                with suppress(StoreDamaged, Fenced):
                    await give_up(self._host, delivery.session, error)
                raise _retryable(error) from None
            if delivery.signals:
                faults.reach("signals.stored")
            return briefing

    @activity.defn
    async def call_model(self, ref: StepRef) -> Reply | Wait:
        return await self._attempt(call_model, ref)

    @activity.defn
    async def run_script(self, ref: StepRef) -> Reply | Wait:
        return await self._attempt(run_script, ref)

    @activity.defn
    async def run_tool(self, ref: CallRef) -> Done | Wait:
        return await self._attempt(run_tool, ref)

    @activity.defn
    async def conclude(self, ref: StepRef) -> Conclusion | Wait:
        async with self._alive():  # Its push holds no claim, so it must not outlive its cancellation.
            return await self._take(conclude, ref)

    async def _attempt(self, step: Callable[[Host, Ref, int], Awaitable[Result]], ref: Ref) -> Result | Wait:
        async with self._alive():
            return await self.underway.join_or_start(ref, lambda: self._take(step, ref))

    async def _take(self, step: Callable[[Host, Ref, int], Awaitable[Result]], ref: Ref) -> Result | Wait:
        info = activity.info()
        # The server's clock orders attempts, so one that stalled before its claim cannot take over from a later one.
        as_of = round(info.started_time.timestamp() * 1000)
        observing.about.set((ref.session, ""))
        try:
            return await take(step, self._host, ref, as_of)
        except (Fenced, StoreUnavailable) as error:
            logger.warning("%s of %s gives way: %r", info.activity_type, ref.session, error)
            raise _retryable(error) from None
        except Exception as error:
            if not await self._store.read(lambda tx: tx.wreckage.root_of(ref.session)):
                raise _unknown(error) from None
            logger.exception("%s of %s failed", info.activity_type, ref.session)
            if info.attempt < _ATTEMPTS_AT_A_FAULT or was_given_up_on():
                raise _retryable(error) from None
            return await give_up(self._host, ref.session, error)

    @asynccontextmanager
    async def _alive(self) -> AsyncIterator[None]:
        beating = asyncio.create_task(_beat())
        try:
            with self._register.running(activity.info().task_token):
                yield
        finally:
            beating.cancel()


async def _beat() -> None:
    while True:
        await asyncio.sleep(_HEARTBEAT_SECONDS)
        activity.heartbeat()


def _unknown(error: Exception) -> ApplicationError:
    """A workflow ends if the store lacks its session."""
    return ApplicationError(f"{error} `outlast run` starts one.", type=NoSuchSession.__name__, non_retryable=True)


def _retryable(error: Exception) -> ApplicationError:
    """Only the kind of error goes into the workflow's history: its text could be large, or private."""
    return ApplicationError("See the worker's log.", type=type(error).__name__)
