"""Changes to a component at a dotted path, such as `data.rows.0.total`."""

from __future__ import annotations

from copy import copy, deepcopy
from typing import Any, Literal

from stretto_toolkit.ui.registry import UIError

Operation = Literal["replace", "merge", "append", "remove"]
OPERATIONS = ("replace", "merge", "append", "remove")

Patch = list[dict[str, Any]]


def apply_delta(component: dict[str, Any], op: str, path: str, value: Any = None) -> dict[str, Any]:
    """The component after a `ui_delta` event. The one given is left as it is."""
    return changed(component, op, path, value)[0]


def changed(component: dict[str, Any], op: str, path: str, value: Any) -> tuple[dict[str, Any], Patch]:
    """The new component, and the same change as a JSON Patch (RFC 6902)."""
    keys = path.split(".")
    if op not in OPERATIONS:
        raise UIError(f"op is one of {', '.join(OPERATIONS)}; not {op!r}.")
    if keys[0] != "data":
        raise UIError(f"A path begins with 'data', as in data.rows; not {path!r}.")
    result = copy(component)
    holder: Any = result
    for name in keys[:-1]:
        key = _key(holder, name, path)
        holder[key] = copy(holder[key])
        holder = holder[key]
    is_new = op == "replace" and isinstance(holder, dict) and keys[-1] not in holder
    key = keys[-1] if is_new else _key(holder, keys[-1], path)
    pointer, value = "".join(_pointer(name) for name in keys), deepcopy(value)
    if op == "remove":
        del holder[key]
        return result, [{"op": "remove", "path": pointer}]
    if op == "replace":
        holder[key] = value
        return result, [{"op": "add" if is_new else "replace", "path": pointer, "value": value}]
    target = holder[key]
    if op == "merge" and isinstance(target, dict) and isinstance(value, dict):
        holder[key] = target | value
        return result, [{"op": "add", "path": pointer + _pointer(k), "value": v} for k, v in value.items()]
    if op == "append" and isinstance(target, list):
        holder[key] = [*target, value]
        return result, [{"op": "add", "path": f"{pointer}/-", "value": value}]
    if op == "append" and isinstance(target, str) and isinstance(value, str):
        holder[key] = target + value
        return result, [{"op": "replace", "path": pointer, "value": holder[key]}]
    needs = (
        "an object there and as the value"
        if op == "merge"
        else "a list there, or text there and as the value"
    )
    raise UIError(f"To {op} at {path} needs {needs}.")


def _key(holder: Any, name: str, path: str) -> Any:
    if isinstance(holder, dict) and name in holder:
        return name
    if isinstance(holder, list) and name.isdecimal() and str(int(name)) == name and int(name) < len(holder):
        return int(name)
    raise UIError(f"The component has nothing at '{name}' in {path}.")


def _pointer(name: str) -> str:
    return "/" + name.replace("~", "~0").replace("/", "~1")
