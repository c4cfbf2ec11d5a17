"""Cost over time, from sums that the mirror keeps, so that it takes no longer with more runs."""

from __future__ import annotations

from collections import Counter, defaultdict
from datetime import datetime
from time import time
from typing import TYPE_CHECKING, Any, Literal

import sqlalchemy as sa

from stretto_protocols import ConfigError
from stretto_studio.services.access import Caller
from stretto_studio.services.runs.models import UsageReport
from stretto_studio.storage.runs import spend

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

AMOUNTS = ("calls", "input_tokens", "output_tokens", "unpriced_calls", "cost")
INTERVALS = {"hour": 3_600, "day": 86_400}
_USUAL_INTERVALS = {"hour": 48, "day": 30}
_MOST_INTERVALS = 5_000


class Spending:
    def __init__(self, studio: Studio) -> None:
        self._studio = studio

    def report(
        self,
        caller: Caller,
        project: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        interval: Literal["hour", "day"] = "day",
        workflow: str | None = None,
    ) -> UsageReport:
        """Of each whole hour or day that the period touches."""
        seconds, end = INTERVALS[interval], until.timestamp() if until else time()
        begin = since.timestamp() if since else end - (_USUAL_INTERVALS[interval] - 1) * seconds
        begin = int(begin) // seconds * seconds
        if not 0 <= begin <= end <= min(begin + _MOST_INTERVALS * seconds, 2**34):
            raise ConfigError(
                f"`since` must be after 1970, and before `until` by at most {_MOST_INTERVALS:,} {interval}s."
            )
        query = sa.select(spend.c.start, spend.c.workflow, spend.c.agent, spend.c.model, *spend.c[AMOUNTS])
        query = query.where(caller.sees(spend.c.project_id, project), spend.c.seconds == seconds)
        query = query.where(spend.c.start >= begin, spend.c.start < end)
        if workflow is not None:
            query = query.where(spend.c.workflow == workflow)
        self._studio.runs.index.catch_up_if_near()
        with self._studio.database.read() as connection:
            rows = connection.execute(query).all()
        total = Counter(dict.fromkeys(AMOUNTS, 0))
        groups: list[defaultdict[Any, Counter[str]]] = [defaultdict(Counter) for _ in range(4)]
        for start, name, agent, model, *used in rows:
            amounts = dict(zip(AMOUNTS, used, strict=True))
            total.update(amounts)
            for group, key in zip(groups, (agent, model, name, (start, agent, model)), strict=True):
                group[key].update(amounts)
        named = {
            f"by_{what}": [
                {"name": name, **sums}
                for name, sums in sorted(group.items(), key=lambda item: (-item[1]["cost"], item[0]))
            ]
            for what, group in zip(("agent", "model", "workflow"), groups, strict=False)
        }
        buckets = [
            {"start": start, "agent": agent, "model": model, **sums}
            for (start, agent, model), sums in sorted(groups[-1].items())
        ]
        period = {"since": begin, "until": end, "interval": interval}
        return UsageReport.model_validate({**period, **named, "total": dict(total), "buckets": buckets})
