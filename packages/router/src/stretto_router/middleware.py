"""Route each model call of an agent."""

from __future__ import annotations

import asyncio
import logging
from collections import deque
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

from stretto_protocols import (
    Capability,
    ConfigError,
    ContextWindowError,
    Diverged,
    ModelReply,
    ModelRequest,
    Provider,
    emit_event,
    step,
)
from stretto_router.curve import Curve, CurvePoint
from stretto_router.group import ProviderGroup
from stretto_router.lineup import Registry, read_registry
from stretto_router.needs import Needs, annotate, refusal
from stretto_router.outcomes import Outcomes
from stretto_router.selector import ModelSelector, SelectionResult
from stretto_router.specs import as_capability

logger = logging.getLogger("stretto.router")


class Routable(Protocol):
    def with_llm(self, llm: Provider, /) -> Any: ...


class RouterMiddleware:
    """Sends each call to the cheapest of `model_registry` that can do it.

    `wrap` routes an agent; `llm` is the same routing as a provider, for use anywhere a model goes.
    Each keeps its last `max_log` choices.
    """

    def __init__(
        self,
        model_registry: Registry,
        required_capability: Capability | str | None = None,
        selector: ModelSelector | None = None,
        *,
        max_log: int = 1_000,
    ) -> None:
        if max_log < 0:
            raise ConfigError(f"max_log must be 0 or more, not {max_log}.")
        self.model_registry = read_registry(model_registry)
        self.required_capability = as_capability(required_capability) if required_capability else None
        self.selector = selector or ModelSelector()
        self.max_log = max_log
        self.lineup = self.selector.lineup_for(self.model_registry)
        needs = Needs.of(ModelRequest(()), self.required_capability)
        causes = {
            model.name: needs.unmet_by(model.capabilities, None) or "" for model in self.lineup.candidates
        }
        if all(causes.values()):
            raise refusal(causes)
        self.llm = RoutedLLM(self)

    def wrap(self, agent: Routable) -> RoutedAgent:
        """A copy of the agent, with its tools and hooks, whose calls are routed."""
        if not hasattr(agent, "with_llm"):
            raise ConfigError(
                f"wrap() takes an Agent, not {type(agent).__name__}. Wrap each agent of a pattern."
            )
        routed: RoutedAgent = agent.with_llm(RoutedLLM(self))
        if not isinstance(routed, RoutedAgent):
            routed.__class__ = _routed_class(type(routed))
        return routed

    def wrap_all(self, agents: Iterable[Routable]) -> list[RoutedAgent]:
        return [self.wrap(agent) for agent in agents]

    def select(self, task: str | ModelRequest) -> SelectionResult:
        """The choice for a task, without calling a model."""
        return self.selector.select(task, self.required_capability, among=self.lineup)

    def curve(self, outcomes: Outcomes) -> Curve:
        return self.selector.curve(outcomes, among=self.lineup)

    def calibrate(
        self, outcomes: Outcomes, *, quality: float | None = None, strong_share: float | None = None
    ) -> CurvePoint:
        """`ModelSelector.calibrate` at these models' prices. Agents that are already wrapped follow it."""
        return self.selector.calibrate(
            outcomes, quality=quality, strong_share=strong_share, among=self.lineup
        )


class RoutedLLM(ProviderGroup):
    """The provider behind a `RouterMiddleware`."""

    def __init__(self, middleware: RouterMiddleware) -> None:
        super().__init__("router", middleware.model_registry)
        self._middleware = middleware
        self._log: deque[SelectionResult] = deque(maxlen=middleware.max_log)
        required = middleware.required_capability or Capability.GENERAL
        offers = [
            model.capabilities for model in middleware.lineup.candidates if required in model.capabilities
        ]
        self.capabilities = frozenset[Capability]().union(*offers)

    @property
    def routing_log(self) -> list[SelectionResult]:
        """The latest choices, oldest first, from all runs. It holds no prompt."""
        return list(self._log)

    async def generate(self, request: ModelRequest) -> ModelReply:
        overflowed: dict[str, str] = {}

        async def choose(*address: object) -> SelectionResult:
            return await self._choose(request, overflowed)

        while True:
            choice = await step(
                "route", choose, len(request.messages), len(overflowed), returns=SelectionResult
            )
            if choice.model not in self.providers:
                raise Diverged(
                    f"This run was routed to '{choice.model}', which is no longer in the registry."
                )
            try:
                reply = await self.providers[choice.model].generate(request)
            except ContextWindowError:
                # Token counts are estimates, so the provider has the last word.
                if not choice.alternatives:
                    raise
                overflowed[choice.model] = "refused it as too long"
                continue
            return annotate(
                reply,
                routed_model=choice.model,
                difficulty=choice.difficulty.score,
                estimated_cost=choice.cost_estimate.total_cost if choice.cost_estimate else None,
                reason=choice.reason,
            )

    async def _choose(self, request: ModelRequest, without: Mapping[str, str]) -> SelectionResult:
        middleware = self._middleware
        lineup = middleware.lineup
        if "rungs" not in vars(lineup):  # loading the price list would hold up every other run
            await asyncio.to_thread(getattr, lineup, "rungs")
        choice = middleware.selector.select(
            request, middleware.required_capability, among=lineup, without=without
        )
        self._log.append(choice)
        logger.info("%s", choice.reason)
        emit_event(
            "routing_decision",
            {
                "selected_model": choice.model,
                "difficulty": choice.difficulty.score,
                "estimated_cost": choice.cost_estimate.total_cost if choice.cost_estimate else None,
                "alternatives": choice.alternatives,
                "excluded": choice.excluded,
                "reason": choice.reason,
            },
        )
        return choice


class RoutedAgent:
    """What `wrap` returns. It is also an instance of the agent's own class, so it goes wherever that does."""

    __slots__ = ()

    @property
    def routing_log(self) -> list[SelectionResult]:
        """The latest choices, oldest first, from all runs of this agent."""
        return self.llm.routing_log if isinstance(self.llm, RoutedLLM) else []

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


@cache
def _routed_class(base: type) -> type[RoutedAgent]:
    return type(f"Routed{base.__name__}", (base, RoutedAgent), {"__slots__": (), "__module__": __name__})
