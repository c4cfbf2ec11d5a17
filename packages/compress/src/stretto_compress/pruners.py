"""Ends a discussion that has converged, and drops members who only repeat."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from stretto_compress.text.stances import agreement, claims_of, stance_of
from stretto_protocols import ConfigError, Message, Pruning, Role


def _share(name: str, value: float) -> float:
    if not isinstance(value, int | float) or not 0 <= value <= 1:
        raise ConfigError(f"{name} is a share from 0 to 1, not {value!r}.")
    return value


def _count(name: str, value: int, least: int) -> int:
    if not isinstance(value, int) or value < least:
        raise ConfigError(f"{name} is a whole number of at least {least}, not {value!r}.")
    return value


class InteractionPruner:
    """Ends a discussion once every two members agree, from round `min_rounds` on.

    Two answers agree if they share `consensus_threshold` of their terms, and differ in no negation, number
    or name. It reads words, not meaning, so it misses agreement that is put in other words.
    """

    def __init__(self, consensus_threshold: float = 0.7, min_rounds: int = 1) -> None:
        self.consensus_threshold = _share("consensus_threshold", consensus_threshold)
        self.min_rounds = _count("min_rounds", min_rounds, 0)

    def has_consensus(self, outputs: Sequence[str], current_round: int) -> bool:
        if isinstance(outputs, str):
            raise ConfigError("has_consensus() takes a list with each member's answer, not one text.")
        if current_round < self.min_rounds or not outputs:
            return False
        stances = {stance_of(output) for output in set(outputs)}
        return all(stance.claims for stance in stances) and all(
            agreement(one, other) >= self.consensus_threshold for one, other in combinations(stances, 2)
        )

    def prune(self, rounds: Sequence[Sequence[Message]], number: int, task: str, /) -> Pruning:
        return Pruning(stop=self.has_consensus([reply.content for reply in rounds[-1]], number))


@dataclass(frozen=True, slots=True)
class ContributionScore:
    """`unique_info` is the share of an agent's recent terms that no one had used before it."""

    agent_name: str
    score: float
    unique_info: float
    message_count: int


class AgentPruner:
    """Drops members whose last `window_size` messages score below `min_contribution`.

    A message scores by how much of it is new to the discussion, and half as much if it shares no term with
    the task or an earlier message. Each message counts twice as much as the one before it.
    """

    def __init__(self, min_contribution: float = 0.3, window_size: int = 5) -> None:
        self.min_contribution = _share("min_contribution", min_contribution)
        self.window_size = _count("window_size", window_size, 1)

    def score_agents(self, messages: Iterable[Message], task: str) -> list[ContributionScore]:
        """A score for each named author of an assistant message, in the order in which they first spoke."""
        asked, said = claims_of(task), set[str]()
        recent: dict[str, deque[tuple[float, float]]] = {}
        counts: dict[str, int] = {}
        for message in messages:
            if message.role is not Role.ASSISTANT or not message.name:
                continue
            claims = claims_of(message.content)
            # Repeating the task's words is neither new nor old.
            own = claims - asked or claims
            new = len(own - said) / len(own) if own else 0.0
            on_topic = not asked or any(claim.lstrip("!") in asked or claim in said for claim in claims)
            said |= claims
            window = recent.setdefault(message.name, deque(maxlen=self.window_size))
            window.append((new if on_topic else new / 2, new))
            counts[message.name] = counts.get(message.name, 0) + 1
        scores = []
        for name, window in recent.items():
            score, unique_info = map(_recent_mean, zip(*window, strict=True))
            scores.append(ContributionScore(name, score, unique_info, counts[name]))
        return scores

    def should_prune(self, scores: Iterable[ContributionScore]) -> list[str]:
        """The names of those to drop, lowest score first."""
        ranked = sorted(scores, key=lambda each: each.score)
        return [each.agent_name for each in ranked if each.score < self.min_contribution]

    def prune(self, rounds: Sequence[Sequence[Message]], number: int, task: str, /) -> Pruning:
        scores = self.score_agents([reply for replies in rounds for reply in replies], task)
        stances = {reply.name: stance_of(reply.content) for reply in rounds[-1]}
        weak = [name for name in self.should_prune(scores) if name in stances]
        staying = [stance for name, stance in stances.items() if name not in weak]
        drop = []
        for name in reversed(weak):
            # However little it adds, the last one to hold a position stays.
            if not stances[name].claims or any(agreement(stances[name], other) > 0 for other in staying):
                drop.append(name)
            else:
                staying.append(stances[name])
        return Pruning(drop=tuple(reversed(drop)))


def _recent_mean(values: Sequence[float]) -> float:
    weights = [0.5**age for age in reversed(range(len(values)))]
    return sum(value * weight for value, weight in zip(values, weights, strict=True)) / sum(weights)
