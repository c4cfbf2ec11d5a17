"""What a graph takes from its thread and leaves on it: the conversation, and the keys to remember."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stretto_patterns.graph.commands import Overwrite, Writes
from stretto_patterns.graph.copies import own
from stretto_patterns.graph.fields import as_message
from stretto_patterns.graph.ports import as_item
from stretto_patterns.graph.state import Values
from stretto_patterns.graph.walk import Walk
from stretto_protocols import Message

# In the metadata of a turn's last message.
_REMEMBERED = "graph_state"


def _conversation_key(walk: Walk) -> str | None:
    fields = walk.schema.fields
    keys = (key for key in (walk.graph.input, "messages") if key in fields)
    return next((key for key in keys if key and fields[key].is_conversation), None)


async def join_thread(walk: Walk, first: Values) -> list[Any] | None:
    """Put the thread into the first state. Returns its messages, if the state has a place for them."""
    run, key = walk.scope.run, _conversation_key(walk)
    notes = (message.metadata.get(_REMEMBERED, {}).get(walk.graph.name) for message in reversed(run.history))
    if walk.graph.remember and (stored := next((note for note in notes if note is not None), None)):
        await _recall(
            walk,
            walk.schema.given_keys(first),
            {name: stored[name] for name in walk.graph.remember if name in stored and name != key},
        )
    if key is None:
        return None
    # Agents now find the conversation in the state, and must not be given it a second time.
    history, run.history = [as_item(walk.schema.fields[key], message) for message in run.history], ()
    walk.values[key] = [*history, *(walk.values.get(key) or ())]
    return history


async def _recall(walk: Walk, given: set[str], stored: Values) -> None:
    """Start from the remembered values. What the input gives for those keys is a write on top of them."""
    schema = walk.schema

    async def recall(_: None) -> Values:
        update: Values = {}
        for key, value in (schema.decode(stored) if walk.durable else stored).items():
            if key not in given:
                update[key] = Overwrite(value)
            elif schema.fields[key].reducer:
                update[key] = Writes([Overwrite(value), walk.values[key]])
        return update

    walk.apply(await walk.record("thread", recall, "thread"))


def thread_turn(
    walk: Walk, history: list[Any] | None, said: Sequence[Message], summary: str
) -> list[Message]:
    """What the run adds to its thread: the conversation's new messages, or else those in `said`."""
    key, turn = _conversation_key(walk), list(said)
    if key is not None and history is not None:
        items = walk.values[key]
        if items[: len(history)] == history:
            turn = [as_message(item) for item in items[len(history) :]]
        else:  # a node has rewritten the conversation
            old = set(map(as_message, history))
            turn = [message for message in map(as_message, items) if message not in old]
    if walk.graph.remember:
        kept = {
            name: walk.values[name] for name in walk.graph.remember if name in walk.values and name != key
        }
        note = {walk.graph.name: walk.schema.encode(kept) if walk.durable else own(kept)}
        last = turn.pop() if turn else Message.assistant(summary)
        turn.append(replace(last, metadata={**last.metadata, _REMEMBERED: note}))
    return turn
