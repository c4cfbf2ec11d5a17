"""The bases of what services take and give, which are also the API's types."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, StringConstraints

Role = Literal["viewer", "editor", "owner"]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Description = Annotated[str, StringConstraints(max_length=2_000)]


class Input(BaseModel):
    """A misspelt field is an error."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Output(BaseModel):
    """Can be read from a row with `model_validate`. Seconds since 1970 become a `datetime`."""

    model_config = ConfigDict(from_attributes=True, json_schema_serialization_defaults_required=True)


class Issue(Output):
    """Something wrong at one place. `line` and `column` count from 1, and are 0 if there is no text."""

    path: str
    message: str
    severity: Literal["error", "warning", "info"] = "error"
    line: int = 0
    column: int = 0
