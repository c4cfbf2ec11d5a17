"""Spans for Jaeger, Tempo, Datadog, Honeycomb, or any other OpenTelemetry backend."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from opentelemetry.trace import TracerProvider

from stretto_protocols import ConfigError, TraceEvent, install_hint, register_secret
from stretto_trace.exporters.base import QueuedExporter
from stretto_trace.outbox import FLUSH_SECONDS, MAX_QUEUE, Outbox
from stretto_trace.spans.builder import SpanBuilder

if TYPE_CHECKING:
    from stretto_trace.exporters.otlp import Sender


class OTelExporter(QueuedExporter):
    """Sends spans to an OTLP/HTTP `endpoint`, or makes them with your own `tracer_provider`.

    With neither, it follows the `OTEL_EXPORTER_OTLP_*` variables. It never sets the global provider.
    Messages, arguments, results and error texts are sent only with `include_content`.
    """

    _EXTRA = "otel"
    _sender: Sender | None = None

    def __init__(
        self,
        endpoint: str | None = None,
        *,
        service_name: str | None = None,
        headers: Mapping[str, str] | None = None,
        tracer_provider: TracerProvider | None = None,
        include_content: bool = False,
        max_queue: int = MAX_QUEUE,
    ) -> None:
        if tracer_provider is None:
            self._sender = self._connect(endpoint, headers or {}, service_name, max_queue)
            tracer_provider, self._outbox = self._sender.provider, self._sender.outbox
        elif endpoint or headers or service_name:
            raise ConfigError(
                "A tracer_provider has its own endpoint, headers and service_name. Give it alone."
            )
        else:
            self._outbox = Outbox(type(self).__name__, len, max_queue)  # the provider has its own queue
        self._provider = tracer_provider
        self._spans = self._builder(tracer_provider, include_content)

    def export_event(self, event: TraceEvent) -> None:
        self._spans.emit(event)

    def flush(self, timeout: float = FLUSH_SECONDS) -> bool:
        if self._sender is None and hasattr(self._provider, "force_flush"):
            return bool(self._provider.force_flush(int(timeout * 1000)))
        return super().flush(timeout)

    def shutdown(self, timeout: float = FLUSH_SECONDS) -> None:
        """End the open spans and send all. A provider that you gave stays open."""
        self._spans.abandon()
        if self._sender is None:
            self.flush(timeout)
        elif not self._outbox.closed:
            self._outbox.close(timeout)
            self._sender.client.shutdown()  # type: ignore[no-untyped-call]

    def _builder(self, provider: TracerProvider, include_content: bool) -> SpanBuilder:
        return SpanBuilder(provider, include_content)

    def _connect(
        self, endpoint: str | None, headers: Mapping[str, str], service_name: str | None, max_queue: int
    ) -> Sender:
        name = type(self).__name__
        for header, value in headers.items():
            # Not every header: a secret is also removed from tool results, where a data set's name may be.
            if re.search("auth|key|token|secret|honeycomb-team", header, re.IGNORECASE):
                register_secret(value.rpartition(" ")[2])
        if endpoint:
            address = urlsplit(endpoint)
            if address.scheme not in ("http", "https") or not address.hostname:
                raise ConfigError(f"{name} needs an address that starts with http:// or https://.")
            if not address.path.strip("/"):
                endpoint = address._replace(path="/v1/traces").geturl()
        try:
            from stretto_trace.exporters import otlp
        except ImportError as error:
            raise ConfigError(
                f"{name} needs the OpenTelemetry SDK. {install_hint('trace', self._EXTRA)}"
            ) from error
        if not service_name and not os.environ.get("OTEL_SERVICE_NAME"):
            service_name = (
                None if "service.name" in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "") else "stretto"
            )
        return otlp.Sender(name, endpoint or None, headers, service_name, max_queue)
