"""The guard for length."""

from collections.abc import Iterable

from stretto_patterns.guardrails.options import stages_from
from stretto_protocols import ConfigError, GuardrailResult


class LengthGuard:
    """Stops text longer than `max_chars`, or with `truncate=True` cuts it to that length."""

    lookback = 0

    def __init__(
        self, max_chars: int = 10000, truncate: bool = False, *, stages: Iterable[str] = ("input", "output")
    ) -> None:
        if not isinstance(max_chars, int) or max_chars < 1:
            raise ConfigError(f"max_chars must be a whole number of 1 or more, not {max_chars!r}.")
        self.max_chars, self.truncate = max_chars, truncate
        self.stages = stages_from(stages)

    def check(self, content: str) -> GuardrailResult:
        if len(content) <= self.max_chars:
            return GuardrailResult(True)
        excess = f"The text has {len(content)} characters, which exceeds max_chars={self.max_chars}"
        if self.truncate:
            return GuardrailResult(True, f"{excess}; it was truncated.", content[: self.max_chars])
        return GuardrailResult(False, f"{excess}. Raise the limit, or set truncate=True.")
