"""The guard for personal data."""

import re
from collections.abc import Callable, Iterable, Iterator

from stretto_patterns.guardrails.finders.network import find_emails, find_ips
from stretto_patterns.guardrails.finders.numbers import find_cards, find_ibans, find_ssns
from stretto_patterns.guardrails.options import STAGES, chosen, listed
from stretto_patterns.guardrails.spans import SpanGuard, without_escapes

Finder = Callable[[str], Iterator[tuple[int, int]]]

KINDS = ("email", "iban", "credit_card", "ssn", "ip", "phone")

# Word processors and models set numbers with these. Each maps to one character, so offsets hold.
_PLAIN = (
    dict.fromkeys("\u00a0\u2007\u2009\u202f\u3000\u200b\u2060", " ")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212\uff0d", "-")
    | dict(zip("＋（）．＠：", "+().@:", strict=True))
    | {chr(zero + n): str(n) for zero in (0xFF10, 0x0660, 0x06F0, 0x0966) for n in range(10)}
)
_TYPOGRAPHIC = re.compile(f"[{''.join(_PLAIN)}]")
_MANY_DIGITS = re.compile(r"[0-9](?:[ ()./-]{0,4}+[0-9]){6}")
# Read backwards from the end: the unfinished word, and every number that words to come could explain.
_UNSETTLED = re.compile(r"\S*+(?:\D{0,60}+\d\S*+)*+")


class PIIGuard(SpanGuard):
    """Masks personal data, or with `redact=False` stops the run.

    `regions` are the countries whose phone numbers are recognised even in a form that says little,
    such as `415 555 2671` with no word like "call" nearby.
    """

    _subject = "personal data"
    lookback = 400  # the longest e-mail address, and a number that overlaps it

    def __init__(
        self,
        redact: bool = True,
        *,
        kinds: Iterable[str] | None = None,
        regions: Iterable[str] = ("US", "GB"),
        stages: Iterable[str] = STAGES,
    ) -> None:
        super().__init__(redact, stages)
        self.kinds = chosen(KINDS if kinds is None else kinds, KINDS, "kind of personal data")
        self.regions = tuple(region.upper() for region in listed(regions))
        finders: dict[str, Finder] = {
            "email": find_emails,
            "iban": find_ibans,
            "credit_card": find_cards,
            "ssn": find_ssns,
            "ip": find_ips,
        }
        if "phone" in self.kinds:
            from stretto_patterns.guardrails.finders.phones import PhoneFinder

            finders["phone"] = PhoneFinder(self.regions)
        self._finders = [(kind, find) for kind, find in finders.items() if kind in self.kinds]
        self._for_prose = [entry for entry in self._finders if entry[0] in ("email", "iban", "ip")]

    def _candidates(self, text: str) -> list[tuple[int, int, str]]:
        text = without_escapes(text)
        if not text.isascii():
            text = _TYPOGRAPHIC.sub(lambda match: _PLAIN[match[0]], text)
        finders = self._finders if _MANY_DIGITS.search(text) else self._for_prose
        return [(start, end, kind) for kind, find in finders for start, end in find(text)]

    def holdback(self, text: str) -> int:
        unsettled = _UNSETTLED.match(text[-self.lookback :][::-1])
        return unsettled.end() if unsettled else 0
