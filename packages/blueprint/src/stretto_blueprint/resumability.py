"""Whether a run that began under one blueprint can go on under another. Nothing is imported to tell."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from stretto_blueprint.outline import Outline, surround
from stretto_blueprint.schema import BlueprintSpec
from stretto_blueprint.validation import chain_of
from stretto_patterns import Agent, MockLLM


@dataclass(frozen=True)
class ResumeCheck:
    workflow: str
    #: Changes to the definition, for which a resume is refused.
    blockers: list[str] = field(default_factory=list)
    #: Changes that are accepted, but after which the stored steps may no longer fit.
    risks: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return "cannot resume" if self.blockers else "may not resume" if self.risks else "can resume"

    def __str__(self) -> str:
        reasons = self.blockers or self.risks
        more = f"; and {len(reasons) - 3} more" if len(reasons) > 3 else ""
        return f"{self.verdict}: {'; '.join(reasons[:3])}{more}" if reasons else self.verdict


class Comparison:
    def __init__(self, old: BlueprintSpec, new: BlueprintSpec, one_model: bool = False) -> None:
        self.old, self.new, self.one_model = Outline(old), Outline(new), one_model

    def check(self, workflow: str) -> ResumeCheck:
        if workflow not in self.new.uses:
            return ResumeCheck(workflow, [f"the workflow '{workflow}' was removed"])
        sides = (self.old, self.new)
        blockers = _changed(*(self._definition(side, workflow) for side in sides))
        return ResumeCheck(workflow, blockers, _changed(*(self._inputs(side, workflow) for side in sides)))

    def _definition(self, outline: Outline, workflow: str) -> dict[str, Any]:
        """The fingerprints that a resume compares, taken from stand-ins."""
        parts: dict[str, Any] = {}
        spec = outline.spec
        workflows, agents = outline.reach(workflow)
        made = {name: self._agent(outline, name) for name in agents}
        for name in workflows:
            declared = spec.workflows[name]
            flow = surround(name, declared, outline.pattern(name, made.__getitem__), None)
            parts |= flow.fingerprint()
            backup = declared.recovery.fallback_provider if declared.recovery else ""
            if backup and not self.one_model:
                parts[f"{name}.recovery.fallback_provider"] = _identity(spec, backup)
        return parts

    def _agent(self, outline: Outline, name: str) -> Agent:
        llm = MockLLM()
        if not self.one_model:
            llm.model_id = _identity(outline.spec, outline.spec.agents[name].provider)
        return outline.agent(name, llm)

    def _inputs(self, outline: Outline, workflow: str) -> dict[str, Any]:
        """What shapes the input of a step, and is in no fingerprint."""
        spec = outline.spec
        workflows, agents = outline.reach(workflow)
        parts: dict[str, Any] = {"context": spec.context}
        tools = [tool for name in agents for tool in spec.agents[name].tools]
        for name in workflows:
            graph, contract = spec.workflows[name].graph, spec.contracts.get(name)
            tools += [node.tool for node in graph.nodes.values()] if graph else ()
            parts[f"contracts.{name}.input"] = contract.input if contract else {}
        for name in agents:
            parts[f"{name}.description"] = spec.agents[name].description
        for name in (*workflows, *agents):
            guards = (spec.agents.get(name) or spec.workflows[name]).guardrails
            parts[f"{name}.guardrails"] = [(each, spec.guardrails.get(each)) for each in guards]
        for name in filter(spec.tools.__contains__, tools):  # another origin may give it another schema
            parts[f"tools.{name}"] = spec.tools[name].model_dump(
                exclude={"example", "timeout_seconds", "idempotent", "read_only"}
            )
        return parts


def _identity(spec: BlueprintSpec, binding: str) -> str:
    """What a binding's `model_id` is made of: never its name, address, key or price."""
    return " > ".join(
        f"{each.routing.strategy}({', '.join(_identity(spec, name) for name in each.routing.models)})"
        if each.routing
        else f"{each.provider or ''}:{each.model}"
        for each in chain_of(spec, binding)
    )


def _changed(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    return [
        f"{part} was {'added' if part not in before else 'removed' if part not in after else 'changed'}"
        for part in {**before, **after}
        if before.get(part) != after.get(part)
    ]
