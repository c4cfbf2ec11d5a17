"""The gateway's own dependencies are imported on first use, so that its names exist without them."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import Any

from stretto_protocols import ConfigError, install_hint


@cache
def require(module: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"The gateway needs its extra ({error}). {install_hint('providers', 'gateway')}"
        ) from None
