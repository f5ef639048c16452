"""Temporal's dev server: on a file, on loopback, and tuned."""

import random
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

DEFAULT_PORTS = (7233, 8233)
# Below the range that the system hands to outgoing connections, so that a port stays free across a restart.
_SPARE_PORTS = range(20_000, 32_000)
_TUNING = (
    # The default of 20 polls a second makes each step wait 200 ms.
    "history.transferProcessorMaxPollRPS=5000",
    "system.enableActivityEagerExecution=true",
    # Lets the worker's timers of under a second, such as its first retry, be that short.
    'history.timerProcessorMaxTimeShift="100ms"',
)


def free_port(preferred: int = 0) -> int:
    port = preferred or random.choice(_SPARE_PORTS)
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(("127.0.0.1", port))
            return port
        port = random.choice(_SPARE_PORTS)


def start(binary: str, database: Path, port: int, ui_port: int, log: Path, *more: str) -> subprocess.Popen[bytes]:
    command = [binary, "server", "start-dev", "--disable-config-file", "--disable-config-env", "--ip", "127.0.0.1"]
    command += ["--port", str(port), "--ui-port", str(ui_port), "--db-filename", str(database)]
    command += ["--sqlite-pragma", "journal_mode=WAL"]
    for setting in (*_TUNING, *more):
        command += ["--dynamic-config-value", setting]
    with log.open("ab") as output:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)


def listens(pid: int, *ports: int) -> bool:
    """Whether this very process has the ports: another home's server might have taken them first."""
    with suppress(psutil.Error, OSError):
        for port in ports:  # This is asked many times a second, and listing the machine's connections is slow.
            socket.create_connection(("127.0.0.1", port), timeout=1).close()
        connections = psutil.Process(pid).net_connections("tcp4")
        return set(ports) <= {item.laddr.port for item in connections if item.status == psutil.CONN_LISTEN}
    return False
