"""Tools whose parameters are given as a JSON Schema."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from itertools import islice
from typing import Any

from stretto_protocols import ConfigError, Schema

TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")

Approval = bool | Callable[[dict[str, Any]], bool]


class SchemaTool:
    """Meets the `Tool` protocol. `function` gets the validated arguments as one dict."""

    def __init__(
        self,
        name: str,
        description: str,
        schema: dict[str, Any],
        function: Callable[[dict[str, Any]], Awaitable[Any]],
        *,
        idempotent: bool = False,
        approval: Approval = False,
        requires: tuple[str, ...] = (),
    ) -> None:
        if not TOOL_NAME.fullmatch(name):
            raise ConfigError(f"'{name}' cannot name a tool: use 1 to 64 letters, digits, _ or -.")
        self.spec = Schema(name, schema, description)
        self.function, self.idempotent, self.approval = function, idempotent, approval
        self.timeout: float | None = None
        #: The tools without which it is useless. A `ToolRegistry` hands them out together.
        self.requires = requires
        self._validator: Any = None

    @property
    def name(self) -> str:
        return self.spec.name

    def validate(self, arguments: dict[str, Any], /) -> dict[str, Any]:
        self._validator = self._validator or validator_for(self.spec.schema)
        check_against(self._validator, arguments)
        return arguments

    def invoke(self, arguments: dict[str, Any], /) -> Awaitable[Any]:
        return self.function(arguments)

    async def __call__(self, /, **arguments: Any) -> Any:
        """Call it yourself. Approvals and the journal's care for side effects apply only to agents' calls."""
        return await self.invoke(self.validate(arguments))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


def validator_for(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    # With an empty registry, a $ref to an address is never fetched.
    return validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())


def check_against(validator: Any, value: Any) -> None:
    """Raise a `ValueError` that names the first few faults."""
    faults = [
        f"{'.'.join(map(str, error.absolute_path))}: {error.message[:300]}".removeprefix(": ")
        for error in islice(validator.iter_errors(value), 5)
    ]
    if faults:
        raise ValueError("; ".join(faults))


def object_schema(*optional: str, **properties: dict[str, Any]) -> dict[str, Any]:
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def explain(error: ValueError) -> str:
    """A pydantic error in one line, without the input, which may be long or secret."""
    if not hasattr(error, "errors"):
        return str(error)
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}".removeprefix(": ")
        for fault in error.errors()[:5]
    )


def require_positive(**options: float) -> None:
    for name, value in options.items():
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < float("inf"):
            raise ConfigError(f"{name} must be a number above 0, not {value!r}.")
