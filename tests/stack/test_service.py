"""The login service. No service manager runs under the tests, so its commands are run as plain processes."""

import plistlib
import shlex
import sys

import pytest

from outlast.workers.stack import service
from tests.support.scripts import bash, gated
from tests.support.stack import run_command


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="systemd")
async def test_the_units_own_commands_restart_the_stack_under_a_running_command(lab):
    lab.write("../bin/systemctl", '#!/bin/sh\necho "$@" >>"$HOME/asked"\n').chmod(0o755)
    path = {"PATH": f"{lab.folder.parent}/bin:{lab.environment['PATH']}"}
    assert (await lab.cli("service", "install", env=path)).code == 0
    (unit,) = lab.user_home.glob(".config/systemd/user/*.service")
    settings = dict(line.split("=", 1) for line in unit.read_text().splitlines() if "=" in line)
    assert f"--user enable --now {unit.name}" in lab.read(lab.user_home / "asked")
    assert (settings["KillMode"], settings["Environment"]) == ("process", f'"OUTLAST_HOME={lab.stack.home}"')
    assert settings["Restart"] == "on-failure"

    lab.script(bash(f"echo x >>f; {gated()}; echo fin"))
    job = await lab.start()
    await lab.appears("f")
    for name in ("ExecStop", "ExecStart"):
        assert (await run_command(*shlex.split(settings[name]), env=lab.stack.environment)).code == 0
    lab.write("go")
    await lab.finish(job)
    assert (lab.read("f"), lab.told) == ("x\n", ["fin\nExit code: 0"])
    assert (await lab.cli("service", "uninstall", env=path)).code == 0 and not unit.exists()


def test_a_path_stays_a_path_in_either_format():
    variables = {"OUTLAST_HOME": '/a "b"/100%\nExecStart=x'}
    assert 'Environment="OUTLAST_HOME=/a \\"b\\"/100%%\\nExecStart=x"' in service.systemd_unit(variables).split("\n")
    agent = plistlib.loads(service.launchd_agent("label", variables))
    assert agent["EnvironmentVariables"] == variables and agent["AbandonProcessGroup"]
