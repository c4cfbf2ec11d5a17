"""A ledger from the plain settings of a blueprint's `context:` section."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from stretto_context.checks import choice, require_positive, require_share
from stretto_context.compression import CompressionPolicy, ContextCompressor
from stretto_context.ledger import ContextLedger
from stretto_context.redaction import ContextRedactor
from stretto_context.retrieval import TrustAwareRetriever
from stretto_context.session import SessionBackend, SessionMemory
from stretto_protocols import ConfigError, did_you_mean, stretto_home

Settings = Mapping[str, Any]


def ledger_from_settings(
    memory: Settings | None = None,
    redaction: Settings | None = None,
    compression: Settings | None = None,
    *,
    url: str | None = None,
    scope: str | None = None,
) -> ContextLedger:
    """A section that is `None` is off; one that is empty has its defaults.

    Sessions go in the PostgreSQL database at `url` if there is one, and belong to `scope`.
    """
    tiers = _read("memory", memory, working_max_tokens=50_000, session_backend="json", semantic_enabled=False)
    secrets = _read("redaction", redaction, max_sensitivity="internal", exclude_above=False)
    cuts = _read(
        "compression",
        compression,
        policy="none",
        target_ratio=None,
        threshold_tokens=10_000,
        floor_tokens=None,
    )
    require_positive(
        working_max_tokens=tiers["working_max_tokens"], threshold_tokens=cuts["threshold_tokens"]
    )
    backend = choice(SessionBackend, tiers["session_backend"], "session backend")
    return ContextLedger(
        max_tokens=tiers["working_max_tokens"],
        sessions=None
        if memory is None
        else partial(
            SessionMemory,
            backend=backend,
            storage_path=url or stretto_home().absolute() / "sessions",
            scope=scope,
        ),
        retriever=TrustAwareRetriever() if tiers["semantic_enabled"] else None,
        redactor=None if redaction is None else ContextRedactor(**secrets),
        compressor=_compressor(**cuts),
    )


def _compressor(
    policy: str, target_ratio: float | None, threshold_tokens: int, floor_tokens: int | None
) -> ContextCompressor | None:
    if target_ratio is not None:
        require_share(target_ratio=target_ratio)
        by_ratio = int(threshold_tokens * target_ratio)
        floor_tokens = by_ratio if floor_tokens is None else min(floor_tokens, by_ratio)
    compressor = ContextCompressor(policy, threshold_tokens, floor_tokens)
    return None if compressor.policy is CompressionPolicy.NONE else compressor


def _read(section: str, given: Settings | None, **defaults: Any) -> dict[str, Any]:
    for key in given or ():
        if key not in defaults:
            raise ConfigError(
                f"context.{section} has no setting '{key}'. {did_you_mean(key, list(defaults))}"
            )
    return defaults | {key: value for key, value in (given or {}).items() if value is not None}
