"""Any workflow as nodes and edges, drawn by its own pattern."""

from __future__ import annotations

from typing import Any

from stretto_blueprint import BlueprintRenderer, BlueprintSpec
from stretto_blueprint.outline import Outline
from stretto_patterns import Diagram, MockLLM
from stretto_patterns.diagram import Node, Shape
from stretto_studio.services.definitions.views import GraphEdge, GraphNode, WorkflowGraph


class _Collector(Diagram):
    def __init__(self, spec: BlueprintSpec, workflow: str) -> None:
        super().__init__()
        self.spec, self.declared = spec, spec.workflows[workflow]
        # Its recovery and its review each stand around it under the same name.
        reviewed = (
            self.declared.config.get("human_in_the_loop") and self.declared.pattern != "human_in_the_loop"
        )
        self.prefix = f"{workflow}/" * (1 + bool(self.declared.recovery) + bool(reviewed))
        self.workflow = workflow
        self.stations = iter(self.declared.graph.nodes.items() if self.declared.graph else ())
        self.nodes: list[GraphNode] = []
        self.edges: list[GraphEdge] = []

    def add(self, label: str, kind: str, name: str | None = None, id: str | None = None) -> Node:
        id, path = id or f"{kind}:{len(self.nodes)}", name and self.prefix + name
        self.nodes.append(
            GraphNode.model_validate({"id": id, "label": label, "kind": kind, "name": name, "path": path})
        )
        return Node(id, id)

    def node(self, label: str, shape: Shape = "box") -> Node:
        if shape in ("box", "function") and (station := next(self.stations, None)):
            key, node = station  # a graph draws its nodes in their order
            name = node.tool or node.run or key
            return self.add(label, "tool" if node.tool else self._kind(name), name, key)
        return self.add(
            label, shape if shape in ("decision", "store") else "tool" if shape == "function" else "other"
        )

    def member(self, member: Any) -> Node:
        if not hasattr(member, "_draw") or member.name != self.workflow:
            return self.add(member.name, self._kind(member.name), member.name)
        start, end = self.add("in", "other"), self.add("out", "other")  # the pattern inside its review
        member._draw(self, start, end)
        return Node(start.entry, end.exit)

    def _kind(self, name: str) -> str:
        return "agent" if name in self.spec.agents else "workflow" if name in self.spec.workflows else "other"

    def edge(
        self, sources: Node | list[Node], targets: Node | list[Node], label: str = "", *, dotted: bool = False
    ) -> None:
        self.edges += [
            GraphEdge(source=source.exit, target=target.entry, label=label, conditional=dotted)
            for source in ([sources] if isinstance(sources, Node) else sources)
            for target in ([targets] if isinstance(targets, Node) else targets)
        ]


def draw(spec: BlueprintSpec, workflow: str) -> WorkflowGraph:
    """A workflow inside it is one node."""
    outline, llm, collector = Outline(spec), MockLLM(), _Collector(spec, workflow)
    flow = outline.reviewed(workflow, outline.pattern(workflow, lambda agent: outline.agent(agent, llm)))
    flow._draw(
        collector, collector.add("task", "start", id="START"), collector.add("result", "end", id="END")
    )
    mermaid = BlueprintRenderer().to_mermaid(spec, workflow)
    return WorkflowGraph(nodes=collector.nodes, edges=collector.edges, mermaid=mermaid, issues=[])
