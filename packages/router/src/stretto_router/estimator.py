"""What a call would cost, from the prices that genai-prices bundles or from your own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from stretto_protocols import ConfigError, Price, estimate_tokens
from stretto_router.specs import DEFAULT_MODEL_SPECS

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


@dataclass(frozen=True, slots=True)
class CostEstimate:
    """Costs are in US dollars."""

    model: str
    input_tokens: int
    output_tokens: int
    input_cost: float
    output_cost: float

    @property
    def total_cost(self) -> float:
        return self.input_cost + self.output_cost

    @classmethod
    def at(cls, price: Price, model: str, input_tokens: int, output_tokens: int) -> CostEstimate:
        costs = input_tokens * price.input / 1e6, output_tokens * price.output / 1e6
        return cls(model, input_tokens, output_tokens, *costs)


class CostEstimator:
    """`pricing` adds or overrides prices, as `(input, output)` in dollars per million tokens.

    An answer's length cannot be known beforehand, so it is taken to be `output_tokens`.
    """

    def __init__(
        self, pricing: Mapping[str, Price | tuple[float, float]] | None = None, *, output_tokens: int = 256
    ) -> None:
        _check_count(output_tokens)
        self.output_tokens = output_tokens
        self.pricing: dict[str, Price] = {}
        for name, price in (pricing or {}).items():
            try:
                self.pricing[name] = price if isinstance(price, Price) else Price(*price)
            except (TypeError, ValueError):
                raise ConfigError(
                    f"The price of '{name}' is (input, output) in dollars per million tokens, not {price!r}."
                ) from None

    def find(self, model: str, input_tokens: int, output_tokens: int) -> CostEstimate | None:
        """Like `estimate`, but `None` for a model with no known price."""
        _check_count(input_tokens)
        _check_count(output_tokens)
        if price := self.pricing.get(model):
            return CostEstimate.at(price, model, input_tokens, output_tokens)
        if listing := _listing(model):
            from genai_prices import Usage

            usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens)
            bill = listing.model.calc_price(usage, listing.provider)
            costs = float(bill.total_price - bill.output_price), float(bill.output_price)
            return CostEstimate(model, input_tokens, output_tokens, *costs)
        return None

    def estimate(self, model: str, input_tokens: int, output_tokens: int | None = None) -> CostEstimate:
        output_tokens = self.output_tokens if output_tokens is None else output_tokens
        if found := self.find(model, input_tokens, output_tokens):
            return found
        raise ConfigError(
            f"No price is known for '{model}'. Check the name, or give its dollars per million tokens: "
            f"CostEstimator(pricing={{'{model}': (input, output)}})."
        )

    def estimate_from_text(self, model: str, text: str, output_tokens: int | None = None) -> CostEstimate:
        return self.estimate(model, estimate_tokens(text), output_tokens)

    def compare(self, text: str, models: Iterable[str] | None = None) -> list[CostEstimate]:
        """Estimates, cheapest first: for `models`, else those in `pricing`, else the default catalog."""
        if models is None:
            models = self.pricing or [spec.name for spec in DEFAULT_MODEL_SPECS if _listing(spec.name)]
        names = [models] if isinstance(models, str) else models
        return sorted([self.estimate_from_text(name, text) for name in names], key=lambda e: e.total_cost)


def listed_context_window(model: str) -> int | None:
    listing = _listing(model)
    return listing.model.context_window if listing else None


@lru_cache(maxsize=1024)
def _listing(model: str) -> PriceCalculation | None:
    """The entry for a name such as `gpt-4o`, `openai:gpt-4o` or `litellm:openai/gpt-4o`."""
    from genai_prices import Usage, calc_price

    vendor, _, name = model.partition(":")
    for reference, provider in ((name, vendor), (model, None), (name, None), (model.split("/")[-1], None)):
        with suppress(LookupError):
            return calc_price(Usage(input_tokens=1), reference, provider_id=provider)
    return None


def _check_count(tokens: int) -> None:
    if not isinstance(tokens, int) or tokens < 0:
        raise ConfigError(f"A number of tokens is a whole number from 0 up, not {tokens!r}.")
