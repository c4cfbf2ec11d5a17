"""The keys that an uploaded blueprint may have. One that is not listed here is refused."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from string import Formatter
from typing import Any

from stretto_blueprint.errors import Location
from stretto_studio.services.definitions.documents import listed, mapping

#: Stands for every key of a mapping, and every item of a list.
_EACH = "*"
#: A value that is only data, and those that hold regular expressions or `str.format` templates.
_DATA, _SCHEMA, _REGEXES, _TEMPLATES = object(), object(), object(), object()


def _keys(names: str, **inner: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), _DATA) | inner


PATTERN_CONFIG = _keys(
    "aggregation checkpoint complexity_threshold confidence_threshold criteria default_route finish_token "
    "hub_index human_in_the_loop initial_state max_assignments max_concurrency max_depth max_iterations "
    "max_replans max_revisions max_rounds max_steps max_subtasks max_turns native neighbor_count normalize "
    "on_rejected on_tie options pass_threshold plan_cache positions rounds shared_context "
    "stop_phrase strategy topology weights",
    prompts=_TEMPLATES,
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
    "run tool input arguments over max_items next approval retries timeout_seconds",
    branches={_EACH: _keys("when next")},
)
_WORKFLOW = _keys(
    "pattern agents guardrails",
    config=PATTERN_CONFIG,
    recovery=_keys("max_retries timeout_seconds fallback_provider"),
    graph=_keys("start output max_steps max_concurrency", nodes={_EACH: _NODE}),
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
    routing=_keys("strategy models threshold accept min_confidence"),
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
_FORMATS = "A placeholder is only a name in braces, with no ':' after it."
_MOST_OPEN_REPEATS, _MOST_CHOICES = 2, 8
_SLOW = (
    "This expression could take so long that it stalls the server. Use no repeated group, no back reference, "
    f"at most {_MOST_OPEN_REPEATS} of *, + and {{m,n}}, and at most {_MOST_CHOICES} of ? and (a|b)."
)


def refusals(data: Any, exempt: Collection[Location]) -> Iterator[tuple[Location, str]]:
    """Each place that an upload may not have, and why. What is under `exempt` has been vouched for."""

    def walk(value: Any, rule: Any, at: Location) -> Iterator[tuple[Location, str]]:
        if at in exempt or rule is _DATA:
            return
        if rule is _TEMPLATES:
            yield from ((place, _FORMATS) for place, text in _items(value, at) if _formats(str(text)))
            return
        if not isinstance(rule, dict):
            found = _regexes_in(value, at) if rule is _SCHEMA else _items(listed(value), at)
            yield from ((place, _SLOW) for place, regex in found if _may_stall(str(regex)))
            return
        for place, inner in _items(value, at):
            if _EACH in rule or place[-1] in rule:
                yield from walk(inner, rule.get(_EACH) or rule[place[-1]], place)
            elif inner not in (None, ""):
                advice = _ADVICE.get(str(place[0]), "It works in a file that the operator serves.")
                yield place, f"An uploaded blueprint cannot have '{place[-1]}'. {advice}"

    return walk(data, _BLUEPRINT, ())


def _items(value: Any, at: Location) -> list[tuple[Location, Any]]:
    items: list[tuple[Any, Any]] = [*mapping(value).items(), *enumerate(listed(value))]
    return [((*at, key), item) for key, item in items]


def _regexes_in(schema: Any, at: Location) -> Iterator[tuple[Location, Any]]:
    for place, value in _items(schema, at):
        if place[-1] == "pattern" and not isinstance(value, dict):
            yield place, value
        elif at[-1] == "patternProperties":
            yield place, place[-1]
        yield from _regexes_in(value, place)


def _formats(template: str) -> bool:
    """A format can ask for any width, and so for any amount of memory."""
    with suppress(ValueError):  # the pattern reports that
        return any(spec for _, _, spec, _ in Formatter().parse(template))
    return False


def _may_stall(regex: str) -> bool:
    """Python's matcher backtracks, and cannot be interrupted."""
    if len(regex) > 1_000:
        return True
    bare = re.sub(r"\\[^1-9]|\[\^?\]?(\\.|[^\]\\])*\]", "x", regex, flags=re.DOTALL)
    if re.search(r"\)[*+{]|\\[1-9]|\(\?P=|\(\?[a-zA-Z]*x|\(\?#", bare):
        return True
    choices = len(re.findall(r"(?<![(*+}])\?|\|[^()|]*[()]", bare))
    return len(re.findall(r"[*+]|\{\d*,", bare)) > _MOST_OPEN_REPEATS or choices > _MOST_CHOICES
