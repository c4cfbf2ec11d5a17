"""Asking a person. The run parks, and a later `resume` brings the answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from stretto_protocols.codec import canonical, codec_for, describe, digest, loads
from stretto_protocols.errors import AnswerError, ConfigError
from stretto_protocols.records import Question
from stretto_protocols.scope import current_scope
from stretto_protocols.secrets import scrub
from stretto_protocols.steps import Step
from stretto_protocols.tape import tape_of

# The kinds of question that take a decision, and the decisions that each takes.
DECISIONS = {
    "approval": ("approve", "reject"),
    "review": ("approve", "reject"),
    "unknown_outcome": ("approve", "reject", "result"),
    "repeat": ("approve", "reject", "result"),
}


@dataclass(frozen=True, slots=True)
class Approve:
    """Go ahead, as `True` says too. `arguments` replace those of the same name in a tool call."""

    arguments: dict[str, Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        return {"decision": "approve", "arguments": self.arguments}


@dataclass(frozen=True, slots=True)
class Reject:
    """Do not, as `False` says too. The model is told the reason."""

    reason: str = ""

    def to_dict(self) -> dict[str, Any]:
        return {"decision": "reject", "reason": self.reason}


@dataclass(frozen=True, slots=True)
class UseResult:
    """The tool call has already happened: do not run it, and give the model this as its result."""

    result: Any

    def to_dict(self) -> dict[str, Any]:
        return {"decision": "result", "result": self.result}


def read_answer(question: Question, answer: Any) -> Any:
    """The answer as JSON data. Only an explicit decision decides: no text or number approves anything."""
    allowed = DECISIONS.get(question.kind)
    if allowed and isinstance(answer, bool):
        answer = Approve() if answer else Reject()
    data = loads(describe(answer))
    if allowed and not (isinstance(data, dict) and data.get("decision") in allowed):
        choices = "True, False, Approve(...), Reject(...)" + (
            ", UseResult(...)" if "result" in allowed else ""
        )
        raise AnswerError(f"Question {question.id} takes one of {choices}; not {answer!r}.")
    if allowed and data.get("arguments") is not None:
        if question.kind != "approval":
            raise AnswerError(f"Question {question.id} is no tool approval, so it has no arguments to edit.")
        if not isinstance(data["arguments"], Mapping):
            raise AnswerError(f"The edited arguments for question {question.id} must be a mapping.")
    return data


class _QuestionStep(Step[Any]):
    def __init__(self, question: Question) -> None:
        key = canonical([question.prompt, question.data, question.tool, question.arguments])
        super().__init__("question", question.kind, key)
        self.question = question

    def _addressed(self) -> Question:
        plain = Question.from_dict(loads(scrub(describe(self.question))))
        question_id = "q" + digest(f"{self.run.id}\0{self.address}", 6)
        return replace(plain, id=question_id, path=self.path, address=self.address)

    def opening(self) -> dict[str, Any]:
        return {"name": self.name, "question": self._addressed().to_dict()}

    async def perform(self) -> Any:
        await tape_of(self.run).replay.wait_for_person(self, self._addressed())


async def ask(
    prompt: str,
    data: Any = None,
    *,
    returns: Any = None,
    kind: str = "input",
    tool: str | None = None,
    arguments: dict[str, Any] | None = None,
    read: Callable[[Any], Any] | None = None,
) -> Any:
    """Ask a person and return the answer. Other branches go on; when none can, the root raises `RunPaused`.

    The answer is decoded as the type `returns`, or by `read`. If that raises a `ValueError`, the
    question is asked again, saying why.
    """
    if current_scope() is None:
        raise ConfigError("ask() works only inside a run: call it from a pattern, a node or a tool.")
    read = read or codec_for(returns).decode
    question = Question("", kind, prompt, data, tool, arguments)
    while True:
        answer = await _QuestionStep(question).execute()
        try:
            return read(answer)
        except ValueError as error:
            question = replace(question, prompt=f"{prompt}\nThe last answer could not be used: {error}")
