"""What a run was asked to do, stored so that any worker can do it."""

from __future__ import annotations

import json
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from stretto_protocols import RunRecord, describe, scrub
from stretto_studio.launch import LABEL
from stretto_studio.services.errors import ConflictError
from stretto_studio.services.runs.models import RunLimits
from stretto_studio.services.runs.records import label
from stretto_studio.storage.runs import run_requests

FORMAT = 1
_OF_RUN = sa.select(run_requests.c.data).where(run_requests.c.run_id == sa.bindparam("id"))


class Edit(BaseModel):
    source: str
    at: int | None = None
    prompt: str | None = None
    model: str | None = None
    #: Empty, or the one value that replaces the step's.
    result: list[Any] = []


class RunRequest(BaseModel):
    format: int = FORMAT
    input: Any
    #: The names that the journal has for them, and the user's as it was given.
    thread: str | None = None
    user: str | None = None
    shown_user: str | None = None
    edit: Edit | None = None
    #: How a command or the gateway started it, or the run that it comes from.
    launch: dict[str, Any] | None = None
    limits: RunLimits | None = None
    hash: str | None = None
    models: dict[str, str] = {}
    engine: str | None = None
    #: A digest of what was sent with its idempotency key.
    sent: str | None = None


def read_request(data: dict[str, Any]) -> RunRequest:
    if (found := data.get("format", FORMAT)) != FORMAT:
        raise ConflictError(f"The run has format {found}, and this Stretto reads {FORMAT}. Upgrade it.")
    return RunRequest.model_validate(data)


def request_of(connection: sa.Connection, run_id: str, record: RunRecord | None) -> RunRequest:
    """For a run that began elsewhere, what its record tells."""
    if data := connection.scalar(_OF_RUN, {"id": run_id}):
        return read_request(data)
    if record is None:
        return RunRequest(input="")
    launch = label(record, LABEL, dict) or None
    return RunRequest(
        input=record.input, thread=record.thread, user=record.user, shown_user=record.user, launch=launch
    )


def scrubbed(data: Any) -> Any:
    return json.loads(scrub(describe(data)))


def scoped(project_id: str, simulated: bool, name: str | None) -> str | None:
    """A thread's or a user's name in the journal, which all projects share."""
    return name and f"{project_id}:{'simulated' if simulated else 'real'}:{name}"
