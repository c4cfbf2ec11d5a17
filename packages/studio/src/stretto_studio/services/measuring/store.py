"""One project's part of the optimization library's store."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from stretto_optimization import Store, StoreError

T = TypeVar("T")


class ProjectStore(Store):
    """Every id has the project's before it, so no result, reused call or dataset's history is shared.

    Documents also have kinds of their own, which keeps them out of `stretto report`.
    """

    def __init__(self, shared: Store, project_id: str) -> None:
        self.path, self._shared, self._project = None, shared, project_id
        self._replaced = False

    async def call(self, function: Callable[..., T], /, *args: Any) -> T:
        """Always in a thread: the loop also serves requests."""
        return await asyncio.to_thread(function, *args)

    def get(self, kind: str, id: str) -> dict[str, Any] | None:
        return self._shared.get(f"studio-{kind}", self._own(id))

    def put(self, kind: str, id: str, body: Mapping[str, Any]) -> None:
        self._writable().put(f"studio-{kind}", self._own(id), body)

    def item(self, owner: str, kind: str, id: str) -> dict[str, Any] | None:
        return self._shared.item(self._own(owner), kind, id)

    def items(self, owner: str, kind: str) -> Iterator[dict[str, Any]]:
        return self._shared.items(self._own(owner), kind)

    def items_named(self, owner: str, kind: str, ids: Iterable[str]) -> Iterator[dict[str, Any]]:
        return self._shared.items_named(self._own(owner), kind, ids)

    def put_items(self, owner: str, kind: str, items: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
        self._writable().put_items(self._own(owner), kind, items)

    def delete(self, id: str) -> None:
        self._shared.delete(self._own(id))

    def erase(self) -> None:
        self._shared.delete(f"project:{self._project}")

    def close(self) -> None:
        """Refuse writes from now on."""
        self._replaced = True

    def _own(self, id: str) -> str:
        return f"project:{self._project}.{id}"

    def _writable(self) -> Store:
        if self._replaced:
            raise StoreError("Another worker has taken this over.")
        return self._shared
