"""A served file is trusted, but whoever varies it, in an experiment or an optimization, is not."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from stretto_blueprint import BlueprintError, ValidationIssue
from stretto_blueprint.errors import Location, dotted
from stretto_studio.services.definitions.allowed import refusals
from stretto_studio.services.definitions.documents import Data, entries_of, mapping
from stretto_studio.services.definitions.offers import PUBLIC, variables_in


def require_same_reach(original: Data, variant: Data) -> None:
    """Raises unless the variant reaches no code, server or variable that the original does not."""
    problems = [(at, why) for at, why in refusals(variant, ()) if _at(variant, at) != _at(original, at)]
    if problems := problems or [*_widenings(original, variant), *_other_policies(original, variant)]:
        raise BlueprintError(ValidationIssue(dotted(at), why) for at, why in problems)


def _widenings(original: Data, variant: Data) -> Iterator[tuple[Location, str]]:
    from stretto_blueprint.roles import is_ours

    old, new = entries_of(original), entries_of(variant)
    shown = variables_in(json.dumps([original.get(section) for section in PUBLIC]))
    version = original.get("api_version", "stretto/v1")
    if variant.get("api_version", "stretto/v1") != version:
        yield ("api_version",), "A variant cannot change this."
    for key, entry in new.items():
        at = key if key[0] else key[1:]
        before, after = mapping(old.get(key)), mapping(entry)
        if at[0] == "tools":
            before, after = ({**each, "description": "", "example": ""} for each in (before, after))
        if at[0] in ("tools", "providers", "package") and before != after:
            yield at, "A variant of a served file cannot change this. Duplicate the project to do so."
        if at[0] == "observability" and after.get("tracing") not in (None, before.get("tracing")):
            yield (*at, "tracing"), "A variant cannot change this."
        if at[0] == "workflows" and not is_ours(str(after.get("pattern"))) and before != after:
            yield (*at, "pattern"), "A variant can change only workflows with a built-in pattern."
        if version != "pyagent/v1":
            for name, value in mapping(entry).items():
                if value != mapping(old.get(key)).get(name):
                    for variable in set(variables_in(json.dumps(value))).difference(shown):
                        yield (*at, name), f"A variant cannot read the server's variable {variable}."


def _other_policies(original: Data, variant: Data) -> Iterator[tuple[Location, str]]:
    """These are the operator's. The name is among them, as the daily budget and the memory go by it."""
    why = "A variant cannot change this of a served file. Duplicate the project to do so."
    for at in (
        ("metadata", "name"),
        ("observability", "cost_budget"),
        ("context", "redaction"),
        ("guardrails",),
    ):
        if (_at(original, at) or None) != (_at(variant, at) or None):
            yield at, why
    # Without their names, since a workflow may stand in for another.
    old, new = (
        sorted(map(json.dumps, mapping(each.get("contracts")).values())) for each in (original, variant)
    )
    if old != new:
        yield ("contracts",), why


def _at(data: Any, location: Location) -> Any:
    try:
        for key in location:
            data = data[key]
    except (LookupError, TypeError):
        return None
    return data
