"""A tracer provider of our own that sends spans over OTLP/HTTP. Importing this needs the SDK."""

from __future__ import annotations

from collections.abc import Mapping

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult

from stretto_trace.outbox import Outbox


class Sender(SpanProcessor):
    """In place of the SDK's batch processor, which neither counts its losses nor limits a flush."""

    def __init__(
        self,
        name: str,
        endpoint: str | None,
        headers: Mapping[str, str],
        service_name: str | None,
        max_queue: int,
    ) -> None:
        self.client = OTLPSpanExporter(endpoint, headers=dict(headers))
        self.outbox = Outbox(name, self._send, max_queue, batch=256, linger=1.0)
        resource = Resource.create({"service.name": service_name} if service_name else {})
        self.provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self.provider.add_span_processor(self)

    def on_end(self, span: ReadableSpan) -> None:
        self.outbox.put(span)

    def _send(self, spans: list[ReadableSpan]) -> None:
        if self.client.export(spans) is not SpanExportResult.SUCCESS:
            raise ConnectionError("the receiver did not take them; check its address and keys")
