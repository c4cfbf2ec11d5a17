"""What stands between a case and the world: tools are held back, and unchanged calls are reused."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any
from weakref import WeakKeyDictionary

from stretto_optimization.datasets import as_text
from stretto_optimization.errors import SideEffectBlocked
from stretto_optimization.meter import Meter
from stretto_protocols import (
    CallableModel,
    Model,
    ModelReply,
    ModelRequest,
    ModelStep,
    Step,
    call_function,
    canonical,
    digest,
    scrub,
)


@dataclass(eq=False)
class Gate:
    """The interceptor of one run."""

    meter: Meter
    allow_tools: bool | Collection[str] = False
    tool_results: Mapping[str, Any] = field(default_factory=dict)
    #: Whose calls may be reused, and for which case and repeat. Without an owner every call is fresh.
    reuse_from: str = ""
    case: str = ""
    helper: bool = False
    #: Time that went to loading a provider's SDK, which would count against whoever runs first.
    warm_up_seconds: float = 0.0
    _occurrences: Counter[str] = field(default_factory=Counter)
    #: For each call: the scopes down to it, with whether each is a parallel branch; and its duration.
    _timings: list[tuple[list[tuple[str, bool]], float]] = field(default_factory=list)

    async def intercept(self, step: Step[Any], proceed: Callable[[], Awaitable[Any]], /) -> Any:
        if isinstance(step, ModelStep):
            return await self._model(step, proceed)
        if step.kind == "tool":
            return await self._tool(step, proceed)
        # It would fill real users' memory with cases, and show each answer to its repeats and rivals.
        if (step.kind, step.name) == ("step", "remember") and not self._allows(step.name):
            return None
        return await proceed()

    def _allows(self, name: str) -> bool:
        return self.allow_tools if isinstance(self.allow_tools, bool) else name in self.allow_tools

    async def _tool(self, step: Any, proceed: Callable[[], Awaitable[Any]]) -> Any:
        name, arguments = step.name, step.shown_input()
        toolbox = getattr(step, "toolbox", None)
        tool = toolbox.tools.get(name) if toolbox else None
        if name in self.tool_results:
            result = self.tool_results[name]
            try:
                valid = tool.validate(arguments) if tool else arguments
            except ValueError as error:
                return {"content": f"Invalid arguments: {error}.", "is_error": True}
            value = await call_function(result, **valid) if callable(result) else result
            return {"content": scrub(as_text(value)), "json": not isinstance(value, str)}
        # A tool that does not exist runs nothing, and the tools of an agent that serves as one come here too.
        if toolbox and (tool is None or getattr(tool, "member", None) is not None):
            return await proceed()
        # `idempotent` is no licence: a refund with an idempotency key would be paid once for every case.
        if not (self._allows(name) or getattr(tool, "read_only", False)):
            raise SideEffectBlocked(
                f"The tool '{name}' may have side effects, so it did not run. Allow it (allow_tools, "
                f"--allow-tool {name}), give it a result (tool_results, --tool-result {name}=TEXT), "
                "or if it changes nothing, mark it read_only."
            )
        began = perf_counter()
        outcome = await proceed()
        self._time(step, perf_counter() - began)
        return outcome

    async def _model(self, step: ModelStep, proceed: Callable[[], Awaitable[Any]]) -> Any:
        if warm_up := getattr(step.model, "warm_up", None):
            began = perf_counter()
            await warm_up()
            self.warm_up_seconds = max(self.warm_up_seconds, perf_counter() - began)
        # A resumed run has replayed some of its calls, so it can no longer count their occurrences.
        if not self.reuse_from or step.run.entries:
            return await self.meter.call(step, proceed, self.helper)
        store = self.meter.store
        request = digest(canonical([_endpoint(step.model), step.name, _request(step.request), self.case]), 16)
        self._occurrences[request] += 1
        key = f"{request}.{self._occurrences[request]}"
        if earlier := await store.call(store.item, self.reuse_from, "call", key):
            self._time(step, earlier["seconds"])
            return ModelReply.from_dict(earlier["reply"])
        began = perf_counter()
        reply: ModelReply = await self.meter.call(step, proceed, self.helper)
        self._time(step, seconds := perf_counter() - began)
        if reply.finish_reason in ("stop", "tool_calls"):
            await store.call(
                store.put_item, self.reuse_from, "call", key, {"reply": reply.to_dict(), "seconds": seconds}
            )
        return reply

    def _time(self, step: Step[Any], seconds: float) -> None:
        if self.reuse_from:
            scopes = [(scope.address, scope.kind == "branch") for scope in step.lineage()]
            self._timings.append((scopes[::-1], seconds))

    def seconds_if_fresh(self) -> float:
        """How long the calls would have taken had none been reused: in turn, but branches side by side."""
        return _duration(self._timings, 0)


def _duration(timings: list[tuple[list[tuple[str, bool]], float]], depth: int) -> float:
    own = 0.0
    children: dict[tuple[str, bool], list[tuple[list[tuple[str, bool]], float]]] = {}
    for timing in timings:
        if depth == len(timing[0]):
            own += timing[1]
        else:
            children.setdefault(timing[0][depth], []).append(timing)
    spans = [(is_branch, _duration(inside, depth + 1)) for (_, is_branch), inside in children.items()]
    in_turn = sum(span for is_branch, span in spans if not is_branch)
    return max(own, in_turn + max((span for is_branch, span in spans if is_branch), default=0.0))


_identities: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def _endpoint(model: Model) -> Any:
    """Who answers. A model that names no endpoint, such as a mock, is the same only as itself."""
    if (endpoint := getattr(model, "endpoint", None)) is not None:
        parts = [getattr(endpoint, name, endpoint) for name in ("url", "query", "headers")]
        return [type(model).__name__, parts, model.price]
    unique = os.urandom(8).hex()
    try:
        return _identities.setdefault(model.function if isinstance(model, CallableModel) else model, unique)
    except TypeError:  # it cannot be remembered, so it is never reused
        return unique


def _request(request: ModelRequest) -> Any:
    """All of a request, with tool-call ids, which differ in each run, replaced by their order."""
    ids: dict[str, int] = {}
    messages = []
    for message in request.messages:
        data = message.to_dict()
        data.pop("metadata", None)
        for part in data.get("parts", ()):
            for name in part.keys() & {"id", "call_id"}:
                part[name] = ids.setdefault(part[name], len(ids))
        messages.append(data)
    schemas = [schema and schema.text for schema in (*request.tools, request.output)]
    return [messages, schemas, request.settings.text]
