"""The tools through which agents use a `UIEmitter`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from stretto_protocols import describe
from stretto_toolkit.tools import SchemaTool, object_schema, text
from stretto_toolkit.ui.components import Answerable
from stretto_toolkit.ui.deltas import OPERATIONS

if TYPE_CHECKING:
    from stretto_toolkit.ui.emitter import UIEmitter


def tools_of(emitter: UIEmitter) -> list[SchemaTool]:
    """All are idempotent: what they do is a step, which a second try replays."""
    registry, names = emitter.registry, emitter.components
    if names is None:
        names = [name for name in registry.types if registry.get(name).offered]
    asking = [name for name in names if issubclass(registry.get(name), Answerable)]
    showing = [name for name in names if name not in asking]
    component_id = text("A short name of your choice, by which you can change it.")

    def for_types(name: str, purpose: str, types: list[str], function: Any) -> SchemaTool:
        shapes = "\n".join(f"- {each}: {_sketch(registry.data_schema(each))}" for each in types)
        schema = object_schema(
            component_type={"type": "string", "enum": types},
            component_id=component_id,
            data={"type": "object", "description": f"By type, with ? after what is optional:\n{shapes}"},
        )
        return SchemaTool(name, purpose, schema, function, idempotent=True)

    async def show(arguments: dict[str, Any]) -> str:
        return f"Shown as '{await emitter.init(registry.parse(arguments))}'."

    async def update(arguments: dict[str, Any]) -> str:
        await emitter.delta(**arguments)
        return "Updated."

    async def remove(arguments: dict[str, Any]) -> str:
        await emitter.remove(**arguments)
        return "Removed."

    async def ask(arguments: dict[str, Any]) -> dict[str, Any]:
        return {"answer": await emitter.ask(registry.parse(arguments))}

    tools = []
    if showing:
        known_id = text("The id that it was shown with.")
        delta = object_schema(
            "value",
            component_id=known_id,
            op={"type": "string", "enum": list(OPERATIONS)},
            path=text("Such as data.rows or data.steps.0.status."),
            value={"description": "Any JSON value. To append to a list, one item."},
        )
        removal = object_schema(component_id=known_id)
        tools += [
            for_types("show_component", "Show the user a component.", showing, show),
            SchemaTool("update_component", "Change a part of a component.", delta, update, idempotent=True),
            SchemaTool("remove_component", "Take a component away.", removal, remove, idempotent=True),
        ]
    if asking:
        tools.append(for_types("ask_user", "Ask the user, and wait for the answer.", asking, ask))
    return tools


def _sketch(schema: dict[str, Any], shared: dict[str, Any] | None = None) -> str:
    """A schema in a fraction of its tokens."""
    shared = schema.get("$defs", {}) if shared is None else shared
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        others = {key: value for key, value in shared.items() if key != name}  # a type may contain itself
        return _sketch(shared.get(name, {}), others)
    if "enum" in schema:
        return "|".join(map(describe, schema["enum"]))
    if "anyOf" in schema:
        return "|".join(_sketch(option, shared) for option in schema["anyOf"])
    if "items" in schema:
        return f"[{_sketch(schema['items'], shared)}]"
    if "properties" not in schema:
        return str(schema.get("type", "any"))
    fields = [
        f"{key}{'' if key in schema.get('required', ()) else '?'}: {_sketch(value, shared)}"
        + (f" ({value['description']})" if "description" in value else "")
        for key, value in schema["properties"].items()
    ]
    return "{" + ", ".join(fields) + "}"
