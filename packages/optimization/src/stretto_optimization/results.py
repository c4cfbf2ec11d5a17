"""What a case did, how it was judged, and the sums over many."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from statistics import fmean
from typing import Any, Literal

from stretto_optimization.stats import mean_interval
from stretto_protocols import Entry, Message, Usage

Status = Literal["passed", "failed", "error", "skipped"]

#: A result keeps this much of a step's text. The journal has all of it.
STEP_TEXT_CHARS = 2_000


@dataclass(slots=True)
class StepInfo:
    """One step of a case. `seq` is its number in the journal, and `node` the agent or node that took it."""

    seq: int
    kind: str
    name: str
    node: str
    input: Any = None
    output: str = ""
    failed: bool = False


@dataclass(slots=True)
class Observation:
    """A run as evaluators see it. Reused calls count in `usage` and `seconds` as they did when made."""

    output: str = ""
    parsed: Any = None
    steps: list[StepInfo] = field(default_factory=list)
    #: Every workflow, agent and node that took a step, in order of the first.
    nodes: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=lambda: Usage.total(()))
    seconds: float = 0.0
    reused_calls: int = 0

    @property
    def tool_calls(self) -> list[StepInfo]:
        return [step for step in self.steps if step.kind == "tool"]


@dataclass(slots=True)
class Verdict:
    """One evaluator's finding. Only `passed` and `failed` have a score, from 0 to 1."""

    status: Status
    score: float | None = None
    reason: str = ""

    @classmethod
    def of(cls, passed: bool, reason: str = "") -> Verdict:
        """`reason` says what is wrong, so it is kept only for a failure."""
        return cls("passed", 1.0) if passed else cls("failed", 0.0, reason)


@dataclass(slots=True)
class CaseResult:
    key: str
    repeat: int
    status: Status
    score: float | None
    run_id: str
    case_digest: str
    input: str
    expected: Any
    output: str
    #: Why it did not pass.
    reason: str = ""
    #: The code of the error that ended the run or kept a judge from its model, if one did.
    code: str = ""
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    steps: list[StepInfo] = field(default_factory=list)
    cost: float | None = None
    tokens: int = 0
    calls: int = 0
    reused_calls: int = 0
    seconds: float = 0.0

    @property
    def path(self) -> list[str]:
        """The agents, nodes and tools that it went through."""
        return list(dict.fromkeys(step.name if step.kind == "tool" else step.node for step in self.steps))

    def to_dict(self) -> dict[str, Any]:
        data = _plain(self)
        data["verdicts"] = {name: _plain(verdict) for name, verdict in self.verdicts.items()}
        data["steps"] = [_plain(step) for step in self.steps]
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> CaseResult:
        result = cls(**data)
        result.verdicts = {name: Verdict(**verdict) for name, verdict in data["verdicts"].items()}
        result.steps = [StepInfo(**step) for step in data["steps"]]
        return result


def _plain(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in value.__slots__}


def observe(entries: Sequence[Entry]) -> Observation:
    """Read a run's record. The caller adds the output."""
    seen, usages = Observation(), []
    nodes: dict[str, None] = {}
    covered = 0.0
    ended = [entry for entry in entries if entry.status in ("done", "failed")]
    for entry in sorted(ended, key=lambda entry: entry.started):
        # Only time inside steps: a run may have waited for days between two of them.
        seen.seconds += max(0.0, entry.ended - max(covered, entry.started))
        covered = max(covered, entry.ended)
    for entry in ended:
        if entry.kind in ("step", "attempt"):
            continue
        above = entry.path.split("/") if entry.path else []
        if entry.kind not in ("model", "tool", "question"):
            above.append(entry.name)
        nodes.update(dict.fromkeys(above))
        given, value = json.loads(entry.input or "null"), json.loads(entry.value or "null")
        step = StepInfo(entry.seq, entry.kind, entry.name, above[-1] if above else entry.name)
        step.failed = entry.status == "failed"
        if entry.kind == "model":
            step.input = Message.from_dict(given[-1]).content[:STEP_TEXT_CHARS] if given else ""
            if not step.failed:
                step.output = Message.from_dict(value["message"]).content[:STEP_TEXT_CHARS]
                seen.reused_calls += entry.usage is None
            if usage := entry.usage or (not step.failed and Usage.from_dict(value["usage"])):
                usages.append(usage)
        elif entry.kind == "tool":
            step.input = given
            if not step.failed:
                step.output, step.failed = value["content"][:STEP_TEXT_CHARS], value.get("is_error", False)
        seen.steps.append(step)
    seen.nodes, seen.usage = list(nodes), Usage.total(usages)
    return seen


@dataclass
class Metrics:
    """Counts are of runs. A figure that nothing measured is `None`. Costs and times are per scored run."""

    passed: int = 0
    failed: int = 0
    errors: int = 0
    skipped: int = 0
    pass_rate: float | None = None
    #: The mean over cases of each case's mean score, with a 95% interval.
    score: float | None = None
    score_interval: list[float] | None = None
    evaluator_scores: dict[str, float] = field(default_factory=dict)
    cost: float | None = None
    tokens: float | None = None
    seconds: float | None = None
    seconds_p95: float | None = None
    calls: int = 0
    reused_calls: int = 0
    #: The models without a price, which leave `cost` unknown.
    unpriced: list[str] = field(default_factory=list)

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.errors + self.skipped


def measure(results: Iterable[CaseResult]) -> Metrics:
    metrics, counts = Metrics(), Counter[str]()
    scores: dict[str, list[float]] = {}
    by_evaluator: dict[str, list[float]] = {}
    seconds, unpriced = [], set[str]()
    cost, tokens = 0.0, 0
    for result in results:
        counts[result.status] += 1
        metrics.calls += result.calls
        metrics.reused_calls += result.reused_calls
        if result.score is None:
            continue
        scores.setdefault(result.key, []).append(result.score)
        seconds.append(result.seconds)
        cost, tokens = cost + (result.cost or 0), tokens + result.tokens
        if result.cost is None:
            unpriced.update(step.name for step in result.steps if step.kind == "model")
        for name, verdict in result.verdicts.items():
            if verdict.score is not None:
                by_evaluator.setdefault(name, []).append(verdict.score)
    metrics.passed, metrics.failed = counts["passed"], counts["failed"]
    metrics.errors, metrics.skipped = counts["error"], counts["skipped"]
    if scored := len(seconds):
        means = [fmean(each) for each in scores.values()]
        metrics.score, metrics.score_interval = fmean(means), list(mean_interval(means))
        metrics.pass_rate = metrics.passed / scored
        metrics.evaluator_scores = {name: fmean(each) for name, each in by_evaluator.items()}
        metrics.cost, metrics.unpriced = None if unpriced else cost / scored, sorted(unpriced)
        metrics.tokens, metrics.seconds = tokens / scored, fmean(seconds)
        metrics.seconds_p95 = sorted(seconds)[ceil(0.95 * scored) - 1]
    return metrics
