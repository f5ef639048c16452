"""outlast as an editor's agent. Closing the editor leaves a job running, and loading its session finds it again."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from acp import PROTOCOL_VERSION, Client, RequestError, schema

from outlast import __version__
from outlast.clients.acp.updates import Translator, fenced, text
from outlast.clients.sdk import Job, Outlast, OutlastError, PartUpdate, PendingRequest, SessionInfo, UsageError
from outlast.config.syntax import jsonc
from outlast.services.following import is_finished
from outlast.services.uploads import as_files

_OWN_CONFIGURATION = "OPENCODE_CONFIG_CONTENT"
_CHOICES = {"allow_once": "Allow", "allow_always": "Always allow", "reject_once": "Reject"}


@dataclass
class _Opened:
    environment: dict[str, str]
    commands: list[str]
    agent: str | None = None
    told: set[str] = field(default_factory=set)


class EditorAgent:
    def __init__(self, outlast: Outlast, *, trust: bool) -> None:
        self._outlast = outlast
        self._trust = trust
        self._opened: dict[str, _Opened] = {}

    def on_connect(self, conn: Client) -> None:
        self._editor = conn

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        abilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
            mcp_capabilities=schema.McpCapabilities(http=True),
        )
        who = schema.Implementation(name="outlast", version=__version__)
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION, agent_capabilities=abilities, agent_info=who
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        with _explained():
            session_id = await self._outlast.live.create(cwd, os.environ)
            return schema.NewSessionResponse(
                session_id=session_id, modes=await self._open(session_id, cwd, mcp_servers)
            )

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _explained():
            job, translator = await self._outlast.job(session_id), Translator(session_id, with_prompts=True)
            for message in await job.messages():
                for update in (
                    item for part in message.parts for item in translator.of(PartUpdate(part, message.info))
                ):
                    await self._editor.session_update(session_id, update)
            return schema.LoadSessionResponse(modes=await self._open(session_id, cwd, mcp_servers))

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        self._opened[session_id].agent = mode_id

    async def cancel(self, session_id: str, **_: Any) -> None:
        await (await self._outlast.job(session_id)).abort()

    async def prompt(self, session_id: str, prompt: Sequence[Any], **_: Any) -> schema.PromptResponse:
        with _explained():
            job = await self._outlast.job(session_id)
            await self._submit(job, prompt)
            info = await self._follow(job)
            if info.state == "failed":
                raise OutlastError(info.reason)
            if info.state == "suspended":
                await self._say(job, f"\n\nSuspended: {info.reason} A message resumes it.")
            return schema.PromptResponse(stop_reason="cancelled" if info.state == "aborted" else "end_turn")

    async def _open(self, session_id: str, cwd: str, servers: Sequence[Any] | None) -> schema.SessionModeState:
        environment = dict(os.environ)
        if servers:
            own = jsonc.parse(environment.get(_OWN_CONFIGURATION) or "{}", _OWN_CONFIGURATION, lambda _: None)
            own["mcp"] = own.get("mcp", {}) | {server.name: _mcp_section(server) for server in servers}
            environment[_OWN_CONFIGURATION] = json.dumps(own)
        project = await self._outlast.project(cwd, environment)
        self._opened[session_id] = _Opened(environment, [command.name for command in project.commands])
        leads = (agent for agent in project.agents() if agent.mode != "subagent" and not agent.hidden)
        modes = [schema.SessionMode(id=agent.name, name=agent.name, description=agent.description) for agent in leads]
        return schema.SessionModeState(current_mode_id=project.settings.default_agent, available_modes=modes)

    async def _submit(self, job: Job, blocks: Sequence[Any]) -> None:
        opened, words = self._opened[job.id], "\n\n".join(filter(None, map(_words, blocks)))
        if question := next((request for request in await job.pending() if request.kind == "question"), None):
            return await self._outlast.answer(question.id, words)
        name, _, arguments = words.partition(" ")
        command = name[1:] if name[:1] == "/" and name[1:] in opened.commands else None
        images = [f"data:{block.mime_type};base64,{block.data}" for block in blocks if block.type == "image"]
        with as_files(images, None) as files:
            await self._outlast.run(
                arguments if command else words,
                command=command,
                session=job.id,
                agent=opened.agent,
                files=files,
                steer=True,
                trust=self._trust,
                environment=opened.environment,
            )
        return None

    async def _follow(self, job: Job) -> SessionInfo:
        """Until the turn is the person's again."""
        translator, told = Translator(job.id, with_prompts=False), self._opened[job.id].told
        async with aclosing(job.follow()) as updates:
            async for update in updates:
                if isinstance(update, PartUpdate) and is_finished(update.part):
                    if update.part.id in told:  # In an earlier turn of the same job.
                        continue
                    told.add(update.part.id)
                for item in translator.of(update):
                    await self._editor.session_update(job.id, item)
                is_own = isinstance(update, SessionInfo) and update.id == job.id and update.state != "running"
                if is_own and not await self._settle(job):
                    break
        return await job.info()

    async def _settle(self, job: Job) -> bool:
        """True if the job can go on within this turn."""
        for request in await job.pending():
            if request.kind == "permission":
                await self._ask(job, request)
            else:
                lines = (f"{item.question} {' / '.join(o.label for o in item.options)}" for item in request.questions)
                await self._say(
                    job, "\n\n".join(["", *lines]) or f"\n\n{request.detail}\n\n`outlast resolve {request.id}`"
                )
                return False
        info = await job.info()
        return info.state == "running" or bool(info.pending)

    async def _ask(self, job: Job, request: PendingRequest) -> None:
        lasting = any(need.always for need in request.needs)
        options = [
            schema.PermissionOption.model_validate({"optionId": kind, "name": name, "kind": kind})
            for kind, name in _CHOICES.items()
            if lasting or kind != "allow_always"
        ]
        content = schema.ContentToolCallContent(content=text(fenced(request.detail)))
        call = schema.ToolCallUpdate(tool_call_id=request.call_id, title=request.title, content=[content])
        outcome = (await self._editor.request_permission(job.id, call, options)).outcome
        with suppress(UsageError):  # It was decided elsewhere, or withdrawn.
            if not isinstance(outcome, schema.AllowedOutcome):
                await job.abort()
            elif outcome.option_id in ("allow_once", "allow_always"):
                await self._outlast.approve(request.id, always=outcome.option_id == "allow_always")
            else:
                await self._outlast.reject(request.id)

    async def _say(self, job: Job, words: str) -> None:
        await self._editor.session_update(job.id, schema.AgentMessageChunk(content=text(words)))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OutlastError as error:
        raise RequestError(-32603, str(error)) from None


def _words(block: Any) -> str:
    if block.type == "resource":
        return f"{block.resource.uri}:\n{fenced(getattr(block.resource, 'text', '(not text)'))}"
    return str(getattr(block, "text", None) or (block.uri if block.type == "resource_link" else ""))


def _mcp_section(server: Any) -> dict[str, object]:
    if isinstance(server, schema.McpServerStdio):
        return {
            "command": [server.command, *server.args],
            "environment": {item.name: item.value for item in server.env},
        }
    return {"url": server.url, "headers": {item.name: item.value for item in server.headers}}
