"""Between state keys and the text, conversations and replies that agents deal in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from stretto_patterns.graph.fields import Field, as_message
from stretto_patterns.inputs import Input
from stretto_protocols import ConfigError, Message, Role, describe


def read_key(state: Any, key: str, node: str) -> Any:
    try:
        return state[key] if isinstance(state, Mapping) else getattr(state, key)
    except (KeyError, AttributeError):
        raise ConfigError(f"'{node}' reads '{key}', which nothing has set yet.") from None


def as_text(value: Any) -> str:
    return (
        value if isinstance(value, str) else value.content if isinstance(value, Message) else describe(value)
    )


def shortened(value: Any, shorter: Mapping[str, str]) -> Any:
    if isinstance(value, list):
        return [shortened(item, shorter) for item in value]
    if isinstance(value, Message) and value.content in shorter:
        return replace(value, content=shorter[value.content])
    return shorter.get(value, value) if isinstance(value, str) else value


def as_task(value: Any, speaker: str, conversation: bool) -> Input:
    """A value as the input of the agent or pattern named `speaker`."""
    if isinstance(value, str):
        return value
    if isinstance(value, Message):
        value = [value]
    if isinstance(value, list) and (conversation or (value and isinstance(value[0], Message))):
        return _seen_by(speaker, [as_message(item) for item in value])
    return Message(Role.USER, describe(value), parsed=value)


def _seen_by(speaker: str, messages: Sequence[Message]) -> list[Message]:
    """A model takes every assistant turn for its own, so the others' answers come to it as labelled input."""
    if not messages:
        raise ConfigError(f"'{speaker}' was given an empty conversation. Put a message in the state.")
    seen = [
        message.derived("overheard", _overheard)
        if message.role is Role.ASSISTANT and message.name not in (None, speaker) and not message.tool_calls
        else message
        for message in messages
    ]
    return [*seen, Message.user("Continue.")] if seen[-1].role is Role.ASSISTANT else seen


def _overheard(message: Message) -> Message:
    return Message.user(f"[{message.name}]\n{message.content}")


def as_value(reply: Message, kind: Any) -> Any:
    """A reply as a value of the declared type."""
    if kind is Message:
        return replace(reply, usage=None, run_id=None, parsed=None)
    return reply.content if reply.parsed is None or kind is str else reply.parsed


def as_item(field: Field, message: Message) -> Any:
    """A message in the form that a conversation is declared to hold."""
    if field.item is Message:
        return as_value(message, Message)
    return message.content if field.item in (str, Any) else message.to_dict()


def write_one(field: Field, result: Any, state: Mapping[str, Any]) -> Any:
    """What to write so that a key gets one result: a list gains it as an item."""
    if isinstance(result, Message):
        if field.is_conversation:
            added = [as_item(field, result)]
            return added if field.reducer else [*(state.get(field.key) or ()), *added]
        result = as_value(result, field.item if field.is_list else field.core)
    return [result] if field.is_list and not isinstance(result, list) else result
