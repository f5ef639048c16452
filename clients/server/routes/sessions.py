"""Sessions and their messages."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from outlast.base.text import clean
from outlast.clients.sdk import FileDiff, Job, Message, Outlast
from outlast.clients.server import shapes
from outlast.clients.server.context import Body, Directory, Environment, NamedDirectory, Sdk, TheCaller, TheJob
from outlast.contracts.settings import Rule
from outlast.contracts.transcript import JsonObject, Todo
from outlast.services import undoing
from outlast.store.sessions import NoSuchSession

Limit = Annotated[int | None, Query(ge=0, le=10**6)]

router = APIRouter(prefix="/session", tags=["sessions"])


class SessionRule(Body):
    permission: str
    pattern: str = "*"
    action: Literal["allow", "ask", "deny"]


class NewSession(Body):
    title: str | None = None
    permission: tuple[SessionRule, ...] = ()
    """Those that deny bind the session and its subagents. No rule here widens an agent's own."""


class AtMessage(Body):
    message_id: str | None = None


@router.get("")
async def list_sessions(
    outlast: Sdk, directory: NamedDirectory, roots: bool = False, search: str = "", limit: Limit = None
) -> list[JsonObject]:
    """The latest first."""
    found = [
        info
        for info in await outlast.sessions()
        if (not directory or info.directory == str(directory))
        and not (roots and info.parent_id)
        and search.lower() in info.title.lower()
    ]
    return list(map(shapes.session, sorted(found, key=lambda info: -info.time.updated)[: limit or None]))


@router.post("")
async def create(
    outlast: Sdk, directory: Directory, environment: Environment, body: NewSession | None = None
) -> JsonObject:
    body = body or NewSession()
    denied = (rule for rule in body.permission if rule.action == "deny")
    denials = [
        Rule(permission=clean(r.permission), pattern=clean(r.pattern), action="deny", origin="the session")
        for r in denied
    ]
    return await get(await outlast.job(await outlast.live.create(directory, environment, body.title, denials)))


@router.get("/status")
async def statuses(outlast: Sdk) -> dict[str, JsonObject]:
    return {info.id: shapes.status(info) for info in await outlast.sessions(latest=0) if not info.has_ended}


@router.get("/{session_id}")
async def get(job: TheJob) -> JsonObject:
    return shapes.session(await job.info())


@router.patch("/{session_id}")
async def rename(outlast: Sdk, job: TheJob, body: NewSession) -> JsonObject:
    if body.title:
        await outlast.live.rename(job.id, body.title)
    return await get(job)


@router.delete("/{session_id}")
async def delete(job: TheJob) -> bool:
    await job.delete()
    return True


@router.get("/{session_id}/children")
async def children(outlast: Sdk, job: TheJob) -> list[JsonObject]:
    return [shapes.session(info) for info in await outlast.live.tree(job.id) if info.parent_id == job.id]


@router.get("/{session_id}/todo")
async def todos(job: TheJob) -> tuple[Todo, ...]:
    return (await job.info()).todos


@router.get("/{session_id}/diff")
async def diff(job: TheJob) -> list[FileDiff]:
    return await job.diff()


@router.get("/{session_id}/diff/gaps")
async def diff_gaps(job: TheJob) -> list[str]:
    """What the diff cannot show."""
    return await job.diff_gaps()


@router.get("/{session_id}/message")
async def messages(
    outlast: Sdk, job: TheJob, response: Response, limit: Limit = None, before: str = "", html: bool = False
) -> list[JsonObject]:
    """`x-outlast-position` is the event id to follow on from, and `x-next-cursor` the `before` of the page before."""
    page = await outlast.live.page(job.id, limit or None, clean(before))
    response.headers["x-outlast-position"] = str(page.position)
    if page.has_earlier:
        response.headers["x-next-cursor"] = page.messages[0].info.id
    return [shapes.message(message, html=html) for message in page.messages]


@router.get("/{session_id}/message/{message_id}")
async def message(outlast: Sdk, job: TheJob, message_id: str) -> JsonObject:
    return shapes.message(await _message(outlast, job, message_id))


@router.post("/{session_id}/fork")
async def fork(outlast: Sdk, job: TheJob, body: AtMessage | None = None) -> JsonObject:
    """With a message, only the steps before it are copied."""
    step = (await _message(outlast, job, body.message_id)).info.step - 1 if body and body.message_id else None
    return await get(await job.fork(step=step))


@router.post("/{session_id}/revert")
async def revert(outlast: Sdk, job: TheJob, body: AtMessage | None = None) -> JsonObject:
    """Takes back the changes from this message on, or with none, those of the last prompt."""
    step = (await _message(outlast, job, body.message_id)).info.step if body and body.message_id else None
    restored = await job.undo(step=step)
    return await get(job) | {"restored": [restored.model_dump(mode="json", by_alias=True)]}


@router.post("/{session_id}/unrevert")
async def unrevert(caller: TheCaller, job: TheJob) -> JsonObject:
    restored = await undoing.redo_all(caller, job.id)
    return await get(job) | {"restored": [item.model_dump(mode="json", by_alias=True) for item in restored]}


@router.post("/{session_id}/abort")
async def abort(job: TheJob) -> bool:
    await job.abort()
    return True


@router.post("/{session_id}/summarize")
async def summarize(job: TheJob) -> bool:
    await job.compact()
    return True


async def _message(outlast: Outlast, job: Job, message_id: str) -> Message:
    if found := await outlast.live.message(job.id, message_id):
        return found
    raise NoSuchSession(f"{job.id} has no message {message_id}.")
