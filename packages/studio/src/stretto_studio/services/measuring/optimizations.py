"""Optimizations: a bounded search for a better version of a workflow."""

from __future__ import annotations

import difflib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

import stretto_optimization as library
from stretto_optimization.sessions import BASELINE, BY_HAND
from stretto_optimization.specs import Spec, require_safeguards, version_of
from stretto_protocols import ConfigError
from stretto_studio.measuring import named_strategies
from stretto_studio.services.access import Caller
from stretto_studio.services.errors import ConflictError, NotFoundError
from stretto_studio.services.measuring.models.optimizations import (
    Candidate,
    CandidateDetail,
    CandidateMutation,
    NewCandidate,
    NewOptimization,
    NewReview,
    Optimization,
    OptimizationDetail,
    OptimizationPlan,
    OptimizationReport,
)
from stretto_studio.services.measuring.promotions import PromotingService, as_yaml
from stretto_studio.services.measuring.results import shown_comparison
from stretto_studio.services.measuring.setups import Setup, require_within, warning, with_providers
from stretto_studio.services.measuring.work import RESUMABLE, Checked, shown
from stretto_studio.services.models import Issue

_AT_REST = ("draft", "waiting", *RESUMABLE)


class Optimizations(PromotingService[NewOptimization, Optimization, OptimizationDetail]):
    KIND, PREFIX, RECORD = "optimization", "opt", library.Session
    request_type, listed_type = NewOptimization, Optimization

    def plan(self, caller: Caller, project_id: str | None, new: NewOptimization) -> OptimizationPlan:
        try:
            with self._studio.setups.preview(caller, project_id, new) as setup:
                return _shown_plan(self.check(caller, setup).given)
        except (ConfigError, ConflictError) as error:
            return OptimizationPlan(ok=False, issues=[Issue(path="", message=str(error))])

    def create(self, caller: Caller, project_id: str | None, new: NewOptimization) -> OptimizationDetail:
        return self._store_sealed(caller, project_id, new, "draft")

    def redraft(self, caller: Caller, id: str, new: NewOptimization) -> OptimizationDetail:
        self._require(row := self.row(caller, id), ("draft",), "changed")
        return self._store_sealed(caller, row.project_id, new, "draft", id)

    def start(self, caller: Caller, id: str) -> OptimizationDetail:
        self._require(row := self.row(caller, id), ("draft",), "started")
        request = NewOptimization.model_validate(row.request | {"name": row.name[:100]})
        request.workflow = request.workflow and row.workflow_id  # it may have been renamed
        return self._store_sealed(caller, row.project_id, request, "queued", id)

    def review(self, caller: Caller, id: str, review: NewReview) -> OptimizationDetail:
        self._studio.setups.require_usable(caller, self.row(caller, id).workflow_id)
        with self._changing(caller, id) as (connection, row, values):
            self._require(row, ("waiting",), "reviewed")
            if review.candidate != row.summary["parked"]:
                raise ConflictError(f"The candidate that waits for a review is {row.summary['parked']}.")
            decision = {"approved": review.decision == "approve", "by": caller.name, "note": review.note}
            reviews = row.given.get("reviews", {}) | {review.candidate: decision}
            values.update(self._queue(connection, caller, id), given=row.given | {"reviews": reviews})
        return self.get(caller, id)

    def attach(self, caller: Caller, id: str, new: NewCandidate) -> Candidate:
        caller.require((known := self.row(caller, id)).project_id, "editor")
        if [new.version is not None, new.draft, bool(new.mutations)].count(True) != 1:
            raise ConfigError("Give one of `version`, `draft` and `mutations`.")
        attached: dict[str, Any] = {"name": new.name or "", "mutations": [*map(_checked, new.mutations)]}
        if not new.mutations:
            other = self._studio.definitions.pin(
                caller, known.workflow_id, version=new.version, draft=new.draft
            )
            name = new.name or (f"version {other.number}" if other.number else "the draft")
            attached = {"name": name, "blueprint": with_providers(other.blueprint, known.given["providers"])}
        with self.setup_of(known) as setup:
            spec = library.mutate(setup.spec, _proposal(setup.spec, attached).mutations)
            setup.build(spec)
            require_safeguards(setup.spec, spec, setup.pinned.workflow)
        session = self._session(known)
        if session.winner_spec is not None:
            raise ConflictError(
                "The search has ended. Try the candidate in an experiment, or a new optimization."
            )
        if len(session.candidates) > setup.request.max_candidates:
            raise ConflictError(f"It has reached max_candidates={setup.request.max_candidates}.")
        for each in session.candidates:
            with suppress(library.MutationError):
                if version_of(session.spec_of(each.id)) == version_of(spec):
                    raise ConflictError(f"That is the same as the candidate '{each.id}'.")
        with self._changing(caller, id) as (_, row, values):
            if row.status not in _AT_REST or (row.epoch, row.given) != (known.epoch, known.given):
                raise ConflictError("The optimization is under way. Pause it to add a candidate.")
            values["given"] = row.given | {"attached": [*row.given.get("attached", ()), attached]}
        return self.report(caller, id).candidates[-1]

    def report(self, caller: Caller, id: str) -> OptimizationReport:
        session = self._session(row := self.row(caller, id))
        candidates = [_shown_candidate(session, each) for each in session.candidates]
        own = {"candidates": candidates, "timeline": session.events}
        return OptimizationReport.model_validate(vars(self.detail(row)) | own)

    def candidate(self, caller: Caller, id: str, candidate_id: str) -> CandidateDetail:
        session = self._session(self.row(caller, id))
        if candidate_id not in (each.id for each in session.candidates):
            raise NotFoundError("candidate")
        before, after, diff = as_yaml(session.baseline_spec), None, ""
        with suppress(library.MutationError):
            after = as_yaml(session.spec_of(candidate_id))
            lines = before.splitlines(), after.splitlines()
            diff = "\n".join(difflib.unified_diff(*lines, BASELINE, candidate_id, lineterm=""))
        own = vars(_shown_candidate(session, session.candidate(candidate_id)))
        return CandidateDetail(**own, yaml=after, baseline_yaml=before, diff=diff)

    def check(self, caller: Caller, setup: Setup[NewOptimization]) -> Checked:
        require_within(
            "max_candidates", setup.request.max_candidates, self._studio.settings, "max_candidates"
        )
        for model in filter(None, [setup.request.proposer, *setup.request.try_models]):
            caller.require_allowed(model)
        if setup.request.try_models:
            setup.require_own_models()
        plan = _optimizer(setup, {}).plan()
        issues = [*map(warning, plan.warnings), *setup.held_back_tools()]
        given = {"plan": plan.to_dict(), "issues": [each.model_dump() for each in issues]}
        return Checked(setup.most_runs(plan.most_runs), given)

    def prepare(
        self, setup: Setup[NewOptimization], row: sa.Row[Any], extra: library.Options
    ) -> Callable[[], Awaitable[Any]]:
        reviews = {id: library.Review(**each) for id, each in row.given.get("reviews", {}).items()}
        own = {
            "id": row.id,
            "attached": [_proposal(setup.spec, each) for each in row.given.get("attached", ())],
            "reviewer": (lambda candidate: reviews.get(candidate.id)) if setup.request.review else None,
        }
        return _optimizer(setup, {**extra, **own}).run

    def parts(self, row: sa.Row[Any]) -> Sequence[str]:
        record = self._record(row)
        ids = [each["id"] for each in record["candidates"]] if record else []
        return [f"{row.id}.{id}{split}" for id in ids for split in ("", ".held-out")]

    def summary(self, row: sa.Row[Any]) -> dict[str, Any]:
        session = self._session(row)
        parked = session.parked and session.parked.id
        return {"outcome": session.outcome, "conclusion": session.conclusion, "parked": parked}

    def detail(self, row: sa.Row[Any]) -> OptimizationDetail:
        record = self._record(row)
        session = self._session(row, record)
        own = {
            name: getattr(session, name) for name in ("leader", "changes", "cautions", "findings", "p_value")
        }
        own |= {
            "plan": _shown_plan(row.given),
            "parked": row.summary["parked"] if row.status == "waiting" else None,
            "confirmation": session.confirmation and shown_comparison(session.confirmation),
            "gate": self._gate(row, record),
        }
        return OptimizationDetail.model_validate(shown(row) | own)

    def _session(self, row: sa.Row[Any], record: Mapping[str, Any] | None = None) -> library.Session:
        """As stored or as it will begin, with the hand-built candidates that it has yet to take in."""
        if record := record or self._record(row):
            session = library.Session.from_dict(record)
        else:
            pinned = self._studio.definitions.pinned(row.pins["workflow"]["version_id"])
            plan = library.Plan.from_dict(row.given["plan"])
            spec = with_providers(pinned.blueprint, row.given["providers"])
            session = library.Session.new(row.id, pinned.workflow, {}, plan, spec)
        known = [each.mutations for each in session.candidates if each.parent in ("", BASELINE)]
        for attached in row.given.get("attached", ()):
            proposal = _proposal(session.baseline_spec, attached)
            if (mutations := [each.to_dict() for each in proposal.mutations]) not in known:
                id = f"c{len(session.candidates)}"
                session.candidates.append(
                    library.Candidate(id, proposal.describe(), BASELINE, BY_HAND, 0, mutations)
                )
        return session


def _optimizer(setup: Setup[NewOptimization], extra: Mapping[str, Any]) -> library.Optimizer:
    request = setup.request
    strategies = named_strategies(
        request.strategies, request.try_models, request.keep_format, lambda: setup.helper(request.proposer)
    )
    ceilings = {"iterations": request.max_iterations, "candidates": request.max_candidates}
    options: dict[str, Any] = {**setup.options(**ceilings), **extra}
    return library.Optimizer(
        setup.spec,
        setup.pinned.workflow,
        setup.build,
        setup.data,
        setup.evaluators,
        strategies=strategies or [library.Given([])],
        objective=library.Objective(**vars(request.objective)),
        analyst=setup.helper(request.proposer) if request.analyze else None,
        max_cases=request.max_cases,
        seed=request.seed,
        **options,
    )


def _proposal(baseline: Spec, attached: Mapping[str, Any]) -> library.Proposal:
    if "blueprint" in attached:
        mutations = library.mutations_between(baseline, attached["blueprint"])
    else:
        mutations = [library.Mutation.from_dict(each) for each in attached["mutations"]]
    return library.Proposal(mutations, BASELINE, summary=attached["name"])


def _shown_plan(given: Mapping[str, Any]) -> OptimizationPlan:
    return OptimizationPlan.model_validate(given["plan"] | {"ok": True, "issues": given["issues"]})


def _checked(mutation: dict[str, Any]) -> dict[str, Any]:
    """The library takes its fields' types on trust."""
    kind = type(library.Mutation.from_dict(mutation))
    try:
        return TypeAdapter(kind).validate_python(mutation).to_dict()
    except ValidationError as error:
        problem = error.errors()[0]
        raise ConfigError(
            f"The mutation '{kind.KIND}' has a wrong '{problem['loc'][0]}': {problem['msg']}."
        ) from None


def _shown_candidate(session: library.Session, candidate: library.Candidate) -> Candidate:
    mutations = [
        CandidateMutation(kind=each.KIND, summary=each.summary(), fields=vars(each))
        for each in map(library.Mutation.from_dict, candidate.mutations)
    ]
    own = {"leader": candidate.id == session.leader, "evaluation": f"{session.id}.{candidate.id}"}
    return Candidate.model_validate(vars(candidate) | own | {"mutations": mutations})
