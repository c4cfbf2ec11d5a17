"""All that Temporal knows of a job: its kind, its subject's id, and its rows in the outbox.

Workers of different releases replay this workflow, so a change to its steps needs `workflow.patched`.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ACTIVITY = "stretto.execute"

_FOREVER = timedelta(days=3650)
_RETRY = RetryPolicy(timedelta(seconds=1), 1.5, timedelta(seconds=30))


@dataclass
class Delivery:
    kind: str
    subject_id: str
    takeover_seconds: float


# The sandbox would import the whole studio again for every job.
@workflow.defn(name="stretto.job", sandboxed=False)
class JobWorkflow:
    """One for each subject, so that its jobs take turns."""

    def __init__(self) -> None:
        self._seqs: list[int] = []

    @workflow.signal
    def submit(self, seq: int) -> None:
        self._seqs.append(seq)

    @workflow.run
    async def run(self, delivery: Delivery) -> None:
        # Temporal does not let a workflow end while a signal is on its way in.
        while self._seqs:
            seqs, self._seqs = self._seqs, []
            await workflow.execute_activity(
                ACTIVITY,
                args=[delivery.kind, delivery.subject_id, seqs],
                start_to_close_timeout=_FOREVER,
                heartbeat_timeout=timedelta(seconds=delivery.takeover_seconds),
                retry_policy=_RETRY,
            )
