"""How often the optimizer claims a gain that is none, and how often it finds a real one. All simulated.

    uv run tools/benchmarks/optimizer_errors.py [--sessions 1000] [--cases 1000]

Each session has five candidates and a baseline that is right on 70% of cases. In a `gain` session one of
them, at a random place, is right on 80%. With `independent` noise each answer is a new coin toss, which is
the hardest case for a paired test. With `difficulty`, cases are easy or hard for all candidates alike.

The search, the races and the confirmation are the product's own. To fit millions of cases in, a case's
score is drawn in place of running an agent and is kept in a dict; `--full` runs and stores them instead.
"""

import argparse
import asyncio
from functools import cache
from math import sqrt
from random import Random
from statistics import NormalDist, fmean

from stretto_optimization import (
    CaseResult,
    Ceilings,
    Dataset,
    Given,
    Optimizer,
    SetInstruction,
    Store,
    exact_match,
)
from stretto_optimization.bench import Bench
from stretto_optimization.evaluation import Evaluation

CANDIDATES = 5
SPEC = {
    "agents": {"a": {"prompt": "0.7"}},
    "workflows": {"flow": {"pattern": "single", "agents": {"agent": "a"}}},
}
#: The share of an answer's variance that the case itself explains.
NOISE = {"independent": 0.0, "difficulty": 0.7}


def skip_the_runs():
    results = {}

    async def run(bench, evaluation, target, cases, *_):
        kept = results.setdefault(evaluation, {})
        for case in cases:
            if case.key not in kept:
                bench.meter.spent.runs += 1
                score = float(target(case.input) == "right")
                kept[case.key] = CaseResult(
                    case.key, 0, "passed" if score else "failed", score, "", "", case.input, "", ""
                )

    def stored(bench, evaluation, cases):
        kept = results.get(evaluation, {})
        return [kept[case.key] for case in cases if case.key in kept]

    Bench.run, Bench.stored = run, stored
    Evaluation.results = lambda evaluation: iter(results[evaluation.id].values())
    return results


async def session(seed, data, shared, gain, store):
    rng = Random(f"{seed} {shared} {gain}")
    hardness = cache(lambda text: rng.gauss(0, sqrt(shared)))

    def build(spec):
        bar = NormalDist().inv_cdf(float(spec["agents"]["a"]["prompt"].split()[0]))
        return lambda text: "right" if hardness(text) + rng.gauss(0, sqrt(1 - shared)) < bar else "wrong"

    best = rng.randrange(CANDIDATES)
    given = Given([[SetInstruction("a", f"{0.7 + gain * (n == best)} #{n}")] for n in range(CANDIDATES)])
    optimizer = Optimizer(
        SPEC,
        "flow",
        build,
        data,
        exact_match(),
        strategies=[given],
        ceilings=Ceilings(iterations=1),
        store=store,
        max_cases=len(data),
    )
    result = await optimizer.run()
    return result.improved and (not gain or result.leader == f"c{best + 1}"), result.spent.runs


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=1000)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--noise", choices=NOISE, action="append")
    parser.add_argument("--full", action="store_true")
    options = parser.parse_args()
    kept = {} if options.full else skip_the_runs()
    data = Dataset((f"case {n}", "right") for n in range(options.cases))
    print({name: len(cases) for name, cases in data.splits.items()})
    for noise in options.noise or NOISE:
        for gain, label in ((0.0, "false claims"), (0.1, "gain found")):
            outcomes, store = [], Store()
            for seed in range(options.sessions):
                store = Store() if options.full or seed % 50 == 0 else store
                outcomes.append(await session(seed, data, NOISE[noise], gain, store))
                kept.clear()
            claimed, runs = (fmean(column) for column in zip(*outcomes, strict=True))
            print(f"{noise:12} {label:13} {claimed:6.1%}   {runs:,.0f} runs a session", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
