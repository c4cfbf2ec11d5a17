"""Does a team beat one agent that is given as much to spend?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any, Unpack

from stretto_optimization.bench import Bench, Options
from stretto_optimization.comparison import compare_results
from stretto_optimization.datasets import DatasetLike, as_dataset
from stretto_optimization.evaluation import Evaluators
from stretto_optimization.evaluators import as_evaluators
from stretto_optimization.experiments import Arms, Experiment
from stretto_optimization.mutations import SwapPattern, mutate
from stretto_optimization.objective import Objective
from stretto_optimization.records import new_id
from stretto_optimization.specs import Spec, copy_of, entry, reachable
from stretto_optimization.targets import Target, answer_of, fingerprint_of, name_of
from stretto_protocols import ConfigError, call_function, parallel


def single_agent(spec: Mapping[str, Any], workflow: str, agent: str | None = None) -> Spec:
    """The blueprint with one agent in the workflow: `agent`, or one with all the team's prompts and tools."""
    spec = copy_of(spec)
    if agent is None:
        team = [spec["agents"][name] for name in reachable(spec, workflow)[0]]
        if not team:
            raise ConfigError(f"The workflow '{workflow}' has no agents to put into one.")
        roles = list(dict.fromkeys(member["prompt"].strip() for member in team))
        intro = "Do the work of all these roles yourself, and reply with the final answer alone.\n\n"
        prompt = roles[0] if len(roles) == 1 else intro + "\n\n".join(f"Role: {role}" for role in roles)
        shared = {
            key: list(dict.fromkeys(name for member in team for name in member.get(key) or ()))
            for key in ("tools", "guardrails")
        }
        agent = f"{workflow}_alone"
        # The last member words the team's answer, so its model, settings and output are the fair ones.
        spec["agents"][agent] = {**team[-1], "prompt": prompt, **shared}
    entry(spec, "agents", agent)
    return mutate(spec, [SwapPattern(workflow, "single", {"agent": agent})])


async def team_vs_single(
    team: Target,
    single: Target,
    dataset: DatasetLike,
    evaluators: Evaluators,
    *,
    split: str | None = None,
    max_samples: int = 15,
    id: str | None = None,
    **options: Unpack[Options],
) -> Experiment:
    """The team wins only if it beats one answer of `single`, and its consensus at the team's cost.

    Costs are matched in dollars, or in tokens if a model has no price or is free.
    """
    data, objective = as_dataset(dataset), Objective()
    bench = Bench.of(id or new_id("exp"), as_evaluators(evaluators), options)
    contestants = [fingerprint_of(team), fingerprint_of(single), max_samples]
    record = Experiment(
        bench.id, bench.pins(contestants=contestants, dataset=data.version, split=split), objective
    )
    arms = Arms(bench, record, data, split)
    async with arms.tracked():
        ours, alone = await arms.run("team", team), await arms.run("one agent", single)
        unit = "cost" if ours.cost and alone.cost else "tokens"
        ratio = getattr(ours, unit) / (getattr(alone, unit) or float("inf"))
        rivals = [alone]
        # Two samples cannot outvote each other.
        if (samples := min(max_samples, round(ratio))) > 2:
            rivals.append(await arms.run(f"one agent, consensus of {samples}", _Consensus(single, samples)))
        against = [
            await bench.store.call(compare_results, rival.results(), ours.results()) for rival in rivals
        ]
        # It has to beat both, so the larger p-value needs no adjusting.
        hardest, rival = max(zip(against, rivals, strict=True), key=lambda pair: objective.p_value(pair[0]))
        hardest.baseline, hardest.candidate = rival.id, ours.id
        arm = record.ranking[0]
        arm.comparison, arm.p_value = hardest, objective.p_value(hardest)
        wins = arm.p_value <= objective.alpha and not arm.violations
        record.winner = "team" if wins else None
        answer = "Yes" if wins else "No" if hardest.verdict == "worse" else "Not shown"
        capped = f" max_samples={max_samples} kept one agent from spending as much." * (
            round(ratio) > max_samples
        )
        record.conclusion = (
            f"{answer}. From '{rival.name}' to the team: {objective.evidence(hardest)}. The team takes "
            f"{ratio:.1f} times the {unit} of one answer.{capped}"
        )
        record.ranking.sort(key=lambda each: -objective.value(each.metrics))
    return record


class _Consensus:
    """Asks several times, and keeps the answer most like the others: for labels, the commonest."""

    def __init__(self, single: Target, samples: int) -> None:
        self.single: Any = single
        self.samples, self.name = samples, f"{name_of(single)}_x{samples}"

    async def __call__(self, input: str) -> str:
        ask = partial(call_function, getattr(self.single, "run", self.single), input)
        answers = [answer_of(result) for result in await parallel([ask] * self.samples)]
        texts = [parsed if isinstance(parsed, str) else text for text, parsed in answers]
        words = {text: set(text.casefold().split()) or {""} for text in texts}
        votes = Counter(texts)

        def support(text: str) -> tuple[int, float]:
            own = words[text]
            return votes[text], sum(len(own & words[other]) / len(own | words[other]) for other in texts)

        return max(texts, key=support)
