"""A waiting run's questions: the commands that answer them, and the answers that those commands give."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence
from typing import Any

from stretto_protocols import AnswerError, Question, RunRecord
from stretto_studio.cli.terminal import Session, counted
from stretto_studio.launch import home


def how_to_answer(session: Session, record: RunRecord) -> str:
    several = len(record.pending) > 1
    lines = [f"{counted(len(record.pending), 'question')} are open."] if several else []
    for question in record.pending:
        # Indented, so that a model's text cannot pass for one of the commands below.
        prompt = question.prompt.replace("\n", "\n  | ")
        lines.append(f"{question.id}: {prompt}" if several else prompt)
        lines += [f"  {command}" for command in answering(session, record, question).values()]
    if "--home" not in session.flags:
        lines.append(f"From another folder or shell, add: --home {shlex.quote(str(home()))}")
    return "\n".join(lines)


def answering(session: Session, record: RunRecord, question: Question) -> dict[str, str]:
    which: Sequence[str] = (record.id, question.id) if len(record.pending) > 1 else (record.id,)
    approve, reject = session.command("approve", *which), session.command("reject", *which)
    if question.kind == "input":
        return {"answer": f"{approve} --answer VALUE"}
    commands = {"approve": approve}
    if question.kind == "approval" and question.arguments:
        commands["edit"] = f"{approve} --set NAME=VALUE"
    elif question.kind == "review":
        commands["edit"] = f"{approve} --answer 'your own text'"
    elif question.kind != "approval":
        commands["result"] = f"{approve} --answer 'what it returned, if it did run'"
    return {**commands, "reject": f"{reject} --reason 'why not'"}


def pending_data(session: Session, record: RunRecord) -> list[dict[str, Any]]:
    return [{**each.to_dict(), "commands": answering(session, record, each)} for each in record.pending]


def approval(question: Question, edits: Sequence[str], answer: str | None) -> dict[str, Any]:
    """The options of `approve` as the fields of an answer."""
    if question.kind == "input":
        if answer is None:
            raise AnswerError(f"This question needs --answer VALUE: {question.prompt}")
        given = {"decision": None, "value": json_or_text(answer)}
    elif answer is None:
        given = {"decision": "approve"}
    elif question.kind == "approval":
        raise AnswerError("A tool call takes no --answer. Approve it, change it with --set, or reject it.")
    else:
        given = {"decision": "approve" if question.kind == "review" else "result", "value": answer}
    return {**given, "arguments": dict(_edit(edit, question.arguments or {}) for edit in edits)}


def rejection(question: Question, reason: str) -> dict[str, Any]:
    if question.kind == "input":
        raise AnswerError("This question takes a value: use `approve --answer VALUE`, or `cancel` the run.")
    return {"decision": "reject", "reason": reason}


def _edit(edit: str, arguments: dict[str, Any]) -> tuple[str, Any]:
    name, equals, value = edit.partition("=")
    if not (name and equals):
        raise AnswerError(f"--set takes NAME=VALUE, not '{edit}'. The call has: {', '.join(arguments)}.")
    # An argument that is text stays text, so that order=1001 does not become a number.
    return name, value if isinstance(arguments.get(name), str) else json_or_text(value)


def json_or_text(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except ValueError:
        return text
