"""From a spec to agents and patterns. Whatever it declares either holds, or compiling fails."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from stretto_blueprint.errors import Location
from stretto_blueprint.findings import Findings
from stretto_blueprint.guards import BUILT_IN_GUARDRAILS, build_guard
from stretto_blueprint.imports import import_object
from stretto_blueprint.models import ModelLike, Models
from stretto_blueprint.outline import build_agent, surround
from stretto_blueprint.policies import Policies
from stretto_blueprint.roles import build_pattern
from stretto_blueprint.runtime import RuntimeGraph, require_workflow
from stretto_blueprint.schema import BlueprintSpec, GuardrailSpec, ToolSpec
from stretto_blueprint.shapes import split_contract
from stretto_blueprint.simulation import SimulatedModel, StandInTool
from stretto_blueprint.toolkit import with_options
from stretto_blueprint.validation import Uses, check_spec, undefined
from stretto_patterns import Agent, FunctionTool, Pattern
from stretto_protocols import ConfigError, Guard, Price, Tool


def compile_blueprint(
    spec: BlueprintSpec,
    *,
    workflows: Iterable[str] | None = None,
    simulate: bool = False,
    model: ModelLike | None = None,
    base_url: str | None = None,
    price: Price | tuple[float, float] | None = None,
    providers: Mapping[str, ModelLike] | None = None,
    tools: Mapping[str, Any] | None = None,
    guardrails: Mapping[str, Guard] | None = None,
    scope: str | None = None,
) -> RuntimeGraph:
    """Build all workflows, or only `workflows` and what they use. Python that they name is imported.

    `model` replaces every agent's model; `base_url` and `price` apply to every model. `providers`,
    `tools` and `guardrails` give or replace definitions by name. With `simulate`, models and tools
    are stand-ins, and nothing that the blueprint names under `python:` is imported. Blueprints with
    different `scope`s share no daily budget, stored session or kept tool, whatever their names.
    """
    findings = Findings(spec.source)
    uses = check_spec(spec, findings)
    findings.unset_variables("warning" if simulate else "error")
    for name in () if simulate else spec.contracts:
        if name not in spec.workflows:  # its cap and checks would hold nowhere
            findings.unknown(("contracts", name), "workflow", name, spec.workflows)
    findings.raise_errors()
    names = [require_workflow(name, spec.workflows) for name in workflows or spec.workflows]
    for name in providers or ():
        if name not in spec.providers:
            findings.unknown(("providers",), "provider", name, spec.providers)
    options = {key: value for key, value in (("base_url", base_url), ("price", price)) if value is not None}
    models = Models(spec, findings, model, os.environ.get("STRETTO_MODEL") or None, providers or {}, options)
    policies = Policies(spec, findings, simulate, scope)
    compiler = _Compiler(spec, findings, uses, models, policies, simulate, tools or {}, guardrails or {})
    for name in names:
        compiler.workflow(name)
    for name in spec.agents if workflows is None else ():
        compiler.agent(name)
    if findings.errors:
        policies.toolsets.close()
    findings.raise_errors()
    policies.start_tracing()
    findings.raise_errors()
    return RuntimeGraph(
        spec,
        {name: flow for (name, backup), flow in compiler.flows.items() if flow and not backup},
        {name: agent for (name, backup), agent in compiler.agents.items() if not backup},
        policies,
        [issue for issue in findings.issues if issue.severity == "info"],
    )


@dataclass
class _Compiler:
    """Builds each part once. `backup` names the binding that replaces all models in a recovery's last try."""

    spec: BlueprintSpec
    findings: Findings
    uses: Uses
    models: Models
    policies: Policies
    simulate: bool
    given_tools: Mapping[str, Any]
    given_guards: Mapping[str, Guard]
    flows: dict[tuple[str, str], Pattern | None] = field(default_factory=dict)
    agents: dict[tuple[str, str], Agent] = field(default_factory=dict)
    _tools: dict[str, Tool | None] = field(default_factory=dict)
    _guards: dict[str, Guard | None] = field(default_factory=dict)
    #: The workflows that have `cost_cap` on them or on anything inside.
    _capped: set[str] = field(default_factory=set)

    @cached_property
    def _promised(self) -> dict[str, Any]:
        shapes = {name: split_contract(contract.output)[0] for name, contract in self.spec.contracts.items()}
        return {name: shape for name, shape in shapes.items() if shape}

    def workflow(self, name: str, backup: str = "") -> Pattern | None:
        if (name, backup) not in self.flows:
            spec = self.spec.workflows[name]
            flow = self._pattern(name, backup)
            if flow:
                flow = surround(name, spec, flow, self._fallback(name, backup))
            guards = self._guards_named(spec.guardrails, ("workflows", name))
            if "cost_cap" in spec.guardrails or any(map(self._is_capped, self.uses[name])):
                self._capped.add(name)
            if flow:
                capped = name in self._capped and "cost_cap" not in {
                    *self.given_guards,
                    *self.spec.guardrails,
                }
                self.policies.apply(name, flow, guards, capped)
            self.flows[name, backup] = flow
        return self.flows[name, backup]

    def agent(self, name: str, backup: str = "") -> Agent:
        if (name, backup) not in self.agents:
            spec, at = self.spec.agents[name], ("agents", name)
            llm = None if self.simulate else self.models.for_agent(name, backup or spec.provider)
            tools: list[Tool | None] = []
            for index, tool in enumerate(spec.tools):
                if self._is_toolset(tool):
                    tools += self.policies.toolsets.tools(tool, llm)
                else:
                    tools.append(self._tool(tool, (*at, "tools", index)))
            self.agents[name, backup] = build_agent(
                name,
                spec,
                llm or SimulatedModel(name, self._promised),  # without `simulate`, an error stops the build
                tools=self.policies.toolsets.distinct([tool for tool in tools if tool], (*at, "tools")),
                guardrails=self._guards_named(spec.guardrails, at),
            )
        return self.agents[name, backup]

    def _pattern(self, name: str, backup: str) -> Pattern | None:
        def resolve(member: str, at: Location) -> Agent | Pattern | None:
            return self.agent(member, backup) if member in self.spec.agents else self.workflow(member, backup)

        # Built first, so that a fault in one member does not hide those in the next.
        if None in [resolve(member, at) for member, at in self.uses[name].items()]:
            return None
        return build_pattern(name, self.spec.workflows[name], resolve, self.findings, self._tool)

    def _fallback(self, name: str, backup: str) -> Pattern | None:
        recovery = self.spec.workflows[name].recovery
        if recovery and recovery.fallback_provider and not backup and self.models.override is None:
            return self._pattern(name, recovery.fallback_provider)
        return None

    def _is_capped(self, member: str) -> bool:
        agent = self.spec.agents.get(member)
        return "cost_cap" in agent.guardrails if agent else member in self._capped

    def _is_toolset(self, name: str) -> bool:
        is_declared = name in self.spec.tools and self.spec.tools[name].toolkit_kind is not None
        return is_declared and not self.simulate and name not in self.given_tools

    def _tool(self, name: str, at: Location) -> Tool | None:
        if self._is_toolset(name):
            return self.policies.toolsets.only_tool(name, at)
        if name not in self._tools:
            self._tools[name] = None
            spec, given = self.spec.tools.get(name, ToolSpec()), self.given_tools.get(name)
            if self.simulate:
                self.findings.add(at, f"The tool '{name}' is a stand-in that does nothing.", "info")
                given = StandInTool(name, spec)
            if given is None and not spec.python:
                known = {*self.spec.tools, *self.given_tools} - {name}
                message = undefined("tool", name, known, self.findings)
                self.findings.add(at, f"{message} Add one, such as {name}: {{python: tools.py:{name}}}")
                return None
            with self.findings.blaming(("tools", name) if name in self.spec.tools else at):
                function = import_object(spec.python, self.spec.source.folder) if given is None else given
                self._tools[name] = _as_declared(name, function, spec)
        return self._tools[name]

    def _guards_named(self, names: Sequence[str], at: Location) -> list[Guard]:
        for index, name in enumerate(names):
            if name not in self._guards:
                self._guards[name] = self._guard(name, (*at, "guardrails", index))
        return [guard for name in names if (guard := self._guards[name]) is not None]

    def _guard(self, name: str, at: Location) -> Guard | None:
        if name in self.given_guards:
            return self.given_guards[name]
        spec = self.spec.guardrails.get(name) or (GuardrailSpec(type="pii") if name == "pii_redact" else None)
        if spec and not (spec.python and self.simulate):
            return build_guard(name, spec, self.findings)
        if spec is None and name == "cost_cap":
            return None  # a budget, which `Policies` sets
        if self.simulate:
            self.findings.add(at, f"The guardrail '{name}' is a stand-in that passes everything.", "info")
        else:
            known = [*self.spec.guardrails, *self.given_guards, *BUILT_IN_GUARDRAILS]
            self.findings.add(at, undefined("guardrail", name, known, self.findings))
        return None


def _as_declared(name: str, function: Any, spec: ToolSpec) -> Tool:
    """The tool under the blueprint's name and options."""
    if isinstance(function, list | tuple):
        raise ConfigError(
            "This is a list, and 'python' names one tool. Give each its own entry. "
            "For long-term memory, write memory: {} in place of 'python'."
        )
    if not (isinstance(function, Tool) or callable(function)):
        raise ConfigError(f"A tool is a function, not {function!r:.80}.")
    tool: Tool = copy(function) if isinstance(function, Tool) else FunctionTool(function, name=name)
    tool.spec = replace(tool.spec, name=name, description=spec.description or tool.spec.description)
    return with_options(tool, spec)
