"""Many documents, in two dialects, into one."""

from collections.abc import Iterable
from typing import Any

from outlast.config.schema import Document


def merge(documents: Iterable[Document]) -> Document:
    """Objects merge deeply, and anything else is replaced. The result has only V1's `agent` and `provider`."""
    merged: dict[str, Any] = {}
    for document in documents:
        fields = document.model_dump(exclude_unset=True)
        primaries = {name: agent | {"mode": "primary"} for name, agent in fields.pop("mode", {}).items()}
        agents = _deeply(primaries, fields.pop("agent", {}), fields.pop("agents", {}))
        dialects = (fields.pop(key, {}) for key in ("provider", "providers"))
        providers = _deeply(*({name: _as_v1(item) for name, item in dialect.items()} for dialect in dialects))
        merged = _deeply(merged, fields, {"agent": agents, "provider": providers})
    off = {key: False for key in ("lsp", "formatter") if key in merged and merged[key] is None}
    return Document.model_validate(merged | off)


def _as_v1(provider: dict[str, Any]) -> dict[str, Any]:
    headers = {"headers": provider.pop("headers", {})}
    return provider | {"options": _deeply(provider.pop("options", {}), provider.pop("settings", {}), headers)}


def _deeply(*tables: dict[str, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for table in tables:
        for key, value in table.items():
            both = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = _deeply(merged[key], value) if both else value
    return merged
