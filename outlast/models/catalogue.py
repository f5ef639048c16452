"""Limits and prices, from the table that LiteLLM ships."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from outlast.contracts.base import Record
from outlast.settings import Prices

_MILLION = 1_000_000
_LONG_CONTEXTS = {"_above_200k_tokens": 200_000, "_above_272k_tokens": 272_000}


class LongContext(Record):
    """What a request costs once its input is over a threshold."""

    above: int
    prices: Prices


class Entry(Record):
    input_limit: int | None = None
    output_limit: int | None = None
    prices: Prices | None = None
    long_context: LongContext | None = None
    images: bool | None = None
    reasoning: bool | None = None
    responses_only: bool = False
    retired_on: str = ""
    successor: str = ""


def find(provider: str, model: str) -> Entry | None:
    """`provider` is LiteLLM's name for it."""
    table = _table()
    for key in (f"{provider}/{model}", model):
        if key in table and table[key].get("litellm_provider") == provider:
            return _entry(table[key])
    if provider == "openrouter":  # It charges the maker's price, and the table lists few of its models.
        maker, _, name = model.partition("/")
        maker = {"google": "gemini", "x-ai": "xai", "mistralai": "mistral"}.get(maker, maker)
        entry = find(maker, name) or find(maker, name.replace(".", "-"))
        return entry and entry.model_copy(update={"responses_only": False})
    return None


def names(provider: str) -> list[str]:
    """The provider's models that can call tools."""
    rows = ((key, row) for key, row in _table().items() if row.get("litellm_provider") == provider)
    usable = (
        key for key, row in rows if row.get("mode") in ("chat", "responses") and row.get("supports_function_calling")
    )
    return sorted({key.removeprefix(f"{provider}/") for key in usable if not key.startswith("ft:")})


@cache
def _table() -> dict[str, dict[str, Any]]:
    package = find_spec("litellm")
    assert package and package.origin
    table: dict[str, dict[str, Any]] = json.loads(
        Path(package.origin).with_name("model_prices_and_context_window_backup.json").read_bytes()
    )
    return table


def _entry(row: dict[str, Any]) -> Entry:
    tiers = ((above, _prices(row, suffix)) for suffix, above in _LONG_CONTEXTS.items())
    return Entry(
        input_limit=row.get("max_input_tokens"),
        output_limit=row.get("max_output_tokens"),
        prices=_prices(row, ""),
        long_context=next((LongContext(above=above, prices=prices) for above, prices in tiers if prices), None),
        images=row.get("supports_vision", False),
        reasoning=row.get("supports_reasoning", False),
        responses_only=row.get("mode") == "responses",
        retired_on=row.get("deprecation_date", ""),
        successor=row.get("successor_model", ""),
    )


def _prices(row: dict[str, Any], suffix: str) -> Prices | None:
    columns = {
        "input": "input_cost_per_token",
        "output": "output_cost_per_token",
        "cache_read": "cache_read_input_token_cost",
        "cache_write": "cache_creation_input_token_cost",
    }
    found = {
        name: row[column + suffix] * _MILLION
        for name, column in columns.items()
        if row.get(column + suffix) is not None
    }
    return Prices.model_validate(found) if {"input", "output"} <= found.keys() else None
