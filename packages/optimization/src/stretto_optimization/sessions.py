"""The record of an optimization session: its plan, its candidates and its outcome."""

from __future__ import annotations

from dataclasses import dataclass, field
from time import time
from typing import Any, Literal, Self

from stretto_optimization.analysis import Finding
from stretto_optimization.comparison import Comparison
from stretto_optimization.evaluation import State
from stretto_optimization.meter import Ceilings, Spend
from stretto_optimization.mutations import Mutation, mutate
from stretto_optimization.objective import Objective
from stretto_optimization.records import Record
from stretto_optimization.results import Metrics
from stretto_optimization.specs import Spec
from stretto_optimization.store import Store

BASELINE = "baseline"
#: The `strategy` of an attached candidate.
BY_HAND = "by hand"

#: A `draft` is a step towards another candidate, and has run only on training cases. One that is
#: `parked` has won its race, and waits for a review.
Standing = Literal["pending", "draft", "invalid", "parked", "rejected", "accepted"]


@dataclass
class Review:
    """A person's decision on a candidate that would take the lead."""

    approved: bool
    by: str
    note: str = ""


@dataclass
class Plan(Record):
    """What a session would do. Making one runs nothing."""

    KIND = "plan"

    train: int
    validation: int
    held_out: int
    strategies: list[str]
    objective: Objective
    ceilings: Ceilings
    #: The most runs that it can make, and how many of them are kept for the confirmation.
    most_runs: int
    confirmation_runs: int
    #: A true gain of this size is confirmed about four times in five.
    detectable_gain: float
    warnings: list[str]


@dataclass
class Candidate:
    """`accepted` means that it took the lead on validation cases, which is evidence but no proof."""

    id: str
    summary: str
    parent: str = ""
    strategy: str = ""
    iteration: int = 0
    #: What it changes in its parent.
    mutations: list[dict[str, Any]] = field(default_factory=list)
    #: The training cases that it was written to fix.
    aims: list[str] = field(default_factory=list)
    status: Standing = "pending"
    decision: str = ""
    #: On the validation cases that it got to run.
    metrics: Metrics | None = None
    review: Review | None = None


@dataclass
class Event:
    """One line of the audit trail."""

    time: float
    kind: str
    message: str
    candidate: str = ""
    #: What a model or a validator said, which may quote cases.
    detail: str = ""


@dataclass
class Session(Record):
    KIND = "session"

    id: str
    workflow: str
    pins: dict[str, Any]
    plan: Plan
    baseline_spec: dict[str, Any]
    status: State = "running"
    stopped_because: str = ""
    #: `improved` only if the leader also won on held-out cases; `unconfirmed` if it did not.
    outcome: Literal["improved", "unconfirmed", "no_improvement"] | None = None
    conclusion: str = ""
    leader: str = BASELINE
    #: The leader's blueprint, once the search is over.
    winner_spec: dict[str, Any] | None = None
    changes: list[str] = field(default_factory=list)
    #: What to know before promoting, which no score shows.
    cautions: list[str] = field(default_factory=list)
    confirmation: Comparison | None = None
    p_value: float | None = None
    candidates: list[Candidate] = field(default_factory=list)
    #: Why the baseline fails.
    findings: list[Finding] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    spent: Spend = field(default_factory=Spend)
    #: How many turns the strategies have had, and how many in a row brought nothing new.
    turns: int = 0
    idle_turns: int = 0
    created: float = field(default_factory=time)

    @classmethod
    def new(cls, id: str, workflow: str, pins: dict[str, Any], plan: Plan, spec: Spec) -> Self:
        baseline = Candidate(BASELINE, "the blueprint as it is", status="accepted")
        return cls(id, workflow, pins, plan, spec, candidates=[baseline])

    @classmethod
    def load(cls, store: Store, id: str) -> Self:
        return cls.from_dict(store.find(id, cls.KIND))

    @property
    def improved(self) -> bool:
        return self.outcome == "improved"

    @property
    def parked(self) -> Candidate | None:
        return next((each for each in self.candidates if each.status == "parked"), None)

    def spec_of(self, id: str) -> Spec:
        """A candidate's blueprint. Raises `MutationError` if its mutations do not apply."""
        candidate = self.candidate(id)
        before = self.baseline_spec if id == BASELINE else self.spec_of(candidate.parent)
        return mutate(before, map(Mutation.from_dict, candidate.mutations))

    def candidate(self, id: str) -> Candidate:
        return next(each for each in self.candidates if each.id == id)
