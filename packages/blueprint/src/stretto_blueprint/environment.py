"""`${NAME}` references to environment variables, in the values of a `stretto/v1` file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from stretto_blueprint.errors import Location
from stretto_blueprint.source import Node, References
from stretto_protocols import register_secret

if TYPE_CHECKING:
    from stretto_blueprint.schema import BlueprintSpec

_REFERENCE = re.compile(r"\$(\$?)\{([A-Z_][A-Z0-9_]*)(?::-([^{}]*))?\}")
_SECRET = re.compile(r"(^|_)(KEY|APIKEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_\d+)?$|(^|_)SECRET_")
#: The sections whose text reaches a model, or names a budget or a span.
_PUBLIC = ("metadata", "agents", "workflows", "contracts")


def is_secret(variable: str) -> bool:
    return bool(_SECRET.search(variable))


def substitute(node: Node, env: Mapping[str, str], found: References, at: Location = ()) -> Node:
    """The tree with its references filled in. One that has no value stays as it is written."""
    if isinstance(node.items, dict):
        return replace(node, items={k: substitute(v, env, found, (*at, k)) for k, v in node.items.items()})
    if node.items is not None:
        return replace(node, items=[substitute(v, env, found, (*at, i)) for i, v in enumerate(node.items)])

    def fill(match: re.Match[str]) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        if is_secret(name) and at[0] in _PUBLIC:
            found.exposed.append((at, name))
            return match[0]
        if not (value := env.get(name, "")) and default is None:
            found.unset.append((at, name))
            return match[0]
        if is_secret(name) or (at[0] == "tools" and "headers" in at):
            register_secret(value)
        elif value and not (at[0] == "tools" and "env" in at):  # a server's variables may be keys too
            found.values[name] = value
        return value or default

    text, count = _REFERENCE.subn(fill, node.text)
    if not count:
        return node
    found.written[at] = node.text
    # Inside braces YAML needs quotes around a reference, so they cannot mean that it is text.
    is_whole = bool(_REFERENCE.fullmatch(node.text) and text)
    return replace(node, text=text, plain=is_whole)


def as_written(spec: BlueprintSpec, *, defaults: bool = False) -> dict[str, Any]:
    """A spec as JSON data, with each `${NAME}` in place of its value: safe to store and to show."""
    data = spec.model_dump(mode="json", exclude_unset=not defaults)
    for (*way, last), text in spec.source.references.written.items():
        holder: Any = data
        try:
            for key in way:
                holder = holder[key]
            is_short_list = isinstance(last, str) and isinstance(holder[last], list)
            holder[last] = [text] if is_short_list else text
        except (LookupError, TypeError):
            continue  # the spec was edited after it was loaded
    return data
