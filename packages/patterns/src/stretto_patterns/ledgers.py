"""Where the context hook is applied."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from stretto_protocols import CallStep, Codec, Ledger, Message, Role

if TYPE_CHECKING:
    from stretto_protocols import TaskLedger

_MESSAGES = Codec(
    lambda messages: [message.to_dict() for message in messages],
    lambda data: [Message.from_dict(item) for item in data],
)


async def read_ledger(
    ledger: Ledger, conversation: Sequence[Message]
) -> tuple[Sequence[Message], Sequence[Message]]:
    """The messages for before the conversation, and for before its last turn."""
    if hasattr(ledger, "read_context"):
        return await cast("TaskLedger", ledger).read_context(conversation)

    async def read() -> list[Message]:
        return list(ledger.to_messages())

    return await CallStep[list[Message]]("step", "context", "", read, (), _MESSAGES).execute(), ()


async def write_ledger(ledger: Ledger, task: Message, answer: str, source: str) -> None:
    if hasattr(ledger, "write_context"):
        await cast("TaskLedger", ledger).write_context(task, answer, source)
    else:
        ledger.add(answer, source)


def with_context(messages: Sequence[Message], context: Sequence[Message]) -> list[Message]:
    """Context goes before the last user message, so it never parts a tool call from its result."""
    at = next((at for at in reversed(range(len(messages))) if messages[at].role is Role.USER), 0)
    return [*messages[:at], *context, *messages[at:]]
