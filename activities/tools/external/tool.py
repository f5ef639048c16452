"""One tool of a plugin or an MCP server."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import get_type_hints

from pydantic import RootModel, ValidationError
from pydantic_core import to_json

from outlast.activities.mcp.pool import McpFailure
from outlast.activities.plugins import loading
from outlast.activities.tools.base import CallContext, OutcomeUnknown, Tool, ToolError, ToolResult, capped
from outlast.base import faults
from outlast.contracts.extensions import ExternalTool
from outlast.contracts.record import Record
from outlast.contracts.transcript import JsonObject
from outlast.contracts.workspace import Workspace
from outlast.permissions.access import Access, Foreign, Use
from outlast.plugins import Blocked, Context

_UNKNOWN = "The outcome of this call is unknown: {}. It was not made again. Check what it did before you repeat it."


class AnyArguments(RootModel[JsonObject]):
    pass


class _Sent(Record):
    pass


class External(Tool[AnyArguments]):
    arguments = AnyArguments

    def __init__(self, spec: ExternalTool) -> None:
        self.spec = spec
        self.name, self.description, self.read_only = spec.name, spec.description, spec.read_only
        self._repeatable = spec.read_only or spec.idempotent

    def title(self, arguments: AnyArguments, workspace: Workspace) -> str:
        return json.dumps(arguments.root, ensure_ascii=False)

    def accesses(self, arguments: AnyArguments, workspace: Workspace) -> list[Access]:
        return [Use(self.name) if self.read_only else Foreign(self.name)]

    async def run(self, arguments: AnyArguments, context: CallContext) -> ToolResult:
        if context.journal.recall(_Sent) and not self._repeatable:
            raise OutcomeUnknown(_UNKNOWN.format("it was cut off by a crash"))
        ready = self._plugin_call if self.spec.source == "plugin" else self._mcp_call
        call = await ready(arguments.root, context)
        if not self.read_only:
            await context.journal.note(_Sent())
        result = await call()
        faults.reach("external.returned")
        return replace(result, output=capped(result.output, context))

    async def _plugin_call(self, given: JsonObject, context: CallContext) -> Callable[[], Awaitable[ToolResult]]:
        plugin = next(plugin for plugin in await loading.chosen(context.scope) if plugin.name == self.spec.owner)
        function = plugin._tools[self.spec.own_name].function
        try:
            arguments = dict(loading.arguments_of(function).model_validate(given))
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors()[:5])
            raise ToolError(f"The call was not run. {'; '.join(problems)}.") from None
        own = loading.context_of(context.scope, context.call_id)
        arguments |= {name: own for name, kind in get_type_hints(function).items() if kind is Context}

        async def call() -> ToolResult:
            try:
                returned = await loading.invoke(function, **arguments)
            except (Blocked, SystemExit) as error:
                raise ToolError(str(error)) from None
            return ToolResult(returned if isinstance(returned, str) else to_json(returned, fallback=str).decode())

        return call

    async def _mcp_call(self, given: JsonObject, context: CallContext) -> Callable[[], Awaitable[ToolResult]]:
        server, root = context.secrets.mcp[self.spec.owner], context.workspace.root
        connect = partial(context.host.mcp.connection, self.spec.owner, server, root, context.environment)

        try:
            first = await connect()  # Before the note: a crash while connecting has sent nothing.
        except McpFailure as failure:
            raise ToolError(str(failure)) from None

        async def call(tries_left: int = 1) -> ToolResult:
            try:
                connection = first if tries_left else await connect()
                is_tool = self.spec.source == "mcp"
                answer = await (connection.call(self.spec.own_name, given) if is_tool else connection.resource(given))
            except McpFailure as failure:
                if failure.reconnect_helps and tries_left and (self._repeatable or not failure.may_have_run):
                    return await call(tries_left - 1)
                if failure.may_have_run and not self._repeatable:
                    raise OutcomeUnknown(_UNKNOWN.format(failure)) from None
                raise ToolError(str(failure)) from None
            if answer.is_error:
                raise ToolError(capped(answer.text, context))
            return ToolResult(answer.text, attachments=answer.attachments)

        return call
