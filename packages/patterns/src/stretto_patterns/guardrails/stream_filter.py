"""Releases a growing text as far as its guards can no longer change their minds."""

from collections.abc import Sequence
from os.path import commonprefix

from stretto_protocols import Guard, GuardrailResult

# A guard always sees the text from its start, so it keeps its context and its count. It is asked again
# only when the text has grown by this share, which keeps the total work linear.
_GROWTH = 1 / 16


def cleaned(guards: Sequence[Guard], text: str) -> str | None:
    """The text after these sync guards, or `None` if one blocks it."""
    for guard in guards:
        result = guard.check(text)
        if not isinstance(result, GuardrailResult) or not result.passed:
            return None
        if result.sanitized_content is not None:
            text = result.sanitized_content
    return text


def _settled(guard: Guard, text: str) -> str:
    """The start of the guard's output, whatever follows `text`."""
    holdback = getattr(guard, "holdback", None)
    held: int = holdback(text) if holdback else guard.lookback  # type: ignore[attr-defined]
    older = text[: max(0, len(text) - held)]
    # A block only pauses the stream: "ass" may yet become "assume". The check of the whole answer decides.
    if not older or (whole := cleaned([guard], text)) is None:
        return ""
    if whole == text:
        return older
    # Masks differ in length from what they replace; where the two outputs part, the held text begins.
    return commonprefix([whole, cleaned([guard], older) or ""])  # noqa: RUF071 (text, not paths)


class StreamFilter:
    def __init__(self, guards: Sequence[Guard]) -> None:
        self._guards = guards
        self._streams = all(getattr(guard, "lookback", None) is not None for guard in guards)
        self._pieces: list[str] = []
        self._size = self._due = 0
        self._sent = ""

    @property
    def text(self) -> str:
        self._pieces = ["".join(self._pieces)]
        return self._pieces[0]

    def feed(self, piece: str) -> str:
        """Add a piece, and get the text that may now be sent."""
        self._pieces.append(piece)
        self._size += len(piece)
        if not self._streams or self._size < self._due:
            return ""
        self._due = self._size + int(self._size * _GROWTH)
        text = self.text
        for guard in self._guards:
            text = _settled(guard, text)
        return self.rest_of(text) or ""

    def rest_of(self, text: str) -> str | None:
        """What `text` adds to all that was sent, or `None` if it does not continue it."""
        if not text.startswith(self._sent):
            return None
        fresh, self._sent = text[len(self._sent) :], text
        return fresh
