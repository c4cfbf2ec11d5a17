"""Failures as HTTP errors, in either vendor's form."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Mapping
from typing import Any

from stretto_protocols import (
    AuthenticationError,
    BadRequestError,
    BudgetExceededError,
    ConfigError,
    ContextWindowError,
    DatabaseError,
    GuardrailError,
    Halt,
    ModelNotFoundError,
    ProviderError,
    RateLimitError,
    RunPaused,
    StrettoError,
    scrub,
)
from stretto_providers.fallback import AllProvidersFailedError
from stretto_providers.selection import NoProviderError
from stretto_providers.wire.common import Json

logger = logging.getLogger("stretto")

# The default `code` for OpenAI's clients, and the `type` for Anthropic's.
_NAMES = {
    400: ("invalid_request", "invalid_request_error"),
    401: ("invalid_api_key", "authentication_error"),
    402: ("insufficient_quota", "billing_error"),
    403: ("permission_denied", "permission_error"),
    404: ("not_found", "not_found_error"),
    409: ("conflict", "conflict_error"),
    413: ("request_too_large", "request_too_large"),
    429: ("rate_limit_exceeded", "rate_limit_error"),
    503: ("server_is_overloaded", "overloaded_error"),
    504: ("timeout", "timeout_error"),
    529: ("server_is_overloaded", "overloaded_error"),
}
_FINAL = {"x-should-retry": "false"}
# Where a private server is, is not for callers to know.
_ADDRESS = re.compile(r" at https?://\S+(?= failed)")


class GatewayError(Halt):
    """Raise it in a hook or a route to answer with this message and status, in the caller's dialect."""

    code = "gateway"

    def __init__(
        self, message: str, status: int = 400, reason: str = "", *, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(_ADDRESS.sub("", scrub(message)))
        self.status, self.headers = status, dict(headers or {})
        default, self._type = _NAMES.get(status) or (
            _NAMES[400] if status < 500 else ("server_error", "api_error")
        )
        #: The `code` in the error's body.
        self.reason = reason or default
        #: The upstream's own error object, when it speaks the caller's dialect.
        self.original: Json | None = None

    def for_openai(self) -> tuple[int, Json]:
        error = {"message": str(self), "type": self._type, "param": None, "code": self.reason}
        if self.status == 402:  # OpenAI says that the money has run out with a 429
            return 429, {"error": self.original or {**error, "type": "insufficient_quota"}}
        return 503 if self.status == 529 else self.status, {"error": self.original or error}

    def for_anthropic(self) -> tuple[int, Json]:
        message = str(self)
        if self.reason == "context_length_exceeded":  # Claude Code compacts when it reads these words
            message = f"prompt is too long (capability_rejected: prompt_too_long). {message}"
        return self.status, {
            "type": "error",
            "error": self.original or {"type": self._type, "message": message},
        }


def as_gateway_error(error: Exception, relayed: bool = False) -> GatewayError:
    """`relayed` says that the last upstream tried was given the caller's own request."""
    if isinstance(error, GatewayError):
        return error
    message = str(error)
    if isinstance(error, ProviderError):
        return _from_provider(error, message, relayed)
    if isinstance(error, BudgetExceededError):
        return GatewayError(message.replace("; a journaled run can then be resumed", ""), 402, headers=_FINAL)
    if isinstance(error, GuardrailError):
        return GatewayError(message, 400, "invalid_prompt")
    if isinstance(error, RunPaused):
        ids = ", ".join(question.id for question in error.pending)
        message = f"Run {error.run_id} is waiting for a person to answer: {ids}."
        return GatewayError(message, 409, "run_paused", headers=_FINAL)
    if isinstance(error, ConfigError | NoProviderError):
        return GatewayError(message, 400)
    if isinstance(error, DatabaseError):
        # Its message names the server, and the caller may have no key.
        logger.error("%s", error)
        return GatewayError("The gateway cannot use its database; its log has the cause.", 503)
    if isinstance(error, StrettoError):
        return GatewayError(message, 500, error.code, headers=_FINAL)
    logger.error("A gateway request failed.", exc_info=error)
    return GatewayError(
        f"The gateway failed with {type(error).__name__}; its log has the cause.", 500, headers=_FINAL
    )


def _from_provider(error: ProviderError, message: str, relayed: bool) -> GatewayError:
    if isinstance(error, AllProvidersFailedError):
        last, relayed = error.errors[-1], False
        if isinstance(last, ProviderError) and all(type(each) is type(last) for each in error.errors):
            error = last
    headers = {} if error.retryable else dict(_FINAL)
    if error.retry_after is not None:
        headers["retry-after"] = str(math.ceil(error.retry_after))
    reason, status = "", error.status or 0
    if isinstance(error, AuthenticationError):
        # It is the server's key that was refused. A 401 would send callers looking for a fault in theirs.
        return GatewayError(message, 502, "upstream_authentication", headers=headers)
    if isinstance(error, ContextWindowError):
        status, reason = 400, "context_length_exceeded"
    elif isinstance(error, ModelNotFoundError):
        status, reason = 404, "model_not_found"
    elif isinstance(error, RateLimitError):
        status = 429
    elif isinstance(error, BadRequestError):
        status = status or 400
    elif type(error) is ProviderError and status in (400, 402, 429):
        status = 402
    elif status < 500:
        status = 502
    failure = GatewayError(message, status, reason, headers=headers)
    # Clients recover by matching an error's wording. Other servers' words for a full context match nothing.
    original = _error_object(error.body) if relayed else None
    if original and (reason != "context_length_exceeded" or _clients_know(original)):
        failure.original = original
    return failure


def _error_object(body: Any) -> Json | None:
    inner = body.get("error", body) if isinstance(body, dict) else None
    return inner if isinstance(inner, dict) and isinstance(inner.get("message"), str) else None


def _clients_know(error: Json) -> bool:
    message = error["message"]
    return (
        error.get("code") == "context_length_exceeded" or "too long" in message or "context limit" in message
    )
