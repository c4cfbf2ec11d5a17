"""Shortens a text by keeping the sentences that matter most."""

from __future__ import annotations

from dataclasses import dataclass, field

from stretto_compress.text.prose import shorten_prose
from stretto_compress.text.structured import shorten_json
from stretto_protocols import ConfigError, estimate_tokens


@dataclass(frozen=True, slots=True)
class CompressionResult:
    """Tokens are estimates, and `savings_pct` is a share from 0 to 1."""

    original: str = field(repr=False)
    compressed: str
    original_tokens: int
    compressed_tokens: int
    savings_pct: float
    #: Whether all that the original says is still there.
    lossless: bool = False


class MessageCompressor:
    """Keeps about `target_ratio` of a text, in whole sentences and clauses, with `…` at each cut.

    Code, embedded JSON and prohibitions stay even if that exceeds the ratio, and a JSON document stays
    valid. A sentence shorter than `min_sentence_length` characters shares the fate of the one before it.
    `remove_filler` drops pleasantries and openings such as "Basically,". With `fetchable`, an agent that
    is handed a shortened text also gets a tool to read the original.
    """

    def __init__(
        self,
        target_ratio: float = 0.5,
        min_sentence_length: int = 20,
        remove_filler: bool = True,
        *,
        fetchable: bool = True,
    ) -> None:
        if not isinstance(target_ratio, int | float) or not 0 < target_ratio <= 1:
            raise ConfigError(
                f"target_ratio is the share to keep, above 0 and at most 1, not {target_ratio!r}."
            )
        if not isinstance(min_sentence_length, int) or min_sentence_length < 0:
            raise ConfigError(f"min_sentence_length is 0 or more characters, not {min_sentence_length!r}.")
        self.target_ratio, self.min_sentence_length = target_ratio, min_sentence_length
        self.remove_filler, self.fetchable = remove_filler, fetchable

    def compress(self, text: str, query: str | None = None) -> CompressionResult:
        """`query` is the question or task that the text will be read for."""
        if not isinstance(text, str) or not isinstance(query, str | None):
            given = type(query if isinstance(text, str) else text).__name__
            raise ConfigError(f"compress() takes text, not {given}. For a message, pass its content.")
        shorter, has_cut = self._shorten(text, query) if self.target_ratio < 1 else (text, False)
        if len(shorter) >= len(text):
            shorter, has_cut = text, False
        before, after = estimate_tokens(text), estimate_tokens(shorter)
        return CompressionResult(
            text, shorter, before, after, 1 - after / before if before else 0.0, not has_cut
        )

    def _shorten(self, text: str, query: str | None) -> tuple[str, bool]:
        document = shorten_json(
            text, self.target_ratio, query, lambda inner: self.compress(inner, query).compressed
        )
        if document:
            return document
        return shorten_prose(
            text, self.target_ratio, query, self.min_sentence_length, self.remove_filler
        ), True

    def __repr__(self) -> str:
        return f"MessageCompressor({self.target_ratio})"
