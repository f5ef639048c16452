"""A login service that brings the stack up, so that jobs go on after a reboot."""

import hashlib
import os
import plistlib
import subprocess
import sys
from pathlib import Path

from outlast.base.errors import OutlastError
from outlast.base.home import Home

_COMMAND = (sys.executable, "-P", "-m", "outlast.clients.cli")
_CARRIED = ("PATH", "OUTLAST_CACHE", "OUTLAST_DATABASE_URL")


def install(home: Home) -> Path:
    path = _file(home)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    variables = {name: os.environ[name] for name in _CARRIED if name in os.environ} | {"OUTLAST_HOME": str(home.path)}
    if sys.platform == "darwin":
        path.write_bytes(launchd_agent(path.stem, variables))
        _run("launchctl", "load", "-w", str(path))
    else:
        path.write_text(systemd_unit(variables))
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", "--now", path.name)
    return path


def is_installed(home: Home) -> bool:
    return _file(home).exists()


def uninstall(home: Home) -> bool:
    """False if there was none. The stack is left as it is."""
    if not (path := _file(home)).exists():
        return False
    try:
        is_mac = sys.platform == "darwin"
        _run(*(("launchctl", "unload", str(path)) if is_mac else ("systemctl", "--user", "disable", path.name)))
    finally:
        path.unlink()
    return True


def systemd_unit(variables: dict[str, str]) -> str:
    command = " ".join(_quoted(word).replace("$", "$$") for word in _COMMAND)
    return "\n".join(
        [
            "[Unit]",
            "Description=outlast: Temporal and the worker",
            "",
            "[Service]",
            "Type=oneshot",
            "RemainAfterExit=yes",
            f"ExecStart={command} up",
            f"ExecStop={command} down",
            "# The database may not be there yet.",
            "Restart=on-failure",
            "RestartSec=10",
            "# By default a restart would kill the keepers, and with them the commands that are running.",
            "KillMode=process",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
            "",
            "[Install]",
            "WantedBy=default.target",
            "",
        ]
    )


def launchd_agent(label: str, variables: dict[str, str]) -> bytes:
    agent = {"Label": label, "ProgramArguments": [*_COMMAND, "up"], "EnvironmentVariables": variables}
    until_it_works = {"SuccessfulExit": False}
    return plistlib.dumps({**agent, "RunAtLoad": True, "KeepAlive": until_it_works, "AbandonProcessGroup": True})


def _quoted(text: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "%": "%%", "\n": "\\n"}
    return f'"{text.translate(str.maketrans(escapes))}"'


def _file(home: Home) -> Path:
    name = f"outlast-{hashlib.sha256(os.fsencode(home.path)).hexdigest()[:8]}"
    if sys.platform == "darwin":
        return Path.home() / f"Library/LaunchAgents/{name}.plist"
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", f"systemd/user/{name}.service")


def _run(*command: str) -> None:
    try:
        subprocess.run(command, check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = error.stderr.strip() if isinstance(error, subprocess.CalledProcessError) else error.strerror
        raise OutlastError(f"`{' '.join(command)}` failed: {cause}") from None
