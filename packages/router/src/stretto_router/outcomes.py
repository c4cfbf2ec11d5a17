"""How a cheap and a strong model did on the same prompts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import isfinite
from numbers import Real
from typing import Any

from stretto_protocols import ConfigError


@dataclass(frozen=True, slots=True)
class Outcome:
    """The quality of each model's answer, on any scale from 0 up, and optionally what each call cost."""

    prompt: str
    weak: float
    strong: float
    weak_cost: float | None = None
    strong_cost: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.prompt, str):
            raise ConfigError(f"'prompt' must be text, not {self.prompt!r}.")
        costs = () if self.weak_cost is None and self.strong_cost is None else ("weak_cost", "strong_cost")
        for name in ("weak", "strong", *costs):
            value = getattr(self, name)
            if not isinstance(value, Real) or not isfinite(value) or value < 0:
                raise ConfigError(f"'{name}' must be a number from 0 up, not {value!r}.")
            object.__setattr__(self, name, float(value))


Outcomes = Iterable[Outcome | Mapping[str, Any] | tuple[str, float, float]]


def read_outcomes(rows: Outcomes) -> list[Outcome]:
    """Accept `Outcome`s, `(prompt, weak, strong)` tuples, or mappings that have those keys."""
    outcomes = []
    for number, row in enumerate(rows, 1):
        try:
            if isinstance(row, Mapping):
                row = Outcome(**{key: row[key] for key in Outcome.__slots__ if key in row})
            outcomes.append(row if isinstance(row, Outcome) else Outcome(*row))
        except ConfigError as error:
            raise ConfigError(f"Outcome {number}: {error}") from None
        except TypeError:
            raise ConfigError(
                f"Outcome {number} needs a 'prompt' and its 'weak' and 'strong' scores."
            ) from None
    if not outcomes:
        raise ConfigError("There are no outcomes. Give at least one (prompt, weak, strong).")
    return outcomes
