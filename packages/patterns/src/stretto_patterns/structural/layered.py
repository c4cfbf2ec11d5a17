"""Groups in a row."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from stretto_patterns.call_counts import CallRange, calls_of
from stretto_patterns.context import Context, Result, listed
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.members import (
    MemberLike,
    as_members,
)
from stretto_patterns.options import at_least, list_of
from stretto_patterns.pattern import Pattern
from stretto_protocols import (
    DEFAULT_CONCURRENCY,
)


@dataclass
class Layer:
    name: str
    agents: Sequence[MemberLike]

    def __post_init__(self) -> None:
        self.agents = as_members(self.agents, f"The agents of the layer '{self.name}'")


class Layered(Pattern):
    """The agents of a layer run at once, on the answers of the layer before. The last layer answers."""

    pattern_type = "layered"
    SHAPE = ("layer_sizes",)
    PROMPTS: ClassVar[Mapping[str, str]] = {
        "layer": "Task:\n{task}\n\nResults of the layer '{layer}':\n\n{answers}\n\nBuild on them.",
    }

    def __init__(
        self,
        layers: Iterable[Layer],
        *,
        max_concurrency: int = DEFAULT_CONCURRENCY,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        self.layers = list_of(Layer, layers=layers)
        self.layer_sizes = [(layer.name, len(layer.agents)) for layer in self.layers]
        self.max_concurrency = at_least(1, max_concurrency=max_concurrency)

    async def _execute(self, ctx: Context) -> Result:
        request = ctx.input
        for number, layer in enumerate(self.layers, 1):
            replies = await ctx.call_all([(agent, request) for agent in layer.agents], self.max_concurrency)
            if number < len(self.layers):
                prompt = self._prompt("layer", task=ctx.task, layer=layer.name, answers=ctx.labelled(replies))
                request = ctx.with_text(prompt)
        return ctx.result(
            replies[0] if len(replies) == 1 else listed(replies),
            layer_count=len(self.layers),
            layer_names=[layer.name for layer in self.layers],
            agents_per_layer=[len(layer.agents) for layer in self.layers],
        )

    def call_range(self) -> CallRange:
        return calls_of(*self.members())

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        diagram.chain(start, *[diagram.members(layer.agents) for layer in self.layers], end)
