"""Compression as a wrapper around agents."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from functools import cache
from typing import TYPE_CHECKING, Any

from stretto_compress.compressor import MessageCompressor
from stretto_protocols import Budget, Compressor, ConfigError, Runnable


class CompressedAgent:
    """What `wrap` returns. It is also an instance of the agent's own class, so it goes wherever that does."""

    __slots__ = ()

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class CompressMiddleware:
    """Shortens an agent's tool results, and its answers where they are handed to another agent.

    What `run` returns is whole. `target_ratio` applies if no `compressor` is given. A `budget` is shared by
    all the agents that are wrapped, on top of their own.
    """

    def __init__(
        self, compressor: Compressor | None = None, budget: Budget | None = None, target_ratio: float = 0.5
    ) -> None:
        if compressor is not None and not hasattr(compressor, "compress"):
            raise ConfigError(
                f"A compressor is an object with a compress() method, not {compressor!r:.80}. "
                "For a ratio, write CompressMiddleware(target_ratio=...)."
            )
        self.compressor = MessageCompressor(target_ratio) if compressor is None else compressor
        self.budget = budget

    def wrap(self, agent: Runnable) -> CompressedAgent:
        """A copy of the agent or pattern, with its tools and hooks."""
        if not hasattr(agent, "set_compressor"):
            raise ConfigError(f"wrap() takes an agent or a pattern, not {type(agent).__name__}.")
        twin: Any = copy(agent)
        vars(twin).pop("_memory", None)  # the threads and waiting runs of the original
        twin.set_compressor(self.compressor)
        if self.budget is not None:
            twin.set_budget(*[own for own in twin._hooks.budgets if own is not self.budget], self.budget)
        if not isinstance(twin, CompressedAgent):
            twin.__class__ = _compressed_class(twin.__class__)
        wrapped: CompressedAgent = twin
        return wrapped

    def wrap_all(self, agents: Iterable[Runnable]) -> list[CompressedAgent]:
        return [self.wrap(agent) for agent in agents]


@cache
def _compressed_class(base: type) -> type:
    return type(
        f"Compressed{base.__name__}", (base, CompressedAgent), {"__slots__": (), "__module__": __name__}
    )
