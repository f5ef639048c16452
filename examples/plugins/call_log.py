"""Writes a line to calls.jsonl for each model reply and each tool result. Copy it into `.outlast/plugins/`."""

import json

from outlast.plugins import Context, ModelReply, Plugin, ToolCall

# The lowest order is the last on the way back, so this sees what the other plugins have made of things.
plugin = Plugin("call-log", order=-100)


def log(context: Context, **facts: object) -> None:
    with (context.directory / "calls.jsonl").open("a") as file:
        file.write(json.dumps({"key": context.idempotency_key, "agent": context.agent, **facts}) + "\n")


@plugin.after_model
def log_reply(reply: ModelReply, context: Context) -> None:
    log(context, cost=reply.cost, calls=reply.tools_called)


@plugin.after_tool
def log_result(call: ToolCall, output: str, context: Context) -> None:
    log(context, tool=call.tool, characters=len(output))
