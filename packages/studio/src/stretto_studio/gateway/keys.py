"""The server's keys and their budgets, which also cover a key's runs when a command goes on with them."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from stretto_protocols import Budget, ConfigError, Hooks, UnknownRunError, database_url, runs_under
from stretto_studio.launch import home

if TYPE_CHECKING:
    from stretto_compress import BudgetAlert
    from stretto_providers import ApiKey, KeyStore
    from stretto_trace import BaseJournal

logger = logging.getLogger("stretto")

#: Labels a run with the id of the key that started it.
KEY_LABEL = "stretto.key"


def open_keys() -> KeyStore:
    from stretto_providers import KeyStore

    owner_key = os.environ.get("STRETTO_API_KEY", "").strip() or None
    return KeyStore(database_url() or home() / "keys.db", owner_key=owner_key)


def key_budgets(key: ApiKey) -> list[Budget]:
    """The budgets that hold a key to its `daily_usd` and `daily_tokens`, across processes and restarts."""
    from stretto_compress import CostBudget, TokenBudget

    def alert(alert: BudgetAlert) -> None:
        logger.warning(
            "The key '%s' has used %.0f%% of today's budget.", key.name, 100 * alert.spent / alert.limit
        )

    path = database_url() or home() / "budgets.db"
    shared: dict[str, Any] = {"name": key.id, "path": path, "on_alert": alert}
    budgets: list[Budget] = []
    if key.daily_usd is not None:
        budgets.append(CostBudget(daily_usd=key.daily_usd, **shared))
    if key.daily_tokens is not None:
        budgets.append(TokenBudget(sys.maxsize, None, daily_limit=key.daily_tokens, **shared))
    return budgets


@contextmanager
def charged_to_its_key(journal: BaseJournal, run_id: str, capped: bool) -> Iterator[None]:
    """Keep a run that a key started within that key's budget. A fork is the operator's own.

    `capped` says that the run was given another budget, which stands in for a revoked key's.
    """
    key_id = None
    with suppress(UnknownRunError):
        record = journal.get(run_id)
        key_id = None if record.parent else record.labels.get(KEY_LABEL)
    if key_id is None:
        yield
        return
    with closing(open_keys()) as keys:
        key = keys.with_id(key_id)
        if key is None and not capped:
            raise ConfigError(
                f"The key that started run {run_id} was revoked. To go on with it, give --budget."
            )
        hooks = Hooks(trackers=(keys.meter(key),), budgets=tuple(key_budgets(key))) if key else Hooks()
        with runs_under(hooks):
            yield
