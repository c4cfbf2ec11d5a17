"""The JSON Schema of a blueprint file, for editors. It is made from the models that read the file."""

from __future__ import annotations

from typing import Any

from stretto_blueprint.roles import BUILT_IN, Kind, Records
from stretto_blueprint.schema import BlueprintSpec

_REFERENCE = {"type": "string", "pattern": r"\$\{[A-Z_]"}
_TEXT = {"type": ["string", "number", "boolean"]}


def blueprint_json_schema() -> dict[str, Any]:
    """It checks shapes. Whether names exist and patterns take their `config` is for the validator."""
    schema = BlueprintSpec.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
        section.pop("title", None)
        required = section.get("required", ())
        fields = section.get("properties", {}).items()
        section["properties"] = {key: _as_people_write(field, key not in required) for key, field in fields}
    schema["$defs"]["NodeSpec"]["type"] = ["object", "null"]
    workflow = schema["$defs"]["WorkflowSpec"]
    # A third-party pattern may have any name.
    workflow["properties"]["pattern"] = {"anyOf": [{"enum": [*BUILT_IN, "graph"]}, {"type": "string"}]}
    workflow["allOf"] = [
        {
            "if": {"properties": {"pattern": {"const": name}}},
            "then": {"properties": {"agents": _roles(dict(roles.kinds), roles.flat)}, "required": ["agents"]},
        }
        for name, roles in BUILT_IN.items()
    ]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Stretto blueprint", **schema}


def _as_people_write(field: dict[str, Any], may_be_empty: bool) -> dict[str, Any]:
    """A key may be left empty, text may look like a number, and any scalar may be a `${NAME}`."""
    notes = {key: field.pop(key) for key in ("default", "description") if key in field}
    field.pop("title", None)
    options = [option for option in field.pop("anyOf", None) or [field] if option != {"type": "null"}]
    for option in list(options):
        if option.get("type") in ("integer", "number", "boolean") or "enum" in option:
            options.append(_REFERENCE)
        elif option.get("type") == "string":
            option.update(_TEXT)
        elif option.get("items", {}).get("type") == "string":
            option["items"].update(_TEXT)
    options += [{"type": "null"}] * may_be_empty
    return {**(options[0] if len(options) == 1 else {"anyOf": options}), **notes}


def _roles(kinds: dict[str, Kind], flat: str = "") -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {key: _role(kind) for key, kind in kinds.items()},
        "required": [key for key, kind in kinds.items() if kind != "optional" and key != flat],
        "additionalProperties": _TEXT if flat else False,
    }


def _role(kind: Kind) -> dict[str, Any]:
    if isinstance(kind, Records):
        return {"type": "array", "items": _roles(dict(kind.fields))}
    types = {"many": ["array", "object"], "labelled": "object", "texts": "array"}.get(kind)
    if types is None:
        return {"type": [*_TEXT["type"], *["null"] * (kind == "optional")]}
    return {"type": types, "items": _TEXT, "additionalProperties": _TEXT}
