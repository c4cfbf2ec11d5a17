"""What changed between two blueprints, how much it matters, and which runs it strands."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from stretto_blueprint.environment import as_written
from stretto_blueprint.errors import Location, dotted
from stretto_blueprint.resumability import Comparison, ResumeCheck
from stretto_blueprint.roles import BUILT_IN
from stretto_blueprint.schema import NATIVE, BlueprintSpec
from stretto_protocols import describe


class ChangeType(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    MODIFIED = "modified"


class ChangeSeverity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    BREAKING = "breaking"

    def reaches(self, other: ChangeSeverity) -> bool:
        return [*ChangeSeverity].index(self) >= [*ChangeSeverity].index(other)


_INFO, _WARNING, _BREAKING = ChangeSeverity
_SIGNS = {ChangeType.ADDED: "+", ChangeType.REMOVED: "-", ChangeType.MODIFIED: "~"}
_ABSENT: Any = object()
_SHOWN_CHARS = 60


@dataclass(frozen=True)
class Change:
    path: str
    change_type: ChangeType
    old_value: Any
    new_value: Any
    severity: ChangeSeverity
    #: Why it has this severity, where that is not plain.
    reason: str = ""

    def __str__(self) -> str:
        old, new = describe(self.old_value), describe(self.new_value)
        if self.change_type is ChangeType.MODIFIED:
            # Two long prompts may differ only near their ends.
            same = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), 0)
            start = max(0, same - 20) if max(len(old), len(new)) > _SHOWN_CHARS else 0
            values = f"{_excerpt(old, start)} -> {_excerpt(new, start)}"
        else:
            values = _excerpt(new if self.change_type is ChangeType.ADDED else old, 0)
        reason = f" ({self.reason})" if self.reason else ""
        return f"{self.severity:<8} {_SIGNS[self.change_type]} {self.path}: {values}{reason}"


def _excerpt(text: str, start: int) -> str:
    end = start + _SHOWN_CHARS
    return ("…" if start else "") + text[start:end] + ("…" if len(text) > end else "")


class BlueprintDiffer:
    def diff(self, old: BlueprintSpec, new: BlueprintSpec) -> list[Change]:
        """The changes of meaning, the gravest first. Layout and a default written out are none."""
        changes = []
        for at, before, after in _differences(_meaning(old), _meaning(new), ()):
            kind = "added" if before is _ABSENT else "removed" if after is _ABSENT else "modified"
            before, after = (None if value is _ABSENT else value for value in (before, after))
            changes.append(Change(dotted(at), ChangeType(kind), before, after, *_judge(at, before, after)))
        return sorted(changes, key=lambda change: -[*ChangeSeverity].index(change.severity))

    def summary(self, changes: Sequence[Change]) -> str:
        if not changes:
            return "No changes."
        counts = Counter(change.severity for change in changes)
        total = ", ".join(f"{counts[each]} {each}" for each in reversed(ChangeSeverity) if counts[each])
        return "\n".join(
            [*map(str, changes), "", f"{len(changes)} change{'s' * (len(changes) > 1)}: {total}."]
        )

    def check_resume(
        self, old: BlueprintSpec, new: BlueprintSpec, *, one_model: bool = False
    ) -> dict[str, ResumeCheck]:
        """For each workflow of `old`, whether a run that began under it can go on under `new`.

        `one_model` says that the run replaces every agent's model, so that bindings do not matter.
        """
        comparison = Comparison(old, new, one_model)
        return {name: comparison.check(name) for name in old.workflows}


def _meaning(spec: BlueprintSpec) -> dict[str, Any]:
    """The spec as data in which order counts wherever it does in a run."""
    data = as_written(spec, defaults=True)
    for workflow in data["workflows"].values():
        roles, given = BUILT_IN.get(workflow["pattern"]), workflow["agents"]
        if roles and roles.flat and roles.flat not in given:
            given[roles.flat] = [given.pop(key) for key in list(given) if key not in roles.kinds]
        for role, kind in roles.kinds.items() if roles else ():
            if kind == "many" and isinstance(given.get(role), dict):
                given[role] = list(given[role].values())
            elif not isinstance(kind, str):
                for record in given.get(role) or ():
                    for key, inner in kind.fields.items():
                        if inner == "many" and isinstance(record.get(key), dict):
                            record[key] = list(record[key].values())
        if graph := workflow["graph"]:
            graph["start"] = graph["start"] or [next(iter(graph["nodes"]))]
    data["observability"] = data["observability"] or {"tracing": None, "cost_budget": None}
    data["context"] = data["context"] or {"memory": None, "compression": None, "redaction": None}
    return data


def _differences(old: Any, new: Any, at: Location) -> Iterator[tuple[Location, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            before, after = (_ABSENT if side.get(key) is None else side[key] for side in (old, new))
            yield from _differences(before, after, (*at, key))
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield at, old, new


def _judge(at: Location, old: Any, new: Any) -> tuple[ChangeSeverity, str]:
    """Breaking is what can break a caller or removes a protection. Info cannot change a run for the worse."""
    match at:
        case ("api_version",) | ("workflows", _, "pattern"):
            return _BREAKING, ""
        case ("metadata", "name"):
            return _WARNING, "the daily budget starts afresh"
        case ("package", "runtime"):
            return _WARNING, ""
        case ("package",) if (old or new)["runtime"] != NATIVE:
            return _WARNING, "changes the runtime"
        case ("metadata" | "package", *_):
            return _INFO, ""
        case ("workflows", _) if new is None:
            return _BREAKING, "callers lose a workflow"
        case ("agents" | "workflows", _, "guardrails") if gone := [each for each in old if each not in new]:
            return _BREAKING, f"removes the guardrail {', '.join(gone)}"
        case (
            ("tools", _, *_, "approval")
            | (*_, "nodes", _, "approval")
            | (_, _, "config", "human_in_the_loop")
        ):
            return (_WARNING, "") if new else (_BREAKING, "a person is no longer asked")
        case ("tools", _) if new is None and old["approval"]:
            return _BREAKING, "removes a tool's approval"
        case ("tools", _, "example") | ("contracts", _, "cases"):
            return _INFO, ""
        case ("context", "redaction") if new is None:
            return _BREAKING, "removes redaction"
        case ("observability", "cost_budget") | ("contracts", _) if new is None:
            return _BREAKING, "removes a budget"
        case ("observability", "cost_budget", "daily_usd") | ("contracts", _, "sla", "cost_max_usd"):
            if isinstance(old, str) or isinstance(new, str):
                return _WARNING, ""
            return _WARNING, "raises a budget" if new > old else "runs stop sooner"
        case ("contracts", _, "input" | "output", *_):
            return _BREAKING, "callers rely on the contract"
        case ("observability", "cost_budget", "alert_threshold"):
            return _INFO, ""
        case ("guardrails", "pii_redact" | "cost_cap"):
            return _WARNING, "changes what a built-in name means"
        case ("agents" | "workflows" | "providers" | "guardrails", _) if old is None:
            return _INFO, ""
    return _WARNING, ""
