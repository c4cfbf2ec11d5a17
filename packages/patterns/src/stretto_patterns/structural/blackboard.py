"""Agents that meet only through shared, named values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, ClassVar

from stretto_patterns.call_counts import CallRange, verdict_calls
from stretto_patterns.context import Context, Result
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.members import (
    MemberLike,
    as_member,
)
from stretto_patterns.options import at_least, list_of
from stretto_patterns.pattern import Pattern
from stretto_patterns.verdicts import Entries, read_verdict
from stretto_protocols import (
    ConfigError,
    Message,
    Role,
    describe,
    did_you_mean,
)


@dataclass
class BlackboardAgent:
    """A member, with the keys that it may see and those that it may set."""

    agent: MemberLike
    reads: Sequence[str]
    writes: Sequence[str]

    def __post_init__(self) -> None:
        self.agent = as_member(self.agent)
        self.reads, self.writes = list_of(str, 0, reads=self.reads), list_of(str, writes=self.writes)


@dataclass(frozen=True, slots=True)
class BlackboardEntry:
    key: str
    value: Any
    #: `None` for the task and the initial state.
    author: str | None = None
    version: int = 1

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else describe(self.value)


@dataclass
class BlackboardState:
    """The board of one run."""

    entries: dict[str, BlackboardEntry] = field(default_factory=dict)

    def read(self, key: str) -> Any:
        return self.entries[key].value if key in self.entries else None

    def write(self, key: str, value: Any, author: str | None = None) -> None:
        version = self.entries[key].version + 1 if key in self.entries else 1
        self.entries[key] = BlackboardEntry(key, value, author, version)

    def snapshot(self) -> dict[str, Any]:
        return {key: entry.value for key, entry in self.entries.items()}

    def __str__(self) -> str:
        return "\n".join(f"{key}: {entry.text}" for key, entry in self.entries.items())


class Blackboard(Pattern):
    """Agents in turn see the task and the keys that they read, and set those that they write.

    The board starts with `task` and `initial_state`; the result is the whole board as text.
    """

    pattern_type = "blackboard"
    SHAPE = ("rounds", "initial_state", "access")
    PROMPTS: ClassVar[Mapping[str, str]] = {"turn": "The shared board:\n\n{board}\n\nAdd your contribution."}

    def __init__(
        self,
        agents: Iterable[BlackboardAgent],
        rounds: int = 1,
        initial_state: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        self.agents = list_of(BlackboardAgent, agents=agents)
        self.rounds = at_least(1, rounds=rounds)
        if not isinstance(initial_state, Mapping | None):
            raise ConfigError(f"initial_state must map keys to values, not {initial_state!r:.80}.")
        self.initial_state = dict(initial_state or {})
        self.access = [(each.reads, each.writes) for each in self.agents]
        keys = ["task", *self.initial_state, *(key for each in self.agents for key in each.writes)]
        for key in (key for each in self.agents for key in each.reads if key not in keys):
            raise ConfigError(
                f"'{key}' is read, but no agent writes it and initial_state lacks it. "
                f"{did_you_mean(key, keys)}"
            )

    async def _execute(self, ctx: Context) -> Result:
        board = BlackboardState()
        for key, value in {"task": ctx.task, **deepcopy(self.initial_state)}.items():
            board.write(key, value)
        for number in range(1, self.rounds + 1):
            for each in self.agents:
                await self._turn(ctx, each, board)
            ctx.end_round(number)
        return ctx.result(str(board), rounds=self.rounds, final_state=board.snapshot())

    async def _turn(self, ctx: Context, each: BlackboardAgent, board: BlackboardState) -> None:
        visible = [entry for key, entry in board.entries.items() if key == "task" or key in each.reads]
        text = "\n".join(_shown(ctx, entry) for entry in visible)
        subject = Message(Role.USER, text, parsed={entry.key: deepcopy(entry.value) for entry in visible})
        verdict = Entries(each.writes, [*board.entries])
        values, reply = await read_verdict(
            ctx, each.agent, self._prompt("turn", board=text), verdict, subject
        )
        for key, value in values.items():
            board.write(key, value, reply.name)

    def call_range(self) -> CallRange:
        return verdict_calls(*[each.agent for each in self.agents]) * self.rounds

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        board = diagram.node("board" if self.rounds == 1 else f"board, {self.rounds} rounds", "store")
        diagram.chain(start, board, end)
        for each in self.agents:
            agent = diagram.member(each.agent)
            diagram.edge(board, agent, ", ".join(each.reads))
            diagram.edge(agent, board, ", ".join(each.writes))


def _shown(ctx: Context, entry: BlackboardEntry) -> str:
    written = entry.author is not None and isinstance(entry.value, str)
    text = ctx.handoff(Message.assistant(entry.text, entry.author)) if written else entry.text
    # Indented, so that a line inside a value does not look like another key.
    return f"{entry.key}: " + text.replace("\n", "\n    ")
