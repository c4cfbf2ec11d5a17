"""Few-shot examples, chosen to stand for as many training cases as they can."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from math import log, sqrt
from typing import Any

from stretto_optimization.errors import require_positive
from stretto_optimization.mutations import SetExamples
from stretto_optimization.results import STEP_TEXT_CHARS
from stretto_optimization.search import Proposal, Search
from stretto_protocols import describe

Example = dict[str, Any]

_POOL_PER_GROUP = 150
_BOOTSTRAP_CASES = 24


@dataclass(frozen=True)
class FewShot:
    """Gives an agent `count` examples; by default two for each label, or else four.

    The first set is the most typical cases. Later sets add cases that the leader gets wrong. An agent in
    a team, or one without expected answers, learns from its own calls in the runs that passed.
    """

    count: int | None = None
    max_chars: int = 12_000
    #: How many sets to try for each agent.
    tries: int = 3
    name = "examples"

    def __post_init__(self) -> None:
        require_positive(count=self.count, max_chars=self.max_chars, tries=self.tries)

    async def propose(self, search: Search, /) -> list[Proposal]:
        session, agents = search.session, search.agents
        earlier = [each for each in session.candidates if each.strategy == self.name]
        if session.plan.objective.goal != "quality" or not agents or len(earlier) >= self.tries * len(agents):
            return []
        # From the last agent back, since the last one words the answer.
        attempt, turn = divmod(len(earlier), len(agents))
        agent = agents[-1 - turn]
        labelled = [case for case in search.train if case.expected is not None]
        # `contains` and `tool_usage` expect only a part of an answer, or no answer at all.
        kinds = {each.name for each in search.bench.evaluators.values()}
        is_whole = search.labels or not kinds & {"contains", "tool_usage"}
        if len(agents) == 1 and labelled and is_whole:
            pool = [{"input": case.input, "output": case.expected} for case in labelled]
            count = self.count or max(4, 2 * len(search.labels))
            examples = await search.bench.store.call(typical, pool, count, bool(search.labels))
            if attempt:
                kept = [each.mutations[0]["examples"] for each in earlier if each.status == "accepted"]
                examples = kept[-1] if kept else examples
                failed = await search.failures(session.leader, max(2, count // 3))
                extra = [{"input": each.input, "output": each.expected} for each in failed]
                extra = [each for each in extra if each in pool and each not in examples]
                examples = [*examples, *extra] if extra else []
        else:
            pool = await self._bootstrap(search, agent, attempt)
            examples = typical(pool, self.count or 4, by_output=False)
        fitting, size = [], 0
        for example in examples:
            if size + (length := len(describe(example))) <= self.max_chars:
                fitting.append(example)
                size += length
        # Models lean towards the last examples, and towards any order that they can see.
        search.random.shuffle(fitting)
        return [Proposal([SetExamples(agent, fitting)])] if fitting else []

    async def _bootstrap(self, search: Search, agent: str, attempt: int) -> list[Example]:
        cases = search.train[attempt * _BOOTSTRAP_CASES :][:_BOOTSTRAP_CASES]
        schema = search.spec["agents"][agent].get("output")
        if schema and schema.get("type") != "object":
            return []  # its recorded answers are already wrapped
        pool = []
        for result in await search.run(search.session.leader, cases):
            calls = [step for step in result.steps if step.kind == "model" and step.node == agent]
            if result.status == "passed" and len(calls) == 1:
                given, answer = calls[0].input, calls[0].output
                if answer and max(len(given), len(answer)) < STEP_TEXT_CHARS:
                    pool.append({"input": given, "output": answer})
        return pool


def typical(pool: Sequence[Example], count: int, by_output: bool) -> list[Example]:
    """The examples that the rest are most like, taking each answer in turn if `by_output`."""
    groups: dict[str, list[Example]] = defaultdict(list)
    for example in pool:
        groups[example["output"] if by_output else ""].append(example)
    frequency = Counter(word for example in pool for word in _words(example["input"]))
    weights = {word: log(1 + len(pool) / uses) for word, uses in frequency.items()}
    each = -(-count // max(1, len(groups)))
    picks = [_cover(group[:_POOL_PER_GROUP], weights, each) for group in groups.values()]
    return list(islice(filter(None, chain.from_iterable(zip_longest(*picks))), count))


def _words(text: str) -> set[str]:
    # Five letters stand in for a stem, and each CJK character for a word.
    return {word[:5] for word in re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", text[:2000].casefold())}


def _cover(group: Sequence[Example], weights: dict[str, float], count: int) -> list[Example]:
    """Greedy facility location: each pick adds the most likeness to what the earlier ones left uncovered."""
    words = [_words(example["input"]) for example in group]
    norms = [sqrt(sum(weights[word] ** 2 for word in sorted(own))) or 1.0 for own in words]
    likeness = [
        [
            round(sum(weights[word] ** 2 for word in own & other) / (norm * other_norm), 9)
            for other, other_norm in zip(words, norms, strict=True)
        ]
        for own, norm in zip(words, norms, strict=True)
    ]
    covered, left, picked = [0.0] * len(group), list(range(len(group))), list[Example]()
    while left and len(picked) < count:
        best = max(left, key=lambda index: sum(map(max, likeness[index], covered)))
        covered = list(map(max, likeness[best], covered))
        left.remove(best)
        picked.append(group[best])
    return picked
