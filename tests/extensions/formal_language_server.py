"""Notes what it is told, asks for its folders, and leaves a child behind. With `deaf` it ignores `shutdown`."""

import json
import subprocess
import sys
from pathlib import Path


def send(**message):
    body = json.dumps({"jsonrpc": "2.0"} | message)
    sys.stdout.write(f"Content-Length: {len(body)}\r\n\r\n{body}")
    sys.stdout.flush()


quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
Path("child").write_text(str(subprocess.Popen(["/bin/sleep", "120"], **quiet).pid))
while header := sys.stdin.buffer.readline():
    while sys.stdin.buffer.readline().strip():
        pass
    message = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
    with Path("heard").open("a") as heard:
        print(json.dumps(message), file=heard)
    match message.get("method"):
        case "initialize":
            send(id=message["id"], result={"capabilities": {}})
        case "initialized":
            send(id="folders", method="workspace/workspaceFolders")
        case "shutdown" if sys.argv[1] != "deaf":
            send(id=message["id"], result=None)
        case "exit":
            break
