"""`--format pi`: the one-shot JSON event stream of the pi coding agent, for the session's own messages."""

import json
from datetime import UTC, datetime

import click
from pydantic import JsonValue

from outlast.clients.sdk import Delta, PartUpdate, PendingRequest, SessionInfo, Update
from outlast.contracts.transcript import (
    AssistantMessage,
    JsonObject,
    ReasoningPart,
    StepFinishPart,
    StepStartPart,
    TextPart,
    ToolCompleted,
    ToolFailed,
    ToolPart,
    ToolPending,
)
from outlast.services.following import is_finished

_STOP_REASONS = {"stop": "stop", "tool-calls": "toolUse", "length": "length"}


class PiEvents:
    """A turn is held back until its calls are known, since pi ends a message before it runs them."""

    def __init__(self, session: SessionInfo) -> None:
        self._session_id = session.id
        self._messages: list[JsonValue] = []
        self._in_turn = False
        self._reply: AssistantMessage | None = None
        self._blocks: dict[str, JsonObject] = {}
        self._streamed: dict[str, int] = {}
        self._ended: JsonObject | None = None
        self._started: set[str] = set()
        self._results: list[JsonValue] = []
        self._held: list[ToolPart] = []
        began = datetime.fromtimestamp(session.time.created / 1000, UTC).isoformat(timespec="milliseconds")
        _emit("session", version=3, id=session.id, timestamp=began.replace("+00:00", "Z"), cwd=session.directory)
        _emit("agent_start")

    def show(self, update: Update) -> None:
        if isinstance(update, Delta) and update.part_id in self._streamed:
            self._delta(update.part_id, update.text)
        elif isinstance(update, SessionInfo):  # It comes last in each batch, so every call of the reply has been seen.
            self._run_held()
        elif isinstance(update, PartUpdate) and update.part.session_id == self._session_id:
            if not isinstance(update.message, AssistantMessage):
                self._input(update)
            elif not update.message.summary:
                self._part(update, update.message)

    def close(self, info: SessionInfo, pending: list[PendingRequest]) -> None:
        self._end_turn(info.reason, "aborted" if info.state == "aborted" else "error")
        _emit("agent_end", messages=self._messages, willRetry=False)
        _emit("agent_settled", aborted=info.state == "aborted")
        if info.state != "done":
            click.echo(f"{info.state}: {info.reason}", err=True)

    def _input(self, update: PartUpdate) -> None:
        if isinstance(update.part, TextPart):
            self._end_turn()
            self._begin_turn()
            self._whole({"role": "user", "content": update.part.text, "timestamp": update.message.time.created})

    def _part(self, update: PartUpdate, reply: AssistantMessage) -> None:
        part = update.part
        if isinstance(part, StepStartPart):
            self._end_turn()
            self._begin_turn()
            _emit("message_start", message=_assistant(reply, [], "pending"))
        self._reply = reply
        if isinstance(part, TextPart | ReasoningPart):
            self._words(part)
        elif isinstance(part, ToolPart):
            self._call(part)
        elif isinstance(part, StepFinishPart):
            self._end_turn()

    def _words(self, part: TextPart | ReasoningPart) -> None:
        kind = "text" if isinstance(part, TextPart) else "thinking"
        if part.id not in self._blocks:
            self._blocks[part.id], self._streamed[part.id] = {"type": kind}, 0
            self._update(part.id, f"{kind}_start")
        if is_finished(part):
            self._delta(part.id, part.text[self._streamed[part.id] :])
            self._blocks[part.id][kind] = part.text
            self._update(part.id, f"{kind}_end", content=part.text)

    def _delta(self, part_id: str, text: str) -> None:
        if text:
            self._streamed[part_id] += len(text)
            self._update(part_id, f"{self._blocks[part_id]['type']}_delta", delta=text)

    def _call(self, part: ToolPart) -> None:
        if part.id not in self._blocks:
            block: JsonObject = {"type": "toolCall", "id": part.id, "name": part.tool, "arguments": part.state.input}
            self._blocks[part.id] = block
            self._update(part.id, "toolcall_start", id=part.id, toolName=part.tool)
            self._update(part.id, "toolcall_end", toolCall=block)
        if not isinstance(part.state, ToolPending):
            self._held.append(part)
        if self._ended:
            self._run_held()

    def _run_held(self) -> None:
        if self._held:
            self._end_message()
        for part in self._held:
            names: JsonObject = {"toolCallId": part.id, "toolName": part.tool}
            if part.id not in self._started:
                self._started.add(part.id)
                _emit("tool_execution_start", **names, args=part.state.input)
            if isinstance(part.state, ToolCompleted | ToolFailed):
                result: JsonObject = {"content": [{"type": "text", "text": part.result}], "details": {}}
                failed: JsonObject = {"isError": isinstance(part.state, ToolFailed)}
                _emit("tool_execution_end", **names, result=result, **failed)
                ended = part.state.time.end
                self._results.append(
                    self._whole({"role": "toolResult", **names, **result, **failed, "timestamp": ended})
                )
        self._held = []

    def _update(self, part_id: str, kind: str, **fields: JsonValue) -> None:
        assert self._reply is not None
        event = {"type": kind, "contentIndex": list(self._blocks).index(part_id), **fields}
        _emit("message_update", usage=_usage(self._reply), assistantMessageEvent=event)

    def _whole(self, message: JsonObject) -> JsonObject:
        _emit("message_start", message=message)
        _emit("message_end", message=message)
        self._messages.append(message)
        return message

    def _begin_turn(self) -> None:
        if not self._in_turn:
            _emit("turn_start")
        self._in_turn = True

    def _end_message(self, problem: str = "", otherwise: str = "error") -> None:
        if self._reply and not self._ended:
            # A block with no content came from an attempt that was cut off.
            content: list[JsonValue] = [block for block in self._blocks.values() if len(block) > 1]
            self._ended = _assistant(self._reply, content, _STOP_REASONS.get(self._reply.finish or "", otherwise))
            self._ended |= {} if self._reply.finish else {"errorMessage": problem}
            _emit("message_end", message=self._ended)
            self._messages.append(self._ended)

    def _end_turn(self, problem: str = "", otherwise: str = "error") -> None:
        if self._reply:
            self._end_message(problem, otherwise)
            self._run_held()
            _emit("turn_end", message=self._ended, toolResults=self._results)
            self._in_turn, self._reply, self._ended = False, None, None
            self._blocks, self._streamed, self._results = {}, {}, []


def _assistant(reply: AssistantMessage, content: list[JsonValue], stop_reason: str) -> JsonObject:
    origin: JsonObject = {"api": "litellm", "provider": reply.provider_id, "model": reply.model_id}
    facts: JsonObject = {"usage": _usage(reply), "stopReason": stop_reason, "timestamp": reply.time.created}
    return {"role": "assistant", "content": content, **origin, **facts}


def _usage(reply: AssistantMessage) -> JsonObject:
    """Only the total cost is kept for a step, so its parts are zero."""
    tokens = reply.tokens
    counts = {"input": tokens.input, "output": tokens.output + tokens.reasoning}
    counts |= {"cacheRead": tokens.cache.read, "cacheWrite": tokens.cache.write}
    return {**counts, "totalTokens": tokens.count(), "cost": {**dict.fromkeys(counts, 0), "total": reply.cost}}


def _emit(kind: str, /, **fields: JsonValue) -> None:
    click.echo(json.dumps({"type": kind, **fields}))
