"""Which workflows and models a key may use."""

from __future__ import annotations

from stretto_studio.services.access import Caller
from stretto_studio.services.accounts.keys import _NO_MODELS
from stretto_studio.services.errors import ForbiddenError


def require_allowed(caller: Caller, *names: str) -> None:
    """A key's `models` hold as in the gateway. One that is kept out of the gateway has all of its project."""
    key = caller.key
    if key and _NO_MODELS not in key.models and not any(map(key.allows, names)):
        raise ForbiddenError(f"This key may not use '{names[0]}'. It may use: {', '.join(key.models)}.")
