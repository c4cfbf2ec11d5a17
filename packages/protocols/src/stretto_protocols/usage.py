"""Tokens and money."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any


def estimate_tokens(text: str) -> int:
    """A rough count, characters / 4, for text that no provider has counted. Budgets never use it."""
    return (len(text) + 3) // 4


@dataclass(slots=True)
class Usage:
    """What one or more model calls used.

    `input_tokens` includes cache reads and writes, and `output_tokens` includes reasoning.
    `cost` is in US dollars, and `None` if any of the calls had no price. `estimated` means that
    some count did not come from a provider.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    calls: int = 1
    estimated: bool = False

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @classmethod
    def total(cls, usages: Iterable[Usage]) -> Usage:
        inputs = outputs = reads = writes = reasoning = calls = 0
        cost: float | None = 0.0
        estimated = False
        for usage in usages:
            inputs += usage.input_tokens
            outputs += usage.output_tokens
            reads += usage.cache_read_tokens
            writes += usage.cache_write_tokens
            reasoning += usage.reasoning_tokens
            calls += usage.calls
            estimated = estimated or usage.estimated
            cost = None if cost is None or usage.cost is None else cost + usage.cost
        return cls(inputs, outputs, reads, writes, reasoning, cost, calls, estimated)

    def __add__(self, other: Usage) -> Usage:
        return Usage.total((self, other))

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.__slots__}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Usage:
        return cls(**data)


@dataclass(frozen=True, slots=True)
class Price:
    """US dollars per million tokens. Cache rates that are not given equal the input rate."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    def __post_init__(self) -> None:
        for rate in (self.input, self.output, self.cache_read or 0, self.cache_write or 0):
            if not 0 <= rate < float("inf"):
                raise ValueError(f"A price is zero or more dollars per million tokens, not {rate}.")

    def ceiling(self, input_tokens: int, output_tokens: int) -> float:
        """The most that these tokens can cost: writing the input to a cache may cost more than sending it."""
        return (input_tokens * max(self.input, self.cache_write or 0) + output_tokens * self.output) / 1e6

    def cost(self, usage: Usage) -> float:
        total = usage.input_tokens * self.input + usage.output_tokens * self.output
        if usage.cache_read_tokens and self.cache_read is not None:
            total += usage.cache_read_tokens * (self.cache_read - self.input)
        if usage.cache_write_tokens and self.cache_write is not None:
            total += usage.cache_write_tokens * (self.cache_write - self.input)
        return total / 1e6
