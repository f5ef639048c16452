"""What a call costs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal, Self

from outlast.contracts.settings import Prices
from outlast.contracts.transcript import Tokens

Charge = Literal["input", "output", "cache_read", "cache_write", "hour_write"]

_MILLION = 1_000_000
# Anthropic's ratio of an hour in the cache to plain input, for prices that do not say.
_HOUR_WRITE = 2


@dataclass(frozen=True)
class Metered:
    """What a provider counted for one call."""

    tokens: Tokens
    hour_writes: int = 0
    """Those of the cache writes that are kept for an hour."""
    tier: str = ""
    """Of service, such as `priority` or `flex`."""
    billed: float | None = None
    """In dollars, from a provider that says what it charged."""


@dataclass(frozen=True)
class Rate:
    charge: Charge
    dollars: float
    """For a million tokens."""
    above: int = 0
    """It holds for all of a call whose input is longer than this."""
    tier: str = ""


@dataclass(frozen=True)
class OffPeak:
    rates: tuple[Rate, ...]
    minutes: Mapping[int, tuple[range, ...]]
    """Of the day in UTC, by ISO weekday."""

    def covers(self, moment: datetime) -> bool:
        return any(moment.hour * 60 + moment.minute in span for span in self.minutes.get(moment.isoweekday(), ()))


@dataclass(frozen=True)
class Tariff:
    rates: tuple[Rate, ...]
    """Has at least the plain rates for input and output."""
    off_peak: OffPeak | None = None

    @classmethod
    def of(cls, prices: Prices) -> Self:
        given: dict[Charge, float | None] = {
            "input": prices.input,
            "output": prices.output,
            "cache_read": prices.cache_read,
            "cache_write": prices.cache_write,
        }
        return cls(tuple(Rate(charge, dollars) for charge, dollars in given.items() if dollars is not None))

    def times(self, factor: float) -> Self:
        return replace(self, rates=tuple(replace(rate, dollars=rate.dollars * factor) for rate in self.rates))

    def price(self, charge: Charge, length: int = 0, tier: str = "") -> float:
        """Dollars for a million tokens, in a call with so much input."""
        fitting = [r for r in self.rates if r.charge == charge and r.above < max(length, 1) and r.tier in ("", tier)]
        if fitting:
            return max(fitting, key=lambda rate: (rate.above, rate.tier)).dollars
        return self.price("input", length, tier) * (_HOUR_WRITE if charge == "hour_write" else 1)

    def cost(self, used: Metered, at: datetime | None = None) -> float:
        if self.off_peak and self.off_peak.covers(at or datetime.now(UTC)):
            return Tariff(self.off_peak.rates).cost(used)
        tokens = used.tokens
        amounts: dict[Charge, int] = {
            "input": tokens.input,
            "output": tokens.output + tokens.reasoning,
            "cache_read": tokens.cache.read,
            "cache_write": tokens.cache.write - used.hour_writes,
            "hour_write": used.hour_writes,
        }
        return sum(count * self.price(charge, tokens.sent(), used.tier) for charge, count in amounts.items()) / _MILLION


FREE = Tariff.of(Prices(input=0, output=0))
