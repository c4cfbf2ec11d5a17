"""How much a task needs a strong model."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Literal, Self

from stretto_protocols import ConfigError, digest
from stretto_router import fitting
from stretto_router.features import extract
from stretto_router.outcomes import Outcomes, read_outcomes
from stretto_router.weights import Weights, default_weights, sigmoid

Signals = Mapping[str, Callable[[str], float]]

# A signal of 1 turns a 2 into a 6, and a 5 into a 9.
_SIGNAL_WEIGHT = 2.0
# Values stay strictly between 0 and 1, so that those thresholds mean every call and no call.
_MAX_LOGIT = 30.0


@dataclass(frozen=True, slots=True)
class DifficultyScore:
    """`value` runs from 0 to 1 and `score` from 1 to 10. `signals` holds what went into them."""

    value: float
    signals: dict[str, float] = field(default_factory=dict, hash=False)

    @property
    def score(self) -> int:
        return min(10, 1 + int(self.value * 10))

    @property
    def category(self) -> Literal["easy", "medium", "hard"]:
        return "easy" if self.is_easy else "hard" if self.is_hard else "medium"

    @property
    def is_easy(self) -> bool:
        return self.score <= 3

    @property
    def is_medium(self) -> bool:
        return 4 <= self.score <= 6

    @property
    def is_hard(self) -> bool:
        return self.score >= 7


class DifficultyScorer:
    """A small learned model of how much a strong model would add. It needs no download and no network.

    Each of `custom_signals` maps a task to a number from -1 (easier) through 0 to 1 (harder).
    """

    def __init__(self, custom_signals: Signals | None = None) -> None:
        self.custom_signals = dict(custom_signals or {})
        for name, signal in self.custom_signals.items():
            if not callable(signal):
                raise ConfigError(f"The signal '{name}' must be a function of the task, not {signal!r}.")
        self._weights = default_weights()

    def score(self, task: str) -> DifficultyScore:
        if not isinstance(task, str):
            raise ConfigError(f"score() takes the task as text, not {type(task).__name__}.")
        return self._with_signals(task, self._weights.logit(extract(task)))

    def score_unseen(self, task: str) -> DifficultyScore:
        """Like `score`, but a prompt that `fit` learned from is scored by a fit that left it out."""
        fitted = self._weights.fitted
        logit = fitted.held_out.get(digest(task)) if fitted else None
        return self.score(task) if logit is None else self._with_signals(task, logit)

    def fit(self, outcomes: Outcomes) -> Self:
        """Adapt to your prompts and models, in place of any earlier fit. More outcomes move it further."""
        self._weights = replace(self._weights, fitted=fitting.fit(self._weights, read_outcomes(outcomes)))
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all the weights as JSON. Custom signals are code, so give them to `load` again."""
        self._weights.save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], custom_signals: Signals | None = None) -> Self:
        scorer = cls(custom_signals)
        scorer._weights = Weights.load(path)
        return scorer

    def _with_signals(self, task: str, logit: float) -> DifficultyScore:
        signals = {"learned": sigmoid(logit)}
        for name, signal in self.custom_signals.items():
            strength = signal(task)
            if not isinstance(strength, Real) or strength != strength:
                raise ConfigError(f"The signal '{name}' must return a number from -1 to 1, not {strength!r}.")
            signals[name] = max(-1.0, min(1.0, float(strength)))
            logit += _SIGNAL_WEIGHT * signals[name]
        return DifficultyScore(sigmoid(max(-_MAX_LOGIT, min(_MAX_LOGIT, logit))), signals)
