"""The base of guards that find stretches of text, and then mask them or stop the run."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

from stretto_patterns.guardrails.options import stages_from
from stretto_protocols import GuardrailResult

# In JSON text, the letter of "\n" would otherwise join the word that follows it.
_ESCAPE = re.compile(r"\\[\\nrt]")


class PIISpan(NamedTuple):
    """`text[start:end]` is of this `kind`. The span does not hold the text, so it is safe to log."""

    start: int
    end: int
    kind: str


class SpanGuard(ABC):
    _subject: str

    def __init__(self, redact: bool, stages: Iterable[str]) -> None:
        self.redact = redact
        self.stages = stages_from(stages)

    @abstractmethod
    def _candidates(self, text: str) -> Iterable[tuple[int, int, str]]:
        """Spans that may overlap. Of two that are equal, the earlier one names the kind."""

    def find(self, text: str) -> list[PIISpan]:
        """What the guard would remove, in order and without overlaps."""
        found = sorted(self._candidates(text), key=itemgetter(1), reverse=True)
        found.sort(key=itemgetter(0))
        spans, covered = [], 0
        for start, end, kind in found:
            if end > covered:
                spans.append(PIISpan(max(start, covered), end, kind))
                covered = end
        return spans

    def check(self, content: str) -> GuardrailResult:
        spans = self.find(content)
        if not spans:
            return GuardrailResult(True)
        what = f"{self._subject} ({', '.join(sorted({span.kind for span in spans}))})"
        if not self.redact:
            return GuardrailResult(False, f"Found {what}. Set redact=True to mask it and go on.")
        parts, position = [], 0
        for start, end, kind in spans:
            parts += [content[position:start], f"[REDACTED-{kind.upper()}]"]
            position = end
        return GuardrailResult(True, f"Redacted {what}.", "".join(parts) + content[position:])

    def check_field(self, name: str, value: str) -> GuardrailResult:
        """Check a tool's argument, whose name may be all that gives it away: `phone`, `password`."""
        alone = self.check(value)
        if not alone.passed:
            return alone
        opening = f'{name}: "'
        named = self.check(f'{opening}{alone.sanitized_content or value}"')
        if not named.passed:
            return named
        if named.sanitized_content is None or not named.sanitized_content.startswith(opening):
            return alone
        return GuardrailResult(True, named.message, named.sanitized_content[len(opening) :].removesuffix('"'))


def without_escapes(text: str) -> str:
    """The text with escaped line breaks and tabs read as white space, at the same offsets."""
    return _ESCAPE.sub(lambda escape: escape[0] if escape[0] == "\\\\" else " \n", text)
