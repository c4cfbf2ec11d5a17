"""Choose the cheapest model that can do a task, and say why."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from typing import Any

from stretto_protocols import Capability, ConfigError, Message, ModelRequest, Provider, did_you_mean
from stretto_router.curve import Curve, CurvePoint
from stretto_router.estimator import CostEstimate, CostEstimator
from stretto_router.lineup import Candidate, Lineup, Rung
from stretto_router.needs import Needs, refusal, tool_loop_note, user_turns
from stretto_router.outcomes import Outcome, Outcomes, read_outcomes
from stretto_router.scorer import DifficultyScore, DifficultyScorer
from stretto_router.specs import DEFAULT_MODEL_SPECS, ModelSpec, as_capability


@dataclass(frozen=True, slots=True)
class SelectionResult:
    model: str
    difficulty: DifficultyScore
    #: `None` if the model has no known price.
    cost_estimate: CostEstimate | None
    reason: str
    #: The other models that could have taken the request, cheapest first.
    alternatives: list[str] = field(default_factory=list, hash=False)
    #: The models that could not, each with the cause.
    excluded: dict[str, str] = field(default_factory=dict, hash=False)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> SelectionResult:
        cost = CostEstimate(**data["cost_estimate"]) if data["cost_estimate"] else None
        return cls(**{**data, "difficulty": DifficultyScore(**data["difficulty"]), "cost_estimate": cost})


class ModelSelector:
    """Chooses among `specs` (names or `ModelSpec`s), or by default among `DEFAULT_MODEL_SPECS`.

    With a `threshold`, which `calibrate` finds, a task whose difficulty `value` reaches it goes to the
    strongest model and any other to the cheapest. A conversation is as hard as the hardest of its last
    `turns` user messages, so that "go on" does not hand a proof to a small model.
    """

    def __init__(
        self,
        specs: Iterable[ModelSpec | str] | None = None,
        scorer: DifficultyScorer | None = None,
        estimator: CostEstimator | None = None,
        *,
        threshold: float | None = None,
        turns: int = 3,
    ) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise ConfigError(f"threshold is a difficulty value from 0 to 1, not {threshold}.")
        if turns < 1:
            raise ConfigError(f"turns must be at least 1, not {turns}.")
        self.scorer, self.estimator = scorer or DifficultyScorer(), estimator or CostEstimator()
        self.threshold, self.turns = threshold, turns
        self._own_specs = specs is not None
        self.specs = DEFAULT_MODEL_SPECS if specs is None else _read_specs(specs)
        self._lineup = Lineup([Candidate(spec, None, self.estimator) for spec in self.specs])

    def lineup_for(self, providers: Mapping[str, Provider]) -> Lineup:
        """These models, as `among` takes them, each with this selector's spec for it if it has one."""
        specs = {spec.name: spec for spec in self.specs} if self._own_specs else {}
        unused = [name for name in specs if name not in providers]
        if unused and (bare := [name for name in providers if name not in specs]):
            raise ConfigError(
                f"The spec '{unused[0]}' names no registered model. {did_you_mean(unused[0], bare)}"
            )
        return Lineup(
            [
                Candidate(specs.get(name) or ModelSpec(name), llm, self.estimator)
                for name, llm in providers.items()
            ]
        )

    def select(
        self,
        task: str | ModelRequest,
        required_capability: Capability | str | None = None,
        *,
        among: Lineup | None = None,
        without: Mapping[str, str] | None = None,
    ) -> SelectionResult:
        """Choose for a text, or for a whole request with its images, tools and output schema.

        `without` rules out models, each with the cause to report.
        """
        if not isinstance(task, str | ModelRequest):
            raise ConfigError(f"select() takes text or a ModelRequest, not {type(task).__name__}.")
        request = _as_request(task)
        needs = Needs.of(request, as_capability(required_capability) if required_capability else None)
        able, excluded = [], dict(without or {})
        for rung in (among or self._lineup).rungs:
            if cause := needs.unmet_by(rung.model.capabilities, rung.window):
                excluded[rung.model.name] = cause
            elif rung.model.name not in excluded:
                able.append(rung)
        if not able:
            raise refusal(excluded)

        texts = list(islice(user_turns(request), self.turns))
        texts = texts or ["\n".join(message.content for message in request.messages)]
        difficulty = max(map(self.scorer.score, texts), key=lambda score: score.value)
        chosen, why = self._pick(able, difficulty, tool_loop_note(request, "routed_model"))
        model = chosen.model
        notes = "".join(f"; {name} {cause}" for name, cause in excluded.items())
        return SelectionResult(
            model.name,
            difficulty,
            self._estimate(model, needs),
            f"Difficulty {difficulty.score}/10 ({difficulty.category}): {model.name} {why}{notes}.",
            [rung.model.name for rung in able if rung is not chosen],
            excluded,
        )

    def curve(self, outcomes: Outcomes, *, among: Lineup | None = None) -> Curve:
        """Cost against quality. Costs that the outcomes lack are estimated for the two ends of the lineup."""
        rows = [self._with_costs(row, among or self._lineup) for row in read_outcomes(outcomes)]
        return Curve.of([self.scorer.score_unseen(row.prompt).value for row in rows], rows)

    def calibrate(
        self,
        outcomes: Outcomes,
        *,
        quality: float | None = None,
        strong_share: float | None = None,
        among: Lineup | None = None,
    ) -> CurvePoint:
        """Set `threshold` to keep a share of the strong model's `quality`, or to send it a share of calls.

        Returns what that threshold achieves on these outcomes.
        """
        point = self.curve(outcomes, among=among).at(quality=quality, strong_share=strong_share)
        self.threshold = point.threshold
        return point

    def _pick(
        self, able: Sequence[Rung], difficulty: DifficultyScore, current: str | None
    ) -> tuple[Rung, str]:
        for rung in able:
            if rung.model.name == current:
                return rung, "goes on with its tool loop"
        if self.threshold is not None:
            if difficulty.value >= self.threshold:
                return _strongest(
                    able
                ), f"is the strongest, as {difficulty.value:.3f} >= {self.threshold:.3f}"
            return able[0], f"is the cheapest, as {difficulty.value:.3f} < {self.threshold:.3f}"
        if enough := [rung for rung in able if rung.ceiling >= difficulty.score]:
            rung = next((r for r in enough if r.model.spec.min_difficulty <= difficulty.score), enough[0])
            return rung, f"is the cheapest that covers it (up to {rung.ceiling})"
        return _strongest(able), "is the strongest that can take it"

    def _estimate(self, model: Candidate, needs: Needs) -> CostEstimate | None:
        usual = self.estimator.output_tokens
        return model.estimate(needs.input_tokens, min(usual, needs.max_tokens or usual))

    def _with_costs(self, outcome: Outcome, lineup: Lineup) -> Outcome:
        if outcome.strong_cost is None:
            needs = Needs.of(_as_request(outcome.prompt))
            weak, strong = (
                self._estimate(r.model, needs) for r in (lineup.rungs[0], _strongest(lineup.rungs))
            )
            if weak and strong:
                return replace(outcome, weak_cost=weak.total_cost, strong_cost=strong.total_cost)
        return outcome


def _strongest(rungs: Sequence[Rung]) -> Rung:
    """Of those with the highest ceiling, the dearest."""
    return max(reversed(rungs), key=lambda rung: rung.ceiling)


def _as_request(task: str | ModelRequest) -> ModelRequest:
    return ModelRequest([Message.user(task)]) if isinstance(task, str) else task


def _read_specs(given: Iterable[ModelSpec | str]) -> tuple[ModelSpec, ...]:
    items = [given] if isinstance(given, str) else given
    specs = tuple(ModelSpec(item) if isinstance(item, str) else item for item in items)
    if not specs or not all(isinstance(spec, ModelSpec) for spec in specs):
        raise ConfigError("specs takes one or more names or ModelSpecs. Providers go to RouterMiddleware.")
    if len({spec.name for spec in specs}) < len(specs):
        raise ConfigError("Two specs have the same name. Give each model one.")
    return specs
