"""Spans for an agent or a pattern, with no bus to set up."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import lru_cache
from typing import Any, TypeVar, overload

from opentelemetry.trace import TracerProvider

from stretto_protocols import ConfigError, Hooks
from stretto_trace.spans.builder import SpanBuilder

T = TypeVar("T")
C = TypeVar("C", bound=type)


@overload
def traced_pattern(cls: C, /) -> C: ...
@overload
def traced_pattern(
    *, tracer_provider: TracerProvider | None = None, include_content: bool = False
) -> Callable[[C], C]: ...
def traced_pattern(
    cls: Any = None, /, *, tracer_provider: TracerProvider | None = None, include_content: bool = False
) -> Any:
    """Make every run of a pattern class, and all inside it, emit spans; by default to the global provider."""

    def decorate(cls: C) -> C:
        if not isinstance(cls, type):
            raise ConfigError("traced_pattern decorates a class. For a pattern object, use traced_agent().")
        _trace_class(cls, _spans(tracer_provider, include_content))
        return cls

    return decorate if cls is None else decorate(cls)


def traced_agent(
    agent: T, *, tracer_provider: TracerProvider | None = None, include_content: bool = False
) -> T:
    """A copy of an agent or pattern that emits spans. It keeps its hooks, and can resume the same runs."""
    spans = _spans(tracer_provider, include_content)
    hooks = _with_spans(agent, spans)
    twin: Any = copy(agent)
    kind: type = type(agent)
    twin.__class__ = _traced_subclass(kind, spans)
    twin._hooks = hooks
    traced: T = twin
    return traced


@lru_cache(maxsize=64)
def _spans(provider: TracerProvider | None, include_content: bool) -> SpanBuilder:
    """Shared, since a run counts one bus once: a traced agent in a traced pattern gets one span."""
    return SpanBuilder(provider, include_content)


@lru_cache(maxsize=256)
def _traced_subclass(base: type, spans: SpanBuilder) -> type:
    cls = type(base.__name__, (base,), {"__module__": base.__module__})
    _trace_class(cls, spans)
    return cls


def _trace_class(cls: Any, spans: SpanBuilder) -> None:
    cls._hooks = _with_spans(cls, spans)
    set_bus = cls.set_trace_bus

    def set_trace_bus(self: Any, *buses: Any) -> Any:
        set_bus(self, *buses)
        self._hooks = _with_spans(self, spans)
        return self

    cls.set_trace_bus = set_trace_bus


def _with_spans(definition: Any, spans: SpanBuilder) -> Hooks:
    hooks = getattr(definition, "_hooks", None)
    if not isinstance(hooks, Hooks):
        raise ConfigError(f"Only an agent or a pattern can be traced, not {definition!r:.80}.")
    return hooks._replace(buses=(*[bus for bus in hooks.buses if bus is not spans], spans))
