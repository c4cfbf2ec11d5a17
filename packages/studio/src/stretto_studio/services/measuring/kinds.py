"""The kinds of evaluator that the API offers. Each class is one's configuration, and its form in the UI."""

from __future__ import annotations

import json
from typing import Annotated, Any

from pydantic import ConfigDict, Field, StringConstraints, field_validator

from stretto_optimization.judge import DEFAULT_RUBRIC
from stretto_protocols import describe
from stretto_studio.services.definitions.allowed import refusals
from stretto_studio.services.definitions.costly import in_references
from stretto_studio.services.measuring.models.evaluators import KindName
from stretto_studio.services.models import Input, Name

Names = Annotated[list[Name], Field(max_length=200)]
Limit = Annotated[int | None, Field(ge=0, lt=2**53)]
Amount = Annotated[float | None, Field(ge=0)]
Phrase = Annotated[str, StringConstraints(min_length=1, max_length=10_000)]

_MAX_SCHEMA_CHARS = 100_000


class ExactMatch(Input):
    """The answer is the expected one. Numbers, lists and mappings are compared as JSON."""

    model_config = ConfigDict(title="Exact match")
    ignore_case: bool = False


class Contains(Input):
    """The answer holds these texts, or else what is expected. 4 is not found in 42."""

    model_config = ConfigDict(title="Contains")
    text: list[Phrase] = Field(default=[], max_length=200, description="If empty, the expected answer.")
    ignore_case: bool = True

    @field_validator("text", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value or []


class JsonSchema(Input):
    """The answer is JSON that fits a schema."""

    model_config = ConfigDict(title="JSON schema")
    schema_: dict[str, Any] = Field(default={}, alias="schema", description="If empty, any JSON passes.")

    @field_validator("schema_")
    @classmethod
    def _bounded(cls, schema: dict[str, Any]) -> dict[str, Any]:
        if len(describe(schema)) > _MAX_SCHEMA_CHARS:
            raise ValueError(f"It is longer than {_MAX_SCHEMA_CHARS} characters")
        if reason := in_references(schema, _MAX_SCHEMA_CHARS):
            raise ValueError(reason.rstrip("."))
        # Apart from those, and from the name of its dialect, it is held to an uploaded blueprint's rules.
        rest = json.loads(
            describe(schema), object_hook=lambda part: {k: v for k, v in part.items() if k != "$ref"}
        )
        rest = {key: value for key, value in rest.items() if key not in ("$schema", "$id")}
        for _, why in refusals({"agents": {"any": {"output": rest}}}, ()):
            raise ValueError(why.rstrip("."))
        return schema


class ToolUsage(Input):
    """The run called these tools and not those. With nothing set, the tools that the case expects."""

    model_config = ConfigDict(title="Tool usage")
    required: Names = Field(default=[])
    forbidden: Names = Field(default=[])
    ordered: bool = Field(default=False, description="The required tools come in this order.")
    max_calls: Limit = None


class HarnessCompliance(Input):
    """The run went through these agents or nodes and not those, and kept within these limits."""

    model_config = ConfigDict(title="Workflow compliance")
    required: Names = Field(default=[])
    forbidden: Names = Field(default=[])
    max_model_calls: Limit = None
    max_tool_calls: Limit = None
    max_tokens: Limit = None
    max_cost: Amount = Field(default=None, description="In dollars.")
    max_seconds: Amount = None


class LlmJudge(Input):
    """A model grades the answer from 0 to 10 against a rubric."""

    model_config = ConfigDict(title="Model as judge")
    model: Name = Field(description="A provider of the project, or a model that the server allows.")
    rubric: Phrase = DEFAULT_RUBRIC
    threshold: float = Field(default=0.7, ge=0, le=1, description="The grade that passes, divided by 10.")


KINDS: dict[KindName, type[Input]] = {
    "exact_match": ExactMatch,
    "contains": Contains,
    "json_schema": JsonSchema,
    "tool_usage": ToolUsage,
    "harness_compliance": HarnessCompliance,
    "llm_judge": LlmJudge,
}
