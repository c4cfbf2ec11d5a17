"""What an agent or a pattern can be given: text, a message, or a conversation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stretto_patterns.guarding import apply_guards
from stretto_protocols import ConfigError, Guard, Message, Role

Input = str | Message | Sequence[Message]


def as_messages(input: Input) -> list[Message]:
    if isinstance(input, str):
        return [Message(Role.USER, input)]
    if isinstance(input, Message):
        return [input]
    if isinstance(input, Sequence) and input and all(isinstance(item, Message) for item in input):
        return [*input]
    raise ConfigError(f"The input must be text, a Message or a list of Messages, not {input!r:.80}.")


def input_text(input: Input) -> str:
    """The text of the last message."""
    return input if isinstance(input, str) else as_messages(input)[-1].content


def encode_input(input: Input) -> Any:
    return input if isinstance(input, str) else [message.to_dict() for message in as_messages(input)]


def decode_input(data: Any) -> Input:
    return data if isinstance(data, str) else [Message.from_dict(item) for item in data]


async def guard_input(guards: Sequence[Guard], input: Input) -> Input:
    if isinstance(input, str):
        return await apply_guards(guards, input, "input")
    guarded = []
    for message in as_messages(input):
        if message.role is not Role.SYSTEM:
            text = await apply_guards(guards, message.content, "input")
            if text != message.content:
                message = replace(message, content=text, parsed=None)
        guarded.append(message)
    return guarded
