"""What a project has: agents, commands, models. Nothing here is read from the secrets."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress

from fastapi import APIRouter
from pydantic import JsonValue

from outlast import __version__
from outlast.base.ids import derived_id
from outlast.clients.sdk import ConfigError
from outlast.clients.server import shapes
from outlast.clients.server.context import Sdk, TheProject
from outlast.contracts.transcript import JsonObject
from outlast.services.project import Project
from outlast.services.project_views import ModelInfo
from outlast.workspaces.git import Git

# OpenCode's terminal client asks for these as it starts, and we have nothing to put in them.
_EMPTY: dict[str, JsonValue] = {
    **{path: [] for path in ("/experimental/workspace", "/experimental/workspace/status")},
    **{path: {} for path in ("/provider/auth", "/experimental/resource")},
    "/project/{project_id}/directories": [],
    "/experimental/capabilities": {"backgroundSubagents": False},
    "/experimental/console": {"consoleManagedProviders": [], "switchableOrgCount": 0},
}
_EMPTY_LISTS_OF_V2 = ("agent", "integration", "model", "provider", "reference", "command", "skill")

router = APIRouter(tags=["project"])


@router.get("/global/health")
async def health() -> JsonObject:
    return {"healthy": True, "version": __version__}


@router.get("/path")
async def paths(outlast: Sdk, project: TheProject) -> JsonObject:
    workspace, state = project.workspace, str(outlast.live.home.path)
    places: JsonObject = {
        "home": str(workspace.user_home),
        "state": state,
        "config": str(project.settings.config_paths[0]),
    }
    return places | {"worktree": str(workspace.root), "directory": str(workspace.directory)}


@router.get("/project/current")
async def current(project: TheProject) -> JsonObject:
    root = project.workspace.root
    found: JsonObject = {
        "id": _id(project),
        "worktree": str(root),
        "time": {"created": 0, "updated": 0},
        "sandboxes": [],
    }
    return found | ({"vcs": "git"} if (root / ".git").exists() else {})


@router.get("/vcs")
async def vcs(project: TheProject) -> JsonObject:
    branch = await asyncio.to_thread(Git(project.workspace.root).line, "branch", "--show-current", accept=(0, 128))
    return {"branch": branch} if branch else {}


@router.get("/config")
async def config(project: TheProject) -> JsonObject:
    with suppress(ConfigError):
        return {"default_agent": project.settings.default_agent, "model": project.default_model(), "share": "disabled"}
    return {"default_agent": project.settings.default_agent, "share": "disabled"}


@router.get("/agent")
async def agents(project: TheProject) -> list[JsonObject]:
    """The default one first."""
    settings = project.settings
    return [
        agent.model_dump(
            mode="json", include={"name", "description", "mode", "hidden", "model", "steps"}, exclude_none=True
        )
        | {
            "options": {},
            "permission": [rule.model_dump(include={"permission", "pattern", "action"}) for rule in agent.rules],
        }
        for agent in sorted(settings.agents.values(), key=lambda agent: agent.name != settings.default_agent)
        if not agent.tools
    ]


@router.get("/command")
async def commands(project: TheProject) -> list[JsonObject]:
    return [shapes.plain(command) | {"source": "command", "hints": []} for command in project.commands]


@router.get("/config/providers")
@router.get("/provider")
async def providers(project: TheProject) -> JsonObject:
    """Only those that can be used."""
    models: defaultdict[str, JsonObject] = defaultdict(dict)
    for model in await asyncio.to_thread(project.models):
        provider, _, name = model.id.partition("/")
        models[provider][name] = _model(provider, name, model)
    listed: list[JsonValue] = [
        {"id": name, "name": name, "source": "config", "env": [], "options": {}, "models": own}
        for name, own in models.items()
    ]
    defaults: JsonObject = {name: next(iter(own)) for name, own in models.items()}
    return {"providers": listed, "all": listed, "connected": list(models), "default": defaults}


@router.get("/api/location", include_in_schema=False)
async def location(project: TheProject) -> JsonObject:
    where: JsonObject = {"id": _id(project), "directory": str(project.workspace.root)}
    return {"directory": str(project.workspace.directory), "project": where}


async def _empty_list_of_v2(project: TheProject) -> JsonObject:
    return {"location": await location(project), "data": []}


def _id(project: Project) -> str:
    return derived_id("ses", str(project.workspace.root)).removeprefix("ses_")


def _model(provider: str, name: str, model: ModelInfo) -> JsonObject:
    kinds: JsonObject = {"text": True, "audio": False, "image": True, "video": False, "pdf": True}
    can: JsonObject = dict.fromkeys(("temperature", "reasoning", "attachment", "toolcall"), True)
    return {
        "id": name,
        "providerID": provider,
        "name": name,
        "status": "active",
        "release_date": "",
        "api": {"id": name, "url": "", "npm": ""},
        "capabilities": can | {"input": kinds, "output": kinds, "interleaved": False},
        "cost": {"input": model.input_price or 0, "output": model.output_price or 0, "cache": {"read": 0, "write": 0}},
        "limit": {"context": model.context_limit or 0, "output": model.output_limit or 0},
        "options": {},
        "headers": {},
    }


def _always(answer: JsonValue) -> Callable[[], Awaitable[JsonValue]]:
    async def route() -> JsonValue:
        return answer

    return route


for path, answer in _EMPTY.items():
    router.get(path, include_in_schema=False)(_always(answer))
for name in _EMPTY_LISTS_OF_V2:
    router.get(f"/api/{name}", include_in_schema=False)(_empty_list_of_v2)
