"""Approvals and questions."""

from typing import Literal

from fastapi import APIRouter
from pydantic import AliasChoices, Field

from outlast.clients.server import shapes
from outlast.clients.server.context import Body, Sdk
from outlast.contracts.transcript import JsonObject

router = APIRouter(tags=["requests"])


class Reply(Body):
    reply: Literal["once", "always", "reject"] = Field(validation_alias=AliasChoices("reply", "response"))
    message: str = ""


class Answers(Body):
    answers: list[list[str]]


@router.get("/permission")
async def permissions(outlast: Sdk) -> list[JsonObject]:
    return [shapes.request(asked) for asked in await outlast.live.requests() if asked.request.kind == "permission"]


@router.get("/question")
async def questions(outlast: Sdk) -> list[JsonObject]:
    return [shapes.request(asked) for asked in await outlast.live.requests() if asked.request.kind == "question"]


@router.post("/permission/{request_id}/reply")
@router.post("/session/{session_id}/permissions/{request_id}")
async def reply(outlast: Sdk, request_id: str, body: Reply) -> bool:
    if body.reply == "reject":
        await outlast.reject(request_id, body.message)
    else:
        await outlast.approve(request_id, always=body.reply == "always")
    return True


@router.post("/question/{request_id}/reply")
async def answer(outlast: Sdk, request_id: str, body: Answers) -> bool:
    await outlast.answer(request_id, *map(", ".join, body.answers))
    return True


@router.post("/question/{request_id}/reject")
async def decline(outlast: Sdk, request_id: str) -> bool:
    await outlast.reject(request_id)
    return True
