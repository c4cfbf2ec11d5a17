"""JSON Schemas in the subsets that vendors can enforce while decoding.

A constraint that a vendor refuses moves into the description. The agent still checks it.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, NamedTuple

from stretto_protocols import Schema
from stretto_protocols.codec import dumps, loads
from stretto_providers.wire.common import Json

_SHAPE = frozenset({"type", "enum", "const", "description", "title", "required", "$ref"})
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


class Subset(NamedTuple):
    keywords: frozenset[str]
    all_required: bool
    recursion: bool


OPENAI = Subset(
    _SHAPE | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems"},
    all_required=True,
    recursion=True,
)
ANTHROPIC = Subset(_SHAPE, all_required=False, recursion=False)


class _Inexpressible(Exception):
    pass


def strict_schema(output: Schema, subset: Subset) -> Json | None:
    """The schema within `subset`, or `None` if that would change its meaning, as for a free-form map."""
    return _strict_schema(dumps(output.schema), subset)


def openai_format(output: Schema) -> Json:
    strict = strict_schema(output, OPENAI)
    name = re.sub(r"[^A-Za-z0-9_-]", "_", output.name)[:64] or "answer"
    return {"name": name, "schema": strict or output.schema, "strict": strict is not None}


@lru_cache(maxsize=256)
def _strict_schema(text: str, subset: Subset) -> Json | None:
    root = loads(text)
    definitions = root.pop("$defs", {})
    used: Json = {}

    def convert(node: Any, inside: tuple[str, ...]) -> Json:
        if not isinstance(node, dict) or node.keys() & {"allOf", "prefixItems", "patternProperties"}:
            raise _Inexpressible
        if "$ref" in node:
            name = node["$ref"].removeprefix("#/$defs/")
            if name not in definitions or (name in inside and not subset.recursion):
                raise _Inexpressible
            if name not in used and name not in inside:
                used[name] = convert(definitions[name], (*inside, name))
            # A reference may have no siblings.
            reference = {"$ref": node["$ref"]}
            described = "description" in node
            return {"anyOf": [reference], "description": node["description"]} if described else reference

        rest = {key: value for key, value in node.items() if key != "discriminator"}
        result = {key: rest.pop(key) for key in node if key in subset.keywords}
        if rest.get("format") in _FORMATS:
            result["format"] = rest.pop("format")
        if choices := rest.pop("anyOf", None) or rest.pop("oneOf", None):
            result["anyOf"] = [convert(choice, inside) for choice in choices]
        elif not result.keys() & {"type", "enum", "const"}:
            raise _Inexpressible
        if "array" in result.get("type", ()):
            result["items"] = convert(rest.pop("items", None), inside)
        if "object" in result.get("type", ()):
            if rest.pop("additionalProperties", False) is not False or "properties" not in rest:
                raise _Inexpressible
            result["properties"] = {k: convert(v, inside) for k, v in rest.pop("properties").items()}
            result["additionalProperties"] = False
            if subset.all_required:
                result["required"] = list(result["properties"])
        if rest:
            result["description"] = f"{result.get('description', '')} {dumps(rest)}".lstrip()
        return result

    try:
        # The root has to be an object in its own right, which a recursive model's is not.
        result = convert(definitions.get(root.get("$ref", "").removeprefix("#/$defs/"), root), ())
    except _Inexpressible:
        return None
    if subset.all_required and result.get("type") != "object":
        return None
    return {**result, "$defs": used} if used else result
