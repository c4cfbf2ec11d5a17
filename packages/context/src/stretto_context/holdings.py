"""Where a ledger keeps the items of runs and threads."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from stretto_context.item import ContextItem
from stretto_context.journaling import Additions
from stretto_context.view import View
from stretto_protocols import Run, Scope

if TYPE_CHECKING:
    from stretto_context.ledger import ContextLedger

Items = dict[str, ContextItem]


class Shelf:
    """Items by run or by thread. The least recently used make room."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self.held: dict[str, Items] = {}

    def use(self, key: str, items: Items | None = None) -> Items:
        """The items under a key, which `items` replaces if it is given."""
        known = self.held.pop(key, {})
        self.held[key] = known = known if items is None else items
        if len(self.held) > self._capacity:
            del self.held[next(iter(self.held))]
        return known

    def __iter__(self) -> Iterator[ContextItem]:
        for items in self.held.values():
            yield from items.values()


def put(items: Items, item: ContextItem, limit: int) -> None:
    items[item.id] = item
    if len(items) > limit:
        del items[next(iter(items))]


class RunContext:
    """A ledger's state in one execution of a run. The run holds it, so a busy ledger cannot evict it."""

    def __init__(self, ledger: ContextLedger, run: Run, items: Items) -> None:
        self.items = items
        #: Where in the run each of its items was added.
        self.addresses: dict[str, str] = {}
        #: What the thread's earlier runs added, once it is loaded.
        self.earlier: list[ContextItem] | None = None if run.thread else []
        self.additions = Additions(run, ledger, ledger.name)
        self.view = View(ledger)

    def visible_from(self, scope: Scope) -> list[ContextItem]:
        """The run's items, but not those of branches beside this one: voters must not see each other."""
        items = list(self.items.values())
        for above in scope.lineage():
            if above.kind == "branch" and above.parent:
                group, own, where = above.parent.address + "/", above.address, self.addresses
                items = [
                    item
                    for item in items
                    if not (address := where.get(item.id, "")).startswith(group) or address.startswith(own)
                ]
        return items
