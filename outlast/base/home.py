"""Where outlast keeps its state. Two homes never meet."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import platformdirs

from outlast.base.errors import ConfigError

_RESERVE_BYTES = 50_000_000


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def open(cls, path: Path | str | None = None) -> Self:
        """The home at `path`, else at `OUTLAST_HOME`, else in the user's data folder. Created if missing."""
        chosen = path or os.environ.get("OUTLAST_HOME") or platformdirs.user_data_path("outlast")
        resolved = Path(chosen).expanduser().resolve()
        resolved.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(resolved)

    def folder(self, name: str) -> Path:
        """A private subfolder, created if missing."""
        folder = self.path / name
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def lack_of_room(self) -> str | None:
        """No step begins without a reserve, so that there is room to record what is in flight."""
        if (free := shutil.disk_usage(self.path).free) >= _RESERVE_BYTES:
            return None
        return (
            f"The disk of {self.path} is full: {free / 1e6:.0f} MB are free, and jobs need "
            f"{_RESERVE_BYTES / 1e6:.0f}. Make room, and resume those that are suspended."
        )

    @property
    def calls(self) -> Path:
        """Holds a folder for each tool call that needs one: a keeper's files, or output too long to show."""
        return self.path / "calls"

    @property
    def worktrees(self) -> Path:
        return self.path / "worktrees"

    @property
    def clones(self) -> Path:
        return self.path / "clones"

    @property
    def host(self) -> str:
        """In a team, the name under which a worker serves this home."""
        file = self.path / "host"
        return file.read_text().strip() if is_team() and file.exists() else ""

    @property
    def database_url(self) -> str:
        if is_team() and not os.environ.get("OUTLAST_DATABASE_URL"):
            raise ConfigError(
                "TEMPORAL_ADDRESS selects a team's Temporal, so set OUTLAST_DATABASE_URL too, or unset it."
            )
        return os.environ.get("OUTLAST_DATABASE_URL") or f"sqlite:///{self.path / 'outlast.db'}"


def is_team() -> bool:
    return bool(os.environ.get("TEMPORAL_ADDRESS") or os.environ.get("TEMPORAL_PROFILE"))


def own_tenant() -> str:
    return os.environ.get("OUTLAST_TENANT", "")


def write_private(path: Path, content: str) -> None:
    """Replace a file that only its user may read. A reader, or a crash, sees the old content or the new."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as staged:
        staged.write(content)
        staged.flush()
        os.fsync(staged.fileno())
    Path(staged.name).replace(path)
