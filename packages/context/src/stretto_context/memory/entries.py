"""What a memory store holds, and how it is asked."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from enum import StrEnum
from time import gmtime, strftime, time
from typing import Any

from stretto_context.checks import (
    choice,
    require_id,
    require_kind,
    require_positive,
    require_share,
    require_text,
    require_times,
)
from stretto_context.item import Sensitivity, new_id
from stretto_protocols import ConfigError, current_scope, describe

#: The scope of what the application stores for no user in particular. Every agent may read it.
SHARED = "(shared)"


class MemoryType(StrEnum):
    SEMANTIC = "semantic"
    EPISODIC = "episodic"
    PROCEDURAL = "procedural"
    TOOL = "tool"


def resolve_user(user: str | None) -> str:
    """The scope of a call: the one given, else the current run's user, else `SHARED`."""
    if user is not None:
        return require_id(user, "user")
    scope = current_scope()
    if scope and scope.run.user == SHARED:
        raise ConfigError(f"A run's user cannot be '{SHARED}', which names everyone's memories.")
    return (scope and scope.run.user) or SHARED


@dataclass(slots=True)
class Skill:
    """How to do something. `trigger` says when; it is also the `name` if there is none."""

    trigger: str = ""
    steps: Sequence[Any] = ()
    _: KW_ONLY
    name: str = ""
    description: str = ""
    tool_sequence: Sequence[Any] = ()
    expected_outcome: str = ""
    success_examples: Sequence[Any] = ()
    version: int = 1

    def __post_init__(self) -> None:
        self.name = require_id(self.name or self.trigger[:200], "A skill's trigger or name")
        for name in ("steps", "tool_sequence", "success_examples"):
            value = getattr(self, name)
            setattr(self, name, [value] if isinstance(value, str) else list(value))

    @property
    def text(self) -> str:
        parts = {
            "Skill": self.name,
            "When": self.trigger if self.trigger != self.name else "",
            "About": self.description,
            "Steps": "; ".join(map(_as_text, self.steps)),
            "Tools": ", ".join(map(_as_text, self.tool_sequence)),
            "Outcome": self.expected_outcome,
        }
        return ". ".join([f"{label}: {value}" for label, value in parts.items() if value])


@dataclass(slots=True)
class MemoryEntry:
    """One memory: text, JSON data or a `Skill`, or text with either."""

    content: str = ""
    memory_type: MemoryType | str = MemoryType.SEMANTIC
    _: KW_ONLY
    structured_content: Any = None
    #: Whose it is. `None` means the current run's user, or else `SHARED`.
    user: str | None = None
    #: A later entry of the user's with this key replaces it.
    key: str | None = None
    source_agent: str = ""
    confidence: float = 1.0
    reliability_score: float = 1.0
    sensitivity: Sensitivity = Sensitivity.INTERNAL
    metadata: dict[str, Any] = field(default_factory=dict)
    created_at: float = field(default_factory=time)
    expires_at: float | None = None
    id: str = field(default_factory=new_id)
    #: How well it matched, on an entry that was recalled for a query.
    score: float | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        require_text(self.content, "A memory's content")
        require_text(self.source_agent, "source_agent")
        require_kind(self.metadata, dict, "metadata")
        require_times(created_at=self.created_at, expires_at=self.expires_at)
        require_share(confidence=self.confidence, reliability_score=self.reliability_score)
        self.memory_type = choice(MemoryType, self.memory_type, "memory type")
        self.sensitivity = choice(Sensitivity, self.sensitivity, "sensitivity")
        for name in ("id", "user", "key"):
            if getattr(self, name) is not None:
                require_id(getattr(self, name), name)
        if self.skill:
            self.memory_type = MemoryType.PROCEDURAL
        elif not self.content.strip() and self.structured_content is None and self.key is None:
            raise ConfigError("A memory needs content or structured_content.")

    @property
    def skill(self) -> Skill | None:
        return self.structured_content if isinstance(self.structured_content, Skill) else None

    @property
    def text(self) -> str:
        """What is searched, and what a model is shown."""
        data = self.structured_content
        shown = data.text if isinstance(data, Skill) else "" if data is None else _as_text(data)
        text = f"{self.content} {shown}" if self.content and shown else self.content or shown
        return text if self.key is None else f"{self.key}: {text}"

    @property
    def date(self) -> str:
        return strftime("%Y-%m-%d", gmtime(self.created_at))

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and time() >= self.expires_at

    @property
    def may_reach_model(self) -> bool:
        return self.sensitivity != Sensitivity.RESTRICTED and not self.is_expired

    def to_dict(self) -> dict[str, Any]:
        data = {name: value for name in self.__slots__ if (value := getattr(self, name)) is not None}
        if self.skill:
            data["skill"] = asdict(data.pop("structured_content"))
        return {**data, "memory_type": str(self.memory_type), "sensitivity": str(self.sensitivity)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> MemoryEntry:
        values = {name: data[name] for name in cls.__slots__ if name in data}
        if "skill" in data:
            values["structured_content"] = Skill(**data["skill"])
        return cls(**values)

    def to_json(self) -> str:
        try:
            return json.dumps(self.to_dict(), allow_nan=False)
        except (TypeError, ValueError) as error:
            raise ConfigError(
                f"A memory's structured_content and metadata must be JSON data: {error}."
            ) from None


@dataclass(slots=True)
class MemoryFilter:
    """Which entries to recall. Without a `query`, the newest come first."""

    query: str = ""
    memory_type: MemoryType | str | None = None
    _: KW_ONLY
    #: As for `MemoryEntry.user`.
    user: str | None = None
    source_agent: str | None = None
    min_confidence: float = 0.0
    min_reliability: float = 0.0
    max_sensitivity: Sensitivity = Sensitivity.RESTRICTED
    #: Values that an entry's `metadata` must have.
    metadata: Mapping[str, Any] = field(default_factory=dict)
    skill_name: str | None = None
    #: Whether skills come in every kept version, not only the latest.
    all_versions: bool = False

    def __post_init__(self) -> None:
        require_text(self.query, "A query")
        if self.memory_type is not None:
            self.memory_type = choice(MemoryType, self.memory_type, "memory type")
        self.max_sensitivity = choice(Sensitivity, self.max_sensitivity, "sensitivity")

    def matches(self, entry: MemoryEntry) -> bool:
        """Whether a live entry passes all but the query, the user and the version."""
        return (
            not entry.is_expired
            and self.memory_type in (None, entry.memory_type)
            and self.source_agent in (None, entry.source_agent)
            and entry.confidence >= self.min_confidence
            and entry.reliability_score >= self.min_reliability
            and self.max_sensitivity >= entry.sensitivity
            and self.metadata.items() <= entry.metadata.items()
            and self.skill_name in (None, entry.skill and entry.skill.name)
        )


@dataclass(frozen=True, slots=True)
class MemoryPolicy:
    """How one kind of memory ages. A failure multiplies an entry's reliability by `decay_on_failure`."""

    decay_on_failure: float = 0.7
    #: An entry whose reliability falls below this is deleted.
    prune_below: float = 0.1
    ttl_seconds: float | None = None
    #: Whether a changed skill keeps its earlier versions.
    keep_versions: bool = False

    def __post_init__(self) -> None:
        require_share(decay_on_failure=self.decay_on_failure, prune_below=self.prune_below)
        if self.ttl_seconds is not None:
            require_positive(ttl_seconds=self.ttl_seconds)


def policies_from(given: Mapping[str, MemoryPolicy] | None) -> dict[str, MemoryPolicy]:
    policies = {str(kind): MemoryPolicy(0.5 if kind is MemoryType.TOOL else 0.7) for kind in MemoryType}
    return policies | {
        str(choice(MemoryType, kind, "memory type")): require_kind(each, MemoryPolicy, f"policies[{kind!r}]")
        for kind, each in (given or {}).items()
    }


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else describe(value)
