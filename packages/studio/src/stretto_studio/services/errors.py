"""Why a service refuses. Input that can never work is a `ConfigError`."""

from __future__ import annotations

from stretto_protocols import StrettoError


class NotSignedInError(StrettoError):
    code = "not_signed_in"


class ForbiddenError(StrettoError):
    code = "forbidden"


class NotFoundError(StrettoError, LookupError):
    """Also for what exists in a project that the caller is not in."""

    code = "not_found"

    def __init__(self, what: str, advice: str = "") -> None:
        super().__init__(f"There is no such {what}. {advice}".rstrip())


class ConflictError(StrettoError):
    """The request is fine, but not in the state that things are in."""

    code = "conflict"


class ThrottledError(StrettoError):
    code = "throttled"

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after
