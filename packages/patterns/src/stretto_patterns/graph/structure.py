"""Declaring a graph: its nodes and edges, and what can be told from them without a run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType, SimpleNamespace
from typing import TYPE_CHECKING, Any, Self

from stretto_patterns.call_counts import UNKNOWN, CallRange, calls_of
from stretto_patterns.diagram import Diagram
from stretto_patterns.diagram import Node as Shape
from stretto_patterns.graph.commands import END, START, Command
from stretto_patterns.graph.handoffs import check_can_hand_off
from stretto_patterns.graph.nodes import Errors, Node, Port, kind_of, named_targets
from stretto_patterns.graph.plan import ConditionalEdge, Edge, Plan
from stretto_patterns.graph.state import StateSchema
from stretto_patterns.pattern import Pattern
from stretto_patterns.tool_calls import Toolbox
from stretto_protocols import DEFAULT_CONCURRENCY, ConfigError

_OUR_WAY = {
    "compile": "A graph runs as it is; validate() checks it ahead of a run.",
    "ainvoke": "Use await invoke(state).",
    "astream": "Use stream(state).",
    "add_conditional_edges": "Use add_conditional_edge(source, fn, targets).",
    "set_entry_point": "Use add_edge(START, node).",
    "set_finish_point": "Use add_edge(node, END).",
    "get_state": "Use (await snapshots(run_id))[-1].",
    "get_state_history": "Use await snapshots(run_id).",
    "update_state": "Answer an interrupt with Approve({...}), or use fork(run_id, at, result={...}).",
}


class Structure(Pattern):
    pattern_type = "graph"
    max_concurrency = DEFAULT_CONCURRENCY

    def __init__(self, state: Any, name: str | None, input: str | None, output: str | None) -> None:
        super().__init__(name=name)
        self.state_type = state
        self._schema = schema = StateSchema(state)
        for key in filter(None, (input, output)):
            schema.field(key, "The graph's input or output")
        self.input, self.output = input or schema.text_keys[0], output or schema.text_keys[1]
        self._nodes: dict[str, Node] = {}
        self._edges: list[Edge | ConditionalEdge] = []
        self._toolboxes: dict[str, Toolbox] = {}
        self._interrupts: dict[tuple[str, str], tuple[str, ...]] = {}
        self._frames: dict[str, SimpleNamespace] = {}
        self._plan: Plan | None = None

    @property
    def nodes(self) -> Mapping[str, Node]:
        return MappingProxyType(self._nodes)

    @property
    def edges(self) -> Sequence[Edge | ConditionalEdge]:
        return tuple(self._edges)

    @property
    def interrupts(self) -> Sequence[tuple[str, str]]:
        """Pairs of `before` or `after`, and a node."""
        return tuple(self._interrupts)

    def add_node(
        self,
        name: Any,
        action: Any = None,
        *,
        input: Port = None,
        output: Port = None,
        over: str | None = None,
        handoffs: Iterable[str] = (),
        retries: int = 0,
        retry_delay: float = 0.5,
        retry_on: Errors | None = None,
        timeout: float | None = None,
    ) -> Self:
        """Add a function, an agent, a pattern, a graph, a tool, or a list of tools to answer tool calls.

        A function gets the state and returns the keys to change. `input` is a key to pass in place of
        the state, and `output` the key for the result; either may be a pure function. With `over`, the
        node runs for each item of that list, and `output` gets the results in order. `handoffs` are the
        nodes that it may pass control to. A failure is tried `retries` more times, with a delay that
        doubles; `timeout` is in seconds, for one try. Given alone, an action lends the node its name.
        """
        if action is None and not isinstance(name, str):
            action, name = name, getattr(name, "name", None) or getattr(name, "__name__", None)
        if not isinstance(name, str) or name in ("", START, END, "<lambda>"):
            raise ConfigError(
                f"A node needs a name of its own, as in add_node('draft', fn), not {name!r:.80}."
            )
        if name in self._nodes:
            raise ConfigError(f"The graph already has a node '{name}'.")
        kind = "graph" if isinstance(action, Structure) else kind_of(action)
        targets = _names(handoffs) or (tuple(named_targets(action, Command)) if kind == "function" else ())
        node = Node(name, action, kind, input, output, over, targets, retries, retry_delay, retry_on, timeout)
        if targets and (kind != "function" or over is not None):
            check_can_hand_off(name, action if over is None else None)
        node = self._with_ports(node)
        if kind == "tool":
            self._toolboxes[name] = Toolbox([action], "raise")
        elif kind == "tools":
            self._toolboxes[name] = Toolbox(action, max_concurrency=self.max_concurrency)
        self._nodes[name] = node
        return self._changed()

    def _with_ports(self, node: Node) -> Node:
        """The node with its keys checked, and the graph's own in place of those that were left out."""
        schema, name = self._schema, node.name
        for key in (node.input, node.output, node.over):
            if key is not None and not callable(key):
                schema.field(key, f"The node '{name}'")
        if node.over is not None:
            gathers = callable(node.output) or (node.output and schema.fields[node.output].is_list)
            if not gathers or isinstance(node.input, str):
                raise ConfigError(
                    f"'{name}' maps over '{node.over}', so each item is its input, and it needs output= "
                    "with a key that holds a list."
                )
            return node
        if node.kind == "graph" and node.input is node.output is None:
            if schema.fields.keys().isdisjoint(node.action._schema.fields):
                raise ConfigError(
                    f"The subgraph '{name}' shares no key with its parent. Give it input= and output=."
                )
        elif node.kind == "tool" and node.output is None:
            raise ConfigError(f"Say which key gets the tool's result: add_node('{name}', tool, output=...).")
        elif node.kind in ("agent", "tools"):
            node = replace(node, input=node.input or self.input, output=node.output or self.output)
            if node.input is None or node.output is None:
                raise ConfigError(
                    f"Say which keys '{name}' reads and writes, with input= and output= in add_node. "
                    "A state with a `messages` key needs neither."
                )
            if isinstance(node.output, str):
                schema.hold_messages(node.output)
        return node

    def add_edge(self, source: str | Sequence[str], target: str) -> Self:
        """Run `target` after `source`. With several sources, only if all of them ran."""
        if not isinstance(target, str) or not _names(source):
            raise ConfigError(
                f"An edge leads from names to one name, not from {source!r:.80} to {target!r:.80}."
            )
        self._edges.append(Edge(_names(source), target))
        return self._changed()

    def add_conditional_edge(
        self, source: str, fn: Callable[[Any], Any], targets: Iterable[str] | Mapping[Any, str] | None = None
    ) -> Self:
        """After `source`, go where the pure function `fn(state)` says: a name, `END`, a `Send`, or a list.

        `targets` lists the nodes that it may choose, or maps its results to them. A return annotation
        of `Literal[...]` does the same.
        """
        if not isinstance(source, str) or not callable(fn):
            raise ConfigError(
                f"A conditional edge takes a node's name and a function of the state, not {fn!r:.80}."
            )
        if not isinstance(targets, Mapping):
            targets = {name: name for name in _names(named_targets(fn) if targets is None else targets)}
        self._edges.append(ConditionalEdge(source, fn, dict(targets) or None))
        return self._changed()

    def interrupt_before(self, *nodes: str, show: Iterable[str] | None = None) -> Self:
        """Wait for a person before these nodes. The question holds the keys in `show`, or all."""
        return self._interrupt("before", nodes, show)

    def interrupt_after(self, *nodes: str, show: Iterable[str] | None = None) -> Self:
        """Wait for a person after these nodes, before their edges are followed."""
        return self._interrupt("after", nodes, show)

    def _interrupt(self, when: str, nodes: Sequence[str], show: Iterable[str] | None) -> Self:
        keys = _names(self._schema.fields if show is None else show)
        for key in keys:
            self._schema.field(key, "show=")
        self._interrupts.update({(when, name): keys for name in _names(nodes)})
        return self._changed()

    def validate(self) -> Self:
        """Raise `ConfigError` for an unknown or unreachable node, or one with no way out. A run does too."""
        self._planned()
        return self

    def _changed(self) -> Self:
        self._plan, self._nested_journal = None, (-1, None)
        return self

    def _planned(self) -> Plan:
        if self._plan is None:
            plan = Plan(self._nodes, self._edges)
            for _, name in self._interrupts:
                if name not in self._nodes:
                    raise ConfigError(f"An interrupt is set at {plan.unknown(name)}")
            self._plan = plan  # before the subgraphs, since a graph may hold itself
            try:
                for member in self.members():
                    if isinstance(member, Structure):
                        member.validate()
            except ConfigError:
                self._plan = None
                raise
        return self._plan

    def members(self) -> Sequence[Any]:
        actions = [node.action for node in self._nodes.values() if node.kind in ("agent", "graph")]
        return [*actions, *(member for box in self._toolboxes.values() for member in box.members())]

    def _parts(self) -> dict[str, Any]:
        parts: dict[str, Any] = {"pattern": self.pattern_type, "nodes": list(self._nodes)}
        parts["state"] = {key: field.reducer is not None for key, field in self._schema.fields.items()}
        parts["keys"], parts["interrupts"] = [self.input, self.output], sorted(self._interrupts)
        parts["edges"] = [
            [edge.sources, edge.target]
            if isinstance(edge, Edge)
            else [edge.source, [*(edge.targets or {}).values()]]
            for edge in self._edges
        ]
        for name, node in self._nodes.items():
            ports = [port if isinstance(port, str) else None for port in (node.input, node.output, node.over)]
            parts[f"nodes.{name}"] = [node.kind, ports, node.handoffs]
        for name, box in self._toolboxes.items():
            parts.update({f"nodes.{name}.{part}": value for part, value in box.parts().items()})
        return parts

    def call_range(self) -> CallRange:
        plan = self._planned()
        if any(node.action is self for node in self._nodes.values()):
            return UNKNOWN
        calls = {
            name: calls_of(node.action) if node.kind in ("agent", "graph") else CallRange()
            for name, node in self._nodes.items()
        }
        calls.update({name: UNKNOWN for name, box in self._toolboxes.items() if box.members()})
        certain = sum((calls[name] for name in plan.certain() if self._nodes[name].over is None), CallRange())
        everything = sum(calls.values(), CallRange())
        # A conditional edge may loop, or send a node any number of inputs.
        varies = any(plan.choices.values()) or any(
            n.handoffs or n.over or n.retries for n in self._nodes.values()
        )
        return CallRange(certain.least, None if varies and everything.most != 0 else everything.most)

    def _draw(self, diagram: Diagram, start: Shape, end: Shape) -> None:
        plan, shapes = self._planned(), {START: start, END: end}
        for name, node in self._nodes.items():
            label = name if node.over is None else f"{name}, for each of {node.over}"
            if isinstance(node.action, Pattern):
                # A frame under the node's name. It is kept, since a diagram tells recursion by identity.
                frame = SimpleNamespace(name=label, _draw=node.action._draw)
                shape = diagram.member(self._frames.setdefault(name, frame))
            else:
                shape = diagram.node(label, "box" if node.kind == "agent" else "function")
            if ("before", name) in self._interrupts:
                diagram.edge(pause := diagram.node("person", "decision"), shape)
                shape = Shape(pause.entry, shape.exit)
            if ("after", name) in self._interrupts:
                diagram.edge(shape, pause := diagram.node("person", "decision"))
                shape = Shape(shape.entry, pause.exit)
            shapes[name] = shape
        for edge in self._edges:
            if isinstance(edge, Edge):
                label = "all" if len(edge.sources) > 1 else ""
                diagram.edge([shapes[source] for source in edge.sources], shapes[edge.target], label)
                continue
            anywhere = {name: name for name in shapes if name != START}
            for answer, target in (edge.targets or anywhere).items():
                diagram.edge(
                    shapes[edge.source], shapes[target], "" if answer == target else str(answer), dotted=True
                )
        for name, node in self._nodes.items():
            diagram.edge(shapes[name], [shapes[target] for target in node.handoffs], "hand-off", dotted=True)
            if node.handoffs and END not in node.handoffs and len(plan.after[name]) == len(node.handoffs):
                diagram.edge(shapes[name], end, dotted=True)

    def __repr__(self) -> str:
        return f"Graph({self.state_type.__name__}: {', '.join(self._nodes)})"

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise AttributeError(
                f"A Graph has no '{name}'. {_OUR_WAY.get(name, '')}".strip(), name=name, obj=self
            )


def _names(given: Any) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise ConfigError(f"Expected names, each as text, not {given!r:.80}.")
    return tuple(dict.fromkeys(names))
