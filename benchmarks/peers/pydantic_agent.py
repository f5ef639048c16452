"""A pydantic-ai agent with two tools.

Its arguments: the model's URL, Temporal's address or a database, and a job's id. With prompts after those, the job is a
workflow that starts a child for each, four at a time.
"""

import asyncio
import subprocess
import sys
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.usage import UsageLimits

URL, ENGINE, JOB, *PROMPTS = sys.argv[1:]
BATCHES = [PROMPTS[at : at + 4] for at in range(0, len(PROMPTS), 4)]
ON_DBOS = ENGINE.startswith("sqlite")


async def read(path: str) -> str:
    return Path(path).read_text()


async def bash(command: str) -> str:
    process = await asyncio.create_subprocess_shell(command, stdout=subprocess.PIPE)
    return (await process.communicate())[0].decode()


def agent_with(durability, tools):
    model = OpenAIChatModel("model", provider=OpenAIProvider(base_url=URL, api_key="none"))
    return Agent(model, name="peer", tools=tools, capabilities=[durability])


async def work(prompt="go"):
    return (await agent.run(prompt, usage_limits=UsageLimits(request_limit=None))).output


if ON_DBOS:
    from dbos import DBOS, SetWorkflowID
    from pydantic_ai.durable_exec.dbos import DBOSDurability

    DBOS(config={"name": "peer", "system_database_url": ENGINE})
    agent, job = agent_with(DBOSDurability(), [DBOS.step()(read), DBOS.step()(bash)]), DBOS.workflow()(work)

    @DBOS.workflow()
    async def many():
        for batch in BATCHES:
            for child in [await DBOS.start_workflow_async(job, prompt) for prompt in batch]:
                await child.get_result()

    async def main():
        DBOS.launch()  # This recovers the job, if it was cut off.
        if await DBOS.get_workflow_status_async(JOB):
            await (await DBOS.retrieve_workflow_async(JOB)).get_result()
        else:
            with SetWorkflowID(JOB):
                await (many if PROMPTS else job)()

else:
    from pydantic_ai.durable_exec.temporal import PydanticAIPlugin, PydanticAIWorkflow, TemporalDurability
    from temporalio import workflow
    from temporalio.client import Client
    from temporalio.common import WorkflowIDConflictPolicy
    from temporalio.worker import UnsandboxedWorkflowRunner, Worker

    agent = agent_with(TemporalDurability(), [read, bash])

    @workflow.defn
    class Job(PydanticAIWorkflow):
        __pydantic_ai_agents__ = (agent,)

        @workflow.run
        async def run(self, prompt: str) -> str:
            for batch in BATCHES if prompt == "go" else ():
                await asyncio.gather(*(workflow.execute_child_workflow(Job.run, one) for one in batch))
            return "" if PROMPTS and prompt == "go" else await work(prompt)

    async def main():
        client = await Client.connect(ENGINE, plugins=[PydanticAIPlugin()])
        async with Worker(client, task_queue=JOB, workflows=[Job], workflow_runner=UnsandboxedWorkflowRunner()):
            go_on = WorkflowIDConflictPolicy.USE_EXISTING
            await client.execute_workflow(Job.run, "go", id=JOB, task_queue=JOB, id_conflict_policy=go_on)


asyncio.run(main())
