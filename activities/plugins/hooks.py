"""The middleware pipeline. A hook may run again after a crash, with the same idempotency key."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from outlast.activities.model.exchange import Completion, Prompt
from outlast.activities.plugins import loading
from outlast.base.errors import OutlastError
from outlast.base.text import clean
from outlast.contracts.transcript import ModelRef, ToolPart
from outlast.jobs.scope import Scope
from outlast.plugins import Blocked, IncomingMessage, ModelReply, ModelRequest, Plugin, ToolCall
from outlast.store.inbox import Input


async def on_message(scope: Scope, item: Input) -> str:
    text = item.text
    async for hook in _hooks(scope, "on_message", item.key):
        text = _text(await hook(IncomingMessage(text)), text)
    return text if text.strip() else "(A plugin removed this message.)"


async def before_model(scope: Scope, key: str, model: ModelRef, prompt: Prompt) -> Prompt:
    async for hook in _hooks(scope, "before_model", key):
        if changed := await hook(ModelRequest(str(model), prompt.system, tuple(tool.name for tool in prompt.tools))):
            tools = [tool for tool in prompt.tools if tool.name in changed.tools]
            prompt = replace(prompt, system=clean(changed.system), tools=tools)
    return prompt


async def after_model(scope: Scope, key: str, completion: Completion) -> Completion:
    async for hook in _hooks(scope, "after_model", key):
        reply = ModelReply(completion.text, tuple(call.name for call in completion.calls), completion.cost or 0.0)
        if (text := _text(await hook(reply), completion.text)) != completion.text:
            completion = completion.rewritten(text, completion.calls, completion.finish)
    return completion


async def before_tool(scope: Scope, part: ToolPart) -> str:
    """The objection, if there is one."""
    try:
        async for hook in _hooks(scope, "before_tool", part.id):
            await hook(ToolCall(part.tool, part.state.input))
    except Blocked as blocked:
        return clean(f"A plugin blocked this call. {blocked}")
    return ""


async def after_tool(scope: Scope, part: ToolPart, output: str) -> str:
    async for hook in _hooks(scope, "after_tool", part.id):
        output = _text(await hook(ToolCall(part.tool, part.state.input), output), output)
    return output


async def _hooks(scope: Scope, kind: str, key: str) -> AsyncIterator[Callable[..., Awaitable[Any]]]:
    async def run(plugin: Plugin, hook: Callable[..., Any], *args: object) -> Any:
        try:
            return await loading.invoke(hook, *args, loading.context_of(scope, key))
        except (Exception, SystemExit) as error:
            if isinstance(error, Blocked) and kind == "before_tool":
                raise
            raise OutlastError(f"The {kind} hook of {plugin.name} failed: {type(error).__name__}: {error}") from error

    if kind in scope.inventory.hooks:
        found = [(plugin, hook) for plugin in await loading.chosen(scope) for own, hook in plugin._hooks if own == kind]
        for plugin, hook in reversed(found) if kind.startswith("after") else found:
            yield partial(run, plugin, hook)


def _text(returned: object, otherwise: str) -> str:
    return otherwise if returned is None else clean(str(returned))
