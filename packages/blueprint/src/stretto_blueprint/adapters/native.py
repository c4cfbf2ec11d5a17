"""Stretto's own engine, which honours everything or refuses to compile."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any

from stretto_blueprint.adapters.base import AdapterResult, Capability, CompiledArtifact, RuntimeAdapter
from stretto_blueprint.compiler import compile_blueprint
from stretto_blueprint.ir import BlueprintIR
from stretto_blueprint.roles import BUILT_IN
from stretto_patterns import list_patterns
from stretto_protocols import StreamChunk


class StrettoAdapter(RuntimeAdapter):
    """Its handle is the `RuntimeGraph`."""

    name = "stretto"
    capabilities = Capability.STREAMING | Capability.NATIVE_TOOL_CALLING | Capability.PARTIAL_WORKFLOW_RUN

    def compile(self, ir: BlueprintIR) -> CompiledArtifact:
        graph = compile_blueprint(ir.spec, **self.options)
        intent = {name: ir.workflows[name].pattern for name in graph.workflows}
        return CompiledArtifact(graph, (), intent, ir, graph.close)

    async def run(self, compiled: CompiledArtifact, workflow: str, input_: Any) -> AdapterResult:
        return AdapterResult.of(await compiled.handle.run(workflow, input_))

    def stream(self, compiled: CompiledArtifact, workflow: str, input_: Any) -> AsyncIterator[StreamChunk]:
        chunks: AsyncIterator[StreamChunk] = compiled.handle.stream(workflow, input_)
        return chunks

    def supported_patterns(self) -> list[str]:
        return sorted({*BUILT_IN, "graph", *list_patterns()})
