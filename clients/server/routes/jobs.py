"""One job, as the web app shows it."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from outlast.base.hidden import visible
from outlast.base.terminal import plain
from outlast.base.text import clean
from outlast.clients.server.context import Limit, Offset, Sdk, TheCaller, TheJob
from outlast.clients.server.rendering import markdown, patches, transcripts
from outlast.clients.server.rendering.patches import FilePatch
from outlast.clients.server.rendering.transcripts import Turn
from outlast.contracts.transcript import Shape
from outlast.services import dossier, triage
from outlast.services.dossier import Dossier
from outlast.services.timeline import Timeline, timeline
from outlast.services.triage import JobTable, Section
from outlast.store.requests import Need, Question, Request, RequestKind
from outlast.store.sessions import NoSuchSession

router = APIRouter(prefix="/outlast/jobs/{session_id}", tags=["web app"])


class Ask(Shape):
    id: str
    session_id: str
    asker: str = Field(description="The title of its session")
    kind: RequestKind
    title: str
    detail: str = Field(description="Whole, unless it is given as `patch`")
    patch: list[FilePatch]
    needs: tuple[Need, ...]
    questions: tuple[Question, ...]


class JobView(Dossier):
    asks: list[Ask] = Field(description="The first of those that it and the sessions below it wait on")
    answer: str = Field(description="Its last words, once it has ended, as HTML that is safe to insert")
    workflow_url: str | None


class Transcript(Shape):
    turns: list[Turn]
    position: int = Field(description="The `since` with which to ask for what has changed")
    has_earlier: bool | None = Field(description="None if these are only the turns that have changed")


@router.get("")
async def job_view(caller: TheCaller, job: TheJob) -> JobView:
    found, requests, answer = await caller.store.read(dossier.read, job.id)
    asks, html = await asyncio.to_thread(lambda: ([_ask(*pair) for pair in requests], markdown.render(plain(answer))))
    return JobView(**dict(found), asks=asks, answer=html, workflow_url=job.workflow_url)


@router.get("/transcript")
async def transcript(
    outlast: Sdk,
    job: TheJob,
    limit: Limit = 40,
    before: str = "",
    since: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
) -> Transcript:
    """The last turns, or those `before` one. With `since`, those that have changed, unless they are too many."""
    changed = None if since is None else await outlast.live.changed(job.id, since)
    page = changed or await outlast.live.page(job.id, limit, clean(before))
    turns = await asyncio.to_thread(lambda: list(map(transcripts.turn, page.messages)))
    return Transcript(turns=turns, position=page.position, has_earlier=None if changed else page.has_earlier)


@router.get("/transcript/{message_id}")
async def turn(outlast: Sdk, job: TheJob, message_id: str) -> Turn:
    if message := await outlast.live.message(job.id, message_id):
        return await asyncio.to_thread(transcripts.turn, message)
    raise NoSuchSession(f"{job.id} has no message {message_id}.")


@router.get("/jobs")
async def jobs_below(
    caller: TheCaller,
    job: TheJob,
    group: Section | None = None,
    search: str = "",
    offset: Offset = 0,
    limit: Limit = 50,
) -> JobTable:
    """A playbook's jobs, or an agent's subagents. Those that need a person come first."""
    return await caller.store.read(triage.table, job.id, group, clean(search), offset, limit)


@router.get("/timeline")
async def lanes(caller: TheCaller, job: TheJob, offset: Offset = 0, limit: Limit = 30) -> Timeline:
    return await caller.store.read(timeline, job.id, offset, limit)


def _need(need: Need) -> Need:
    texts = need.model_dump(include={"pattern", "reason", "always"}, exclude_none=True)
    return need.model_copy(update={name: visible(text) for name, text in texts.items()})


def _ask(request: Request, asker: str) -> Ask:
    detail = request.uncut_detail
    patch = patches.files(detail) if detail.startswith("--- ") else []
    return Ask(
        id=request.id,
        session_id=request.session_id,
        asker=asker,
        kind=request.kind,
        title=visible(request.title),
        detail="" if patch else visible(detail),
        patch=patch,
        needs=tuple(map(_need, request.needs)),
        questions=request.questions,
    )
