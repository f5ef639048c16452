"""The worker: the session workflow, its activities, and the chores beside them."""

import asyncio
import logging
import signal
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial

from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import Worker

from outlast import temporal
from outlast.activities.host import Host
from outlast.activities.model import provider
from outlast.activities.orphans import AttemptRegister
from outlast.activities.temporal import Activities
from outlast.contracts.session import TASK_QUEUE
from outlast.home import Home
from outlast.store import Store
from outlast.store.store import StoreUnavailable
from outlast.workers import notifier, reconciler, search_attributes
from outlast.workflows.sandbox import workflow_runner
from outlast.workflows.session import SessionWorkflow

_CONCURRENT_ACTIVITIES = 500

logger = logging.getLogger(__name__)


def preload() -> None:
    """Pay for the slow imports before polling, or before forking."""
    provider.warm_up()


async def serve(home: Home, address: str, on_ready: Callable[[], None] = lambda: None) -> None:
    """Run until SIGTERM or SIGINT. Commands go on under their keepers, and jobs wait for the next worker."""
    stopping = asyncio.Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signal_number, stopping.set)
    client = await temporal.connect(address)
    host = Host(home, await Store.open(home.database_url))
    host.store.wake = partial(temporal.wake, client)
    register = AttemptRegister(home.folder("attempts"))
    activities = Activities(host, register, searchable=await search_attributes.register(client))
    async with _worker(client, activities), asyncio.TaskGroup() as tasks:
        await register.fail_orphans(client)
        chores = [
            tasks.create_task(_every(1, partial(reconciler.wake_overdue, host, client))),
            tasks.create_task(_every(3, partial(reconciler.check_workflows, host, client))),
            tasks.create_task(_every(1, partial(notifier.deliver, host))),
            tasks.create_task(_every(60, host.stop_helpers)),
        ]
        on_ready()
        await stopping.wait()
        for chore in chores:
            chore.cancel()
    await host.stop_helpers(idle_for=0)


def _worker(client: Client, activities: Activities) -> Worker:
    return Worker(
        client,
        task_queue=TASK_QUEUE,
        workflows=[SessionWorkflow],
        workflow_runner=workflow_runner(),
        activities=[activities.sync, activities.call_model, activities.run_tool, activities.conclude],
        max_concurrent_activities=_CONCURRENT_ACTIVITIES,
        max_heartbeat_throttle_interval=timedelta(seconds=1),
        # How long a workflow task waits for the worker that has the run in memory, which may be dead.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
    )


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except (RPCError, StoreUnavailable) as error:
            logger.warning("A chore must wait: %s", error)
        except Exception:
            logger.exception("A chore failed")
        await asyncio.sleep(seconds)
