"""The guard for keys, tokens and passwords."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from stretto_patterns.guardrails.finders.credentials import OPENING, find_credentials
from stretto_patterns.guardrails.options import STAGES, listed
from stretto_patterns.guardrails.spans import SpanGuard, without_escapes
from stretto_protocols import ConfigError, GuardrailResult, scrub

_REACH = 512  # the furthest that any pattern reads before it decides
_UNFINISHED = re.compile(r"\S*")


class SecretGuard(SpanGuard):
    """Masks credentials, or with `redact=False` stops the run.

    It knows the common token formats, the keys given to providers, and the exact values in `secrets`.
    """

    _subject = "a secret"

    def __init__(
        self, redact: bool = True, *, secrets: Iterable[str] = (), stages: Iterable[str] = STAGES
    ) -> None:
        super().__init__(redact, stages)
        values = listed(secrets)
        if not all(isinstance(value, str) and value.strip() for value in values):
            raise ConfigError("One of `secrets` is empty. Is its environment variable set?")
        # Kept in a closure, out of reach of anything that prints or serialises a guard's attributes.
        self._find_own: Callable[[str], Iterator[tuple[int, int, str]]]
        self._find_own = lambda text: _occurrences(text, values)
        self._longest = max(map(len, values), default=0)
        self.lookback = max(_REACH, self._longest)

    def _candidates(self, text: str) -> list[tuple[int, int, str]]:
        return [*self._find_own(text), *find_credentials(without_escapes(text))]

    def check(self, content: str) -> GuardrailResult:
        scrubbed = scrub(content)
        if scrubbed == content:
            return super().check(content)
        if not self.redact:
            return GuardrailResult(False, "Found a configured key. Set redact=True to mask it and go on.")
        result = super().check(scrubbed)
        cleaned = result.sanitized_content or scrubbed
        return replace(result, message="Redacted a configured key.", sanitized_content=cleaned)

    def holdback(self, text: str) -> int:
        tail = text[-_REACH:]
        opening, word = OPENING.search(tail), _UNFINISHED.match(tail[::-1])
        header = 0 if opening is None else len(tail) - opening.start()
        return max(header, word.end() if word else 0, self._longest)


def _occurrences(text: str, values: list[str]) -> Iterator[tuple[int, int, str]]:
    for value in values:
        start = text.find(value)
        while start >= 0:
            yield start, start + len(value), "secret"
            start = text.find(value, start + len(value))
