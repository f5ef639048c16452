"""What can be checked of `deploy/` with no container engine: the files parse, and their commands run."""

import asyncio
import configparser
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from outlast.workers.stack.dev_server import free_port
from tests.support.http import served
from tests.support.programs import from_conda
from tests.support.scripts import bash
from tests.support.stack import run_command

DEPLOY = Path(__file__).parents[2] / "deploy"


def without_port(command):
    return command[: command.index("--health-port")]


@pytest.mark.slow
async def test_the_commands_of_the_compose_file_and_of_the_unit_run_a_job(team):
    compose = from_conda("docker-compose", "docker-compose")
    passwords = {"POSTGRES_PASSWORD": "one", "OUTLAST_SERVER_PASSWORD": "two"}
    reading = (compose, "--file", DEPLOY / "compose.yaml", "--env-file", "/dev/null", "config", "--format", "json")
    services = (await run_command(*reading, env=passwords)).json["services"]
    mounts = [mount for service in services.values() for mount in service.get("volumes", ()) if mount["type"] == "bind"]
    assert len(mounts) == 3 and all(Path(mount["source"]).is_file() for mount in mounts)
    assert team.stack.variables.keys() <= services["worker-1"]["environment"].keys()
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(DEPLOY / "outlast-worker.service")
    assert unit["Service"]["KillMode"] == "process"

    commands = services["worker-1"]["command"], shlex.split(unit["Service"]["ExecStart"].replace("%H", "metal"))[1:]
    assert [command[:2] for command in commands] == [["worker", "--host"]] * 2
    await asyncio.gather(*(team.add_hosts(command[2], options=without_port(command)[3:]) for command in commands))
    team.commit_all()
    team.script(bash("echo x >f"))
    here = [
        {"0.0.0.0": "127.0.0.1", "4096": str(free_port())}.get(word, word) for word in services["server"]["command"]
    ]
    async with served(team, *here, password="two") as http:
        body = {"prompt": "go", "repo": str(team.folder)}
        started = await http.post("/outlast/job", json=body, auth=httpx.BasicAuth("outlast", "two"))
        job = await team.finish(await team.outlast.job(started.json()["id"]))
    assert [item.file for item in await job.diff()] == ["f"]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="It needs systemd's own checker.")
def test_systemd_accepts_the_unit(tmp_path):
    text = (DEPLOY / "outlast-worker.service").read_text().replace("/opt/outlast/bin/outlast", sys.executable)
    (unit := tmp_path / "outlast-worker.service").write_text(text)
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (checked.returncode, unit.name in checked.stderr) == (0, False), checked.stderr
