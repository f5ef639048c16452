"""Keeps subagents off the web. Copy it into `.outlast/plugins/`."""

from dataclasses import replace

from outlast.plugins import Blocked, Context, ModelRequest, Plugin, ToolCall

plugin = Plugin("tool-filter")


def is_withheld(tool: str, context: Context) -> bool:
    return tool == "webfetch" and context.agent != "build"


@plugin.before_model
def hide(request: ModelRequest, context: Context) -> ModelRequest:
    return replace(request, tools=tuple(tool for tool in request.tools if not is_withheld(tool, context)))


@plugin.before_tool
def refuse(call: ToolCall, context: Context) -> None:
    """A model may call a tool that it was not shown."""
    if is_withheld(call.tool, context):
        raise Blocked("Only the lead may use the web.")
