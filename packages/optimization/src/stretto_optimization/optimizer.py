"""The loop: analyse, mutate, validate, evaluate, decide; and then confirm."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from random import Random
from typing import Any, Unpack

from stretto_optimization.analysis import hypothesize
from stretto_optimization.bench import Bench, Options
from stretto_optimization.comparison import compare_results
from stretto_optimization.datasets import SPLITS, DatasetLike, as_dataset
from stretto_optimization.errors import DatasetError, Stopped, require_positive
from stretto_optimization.evaluation import Evaluators, describe_evaluation, run_evaluation, tracked
from stretto_optimization.evaluators import as_evaluators
from stretto_optimization.objective import Objective
from stretto_optimization.racing import FIRST_BLOCK, block_ends, decide
from stretto_optimization.records import new_id
from stretto_optimization.results import measure
from stretto_optimization.search import NoRoom, Proposal, Search, Strategy, require_no_outage
from stretto_optimization.sessions import BASELINE, BY_HAND, Candidate, Event, Plan, Review, Session
from stretto_optimization.specs import Build, copy_of, entry, version_of
from stretto_optimization.stats import detectable_gain
from stretto_optimization.strategies import FewShot, Tune
from stretto_optimization.targets import fingerprint_of
from stretto_protocols import (
    ConfigError,
    LLMCallable,
    OutputError,
    Provider,
    ProviderError,
    StepTimeoutError,
    as_provider,
    digest,
)

#: With fewer, even winning them all is not significant at 5%.
_FEWEST_CASES = 5


class Optimizer:
    """Searches for a better version of one workflow. It changes nothing: `promote` does that.

    `spec` is a blueprint as plain data, and `build` makes the workflow from such data. At most
    `max_cases` of the validation cases, and of the held-out ones, are used. With an `id` that the store
    knows, `run` resumes.

    `attached` are candidates built by hand, which are raced first; a resume may bring more. With a
    `reviewer`, a candidate that wins its race leads only if that approves. While it returns `None`, the
    candidate is parked and the session stops.
    """

    def __init__(
        self,
        spec: Mapping[str, Any],
        workflow: str,
        build: Build,
        dataset: DatasetLike,
        evaluators: Evaluators,
        *,
        strategies: Sequence[Strategy] | None = None,
        objective: Objective | None = None,
        analyst: Provider | LLMCallable | None = None,
        attached: Sequence[Proposal] = (),
        reviewer: Callable[[Candidate], Review | None] | None = None,
        max_cases: int = 500,
        seed: int = 0,
        id: str | None = None,
        on_event: Callable[[Event], object] | None = None,
        **options: Unpack[Options],
    ) -> None:
        require_positive(max_cases=max_cases)
        self.spec, self.workflow, self.dataset = copy_of(spec), workflow, as_dataset(dataset)
        entry(self.spec, "workflows", workflow)
        self.strategies: Sequence[Strategy] = [Tune(), FewShot()] if strategies is None else strategies
        if not self.strategies:
            raise ConfigError("Give at least one strategy, such as FewShot().")
        self.objective, self.seed = objective or Objective(), seed
        self.id = id or new_id("opt")
        self._analyst = None if analyst is None else as_provider(analyst)
        self._build, self._on_event = build, on_event
        self._attached, self._reviewer = attached, reviewer
        self._bench = Bench.of(self.id, as_evaluators(evaluators), options)
        # Shuffled, since files are often sorted by label, and a race decides on the first cases.
        self._train, validation, held_out = (
            sorted(self.dataset.splits[name], key=lambda case: digest(f"{seed}.{case.key}"))
            for name in SPLITS
        )
        self._validation, self._held_out = validation[:max_cases], held_out[:max_cases]
        self._pins = self._bench.pins(
            blueprint=version_of(self.spec),
            definition=fingerprint_of(build(copy_of(self.spec))),
            dataset=self.dataset.version,
            objective=asdict(self.objective),
            search=[workflow, seed, max_cases, [strategy.name for strategy in self.strategies]],
        )

    def plan(self) -> Plan:
        """What `run` would do at most, and what to know first. It raises if the session cannot work."""
        bench, ceilings, objective = self._bench, self._bench.ceilings, self.objective
        sizes = train, validation, held_out = len(self._train), len(self._validation), len(self._held_out)
        if not train or min(validation, held_out) < _FEWEST_CASES:
            raise DatasetError(
                f"The splits have {train} training, {validation} validation and {held_out} held-out cases. "
                f"The optimizer needs at least 1, {_FEWEST_CASES} and {_FEWEST_CASES}; add cases."
            )
        confirmation = 2 * held_out * bench.repeats
        least = confirmation + 2 * min(validation, FIRST_BLOCK) * bench.repeats
        if ceilings.runs and ceilings.runs < least:
            raise ConfigError(
                f"The ceiling runs={ceilings.runs} is too low: one candidate and its confirmation take "
                f"{least}. Raise it, or lower max_cases."
            )
        most = (ceilings.candidates + 1) * (train + validation) * bench.repeats + confirmation
        gain, warnings = detectable_gain(held_out, objective.alpha), []
        if gain > 0.1:
            warnings.append(
                f"{held_out} held-out cases can only confirm gains of about {100 * gain:.0f} points."
            )
        if looks := sum(look["id"] != self.id for look in bench.store.items(self.dataset.version, "look")):
            often = "once" if looks == 1 else f"{looks} times"
            warnings.append(
                f"Earlier sessions have used these held-out cases {often}, and each try adds to the "
                "chance of a false claim."
            )
        if doubles := len(self.dataset) - sum(map(len, self.dataset.splits.values())):
            warnings.append(f"{doubles} case(s) are left out, as their input is also in a later split.")
        if bench.allow_tools:
            warnings.append("The allowed tools run for real, for every case of every candidate.")
        names = [strategy.name for strategy in self.strategies]
        return Plan(
            *sizes, names, objective, ceilings, min(most, ceilings.runs or most), confirmation, gain, warnings
        )

    async def run(self) -> Session:
        bench, plan = self._bench, await self._bench.store.call(self.plan)
        if stored := await bench.store.call(bench.seal, Session.KIND, self._pins):
            session = Session.from_dict(stored)
            if session.status == "completed":
                return session
            session.plan = plan
        else:
            session = Session.new(self.id, self.workflow, self._pins, plan, self.spec)
        search = Search(session, bench, self._build, self._train, self._validation, self._on_event)
        async with tracked(bench, session, self.dataset):
            search.note(
                "resumed" if stored else "started", f"Session {self.id} {'resumed' if stored else 'started'}."
            )
            try:
                # Once held-out cases have been seen, searching on would fit them.
                if session.winner_spec is None:
                    await self._search(search)
                await self._confirm(search)
            except Stopped as stop:
                if not session.parked:
                    search.note("stopped", "The session stopped, and can be resumed.", detail=str(stop))
                raise
        return session

    async def _search(self, search: Search) -> None:
        session = search.session
        try:
            for proposal in self._attached:
                search.admit(BY_HAND, proposal)
            if not any(event.kind == "analysed" for event in session.events):
                await self._analyze(search)
            if session.parked:
                self._review(search, session.parked)
            while True:
                for candidate in session.candidates:
                    if candidate.status == "pending":
                        await self._try(search, candidate)
                if why := self._is_over(session):
                    break
                await self._take_turn(search)
        except NoRoom as full:
            why = str(full)
            if session.leader == BASELINE:  # nothing to confirm, so a higher ceiling may still find something
                raise Stopped(f"No candidate leads yet, and {why}.") from None
        lineage = [session.candidate(session.leader)]
        while lineage[-1].parent:
            lineage.append(session.candidate(lineage[-1].parent))
        session.winner_spec = search.spec
        session.changes = list(dict.fromkeys(each.summary for each in lineage[-2::-1]))
        session.cautions = [
            f"'{name}' now has an output schema: its text is JSON, and its value is the result's `parsed`."
            for name, agent in self.spec["agents"].items()
            if search.spec["agents"].get(name, agent).get("output") != agent.get("output")
        ]
        search.note("search_ended", f"The search ended: {why}.", session.leader)

    def _is_over(self, session: Session) -> str:
        ceilings, metrics = self._bench.ceilings, session.candidate(session.leader).metrics
        if session.turns >= ceilings.iterations * len(self.strategies):
            return f"it reached the ceiling iterations={ceilings.iterations}"
        if len(session.candidates) > ceilings.candidates:
            return f"it reached the ceiling candidates={ceilings.candidates}"
        if session.idle_turns >= 2 * len(self.strategies):
            return "no strategy has anything new to try"
        is_perfect = metrics and metrics.score == 1 and metrics.passed >= session.plan.validation
        if (
            metrics
            and is_perfect
            and self.objective.goal == "quality"
            and not self.objective.violations(metrics)
        ):
            return "every validation case passes"
        return ""

    async def _analyze(self, search: Search) -> None:
        session = search.session
        for end in block_ends(len(self._validation)):
            results = await search.run(BASELINE, self._validation[:end])
            session.candidates[0].metrics = metrics = measure(results)
            if metrics.score is None:
                raise Stopped(f"No case of the baseline could be scored. {results[0].reason}")
            if metrics.failed or self.objective.goal != "quality":
                break
        if metrics.cost is None and (self.objective.goal == "cost" or self.objective.max_cost):
            raise ConfigError(
                f"The objective needs costs, but {', '.join(metrics.unpriced)} has no price. Set one "
                "(--price IN,OUT), or use the goal 'tokens'."
            )
        session.findings = findings = await self._bench.store.call(search.findings)
        if (analyst := self._analyst) and findings:
            try:
                session.findings = findings + await search.ask(
                    lambda: hypothesize(analyst, findings, results)
                )
            except (OutputError, ProviderError) as error:
                search.note("analyst_failed", "The analyst gave no hypotheses.", detail=str(error))
        found = "; ".join(f"{each.summary} ({each.count})" for each in session.findings) or "no failure"
        search.note(
            "analysed", f"Baseline: {metrics.score:.0%} on {metrics.total} runs. Found: {found}.", BASELINE
        )

    async def _take_turn(self, search: Search) -> None:
        session = search.session
        iteration, index = divmod(session.turns, len(self.strategies))
        search.iteration, search.random = iteration + 1, Random(f"{self.seed}.{session.turns}")
        strategy, before = self.strategies[index], len(session.candidates)
        try:
            proposals = await strategy.propose(search)
        except OutputError as error:
            search.note("no_proposal", f"{strategy.name} had no usable proposal.", detail=str(error))
            proposals = []
        except (ProviderError, StepTimeoutError) as error:
            raise Stopped(f"The model of the strategy '{strategy.name}' failed: {error}") from error
        for proposal in proposals:
            search.admit(strategy.name, proposal)
        session.turns += 1
        session.idle_turns = 0 if len(session.candidates) > before else session.idle_turns + 1

    async def _try(self, search: Search, candidate: Candidate) -> None:
        if await search.screen(candidate):
            accepted, why = await self._race(search, candidate)
            if accepted and self._reviewer:
                search.settle(candidate, "parked", why)
                self._review(search, candidate)
                return
            if accepted:
                search.session.leader = candidate.id
            search.settle(candidate, "accepted" if accepted else "rejected", why)

    def _review(self, search: Search, candidate: Candidate) -> None:
        candidate.review = review = self._reviewer(candidate) if self._reviewer else None
        if review is None:
            raise Stopped(f"{candidate.id} waits for a review.")
        if review.approved:
            search.session.leader = candidate.id
        why = f"{candidate.decision}, and {review.by} {'approved' if review.approved else 'rejected'} it"
        search.settle(candidate, "accepted" if review.approved else "rejected", why, review.note)

    async def _race(self, search: Search, candidate: Candidate) -> tuple[bool, str]:
        session, cases = search.session, self._validation
        for end in block_ends(len(cases)):
            leader = await search.run(session.leader, cases[:end])
            baseline = [] if self.objective.goal == "quality" else await search.run(BASELINE, cases[:end])
            own = await search.run(candidate.id, cases[:end])
            if decision := decide(self.objective, own, leader, baseline, len(cases) - end):
                break
        for id in (session.leader, candidate.id):
            session.candidate(id).metrics = measure(await self._bench.store.call(search.results, id, cases))
        assert decision is not None
        return decision

    async def _confirm(self, search: Search) -> None:
        """One test of one candidate, on cases that had no part in choosing it, with no call reused."""
        session, bench, cases = search.session, self._bench, self._held_out
        if session.leader == BASELINE:
            session.outcome = "no_improvement"
            session.conclusion = "No candidate beat the baseline, so the held-out cases were not used."
        else:
            await bench.store.call(
                bench.store.put_item, self.dataset.version, "look", self.id, {"id": self.id}
            )
            sides = []
            for id in (BASELINE, session.leader):
                target, name = search.target_of(id), f"{id}, held out"
                side = await describe_evaluation(
                    bench, f"{self.id}.{id}.held-out", name, target, self.dataset, "held_out", len(cases)
                )
                sides.append(await run_evaluation(bench, side, target, cases, ""))
                require_no_outage(await bench.store.call(list, side.results()))
            old, new = sides
            session.confirmation = comparison = await bench.store.call(
                compare_results, old.results(), new.results(), self.objective.alpha
            )
            comparison.baseline, comparison.candidate = old.id, new.id
            session.p_value, broken = self.objective.p_value(comparison), self.objective.violations(new)
            holds = session.p_value <= self.objective.alpha and not broken
            session.outcome = "improved" if holds else "unconfirmed"
            verdict = "is confirmed as better" if holds else "is not shown to be better"
            why = "; ".join(broken) or self.objective.evidence(comparison)
            session.conclusion = f"{session.leader} {verdict} on {comparison.cases} held-out cases: {why}."
        search.note("concluded", session.conclusion, session.leader)
