"""Error bodies, from any dialect, as typed errors."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Mapping
from typing import Any

from stretto_protocols import (
    AuthenticationError,
    BadRequestError,
    ContextWindowError,
    ModelNotFoundError,
    ProviderError,
    ProviderUnavailableError,
    RateLimitError,
)

# An error inside a stream comes after HTTP 200, so only its body says what kind it is.
_STATUS_OF_CODE = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "model_not_found": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
_OUT_OF_CREDIT = re.compile("insufficient_quota|enforced_spend_limit_reached|credit balance is too low")
_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|prompt[ _](is[ _])?too[ _]long|input token count.*exceeds", re.I
)
_BAD_KEY = re.compile("API key not valid|pass a valid API key|API_KEY_INVALID")
_NO_MODEL = re.compile(
    r"model_not_found|invalid model|unknown model|model \S+ (not found|does not exist)", re.I
)


def decode_error(body: Any, status: int | None = None, headers: Mapping[str, str] = {}) -> ProviderError:
    """The error for a failed response, or with no `status`, for an error that came after HTTP 200."""
    error = body[0] if isinstance(body, list) and body else body
    if isinstance(error, dict):
        error = error.get("error") or error
    fields = error if isinstance(error, dict) else {"message": error}
    message = str(fields.get("message") or fields.get("detail") or error or "")
    code, text = str(fields.get("code")), json.dumps(error, default=str)

    accepted = status is None
    if status is None:
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else _STATUS_OF_CODE.get(code)
        status = status or _STATUS_OF_CODE.get(str(fields.get("type")), 500)

    kind: type[ProviderError]
    if status == 402 or _OUT_OF_CREDIT.search(text):
        kind = ProviderError
    elif status in (401, 403) or _BAD_KEY.search(text):
        kind = AuthenticationError
    elif status == 429:
        kind = RateLimitError
    elif _TOO_LONG.search(text):
        kind = ContextWindowError
    elif status >= 500 or status in (408, 409):
        kind = ProviderUnavailableError
    elif status == 404 or _NO_MODEL.search(text):
        kind = ModelNotFoundError
    else:
        kind = BadRequestError if status >= 400 else ProviderError
    return kind(
        message,
        status=status,
        retryable={"true": True, "false": False}.get(headers.get("x-should-retry", "")),
        retry_after=_retry_after(headers),
        # A gateway's timeout says nothing of what the model behind it went on to do.
        maybe_billed=kind is ProviderUnavailableError and (accepted or status in (504, 524)),
        body=body,
    )


def cut_stream() -> ProviderError:
    return ProviderUnavailableError("the stream ended before the answer did", maybe_billed=True)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit
    from email.utils import mktime_tz, parsedate_tz

    date = parsedate_tz(value)
    return max(0.0, mktime_tz(date) - time.time()) if date else None
