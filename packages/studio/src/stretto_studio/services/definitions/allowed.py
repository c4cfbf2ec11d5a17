"""The keys that an uploaded blueprint may have. One that is not listed here is refused."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import count
from typing import Any

from stretto_blueprint.errors import Location
from stretto_studio.services.definitions import costly
from stretto_studio.services.definitions.documents import listed, mapping

#: Stands for every key of a mapping, and every item of a list.
_EACH = "*"
#: What a value is. The texts in the last four are regular expressions, for `str.format`, CEL, or hold CEL.
_DATA, _SCHEMA, _REGEXES, _FORMATS, _CEL, _TEMPLATES = (object() for _ in range(6))


def _keys(names: str, **inner: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), _DATA) | inner


PATTERN_CONFIG = _keys(
    "aggregation checkpoint complexity_threshold confidence_threshold criteria default_route finish_token "
    "hub_index human_in_the_loop initial_state max_assignments max_concurrency max_depth max_iterations "
    "max_replans max_revisions max_rounds max_steps max_subtasks max_turns native neighbor_count normalize "
    "on_rejected on_tie options pass_threshold plan_cache positions rounds shared_context "
    "stop_phrase strategy topology weights",
    prompts=_FORMATS,
)
GUARD_CONFIG = _keys(
    "deny_words kinds lookback max_chars redact regions stages truncate", deny_patterns=_REGEXES
)
#: What a blueprint may change about one of the operator's entries.
ADJUSTABLE = {
    "tools": ("description", "approval", "idempotent", "example", "timeout_seconds"),
    "providers": ("fallback_ref",),
    "guardrails": (),
}
#: An upload shares the server's connections, whose limits are the operator's.
CONNECTION = ("timeout_seconds", "max_retries", "max_concurrency", "requests_per_minute")

_NODE = _keys(
    "run tool max_items next approval retries timeout_seconds",
    input=_TEMPLATES,
    arguments=_TEMPLATES,
    over=_CEL,
    branches={_EACH: _keys("next", when=_CEL)},
)
_WORKFLOW = _keys(
    "pattern agents guardrails",
    config=PATTERN_CONFIG,
    recovery=_keys("max_retries timeout_seconds fallback_provider"),
    graph=_keys("start max_steps max_concurrency", output=_TEMPLATES, nodes={_EACH: _NODE}),
)
_AGENT = _keys(
    "prompt provider description tools guardrails max_turns",
    output=_SCHEMA,
    settings=_keys(
        "temperature top_p max_tokens stop seed reasoning_effort tool_choice parallel_tool_calls cache"
    ),
)
_CONTRACT = _keys(
    "",
    input=_SCHEMA,
    output=_SCHEMA,
    sla=_keys("latency_p95_ms cost_max_usd quality_min"),
    cases={_EACH: _keys("input equals contains expect approve")},
)
_PROVIDER = _keys(
    f"model provider fallback_ref {' '.join(CONNECTION)}",
    routing=_keys("strategy models threshold min_confidence", accept=_CEL),
)
_BLUEPRINT = _keys(
    "api_version",
    metadata=_keys("name version description owner tags"),
    package=_keys("name runtime version author dependencies"),
    providers={_EACH: _PROVIDER},
    tools={_EACH: _keys(" ".join(ADJUSTABLE["tools"]), ui=_keys("components"))},
    guardrails={_EACH: _keys("type", config=GUARD_CONFIG)},
    agents={_EACH: _AGENT},
    workflows={_EACH: _WORKFLOW},
    contracts={_EACH: _CONTRACT},
    observability=_keys(
        "", tracing=_keys("enabled exporter"), cost_budget=_keys("daily_usd alert_threshold")
    ),
    context=_keys(
        "",
        memory=_keys("working_max_tokens session_backend semantic_enabled"),
        compression=_keys("policy target_ratio threshold_tokens floor_tokens"),
        redaction=_keys("max_sensitivity exclude_above"),
    ),
)

_ADVICE = {
    "providers": "Name one of the server's models, whose address, key and price its operator sets.",
    "tools": "Name one of the server's tools, which its operator adds under 'tools:' in --config.",
    "guardrails": "Give a 'type', or name one that the operator adds under 'guardrails:' in --config.",
}
_CHECKS = {
    _REGEXES: costly.in_regex,
    _FORMATS: costly.in_format,
    _CEL: costly.in_expression,
    _TEMPLATES: costly.in_template,
}
#: References can multiply a schema, and the last two bring back a matcher that backtracks.
_NOT_IN_SCHEMAS = ("$ref", "$dynamicRef", "$id", "$schema", "patternProperties")


def refusals(data: Any, exempt: Collection[Location]) -> Iterator[tuple[Location, str]]:
    """Each place that an upload may not have, and why. What is under `exempt` has been vouched for."""
    regexes = count(1)

    def walk(value: Any, rule: Any, at: Location) -> Iterator[tuple[Location, str]]:
        if at in exempt or rule is _DATA:
            return
        if isinstance(value, str) and not isinstance(rule, dict) and rule in _CHECKS:
            if rule is _REGEXES and next(regexes) > costly.MOST_REGEXES:
                yield at, f"An uploaded blueprint has at most {costly.MOST_REGEXES} regular expressions."
            elif reason := _CHECKS[rule](value):
                yield at, reason
        for place, inner in _items(value, at):
            key = place[-1]
            if rule is _SCHEMA and key in _NOT_IN_SCHEMAS:
                yield place, f"An uploaded schema cannot have '{key}', which could stall the server."
            elif not isinstance(rule, dict):
                is_regex = rule is _SCHEMA and key == "pattern" and isinstance(inner, str)
                yield from walk(inner, _REGEXES if is_regex else rule, place)
            elif _EACH in rule or key in rule:
                yield from walk(inner, rule.get(_EACH) or rule[key], place)
            elif inner not in (None, ""):
                advice = _ADVICE.get(str(place[0]), "It works in a file that the operator serves.")
                yield place, f"An uploaded blueprint cannot have '{key}'. {advice}"

    yield from walk(data, _BLUEPRINT, ())
    if reason := costly.in_nesting(data):
        yield ("workflows",), reason


def _items(value: Any, at: Location) -> list[tuple[Location, Any]]:
    items: list[tuple[Any, Any]] = [*mapping(value).items(), *enumerate(listed(value))]
    return [((*at, key), item) for key, item in items]
