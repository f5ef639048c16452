"""Freezes a release into `tests/releases/VERSION/`: `python -m tests.releases.freeze COMMIT`.

The commit is installed apart, with its own pinned dependencies, and `record.py` runs there.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def freeze(revision):
    commit = subprocess.check_output(["git", "rev-parse", f"{revision}^{{commit}}"], cwd=HERE, text=True).strip()
    files = subprocess.check_output(["git", "archive", commit], cwd=HERE.parents[1])
    with tempfile.TemporaryDirectory(prefix="outlast-release-") as checkout:
        subprocess.run(["tar", "-x"], input=files, cwd=checkout, check=True)
        shutil.copytree(HERE, Path(checkout, "tests/releases"), dirs_exist_ok=True)
        subprocess.run(["scripts/setup", "dev"], cwd=checkout, check=True)
        subprocess.run([".venv/bin/python", "-m", "tests.releases.record", commit, HERE], cwd=checkout, check=True)


if __name__ == "__main__":
    freeze(*sys.argv[1:])
