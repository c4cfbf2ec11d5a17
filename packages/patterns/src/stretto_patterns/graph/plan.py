"""A graph's edges, checked, and what they imply about joins."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stretto_patterns.graph.commands import END, START
from stretto_patterns.graph.nodes import Node
from stretto_protocols import ConfigError, did_you_mean


@dataclass(frozen=True, slots=True)
class Edge:
    """`target` runs after all of `sources` have."""

    sources: tuple[str, ...]
    target: str


@dataclass(frozen=True, slots=True)
class ConditionalEdge:
    """`targets` maps what `choose` returns to nodes. If it is `None`, any node may be named."""

    source: str
    choose: Callable[[Any], Any]
    targets: Mapping[Any, str] | None


Links = dict[str, list[str]]


class Plan:
    """Made once for a graph, and shared by its runs."""

    def __init__(self, nodes: Mapping[str, Node], edges: Sequence[Edge | ConditionalEdge]) -> None:
        self.nodes = dict(nodes)
        self.order = {name: position for position, name in enumerate(nodes)}
        names = [START, *nodes]
        #: By source: the targets of plain edges, the conditional edges, and edges with several sources.
        self.always: Links = {name: [] for name in names}
        self.choices: dict[str, list[ConditionalEdge]] = {name: [] for name in names}
        self.barriers: dict[str, list[Edge]] = {}
        #: Every way out of a node that is declared.
        self.after: Links = {name: [] for name in names}
        for node in nodes.values():
            self._link([node.name], node.handoffs)
        for edge in edges:
            self._add(edge)
        self._before = _reversed(self.after)
        self._check_reachable()
        self._check_ways_out()
        #: By node: the node that must follow it, if there is exactly one way on.
        self.sole = {
            name: nodes[targets[0]]
            for name, targets in self.always.items()
            if len(targets) == 1
            and targets[0] != END
            and not self.choices[name]
            and name not in self.barriers
        }
        self._feeders: dict[str, set[str]] = {}
        self._dominators: dict[str, str] | None = None
        #: By node: the edges with several sources that start to count anew when it runs.
        self.resets: dict[str, list[Edge]] = {}
        for edge in {edge for barriers in self.barriers.values() for edge in barriers}:
            self.resets.setdefault(fork := self._fork_of(edge.target), []).append(edge)
            self.sole.pop(fork, None)

    def _add(self, edge: Edge | ConditionalEdge) -> None:
        if isinstance(edge, ConditionalEdge):
            self._link([edge.source], (edge.targets or {}).values())
            self.choices[edge.source].append(edge)
            return
        self._link(edge.sources, [edge.target])
        if len(edge.sources) == 1:
            self.always[edge.sources[0]].append(edge.target)
        else:
            for source in edge.sources:
                self.barriers.setdefault(source, []).append(edge)

    def _link(self, sources: Iterable[str], targets: Iterable[str]) -> None:
        targets = list(targets)
        for source in sources:
            if source not in self.after:
                raise ConfigError(f"An edge starts at {self.unknown(source)}")
            self.after[source] += targets
            for target in targets:
                if target != END and target not in self.nodes:
                    raise ConfigError(f"An edge from '{source}' leads to {self.unknown(target)}")

    def unknown(self, name: object) -> str:
        return f"{name!r:.80}, which is no node. {did_you_mean(str(name), [*self.nodes])}"

    def _is_open(self, name: str) -> bool:
        return any(edge.targets is None for edge in self.choices[name])

    def _check_reachable(self) -> None:
        if not self.after[START] and not self.choices[START]:
            raise ConfigError("The graph has no first node. Add an edge from START.")
        reached = _reach([START], self.after)
        lost = [name for name in self.nodes if name not in reached]
        if lost and not any(self._is_open(name) for name in reached if name != END):
            raise ConfigError(
                f"Nothing leads from START to {_listed(lost)}. Add an edge, or name it in the handoffs of "
                "the node that goes to it."
            )

    def _check_ways_out(self) -> None:
        for name in self.nodes:
            if not self.after[name] and not self.choices[name]:
                raise ConfigError(
                    f"There is no way out of '{name}'. Add an edge from it, to END if it is the last, or "
                    "name the targets of its Command in handoffs=[...]."
                )
        ending, unsure = {END}, list(self.nodes)
        while unsure:
            name = unsure.pop()
            if name not in ending and self._can_end(name, ending):
                ending.add(name)
                unsure += [source for source in self._before.get(name, ()) if source != START]
        if stuck := [name for name in self.nodes if name not in ending]:
            raise ConfigError(
                f"There is no way out of {_listed(stuck)}: the run would loop for ever. Leave the loop by a "
                "conditional edge that can go to END."
            )

    def _can_end(self, name: str, ending: set[str]) -> bool:
        if self.nodes[name].handoffs:
            return True  # it can hand off to END
        return (
            ending.issuperset(self.always[name])
            and all(edge.target in ending for edge in self.barriers.get(name, ()))
            and all(
                edge.targets is None or not ending.isdisjoint(edge.targets.values())
                for edge in self.choices[name]
            )
        )

    def certain(self) -> set[str]:
        """The nodes that every successful run passes."""
        firm = {
            name: [] if name != START and self.nodes[name].handoffs else self.always[name]
            for name in self.always
        }
        found: set[str] = set()
        starts = {START}
        while not starts <= found:
            found = _reach(starts, firm)
            passed = {name for name in found - {START, END} if not self.nodes[name].handoffs}
            starts |= {
                e.target for name in passed for e in self.barriers.get(name, ()) if passed >= {*e.sources}
            }
        return found - {START, END}

    def ready(self, due: set[str], sent: set[str]) -> list[str]:
        """Those of the due nodes that no other open branch is still on its way to."""
        ready = []
        for name in due:
            coming = (self.feeders(name) & due) | (self.feeders(name) & sent)
            if all(other in due and name in self.feeders(other) for other in coming):
                ready.append(name)
        return sorted(ready or (() if sent else due), key=self.order.__getitem__)

    def feeders(self, name: str) -> set[str]:
        """The nodes that can lead to a join before a loop around it starts its next round."""
        if name not in self._feeders:
            sources = set(self._before.get(name, ()))
            walls = {name, self._fork_of(name)} if len(sources) > 1 else sources
            self._feeders[name] = _reach(sources - walls, self._before, walls)
        return self._feeders[name]

    def _fork_of(self, name: str) -> str:
        """The last node that every path from START to this one passes."""
        if self._dominators is None:
            entries = [node for node in self.nodes if node not in self._before]
            self._dominators = _immediate_dominators({**self.after, START: [*self.after[START], *entries]})
        return self._dominators.get(name, START)


def _reversed(links: Links) -> Links:
    before: Links = {}
    for source, targets in links.items():
        for target in targets:
            before.setdefault(target, []).append(source)
    return before


def _reach(starts: Iterable[str], links: Links, walls: Iterable[str] = ()) -> set[str]:
    queue = list(starts)
    seen = {*queue, *walls}
    for name in queue:
        for other in links.get(name, ()):
            if other not in seen:
                seen.add(other)
                queue.append(other)
    return set(queue)


def _immediate_dominators(after: Links) -> dict[str, str]:
    """The iterative algorithm of Cooper, Harvey and Kennedy."""
    rank: dict[str, int] = {}  # postorder
    seen, stack = {START}, [(START, iter(after[START]))]
    while stack:
        if (child := next((name for name in stack[-1][1] if name not in seen), None)) is None:
            rank.setdefault(stack.pop()[0], len(rank))
        else:
            seen.add(child)
            stack.append((child, iter(after.get(child, ()))))
    before, above, changed = _reversed(after), {START: START}, True
    while changed:
        changed = False
        for name in list(rank)[-2::-1]:
            common, *others = [source for source in before[name] if source in above]
            for other in others:
                while common != other:
                    common, other = (
                        (above[common], other) if rank[common] < rank[other] else (common, above[other])
                    )
            if above.get(name) != common:
                above[name], changed = common, True
    return above


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names[:10]) + (" and more" if len(names) > 10 else "")
