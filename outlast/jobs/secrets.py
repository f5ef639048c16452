"""A job's environment and keys, in a file that only its user can read. They never enter the store."""

from functools import lru_cache
from pathlib import Path
from secrets import token_hex

from outlast.base.errors import OutlastError
from outlast.base.home import Home, write_private
from outlast.contracts.settings import Secrets

JOB_HOME_VARIABLE = "OUTLAST_JOB_HOME"
"""Set for a job's commands, so that the command line can tell when an agent points it at its own stack."""


def save(home: Home, secrets: Secrets) -> str:
    return _write(home, secrets.model_dump_json())


def load(home: Home, secrets_id: str) -> Secrets:
    return _read(_path(home, secrets_id))


def duplicate(home: Home, secrets_id: str) -> str:
    """Each job has a file of its own, which goes with it. Copied as text, it keeps a newer outlast's fields."""
    path = _path(home, secrets_id)
    return _write(home, path.read_text(encoding="utf-8")) if path.exists() else secrets_id


def discard(home: Home, secrets_id: str) -> None:
    _path(home, secrets_id).unlink(missing_ok=True)


def _write(home: Home, text: str) -> str:
    secrets_id = token_hex(12)
    write_private(_path(home, secrets_id), text)
    return secrets_id


def _path(home: Home, secrets_id: str) -> Path:
    return home.folder("secrets") / f"{secrets_id}.json"


@lru_cache(maxsize=256)  # A file is never rewritten: new secrets get a new id.
def _read(path: Path) -> Secrets:
    try:
        return Secrets.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        raise OutlastError(
            f"The job's environment and keys cannot be read from {path}. `outlast resume --reload` supplies them anew."
        ) from None
