"""Typed answers. Importing this imports pydantic."""

from __future__ import annotations

import re
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from stretto_patterns.answers import json_values, without_thinking
from stretto_patterns.schemas import explain, schema_of
from stretto_protocols import ConfigError, Schema, describe


class TypedOutput:
    def __init__(self, output_type: Any) -> None:
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(output_type)
            schema = schema_of(self._adapter)
        except PydanticUserError as error:
            raise ConfigError(
                f"{output_type!r} cannot be an output_type. Use a pydantic model, a dataclass or a JSON type."
            ) from error
        # Providers accept only an object at the root.
        self._wrapped = schema.get("type") != "object"
        if self._wrapped:
            shared = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
            schema = {"type": "object", "properties": {"value": schema}, "required": ["value"], **shared}
        name = re.sub(r"[^A-Za-z0-9_-]", "_", getattr(output_type, "__name__", "answer"))[:64]
        self.schema = Schema(name, schema)
        #: For a model that cannot be held to a schema.
        self.instruction = f"Give your final answer as JSON alone, matching this schema:\n{describe(schema)}"

    def read(self, text: str) -> Any:
        """The validated value, or a `ValueError` that tells the model what to fix."""
        if not self._wrapped:
            try:
                return self._adapter.validate_json(text)
            except ValidationError as error:
                if error.errors()[0]["type"] != "json_invalid":
                    raise ValueError(explain(error)) from None
        text = without_thinking(text)
        candidates = [describe(self._unwrap(value)) for value in json_values(text)]
        if self._wrapped and not candidates:
            candidates = [text, describe(text)]  # a bare number or word
        values, problem = [], "it holds no valid JSON"
        for candidate in candidates:
            try:
                values.append(self._adapter.validate_json(candidate))
            except ValidationError as error:
                problem = explain(error)
        if not values:
            raise ValueError(problem)
        if any(value != values[0] for value in values[1:]) and candidates[0] != text:
            raise ValueError("it holds several different JSON values")
        return values[0]

    def _unwrap(self, value: Any) -> Any:
        return (
            value["value"] if self._wrapped and isinstance(value, dict) and set(value) == {"value"} else value
        )
