"""The guard for denied words and patterns."""

import re
import unicodedata
from collections.abc import Iterable

from stretto_patterns.guardrails.linear import linear_search
from stretto_patterns.guardrails.options import listed, stages_from
from stretto_protocols import ConfigError, GuardrailResult

# Soft hyphens, zero-width and direction marks, variation selectors and tag characters.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]"
)
# Thai, Japanese and Chinese set no spaces, so each of their characters counts as a word.
# The vowel signs of Indic scripts belong to their word, although `\w` leaves them out.
_TOKEN = re.compile(r"(?:[^\W_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]++|[\u0900-\u0963\u0970-\u0dff])++|\S")
# Normalising sorts each run of combining marks in quadratic time. No language stacks this many.
_MARK_FLOOD = re.compile(r"[^\w\s!-~]{32}|[\uff9e\uff9f][^\s!-~]{31}")


def _visible(text: str) -> str:
    if text.isascii():
        return text
    text = _MARK_FLOOD.sub("\\g<0>\u200b", _INVISIBLE.sub("", text))
    return unicodedata.normalize("NFKC", text).replace("\u200b", "")


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_visible(text).casefold())


class ContentGuard:
    """Stops text that holds a denied word or phrase, or matches a denied regular expression.

    Words match whole, in any case. A pattern may match text of any length, so patterns turn streaming
    off unless `lookback` gives the length of their longest match. With `linear`, no pattern can take long,
    and none may look around or refer back.
    """

    def __init__(
        self,
        deny_words: Iterable[str] | None = None,
        deny_patterns: Iterable[str | re.Pattern[str]] | None = None,
        *,
        lookback: int | None = None,
        linear: bool = False,
        stages: Iterable[str] = ("input", "output", "tool_call"),
    ) -> None:
        self.deny_words = listed(deny_words)
        patterns = [deny_patterns] if isinstance(deny_patterns, str | re.Pattern) else deny_patterns or ()
        self.deny_patterns = [_compiled(pattern, index) for index, pattern in enumerate(patterns)]
        self._searches = [
            linear_search(f"(?i){each.pattern}" if each.flags & re.IGNORECASE else each.pattern)
            if linear
            else each.search
            for each in self.deny_patterns
        ]
        self.stages = stages_from(stages)
        if lookback is not None and lookback < 0:
            raise ConfigError(f"lookback must be 0 or more, not {lookback}.")
        # Indexed by first word, so that the length of the list does not slow a check.
        self._phrases: dict[str, list[tuple[int, str]]] = {}
        self._most_words = 0
        for index, phrase in enumerate(self.deny_words):
            if not (tokens := _tokens(phrase)):
                raise ConfigError(f"deny_words[{index}] is blank. Remove it.")
            self._phrases.setdefault(tokens[0], []).append((index, f" {' '.join(tokens)} "))
            self._most_words = max(self._most_words, len(tokens))
        self._pattern_lookback = lookback or 0
        self.lookback: int | None = None
        if lookback is not None or not self.deny_patterns:
            self.lookback = max([self._pattern_lookback, *(len(word) + 1 for word in self.deny_words)])

    def check(self, content: str) -> GuardrailResult:
        # Rules are named by position: the message reaches logs and callers, and the word should not.
        if self._phrases:
            tokens = _tokens(content)
            spaced = f" {' '.join(tokens)} "
            for first in sorted(self._phrases.keys() & set(tokens)):
                for index, phrase in self._phrases[first]:
                    if phrase in spaced:
                        return GuardrailResult(False, f"The text holds a denied word (deny_words[{index}]).")
        readings = {content, _visible(content)} if self.deny_patterns else ()
        for index, search in enumerate(self._searches):
            if any(map(search, readings)):
                return GuardrailResult(False, f"The text matches a denied pattern (deny_patterns[{index}]).")
        return GuardrailResult(True)

    def holdback(self, text: str) -> int:
        """Counted in words and visible characters, since padding can stretch a match past `lookback`."""
        size = max(self._pattern_lookback, 8)
        while size < len(text) and (
            (self._phrases and len(_tokens(text[-size:])) <= self._most_words)
            or len(_visible(text[-size:])) < self._pattern_lookback
        ):
            size *= 2
        return size


def _compiled(pattern: str | re.Pattern[str], index: int) -> re.Pattern[str]:
    try:
        return re.compile(pattern, re.IGNORECASE) if isinstance(pattern, str) else pattern
    except re.error as error:
        raise ConfigError(f"deny_patterns[{index}] is not a regular expression: {error}.") from None
