"""Hands the outbox's jobs to Temporal.

A job stays in the outbox until a worker has finished it. So a second delivery is harmless, and whatever
Temporal forgets is delivered again when a server starts.
"""

from __future__ import annotations

import asyncio
import logging
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, TLSConfig
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig

from stretto_protocols import ConfigError, scrub
from stretto_studio.jobs.outbox import Job
from stretto_studio.jobs.temporal_workflow import Delivery, JobWorkflow
from stretto_studio.settings import Settings
from stretto_studio.storage.jobs import jobs

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

#: Jobs that are on their way at one time, so that a backlog does not crowd out the workers.
_BATCH = 16
_TIMEOUT = timedelta(seconds=10)


async def connect(settings: Settings) -> Client:
    """A client whose namespace exists."""
    tls: TLSConfig | bool | None = settings.temporal_tls
    if tls is not False and (settings.temporal_tls_ca or settings.temporal_tls_cert):
        tls = TLSConfig(
            server_root_ca_cert=_read(settings.temporal_tls_ca),
            client_cert=_read(settings.temporal_tls_cert),
            client_private_key=_read(settings.temporal_tls_key),
        )
    try:
        async with asyncio.timeout(_TIMEOUT.total_seconds()):
            client = await Client.connect(
                settings.temporal_address or "",
                namespace=settings.temporal_namespace,
                api_key=settings.temporal_api_key,
                runtime=_runtime(),
                tls=bool(settings.temporal_api_key) if tls is None else tls,
            )
            await _ping(client)
    except Exception as error:  # the SDK raises RuntimeError, ValueError and its own
        raise ConfigError(
            f"Cannot use Temporal: {scrub(str(error)).rstrip('.') or 'it does not answer'}. "
            "Check the server, STRETTO_TEMPORAL_ADDRESS and the other STRETTO_TEMPORAL_ settings."
        ) from None
    return client


@cache
def _runtime() -> Runtime:
    """The SDK's native part would otherwise print its own lines into a JSON log."""
    forwarding = LogForwardingConfig(logging.getLogger("temporalio"))
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(LoggingConfig.default.filter, forwarding)))


def _read(path: Path | None) -> bytes | None:
    return path.read_bytes() if path else None


async def _ping(client: Client) -> None:
    request = DescribeNamespaceRequest(namespace=client.namespace)
    await client.workflow_service.describe_namespace(request, timeout=_TIMEOUT)


class Relay:
    def __init__(self, studio: Studio) -> None:
        self._settings, self._database, self._outbox = studio.settings, studio.database, studio.outbox
        self._client: Client | None = None
        self._started = False

    async def check(self) -> None:
        await _ping(await self._connected())

    async def deliver(self) -> None:
        """Until it is cancelled, or Temporal or the database fails. It can then be called again."""
        await self.check()
        if not self._started:  # only once, or a Temporal that fails from overload would get yet more
            await asyncio.to_thread(self._outbox.release_all)
            self._started = True
        while True:
            await self._outbox.wait()
            while batch := await asyncio.to_thread(self._undelivered):
                await asyncio.gather(*map(self._send, batch))
                await asyncio.to_thread(self._mark_delivered, batch)

    async def _connected(self) -> Client:
        self._client = self._client or await connect(self._settings)
        return self._client

    async def _send(self, job: Job) -> None:
        client, queue = await self._connected(), self._settings.temporal_task_queue
        await client.start_workflow(
            JobWorkflow.run,
            Delivery(job.kind, job.subject_id, self._settings.takeover_seconds),
            id=f"{queue}/{job.kind}/{job.subject_id}",
            task_queue=queue,
            start_signal="submit",
            start_signal_args=[job.seq],
            task_timeout=timedelta(seconds=min(2 * self._settings.takeover_seconds, 120)),
            rpc_timeout=_TIMEOUT,
        )

    def _undelivered(self) -> list[Job]:
        query = sa.select(jobs.c.seq, jobs.c.kind, jobs.c.subject_id).where(jobs.c.taken == sa.false())
        with self._database.read() as connection:
            return [Job(*row) for row in connection.execute(query.order_by(jobs.c.seq).limit(_BATCH))]

    def _mark_delivered(self, batch: list[Job]) -> None:
        """Only now, so that a server which dies halfway leaves its jobs to the others."""
        with self._database.write() as connection:
            delivered = jobs.c.seq.in_([job.seq for job in batch])
            connection.execute(jobs.update().where(delivered).values(taken=True))
