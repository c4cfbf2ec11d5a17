"""Tools through which an agent keeps and finds its own memories."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from stretto_context.checks import choice, require_id, require_positive
from stretto_context.item import Sensitivity
from stretto_context.memory.entries import MemoryEntry, MemoryType
from stretto_context.memory.store import MemoryStore, recall_for_model, require_store, writer
from stretto_context.rendering import render_memories
from stretto_protocols import Schema, Tool, current_scope, digest, idempotency_key

_KINDS = [str(MemoryType.SEMANTIC), str(MemoryType.EPISODIC), str(MemoryType.PROCEDURAL)]


def memory_tools(
    store: MemoryStore,
    *,
    user: str | None = None,
    k: int = 5,
    max_sensitivity: Sensitivity | str = Sensitivity.CONFIDENTIAL,
    can_forget: bool = False,
    max_chars: int = 4_000,
) -> list[Tool]:
    """`remember` and `recall`, and `forget` if allowed, for the run's user. The model cannot name another.

    `user` fixes the user instead. `max_chars` is the most that one argument may hold.
    """
    require_store(store)
    require_positive(k=k, max_chars=max_chars)
    allowed = choice(Sensitivity, max_sensitivity, "sensitivity")
    if user is not None:
        require_id(user, "user")

    async def remember(content: str, kind: str = "semantic", key: str | None = None) -> str:
        scope = current_scope()
        entry = MemoryEntry(content, kind, user=writer(user), key=key)
        if scope:
            # The id makes a repeat harmless in any store.
            entry.id, entry.source_agent = digest(idempotency_key() + content, 8), scope.place()[0]
        await store.store(entry)
        return "Remembered."

    async def recall(query: str) -> str:
        found = await recall_for_model(store, query, k, user, allowed)
        return render_memories(found, with_ids=can_forget) or "Nothing in memory matches."

    async def forget(id: str) -> str:
        return "Forgotten." if await store.forget(id, user=writer(user)) else "The user has no such memory."

    tools: list[Tool] = [
        _MemoryTool(
            remember,
            "Keep something for later conversations with this user.",
            content={"description": "One statement that makes sense on its own.", "maxLength": max_chars},
            kind={"description": "A fact (the default), an event, or how to do something.", "enum": _KINDS},
            key={
                "description": "A name, such as home_city. It replaces what had that name.",
                "maxLength": 200,
            },
        ),
        _MemoryTool(
            recall,
            "Search what was kept from earlier conversations.",
            read_only=True,
            query={"description": "What to look for.", "maxLength": max_chars},
        ),
    ]
    if can_forget:
        description = "Delete a memory that is wrong, or that the user wants gone."
        tools.append(
            _MemoryTool(forget, description, id={"description": "Its id, from recall.", "maxLength": 200})
        )
    return tools


class _MemoryTool:
    """A tool whose parameters are all text, and whose first is required."""

    idempotent = True
    approval: bool | Callable[[dict[str, Any]], bool] = False
    timeout: float | None = None

    def __init__(
        self,
        function: Callable[..., Awaitable[str]],
        description: str,
        read_only: bool = False,
        **parameters: dict[str, Any],
    ) -> None:
        self.read_only = read_only
        self.name, self._function, self._parameters = function.__name__, function, parameters
        self._required = next(iter(parameters))
        properties = {name: {"type": "string", **rules} for name, rules in parameters.items()}
        schema = {"type": "object", "properties": properties, "required": [self._required]}
        self.spec = Schema(self.name, {**schema, "additionalProperties": False}, description)

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in arguments.items() if value is not None and str(value).strip()}
        if self._required not in given:
            raise ValueError(f"{self._required} is required")
        for name, value in given.items():
            rules = self._parameters.get(name)
            if rules is None or not isinstance(value, str):
                raise ValueError(f"the parameters are {', '.join(self._parameters)}, and each is text")
            if value not in rules.get("enum", [value]):
                raise ValueError(f"{name} is one of {', '.join(rules['enum'])}")
            if len(value) > rules.get("maxLength", len(value)):
                raise ValueError(f"{name} is longer than {rules['maxLength']} characters")
        return given

    def invoke(self, arguments: dict[str, Any]) -> Awaitable[str]:
        return self._function(**arguments)
