"""Prompts and slash commands. Dropping the connection leaves the job running."""

from contextlib import aclosing
from pathlib import Path

from fastapi import APIRouter

from outlast.clients.sdk import Job, Outlast, OutlastError, SessionInfo, UsageError
from outlast.clients.server import shapes
from outlast.clients.server.context import Body, Environment, Sdk, TheJob
from outlast.contracts.transcript import JsonObject, ModelRef
from outlast.contracts.workspace import Workspace
from outlast.services.uploads import as_files

router = APIRouter(prefix="/session/{session_id}", tags=["prompts"])


class InputPart(Body):
    type: str
    text: str = ""
    url: str = ""
    name: str = ""
    ignored: bool = False


class Prompt(Body):
    parts: tuple[InputPart, ...] = ()
    message_id: str | None = None
    """The same one twice counts once."""
    agent: str | None = None
    model: ModelRef | str | None = None
    variant: str | None = None
    no_reply: bool = False
    tools: dict[str, bool] | None = None
    command: str | None = None
    arguments: str = ""


@router.post("/message")
@router.post("/command")
async def prompt(outlast: Sdk, job: TheJob, environment: Environment, body: Prompt) -> JsonObject:
    """Answers with the last reply once the job has ended or is suspended. A prompt to a busy session steers it."""
    await prompt_async(outlast, job, environment, body)
    async with aclosing(job.follow()) as updates:
        async for update in updates:
            if isinstance(update, SessionInfo) and update.id == job.id and shapes.status(update)["type"] == "idle":
                break
    return await _last_reply(outlast, job)


@router.post("/prompt_async", status_code=204)
async def prompt_async(outlast: Sdk, job: TheJob, environment: Environment, body: Prompt) -> None:
    if body.no_reply or body.tools:
        raise UsageError("noReply and tools are not supported. To withhold a tool, deny it when creating the session.")
    texts = [part.text for part in body.parts if part.type == "text" and not part.ignored]
    texts += [f"Give this to the subagent {part.name}." for part in body.parts if part.type == "agent"]
    model = body.model and str(body.model) + (f"#{body.variant}" if body.variant not in (None, "default") else "")
    info = await job.info()
    workspace = None if info.repo or info.host else Workspace.at(Path(info.directory), Path.home())
    with as_files([part.url for part in body.parts if part.type == "file"], workspace) as files:
        await outlast.run(
            body.arguments if body.command else "\n\n".join(texts),
            command=body.command,
            session=job.id,
            agent=body.agent,
            model=model or None,
            files=files,
            steer=True,
            id=body.message_id,
            environment=environment,
        )


async def _last_reply(outlast: Outlast, job: Job) -> JsonObject:
    last = next(iter((await outlast.live.page(job.id, 1)).messages), None)
    if last is None or last.info.role != "assistant":
        raise OutlastError(f"The job stopped before any reply. {(await job.info()).reason}")
    return shapes.message(last)
