"""Server-sent events, from bytes cut anywhere."""

from __future__ import annotations


class EventDecoder:
    """Gives each event's data. Event names are dropped: every dialect repeats them in the data."""

    def __init__(self) -> None:
        self._partial_line: list[bytes] = []
        self._data: str | None = None
        self._after_return = False

    def feed(self, chunk: bytes) -> list[str]:
        if not chunk:
            return []
        if self._after_return and chunk.startswith(b"\n"):
            chunk = chunk[1:]
        self._after_return = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        # Only whole lines are decoded, so a character is never split.
        whole, newline, rest = chunk.rpartition(b"\n")
        if not newline:
            self._partial_line.append(rest)
            return []
        text = b"".join([*self._partial_line, whole]).decode("utf-8", "replace")
        self._partial_line = [rest]

        events, data = [], self._data
        for line in text.removeprefix("\ufeff").split("\n"):
            if not line:
                if data:
                    events.append(data)
                data = None
            elif line.startswith("data:"):
                if data is None:
                    data = line[5:].lstrip(" ")
                else:
                    data += "\n" + line[5:].removeprefix(" ")
        self._data = data
        return events

    def finish(self) -> list[str]:
        """The last event, if the server left out the blank line after it."""
        return self.feed(b"\n\n")
