"""Stored responses. Each holds only its own turn, so a conversation's size grows with its length."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from stretto_protocols import Tables, open_database
from stretto_providers.gateway.errors import GatewayError
from stretto_providers.gateway.keys import ApiKey
from stretto_providers.gateway.limits import GatewayLimits
from stretto_providers.gateway.payloads import parse, render
from stretto_providers.wire.common import Json

T = TypeVar("T")

_TABLES = Tables(
    "responses",
    1,
    (
        "CREATE TABLE responses (id TEXT PRIMARY KEY, key_id TEXT, previous TEXT, created REAL, "
        "input BLOB, response BLOB)",
        "CREATE INDEX responses_by_age ON responses (created)",
    ),
    "providers",
    application_id=0x53747252,
    pragmas=("synchronous = NORMAL", "secure_delete = ON"),
)
_PRUNE_SECONDS = 60


class ResponseStore:
    """Threads of its own work on the database, so the event loop never waits for it."""

    def __init__(self, location: str | os.PathLike[str], limits: GatewayLimits) -> None:
        self._db, self._limits = open_database(location, _TABLES), limits
        self._thread = ThreadPoolExecutor(4 if self._db.is_remote else 1, "stretto-responses")
        self._pruned = 0.0

    async def _run(self, function: Callable[..., T], *args: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *args)

    async def save(self, key: ApiKey, items: list[Json], response: Json) -> None:
        row = (
            response["id"],
            key.id,
            response.get("previous_response_id"),
            time.time(),
            render(items),
            render(response),
        )
        await self._run(self._insert, row)

    async def get(self, key: ApiKey, response_id: str) -> Json:
        response: Json = parse((await self._run(self._row, key, response_id))[2])
        return response

    async def input_items(self, key: ApiKey, response_id: str) -> list[Json]:
        items: list[Json] = parse((await self._run(self._row, key, response_id))[1])
        return items

    async def history(self, key: ApiKey, response_id: str) -> list[Json]:
        """The items of the conversation that ends with this response."""
        return await self._run(self._history, key, response_id)

    async def delete(self, key: ApiKey, response_id: str) -> None:
        await self._run(self._delete, key, response_id)

    async def close(self) -> None:
        await self._run(self._db.close)

    @property
    def _oldest(self) -> float:
        return time.time() - self._limits.response_days * 86_400

    def _insert(self, row: tuple[Any, ...]) -> None:
        self._db.query("INSERT INTO responses VALUES (?, ?, ?, ?, ?, ?)", *row)
        if time.time() - self._pruned > _PRUNE_SECONDS:
            self._pruned = time.time()
            self._db.query("DELETE FROM responses WHERE created < ?", self._oldest)

    def _row(self, key: ApiKey, response_id: str, reason: str = "") -> tuple[str | None, bytes, bytes]:
        query = "SELECT previous, input, response FROM responses WHERE id = ? AND key_id = ? AND created >= ?"
        if response_id.isascii():
            for previous, items, response in self._db.query(query, response_id, key.id, self._oldest):
                return previous, items, response
        raise GatewayError(
            f"This key has no response {response_id!r:.80}. It was never stored, was deleted, or is older "
            f"than response_days ({self._limits.response_days:g}).",
            404,
            reason,
        )

    def _delete(self, key: ApiKey, response_id: str) -> None:
        self._row(key, response_id)
        self._db.query("DELETE FROM responses WHERE id = ?", response_id)

    def _history(self, key: ApiKey, response_id: str | None) -> list[Json]:
        turns, size, limit = [], 0, self._limits.max_body_bytes
        while response_id:
            response_id, items, response = self._row(key, response_id, "previous_response_not_found")
            output = parse(response)["output"]
            if (size := size + len(items) + len(render(output))) > limit:
                raise GatewayError(f"The stored conversation is larger than max_body_bytes ({limit}).", 413)
            turns.append([*parse(items), *output])
        return [item for turn in reversed(turns) for item in turn]
