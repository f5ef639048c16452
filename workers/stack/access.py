"""What the embedded HTTP server shares with the person's own commands: its password, and their environment."""

import os
import secrets
from collections.abc import Mapping

from filelock import FileLock

from outlast.base.home import Home, write_private
from outlast.contracts.settings import Secrets


def password(home: Home) -> str:
    """Made on first use."""
    file = home.path / "server-password"
    if not file.exists():
        with FileLock(file.with_suffix(".lock")):
            if not file.exists():
                write_private(file, secrets.token_urlsafe(24))
    return file.read_text().strip() or secrets.token_urlsafe(24)


def lend_environment(home: Home, environment: Mapping[str, str]) -> None:
    """The stack has no keys of its own, so jobs started through its server get those of the shell that lent them."""
    write_private(home.path / "server-environment.json", Secrets(environment=dict(environment)).model_dump_json())


def lent_environment(home: Home) -> dict[str, str]:
    file = home.path / "server-environment.json"
    return Secrets.model_validate_json(file.read_bytes()).environment if file.exists() else dict(os.environ)
