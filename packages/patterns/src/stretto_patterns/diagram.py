"""Mermaid flowcharts of patterns."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import count, pairwise
from typing import Any, Literal, NamedTuple

from stretto_patterns.members import FunctionMember

Shape = Literal["box", "function", "decision", "store", "terminal"]

_BRACKETS = {
    "box": ("[", "]"),
    "function": ("[[", "]]"),
    "decision": ("{", "}"),
    "store": ("[(", ")]"),
    "terminal": ("([", "])"),
}
# Mermaid reads HTML and Markdown inside quotes, and takes any line with "direction LR" for a statement.
_UNSAFE = re.compile(r"[^\w ,.?=-]|(?<![^\W_])[_-]|(?<![^\W\d])\.(?!\d)|(?<=direction) ")


def escape(text: str) -> str:
    """Text for use between the quotes of a label, where it stays text."""
    return _UNSAFE.sub(lambda match: f"#{ord(match[0])};", " ".join(text.split())) or " "


class Node(NamedTuple):
    """Where edges arrive and leave. The two differ for a nested pattern."""

    entry: str
    exit: str


class Diagram:
    """Collects nodes and edges. Ids are generated, so names appear only in escaped labels."""

    def __init__(self) -> None:
        self._nodes: list[str] = []
        self._edges: list[str] = []
        self._ids = count()
        self._open: list[Any] = []

    def node(self, label: str, shape: Shape = "box") -> Node:
        name, (left, right) = f"n{next(self._ids)}", _BRACKETS[shape]
        self._write(f'{name}{left}"{escape(label)}"{right}')
        return Node(name, name)

    def member(self, member: Any) -> Node:
        """An agent or a function as a node; a pattern as a frame with its own shape inside."""
        if not hasattr(member, "_draw") or any(member is outer for outer in self._open):
            return self.node(member.name, "function" if isinstance(member, FunctionMember) else "box")
        self._write(f'subgraph n{next(self._ids)}["{escape(member.name)}"]')
        self._open.append(member)
        node = self._between(member, "in", "out")
        self._open.pop()
        self._write("end")
        return node

    def members(self, members: Iterable[Any]) -> list[Node]:
        return [self.member(member) for member in members]

    def edge(
        self,
        sources: Node | list[Node],
        targets: Node | list[Node],
        label: str = "",
        *,
        dotted: bool = False,
    ) -> None:
        """An edge from each source to each target. A dotted one is taken only sometimes."""
        arrow = ("-.->" if dotted else "-->") + (f'|"{escape(label)}"|' if label else "")
        for source in _listed(sources):
            self._edges += [f"    {source.exit} {arrow} {target.entry}" for target in _listed(targets)]

    def chain(self, *stages: Node | list[Node]) -> None:
        for sources, targets in pairwise(stages):
            self.edge(sources, targets)

    def render(self, pattern: Any) -> str:
        self._between(pattern, "task", "result")
        return self.text()

    def text(self) -> str:
        """All that has been drawn so far."""
        return "\n".join(["flowchart LR", *self._nodes, *self._edges])

    def _between(self, pattern: Any, first: str, last: str) -> Node:
        start, end = self.node(first, "terminal"), self.node(last, "terminal")
        pattern._draw(self, start, end)
        return Node(start.entry, end.exit)

    def _write(self, line: str) -> None:
        self._nodes.append("    " * (len(self._open) + 1) + line)


def _listed(nodes: Node | list[Node]) -> Sequence[Node]:
    return [nodes] if isinstance(nodes, Node) else nodes
