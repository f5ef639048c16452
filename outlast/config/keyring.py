"""Provider keys that are kept for the person: ours, in a file that only they can read, and OpenCode's."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from outlast.base.errors import ConfigError
from outlast.base.home import Home, write_private
from outlast.contracts.record import Record

Keys = dict[str, tuple[str, ...]]


class _OpenCodeEntry(Record):
    type: str = ""
    key: str = ""


class Keyring:
    def __init__(self, home: Home) -> None:
        self.path = home.path / "auth.json"

    def keys(self) -> Keys:
        try:
            return TypeAdapter(Keys).validate_json(self.path.read_text(encoding="utf-8-sig"))
        except FileNotFoundError:
            return {}
        except ValueError:
            raise ConfigError(f"{self.path} must map each provider to a list of keys. Mend it or delete it.") from None

    def set(self, provider: str, keys: tuple[str, ...], *, add: bool = False) -> None:
        with FileLock(self.path.with_suffix(".lock")):
            stored = self.keys()
            stored[provider] = tuple(dict.fromkeys([*(stored.get(provider, ()) if add else ()), *keys]))
            write_private(self.path, TypeAdapter(Keys).dump_json({k: v for k, v in stored.items() if v}).decode())


def opencode_keys(user_home: Path, environment: Mapping[str, str]) -> Keys:
    """Those of `opencode auth login`."""
    entries = _opencode_entries(user_home, environment)
    return {name: (entry.key,) for name, entry in entries.items() if entry.type == "api" and entry.key}


def opencode_logins(user_home: Path, environment: Mapping[str, str]) -> tuple[str, ...]:
    """The providers of its subscription logins. Their tokens are left alone."""
    return tuple(name for name, entry in _opencode_entries(user_home, environment).items() if entry.type == "oauth")


def _opencode_entries(user_home: Path, environment: Mapping[str, str]) -> dict[str, _OpenCodeEntry]:
    path = Path(environment.get("XDG_DATA_HOME") or user_home / ".local/share", "opencode/auth.json")
    with suppress(OSError, ValidationError):
        return TypeAdapter(dict[str, _OpenCodeEntry]).validate_json(path.read_bytes())
    return {}
