"""How many model calls a definition can make, worked out without running it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from stretto_patterns.members import FunctionMember


@dataclass(frozen=True, slots=True)
class CallRange:
    """The fewest and the most model calls of a successful run. `most` is `None` if no bound is known.

    `a + b` is both, `a * n` is n times, and `a | b` is one or the other.
    """

    least: int = 0
    most: int | None = 0

    def __add__(self, other: CallRange) -> CallRange:
        most = None if self.most is None or other.most is None else self.most + other.most
        return CallRange(self.least + other.least, most)

    def __mul__(self, times: int) -> CallRange:
        if not times:
            return CallRange()
        return CallRange(self.least * times, None if self.most is None else self.most * times)

    def __or__(self, other: CallRange) -> CallRange:
        most = None if self.most is None or other.most is None else max(self.most, other.most)
        return CallRange(min(self.least, other.least), most)

    def repeated(self, least: int, most: int) -> CallRange:
        """Anything from `least` to `most` times."""
        return self * least | self * most

    def __iter__(self) -> Iterator[int | None]:
        return iter((self.least, self.most))

    def __str__(self) -> str:
        if self.most is None:
            return f"{self.least} or more"
        return str(self.least) if self.least == self.most else f"{self.least} to {self.most}"


UNKNOWN = CallRange(0, None)


def calls_of(*members: Any) -> CallRange:
    """The calls of running each member once. `None` and plain functions make none."""
    return sum(map(_calls_of_one, members), CallRange())


def calls_of_any(members: Iterable[Any]) -> CallRange:
    """The calls of running one of the members."""
    first, *others = map(_calls_of_one, members)
    for other in others:
        first |= other
    return first


def verdict_calls(*members: Any) -> CallRange:
    """The calls of asking each member for a verdict, which may take a second try."""
    return calls_of(*members).repeated(1, 2)


def _calls_of_one(member: Any) -> CallRange:
    if member is None or isinstance(member, FunctionMember):
        return CallRange()
    if hasattr(member, "call_range"):
        return CallRange(*member.call_range())
    if not hasattr(member, "max_turns"):
        return UNKNOWN
    if member.tools:
        # One turn can hold any number of calls to an agent that serves as a tool.
        return CallRange(1, None if member.members() else member.max_turns)
    retries = 0 if member.output_type in (None, str) else member.output_retries
    return CallRange(1, min(1 + retries, member.max_turns))
