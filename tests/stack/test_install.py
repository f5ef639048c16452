"""Installed outside the checkout, the demo passes."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.stack import run_command

CHECKOUT = Path(__file__).parents[2]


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


@pytest.mark.parametrize("form", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
async def test_the_demo_passes_when_installed_from(form, source, own_stack, tmp_path):
    requirement = f"git+file://{source}"
    if form == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True, capture_output=True)
        (requirement,) = source.glob("dist/*.whl")
    environment = tmp_path / "venv"
    venv.create(environment)
    install = [sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", "--no-deps", requirement]
    subprocess.run(install, check=True, capture_output=True)
    # The dependencies are borrowed. A plain path brings none of the checkout's own import hooks with it.
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source)

    ran = await run_command(environment / "bin/outlast", "demo", env=own_stack.environment, cwd=tmp_path)
    assert ran.code == 0, ran
    assert "The worker was killed" in ran.out and "started 2 times and ran 2 times. It passes." in ran.out
    assert f"{own_stack.state.ui}/namespaces/default/workflows/ses_" in ran.out
    assert {path.name.partition("-")[0] for path in packages.iterdir()} == {"outlast", "dependencies.pth"}
