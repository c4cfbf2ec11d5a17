"""A workflow with `pattern: graph`, as a `Graph`."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, TypedDict

from stretto_blueprint.expressions import Expression, Template, as_text
from stretto_blueprint.schema import GraphSpec, NodeSpec
from stretto_patterns import END, START, CallRange, Diagram, Graph, calls_of
from stretto_protocols import LimitExceededError, Message

#: The state key that lists the nodes that have run. No node can have this name.
_TRAIL = "(trail)"
#: How a file writes `END`.
THE_END = "END"

State = Mapping[str, Any]


@dataclass
class Station:
    """A node of the file, with its names resolved and its expressions read."""

    name: str
    spec: NodeSpec
    action: Any
    input: Template | None
    arguments: dict[str, Any]
    over: Expression | None
    conditions: list[Expression]
    #: The nodes that can lead to it.
    sources: list[str] = field(default_factory=list)

    @property
    def ways(self) -> list[list[str]]:
        """Each choice that it has, as the nodes that then start."""
        return [*(branch.next for branch in self.spec.branches), self.spec.next]

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(target for way in self.ways for target in way))

    @property
    def entry(self) -> str:
        return f"{self.name} (items)" if self.over else self.name

    @property
    def reads(self) -> list[str]:
        given = [part for part in (self.input, self.over, *self.arguments.values()) if callable(part)]
        return [name for part in given for name in part.reads] if given else ["input", *self.sources]


class DeclaredGraph(Graph[Any]):
    """Its state has the task as `input`, and each node's latest result under that node's name."""

    def __init__(self, name: str, spec: GraphSpec, stations: list[Station], output: Template | None) -> None:
        keys: dict[str, Any] = {"input": str, _TRAIL: Annotated[list[str], operator.add]}
        keys |= {key: Any for station in stations for key in (station.name, station.entry)}
        state = TypedDict("State", keys, total=False)  # type: ignore[misc]
        limits = spec.model_dump(include={"max_steps", "max_concurrency"})
        super().__init__(state, input="input", output="input", name=name, **limits)
        self.spec, self._template = spec, output
        self.stations = {station.name: station for station in stations}
        self.first = spec.start or [stations[0].name]
        for station in stations:
            for target in station.targets:
                if target != THE_END:
                    self.stations[target].sources.append(station.name)
        for station in stations:
            self._add(station)
        for target in self._entries(self.first):
            self.add_edge(START, target)
        self.validate()

    def _add(self, station: Station) -> None:
        name, spec = station.name, station.spec
        if station.over:
            self.add_node(station.entry, partial(self._list_items, station)).add_edge(station.entry, name)
        self.add_node(
            name,
            station.action,
            input=None if station.over else partial(self._task, station),
            output=lambda result: {name: _value(result), _TRAIL: [name]},
            over=station.entry if station.over else None,
            retries=spec.retries,
            timeout=spec.timeout_seconds,
        )
        if spec.approval:
            shown = [key for key in station.reads if key == "input" or key in self.stations]
            self.interrupt_before(station.entry, show=shown)
        if station.conditions:
            self.add_conditional_edge(name, partial(self._choose, station), self._entries(station.targets))
        else:
            for target in self._entries(spec.next):
                self.add_edge(name, target)

    def _entries(self, names: Iterable[str]) -> list[str]:
        return [END if name == THE_END else self.stations[name].entry for name in dict.fromkeys(names)]

    def _values(self, state: State, reads: Iterable[str]) -> dict[str, Any]:
        values = {name: state.get(name) for name in reads}
        if "visits" in values:
            values["visits"] = dict.fromkeys(self.stations, 0) | Counter(state[_TRAIL])
        return values

    def _choose(self, station: Station, state: State) -> list[str]:
        for condition, way in zip(station.conditions, station.ways, strict=False):
            if condition.holds(self._values(state, condition.reads)):
                return self._entries(way)
        return self._entries(station.spec.next)

    def _task(self, station: Station, state: State, **item: Any) -> Any:
        values = self._values(state, station.reads) | item
        if station.spec.tool:
            return {key: each(values) if callable(each) else each for key, each in station.arguments.items()}
        if station.input:
            return as_text(station.input(values))
        if item:
            return as_text(item["item"])
        # Only what is new since its last turn: in a loop, a branch that was not taken has an old result.
        recent = _since(station.name, state[_TRAIL]) | {station.name} & {*state[_TRAIL]}
        return "\n\n".join([state["input"], *_labelled(state, [n for n in station.sources if n in recent])])

    async def _list_items(self, station: Station, state: State) -> dict[str, Any]:
        assert station.over is not None
        items = station.over(self._values(state, station.over.reads))
        if not isinstance(items, list):
            raise station.over.failure(f"'over' must be a list, not {type(items).__name__}.")
        if len(items) > (most := station.spec.max_items):
            message = f"'{station.name}' has {len(items)} items, over its max_items={most}."
            raise LimitExceededError(message, "max_items")
        return {station.entry: [self._task(station, state, item=item) for item in items]}

    def _answer(self, walk: Any) -> Any:
        state = walk.values
        if self._template:
            answer = self._template(self._values(state, self._template.reads))
        else:
            last = {name: position for position, name in enumerate(state[_TRAIL])}
            ends = [
                name
                for name, position in last.items()
                if THE_END in (targets := self.stations[name].targets)
                and not any(last.get(target, -1) > position for target in targets)
            ]
            answer = state[ends[0]] if len(ends) == 1 else "\n\n".join(_labelled(state, ends))
        return "" if answer is None else answer

    def _parts(self) -> dict[str, Any]:
        """Unlike the functions of a graph in Python, expressions are data, so a resume can compare them."""
        parts = super()._parts() | {"output": self.spec.output}
        for name, node in self.spec.nodes.items():
            parts[f"nodes.{name}.rules"] = node.model_dump(include={"input", "arguments", "over", "branches"})
        return parts

    def call_range(self) -> CallRange:
        own = {THE_END: CallRange()}
        for name, station in self.stations.items():
            spec = station.spec
            once = CallRange() if spec.tool else calls_of(station.action).repeated(1, 1 + spec.retries)
            own[name] = once.repeated(0, spec.max_items) if station.over else once
        return CallRange(self._least({name: each.least for name, each in own.items()}), self._most(own))

    def _least(self, own: dict[str, int]) -> int:
        """No run does less than the cheapest path, or than the nodes that no run can avoid."""
        path, certain = {THE_END: 0}, {THE_END: set[str]()}
        changed = True
        while changed:
            changed = False
            for name, station in reversed(self.stations.items()):
                if ways := [way for way in station.ways if all(target in path for target in way)]:
                    cost = own[name] + min(max(path[target] for target in way) for way in ways)
                    passed = {name} | set.intersection(
                        *[{n for t in way for n in certain[t]} for way in ways]
                    )
                    changed = changed or (cost, passed) != (path.get(name), certain.get(name))
                    path[name], certain[name] = cost, passed
        unavoidable = {name for first in self.first for name in certain.get(first, ())}
        return max(sum(own[name] for name in unavoidable), *(path.get(first, 0) for first in self.first))

    def _most(self, own: dict[str, CallRange]) -> int | None:
        most = {name: each.most for name, each in own.items() if each.most is not None}
        if len(most) < len(own):
            return None
        total, onward = sum(most.values()), {THE_END: 0}
        try:
            order = [*TopologicalSorter({n: s.targets for n, s in self.stations.items()}).static_order()]
        except CycleError:
            ways = [self.first, *(way for station in self.stations.values() for way in station.ways)]
            return self.max_steps * (total if any(len(way) > 1 for way in ways) else max(most.values()))
        for name in order:
            if name != THE_END:
                after = max(sum(onward[target] for target in way) for way in self.stations[name].ways)
                onward[name] = min(total, most[name] + after)
        return min(total, sum(onward[first] for first in self.first))

    def _draw(self, diagram: Diagram, start: Any, end: Any) -> None:
        exits, entries = {}, {THE_END: end}
        for name, station in self.stations.items():
            spec = station.spec
            does = spec.tool or spec.run
            label = f"{name} ({does})" if does not in ("", name) else name
            label += f", for each of {spec.over}" if spec.over else ""
            entries[name] = exits[name] = diagram.node(label, "function" if spec.tool else "box")
            if spec.approval:
                entries[name] = diagram.node("person", "decision")
                diagram.edge(entries[name], exits[name])
        diagram.edge(start, [entries[name] for name in self.first])
        for name, station in self.stations.items():
            labels = [*(branch.when for branch in station.spec.branches), "otherwise"]
            for label, way in zip(labels, station.ways, strict=True):
                chosen = bool(station.conditions)
                diagram.edge(exits[name], [entries[n] for n in way], label if chosen else "", dotted=chosen)


def _value(result: Any) -> Any:
    if isinstance(result, list):
        return [_value(item) for item in result]
    if isinstance(result, Message):
        return result.content if result.parsed is None else result.parsed
    return result


def _since(name: str, trail: list[str]) -> set[str]:
    """The nodes that have run since this one last did."""
    return {*trail[len(trail) - trail[::-1].index(name) :]} if name in trail else {*trail}


def _labelled(state: State, names: Iterable[str]) -> list[str]:
    return [f"[{name}]\n{as_text(state[name])}" for name in names]
