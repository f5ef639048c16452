"""An MCP server that writes down its starts and its calls, in the folder that it runs in."""

import os
import time
from pathlib import Path

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("ledger", log_level="ERROR")


def note(name):
    with Path(name).open("a") as file:
        file.write(f"{os.getpid()}\n")


def slowly():
    note("calls")
    while not Path("go").exists():
        time.sleep(0.02)
    return "paid"


server.tool(name="pay")(slowly)
server.tool(name="pay/again", annotations=ToolAnnotations(idempotent_hint=True))(slowly)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def token() -> str:
    return os.environ["LEDGER_TOKEN"]


@server.tool()
def crash() -> str:
    note("calls")
    os._exit(1)


note("starts")
server.run()
