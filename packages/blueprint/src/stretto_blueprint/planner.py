"""The fewest and the most model calls and dollars of each workflow, worked out without running it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial

from stretto_blueprint.findings import Findings
from stretto_blueprint.models import ModelLike, Models
from stretto_blueprint.outline import Closed, Outline
from stretto_blueprint.readiness import models_behind
from stretto_blueprint.runtime import require_workflow
from stretto_blueprint.schema import BlueprintSpec, SLASpec
from stretto_blueprint.validation import chain_of
from stretto_patterns import CallRange, MockLLM, calls_of
from stretto_protocols import ConfigError, Price, estimate_tokens

# Dollars go through the patterns' own counting of calls, as whole numbers of this unit.
_UNITS_PER_DOLLAR = 10**9
_UNKNOWN = CallRange(0, None)

#: What one model call of an agent counts for, on the binding of that name.
Weight = Callable[[str, str], CallRange]


@dataclass(frozen=True)
class WorkflowPlan:
    """`None` is unknown: a model has no price, or a third-party pattern has no bound."""

    workflow: str
    least_calls: int
    most_calls: int | None
    least_usd: float | None
    most_usd: float | None
    #: The dollar cap that the blueprint puts on one run. `most_usd` is never above it.
    cap_usd: float | None
    #: The agents whose model or price is not known.
    unpriced: list[str]


def plan_blueprint(
    spec: BlueprintSpec,
    workflow: str | None = None,
    *,
    model: ModelLike | None = None,
    base_url: str | None = None,
    price: Price | tuple[float, float] | None = None,
    providers: Mapping[str, ModelLike] | None = None,
    input_tokens: int = 2_000,
    output_tokens: int = 1_000,
) -> list[WorkflowPlan]:
    """A plan for one workflow, or for each. No key is needed, and nothing under `python:` is imported.

    The least cost is that of the prompts alone. For the most, each call also reads `input_tokens` and
    writes its `max_tokens`, or else `output_tokens`, on the dearest model that it can reach.
    """
    if min(input_tokens, output_tokens) < 1:
        raise ConfigError("input_tokens and output_tokens must be at least 1.")
    outline = Outline(spec)
    names = list(spec.workflows) if workflow is None else [require_workflow(workflow, spec.workflows)]
    options = {key: value for key, value in (("base_url", base_url), ("price", price)) if value is not None}
    default = os.environ.get("STRETTO_MODEL") or None
    models = Models(spec, Findings(spec.source), model, default, providers or {}, options, needs_keys=False)
    unpriced: set[str] = set()

    def attempts(agent: str, binding: str) -> CallRange:
        """A cascade may ask each of its models, and each but the last to rate its answer."""
        routings = [each.routing for each in chain_of(spec, binding) if each.routing and model is None]
        tries = [
            len(routing.models) + (len(routing.models) - 1) * (routing.min_confidence is not None)
            for routing in routings
            if routing.strategy == "cascade"
        ]
        return CallRange(1, max(tries, default=1))

    def dollars(agent: str, binding: str) -> CallRange:
        declared, provider = spec.agents[agent], models.for_agent(agent, binding)
        prompt = estimate_tokens(declared.prompt)
        read = prompt + input_tokens
        written = (declared.settings and declared.settings.max_tokens) or output_tokens
        prices = [each.price_for(read) for each in models_behind(provider)] if provider else [None]
        if not (known := [each for each in prices if each]) or None in prices:
            unpriced.add(agent)
            return _UNKNOWN
        least = min(prompt * each.input + each.output for each in known) / 1e6
        most = max(each.ceiling(read, written) for each in known) * (attempts(agent, binding).most or 1)
        return CallRange(round(least * _UNITS_PER_DOLLAR), round(most * _UNITS_PER_DOLLAR))

    calls, costs = _Tally(outline, attempts, model is None), _Tally(outline, dollars, model is None, True)
    plans = []
    for name in names:
        count, cost, cap = calls.workflow(name, ""), costs.workflow(name, ""), _cap(outline, name)
        unknown = [agent for agent in outline.reach(name)[1] if agent in unpriced]
        least = None if unknown else cost.least / _UNITS_PER_DOLLAR
        most = None if cost.most is None else cost.most / _UNITS_PER_DOLLAR
        plans.append(WorkflowPlan(name, count.least, count.most, least, most, cap, unknown))
    return plans


class _Tally:
    """Adds up a weight for each model call. With `capped` the weights are money, which budgets limit."""

    def __init__(self, outline: Outline, weight: Weight, falls_back: bool, capped: bool = False) -> None:
        self.outline, self.weight, self.falls_back, self.capped = outline, cache(weight), falls_back, capped
        self.workflow = cache(self._workflow)

    def _workflow(self, name: str, backup: str) -> CallRange:
        declared = self.outline.spec.workflows[name]
        total = once = self._pattern(name, backup)
        if recovery := declared.recovery:
            has_fallback = recovery.fallback_provider and self.falls_back and not backup
            last = self._pattern(name, recovery.fallback_provider) if has_fallback else CallRange()
            total = once | once * (recovery.max_retries + 1) + last
        total = calls_of(self.outline.reviewed(name, Closed(name, total)))
        if self.capped and (cap := _cap(self.outline, name)) is not None:
            limit = round(cap * _UNITS_PER_DOLLAR)
            return CallRange(total.least, limit if total.most is None else min(total.most, limit))
        return total

    def _pattern(self, name: str, backup: str) -> CallRange:
        outline, llm = self.outline, MockLLM()
        if outline.spec.workflows[name].pattern in (
            "react",
            "meta_orchestrator",
        ):  # they count turns themselves
            (member,) = outline.uses[name]
            if member in outline.spec.agents:
                turns = outline.pattern(name, partial(outline.agent, llm=llm)).call_range()
                return self._weighed(member, backup, turns)

        def agent(member: str) -> Closed:
            return Closed(member, self._weighed(member, backup, calls_of(outline.agent(member, llm))))

        inner = {member: self.workflow(member, backup) for member in outline.inner(name)}
        return outline.pattern(name, agent, inner).call_range()

    def _weighed(self, agent: str, backup: str, turns: CallRange) -> CallRange:
        each = self.weight(agent, backup or self.outline.spec.agents[agent].provider)
        most = None if each.most is None or turns.most is None else each.most * turns.most
        return CallRange(each.least * turns.least, most)


def _cap(outline: Outline, name: str) -> float | None:
    spec = outline.spec
    caps = [spec.contracts[name].sla.cost_max_usd] if name in spec.contracts else []
    if not caps and "cost_cap" not in spec.guardrails:
        workflows, agents = outline.reach(name)
        lists = [
            *(spec.workflows[n].guardrails for n in workflows),
            *(spec.agents[n].guardrails for n in agents),
        ]
        caps += [SLASpec().cost_max_usd] if any("cost_cap" in each for each in lists) else []
    if spec.observability and spec.observability.cost_budget:
        caps.append(spec.observability.cost_budget.daily_usd)
    return min(caps, default=None)
