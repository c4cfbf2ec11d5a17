"""Spans for Langfuse, which takes them over OTLP."""

from __future__ import annotations

import os
from base64 import b64encode
from typing import Any

from opentelemetry.trace import TracerProvider
from opentelemetry.util.re import parse_env_headers

from stretto_protocols import ConfigError, Usage, register_secret
from stretto_trace.exporters.otel import OTelExporter
from stretto_trace.outbox import MAX_QUEUE
from stretto_trace.spans.attributes import A, Attributes
from stretto_trace.spans.builder import SpanBuilder

_TYPES = {"model": "generation", "agent": "agent", "tool": "tool", "pattern": "chain"}
_SOURCES = {
    "langfuse.observation.input": ("gen_ai.input.messages", "gen_ai.tool.call.arguments", A.INPUT),
    "langfuse.observation.output": ("gen_ai.output.messages", "gen_ai.tool.call.result", A.OUTPUT),
    "langfuse.observation.model.name": ("gen_ai.request.model",),
    "session.id": ("gen_ai.conversation.id",),
}


class LangfuseExporter(OTelExporter):
    """Sends runs to the Langfuse at `host`, which has no default. A run's thread is its session.

    The arguments default to `LANGFUSE_PUBLIC_KEY`, `LANGFUSE_SECRET_KEY`, and `LANGFUSE_BASE_URL`
    or `LANGFUSE_HOST`.
    """

    _EXTRA = "langfuse"

    def __init__(
        self,
        public_key: str | None = None,
        secret_key: str | None = None,
        host: str | None = None,
        *,
        service_name: str | None = None,
        include_content: bool = False,
        max_queue: int = MAX_QUEUE,
    ) -> None:
        env = os.environ.get
        public_key, secret_key = (
            public_key or env("LANGFUSE_PUBLIC_KEY"),
            secret_key or env("LANGFUSE_SECRET_KEY"),
        )
        host = host or env("LANGFUSE_BASE_URL") or env("LANGFUSE_HOST")
        if not host:
            raise ConfigError(
                "LangfuseExporter needs the address of your Langfuse, its cloud included: pass host=... or "
                "set LANGFUSE_BASE_URL."
            )
        if not public_key or not secret_key:
            raise ConfigError(
                "LangfuseExporter needs a project's keys: pass public_key and secret_key, or set "
                "LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY."
            )
        register_secret(secret_key)
        # The OTLP client adds the headers in these variables, which hold the keys of some other backend.
        foreign = env("OTEL_EXPORTER_OTLP_TRACES_HEADERS") or env("OTEL_EXPORTER_OTLP_HEADERS") or ""
        headers = dict.fromkeys(parse_env_headers(foreign, liberal=True), "")
        headers["authorization"] = "Basic " + b64encode(f"{public_key}:{secret_key}".encode()).decode()
        headers["x-langfuse-ingestion-version"] = "4"
        super().__init__(
            f"{host.rstrip('/')}/api/public/otel/v1/traces",
            service_name=service_name,
            headers=headers,
            include_content=include_content,
            max_queue=max_queue,
        )

    def _builder(self, provider: TracerProvider, include_content: bool) -> SpanBuilder:
        # The application's spans go elsewhere, and must not get parents that only Langfuse has.
        return _Observations(provider, include_content, set_current=False)


class _Observations(SpanBuilder):
    def _extend(self, kind: str, attributes: Attributes, payload: dict[str, Any]) -> Attributes:
        attributes["langfuse.observation.type"] = _TYPES.get(kind, "span")
        for name, sources in _SOURCES.items():
            attributes[name] = next((attributes[source] for source in sources if source in attributes), None)
        if kind == "model" and (given := payload.get("usage")):
            usage = Usage().to_dict() | {"cost": None} | given  # an event made by hand may have only some
            read, written = usage["cache_read_tokens"], usage["cache_write_tokens"]
            # Langfuse adds these up, so each token is in one of them only.
            attributes["langfuse.observation.usage_details"] = {
                "input": usage["input_tokens"] - read - written,
                "input_cached_tokens": read,
                "input_cache_creation": written,
                "output": usage["output_tokens"] - usage["reasoning_tokens"],
                "output_reasoning_tokens": usage["reasoning_tokens"],
                "total": usage["input_tokens"] + usage["output_tokens"],
            }
            if usage["cost"] is not None:
                attributes["langfuse.observation.cost_details"] = {"total": usage["cost"]}
        return attributes
