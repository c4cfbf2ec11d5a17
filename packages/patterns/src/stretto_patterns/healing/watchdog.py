"""Runs the detectors on the seam, so a loop is caught at the very call, however fast the model is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar

from stretto_patterns.healing.detectors import Detection, LoopDetector, RegressionDetector, StallDetector
from stretto_patterns.healing.policy import EscalateToUser, HealingConfig, HealingError, RetryWithHint
from stretto_patterns.tool_calls import ToolStep, tool_error
from stretto_protocols import (
    Message,
    ModelStep,
    Scope,
    Step,
    StepTimeoutError,
    ask,
    attempt,
    canonical,
    emit_event,
)

D = TypeVar("D")
Proceed = Callable[[], Awaitable[Any]]
#: An agent, apart from its namesakes in other branches.
Worker = tuple[Scope | None, str]


@dataclass
class _Seen:
    """What one run has done, read from its log, which a resume rebuilds."""

    position: int = 0
    calls: defaultdict[Worker, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))
    confidences: defaultdict[Worker, list[float]] = field(default_factory=lambda: defaultdict(list))
    hints: int = 0
    pending_hint: str = ""


class Watchdog:
    def __init__(self, config: HealingConfig) -> None:
        self.config = config
        self.stall = self._detector(StallDetector)
        self.loop = self._detector(LoopDetector)
        self.regression = self._detector(RegressionDetector)

    def _detector(self, kind: type[D]) -> D | None:
        return next((found for found in self.config.detectors or () if isinstance(found, kind)), None)

    async def intercept(self, step: Step[Any], proceed: Proceed) -> Any:
        seen = self._catch_up(step)
        if isinstance(step, ToolStep):
            if self.loop:
                calls = [*seen.calls[_worker(step)][-self.loop.window :], _call(step)]
                if (detection := self.loop.check(calls)) and (hint := await self._act(detection, seen)):
                    return tool_error(f"This call did not run. {hint}")
            # An agent that serves as a tool is watched through its own steps.
            if getattr(step.toolbox.tools.get(step.name), "member", None) is None:
                return await self._watch(step, proceed, seen)
        elif isinstance(step, ModelStep):
            if seen.pending_hint:
                messages = [*step.request.messages, Message.user(seen.pending_hint)]
                step.request, seen.pending_hint = replace(step.request, messages=messages), ""
            return await self._watch(step, proceed, seen)
        elif _is_confidence(step) and self.regression:
            value = await proceed()
            earlier = seen.confidences[_worker(step)]
            if value is not None and (detection := self.regression.check([*earlier, value])):
                seen.pending_hint = await self._act(detection, seen)
            return value
        return await proceed()

    async def _watch(self, step: Step[Any], proceed: Proceed, seen: _Seen) -> Any:
        if self.stall is None:
            return await proceed()

        def progress() -> int:
            return step.chunks if isinstance(step, ModelStep) else 0

        while True:
            try:
                return await attempt("watched", "", proceed, timeout=self.stall.timeout_s, progress=progress)
            except StepTimeoutError as error:
                if error.what != "'watched'":
                    raise
            hint = await self._act(self.stall.detection(step.kind, step.name), seen)
            if isinstance(step, ModelStep):
                step.send("restart", "The model call stalled.")
            elif hint and step.effect is None:
                return tool_error(hint)
            # A side effect that was cut short is tried again, which asks a person whether it took place.

    async def _act(self, detection: Detection, seen: _Seen) -> str:
        """Apply the policy. Returns the hint for the model, if the run goes on with one."""
        action = self.config.decide(detection)
        emit_event("healing_detection", {**asdict(detection), "action": type(action).__name__})
        reason = "The healing policy stops the run."
        if isinstance(action, RetryWithHint):
            if seen.hints < self.config.max_hints:
                seen.hints += 1
                return f"{detection.summary} {action.hint}"
            reason = f"The run had already had max_hints={self.config.max_hints} hints."
        elif isinstance(action, EscalateToUser):
            answer = await ask(f"{detection.summary} {action.question}", asdict(detection), kind="review")
            if answer["decision"] == "approve":
                return ""
            reason = f"A person stopped the run. {answer.get('reason') or ''}"
        raise HealingError(f"{detection.summary} {reason}".strip(), detection)

    def _catch_up(self, step: Step[Any]) -> _Seen:
        state, log = step.run.state, step.run.log
        seen: _Seen = state.get(self) or state.setdefault(self, _Seen())
        for ended in log[seen.position :]:
            if ended.error is None and not ended.reused and self in ended.hooks.interceptors:
                if isinstance(ended, ToolStep):
                    seen.calls[_worker(ended)].append(_call(ended))
                elif _is_confidence(ended) and ended.value is not None:
                    seen.confidences[_worker(ended)].append(ended.value)
        seen.position = len(log)
        return seen


def _is_confidence(step: Step[Any]) -> bool:
    return step.kind == "step" and step.name == "confidence"


def _call(step: ToolStep) -> tuple[str, str]:
    return step.name, canonical(step.call.arguments)


def _worker(step: Step[Any]) -> Worker:
    speaker = step.speaker()
    branch = next((above for above in speaker.lineage() if above.kind == "branch"), None)
    return branch, step.key if _is_confidence(step) else speaker.name
