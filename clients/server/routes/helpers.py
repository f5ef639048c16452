"""A folder's MCP servers, language servers and formatters. Asking starts none of them."""

import os

from fastapi import APIRouter

from outlast.clients.server.context import Sdk, TheProject
from outlast.contracts.transcript import JsonObject

router = APIRouter(tags=["project"])


@router.get("/mcp")
def mcp_servers(outlast: Sdk, project: TheProject) -> dict[str, JsonObject]:
    """`disabled` is OpenCode's word for any that is configured and not running."""
    found: dict[str, JsonObject] = {name: {"status": "disabled"} for name in project.mcp_names}
    for state in project.servers(outlast.live.home, "mcp"):
        found[state.name] = {"status": state.status, **({"error": state.error} if state.status == "failed" else {})}
    return found


@router.get("/lsp")
def language_servers(outlast: Sdk, project: TheProject) -> list[JsonObject]:
    root = os.path.relpath(project.workspace.root, project.workspace.directory)
    return [
        {
            "id": state.name,
            "name": state.name,
            "root": "" if root == "." else root,
            "status": "connected" if state.status == "connected" else "error",
        }
        for state in project.servers(outlast.live.home, "lsp")
    ]


@router.get("/formatter")
def formatters(project: TheProject) -> list[JsonObject]:
    return [
        {"name": helper.name, "extensions": list(helper.extensions), "enabled": is_usable}
        for helper, is_usable in project.formatters()
    ]
