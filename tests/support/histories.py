"""What a session's workflow has done, over all its runs."""

from collections import Counter

from outlast.workers import temporal


async def runs_of(lab, job):
    """The events of each, newest first."""
    client, run_id = await temporal.connect(lab.stack.state.address), None
    while run_id != "":
        events = (await client.get_workflow_handle(job.id, run_id=run_id).fetch_history()).events
        yield events
        run_id = events[0].workflow_execution_started_event_attributes.continued_execution_run_id


async def activities_of(lab, job):
    """How many there were, by name."""
    runs = [events async for events in runs_of(lab, job)]
    names = (event.activity_task_scheduled_event_attributes.activity_type.name for run in runs for event in run)
    return Counter(filter(None, names))
