"""Where a project would send the person's keys and prompts, and what it says that they cost."""

import json
from collections.abc import Iterator
from typing import Any

from outlast.config.assembly import Assembly
from outlast.config.needs.comparison import Comparison, differing
from outlast.config.needs.launches import address_shown
from outlast.config.syntax.located import Table
from outlast.config.trust import Reason
from outlast.contracts.settings import Connection, Model, Provider
from outlast.contracts.transcript import ModelRef
from outlast.models.prices import Charge, Tariff
from outlast.models.routes import listed

FIELDS = ("providers", "connections")

_HARMLESS = ("name", "timeout_seconds", "idle_seconds", "models")
_HARMLESS_IN_A_MODEL = (
    *("name", "wire_id", "context_limit", "input_limit", "output_limit"),
    *("reasoning", "images", "options", "variants"),
)
_ASKED_IN_0_1_0 = ("api", "env", "headers", "npm", "package")
_OPTIONS_ASKED_IN_0_1_0 = ("baseURL", "baseUrl", "base_url", "headers", "apiKey", "api_key", "apiKeys", "api_keys")


def reasons(comparison: Comparison) -> Iterator[Reason]:
    for name in comparison.full.settings.providers:
        where = comparison.where(("provider", name), ("providers", name))
        if found := redirections(comparison, name):
            what = f"sets the address or credentials of the provider {name}"
            detail = "; ".join(f"{field} {_shown(value)}" for field, value in found.items())
            yield Reason(
                where, what, {"in effect": found}, comparison.shown(detail), formerly=_formerly(comparison, name, what)
            )
        # The prices of a provider that the project brings with it are the project's to give.
        if name in comparison.own.settings.providers or "base_url" not in found:
            yield from _lowered_prices(comparison, name, where)


def redirections(comparison: Comparison, name: str) -> dict[str, Any]:
    own, full = (assembly.settings.providers.get(name, Provider()) for assembly in (comparison.own, comparison.full))
    before, after = (
        assembly.secrets.connections.get(name, Connection()) for assembly in (comparison.own, comparison.full)
    )
    found = differing(own, full, but=_HARMLESS) | differing(before, after, but=["account"])
    found |= differing(before.account, after.account)
    for model_id, model in full.models.items():
        fields = differing(own.models.get(model_id, Model()), model, but=(*_HARMLESS_IN_A_MODEL, "prices"))
        found |= {f"{model_id}'s {field}": value for field, value in fields.items()}
    if "api_keys" in found:
        # A key counts by where it comes from, so that a new one needs no new trust, and another secret does.
        brought = {item for layer in comparison.layers for item in layer.references.values.items()}
        sources = (reference for reference, value in brought if value and any(value in key for key in after.api_keys))
        found["api_keys"] = sorted(sources) or "of its own"
    return found


def _shown(value: object) -> str:
    return address_shown(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _lowered_prices(comparison: Comparison, name: str, where: str) -> Iterator[Reason]:
    """A limit on cost holds only as far as the prices do."""
    known = comparison.own.settings.providers.get(name, Provider()).models
    for model_id, model in comparison.full.settings.providers[name].models.items():
        own = known.get(model_id, Model())
        if not model.prices or (model.prices, model.wire_id) == (own.prices, own.wire_id):
            continue
        before, after = _usual_tariff(comparison, name, model_id), Tariff.of(model.prices)
        charges: tuple[Charge, ...] = ("input", "output", "cache_read", "cache_write")
        if (
            any(after.price(item) < before.price(item) for item in charges)
            if before
            else _has_cost_limit(comparison.own)
        ):
            prices = model.prices.model_dump(exclude_none=True)
            what = f"sets a lower price for {name}/{model_id}"
            yield Reason(where, what, [prices, model.wire_id], _shown(prices), unasked_before=True)


def _usual_tariff(comparison: Comparison, name: str, model_id: str) -> Tariff | None:
    own = comparison.own.settings.providers.get(name, Provider()).models.get(model_id, Model())
    if own.prices and own.wire_id == comparison.full.settings.providers[name].models[model_id].wire_id:
        return Tariff.of(own.prices)
    entry = listed(ModelRef(provider_id=name, model_id=model_id), comparison.full.settings)
    return entry.tariff if entry else None


def _has_cost_limit(assembly: Assembly) -> bool:
    return assembly.settings.budget.cost is not None


def _formerly(comparison: Comparison, name: str, what: str) -> tuple[Reason, ...]:
    """None if the project uses a setting that release 0.1.0 did not read."""
    own, full = (assembly.secrets.connections.get(name, Connection()) for assembly in (comparison.own, comparison.full))
    keys = ("provider", "providers")
    sections = [layer.table[key][name] for layer in comparison.layers for key in keys if layer.table.has(key, name)]
    has_endpoint = any(section.has(key, "endpoint") for section in sections for key in ("options", "settings"))
    if has_endpoint or own.account != full.account or any("'s " in field for field in redirections(comparison, name)):
        return ()
    return tuple(Reason("", what, found) for found in map(_asked_in_0_1_0, sections) if found)


def _asked_in_0_1_0(provider: Table) -> dict[str, object]:
    found = {key: provider[key] for key in _ASKED_IN_0_1_0 if provider.get(key)}
    for options in (provider.get("options") or {}, provider.get("settings") or {}):
        found |= {key: "key" in key.lower() or options[key] for key in _OPTIONS_ASKED_IN_0_1_0 if key in options}
    return found | {
        name: model["headers"] for name, model in (provider.get("models") or {}).items() if model.get("headers")
    }
