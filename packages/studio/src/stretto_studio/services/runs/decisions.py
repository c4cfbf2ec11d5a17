"""Turns what a person gives into an answer or a fork's edit, for commands and for the server."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from stretto_protocols import KEEP, AnswerError, Approve, ConfigError, Question, Reject, RunRecord, UseResult
from stretto_protocols.questions import DECISIONS, read_answer

if TYPE_CHECKING:
    from stretto_trace import BaseJournal


def open_question(record: RunRecord, question_id: str | None) -> Question:
    if not record.pending:
        raise AnswerError(f"Run {record.id} waits for nothing: it is {record.status}.")
    matching = [question for question in record.pending if question_id in (None, question.id)]
    if len(matching) == 1:
        return matching[0]
    problem = "has several open questions" if matching else f"has no open question '{question_id}'"
    listing = "".join(f"\n  {each.id}: {' '.join(each.prompt.split())[:200]}" for each in record.pending)
    raise AnswerError(f"Run {record.id} {problem}. Give one of these ids:{listing}")


def decide(
    question: Question,
    decision: str | None,
    *,
    arguments: dict[str, Any] | None = None,
    reason: str = "",
    value: Any = KEEP,
) -> Any:
    """The answer as the JSON data that `resume` takes. Nothing that was given is left unused."""
    given = value is not KEEP
    if arguments and (question.kind, decision) != ("approval", "approve"):
        raise AnswerError("Only the approval of a tool call has arguments to change.")
    if not decisions_for(question):
        if not given or decision not in (None, "approve"):
            raise AnswerError(f"This question takes a value, or cancel the run: {question.prompt}")
        _check_component(question, value)
        return value
    if decision not in decisions_for(question):
        raise AnswerError(f"This question takes a decision: {' or '.join(decisions_for(question))}.")
    answer: Any = Approve(arguments or None) if decision == "approve" else Reject(reason)
    if decision == "result":
        if not given:
            raise AnswerError("Give what the tool returned as the value.")
        answer = UseResult(value)
    elif given and question.kind == "review":
        from stretto_patterns import HumanDecision

        if not isinstance(value, str):
            raise AnswerError("The value that replaces a draft is text.")
        answer = HumanDecision(decision == "approve", reason, value)
    elif given:  # an approval with the value "no" must never run the tool
        raise AnswerError("A tool call takes no value. Approve it, change its arguments, or reject it.")
    return read_answer(question, answer)


def decisions_for(question: Question) -> tuple[str, ...]:
    return DECISIONS.get(question.kind, ())


def _check_component(question: Question, value: Any) -> None:
    if isinstance(question.data, dict) and question.data.keys() == {"component", "schema"}:
        from stretto_toolkit.tools import check_against, validator_for

        try:
            check_against(validator_for(question.data["schema"]), value)
        except ValueError as error:
            raise AnswerError(f"The answer does not fit: {error}") from None


def fork_result(
    journal: BaseJournal, run_id: str, at: int | None, result: Any, read: Callable[[str], Any] = str
) -> Any:
    """What replaces the result of step `at`. `read` parses text for the steps whose result is data."""
    step = journal.step(run_id, at) if at is not None and at > 0 else None
    if step is None or step.status in ("started", "inherited"):
        raise ConfigError(f"Name the step to change by its number, among those of run {run_id} that ended.")
    return read(result) if isinstance(result, str) and step.kind not in ("model", "tool") else result
