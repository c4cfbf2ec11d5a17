"""A streamed run as events of the AG-UI protocol, version 1."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping
from contextlib import aclosing
from itertools import count
from typing import Any

from stretto_protocols import AnswerError, Question, RunPaused, StreamChunk, StrettoError, scrub

logger = logging.getLogger("stretto")

Event = dict[str, Any]

_DECISION = {"anyOf": [{"type": "boolean"}, {"type": "object", "required": ["decision"]}]}


async def ag_ui_events(
    chunks: AsyncGenerator[StreamChunk, None], *, thread_id: str | None = None, run_id: str | None = None
) -> AsyncGenerator[Event, None]:
    """Translate `flow.stream(...)`. The ids are those of the AG-UI request. Leaving early cancels the run."""
    ids = {"threadId": thread_id or os.urandom(8).hex(), "runId": run_id or os.urandom(8).hex()}
    translator = _Translator(ids["runId"])
    last: Event = {"type": "RUN_FINISHED", **ids, "outcome": {"type": "success"}}
    async with aclosing(chunks):
        yield {"type": "RUN_STARTED", **ids}
        try:
            async for chunk in chunks:
                if chunk.chunk_type == "final":
                    last["result"] = chunk.content
                for event in translator.translate(chunk):
                    yield event
        except RunPaused as pause:
            interrupts = [_interrupt(pause.run_id or "", question) for question in pause.pending]
            last["outcome"] = {"type": "interrupt", "interrupts": interrupts}
        except StrettoError as error:
            last = {"type": "RUN_ERROR", "message": scrub(str(error)), "code": error.code}
        except Exception as error:
            logger.exception("A run that was streamed as AG-UI events failed.")
            last = {"type": "RUN_ERROR", "message": f"The run failed with a {type(error).__name__}."}
    for speaker in list(translator.open):
        for event in translator.close(speaker):
            yield event
    yield last


async def ag_ui_sse(events: AsyncGenerator[Event, None]) -> AsyncGenerator[str, None]:
    """The body of a `text/event-stream` response."""
    async with aclosing(events):
        async for event in events:
            yield f"data: {json.dumps(event, separators=(',', ':'))}\n\n"


def ag_ui_answers(resume: Iterable[Mapping[str, Any]]) -> tuple[str, dict[str, Any]]:
    """The run id and the answers for `flow.resume`, from the `resume` list of an AG-UI request."""
    runs, answers = set(), {}
    for entry in resume:
        run_id, _, question_id = str(entry.get("interruptId", "")).rpartition(":")
        runs.add(run_id)
        # A cancelled approval is a rejection. A form refuses that answer, and is asked again.
        answers[question_id] = entry.get("payload") if entry.get("status") == "resolved" else _CANCELLED
    if len(runs) != 1 or "" in runs:
        raise AnswerError("`resume` must answer interrupts of one run, by the ids that they came with.")
    return runs.pop(), answers


_CANCELLED = {"decision": "reject", "reason": "The person cancelled."}


def _interrupt(run_id: str, question: Question) -> Event:
    interrupt: Event = {
        "id": f"{run_id}:{question.id}",
        "reason": "input_required" if question.kind == "input" else "confirmation",
        "message": question.prompt,
        "metadata": {key: getattr(question, key) for key in ("kind", "tool", "arguments", "data")},
    }
    if question.kind != "input":
        interrupt["responseSchema"] = _DECISION
    elif isinstance(question.data, dict) and "component" in question.data and "schema" in question.data:
        interrupt["responseSchema"] = question.data["schema"]
    return interrupt


class _Translator:
    """Each speaker has at most one open message, so agents that speak at once stay apart."""

    def __init__(self, run_id: str) -> None:
        self._ids = (f"{run_id}-{number}" for number in count(1))
        #: By speaker: `TEXT` or `REASONING`, and the message's id.
        self.open: dict[str, tuple[str, str]] = {}
        self._since_tool: dict[str, list[str]] = {}
        self._calls: dict[tuple[str, str], str] = {}
        self._last_said = ""

    def translate(self, chunk: StreamChunk) -> Iterator[Event]:
        kind, speaker, details = chunk.chunk_type, chunk.step_id, chunk.metadata
        if details.get("replayed"):  # the client got it before the run paused
            self._since_tool.setdefault(speaker, [])
            return
        if kind in ("text", "reasoning"):
            yield from self._say(kind.upper(), chunk)
            return
        if kind.startswith("ui_"):
            yield _activity(chunk)
            return
        yield from self.close(speaker)
        if kind == "tool_call":
            call = self._calls[speaker, details.get("call_id", "")] = next(self._ids)
            yield {"type": "TOOL_CALL_START", "toolCallId": call, "toolCallName": details["tool"]}
            yield {"type": "TOOL_CALL_ARGS", "toolCallId": call, "delta": chunk.content}
            yield {"type": "TOOL_CALL_END", "toolCallId": call}
        elif kind == "tool_result":
            self._since_tool.pop(speaker, None)
            if call := self._calls.pop((speaker, details.get("call_id", "")), ""):
                result = {"messageId": next(self._ids), "toolCallId": call, "content": chunk.content}
                yield {"type": "TOOL_CALL_RESULT", "role": "tool", **result}
        elif kind == "restart":
            yield _custom("restart", {"messageIds": self._since_tool.pop(speaker, [])})
        elif kind in ("stage_complete", "final"):
            # An answer that was not streamed (it was guarded, or put together by a pattern) is sent whole.
            was_sent = self._since_tool.pop(speaker, None) is not None
            if chunk.content != self._last_said if kind == "final" else not was_sent:
                yield from self._say("TEXT", chunk)
                yield from self.close(speaker)
                self._since_tool.pop(speaker, None)
            self._last_said = chunk.content
        else:
            yield _custom(kind, {"content": chunk.content, **details})

    def _say(self, kind: str, chunk: StreamChunk) -> Iterator[Event]:
        speaker = chunk.step_id
        if not chunk.content:
            return
        if self.open.get(speaker, ("", ""))[0] != kind:
            yield from self.close(speaker)
            self.open[speaker] = (kind, message := next(self._ids))
            if kind == "TEXT":
                self._since_tool.setdefault(speaker, []).append(message)
                start = {"messageId": message, "role": "assistant", "name": chunk.agent_name}
                yield {"type": "TEXT_MESSAGE_START", **start}
            else:
                yield {"type": "REASONING_START", "messageId": message}
                yield {"type": "REASONING_MESSAGE_START", "messageId": message, "role": "reasoning"}
        yield {"type": f"{kind}_MESSAGE_CONTENT", "messageId": self.open[speaker][1], "delta": chunk.content}

    def close(self, speaker: str) -> Iterator[Event]:
        if speaker in self.open:
            kind, message = self.open.pop(speaker)
            yield {"type": f"{kind}_MESSAGE_END", "messageId": message}
            if kind == "REASONING":
                yield {"type": "REASONING_END", "messageId": message}


def _custom(name: str, value: Any) -> Event:
    return {"type": "CUSTOM", "name": f"stretto.{name}", "value": value}


def _activity(chunk: StreamChunk) -> Event:
    """A component is an activity message. Its id holds across resumes."""
    details = chunk.metadata
    activity = {"messageId": f"ui-{details['component_id']}", "activityType": details["component_type"]}
    if chunk.chunk_type == "ui_delta":
        return {"type": "ACTIVITY_DELTA", **activity, "patch": details.get("patch", [])}
    # The protocol cannot delete a message, so a removed component is one without content.
    content = {"data": details["data"]} if chunk.chunk_type == "ui_init" else {"removed": True}
    return {"type": "ACTIVITY_SNAPSHOT", **activity, "content": content}
