"""Workflows built around stand-ins, to check, draw, count and compare them without importing anything."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import stretto_patterns
from stretto_blueprint.errors import Location
from stretto_blueprint.findings import Findings
from stretto_blueprint.roles import RoleReader, build_pattern, is_ours
from stretto_blueprint.schema import AgentSpec, BlueprintSpec, ToolSpec, WorkflowSpec
from stretto_blueprint.shapes import output_type
from stretto_blueprint.simulation import StandInTool
from stretto_patterns import Agent, CallRange, Pattern
from stretto_protocols import ConfigError, Provider

_UNKNOWN = CallRange(0, None)


class Closed:
    """A workflow seen from outside, so that one that is used many times is still looked into once."""

    def __init__(self, name: str, calls: CallRange = _UNKNOWN) -> None:
        self.name, self.calls = name, calls

    def call_range(self) -> CallRange:
        return self.calls

    def run(self, input: Any) -> NoReturn:
        raise ConfigError(f"This is only an outline of '{self.name}'. Compile the blueprint to run it.")

    stream = run


class Foreign(Pattern):
    """A third-party pattern, whose class only compiling may import."""

    SHAPE = ("config",)

    def __init__(self, name: str, workflow: WorkflowSpec, members: Any) -> None:
        super().__init__(name=name)
        self.pattern_type, self.config, self.roles = workflow.pattern, workflow.config, members


def build_agent(name: str, spec: AgentSpec, llm: Provider, **parts: Any) -> Agent:
    keywords = spec.settings.model_dump(exclude_none=True) if spec.settings else {}
    if spec.max_turns:
        keywords["max_turns"] = spec.max_turns
    answer = None if spec.output is None else output_type(spec.output)
    return Agent(name, llm, spec.prompt, spec.description, output_type=answer, **parts, **keywords)


def surround(name: str, spec: WorkflowSpec, flow: Pattern, fallback: Pattern | None) -> Pattern:
    """The pattern inside its recovery, and that inside its review."""
    if recovery := spec.recovery:
        tries, seconds = recovery.max_retries + 1, recovery.timeout_seconds
        flow = stretto_patterns.BoundedExecution(
            flow, fallback, tries, seconds, None, degrade=False, name=name
        )
    whole: Pattern = _reviewed(name, spec, flow)
    return whole


def _reviewed(name: str, spec: WorkflowSpec, flow: Any) -> Any:
    if spec.config.get("human_in_the_loop") and spec.pattern != "human_in_the_loop":
        return stretto_patterns.HumanInTheLoop(flow, name=name)
    return flow


class Outline:
    """The workflows of a valid spec, each with the others `Closed`."""

    def __init__(self, spec: BlueprintSpec) -> None:
        from stretto_blueprint.validation import check_spec

        self.spec, self.findings = spec, Findings(spec.source)
        self.uses = check_spec(spec, self.findings)
        self.findings.raise_errors()

    def inner(self, name: str) -> list[str]:
        return [member for member in self.uses[name] if member not in self.spec.agents]

    def reviewed(self, name: str, flow: Any) -> Any:
        return _reviewed(name, self.spec.workflows[name], flow)

    def reach(self, name: str) -> tuple[list[str], list[str]]:
        """The workflows and the agents that a run of this workflow can use, itself first."""
        workflows, seen = [name], {name}
        for each in workflows:
            workflows += (new := [member for member in self.inner(each) if member not in seen])
            seen.update(new)
        members = (member for each in workflows for member in self.uses[each])
        return workflows, [member for member in dict.fromkeys(members) if member in self.spec.agents]

    def tool(self, name: str, at: Location = ()) -> StandInTool:
        return StandInTool(name, self.spec.tools.get(name, ToolSpec()))

    def agent(self, name: str, llm: Provider) -> Agent:
        spec = self.spec.agents[name]
        return build_agent(name, spec, llm, tools=[self.tool(tool) for tool in dict.fromkeys(spec.tools)])

    def pattern(self, name: str, agent: Callable[[str], Any], calls: Mapping[str, CallRange] = {}) -> Pattern:
        """The pattern alone. `calls` are those of the workflows inside it."""

        def resolve(member: str, at: Location) -> Any:
            return (
                agent(member) if member in self.spec.agents else Closed(member, calls.get(member, _UNKNOWN))
            )

        workflow = self.spec.workflows[name]
        if not is_ours(workflow.pattern):
            return Foreign(name, workflow, RoleReader(resolve, self.findings).free(workflow.agents, ()))
        pattern = build_pattern(name, workflow, resolve, self.findings, self.tool)
        self.findings.raise_errors()
        assert pattern is not None
        return pattern
