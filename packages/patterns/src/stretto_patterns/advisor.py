"""Suggests a pattern for a task, by rules and without a model."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from stretto_patterns.advanced import TalkerReasoner
from stretto_patterns.agent import Agent
from stretto_patterns.call_counts import CallRange
from stretto_patterns.options import between, one_of
from stretto_patterns.orchestration import Hierarchical, Pipeline, Supervisor, Team
from stretto_patterns.pattern import Pattern
from stretto_patterns.resolution import Debate, EvaluatorOptimizer, SelfReflection, Voting
from stretto_protocols import MockLLM


class Quality(StrEnum):
    DRAFT = "draft"
    STANDARD = "standard"
    HIGH = "high"
    CRITICAL = "critical"


class Latency(StrEnum):
    REALTIME = "realtime"
    INTERACTIVE = "interactive"
    BATCH = "batch"


@dataclass
class Constraints:
    quality: Quality = Quality.STANDARD
    latency: Latency = Latency.INTERACTIVE
    max_cost_usd: float = 0.05
    fault_tolerant: bool = False
    multi_step: bool = False

    def __post_init__(self) -> None:
        self.quality, self.latency = (
            one_of(Quality, quality=self.quality),
            one_of(Latency, latency=self.latency),
        )
        between(0, float("inf"), max_cost_usd=self.max_cost_usd)


@dataclass(frozen=True)
class Recommendation:
    #: Its name in the registry.
    pattern: str
    reason: str
    #: The calls when every answer is accepted at once.
    estimated_calls: int
    estimated_cost_range: str
    alternatives: list[str]
    call_range: CallRange


@dataclass(frozen=True)
class _Advice:
    #: Builds the pattern at its smallest useful size, which is what the calls are counted on.
    example: Callable[[Agent], Pattern]
    reason: str
    alternatives: str


_DIRECT = _Advice(lambda a: Pipeline([a]), "One stage is the quickest and cheapest.", "talker_reasoner")
_CHEAP = _Advice(
    lambda a: TalkerReasoner(a, a), "A cheap model answers, and a strong one only on doubt.", "pipeline"
)
_REDUNDANT = _Advice(
    lambda a: Voting([a] * 3), "Three voters outvote one wrong answer.", "fan_out_fan_in debate"
)
_ARGUED = _Advice(
    lambda a: Debate([a, a], a), "Each side is argued before a judge decides.", "voting cross_reflection"
)
_REVIEWED = _Advice(
    SelfReflection, "A review of each draft catches its errors.", "cross_reflection evaluator_optimizer"
)
_SCORED = _Advice(
    lambda a: EvaluatorOptimizer(a, a),
    "Drafts improve until they meet your criteria.",
    "self_reflection cross_reflection",
)
_DELEGATED = _Advice(
    lambda a: Hierarchical(a, [Team("a", a, [a, a]), Team("b", a, [a, a])]),
    "A manager divides the work; counted for two teams of two.",
    "orchestrator_workers layered",
)
_ROUTED = _Advice(
    lambda a: Supervisor(a, {"a": a}), "Each request goes to one specialist.", "orchestrator_workers"
)
_STAGED = _Advice(
    lambda a: Pipeline([a] * 3), "Each step is a stage; counted for three.", "layered orchestrator_workers"
)

_CONTESTED = re.compile(
    r"\b(?:debat|argu|compar|pros and cons|trade-?off|versus|vs\b|decid|should (?:we|i)\b|adversar)"
)
_WRITTEN = re.compile(r"\b(?:cod(?:e|ing)\b|writ|draft|implement|generat|program|essay|refactor)")
_ORGANISED = re.compile(r"\b(?:teams?\b|delegat|coordinat|departments?\b|hierarch|manag)")
_SORTED = re.compile(r"\b(?:rout(?:e|es|ing)\b|classif|triag|categori[sz]|dispatch)")
_SEQUENCED = re.compile(r"\b(?:then|steps|step by step|stages|pipeline|after that|followed by)\b")


class PatternAdvisor:
    """Costs are calls times `usd_per_call`, a guess that you should set from your model and prompts."""

    def __init__(self, usd_per_call: float = 0.002) -> None:
        self.usd_per_call = between(0, float("inf"), usd_per_call=usd_per_call)

    def recommend(self, task: str, constraints: Constraints | None = None) -> Recommendation:
        constraints = constraints or Constraints()
        advice = _advise(task.casefold(), constraints)
        example = advice.example(Agent("member", MockLLM()))
        calls = example.call_range()
        assert calls.most is not None
        least, most = calls.least * self.usd_per_call, calls.most * self.usd_per_call
        warning = (
            " It may cost more than max_cost_usd, so set a budget." if most > constraints.max_cost_usd else ""
        )
        return Recommendation(
            example.pattern_type,
            advice.reason + warning,
            calls.least,
            f"${least:.4f}" if least == most else f"${least:.4f} to ${most:.4f}",
            advice.alternatives.split(),
            calls,
        )


def _advise(task: str, constraints: Constraints) -> _Advice:
    demanding = constraints.quality in (Quality.HIGH, Quality.CRITICAL)
    multi_step = constraints.multi_step or _SEQUENCED.search(task)
    if constraints.latency is Latency.REALTIME and not (
        demanding or multi_step or constraints.fault_tolerant
    ):
        return _DIRECT
    if constraints.max_cost_usd < 0.01:
        return _CHEAP
    if constraints.fault_tolerant:
        return _REDUNDANT
    if demanding:
        return _ARGUED if _CONTESTED.search(task) else _REVIEWED if _WRITTEN.search(task) else _SCORED
    if multi_step:
        return _DELEGATED if _ORGANISED.search(task) else _ROUTED if _SORTED.search(task) else _STAGED
    return _DIRECT
