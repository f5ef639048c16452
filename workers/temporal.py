"""The connection to Temporal, and the one thing that both clients and workers ask of it."""

import logging
import os

from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.envconfig import ClientConfig, ClientConnectConfig
from temporalio.service import RPCError

from outlast.contracts.display import summarised
from outlast.contracts.session import RPC_TIMEOUT, WAKE, WORKFLOW, task_queue
from outlast.store.session import Session

logger = logging.getLogger(__name__)


async def connect(address: str | None) -> Client:
    """With no address, by TEMPORAL_ADDRESS and its siblings."""
    options: ClientConnectConfig = {"target_host": address} if address else ClientConfig.load_client_connect_config()
    return await Client.connect(**options, data_converter=pydantic_data_converter, identity=f"outlast-{os.getpid()}")


async def wake(
    client: Client,
    tenant: str,
    session: Session,
    if_running: WorkflowIDConflictPolicy = WorkflowIDConflictPolicy.USE_EXISTING,
) -> None:
    """Signal the session's workflow, starting it if need be. The store has the wake on record, so this may fail."""
    if session.direct:
        return
    try:
        await client.start_workflow(
            WORKFLOW,
            id=session.id,
            task_queue=task_queue(tenant),
            id_conflict_policy=if_running,
            start_signal=WAKE,
            static_summary=summarised(session.title),
            rpc_timeout=RPC_TIMEOUT,
        )
    except RPCError as error:
        logger.info("Could not wake %s now; the reconciler will: %s", session.id, error)
