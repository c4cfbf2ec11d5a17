"""What a model writes to make a tool, and how that is checked."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from stretto_protocols import describe
from stretto_toolkit.sandbox.base import SandboxProtocol
from stretto_toolkit.tools import TOOL_NAME, check_against, validator_for


class ToolExample(BaseModel):
    args: dict[str, Any]
    expected: Any


class GeneratedToolSpec(BaseModel):
    name: str = Field(pattern=f"^{TOOL_NAME.pattern}$")
    description: str = Field(min_length=1, max_length=2_000)
    parameters: dict[str, Any] = Field(description="A JSON Schema of type object, for args.")
    code: str = Field(description="The body of a function that reads the dict args and returns JSON data.")
    examples: list[ToolExample] = Field(min_length=1, max_length=20)

    @model_validator(mode="after")
    def _examples_fit(self) -> Self:
        from jsonschema import Draft202012Validator, SchemaError

        if self.parameters.get("type") != "object":
            raise ValueError("parameters must be a JSON Schema of type object")
        try:
            Draft202012Validator.check_schema(self.parameters)
            validator = validator_for(self.parameters)
            validator.check_schema(self.parameters)  # `$schema` may name another draft
        except SchemaError as error:
            raise ValueError(f"parameters is no valid JSON Schema: {error.message}") from None
        # Arguments are validated outside the sandbox, where nothing bounds a regular expression or a cycle.
        if keyword := next(_unbounded_keywords(self.parameters), None):
            raise ValueError(f"parameters may not use {keyword}; check that in the code")
        for number, example in enumerate(self.examples, 1):
            try:
                json.dumps(example.args, allow_nan=False)
                check_against(validator, example.args)
            except ValueError as error:
                raise ValueError(f"the args of example {number} do not fit parameters: {error}") from None
        return self

    async def problems(self, sandbox: SandboxProtocol) -> list[str]:
        """What goes wrong when it runs on its own examples."""
        found: list[str] = []
        for example in self.examples:
            result, given = await sandbox.run(self.code, example.args), describe(example.args)[:500]
            if not result.success:
                return [*found, f"With {given} it failed: {result.error}"]  # the rest may each time out too
            if not _same(result.output, example.expected):
                got, wanted = describe(result.output)[:500], describe(example.expected)[:500]
                found.append(f"With {given} it returned {got}, not {wanted}.")
        return found


def _unbounded_keywords(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        for key, value in schema.items():
            if key == "patternProperties" or (
                key in ("pattern", "$ref", "$dynamicRef", "$recursiveRef") and type(value) is str
            ):
                yield key
        schema = list(schema.values())
    for item in schema if isinstance(schema, list) else ():
        yield from _unbounded_keywords(item)


def _same(got: Any, wanted: Any) -> bool:
    """Equal as JSON, apart from rounding in floats. `True` is not 1."""
    if isinstance(got, dict) and isinstance(wanted, dict):
        return got.keys() == wanted.keys() and all(_same(got[key], wanted[key]) for key in got)
    if isinstance(got, list) and isinstance(wanted, list):
        return len(got) == len(wanted) and all(map(_same, got, wanted))
    kinds = {type(got), type(wanted)}
    if float in kinds and kinds <= {int, float} and max(abs(got), abs(wanted)) < 1e308:
        return math.isclose(got, wanted, rel_tol=1e-9, abs_tol=1e-12)
    return len(kinds) == 1 and bool(got == wanted)
