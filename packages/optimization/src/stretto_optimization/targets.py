"""Runs anything that can be evaluated as a root run, with a gate around its steps."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import copy
from typing import Any

from stretto_optimization.datasets import as_text
from stretto_optimization.errors import Degraded
from stretto_optimization.gate import Gate
from stretto_protocols import (
    ConfigError,
    Hooks,
    MemoryJournal,
    Message,
    Provider,
    Run,
    RunJournal,
    Runnable,
    RunOptions,
    RunRecord,
    Scope,
    call_function,
    canonical,
    digest,
    execute,
)

#: An agent, a pattern, a graph, any other `Runnable`, or a function of the input text.
Target = Runnable | Callable[[str], Any]


def name_of(target: Any) -> str:
    if isinstance(target, Provider) or not (hasattr(target, "run") or callable(target)):
        raise ConfigError(f"Evaluate an agent, a pattern or a function of the input, not {target!r:.60}.")
    return str(getattr(target, "name", None) or getattr(target, "__name__", type(target).__name__))


def fingerprint_of(target: Any) -> str:
    return digest(canonical(target.fingerprint() if hasattr(target, "fingerprint") else name_of(target)), 6)


def journal_of(target: Any) -> RunJournal | None:
    journal, durable = target._store() if hasattr(target, "_store") else (None, False)
    return journal if durable else None


def answer_of(result: Any) -> tuple[str, Any]:
    """The text and the typed value of a `Message`, a `Result`, or whatever a function returned."""
    if result is None:
        raise ConfigError("It returned None. Return the answer.")
    if isinstance(about := getattr(result, "metadata", None), Mapping) and about.get("degraded"):
        raise Degraded(
            " ".join(["Its answer is a stand-in for a part that failed.", *about.get("errors", ())])
        )
    text = result.content if isinstance(result, Message) else getattr(result, "output", result)
    return as_text(text), getattr(result, "parsed", None)


def start(
    target: Any, input: str, run_id: str, labels: Mapping[str, Any], journal: RunJournal, gate: Gate
) -> Awaitable[Any]:
    if hasattr(target, "add_interceptor"):
        # A copy, so that the caller's object keeps its own hooks while it serves others.
        twin = copy(target).set_journal(journal).add_interceptor(gate)
        work: Awaitable[Any] = twin.run(input, run_id=run_id, labels=labels)
        return work

    async def answer() -> str:
        return answer_of(await call_function(getattr(target, "run", target), input))[0]

    job = _Job(name_of(target), answer, gate, journal)
    return execute(job, input, RunOptions(run_id, labels=labels), True)


def run_helper(work: Callable[[], Awaitable[Any]], gate: Gate) -> Awaitable[Any]:
    """Run a judge or a proposing model, so that its calls count against the ceilings."""
    return execute(_Job("helper", work, gate, None), "", RunOptions(), False)


class _Job:
    """Plain code as the root of a run. Agents and models that it calls take their steps in that run."""

    def __init__(
        self, name: str, work: Callable[[], Awaitable[Any]], gate: Gate, journal: RunJournal | None
    ) -> None:
        self.name, self.work, self.journal = name, work, journal
        self.hooks = Hooks(interceptors=(gate,), journal=journal)

    def _store(self) -> tuple[RunJournal, bool]:
        return (MemoryJournal(), False) if self.journal is None else (self.journal, True)

    def _admit(self, input: Any, /) -> None:
        return None

    async def _perform(self, input: Any, /) -> Any:
        with Scope("pattern", self.name, input, self.hooks):
            return await self.work()

    def fingerprint(self) -> dict[str, str]:
        return {}

    def _encode_input(self, input: Any, /) -> Any:
        return input

    _decode_input = _encode_input

    def _conclude(self, input: Any, result: Any, run: Run, /) -> tuple[str, Any, Sequence[Message]]:
        return as_text(result), result, ()

    def _said(self, input: Any, /) -> Sequence[Message]:
        return [Message.user(input)]

    def _restore(self, record: RunRecord, /) -> Any:
        return record.result
