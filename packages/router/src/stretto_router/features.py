"""What the scorer sees of a prompt. Changing anything here needs new weights and a new format version."""

from __future__ import annotations

import re
from collections import Counter
from math import log1p
from typing import NamedTuple

# Instructions sit at the start or the end of a long prompt, so the middle is never read.
HEAD_CHARS = 1200
TAIL_CHARS = 800
END_TOKENS = 24

# Words, numbers, and every other character alone, which also serves scripts that have no spaces.
_TOKEN = re.compile(r"[a-zß-öø-ÿа-яё]+|[0-9]+|\S")
_OPTIONS = re.compile(r"^ ?\(?A[.)] .*\n(?:.*\n){0,5}? ?\(?B[.)] .*\n(?:.*\n){0,5}? ?\(?C[.)] ", re.MULTILINE)
_DECIMAL = re.compile(r"\.(?<=[0-9]\.)[0-9]")
_GROUPS = {
    "sentences": ". ? ! 。",
    "clauses": ", ;",
    "fractions": "/ half third thirds quarter quarters fourth fifth",
    "comparisons": "than twice times double triple thrice",
    "number_words": "one two three four five six seven eight nine ten twelve dozen",
    "percentages": "% percent",
    "conditions": "if after before then but when until while remaining rest",
    "rates": "each every per",
    "negations": "not no never except least false",
    "operators": "= ^ + * \\ < >",
    "code": "` { } [ ] _",
}
_GROUP_OF = {word: group for group, words in _GROUPS.items() for word in words.split()}


class Features(NamedTuple):
    #: Distinct tokens in order of appearance, so that sums do not depend on the hash seed.
    terms: list[str]
    #: Logarithms of counts, by name.
    shape: dict[str, float]
    multiple_choice: bool
    tokens: list[str]

    @property
    def term_value(self) -> float:
        """What each term counts for: less in a long prompt, which has more of them."""
        return float((len(self.terms) + 4) ** -0.5)

    def ends(self) -> list[Features]:
        """The opening and the close on their own, so that pasted text does not drown an instruction."""
        if len(self.tokens) <= END_TOKENS:
            return [self]
        ends = self.tokens[:END_TOKENS], self.tokens[-END_TOKENS:]
        return [Features(list(dict.fromkeys(end)), self.shape, self.multiple_choice, end) for end in ends]


def extract(prompt: str) -> Features:
    if len(prompt) > HEAD_CHARS + TAIL_CHARS:
        prompt = f"{prompt[:HEAD_CHARS]}\n{prompt[-TAIL_CHARS:]}"
    tokens = _TOKEN.findall(prompt.lower())
    frequency = Counter(tokens)
    terms = list(frequency)
    counts = dict.fromkeys(_GROUPS, 0)
    for word in _GROUP_OF.keys() & terms:
        counts[_GROUP_OF[word]] += frequency[word]
    counts["decimals"] = len(_DECIMAL.findall(prompt))
    counts["sentences"] -= counts["decimals"]  # a decimal point ends no sentence
    counts["length"] = len(prompt)
    counts["vocabulary"] = len(terms)
    counts["numbers"] = sum(map(str.isdigit, terms))
    counts["long_words"] = len([term for term in terms if len(term) > 8])
    shape = {name: log1p(count) for name, count in counts.items()}
    return Features(terms, shape, _OPTIONS.search(prompt) is not None, tokens)
