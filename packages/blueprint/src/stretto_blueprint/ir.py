"""What an adapter compiles: a checked blueprint, with each workflow's members worked out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from stretto_blueprint.findings import Findings
from stretto_blueprint.schema import AgentSpec, BlueprintSpec
from stretto_blueprint.validation import check_spec


@dataclass(frozen=True)
class WorkflowIR:
    name: str
    pattern: str
    #: The workflow's `agents:`, as written.
    roles: Mapping[str, Any]
    config: Mapping[str, Any]
    #: The agents and workflows that it names, each once.
    members: tuple[str, ...]


@dataclass(frozen=True)
class BlueprintIR:
    """It belongs to no engine, and making it imports nothing that the blueprint names."""

    name: str
    version: str
    agents: Mapping[str, AgentSpec]
    workflows: Mapping[str, WorkflowIR]
    #: The whole file, for providers, tools and the sections that govern a run.
    spec: BlueprintSpec = field(repr=False)

    @classmethod
    def from_spec(cls, spec: BlueprintSpec) -> BlueprintIR:
        findings = Findings(spec.source)
        uses = check_spec(spec, findings)
        findings.raise_errors()
        workflows = {
            name: WorkflowIR(name, each.pattern, each.agents, each.config, tuple(uses[name]))
            for name, each in spec.workflows.items()
        }
        return cls(spec.metadata.name, spec.metadata.version, spec.agents, workflows, spec)

    def reach(self, workflow: str) -> set[tuple[str, str]]:
        """The entries that a run of the workflow uses, as `(section, name)`."""
        reached: set[tuple[str, str]] = set()
        waiting = [("workflows", workflow)]
        while waiting:
            if (entry := waiting.pop()) not in reached:
                reached.add(entry)
                waiting += self._named_by(*entry)
        return reached

    def _named_by(self, section: str, name: str) -> Iterator[tuple[str, str]]:
        if section == "workflows":
            yield "contracts", name
            for member in self.workflows[name].members:
                yield "agents" if member in self.agents else "workflows", member
            if graph := self.spec.workflows[name].graph:
                yield from (("tools", node.tool) for node in graph.nodes.values() if node.tool)
        elif section == "agents":
            yield from (("tools", tool) for tool in self.agents[name].tools)
            if self.agents[name].provider:
                yield "providers", self.agents[name].provider
        elif section == "providers":
            binding = self.spec.providers[name]
            others = [binding.fallback_ref, *(binding.routing.models if binding.routing else ())]
            yield from (("providers", other) for other in others if other)
