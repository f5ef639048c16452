"""Finding plugins, and turning their typed functions into tools."""

import asyncio
import hashlib
import importlib
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from functools import cache, partial
from types import ModuleType
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, create_model

from outlast.base.errors import OutlastError
from outlast.config.installed import installed_plugins
from outlast.contracts.extensions import ExternalTool, PluginFile
from outlast.contracts.settings import Settings
from outlast.jobs.scope import Scope
from outlast.plugins import Context, Plugin

_chosen: dict[tuple[str, str], list[Plugin]] = {}
_refreshing = threading.Lock()  # `invalidate_caches` raises KeyError if two threads drop the same entry.


def plugins_of(settings: Settings) -> list[Plugin]:
    """One that does not load stops the job: it may be there to forbid something. This blocks."""
    with _refreshing:
        importlib.invalidate_caches()
    installed = (point for point in installed_plugins() if point.name not in settings.disabled_plugins)
    loaders = {f"the package {point.value}": point.load for point in installed}
    loaders |= {str(file.path): partial(_module, file) for file in settings.plugin_files}
    found: list[Plugin] = []
    for origin, load in loaders.items():
        try:
            loaded = load()
            members = [loaded] if isinstance(loaded, Plugin) else vars(loaded).values()
            found += (
                item for item in members if isinstance(item, Plugin) and item.name not in settings.disabled_plugins
            )
        except (Exception, SystemExit) as error:
            raise OutlastError(f"The plugin in {origin} does not load: {type(error).__name__}: {error}") from error
    return sorted({plugin.name: plugin for plugin in found}.values(), key=lambda plugin: (plugin.order, plugin.name))


async def chosen(scope: Scope) -> list[Plugin]:
    """Those that the job began with."""
    key = (scope.configuration.settings_id, scope.configuration.inventory_id)
    if key not in _chosen:
        present = {plugin.name: plugin for plugin in await asyncio.to_thread(plugins_of, scope.settings)}
        if missing := set(scope.inventory.plugins) - present.keys():
            raise OutlastError(
                f"The plugin {min(missing)} is no longer installed. Install it, or resume with --reload."
            )
        _chosen[key] = [present[name] for name in scope.inventory.plugins]
    return _chosen[key]


def tools_of(plugin: Plugin) -> Iterator[ExternalTool]:
    for name, tool in plugin._tools.items():
        try:
            parameters = arguments_of(tool.function).model_json_schema()
        except Exception as error:
            raise OutlastError(f"The tool {name} of the plugin {plugin.name} has unusable types: {error}") from error
        yield ExternalTool(
            name=name,
            description=inspect.getdoc(tool.function) or name,
            parameters=parameters,
            source="plugin",
            owner=plugin.name,
            own_name=name,
            read_only=tool.read_only,
            idempotent=tool.idempotent,
        )


@cache
def arguments_of(function: Callable[..., Any]) -> type[BaseModel]:
    types = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        name: (types.get(name, str), ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
        if types.get(name) is not Context
    }
    return create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)


def context_of(scope: Scope, key: str) -> Context:
    return Context(scope.session.id, scope.session.agent, scope.session.workspace.directory, key)


async def invoke(function: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    """A plain function gets a thread, so that it cannot hold up other jobs."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    return await asyncio.to_thread(function, *args, **kwargs)


@cache
def _module(file: PluginFile) -> ModuleType:
    name = f"outlast_plugin_{hashlib.sha256(file.model_dump_json().encode()).hexdigest()[:12]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file.path)
    exec(compile(file.source, file.path, "exec"), vars(module))
    return module
