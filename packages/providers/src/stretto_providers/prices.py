"""Prices and context windows, from the data that genai-prices bundles. Nothing is fetched."""

from __future__ import annotations

import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from stretto_protocols import ConfigError, Price
from stretto_providers.lazy import Lazy

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_RATES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")


def as_price(price: Price | tuple[float, float] | None) -> Price | None:
    if price is None or isinstance(price, Price):
        return price
    try:
        return Price(*price)
    except (TypeError, ValueError):
        raise ConfigError(
            f"price is (input, output) in dollars per million tokens, each zero or more, not {price!r}."
        ) from None


class Listing:
    """One model's entry in the price list, looked up once."""

    def __init__(self, name: str, url: str, through_litellm: bool = False) -> None:
        self.entry = Lazy(lambda: _find(name, url, through_litellm))
        self._tiers: list[tuple[int, Price]] = []
        self._valid_until = 0.0

    @property
    def context_window(self) -> int | None:
        entry = self.entry.get()
        return entry.context_window if entry else None

    def price_for(self, input_tokens: int) -> Price | None:
        now = time.time()
        # Some prices change on a set date, or with the time of day.
        if now >= self._valid_until:
            self._tiers, self._valid_until = _tiers(self.entry.get(), now), now - now % 60 + 60
        for start, price in self._tiers:
            if input_tokens > start:
                return price
        return None


def _find(name: str, url: str, through_litellm: bool) -> ModelInfo | None:
    from genai_prices.data_snapshot import get_snapshot

    # A known host's own price comes first; at any other address, the price follows the model's name.
    searches = [(name, "litellm", None) if through_litellm else (name, None, url), (name, None, None)]
    for model, provider, address in (*searches, (name.rpartition("/")[2], None, None)):
        with suppress(LookupError):
            return get_snapshot().find_provider_model(model, None, provider, address)[1]
    return None


def _tiers(entry: ModelInfo | None, now: float) -> list[tuple[int, Price]]:
    """The rates for calls with more than so many input tokens, largest first."""
    if entry is None:
        return []
    prices = entry.get_prices(datetime.fromtimestamp(now, UTC))
    rates: list[Any] = [getattr(prices, name) for name in _RATES]
    if rates[0] is None or rates[1] is None:
        return []
    starts = {-1, *[tier.start for rate in rates for tier in getattr(rate, "tiers", ())]}
    return [(start, Price(*[_rate_above(rate, start) for rate in rates])) for start in sorted(starts)[::-1]]


def _rate_above(rate: Any, start: int) -> Any:
    if hasattr(rate, "tiers"):
        rate = [rate.base, *[tier.price for tier in rate.tiers if tier.start <= start]][-1]
    return None if rate is None else float(rate)
