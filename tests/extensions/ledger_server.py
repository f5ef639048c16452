"""An MCP server that writes down its starts and its calls, in the folder that it runs in.

It is started a dozen times, so it does without the SDK, which takes a second to load.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path


def note(name):
    with Path(name).open("a") as file:
        file.write(f"{os.getpid()}\n")


def slowly():
    note("calls")
    while not Path("go").exists():
        time.sleep(0.02)
    return "paid"


def crash():
    note("calls")
    os._exit(1)


TOOLS = {
    "pay": (slowly, {}),
    "pay/again": (slowly, {"idempotentHint": True}),
    "token": (lambda: os.environ["LEDGER_TOKEN"], {"readOnlyHint": True}),
    "crash": (crash, {}),
}


def result_of(method, parameters):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "ledger", "version": "1"}}
        return about | {"protocolVersion": parameters["protocolVersion"]}
    if method == "tools/list":
        schema = {"type": "object"}
        return {"tools": [{"name": name, "inputSchema": schema, "annotations": TOOLS[name][1]} for name in TOOLS]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": TOOLS[parameters["name"]][0]()}]}
    return None


def answer(asked):
    result = result_of(asked["method"], asked.get("params"))
    outcome = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    os.write(1, json.dumps({"jsonrpc": "2.0", "id": asked["id"], **outcome}).encode() + b"\n")


note("starts")
for message in map(json.loads, sys.stdin):
    if "id" in message:
        threading.Thread(target=answer, args=[message], daemon=True).start()
