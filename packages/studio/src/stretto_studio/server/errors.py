"""Errors as responses."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping, Sequence

import sqlalchemy as sa
from starlette.exceptions import HTTPException
from starlette.responses import Response

from stretto_blueprint import BlueprintError
from stretto_optimization import StoreError
from stretto_protocols import (
    AnswerError,
    BudgetExceededError,
    ConfigError,
    DatabaseError,
    GuardrailError,
    JournalError,
    LimitExceededError,
    ProviderError,
    RunBusyError,
    RunMismatchError,
    StrettoError,
    UnknownRunError,
    scrub,
)
from stretto_studio.services.errors import (
    ConflictError,
    ForbiddenError,
    NotFoundError,
    NotSignedInError,
    ThrottledError,
)
from stretto_studio.services.models import Issue, Output

logger = logging.getLogger("stretto.api")

#: The first that fits.
_STATUSES: list[tuple[tuple[type[Exception], ...], int]] = [
    ((NotSignedInError,), 401),
    ((ForbiddenError,), 403),
    ((NotFoundError, UnknownRunError), 404),
    ((ConflictError, RunBusyError, RunMismatchError), 409),
    ((ConfigError, AnswerError, GuardrailError, LimitExceededError), 422),
    ((ThrottledError, BudgetExceededError), 429),
    ((ProviderError,), 502),
    ((JournalError, DatabaseError, StoreError), 503),
]
_MOST_ISSUES = 200


class Problem(Output):
    code: str
    message: str
    issues: list[Issue]


class ErrorBody(Output):
    error: Problem


def refusal(
    status: int,
    code: str,
    message: str,
    issues: Sequence[Issue] = (),
    headers: Mapping[str, str] | None = None,
) -> Response:
    body = ErrorBody(error=Problem(code=code, message=scrub(message), issues=list(issues[:_MOST_ISSUES])))
    return Response(json.dumps(body.model_dump()), status, headers, "application/json")


def as_response(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, "http", error.detail, headers=error.headers)
    if isinstance(error, StrettoError):
        status = next((status for kinds, status in _STATUSES if isinstance(error, kinds)), 422)
        found = error.issues if isinstance(error, BlueprintError) else []
        headers = {"www-authenticate": "Bearer"} if status == 401 else {}
        if isinstance(error, ThrottledError):
            headers["retry-after"] = str(error.retry_after)
        return refusal(status, error.code, str(error), [Issue.model_validate(i) for i in found], headers)
    if isinstance(error, sa.exc.IntegrityError):
        return refusal(409, "conflict", "Another request changed this meanwhile, or something still uses it.")
    logger.error("A request failed.", exc_info=error)
    if isinstance(error, sa.exc.OperationalError | sa.exc.TimeoutError):
        return refusal(503, "unavailable", "The database is not answering. Try again.")
    return refusal(500, "internal", "The server failed. Its log has the cause.")
