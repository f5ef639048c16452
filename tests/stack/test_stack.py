"""The embedded stack's life."""

import asyncio
import os
import socket

import psutil
import pytest

from outlast.base.home import Home
from outlast.clients.sdk import Outlast, OutlastError
from outlast.workers.stack.state import STACK_VARIABLE, TEMPORAL_FAILS, read_state, write_state
from outlast.workers.stack.supervisor import Supervisor
from tests.support import forks
from tests.support.lab import Lab
from tests.support.scripts import bash, gated, task
from tests.support.stack import is_alive


def servers_of(stack):
    database = str(stack.home / "temporal.db")
    return [process for process in psutil.process_iter(["cmdline"]) if database in (process.info["cmdline"] or ())]


@pytest.mark.slow
async def test_eight_commands_at_once_bring_up_one_stack_and_all_finish(own_stack, model, tmp_path):
    lab = Lab(own_stack, None, model, tmp_path)
    lab.script(bash("echo x >>f"))
    runs = await asyncio.gather(*(lab.cli("run", "go") for _ in range(8)))

    assert [(ran.code, ran.out) for ran in runs] == [(0, "Done.\n")] * 8
    assert sum("Starting Temporal and the worker" in ran.err for ran in runs) == 1
    status = (await lab.cli("status", "--json")).json
    assert [server.pid for server in servers_of(own_stack)] == [status["temporal"]["pid"]]
    assert lab.read("f") == "x\n" * 8 and own_stack.home.stat().st_mode & 0o777 == 0o700
    listening = servers_of(own_stack)[0].net_connections()
    assert {item.laddr.ip for item in listening if item.status == psutil.CONN_LISTEN} == {"127.0.0.1"}

    await own_stack.down()
    assert not any(is_alive(process["pid"]) for process in (status["temporal"], *status["workers"]))
    with socket.create_server(("127.0.0.1", own_stack.state.port)):
        await own_stack.up()
        assert own_stack.state.address != status["temporal"]["address"]


async def test_the_next_command_replaces_a_supervisor_that_was_killed(lab):
    before = lab.stack.state
    await lab.stack.kill("supervisor")
    await lab.stack.up()
    await lab.run("Fine.")
    assert not is_alive(before.worker) and len(servers_of(lab.stack)) == 1 and lab.stack.state.ui == before.ui


async def test_a_temporal_that_cannot_start_is_reported(own_stack, tmp_path):
    broken = tmp_path / "temporal"
    broken.write_text("#!/bin/sh\necho 'cannot open the database' >&2\nexit 1\n")
    broken.chmod(0o755)
    ran = await own_stack.cli("up", env={"PATH": f"{tmp_path}:{own_stack.environment['PATH']}"})
    assert ran.code == 1 and "Temporal does not start" in ran.err and "cannot open the database" in ran.err
    assert not (await own_stack.cli("status", "--json")).json["up"]


@pytest.mark.parametrize("trouble", [{"ready": False, "problem": TEMPORAL_FAILS}, {"store_format": ""}])
async def test_the_stacks_own_server_never_stops_it(lab, trouble):
    home, before = Home.open(lab.stack.home), lab.stack.state
    write_state(home, before.model_copy(update={"server": os.getpid(), **trouble}))
    try:
        with pytest.raises(OutlastError, match="Run `outlast up`"):
            async with Outlast.open(lab.stack.home) as as_the_server:
                await as_the_server.up()
    finally:
        write_state(home, before)
    assert before.is_up()


def test_the_workers_failures_are_not_blamed_on_temporal(tmp_path, monkeypatch):
    monkeypatch.setenv(STACK_VARIABLE, "a stack")
    supervisor, problems = Supervisor(home := Home.open(tmp_path), "temporal", 0), []
    for name in ("The worker", "The worker", "Temporal", "The worker"):
        supervisor._note_exit(name, tmp_path / "log")
        problems.append(read_state(home).problem.partition("\n")[0])
    assert problems == ["", "", "", "The worker does not start."]


async def test_doctor_says_what_to_set_and_starts_nothing(own_stack, tmp_path):
    keyless = await own_stack.cli("doctor", cwd=tmp_path)
    ready = await own_stack.cli("doctor", "--offline", cwd=tmp_path, env={"ANTHROPIC_API_KEY": "key"})
    assert (keyless.code, ready.code, own_stack.state) == (1, 0, None)
    assert "Set one of ANTHROPIC_API_KEY" in keyless.out and "model anthropic/" in ready.out


@pytest.mark.slow
async def test_a_job_runs_on_postgresql(own_stack, postgres_server, model, tmp_path, monkeypatch):
    own_stack.environment["OUTLAST_DATABASE_URL"] = url = postgres_server.new_database()
    monkeypatch.setenv("OUTLAST_DATABASE_URL", url)
    await own_stack.up()
    async with Outlast.open(own_stack.home) as outlast, Lab(own_stack, outlast, model, tmp_path) as lab:
        lab.script(go=[[task("work"), task("work")]], work=[bash(r"echo x >>f; printf 'a\0'")])
        own_stack.arm("tool.ran")
        await lab.finish(await lab.start())
        assert lab.read("f") == "x\nx\n" and not (own_stack.home / "outlast.db").exists()


@pytest.mark.slow
async def test_a_stack_of_an_earlier_format_starts_again_and_its_command_runs_once(lab):
    lab.script(bash(f"echo x >>f; {gated()}"))
    job = await lab.start()
    await lab.appears("f")
    before = lab.stack.state
    write_state(Home.open(lab.stack.home), before.model_copy(update={"store_format": ""}))
    assert "earlier release" in (await lab.cli("sessions")).err and not is_alive(before.worker)
    lab.write("go")
    await lab.finish(job)
    assert lab.read("f") == "x\n" and "earlier release" not in (await lab.cli("sessions")).err


async def test_the_tests_own_stacks_are_forks_which_keeps_their_run_short(lab):
    is_a_fork = "tests.support.fork_server" in psutil.Process(lab.stack.state.supervisor).cmdline()
    assert is_a_fork == (forks.meeting_place is not None)
