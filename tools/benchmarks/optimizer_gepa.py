"""The optimizer's reflective search beside plain gepa, with the same simulated models and data.

    uv run tools/benchmarks/optimizer_gepa.py [--seeds 20]

Each ticket has one of 30 topics, some common and some rare. The task model answers rightly 92% of the time
if its prompt has the topic's rule and 35% if not, by a hash of prompt and ticket. The reflecting model adds
the rule for each wrong answer that it is shown with a chance of 70%, and in one rewrite in four it forgets
two rules. Every call of either model counts. A prompt's held-out score is its exact expectation.

gepa runs with its defaults. Its best is the highest held-out score of any prompt that it would have
returned within its budget, and its calls are those up to that prompt, not the whole budget.
"""

import argparse
import asyncio
import re
from random import Random
from statistics import fmean, median

import gepa

from stretto_optimization import Ceilings, Optimizer, Reflect, contains
from stretto_patterns import Agent

TOPICS, SEED_PROMPT = 30, "Name the queue for the ticket."
SIZES = {"train": 150, "validation": 100, "held_out": 100}


class World:
    def __init__(self, seed):
        self.seed, self.calls, rng = seed, 0, Random(seed)
        weights = [1 / (rank + 3) for rank in range(TOPICS)]
        self.cases = {
            split: [
                {
                    "input": f"{split} ticket {n} on topic {topic}.",
                    "expected": f"queue-{topic}!",
                    "split": split,
                }
                for n, topic in enumerate(rng.choices(range(TOPICS), weights, k=size))
            ]
            for split, size in SIZES.items()
        }

    def chance(self, prompt, answer):
        return 0.92 if f"Use {answer}" in prompt else 0.35

    def task(self, prompt, ticket):
        self.calls += 1
        answer = f"queue-{re.search(r'topic (.*)[.]', ticket)[1]}!"
        return (
            answer
            if Random(f"{self.seed}{prompt}{ticket}").random() < self.chance(prompt, answer)
            else "unsure"
        )

    def reflect(self, request):
        self.calls += 1
        rng, (_, current, _, shown, *_) = Random(f"{self.seed}{request}"), request.split("```")
        rules = re.findall(r"Use queue-\d+!", current)
        if len(rules) > 2 and rng.random() < 0.25:
            rules = rng.sample(rules, len(rules) - 2)
        for example in shown.split("# Example")[1:]:
            if "unsure" in example and rng.random() < 0.7:
                rules.append("Use " + re.search(r"queue-\d+!", example)[0])
        return "```\n" + "\n".join([SEED_PROMPT, *dict.fromkeys(rules)]) + "\n```"

    def held_out(self, prompt):
        return fmean(self.chance(prompt, case["expected"]) for case in self.cases["held_out"])


class Silent:
    def log(self, message):
        pass


def plain_gepa(seed, budget, minibatch):
    """(calls so far, held-out score of the prompt that it would return) after each iteration."""
    world, curve = World(seed), []

    def watch(state):
        best = max(range(len(state.program_candidates)), key=state.program_full_scores_val_set.__getitem__)
        curve.append((world.calls, world.held_out(state.program_candidates[best]["prompt"])))
        return world.calls >= budget

    train, validation = (
        [
            {"input": case["input"], "answer": case["expected"], "additional_context": {}}
            for case in world.cases[split]
        ]
        for split in ("train", "validation")
    )
    gepa.optimize(
        {"prompt": SEED_PROMPT},
        train,
        validation,
        task_lm=lambda messages: world.task(messages[0]["content"], messages[1]["content"]),
        reflection_lm=world.reflect,
        reflection_minibatch_size=minibatch,
        stop_callbacks=watch,
        logger=Silent(),
        seed=seed,
    )
    return curve


async def ours(seed, budget):
    world, leaders = World(seed), []

    async def task(messages):
        return world.task(messages[0].content, messages[1].content)

    async def reflect(messages):
        return world.reflect(messages[0].content)

    def watch(event):
        if event.kind == "accepted":
            leaders.append((world.calls, event.candidate))

    spec = {
        "agents": {"a": {"prompt": SEED_PROMPT}},
        "workflows": {"flow": {"pattern": "single", "agents": {"agent": "a"}}},
    }
    session = await Optimizer(
        spec,
        "flow",
        lambda spec: Agent("a", task, spec["agents"]["a"]["prompt"]),
        [case for cases in world.cases.values() for case in cases],
        contains(),
        strategies=[Reflect(reflect)],
        ceilings=Ceilings(iterations=1000, candidates=1000, runs=budget),
        on_event=watch,
        seed=seed,
    ).run()
    return [(calls, world.held_out(session.candidate(id).mutations[0]["text"])) for calls, id in leaders]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--budget", type=int, default=2000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    curves = [asyncio.run(ours(seed, options.budget)) for seed in seeds]
    for minibatch in (3, 6, 12):
        rows = []
        for seed, curve in zip(seeds, curves, strict=True):
            calls, best = max(plain_gepa(seed, options.budget, minibatch), key=lambda point: point[1])
            needed = next((spent for spent, score in curve if score >= best - 1e-9), float("inf"))
            at_half = [score for spent, score in curve if spent <= calls / 2][-1:] or [0.35]
            rows.append(
                (best, calls, needed, needed / calls, (needed + 2 * SIZES["held_out"]) / calls, *at_half)
            )
        best, calls, needed, ratio, confirmed, at_half = zip(*rows, strict=True)
        print(
            f"gepa, minibatch {minibatch:2}: best {fmean(best):.1%} after {median(calls):,.0f} calls. "
            f"Ours reaches it after {median(needed):,.0f}: median ratio {median(ratio):.2f} "
            f"({median(confirmed):.2f} with the confirmation), at most half in "
            f"{sum(each <= 0.5 for each in ratio)} of {len(rows)}; {fmean(at_half):.1%} at half of the calls"
        )


if __name__ == "__main__":
    main()
