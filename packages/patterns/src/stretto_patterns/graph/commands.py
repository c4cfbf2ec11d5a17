"""What nodes and edges say to the graph."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Final, Generic, TypedDict, TypeVar

from stretto_protocols import Message

START: Final = "__start__"
END: Final = "__end__"

Target = TypeVar("Target")


class MessagesState(TypedDict):
    """A conversation that nodes add to. Subclass it for more keys."""

    messages: Annotated[list[Message], operator.add]


@dataclass(frozen=True, slots=True)
class Send:
    """Returned by a conditional edge: run `node` on `input` in place of the state."""

    node: str
    input: Any


@dataclass(frozen=True, kw_only=True)
class Command(Generic[Target]):
    """Returned by a node: apply `update`, and hand off to `goto` in place of following its edges."""

    update: Mapping[str, Any] | None = None
    goto: str | Sequence[str] | None = None


@dataclass(frozen=True, slots=True)
class Overwrite:
    """A value in an update that replaces the old one, although the key has a reducer."""

    value: Any


@dataclass(frozen=True, slots=True)
class Writes:
    """Several writes to one key, in order, as a subgraph makes them."""

    values: list[Any]
