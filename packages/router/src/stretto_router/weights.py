"""The scorer's model: linear heads over a prompt's features, stored as versioned JSON."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from functools import cache
from itertools import repeat
from math import isfinite, tanh
from pathlib import Path
from typing import Any

from stretto_protocols import ConfigError
from stretto_router.features import Features

FORMAT = "stretto-difficulty"
VERSION = 1

# Jargon or a language that the weights do not cover is no sign of an easy task: it pulls towards a 7.
_UNREADABLE = 0.6
# A lettered list may be the requirements of a hard task and no quiz, so a very hard reading still counts.
_LIST_DISCOUNT = 1.5


def sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * tanh(logit / 2)


def gain_logit(gain: float) -> float:
    """Put outcomes on the scale of difficulty: a strong model that adds 20 points in 100 is the middle."""
    return 5 * (gain - 0.2)


@dataclass(frozen=True, slots=True)
class Head:
    bias: float
    shape: dict[str, float]
    terms: dict[str, float] = field(repr=False)

    def __call__(self, features: Features) -> float:
        words = sum(map(self.terms.get, features.terms, repeat(0.0))) * features.term_value
        shape = features.shape
        return self.bias + words + sum([weight * shape[name] for name, weight in self.shape.items()])

    def to_dict(self) -> dict[str, Any]:
        return {"bias": self.bias, "shape": self.shape, "terms": self.terms}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Head:
        head = cls(data["bias"], data["shape"], data["terms"])
        if not isfinite(head.bias + sum(head.shape.values()) + sum(head.terms.values())):
            raise ValueError("a weight is not a finite number")
        return head


@dataclass(frozen=True, slots=True)
class Fitted:
    """What a user's outcomes taught: how far to trust the shipped heads, and what to add to them."""

    trust: float
    head: Head
    #: For each training prompt's digest, its logit from a fit that did not see it.
    held_out: dict[str, float] = field(default_factory=dict, repr=False)

    def __call__(self, features: Features, prior: float) -> float:
        return self.trust * prior + self.head(features)


@dataclass(frozen=True, slots=True)
class Weights:
    """A head for each kind of prompt, because what makes one kind hard says little about another."""

    general: Head
    multiple_choice: Head
    word_problem: Head
    is_word_problem: Head
    credit: str = ""
    fitted: Fitted | None = None

    def prior(self, features: Features) -> float:
        """The logit of difficulty before any fitting."""
        general = max(map(self._everyday, features.ends()))
        if features.multiple_choice:
            return max(self.multiple_choice(features), general - _LIST_DISCOUNT)
        share = sigmoid(self.is_word_problem(features))
        return share * self.word_problem(features) + (1 - share) * general

    def _everyday(self, features: Features) -> float:
        logit = self.general(features)
        words = list(filter(str.isalpha, features.terms))
        unknown = len(words) - sum(map(self.general.terms.__contains__, words))
        return logit + unknown / (len(words) + 1) * max(0, _UNREADABLE - logit)

    def logit(self, features: Features) -> float:
        prior = self.prior(features)
        return self.fitted(features, prior) if self.fitted else prior

    def save(self, path: str | os.PathLike[str]) -> None:
        data: dict[str, Any] = {"format": FORMAT, "version": VERSION, "credit": self.credit}
        data["heads"] = {name: getattr(self, name).to_dict() for name in _HEADS}
        if fitted := self.fitted:
            data["fitted"] = {
                "trust": fitted.trust,
                "head": fitted.head.to_dict(),
                "held_out": fitted.held_out,
            }
        Path(path).write_text(json.dumps(data, separators=(",", ":")) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Weights:
        content = Path(path).read_bytes()
        try:
            data = json.loads(content)
            if (data["format"], data["version"]) != (FORMAT, VERSION):
                raise ValueError(f"it is {data['format']} version {data['version']}, not {FORMAT} {VERSION}")
            heads = {name: Head.from_dict(data["heads"][name]) for name in _HEADS}
            fitted = None
            if part := data.get("fitted"):
                fitted = Fitted(float(part["trust"]), Head.from_dict(part["head"]), dict(part["held_out"]))
            return cls(**heads, credit=data["credit"], fitted=fitted)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ConfigError(
                f"{path} is not a scorer that this release reads: {cause}. Fit and save it again."
            ) from None


_HEADS = ("general", "multiple_choice", "word_problem", "is_word_problem")


@cache
def default_weights() -> Weights:
    return Weights.load(Path(__file__).with_name("default_weights.json"))
