"""Splitting prose, so that items are only ever cut between sentences."""

from __future__ import annotations

import re

# Not after an initial or a short title such as "Dr.", nor before a lower-case word.
_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)(?<!Mrs\.)(?<!\d\.) +(?![a-z ])|(?<=[。！？])(?=.)"
)


def sentences_of(text: str) -> list[str]:
    """The sentences of a paragraph. JSON, code, lists and whatever else has lines stay in one piece."""
    text = text.strip()
    if "\n" in text or "`" in text or "{" in text or text.startswith(("[", "<", '"')):
        return [text]
    return _END.split(text)
