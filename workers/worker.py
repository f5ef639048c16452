"""The worker: the session workflow, its activities, and the chores beside them."""

import asyncio
import logging
import signal
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import Worker

from outlast import __version__
from outlast.activities import observing, setbacks
from outlast.activities.host import Host
from outlast.activities.model import provider
from outlast.activities.orphans import AttemptRegister
from outlast.activities.temporal import Activities
from outlast.base import garbage
from outlast.base.errors import OutlastError
from outlast.base.home import Home, own_tenant
from outlast.contracts.session import task_queue
from outlast.jobs import placement
from outlast.store import Fenced, Store
from outlast.store.errors import StoreDamaged, StoreUnavailable
from outlast.workers import notifier, reconciler, search_attributes, telemetry, temporal
from outlast.workers.audit import Audit
from outlast.workers.forgetting import ForgettingWorker
from outlast.workers.logs import log_to_stderr
from outlast.workers.membership import Member, WorkerOptions
from outlast.workers.schedules import Timekeeper
from outlast.workers.stack import doorbell, renewing
from outlast.workflows.firing import FiringWorkflow
from outlast.workflows.session import SessionWorkflow

Chore = tuple[float, Callable[[], Awaitable[object]]]
"""What to do, after how many seconds between two rounds."""

_EMBEDDED = WorkerOptions(name="", drain_seconds=0)

logger = logging.getLogger(__name__)


def preload() -> None:
    """Pay for the slow imports before polling, or before forking."""
    provider.warm_up()
    garbage.settle()


async def serve(
    home: Home, address: str | None, on_ready: Callable[[], None] = lambda: None, options: WorkerOptions = _EMBEDDED
) -> None:
    """Run until SIGTERM or SIGINT. Commands go on under their keepers, and jobs wait for the next worker."""
    log_to_stderr(observing.about.get)
    stopping = asyncio.Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signal_number, stopping.set)
    client, store = await temporal.connect(address), await Store.open(home.database_url, own_tenant())
    store.wake = partial(temporal.wake, client, store.tenant)
    host = Host(home, store.guarded(partial(placement.keep_to, options.name)) if options.name else store, options.name)
    register, member = AttemptRegister(home.folder("attempts")), Member(home, store, options)
    activities = Activities(host, store, register, searchable=await search_attributes.register(client))
    timekeeper = Timekeeper(home, store, client, options.name, lambda: not options.name or member.takes_jobs)
    chores = [*_chores(host, store, client, member), (0, timekeeper.look), (5, timekeeper.audit)]

    async with AsyncExitStack() as running:
        if options is _EMBEDDED:
            chores.append((5, partial(renewing.renew_if_upgraded, home, store)))
        if telemetry.is_wanted("TRACES"):
            running.callback(telemetry.export_traces(observing.chosen_ids.get))
        if telemetry.is_wanted("METRICS"):
            running.callback(telemetry.export_metrics())
            chores.append((5, partial(_count_waiting, store)))
        if options.health_port is not None:
            running.callback((await asyncio.start_server(member.answer_probe, "127.0.0.1", options.health_port)).close)
        running.push_async_callback(host.stop_helpers, idle_for=0)
        running.push_async_callback(activities.underway.stop)
        with suppress(OutlastError):  # Before anyone looks at a job, or approves a call a second time.
            await setbacks.check_all(host)
        running.callback(timekeeper.stop)
        for chore in chores:
            running.callback(asyncio.create_task(_keep_doing(chore)).cancel)
        for worker in _workers(client, activities, timekeeper, store.tenant, options):
            await running.enter_async_context(worker)
        await register.fail_orphans(client)
        on_ready()
        await stopping.wait()
        member.is_open = False


def _chores(host: Host, store: Store, client: Client, member: Member) -> list[Chore]:
    rung = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(doorbell.SIGNAL, rung.set)
    chores: list[Chore] = [
        (0, partial(reconciler.wake_overdue, store, client, rung)),
        (3, partial(reconciler.check_workflows, host, client)),
        (5, Audit(host, client).look),
        (1, partial(notifier.deliver, host)),
        (60, host.stop_helpers),
    ]
    return [*chores, (1, member.report), (2, member.rescue), (5, member.clear_out)] if host.name else chores


def _workers(
    client: Client, activities: Activities, timekeeper: Timekeeper, tenant: str, options: WorkerOptions
) -> list[Worker]:
    """In a team, any worker runs any workflow, and a session's steps go to the host that has its workspace."""
    steps: list[Callable[..., Any]] = [
        activities.call_model,
        activities.run_script,
        activities.run_tool,
        activities.conclude,
    ]
    # Without a build id, the SDK makes one by reading every loaded module, which slows each recovery.
    worker = partial(
        ForgettingWorker, client, build_id=__version__, max_heartbeat_throttle_interval=timedelta(seconds=1)
    )
    shared = worker(
        task_queue=task_queue(tenant),
        workflows=[SessionWorkflow, FiringWorkflow],
        activities=[activities.sync, timekeeper.fire, *([] if options.name else steps)],
        max_concurrent_activities=_EMBEDDED.max_activities,
        # How long a workflow task waits for the worker that has the run in memory, which may be dead.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
    )
    if not options.name:
        return [shared]
    own = worker(
        task_queue=task_queue(tenant, options.name),
        activities=steps,
        max_concurrent_activities=options.max_activities,
        graceful_shutdown_timeout=timedelta(seconds=options.drain_seconds),
    )
    return [shared, own]


async def _count_waiting(store: Store) -> None:
    observing.WAITING.set(len(await store.read(lambda tx: tx.requests.pending())))


async def _keep_doing(chore: Chore) -> None:
    seconds, work = chore
    while True:
        try:
            await work()
        except (RPCError, StoreUnavailable, StoreDamaged, Fenced) as error:
            logger.warning("A chore must wait: %s", error)
        except Exception:
            logger.exception("A chore failed")
        await asyncio.sleep(seconds)
