"""Checks beyond a spec's shape: names, cycles, and whether each pattern takes its arguments."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from graphlib import CycleError, TopologicalSorter

from stretto_blueprint.errors import Location, ValidationIssue
from stretto_blueprint.expressions import Expression, Variables
from stretto_blueprint.findings import Findings
from stretto_blueprint.guards import BUILT_IN_GUARDRAILS, build_guard
from stretto_blueprint.outline import Closed
from stretto_blueprint.roles import BUILT_IN, RESERVED_CONFIG, RoleReader, build_pattern, is_ours
from stretto_blueprint.schema import NATIVE, BlueprintSpec, ContractSpec, ProviderBindingSpec
from stretto_blueprint.shapes import check_shape, output_type, split_contract
from stretto_blueprint.simulation import StandInTool
from stretto_patterns import Agent, MockLLM, list_patterns

#: Each level takes a few of the 200 scopes that a run may nest, and of Python's stack.
MAX_NESTING = 20

#: For each workflow, the names under its `agents:` and where they stand.
Uses = dict[str, dict[str, Location]]

#: What a cascade's `accept` and a test case's `expect` can read.
ANSWER: Variables = {"answer": {"type": "string"}}
OUTCOME: Variables = {"input": {}, "output": {"type": "string"}, "parsed": {}, "metadata": {}}

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_KEY = re.compile(r"(?<![\w-])(sk-(?=[\w-]{0,80}\d)[\w-]{20}|AIza[\w-]{35}|AKIA[A-Z0-9]{16}|gh[pos]_\w{36})")


class BlueprintValidator:
    def validate(self, spec: BlueprintSpec) -> list[ValidationIssue]:
        """Every error and warning, in the order of the file."""
        findings = Findings(spec.source)
        findings.unset_variables("warning")
        check_spec(spec, findings)
        return findings.in_order()


def check_spec(spec: BlueprintSpec, findings: Findings) -> Uses:
    _check_runtime(spec, findings)
    _check_providers(spec, findings)
    _check_definitions(spec, findings)
    outputs = _check_agents(spec, findings)
    _check_contracts(spec, findings)
    _check_context(spec, findings)
    _check_tracing(spec, findings)
    uses = _check_workflows(spec, outputs, findings)
    _check_nesting(spec, uses, findings)
    return uses


def _check_runtime(spec: BlueprintSpec, findings: Findings) -> None:
    """Only warnings, since the adapter may be installed where the blueprint runs."""
    if spec.package is None or (name := spec.package.runtime) == NATIVE:
        return
    from stretto_blueprint.adapters.registry import PYAGENT_RUNTIMES, AdapterRegistry

    if name not in (known := AdapterRegistry.names()):
        echo = f"This runtime is pyagent's, so the adapter '{NATIVE}' is used."
        unknown = f"There is no adapter '{name}'. {findings.nearest(name, known)}"
        findings.add(("package", "runtime"), echo if name in PYAGENT_RUNTIMES else unknown, "warning")


def _check_providers(spec: BlueprintSpec, findings: Findings) -> None:
    for name, binding in spec.providers.items():
        _check_provider_name(spec, binding.fallback_ref, ("providers", name, "fallback_ref"), findings)
        if routing := binding.routing:
            at = ("providers", name, "routing")
            for index, model in enumerate(routing.models):
                _check_provider_name(spec, model, (*at, "models", index), findings)
                if any(each.routing for each in chain_of(spec, model)):
                    findings.add((*at, "models", index), "Routing chooses among models, not among routings.")
            if routing.accept:
                Expression(routing.accept, ANSWER, (*at, "accept"), findings)
    backups = {name: [each.fallback_ref] for name, each in spec.providers.items() if each.fallback_ref}
    try:
        TopologicalSorter(backups).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        findings.add(("providers", cycle[0], "fallback_ref"), f"Fallbacks go in a circle: {_route(cycle)}.")


def chain_of(spec: BlueprintSpec, name: str) -> list[ProviderBindingSpec]:
    """A binding and its fallbacks."""
    chain: dict[str, ProviderBindingSpec] = {}
    while name in spec.providers and name not in chain:
        chain[name] = spec.providers[name]
        name = chain[name].fallback_ref
    return list(chain.values())


def _check_provider_name(spec: BlueprintSpec, name: str, at: Location, findings: Findings) -> None:
    if name and name not in spec.providers:
        findings.unknown(at, "provider", name, spec.providers)


def _check_definitions(spec: BlueprintSpec, findings: Findings) -> None:
    for name, guardrail in spec.guardrails.items():
        if guardrail.type:
            build_guard(name, guardrail, findings)


def _check_context(spec: BlueprintSpec, findings: Findings) -> None:
    cuts = spec.context and spec.context.compression
    if cuts and "floor_tokens" in cuts.model_fields_set and cuts.floor_tokens > cuts.threshold_tokens:
        findings.add(("context", "compression", "floor_tokens"), "This cannot be above threshold_tokens.")


def _check_tracing(spec: BlueprintSpec, findings: Findings) -> None:
    tracing = spec.observability and spec.observability.tracing
    if tracing and tracing.exporter == "console" and tracing.endpoint:
        message = "The console exporter has no endpoint. Set 'exporter: otlp' to send traces there."
        findings.add(("observability", "tracing", "endpoint"), message)


def _check_agents(spec: BlueprintSpec, findings: Findings) -> dict[str, type]:
    """Returns the output type of each agent that has one."""
    outputs: dict[str, type] = {}
    guardrails = {**spec.guardrails, **dict.fromkeys(BUILT_IN_GUARDRAILS)}
    for name, agent in spec.agents.items():
        at = ("agents", name)
        _check_provider_name(spec, agent.provider, (*at, "provider"), findings)
        if _KEY.search(agent.prompt):
            findings.add(
                (*at, "prompt"), "This holds what looks like an API key. Keep keys in the environment."
            )
        if agent.output is not None:
            errors = findings.errors
            check_shape(agent.output, (*at, "output"), findings)
            outputs[name] = output_type(agent.output) if findings.errors == errors else dict
        listed: dict[str, int] = {}
        for index, tool in enumerate(agent.tools):
            _check_tool_name(tool, (*at, "tools", index), findings)
            if listed.setdefault(tool, index) != index:
                findings.add((*at, "tools", index), f"The tool '{tool}' is already in this list.")
        _check_defined("tool", agent.tools, spec.tools, at, findings)
        _check_defined("guardrail", agent.guardrails, guardrails, at, findings)
    return outputs


def _check_tool_name(name: str, at: Location, findings: Findings) -> None:
    if not _TOOL_NAME.fullmatch(name):
        findings.add(at, "A tool's name has 1 to 64 letters, digits, _ or -.")


def _check_defined(
    what: str, names: Sequence[str], known: Collection[str], at: Location, findings: Findings
) -> None:
    """Only a warning, since the application may give the definition when it compiles."""
    for index, name in enumerate(names):
        if name not in known:
            findings.add((*at, f"{what}s", index), undefined(what, name, known, findings), "warning")


def undefined(what: str, name: str, known: Collection[str], findings: Findings) -> str:
    nearest = findings.nearest(name, known)
    hint = f" {nearest}" if nearest.startswith("Did") else ""
    return f"The {what} '{name}' has no definition under '{what}s:'.{hint}"


def _check_contracts(spec: BlueprintSpec, findings: Findings) -> None:
    for name, contract in spec.contracts.items():
        at = ("contracts", name)
        if name not in spec.workflows:
            message = f"There is no workflow '{name}'. {findings.nearest(name, spec.workflows)}"
            findings.add(at, message, "warning", at_key=True)
        if contract.sla.latency_p95_ms < 100:
            findings.add((*at, "sla", "latency_p95_ms"), "Few models answer in under 100 ms.", "warning")
        for end, given in (("input", contract.input), ("output", contract.output)):
            schema, most = split_contract(given)
            if most is not None and not (type(most) is int and most > 0):
                findings.add((*at, end, "max_tokens"), "This must be a whole number above 0.")
            if schema:
                check_shape(schema, (*at, end), findings)
        _check_cases(contract, at, findings)


def _check_cases(contract: ContractSpec, at: Location, findings: Findings) -> None:
    if contract.sla.quality_min and not any(case.is_graded for case in contract.cases):
        message = "To measure this, add 'cases' that have 'equals', 'contains' or 'expect'."
        findings.add((*at, "sla", "quality_min"), message, "warning")
    for index, case in enumerate(contract.cases):
        if case.expect:
            Expression(case.expect, OUTCOME, (*at, "cases", index, "expect"), findings)


def _check_workflows(spec: BlueprintSpec, outputs: Mapping[str, type], findings: Findings) -> Uses:
    """Built-in patterns are really built, around stand-ins, so that what validates also compiles."""
    uses: Uses = {name: {} for name in spec.workflows}
    members, llm = {**spec.workflows, **spec.agents}.keys(), MockLLM()
    made: dict[str, Agent | Closed] = {}

    def stand_in(user: str, name: str, at: Location) -> Agent | Closed:
        if name in members:
            uses[user].setdefault(name, at)
        else:
            findings.unknown(at, "agent or workflow", name, members)
        if name not in made:
            is_workflow = name in spec.workflows and name not in spec.agents
            made[name] = Closed(name) if is_workflow else Agent(name, llm, output_type=outputs.get(name))
        return made[name]

    def tool(name: str, at: Location) -> StandInTool:
        _check_tool_name(name, at, findings)
        if name not in spec.tools:
            findings.add(at, undefined("tool", name, spec.tools, findings), "warning")
        return StandInTool(name)

    guardrails = {**spec.guardrails, **dict.fromkeys(BUILT_IN_GUARDRAILS)}
    patterns = [*BUILT_IN, "graph"]
    if not all(is_ours(workflow.pattern) for workflow in spec.workflows.values()):
        patterns += list_patterns()
    for name, workflow in spec.workflows.items():
        at = ("workflows", name)
        _check_defined("guardrail", workflow.guardrails, guardrails, at, findings)
        for key in RESERVED_CONFIG:
            if not isinstance(workflow.config.get(key), bool | None):
                findings.add((*at, "config", key), "This must be true or false.")
        if workflow.graph and workflow.pattern != "graph":
            findings.add((*at, "graph"), "This needs 'pattern: graph'.", at_key=True)
        if workflow.recovery:
            backup = workflow.recovery.fallback_provider
            _check_provider_name(spec, backup, (*at, "recovery", "fallback_provider"), findings)
        if is_ours(workflow.pattern):
            build_pattern(name, workflow, partial(stand_in, name), findings, tool)
            continue
        if workflow.pattern and workflow.pattern not in patterns:
            findings.unknown((*at, "pattern"), "pattern", workflow.pattern, dict.fromkeys(patterns))
        RoleReader(partial(stand_in, name), findings).free(workflow.agents, (*at, "agents"))
    return uses


def _check_nesting(spec: BlueprintSpec, uses: Uses, findings: Findings) -> None:
    inner: Mapping[str, list[str]] = {
        name: [member for member in members if member not in spec.agents] for name, members in uses.items()
    }
    depths: dict[str, int] = {}
    try:
        for name in TopologicalSorter(inner).static_order():
            depths[name] = 1 + max((depths[member] for member in inner[name]), default=0)
            if depths[name] == MAX_NESTING + 1:
                findings.add(("workflows", name), f"Workflows are nested more than {MAX_NESTING} deep.")
    except CycleError as error:
        cycle = error.args[1][::-1]
        findings.add(uses[cycle[0]][cycle[1]], f"A workflow cannot contain itself: {_route(cycle)}.")


def _route(names: list[str]) -> str:
    return " > ".join(names if len(names) <= 12 else [*names[:6], "...", *names[-5:]])
