"""Plans that worked, for requests that are alike."""

from __future__ import annotations

import re
from collections import deque
from difflib import SequenceMatcher

from stretto_patterns.factory.specs import TeamPlan
from stretto_patterns.options import at_least, between

_FILLER = frozenset({"a", "an", "the", "please", "kindly", "can", "could", "would", "you", "me"})
_NEGATIONS = frozenset({"no", "not", "never", "without", "except", "nor", "dont", "cannot", "cant", "t"})
_MAX_WORDS = 300


class PlanCache:
    """In memory, by user. A plan is reused for a request in which a few words are replaced or left out.

    It is not reused if it mentions one of those words, since it would then be about the earlier
    request; nor if the request adds something, which the plan might not cover.
    """

    def __init__(self, threshold: float = 0.7, max_plans: int = 256) -> None:
        self.threshold = between(0, 1, threshold=threshold)
        self._plans: deque[tuple[str | None, list[str], TeamPlan, set[str]]] = deque(
            maxlen=at_least(1, max_plans=max_plans)
        )

    def find(self, request: str, user: str | None = None) -> TeamPlan | None:
        words = _words(request)
        if len(words) > _MAX_WORDS:
            return None
        matcher, best, found = SequenceMatcher(None, [], words, autojunk=False), self.threshold, None
        for owner, earlier, plan, mentioned in list(self._plans):
            matcher.set_seq1(earlier)
            if owner == user and matcher.quick_ratio() >= best and (ratio := matcher.ratio()) >= best:
                edits = [
                    (earlier[a:b], words[c:d]) for op, a, b, c, d in matcher.get_opcodes() if op != "equal"
                ]
                if all(_is_harmless(old, new, mentioned) for old, new in edits):
                    best, found = ratio, plan
        return found

    def add(self, request: str, plan: TeamPlan, user: str | None = None) -> None:
        if plan.reusable and 0 < len(words := _words(request)) <= _MAX_WORDS:
            texts = [f"{spec.name} {spec.system_prompt} {spec.description}" for spec in plan.agents]
            texts += [f"{subtask.id} {subtask.task}" for subtask in plan.subtasks]
            self._plans.append((user, words, plan, set(map(_stem, _words(" ".join(texts))))))

    def forget(self, user: str | None) -> None:
        self._plans = deque((entry for entry in self._plans if entry[0] != user), self._plans.maxlen)


def _is_harmless(old: list[str], new: list[str], mentioned: set[str]) -> bool:
    is_substitution = len(new) <= len(old) + bool(old)  # Rome may become New York
    return is_substitution and _NEGATIONS.isdisjoint(old + new) and mentioned.isdisjoint(map(_stem, old))


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+|[-+*/<>=%$€£]", text.casefold()) if word not in _FILLER]


def _stem(word: str) -> str:
    """Crude on purpose: a false match only means planning anew."""
    return word.removesuffix("s")[:5]
