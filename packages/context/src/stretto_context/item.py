"""One piece of context, with who said it and who may see it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from time import time
from typing import Any

from stretto_context.checks import choice, require_text
from stretto_protocols import ConfigError, estimate_tokens


class _Level(StrEnum):
    """Members compare in the order in which they are declared, not as text."""

    rank: int

    def __init__(self, value: str) -> None:
        self.rank = len(type(self).__members__)

    def __lt__(self, other: str) -> bool:
        return self.rank < type(self)(other).rank

    def __le__(self, other: str) -> bool:
        return self.rank <= type(self)(other).rank

    def __gt__(self, other: str) -> bool:
        return self.rank > type(self)(other).rank

    def __ge__(self, other: str) -> bool:
        return self.rank >= type(self)(other).rank


class TrustLevel(_Level):
    INFERRED = "inferred"
    EXTERNAL = "external"
    USER_PROVIDED = "user"
    VERIFIED = "verified"


class Sensitivity(_Level):
    PUBLIC = "public"
    INTERNAL = "internal"
    CONFIDENTIAL = "confidential"
    RESTRICTED = "restricted"


def new_id() -> str:
    return os.urandom(8).hex()


@dataclass(slots=True)
class ContextItem:
    content: str
    source: str
    trust_level: TrustLevel = TrustLevel.INFERRED
    sensitivity: Sensitivity = Sensitivity.INTERNAL
    _: KW_ONLY
    timestamp: float = field(default_factory=time)
    expires_at: float | None = None
    #: The id of the item that it was made from.
    derived_from: str | None = None
    #: From 1 down to 0; `ContextLifecycle.apply_freshness_decay` lowers it.
    freshness: float = 1.0
    #: The run that added it, and that run's thread and user. An item with neither run nor thread is shared.
    run_id: str | None = None
    thread: str | None = None
    user: str | None = None
    id: str = field(default_factory=new_id)

    def __post_init__(self) -> None:
        require_text(self.content, "An item's content")
        require_text(self.source, "An item's source")
        if not isinstance(self.timestamp, int | float) or not isinstance(self.expires_at, int | float | None):
            raise ConfigError(
                "An item's timestamp and expires_at are seconds since 1970, as from time.time()."
            )
        self.trust_level = choice(TrustLevel, self.trust_level, "trust level")
        self.sensitivity = choice(Sensitivity, self.sensitivity, "sensitivity")

    @property
    def token_count(self) -> int:
        return estimate_tokens(self.content)

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and time() >= self.expires_at

    @property
    def age_seconds(self) -> float:
        return time() - self.timestamp

    @property
    def may_reach_model(self) -> bool:
        return self.sensitivity != Sensitivity.RESTRICTED and not self.is_expired

    def to_dict(self) -> dict[str, Any]:
        data = {name: value for name in self.__slots__ if (value := getattr(self, name)) is not None}
        return {**data, "trust_level": str(self.trust_level), "sensitivity": str(self.sensitivity)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> ContextItem:
        return cls(**{name: data[name] for name in cls.__slots__ if name in data})


@dataclass(frozen=True, slots=True)
class ScoredItem:
    """A result of a search. Scores are between 0 and 1; `TrustAwareRetriever` also gives the parts."""

    item: ContextItem
    score: float
    trust_score: float | None = None
    recency_score: float | None = None
    relevance_score: float | None = None


SearchResult = ScoredItem


def tokens_in(items: Iterable[ContextItem]) -> int:
    return sum([item.token_count for item in items])


def by_owner(items: Iterable[ContextItem]) -> list[list[ContextItem]]:
    """The shared items and those of each run, apart: one run's text must never stand in for another's."""
    groups: dict[tuple[str | None, str | None], list[ContextItem]] = {}
    for item in items:
        groups.setdefault((item.run_id, item.thread), []).append(item)
    return list(groups.values())
