"""What a worker has replayed only to answer a query is not what it goes on from."""

import uuid

import pytest
from temporalio import workflow

from outlast.workers import forgetting, temporal


@workflow.defn
class Remembered:
    def __init__(self):
        self._copy = uuid.uuid4().hex

    @workflow.run
    async def run(self):
        await workflow.wait_condition(lambda: False)

    @workflow.signal
    def poke(self):
        pass

    @workflow.query
    def copy(self):
        """Which one in the worker's memory answers."""
        return self._copy


@pytest.mark.parametrize(("seconds", "is_kept"), [(3600, False), (-3600, True)], ids=["recent task", "old task"])
async def test_a_run_is_forgotten_after_a_query_unless_its_last_task_is_known_to_be_over(
    lab, monkeypatch, seconds, is_kept
):
    monkeypatch.setattr(forgetting, "_TASK_IS_OVER_SECONDS", seconds)
    client, name = await temporal.connect(lab.stack.state.address), uuid.uuid4().hex

    def new_worker():
        return forgetting.ForgettingWorker(client, task_queue=name, workflows=[Remembered])

    async def is_remembered():
        return await handle.query("copy") == await handle.query("copy")

    handle = await client.start_workflow(Remembered.run, id=name, task_queue=name)
    try:
        async with new_worker():
            assert await is_remembered()
        async with new_worker():
            assert await is_remembered() == is_kept
            await handle.signal("poke")
            assert await is_remembered()
    finally:
        await handle.terminate()
