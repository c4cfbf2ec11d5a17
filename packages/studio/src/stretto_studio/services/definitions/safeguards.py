"""Which safeguards hold for a workflow."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import stretto_blueprint as blueprints
from stretto_studio.services.definitions.views import Check, Governance, ToolPolicy, WorkflowGovernance
from stretto_studio.services.models import Issue

if TYPE_CHECKING:
    from stretto_blueprint import BlueprintSpec, RuntimeGraph

_CONTAINED = ("sandbox", "writer", "ui", "memory")


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if round(amount, 2) == amount else f"${amount:g}"


def report(workflows: list[WorkflowGovernance], issues: list[Issue]) -> Governance:
    verdicts = [check.passed for each in workflows for check in each.checks]
    score = sum(verdicts) / len(verdicts) if verdicts else None
    return Governance(
        score=score, passed=sum(verdicts), total=len(verdicts), workflows=workflows, issues=issues
    )


def tool_policies(spec: BlueprintSpec, workflow: str, graph: RuntimeGraph | None) -> list[ToolPolicy]:
    """As the tools were built if there is a graph, and else as the blueprint declares them."""
    from stretto_blueprint.outline import Outline

    workflows, agents = Outline(spec).reach(workflow)
    nodes = [node for name in workflows if (own := spec.workflows[name].graph) for node in own.nodes.values()]
    of_agents = [tool for name in agents for tool in spec.agents[name].tools]
    built: dict[str, Any] = {}
    for name in graph.agents.keys() & agents if graph else ():
        built |= {tool.spec.name: tool for tool in graph.agents[name].tools} if graph else {}
    for name in graph.workflows.keys() & workflows if graph else ():
        stations = getattr(graph and graph.workflows[name], "stations", {}).values()
        built |= {each.spec.tool: each.action for each in stations if each.spec.tool}
    policies = []
    for name in dict.fromkeys([*of_agents, *(node.tool for node in nodes if node.tool)]):
        entry = spec.tools.get(name, blueprints.ToolSpec())
        tool = built.get(name) if entry.python else None
        gated = name not in of_agents and all(node.approval for node in nodes if node.tool == name)
        rule = entry.mcp.approval if entry.mcp else tool.approval if tool else None
        approval: Literal["yes", "no", "some", "unknown"] = "some" if rule else "no"
        if entry.approval or gated or rule is True:
            approval = "yes"
        elif rule is None and not (entry.sandbox or entry.ui or entry.writer or entry.memory):
            approval = "unknown"
        kind = entry.toolkit_kind or ("python" if entry.python else "undefined")
        idempotent = tool.idempotent if tool else entry.read_only or entry.idempotent
        policies.append(ToolPolicy(name=name, kind=kind, approval=approval, idempotent=idempotent))
    return policies


def safeguards(
    spec: BlueprintSpec, workflow: str, graph: RuntimeGraph | None, journaled: bool = False
) -> WorkflowGovernance:
    """`journaled` says that whoever runs it stores every step, as the server does."""
    from stretto_blueprint.outline import Outline

    outline, declared = Outline(spec), spec.workflows[workflow]
    workflows, agents = outline.reach(workflow)
    owners: list[Any] = [
        *(spec.workflows[name] for name in workflows),
        *(spec.agents[name] for name in agents),
    ]
    named = list(dict.fromkeys(name for each in owners for name in each.guardrails))
    # A name with no definition stops a real run, and guards nothing.
    guards = [name for name in named if name in spec.guardrails or name == "pii_redact"]

    def unguarded(name: str) -> list[str]:
        own = spec.agents.get(name) if name != workflow else None
        if set((own or spec.workflows[name]).guardrails) & set(guards):
            return []
        members = [] if own else outline.uses[name]
        return [name] if own else [agent for member in members for agent in seen(member)]

    seen = cache(unguarded)
    bare = list(dict.fromkeys(unguarded(workflow)))
    contract, watching = spec.contracts.get(workflow), spec.observability
    capped = contract or ("cost_cap" in named and "cost_cap" not in spec.guardrails)
    run_cap = (contract.sla if contract else blueprints.SLASpec()).cost_max_usd if capped else None
    daily_cap = watching.cost_budget.daily_usd if watching and watching.cost_budget else None
    tools = tool_policies(spec, workflow, graph)
    unchecked = [
        each.name
        for each in tools
        if each.approval in ("no", "unknown") and not each.idempotent and each.kind not in _CONTAINED
    ]
    bindings = [spec.providers.get(spec.agents[name].provider) for name in agents]
    recovers = declared.recovery or (bindings and all(each and each.fallback_ref for each in bindings))
    traced = watching and watching.tracing and watching.tracing.enabled
    rows = [
        (
            "guardrails",
            "Guardrails",
            not bare,
            f"In force: {', '.join(guards) or 'it has no agent'}.",
            f"No guardrail covers {', '.join(bare)}.",
        ),
        (
            "run_cap",
            "Cost of a run",
            run_cap,
            f"At most {_dollars(run_cap or 0)}.",
            "No cap. Add a contract, or the guardrail cost_cap.",
        ),
        (
            "daily_cap",
            "Cost of a day",
            daily_cap,
            f"At most {_dollars(daily_cap or 0)}.",
            "No cap. Add observability.cost_budget.",
        ),
        (
            "contract",
            "Input and output",
            contract and (contract.input or contract.output),
            "Checked against its contract.",
            "Not checked. Give its contract an input or an output.",
        ),
        (
            "recovery",
            "Recovery",
            recovers,
            "It tries again, or falls back.",
            "A failure ends the run. Add recovery, or a fallback_ref.",
        ),
        (
            "record",
            "Record",
            journaled or traced or declared.config.get("checkpoint"),
            "Every step is recorded.",
            "Nothing records it. Add observability.tracing, or config.checkpoint.",
        ),
    ]
    if tools:
        missing = (
            f"No approval for {', '.join(unchecked)}. Add approval, or mark what only reads as read_only."
        )
        rows.append(
            (
                "tools",
                "Side effects",
                not unchecked,
                "Each tool needs approval, or is idempotent or sandboxed.",
                missing,
            )
        )
    checks = [
        Check(name=name, title=title, passed=bool(holds), detail=good if holds else bad)
        for name, title, holds, good, bad in rows
    ]
    return WorkflowGovernance(
        name=workflow,
        version=None,
        checks=checks,
        guardrails=guards,
        tools=tools,
        run_cap_usd=run_cap,
        daily_cap_usd=daily_cap,
    )
