"""Long-term memory for the gateway's callers: the `memory` field of a request, and its routes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stretto_context import LocalMemoryStore, MemoryContext, MemoryEntry, MemoryStore
from stretto_protocols import Message, ModelReply, Role, database_url, did_you_mean
from stretto_providers import ApiKey, Gateway, GatewayCall, GatewayError, GatewayHook
from stretto_providers.gateway.apis.base import SYSTEM_TEXT
from stretto_studio.launch import home

if TYPE_CHECKING:
    from starlette.requests import Request
    from starlette.routing import BaseRoute

MAX_SCOPE_CHARS = 200
MAX_LIMIT = 100


def open_memory() -> LocalMemoryStore:
    return LocalMemoryStore(database_url() or home() / "gateway-memory.db")


class MemoryHook(GatewayHook):
    """Shows the model what a scope remembers, at most `max_tokens` of it, and stores each finished exchange.

    A scope belongs to the caller's key: another key's scope of the same name is another memory.
    """

    def __init__(self, store: MemoryStore, max_tokens: int = 4_000) -> None:
        self.store, self.max_tokens = store, max_tokens

    def routes(self, gateway: Gateway) -> Sequence[BaseRoute]:
        async def read(request: Request, key: ApiKey, *known: str) -> dict[str, Any]:
            gateway.rates.admit(key)
            return _fields(await gateway.read_json(request), "scope", *known)

        async def query(request: Request, key: ApiKey) -> dict[str, Any]:
            body = await read(request, key, "query", "limit")
            user, text = _user(key, body), body.get("query", "")
            if not isinstance(text, str):
                raise GatewayError("The memory query must be text.")
            found = await self.store.recall(text, _limit(body, 10), user=user)
            return {"object": "list", "data": [_as_json(entry, body["scope"]) for entry in found]}

        async def delete(request: Request, key: ApiKey) -> dict[str, Any]:
            body = await read(request, key)
            return {"deleted": await self.store.delete_user(_user(key, body)), "scope": body["scope"]}

        return [
            gateway.route("/v1/memory/query", query, methods=["POST"]),
            gateway.route("/v1/memory/delete", delete, methods=["POST"]),
        ]

    async def before(self, call: GatewayCall) -> None:
        if (given := call.take("memory")) is None:
            return
        settings = _fields(given, "enabled", "scope", "limit")
        if not isinstance(settings.get("enabled"), bool):
            raise GatewayError("memory.enabled must be true or false.")
        if not settings["enabled"]:
            return
        memory = MemoryContext(
            self.store, k=_limit(settings, 5), remember=True, user=_user(call.key, settings)
        )
        if task := _task(call.request.messages):
            call.state["memory"] = memory, task
            if recalled := await memory.recall([task], self.max_tokens):
                call.add_context(recalled)

    async def after(self, call: GatewayCall, reply: ModelReply) -> None:
        # In a tool loop, only the last reply is the answer.
        if "memory" in call.state and reply.message.content.strip() and not reply.message.tool_calls:
            memory, task = call.state["memory"]
            await memory.note(task.content, reply.message.content, call.model)


def _task(messages: Sequence[Message]) -> Message | None:
    """The last thing that the person said."""
    said = (each for each in reversed(messages) if each.role is Role.USER and each.content.strip())
    return next((each for each in said if not each.metadata.get(SYSTEM_TEXT)), None)


def _fields(given: object, *known: str) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise GatewayError('memory must be an object, such as {"enabled": true, "scope": "project:a"}.')
    for name in given:
        if name not in known:
            raise GatewayError(f"Memory has no field {name!r:.60}. {did_you_mean(name[:60], known)}")
    return {name: value for name, value in given.items() if value is not None}


def _user(key: ApiKey, fields: dict[str, Any]) -> str:
    scope = fields.get("scope")
    if not (isinstance(scope, str) and scope.strip() and len(scope) <= MAX_SCOPE_CHARS):
        raise GatewayError(f"The memory scope must be text of 1 to {MAX_SCOPE_CHARS} characters.")
    return f"{key.id}/{scope}"


def _limit(fields: dict[str, Any], default: int) -> int:
    limit = fields.get("limit", default)
    if type(limit) is not int or not 1 <= limit <= MAX_LIMIT:
        raise GatewayError(f"The memory limit must be a whole number from 1 to {MAX_LIMIT}.")
    return limit


def _as_json(entry: MemoryEntry, scope: str) -> dict[str, Any]:
    return {
        "id": entry.id,
        "object": "memory_entry",
        "scope": scope,
        "model": entry.source_agent,
        "input_text": entry.metadata.get("task", ""),
        "output_text": entry.metadata.get("answer", entry.text),
        "created_at": int(entry.created_at),
        "score": entry.score,
    }
