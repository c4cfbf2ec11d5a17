"""What can be wrong with a blueprint, and where."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from stretto_protocols import ConfigError, StrettoError, scrub

Severity = Literal["error", "warning", "info"]
#: The keys and list positions that lead to a value.
Location = tuple[str | int, ...]

_MOST_SHOWN = 50


@dataclass(frozen=True)
class ValidationIssue:
    """One finding. `line` and `column` count from 1, and are 0 for a spec that no text was read for."""

    path: str
    message: str
    severity: Severity = "error"
    file: str = ""
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        return ": ".join(part for part in (place, self.path, self.message) if part)

    def labelled(self) -> str:
        """With its severity after the place, where editors look for it."""
        return str(replace(self, path=": ".join(filter(None, (self.severity, self.path)))))


class BlueprintError(ConfigError):
    """A blueprint cannot be read or compiled. `issues` has every reason, in the order of the file."""

    code = "blueprint"

    def __init__(self, issues: Iterable[ValidationIssue]) -> None:
        self.issues = sorted(dict.fromkeys(issues), key=lambda issue: (issue.line, issue.column))
        super().__init__(self.issues)

    def __str__(self) -> str:
        lines = [str(issue) for issue in self.issues[:_MOST_SHOWN]]
        if len(self.issues) > _MOST_SHOWN:
            lines.append(f"... and {len(self.issues) - _MOST_SHOWN} more.")
        return scrub("\n".join(lines))


class UnknownWorkflowError(ConfigError, LookupError):
    code = "unknown_workflow"


class ExpressionError(StrettoError):
    """A condition or a template of a blueprint failed on the values of a run."""

    code = "expression"


def dotted(location: Location) -> str:
    """Such as `workflows.main.agents.stages[1]`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in location).removeprefix(".")
