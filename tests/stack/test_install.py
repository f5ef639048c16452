"""Installed outside the checkout: the demo passes, in any locale, and an upgrade restarts the stack."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.cases import first_of
from tests.support.lab import lab_on
from tests.support.scripts import Held, bash, gated
from tests.support.stack import run_command
from tests.support.waiting import until

CHECKOUT = Path(__file__).parents[2]
ONLY_ASCII = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}


@pytest.fixture
def source(tmp_path):
    """What a clone would hold, as a repository."""
    copy, listing = tmp_path / "source", ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in filter(None, subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0")):
        if (CHECKOUT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name, follow_symlinks=False)
    for command in ("init -q", "add -A", "-c user.name=Test -c user.email=test@example.com commit -qm Copy"):
        subprocess.run(["git", *command.split()], cwd=copy, check=True)
    return copy


def wheel_of(source, *options):
    """By way of a source distribution, unless it is given `--wheel`."""
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", *options, source], check=True, capture_output=True)
    (wheel,) = source.glob("dist/*.whl")
    return wheel


def install(requirement, environment):
    """Returns the folder of its packages."""
    venv.create(environment)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", "--force-reinstall"]
    pip.append("--no-compile")
    subprocess.run([*pip, "--no-deps", requirement], check=True, capture_output=True)
    # The dependencies are borrowed. A plain path brings none of the checkout's own import hooks with it.
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    if not (monty := environment / "bin/monty").exists():
        monty.symlink_to(Path(sysconfig.get_path("scripts"), "monty"))
    return packages


@first_of("form", ["wheel", "git"])
async def test_the_demo_passes_in_an_ascii_locale_when_installed_from(form, source, own_stack, tmp_path):
    packages = install(wheel_of(source, "--wheel") if form == "wheel" else f"git+file://{source}", tmp_path / "venv")
    shutil.rmtree(source)
    ran = await run_command(tmp_path / "venv/bin/outlast", "demo", env=own_stack.environment | ONLY_ASCII, cwd=tmp_path)
    assert ran.code == 0, ran
    assert all(claim in ran.out for claim in ("not started again", "none got it twice", "merged it once"))
    assert f"{own_stack.state.ui}/namespaces/default/workflows/ses_" in ran.err and ran.err.count("kill -9") == 2
    assert "taxes.py | outlast map -j 3" in ran.err and "first start" in ran.err
    assert {path.name.partition("-")[0] for path in packages.iterdir()} == {"outlast", "dependencies.pth"}


@first_of(("locale", "options"), [({"PYTHONIOENCODING": "ascii"}, []), (ONLY_ASCII, ["--direct"])])
async def test_any_text_goes_through_in_an_ascii_locale(lab, locale, options):
    lab.script(bash("echo é > 새.txt"), "끝")
    ran = await lab.cli("run", *options, "파일을 만들어", env=locale, afresh=True)
    assert (ran.code, ran.out.strip(), lab.read("새.txt")) == (0, "끝", "é\n"), ran.err
    assert lab.model.requests[0].contents("user") == ["파일을 만들어"]


@pytest.mark.slow
async def test_after_an_upgrade_the_stack_restarts_when_no_reply_would_be_lost(source, own_stack, model, tmp_path):
    program = tmp_path / "venv/bin/outlast"
    install(wheel_of(source), tmp_path / "venv")
    assert (await run_command(program, "up", env=own_stack.environment, cwd=tmp_path)).code == 0
    async with lab_on(own_stack, model, tmp_path) as lab:
        lab.script(held := Held(bash(f"echo once >> log; {gated()}")))
        job, before = await lab.start(), own_stack.state
        await until(lambda: model.requests, "the request")
        shutil.rmtree(source / "dist")
        (init := source / "outlast/__init__.py").write_text(init.read_text() + '__version__ = "99.0"\n')
        install(wheel_of(source), tmp_path / "venv")
        await until(lambda: "waits for a safe moment" in own_stack.log(), "it to notice")
        assert own_stack.state.supervisor == before.supervisor
        held.release()
        await until(lambda: own_stack.state.version == "99.0" and own_stack.state.is_up(), "the restart")
        lab.write("go")
        await lab.finish(job)
        assert lab.read("log") == "once\n" and len(model.requests) == 2 and own_stack.state.ui == before.ui
