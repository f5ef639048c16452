"""Server-sent events. An id is a position in the event log and a slot in what that entry turns into."""

import json
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Header, Query
from pydantic import JsonValue
from sse_starlette import EventSourceResponse, ServerSentEvent

from outlast.base.ids import now_ms
from outlast.clients.sdk import Outlast
from outlast.clients.server import shapes
from outlast.clients.server.context import NamedDirectory, Sdk
from outlast.contracts.transcript import AssistantMessage, JsonObject, NamedError, UserMessage
from outlast.services.live import Asked, News, PartRemoved, SessionChanged, SessionDeleted, TextAdded

_ID = r"^(\d{1,15}(\.\d)?)?$"
_HEARTBEAT_SECONDS = 10

LastId = Annotated[str, Header(pattern=_ID)]
Slot = tuple[str, JsonObject] | None

router = APIRouter(tags=["events"])


@router.get("/event")
async def events(
    outlast: Sdk, directory: NamedDirectory, last_event_id: LastId = "", html: Annotated[bool, Query()] = False
) -> EventSourceResponse:
    """With a directory, only the events of jobs that were started there. `html` adds rendered markdown."""
    return await _stream(outlast, last_event_id, directory, html=html, wrapped=False)


@router.get("/global/event")
async def global_events(outlast: Sdk, last_event_id: LastId = "") -> EventSourceResponse:
    return await _stream(outlast, last_event_id, None, html=False, wrapped=True)


async def _stream(
    outlast: Outlast, last_id: str, only: Path | None, *, html: bool, wrapped: bool
) -> EventSourceResponse:
    position, _, slot = (last_id or str(await outlast.live.position())).partition(".")
    seen = (int(position), int(slot or 9))

    def frame(
        kind: str, properties: JsonObject, directory: Path | None = None, name: str | None = None
    ) -> ServerSentEvent:
        event = {"id": f"evt_{name or now_ms()}", "type": kind, "properties": properties}
        body = {"directory": str(directory or "global"), "payload": event} if wrapped else event
        return ServerSentEvent(json.dumps(body), id=name, sep="\n")

    async def frames() -> AsyncIterator[ServerSentEvent]:
        yield frame("server.connected", {}, name=f"{seen[0]}.{seen[1]}")
        async for notices in outlast.live.notices(seen[0] - 1):
            for notice in notices:
                for number, item in enumerate(_slots(notice.change, html)):
                    if item and (notice.position, number) > seen and (only is None or notice.directory in (None, only)):
                        properties: JsonObject = {"sessionID": notice.session_id} | item[1]
                        yield frame(item[0], properties, notice.directory, f"{notice.position}.{number}")

    return EventSourceResponse(
        frames(), ping=_HEARTBEAT_SECONDS, ping_message_factory=lambda: frame("server.heartbeat", {})
    )


def _slots(change: News, html: bool) -> list[Slot]:
    match change:
        case SessionChanged():
            return _about_session(change)
        case SessionDeleted():
            return [("session.deleted", {"info": {"id": change.id}})]
        case UserMessage() | AssistantMessage():
            return [("message.updated", {"info": shapes.plain(change)})]
        case TextAdded(part, text):
            return [
                (
                    "message.part.delta",
                    {"messageID": part.message_id, "partID": part.id, "field": "text", "delta": text},
                )
            ]
        case PartRemoved():
            return [("message.part.removed", {"messageID": change.message_id, "partID": change.part_id})]
        case Asked():
            return [_about_request(change)]
        case _:
            return [("message.part.updated", {"part": shapes.part(change, html=html), "time": now_ms()})]


def _about_session(change: SessionChanged) -> list[Slot]:
    info, status = change.info, shapes.status(change.info)
    first: Slot = ("session.created" if change.is_new else "session.updated", {"info": shapes.session(info)})
    if not change.is_current:
        return [first]
    is_idle, name = status["type"] == "idle", "MessageAbortedError" if info.state == "aborted" else "UnknownError"
    return [
        first,
        ("todo.updated", {"todos": [shapes.plain(todo) for todo in info.todos]}) if info.todos else None,
        ("session.error", {"error": shapes.plain(NamedError.of(name, info.reason))})
        if is_idle and info.state != "done"
        else None,
        ("session.status", {"status": status}),
        ("session.idle", {}) if is_idle else None,
    ]


def _about_request(asked: Asked) -> Slot:
    request, decision = asked.request, asked.request.decision
    if decision is None:
        return f"{request.kind}.asked", shapes.request(asked)
    if request.kind != "question":
        reply = "reject" if decision.verdict in ("rejected", "withdrawn") else "once"
        return f"{request.kind}.replied", {"requestID": request.id, "reply": reply}
    answers: list[JsonValue] = [[answer] for answer in decision.answers]
    return "question.replied" if answers else "question.rejected", {"requestID": request.id, "answers": answers}
