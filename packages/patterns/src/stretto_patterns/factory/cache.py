"""Plans that worked, for requests that are alike."""

from __future__ import annotations

import re
from collections import deque
from difflib import SequenceMatcher
from typing import NamedTuple

from stretto_patterns.factory.specs import TeamPlan
from stretto_patterns.options import at_least, between

_FILLER = frozenset({"a", "an", "the", "please", "kindly"})
_OPENING = re.compile(r"\A\s*(?:please\s+)?(?:can|could|would) you\b", re.IGNORECASE)
_NEGATIONS = frozenset({"no", "not", "never", "without", "except", "nor", "dont", "cannot", "cant", "t"})
_WORD = re.compile(r"[^\W_]+|[-+*/<>=%$€£#&|^~]|!=")
_MAX_WORDS = 300


class _Request(NamedTuple):
    words: list[str]
    #: For each word, whether it says what the job is about, and not which job it is.
    is_detail: list[bool]


class _Kept(NamedTuple):
    user: str | None
    request: _Request
    plan: TeamPlan
    mentioned: set[str]


class PlanCache:
    """In memory, by user. A plan is reused for a request that differs only in details that it never mentions.

    A detail is a number, a name, or the word after "about". Any other word may make it another job:
    "track order 17" is not "reimburse order 17", whatever words the plan has for that.
    """

    def __init__(self, threshold: float = 0.7, max_plans: int = 256) -> None:
        self.threshold = between(0, 1, threshold=threshold)
        self._plans: deque[_Kept] = deque(maxlen=at_least(1, max_plans=max_plans))

    def find(self, request: str, user: str | None = None) -> TeamPlan | None:
        new = _read(request)
        if len(new.words) > _MAX_WORDS:
            return None
        matcher, best, found = SequenceMatcher(None, [], new.words, autojunk=False), self.threshold, None
        for kept in list(self._plans):
            matcher.set_seq1(kept.request.words)
            if kept.user == user and matcher.quick_ratio() >= best and (ratio := matcher.ratio()) >= best:
                edits = [
                    (slice(a, b), slice(c, d)) for op, a, b, c, d in matcher.get_opcodes() if op != "equal"
                ]
                if all(_is_harmless(kept, before, new, after) for before, after in edits):
                    best, found = ratio, kept.plan
        return found

    def add(self, request: str, plan: TeamPlan, user: str | None = None) -> None:
        read = _read(request)
        if plan.reusable and 0 < len(read.words) <= _MAX_WORDS:
            texts = [f"{a.name} {a.system_prompt} {a.description} {' '.join(a.tools)}" for a in plan.agents]
            texts += [f"{subtask.id} {subtask.task}" for subtask in plan.subtasks]
            self._plans.append(_Kept(user, read, plan, set(map(_stem, _read(" ".join(texts)).words))))

    def forget(self, user: str | None, plan: TeamPlan | None = None) -> None:
        """Drop one of a user's plans, or all."""
        others = [kept for kept in list(self._plans) if kept.user != user or plan not in (None, kept.plan)]
        self._plans = deque(others, self._plans.maxlen)


def _is_harmless(kept: _Kept, before: slice, request: _Request, after: slice) -> bool:
    old, new = kept.request.words[before], request.words[after]
    return (
        bool(old and new)
        and len(new) <= len(old) + 1  # Rome may become New York
        and all(kept.request.is_detail[before] + request.is_detail[after])
        and _NEGATIONS.isdisjoint(old + new)
        and kept.mentioned.isdisjoint(map(_stem, old))
    )


def _read(text: str) -> _Request:
    request = _Request([], [])
    for sentence in re.split(r"[.!?:;]\s|\n", text):
        given = _WORD.findall(_OPENING.sub("", sentence))
        # Where most words have a capital, as in a heading, it marks no name.
        has_names = 2 * sum(word.istitle() for word in given[1:]) <= len(given)
        words = [w for at, w in enumerate(given) if w.casefold() not in _FILLER or (at and w == "A")]
        for at, word in enumerate(words):
            is_name = at > 0 and ((has_names and word.istitle()) or words[at - 1].casefold() == "about")
            request.words.append(word.casefold())
            request.is_detail.append(is_name or any(map(str.isdigit, word)))
    return request


def _stem(word: str) -> str:
    """Crude on purpose: a false match only means planning anew."""
    return word.removesuffix("s")[:5]
