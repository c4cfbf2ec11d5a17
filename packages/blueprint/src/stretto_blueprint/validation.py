"""Checks beyond a spec's shape: names, cycles, and whether each pattern takes its arguments."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from graphlib import CycleError, TopologicalSorter

from stretto_blueprint.errors import Location, ValidationIssue
from stretto_blueprint.findings import Findings
from stretto_blueprint.guards import BUILT_IN_GUARDRAILS, build_guard
from stretto_blueprint.roles import BUILT_IN, RoleReader, build_pattern
from stretto_blueprint.schema import BlueprintSpec
from stretto_blueprint.shapes import check_shape, split_contract
from stretto_patterns import Agent, MockLLM, list_patterns

#: Each level takes a few of the 200 scopes that a run may nest, and of Python's stack.
MAX_NESTING = 20

#: For each workflow, the names under its `agents:` and where they stand.
Uses = dict[str, dict[str, Location]]

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_KEY = re.compile(r"(?<![\w-])(sk-(?=[\w-]{0,80}\d)[\w-]{20}|AIza[\w-]{35}|AKIA[A-Z0-9]{16}|gh[pos]_\w{36})")


class BlueprintValidator:
    def validate(self, spec: BlueprintSpec) -> list[ValidationIssue]:
        """Every error and warning, in the order of the file."""
        findings = Findings(spec.source)
        check_spec(spec, findings)
        return sorted(findings.issues, key=lambda issue: (issue.line, issue.column))


def check_spec(spec: BlueprintSpec, findings: Findings) -> Uses:
    _check_providers(spec, findings)
    _check_definitions(spec, findings)
    _check_agents(spec, findings)
    _check_contracts(spec, findings)
    uses = _check_workflows(spec, findings)
    _check_nesting(spec, uses, findings)
    return uses


def _check_providers(spec: BlueprintSpec, findings: Findings) -> None:
    for name, binding in spec.providers.items():
        _check_provider_name(spec, binding.fallback_ref, ("providers", name, "fallback_ref"), findings)
    backups = {name: [each.fallback_ref] for name, each in spec.providers.items() if each.fallback_ref}
    try:
        TopologicalSorter(backups).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        findings.add(
            ("providers", cycle[0], "fallback_ref"), f"Fallbacks go in a circle: {' > '.join(cycle)}."
        )


def _check_provider_name(spec: BlueprintSpec, name: str, at: Location, findings: Findings) -> None:
    if name and name not in spec.providers:
        findings.unknown(at, "provider", name, spec.providers)


def _check_definitions(spec: BlueprintSpec, findings: Findings) -> None:
    for name, guardrail in spec.guardrails.items():
        if guardrail.type:
            build_guard(name, guardrail, findings)


def _check_agents(spec: BlueprintSpec, findings: Findings) -> None:
    for name, agent in spec.agents.items():
        at = ("agents", name)
        _check_provider_name(spec, agent.provider, (*at, "provider"), findings)
        if _KEY.search(agent.prompt):
            findings.add(
                (*at, "prompt"), "This holds what looks like an API key. Keep keys in the environment."
            )
        if agent.output is not None:
            check_shape(agent.output, (*at, "output"), findings)
        for index, tool in enumerate(agent.tools):
            if not _TOOL_NAME.fullmatch(tool):
                findings.add((*at, "tools", index), "A tool's name has 1 to 64 letters, digits, _ or -.")
        _check_defined("tool", agent.tools, spec.tools, at, findings)
        _check_defined("guardrail", agent.guardrails, [*spec.guardrails, *BUILT_IN_GUARDRAILS], at, findings)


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


def _check_workflows(spec: BlueprintSpec, findings: Findings) -> Uses:
    """Built-in patterns are really built, around stand-ins, so that what validates also compiles."""
    uses: Uses = {name: {} for name in spec.workflows}
    members, llm = {**spec.workflows, **spec.agents}.keys(), MockLLM()

    def stand_in(user: str, name: str, at: Location) -> Agent:
        if name in members:
            uses[user].setdefault(name, at)
        else:
            findings.unknown(at, "agent or workflow", name, members)
        is_typed = name in spec.agents and spec.agents[name].output is not None
        return Agent(name, llm, output_type=dict if is_typed else None)

    patterns: Collection[str] = BUILT_IN
    if any(workflow.pattern not in BUILT_IN for workflow in spec.workflows.values()):
        patterns = [*BUILT_IN, *list_patterns()]
    for name, workflow in spec.workflows.items():
        at = ("workflows", name)
        _check_defined(
            "guardrail", workflow.guardrails, [*spec.guardrails, *BUILT_IN_GUARDRAILS], at, findings
        )
        if workflow.recovery:
            backup = workflow.recovery.fallback_provider
            _check_provider_name(spec, backup, (*at, "recovery", "fallback_provider"), findings)
        if workflow.pattern in BUILT_IN:
            build_pattern(name, workflow, partial(stand_in, name), findings)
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
        findings.add(uses[cycle[0]][cycle[1]], f"A workflow cannot contain itself: {' > '.join(cycle)}.")
