"""How sure an agent is of its answer."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from typing import Any, Protocol

from stretto_patterns.agent import Agent
from stretto_patterns.answers import json_values, without_thinking
from stretto_patterns.context import Context
from stretto_patterns.definition import Definition
from stretto_patterns.inputs import Input, input_text
from stretto_patterns.kept_requests import keep_requests
from stretto_protocols import (
    ConfigError,
    Guard,
    Halt,
    Message,
    Run,
    RunJournal,
    Schema,
    Scope,
    Usage,
    attempt,
    emit_event,
    parallel,
    scrub,
    step,
)

logger = logging.getLogger("stretto")


@dataclass
class EnrichedOutput:
    """An answer (the typed value, if there is one) with a confidence from 0 to 1, or `None` if unknown."""

    output: Any = None
    confidence: float | None = None
    uncertainty_targets: list[str] = field(default_factory=list)
    #: Whether the agent says that the task is beyond it.
    capability_boundary: bool = False
    protocol_name: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    usage: Usage | None = None
    run_id: str | None = None


class ConfidenceProtocol(Protocol):
    name: str

    async def assess(self, member: Any, input: Input, reply: Message) -> EnrichedOutput:
        """Judge `reply`, which `member` gave to `input`. The caller fills in `output` and the name."""


class StructuredOutputProtocol:
    """Free: reads the output's `self_confidence`, `uncertain_about` and `outside_my_capability`."""

    name = "structured_output"

    async def assess(self, member: Any, input: Input, reply: Message) -> EnrichedOutput:
        return _from_fields(reply.parsed)


class LLMSelfRatingProtocol:
    """One more call, in which the same model rates its answer."""

    name = "llm_self_rating"
    PROMPT = (
        "Rate the answer that you just gave. Reply with JSON alone: self_confidence, the probability from "
        "0 to 1 that it is right; uncertain_about, a list of what you are unsure of; and "
        "outside_my_capability, true if the task is beyond you."
    )
    _SCHEMA = Schema(
        "self_rating",
        {
            "type": "object",
            "properties": {
                "self_confidence": {"type": "number", "minimum": 0, "maximum": 1},
                "uncertain_about": {"type": "array", "items": {"type": "string"}},
                "outside_my_capability": {"type": "boolean"},
            },
            "required": ["self_confidence", "uncertain_about", "outside_my_capability"],
            "additionalProperties": False,
        },
    )

    def __init__(self, prompt: str = PROMPT) -> None:
        self.prompt = prompt

    async def assess(self, member: Any, input: Input, reply: Message) -> EnrichedOutput:
        if not isinstance(member, Agent):
            raise ConfigError(f"Only an agent can rate itself, not '{member.name}'. Use EnsembleProtocol.")
        follow_up = [Message.assistant(reply.content), Message.user(self.prompt)]
        rating = await member._aside(reply, follow_up, self._SCHEMA)
        values = (value for value in json_values(without_thinking(rating.content)) if isinstance(value, dict))
        return _from_fields(next(values, None))


def same_answer(first: Message, second: Message) -> bool:
    """Equal typed values, or the same words whatever their case and markup."""
    if first.tool_calls or second.tool_calls:
        return False
    if first.parsed is not None or second.parsed is not None:
        return bool(first.parsed == second.parsed)
    return _gist(first.content) == _gist(second.content)


def _gist(text: str) -> list[str]:
    # Signs and decimal points inside a word matter; the punctuation around it does not.
    return [
        word for part in without_thinking(text).casefold().split() if (word := part.strip(".,;:!?*_`\"'"))
    ]


class EnsembleProtocol:
    """Draws `k - 1` more answers, which do not see each other; confidence is the share of pairs that agree.

    An agent's last model call is repeated with the same tool results, so no tool runs again.
    """

    name = "ensemble"

    def __init__(self, k: int = 3, agreement: Callable[[Message, Message], float] = same_answer) -> None:
        if k < 2:
            raise ConfigError(f"An ensemble needs k of at least 2, not {k}.")
        self.k, self.agreement = k, agreement

    async def assess(self, member: Any, input: Input, reply: Message) -> EnrichedOutput:
        sample: Callable[[], Awaitable[Message]]
        if isinstance(member, Agent):
            sample = partial(member._aside, reply, (), None)
            more = await parallel([sample] * (self.k - 1))
        else:
            sample = partial(_rerun, member, input)
            more = await attempt("ensemble", "", lambda: parallel([sample] * (self.k - 1)), replaces=True)
        pairs = list(combinations([reply, *more], 2))
        share = sum(float(self.agreement(*pair)) for pair in pairs) / len(pairs)
        return EnrichedOutput(
            confidence=share, metadata={"k": self.k, "samples": [other.content for other in more]}
        )


async def _rerun(member: Any, input: Input) -> Message:
    with Scope("group", "sample") as scope:
        scope.sink, scope.hooks = None, scope.hooks._replace(ledger=None)
        return await Context.of(input).call(member)


def _from_fields(source: Any) -> EnrichedOutput:
    def read(key: str) -> Any:
        return source.get(key) if isinstance(source, Mapping) else getattr(source, key, None)

    confidence, doubts = read("self_confidence"), read("uncertain_about") or []
    if isinstance(confidence, bool) or not isinstance(confidence, int | float) or not 0 <= confidence <= 1:
        raise ValueError(f"self_confidence must be a number from 0 to 1, not {confidence!r}")
    targets = [doubts] if isinstance(doubts, str) else [str(doubt) for doubt in doubts]
    return EnrichedOutput(None, float(confidence), targets, read("outside_my_capability") is True)


async def assess(
    protocol: ConfidenceProtocol | None, member: Any, input: Input, reply: Message
) -> EnrichedOutput:
    """The reply with its confidence. If the protocol fails, that is `None` and the metadata has the `error`.

    Without a protocol, a typed output that has `self_confidence` is read; else an agent rates itself.
    """
    if protocol is None:
        parsed = reply.parsed
        if "self_confidence" in (parsed if isinstance(parsed, Mapping) else dir(parsed)):
            protocol = StructuredOutputProtocol()
        else:
            protocol = LLMSelfRatingProtocol() if isinstance(member, Agent) else EnsembleProtocol()
    try:
        enriched = await protocol.assess(member, input, reply)
    except Halt:
        raise
    except Exception as error:
        enriched = EnrichedOutput(metadata={"error": scrub(f"{type(error).__name__}: {error}")})
        logger.warning("No confidence for '%s': %s", reply.name, enriched.metadata["error"])

    async def note(name: str | None) -> float | None:
        emit_event(
            "confidence", {"agent_name": name, "confidence": enriched.confidence, "protocol": protocol.name}
        )
        return enriched.confidence

    # As a step, the figure is in the record, where watchdogs find it after a resume too.
    await step("confidence", note, reply.name)
    output = reply.content if reply.parsed is None else reply.parsed
    return replace(enriched, output=output, protocol_name=protocol.name)


class EnrichedRun(Definition[EnrichedOutput]):
    """An agent's answer and its assessment as one run, under the agent's hooks."""

    def __init__(self, agent: Agent, protocol: ConfidenceProtocol | None) -> None:
        self.name, self.agent, self.protocol = agent.name, agent, protocol

    def fingerprint(self) -> dict[str, str]:
        return self.agent.fingerprint()

    def _journal(self) -> RunJournal | None:
        return self.agent._journal()

    def _store(self) -> tuple[RunJournal, bool]:
        return self.agent._store()

    def _enter(self, input: Input) -> Awaitable[EnrichedOutput]:
        return self._enter_guarded(input)

    async def _enter_guarded(self, input: Input) -> EnrichedOutput:
        return await self._perform(await self._guarded(self._entry_guards(), input))

    def _entry_guards(self) -> Sequence[Guard]:
        return self.agent._entry_guards()

    def _guarded(self, guards: Sequence[Guard], input: Input) -> Any:
        return self.agent._guarded(guards, input)

    async def _perform(self, input: Input) -> EnrichedOutput:
        with Scope("group", "enriched", input_text(input), self.agent._hooks) as scope:
            keep_requests()
            reply = await self.agent._perform(input)
            enriched = await assess(self.protocol, self.agent, input, reply)
            scope.run.state[self] = reply
            return replace(enriched, usage=scope.usage_so_far(), run_id=scope.run.id)

    def _conclude(self, input: Input, result: EnrichedOutput, run: Run) -> tuple[str, Any, Sequence[Message]]:
        output, _, turn = self.agent._conclude(input, run.state[self], run)
        return output, None, turn
