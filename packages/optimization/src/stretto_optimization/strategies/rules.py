"""Strategies that need no model to think for them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from stretto_optimization.mutations import Mutation, RemoveNode, SetConfig, SetModel, mutate
from stretto_optimization.search import Proposal, Search
from stretto_optimization.specs import places, reachable


def next_untried(search: Search, options: Iterable[Sequence[Mutation]]) -> list[Proposal]:
    """One at a time, so that each builds on whatever has won meanwhile."""
    tried = [candidate.mutations for candidate in search.session.candidates]
    for mutations in options:
        if [each.to_dict() for each in mutations] not in tried:
            try:
                if mutate(search.spec, mutations) == search.spec:
                    continue
            except ValueError:
                pass  # the audit trail will say why it is invalid
            return [Proposal(mutations)]
    return []


@dataclass(frozen=True)
class Given:
    """Your own candidates: each a list of mutations of the baseline. All are tried in the first iteration."""

    candidates: Sequence[Sequence[Mutation]]
    name = "given"

    async def propose(self, search: Search, /) -> list[Proposal]:
        return [Proposal(mutations, "baseline") for mutations in self.candidates]


@dataclass(frozen=True)
class Models:
    """Moves all agents, and then each alone, to these models or providers. List the cheapest first."""

    models: Sequence[str]
    name = "models"

    async def propose(self, search: Search, /) -> list[Proposal]:
        groups = [search.agents, *([agent] for agent in search.agents)]
        return next_untried(
            search, ([SetModel(agent, model) for agent in group] for group in groups for model in self.models)
        )


@dataclass(frozen=True)
class Tune:
    """Changes settings and members as the findings and the goal suggest.

    With `hold_to_labels`, an agent that strays from a closed list of labels gets them as its `output`
    schema. Its text is then `{"value": LABEL}`, and the label is the result's `parsed`.
    """

    hold_to_labels: bool = True
    name = "tune"

    async def propose(self, search: Search, /) -> list[Proposal]:
        return await search.bench.store.call(next_untried, search, self._options(search))

    def _options(self, search: Search) -> Iterator[list[Mutation]]:
        spec, found = search.spec, {finding.rule for finding in search.findings()}
        agents, workflows = reachable(spec, search.session.workflow)
        settings = {name: spec["agents"][name].get("settings") or {} for name in agents}
        saving = search.session.plan.objective.goal != "quality"
        strays = found & {"unknown_label", "extra_text", "cut_off"}
        if self.hold_to_labels and search.labels and strays and not saving:
            results = search.results(search.session.leader)
            speakers = {result.steps[-1].node for result in results if result.steps}
            free = [name for name in agents if name in speakers and not spec["agents"][name].get("output")]
            schema = {"type": "string", "enum": search.labels}
            # No token is shorter than a byte, so the longest label and the JSON around it always fit.
            room = max(len(label.encode()) for label in search.labels) + 24
            yield [SetConfig(["agents", name, "output"], schema) for name in free] + [
                _setting(name, "max_tokens", room)
                for name in free
                if settings[name].get("max_tokens", room) < room
            ]
        if "cut_off" in found:
            limits = {name: settings[name].get("max_tokens") for name in agents}
            yield [_setting(name, "max_tokens", 2 * limit) for name, limit in limits.items() if limit]
        if found and not saving:
            yield [
                _setting(name, "temperature", 0) for name in agents if settings[name].get("temperature") != 0
            ]
        for workflow in workflows:
            flow = spec["workflows"][workflow]
            for key in ("rounds", "max_rounds", "max_steps"):
                if isinstance(rounds := (flow.get("config") or {}).get(key), int):
                    changed = max(1, rounds - 1) if saving else rounds + 1
                    yield [SetConfig(["workflows", workflow, "config", key], changed)]
            roles = flow.get("agents") or {}
            for holder, key in places(roles):
                is_one_of_many = isinstance(holder, list) or flow.get("pattern") == "pipeline"
                if is_one_of_many and len(holder) > 1:
                    yield [RemoveNode(workflow, holder[key])]


def _setting(agent: str, name: str, value: int) -> Mutation:
    return SetConfig(["agents", agent, "settings", name], value)
