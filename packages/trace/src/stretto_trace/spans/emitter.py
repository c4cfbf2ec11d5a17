"""Spans written by hand, for code that is not a Stretto run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from opentelemetry import context, trace
from opentelemetry.trace import Span, StatusCode, TracerProvider

from stretto_trace.serialize import clean, plain
from stretto_trace.spans.attributes import A, as_attributes


class OpenSpan:
    """A started span. As a context manager it is the current span, and ends itself; or call `end()`."""

    def __init__(self, span: Span, emitter: PatternSpanEmitter) -> None:
        self.span, self._emitter = span, emitter

    def __getattr__(self, name: str) -> Any:
        return getattr(self.span, name)

    def __enter__(self) -> Span:
        self._token = context.attach(trace.set_span_in_context(self.span))
        return self.span

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        context.detach(self._token)
        if isinstance(error, Exception):
            self._emitter.set_error(self.span, error)
        self.span.end()


class PatternSpanEmitter:
    """Makes spans with the same names and attributes as those of a run."""

    def __init__(
        self, tracer_provider: TracerProvider | None = None, *, include_content: bool = False
    ) -> None:
        self._tracer = trace.get_tracer("stretto", tracer_provider=tracer_provider)
        self.include_content = include_content

    def pattern_span(self, name: str, attrs: Mapping[str, Any] | None = None) -> OpenSpan:
        """Keys of `attrs` that have no dot go under `stretto.pattern.`."""
        own = {key if "." in key else f"stretto.pattern.{key}": value for key, value in (attrs or {}).items()}
        return self._start(
            "invoke_workflow", name, None, {A.PATTERN_TYPE: name, "gen_ai.workflow.name": name, **own}
        )

    def agent_span(
        self, name: str, parent: Span | OpenSpan | None = None, role: str | None = None
    ) -> OpenSpan:
        attributes = {A.AGENT_NAME: name, "gen_ai.agent.name": name, A.AGENT_ROLE: role}
        return self._start("invoke_agent", name, parent, attributes)

    @staticmethod
    def set_pattern_result(
        span: Span | OpenSpan,
        output_length: int | None = None,
        rounds: int | None = None,
        consensus: bool | float | None = None,
        escalated: bool | None = None,
        duration_ms: float | None = None,
        token_estimate: int | None = None,
        cost_estimate: float | None = None,
    ) -> None:
        values = {
            A.EXEC_OUTPUT_LENGTH: output_length,
            A.PATTERN_ROUNDS: rounds,
            A.PATTERN_CONSENSUS: consensus,
            A.PATTERN_ESCALATED: escalated,
            A.EXEC_DURATION_MS: duration_ms,
            A.EXEC_TOKEN_ESTIMATE: token_estimate,
            A.COST_TOTAL_USD: cost_estimate,
        }
        span.set_attributes(as_attributes(values))

    @staticmethod
    def set_routing_info(
        span: Span | OpenSpan,
        difficulty: int,
        selected_model: str,
        cost_estimate: float | None = None,
        category: str | None = None,
        alternatives: Sequence[str] = (),
    ) -> None:
        values = {
            A.ROUTER_DIFFICULTY: difficulty,
            A.ROUTER_SELECTED_MODEL: selected_model,
            A.ROUTER_COST_ESTIMATE: cost_estimate,
            A.ROUTER_CATEGORY: category,
            A.ROUTER_ALTERNATIVES: ", ".join(alternatives) or None,
        }
        span.set_attributes(as_attributes(plain(values)))

    @staticmethod
    def set_compression_info(
        span: Span | OpenSpan, input_tokens: int, output_tokens: int, savings_pct: float
    ) -> None:
        span.set_attribute(A.COMPRESS_INPUT_TOKENS, input_tokens)
        span.set_attribute(A.COMPRESS_OUTPUT_TOKENS, output_tokens)
        span.set_attribute(A.COMPRESS_SAVINGS_PCT, savings_pct)

    def set_error(self, span: Span | OpenSpan, error: BaseException) -> None:
        """An error's text can quote a message, so it needs `include_content`."""
        kind = type(error).__name__
        span.set_attribute("error.type", kind)
        span.set_status(StatusCode.ERROR, clean(str(error)) if self.include_content else kind)

    def _start(
        self, operation: str, name: str, parent: Span | OpenSpan | None, values: dict[str, Any]
    ) -> OpenSpan:
        above = parent.span if isinstance(parent, OpenSpan) else parent
        span = self._tracer.start_span(
            clean(f"{operation} {name}"),
            trace.set_span_in_context(above) if above else None,
            attributes=as_attributes(plain({"gen_ai.operation.name": operation, **values})),
        )
        return OpenSpan(span, self)
