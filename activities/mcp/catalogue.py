"""What the configured servers offer. One that does not answer costs its tools, not the job."""

import asyncio
import json
from collections.abc import Callable, Mapping
from pathlib import Path

from outlast.activities.mcp.pool import McpConnections, McpFailure
from outlast.base.text import clean, clean_json
from outlast.contracts.extensions import ExternalTool, McpServer

_DESCRIPTION_CHARACTERS = 4000


async def tools(
    pool: McpConnections,
    servers: Mapping[str, McpServer],
    root: Path,
    environment: Mapping[str, str],
    warn: Callable[[str], None],
) -> list[ExternalTool]:
    async def of(name: str) -> list[ExternalTool]:
        try:
            connection = await pool.connection(name, servers[name], root, environment)
            listed, has_resources = await connection.listing("tools"), await connection.has_resources()
        except McpFailure as failure:
            warn(f"Going on without some tools: {failure}.")
            return []
        found = [
            ExternalTool.model_validate(
                {
                    "name": clean(f"{name}_{tool.name}"),
                    "description": clean(tool.description or tool.name)[:_DESCRIPTION_CHARACTERS],
                    "parameters": clean_json(json.dumps(tool.input_schema)),
                    "source": "mcp",
                    "owner": name,
                    "own_name": clean(tool.name),
                    "read_only": bool(tool.annotations and tool.annotations.read_only_hint),
                    "idempotent": bool(tool.annotations and tool.annotations.idempotent_hint),
                }
            )
            for tool in listed
        ]
        return [*found, _resources(name)] if has_resources else found

    return [tool for found in await asyncio.gather(*map(of, servers)) for tool in found]


def _resources(name: str) -> ExternalTool:
    return ExternalTool(
        name=f"{name}_resource",
        description=f"Read a resource of {name} by its URI, or with no URI, list them.",
        parameters={"type": "object", "properties": {"uri": {"type": "string"}}},
        source="mcp resources",
        owner=name,
        read_only=True,
    )
