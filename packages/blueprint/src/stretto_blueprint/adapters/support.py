"""Which keys of a blueprint hold on another engine. A key that is not listed here does not."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel

from stretto_blueprint.adapters.diagnostics import CompileDiagnostic
from stretto_blueprint.adapters.diagnostics import DiagnosticCode as Code
from stretto_blueprint.errors import Location
from stretto_blueprint.roles import RESERVED_CONFIG
from stretto_blueprint.schema import BlueprintSpec, WorkflowSpec

M = TypeVar("M", bound=BaseModel)

#: The patterns that need nothing of an agent but its answers.
PATTERNS = (
    *("single", "pipeline", "supervisor", "fan_out_fan_in", "hierarchical", "orchestrator_workers"),
    *("self_reflection", "cross_reflection", "debate", "voting", "evaluator_optimizer"),
    *("role_based", "layered", "topology", "blackboard", "talker_reasoner", "swarm", "graph"),
)
#: Model settings that go into each request as they are.
SETTINGS = ("temperature", "top_p", "max_tokens", "stop", "seed", "reasoning_effort", "parallel_tool_calls")


def _holding(keys: str) -> dict[str, bool]:
    return dict.fromkeys(keys.split(), True)


_NODE = {
    **_holding("run tool input arguments over max_items branches next retries timeout_seconds"),
    "approval": Code.APPROVAL_UNSUPPORTED,
}

# True: it holds. A code: it does not. A table: look inside; `*` is each entry of a section.
_RULES: dict[str, Any] = {
    **_holding("api_version metadata package"),
    "guardrails": True,  # only definitions; each use is reported
    "providers": {
        "*": {
            **_holding("model provider base_url api_key_env price timeout_seconds max_retries"),
            "fallback_ref": Code.ROUTING_UNSUPPORTED,
            "routing": Code.ROUTING_UNSUPPORTED,
        }
    },
    "tools": {
        "*": {
            **_holding("python description idempotent read_only example timeout_seconds"),
            "approval": Code.APPROVAL_UNSUPPORTED,
        }
    },
    "agents": {
        "*": {
            **_holding("prompt provider description tools output max_turns"),
            "guardrails": Code.GUARDRAIL_UNSUPPORTED,
            "settings": {
                **dict.fromkeys((*SETTINGS, "extra"), True),
                **dict.fromkeys(("tool_choice", "cache"), Code.SETTING_UNSUPPORTED),
            },
        }
    },
    "workflows": {
        "*": {
            **_holding("pattern agents config"),
            "guardrails": Code.GUARDRAIL_UNSUPPORTED,
            "recovery": Code.RECOVERY_UNSUPPORTED,
            "graph": {**_holding("start output max_steps max_concurrency"), "nodes": {"*": _NODE}},
        }
    },
    "contracts": True,  # see `reduce`
    "observability": {
        "tracing": _holding("enabled exporter endpoint"),
        "cost_budget": Code.BUDGET_UNSUPPORTED,
    },
    "context": Code.MEMORY_TIER_UNSUPPORTED,
}


def reduce(spec: BlueprintSpec) -> tuple[BlueprintSpec, list[CompileDiagnostic]]:
    """The spec without what an engine cannot honour, and a diagnostic for each such part."""
    reducer = _Reducer()
    reduced = reducer.section(spec, _RULES, ())
    reduced.workflows = {name: reducer.workflow(name, each) for name, each in reduced.workflows.items()}
    reduced.providers = {name: reduced.providers[_strongest(spec, name)] for name in spec.providers}
    # A tool of an unknown kind has lost its definition, so its agents go without it.
    unknown = {each.location[:2] for each in reducer.found if each.code is Code.FEATURE_UNSUPPORTED}
    reduced.agents = {
        name: agent.model_copy(update={"tools": [t for t in agent.tools if ("tools", t) not in unknown]})
        for name, agent in reduced.agents.items()
    }
    reduced.contracts = {}
    for name in spec.contracts:
        reducer.report(("contracts", name), Code.SLA_UNSUPPORTED)
        reducer.report(
            ("contracts", name, "sla", "cost_max_usd"), Code.BUDGET_UNSUPPORTED
        )  # it has a default
    return reduced, reducer.found


def _strongest(spec: BlueprintSpec, binding: str) -> str:
    """The binding itself or, if it routes, the last one that it routes to."""
    while routing := spec.providers[binding].routing:
        binding = routing.models[-1]
    return binding


@dataclass
class _Reducer:
    found: list[CompileDiagnostic] = field(default_factory=list)

    def report(self, at: Location, code: Code) -> None:
        self.found.append(CompileDiagnostic.at(at, code))

    def section(self, model: M, rules: dict[str, Any], at: Location) -> M:
        changes = {}
        for key, info in type(model).model_fields.items():
            value, rule = getattr(model, key), rules.get(key, Code.FEATURE_UNSUPPORTED)
            default = None if info.is_required() else info.get_default(call_default_factory=True)
            if rule is True or value == default:
                continue
            if isinstance(rule, Code):
                self.report((*at, key), rule)
                changes[key] = default
            elif "*" in rule:
                changes[key] = {
                    name: self.section(entry, rule["*"], (*at, key, name)) for name, entry in value.items()
                }
            else:
                changes[key] = self.section(value, rule, (*at, key))
        return model.model_copy(update=changes)

    def workflow(self, name: str, spec: WorkflowSpec) -> WorkflowSpec:
        at = ("workflows", name)
        for key in filter(spec.config.get, RESERVED_CONFIG):
            self.report((*at, "config", key), Code.CHECKPOINT_UNSUPPORTED)
        if spec.pattern == "human_in_the_loop":
            self.report((*at, "pattern"), Code.CHECKPOINT_UNSUPPORTED)
            return spec.model_copy(update={"pattern": "single", "config": {}})
        if spec.pattern not in PATTERNS:
            self.report((*at, "pattern"), Code.PATTERN_UNSUPPORTED)
        config = {key: value for key, value in spec.config.items() if key not in RESERVED_CONFIG}
        return spec.model_copy(update={"config": config})
