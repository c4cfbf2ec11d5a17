"""What a drill found."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class DrillProblem:
    """`kind` is `io`, `clock`, `diverged`, `result`, `repeat`, `effects` or `error`."""

    kind: str
    #: The crash after which it showed, or "with no crash".
    when: str
    detail: str


@dataclass(slots=True)
class DrillReport:
    """True if the flow passed, so `assert report, report` is a test."""

    name: str
    #: The output of the real run.
    output: str = ""
    model_calls: int = 0
    tool_calls: int = 0
    #: How many crashes were tried, of how many that are possible.
    crashes: int = 0
    crash_points: int = 0
    problems: list[DrillProblem] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        some = "" if self.crashes == self.crash_points else f" of {self.crash_points} possible"
        lines = [
            f"'{self.name}' {'passed' if self.ok else 'FAILED'} the drill. Model calls: {self.model_calls}. "
            f"Tool calls: {self.tool_calls}. Crashes: {self.crashes}{some}."
        ]
        alike: dict[str, list[str]] = {}
        for problem in self.problems:
            alike.setdefault(problem.detail, []).append(problem.when)
        for detail, whens in alike.items():
            more = f" (and after {len(whens) - 1} more)" if len(whens) > 1 else ""
            lines.append(f"- {whens[0][0].upper()}{whens[0][1:]}{more}: {detail}")
        return "\n".join(lines)

    __repr__ = __str__
