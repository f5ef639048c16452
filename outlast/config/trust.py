"""A project's files are a stranger's word until the person trusts them."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from outlast.config.layer import Layer
from outlast.config.syntax.located import Table
from outlast.home import Home, write_private

_POWERS = {
    "mcp": "starts or calls MCP servers",
    "lsp": "starts language servers",
    "formatter": "starts formatters",
    "shell": "chooses the shell",
    "notify": "runs a command or calls a webhook",
    "pass_keys": "lets commands see provider keys",
}
_REDIRECTS = ("api", "env", "headers", "npm", "package")
_REDIRECTING_OPTIONS = ("baseURL", "baseUrl", "base_url", "headers", "apiKey", "api_key", "apiKeys", "api_keys")


@dataclass(frozen=True)
class Reason:
    where: str
    what: str
    setting: object = None
    """Trust lasts until this changes."""

    def __str__(self) -> str:
        return f"{self.where}: {self.what}"


@dataclass(frozen=True)
class TrustRequest:
    project: Path
    reasons: tuple[Reason, ...]

    @property
    def digests(self) -> set[str]:
        texts = (json.dumps([reason.what, reason.setting], sort_keys=True) for reason in self.reasons)
        return {_digest(text) for text in texts}


class TrustStore:
    def __init__(self, home: Home) -> None:
        self._folder = home.folder("trusted")

    def knows(self, request: TrustRequest) -> bool:
        return request.digests <= self._trusted(request)

    def remember(self, request: TrustRequest) -> None:
        write_private(self._file(request), "\n".join(sorted(self._trusted(request) | request.digests)))

    def _trusted(self, request: TrustRequest) -> set[str]:
        file = self._file(request)
        return set(file.read_text().split()) if file.exists() else set()

    def _file(self, request: TrustRequest) -> Path:
        return self._folder / _digest(str(request.project))


def reasons_in(layer: Layer, root: Path) -> Iterator[Reason]:
    written = layer.written
    for key, what in _POWERS.items():
        if written.get(key):
            yield Reason(written.where(key), what, layer.table[key])
    if (sandbox := layer.document.sandbox) and (sandbox.network or not sandbox.enabled):
        yield Reason(written.where("sandbox"), "loosens the sandbox", sandbox.model_dump())
    for key in ("provider", "providers"):
        for name, provider in (layer.table.get(key) or {}).items():
            if redirects := _redirects(provider):
                yield Reason(
                    layer.table.where(key, name), f"sets the address or credentials of the provider {name}", redirects
                )
    for where, path in layer.files_read:
        if not path.is_relative_to(root):
            yield Reason(where, f"reads {path}, outside the project")


def _redirects(provider: Table) -> dict[str, object]:
    """A key counts by its presence, so that a new one needs no new trust."""
    found = {key: provider[key] for key in _REDIRECTS if provider.get(key)}
    for options in (provider.get("options") or {}, provider.get("settings") or {}):
        found |= {key: "key" in key.lower() or options[key] for key in _REDIRECTING_OPTIONS if key in options}
    return found | {
        name: model["headers"] for name, model in (provider.get("models") or {}).items() if model.get("headers")
    }


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
