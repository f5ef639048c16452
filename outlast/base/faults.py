"""Named points at which a test can kill or stall this process. Both sides of every commit are such points.

With OUTLAST_FAULTS naming a folder, a file there that has a point's name and holds `KILL` or `STOP` fires once.
If that folder holds one called `seen`, each point that is reached leaves its name in it.
If it holds one called `first`, the first process to reach a point leaves the name there, and is killed.
"""

import os
import signal
from contextlib import suppress
from pathlib import Path

_FOLDER = os.environ.get("OUTLAST_FAULTS")


def reach(point: str) -> None:
    if not _FOLDER:
        return
    if os.access(f"{_FOLDER}/seen", os.F_OK):
        Path(_FOLDER, "seen", point).touch()
    with suppress(FileNotFoundError, FileExistsError):
        Path(_FOLDER, "first", point).touch(exist_ok=False)
        signal.raise_signal(signal.SIGKILL)
    if os.access(f"{_FOLDER}/{point}", os.F_OK):
        with suppress(FileNotFoundError):
            hit = Path(_FOLDER, point).rename(Path(_FOLDER, f"{point}.hit"))
            signal.raise_signal(signal.Signals[f"SIG{hit.read_text().strip()}"])
