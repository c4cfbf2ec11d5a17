"""The state of a session in progress, as strategies see it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from time import time
from typing import Protocol, TypeVar

from stretto_optimization.analysis import Finding, analyze
from stretto_optimization.bench import Bench
from stretto_optimization.datasets import Case
from stretto_optimization.errors import Stopped
from stretto_optimization.evaluation import save
from stretto_optimization.mutations import Mutation, mutate
from stretto_optimization.racing import gains
from stretto_optimization.results import CaseResult
from stretto_optimization.sessions import Candidate, Event, Session, Standing
from stretto_optimization.specs import Build, Spec, copy_of, reachable, require_safeguards, version_of
from stretto_optimization.targets import Target

T = TypeVar("T")

_OUTAGES = ("provider", "provider_unavailable", "rate_limit", "authentication")
#: Room left for the confirmation, over its estimate.
_MARGIN = 1.25
_MOST_LABELS = 200
_BUILT = ("draft", "parked", "rejected", "accepted")


@dataclass
class Proposal:
    mutations: Sequence[Mutation]
    #: The candidate that it changes; by default whichever leads when it is proposed.
    parent: str = ""
    #: Training cases that it should fix. If it fixes none, it is dropped before validation.
    aims: Sequence[str] = ()
    #: By default, what its mutations do.
    summary: str = ""

    def describe(self) -> str:
        return self.summary or ", ".join(each.summary() for each in self.mutations)


class Strategy(Protocol):
    """Has one turn in each iteration. Keep no state in it: a session may resume in another process."""

    @property
    def name(self) -> str: ...

    async def propose(self, search: Search, /) -> Sequence[Proposal]: ...


class NoRoom(Stopped):
    """What is left under a ceiling is needed for the confirmation."""


@dataclass
class Search:
    """It offers the training cases, and results on those and on validation cases; never a held-out one."""

    session: Session
    bench: Bench
    build: Build
    train: Sequence[Case]
    validation: Sequence[Case]
    on_event: Callable[[Event], object] | None = None
    iteration: int = 0
    random: Random = field(default_factory=Random)
    _specs: dict[str, Spec] = field(default_factory=dict)
    _targets: dict[str, Target] = field(default_factory=dict)
    _passed: dict[str, bool] = field(default_factory=dict)
    _dearest: tuple[float, float] = (0.0, 0.0)

    @property
    def spec(self) -> Spec:
        """The leader's blueprint."""
        return self.spec_of(self.session.leader)

    @property
    def agents(self) -> list[str]:
        return reachable(self.spec, self.session.workflow)[0]

    @cached_property
    def labels(self) -> list[str]:
        """The possible answers, if the training cases show that each is one of a few short texts."""
        answers = [case.expected for case in self.train]
        if not all(isinstance(answer, str) and len(answer) <= 60 for answer in answers):
            return []
        uses = Counter(answers)
        # The share of answers that occur once estimates how often a new case has one that was never seen.
        closed = sum(count == 1 for count in uses.values()) <= 0.05 * len(answers)
        return sorted(uses) if closed and 1 < len(uses) <= _MOST_LABELS else []

    def spec_of(self, id: str) -> Spec:
        if id not in self._specs:
            self._specs[id] = self.session.spec_of(id)
        return self._specs[id]

    def target_of(self, id: str) -> Target:
        if id not in self._targets:
            self._targets[id] = self.validate(self.spec_of(id))
        return self._targets[id]

    def validate(self, spec: Spec) -> Target:
        """Build a blueprint, or raise `ValueError` with what is wrong."""
        require_safeguards(self.session.baseline_spec, spec, self.session.workflow)
        return self.build(copy_of(spec))

    def results(self, id: str, cases: Sequence[Case] | None = None) -> list[CaseResult]:
        """What a candidate already has, at no cost."""
        wanted = [*self.validation, *self.train] if cases is None else cases
        return list(self.bench.stored(f"{self.session.id}.{id}", wanted))

    def findings(self) -> list[Finding]:
        """Why the leader fails."""
        return analyze(self.results(self.session.leader), self.labels)

    async def run(self, id: str, cases: Sequence[Case]) -> list[CaseResult]:
        """A candidate's results on these cases. Only those that it lacks are run."""
        known = await self.bench.store.call(self.results, id, cases)
        if missing := len(cases) * self.bench.repeats - sum(each.code not in _OUTAGES for each in known):
            await self.bench.store.call(self._leave_room, missing)
            target = await self.bench.store.call(self.target_of, id)
            await self.bench.run(f"{self.session.id}.{id}", target, cases, self.session.id, id)
            known = await self.bench.store.call(self.results, id, cases)
            require_no_outage(known)
        tokens, cost = (sum(getattr(each, name) or 0 for each in known) for name in ("tokens", "cost"))
        if known and self.session.candidate(id).status != "rejected":
            self._dearest = (
                max(self._dearest[0], tokens / len(known)),
                max(self._dearest[1], cost / len(known)),
            )
        return known

    async def failures(self, id: str, wanted: int, most_runs: int = 32) -> list[CaseResult]:
        """Training cases that a candidate fails, found with few runs. Those not yet aimed at come first."""
        aimed = Counter(key for candidate in self.session.candidates for key in candidate.aims)
        rank = {False: 0, None: 1, True: 2}
        queue = sorted(self.train, key=lambda case: (aimed[case.key], rank[self._passed.get(case.key)]))
        found: dict[str, CaseResult] = {}
        start = 0
        while len(found) < wanted and (block := queue[start : min(start + wanted - len(found), most_runs)]):
            start += len(block)
            for result in await self.run(id, block):
                self._passed[result.key] = result.status != "failed"
                if result.status == "failed":
                    found[result.key] = result
        return list(found.values())

    def admit(self, strategy: str, proposal: Proposal) -> Candidate | None:
        """Make it a pending candidate, unless it is nothing new or the ceiling is reached."""
        candidates, parent = self.session.candidates, proposal.parent or self.session.leader
        mutations = [each.to_dict() for each in proposal.mutations]
        for each in candidates:
            if (each.parent, each.mutations) == (parent, mutations):
                if each.status == "draft":
                    each.status = "pending"
                return None
        with suppress(ValueError):  # it is recorded, and `screen` says why it is invalid
            tried = {version_of(self.spec_of(each.id)) for each in candidates if each.status in _BUILT}
            if version_of(mutate(self.spec_of(parent), proposal.mutations)) in tried:
                return None
        if len(candidates) > self.bench.ceilings.candidates:
            return None
        id, summary = f"c{len(candidates)}", proposal.describe()
        candidates.append(
            Candidate(id, summary, parent, strategy, self.iteration, mutations, [*proposal.aims])
        )
        self.note("proposed", f"{id}, from {parent}: {summary}.", id)
        return candidates[-1]

    async def screen(self, candidate: Candidate) -> bool:
        """Whether it builds, and fixes any of its aims. If not, it is settled."""
        try:
            await self.bench.store.call(self.target_of, candidate.id)
        except ValueError as error:
            self.settle(candidate, "invalid", "it is not a valid blueprint", str(error))
            return False
        aims = [case for case in self.train if case.key in candidate.aims]
        if (
            aims
            and sum(gains(await self.run(candidate.parent, aims), await self.run(candidate.id, aims))) <= 0
        ):
            self.settle(candidate, "rejected", f"it fixed none of its {len(aims)} training cases")
            return False
        return True

    def settle(self, candidate: Candidate, status: Standing, why: str, detail: str = "") -> None:
        candidate.status, candidate.decision = status, why
        self.note(status, f"{candidate.id} {status}: {why}.", candidate.id, detail)

    async def ask(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run code that calls a model, under the session's ceilings."""
        await self.bench.store.call(self._leave_room, 1)
        return await self.bench.ask(work)

    def note(self, kind: str, message: str, candidate: str = "", detail: str = "") -> None:
        """Add to the audit trail, and store the session as it now stands."""
        self.session.events.append(event := Event(time(), kind, message, candidate, detail))
        save(self.bench, self.session)
        if self.on_event:
            self.on_event(event)

    def _leave_room(self, runs: int) -> None:
        spent, ceilings = self.bench.meter.save(), self.bench.ceilings
        runs += self.session.plan.confirmation_runs
        pace = spent.seconds / spent.runs if spent.runs else 0.0
        helpers = spent.helper_tokens / spent.runs if spent.runs else 0.0
        expected = {
            "runs": spent.runs + runs,
            "tokens": spent.tokens + runs * (self._dearest[0] + helpers) * _MARGIN,
            "cost": (spent.cost or 0) + runs * self._dearest[1] * _MARGIN,
            "seconds": spent.seconds + runs * pace * _MARGIN,
        }
        for name, amount in expected.items():
            if (limit := getattr(ceilings, name)) and amount > limit:
                raise NoRoom(f"what is left of the ceiling {name}={limit:g} is kept for the confirmation")


def require_no_outage(results: Sequence[CaseResult]) -> None:
    """A server that is down says nothing about a candidate, so nothing is decided on it."""
    down = [result for result in results if result.code in _OUTAGES]
    if len(down) > 0.1 * len(results):
        raise Stopped(f"{len(down)} of {len(results)} runs could not reach their model: {down[0].reason}")
