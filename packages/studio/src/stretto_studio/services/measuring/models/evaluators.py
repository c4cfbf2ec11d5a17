"""Evaluators: a built-in kind with a configuration, in revisions that never change."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from stretto_studio.services.measuring.models.datasets import Id, Number
from stretto_studio.services.models import Description, Input, Issue, Name, Output

KindName = Literal["exact_match", "contains", "json_schema", "tool_usage", "harness_compliance", "llm_judge"]


class EvaluatorKind(Output):
    kind: KindName
    title: str
    description: str
    #: A JSON Schema.
    config_schema: dict[str, Any]


class EvaluatorConfig(Input):
    kind: KindName
    config: dict[str, Any] = Field(default_factory=dict)


class NewEvaluator(EvaluatorConfig):
    name: Name
    description: Description = ""


class EvaluatorChange(Input):
    name: Name | None = None
    description: Description | None = None
    config: dict[str, Any] | None = Field(default=None, description="A different one makes a new revision.")


class EvaluatorCheck(Output):
    valid: bool
    issues: list[Issue]


class Evaluator(Output):
    id: str
    project_id: str
    name: str
    description: str
    kind: KindName
    #: The latest, and its configuration.
    revision: int
    config: dict[str, Any]
    created: datetime
    updated: datetime


class EvaluatorRevision(Output):
    id: str
    evaluator_id: str
    number: int
    hash: str
    config: dict[str, Any]
    created_by: str
    created: datetime


class EvaluatorChoice(Input):
    id: Id
    revision: Number | None = Field(default=None, description="By default, the latest.")
