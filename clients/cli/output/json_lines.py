"""`--format json`: OpenCode's lines, one for each finished part of the session's own replies."""

import json

import click

from outlast.base.ids import now_ms
from outlast.clients.cli.output import requests
from outlast.clients.cli.output.terminal import err
from outlast.clients.sdk import PartUpdate, PendingRequest, SessionInfo, Update
from outlast.contracts.transcript import NamedError, Shape, TextPart
from outlast.services.following import is_finished

_LINE_TYPES = {
    "step-start": "step_start",
    "tool": "tool_use",
    "text": "text",
    "reasoning": "reasoning",
    "step-finish": "step_finish",
}
_ERROR_NAMES = {"aborted": "MessageAbortedError", "failed": "APIError", "suspended": "Suspended", "waiting": "Waiting"}


class JsonLines:
    def __init__(self, session_id: str) -> None:
        self._session_id = session_id

    def show(self, update: Update) -> None:
        if isinstance(update, PartUpdate) and update.role == "assistant":
            part = update.part
            is_summary = isinstance(part, TextPart) and part.synthetic
            if (
                part.session_id == self._session_id
                and not is_summary
                and part.type in _LINE_TYPES
                and is_finished(part)
            ):
                self._line(_LINE_TYPES[part.type], "part", part)

    def close(self, info: SessionInfo, pending: list[PendingRequest]) -> None:
        if info.state in _ERROR_NAMES:
            self._line("error", "error", NamedError.of(_ERROR_NAMES[info.state], info.reason))
        for request in pending:
            err.print(requests.described(request), requests.commands(request), sep="\n")

    def _line(self, kind: str, field: str, content: Shape) -> None:
        line = {"type": kind, "timestamp": now_ms(), "sessionID": self._session_id}
        click.echo(json.dumps(line | {field: content.model_dump(mode="json", exclude_none=True)}))
