"""Programs that the tests install for themselves, into the same cache as outlast's own."""

import asyncio
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs
from filelock import FileLock

from outlast.base import binaries


def from_conda(command, package):
    with ThreadPoolExecutor() as thread:
        return thread.submit(asyncio.run, binaries.ensure(binaries.Program(command, package))).result()


def node_path():
    """A PATH that has node and npm."""
    return f"{from_conda('npm', 'nodejs').parent}:{os.environ['PATH']}"


def from_npm(package):
    """The `node_modules` folder that holds it."""
    folder = Path(platformdirs.user_cache_path("outlast"), "test-packages", package.replace("/", "-"))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            install = ["npm", "install", "--no-audit", "--no-fund", "--prefix", folder, package]
            subprocess.run(install, env=os.environ | {"PATH": node_path()}, check=True, capture_output=True)
            (folder / "complete").touch()
    return folder / "node_modules"


def opencode_environment(home):
    """A scratch home, and none of its calls to the outside."""
    home.mkdir(exist_ok=True)
    switches = [
        f"DISABLE_{name}" for name in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE")
    ]
    return {"PATH": node_path(), "HOME": str(home)} | {f"OPENCODE_{name}": "1" for name in (*switches, "PURE")}
