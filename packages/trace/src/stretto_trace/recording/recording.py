"""Records the model and tool calls of a block of code once, and plays them back from then on."""

from __future__ import annotations

import asyncio
import difflib
import json
import os
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Collection
from contextlib import ExitStack
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Literal, Self

from stretto_protocols import (
    PLAIN,
    CallStep,
    Codec,
    ConfigError,
    Emit,
    Message,
    Model,
    ModelReply,
    ModelRequest,
    ModelStep,
    Price,
    Step,
    Usage,
    canonical,
    codec_for,
    describe,
    intercept_all,
    return_type,
)
from stretto_trace.recording import file
from stretto_trace.recording.file import Call, Masker, RecordingError
from stretto_trace.recording.playback import (
    Keep,
    Order,
    Outcome,
    ToolChoice,
    act_out,
    is_chosen,
    replace_invoke,
    replace_respond,
    take_down,
    take_down_reply,
    tool_of,
)

Mode = Literal["new", "all", "none"]
MODES = ("new", "all", "none")

_AGAIN = "If that is intended, record it again: pytest --stretto-record=all, or mode='all'."

#: The tools and steps, with their kinds, that the current call is made from and that a playback skips.
_within: ContextVar[tuple[tuple[str, str], ...]] = ContextVar("stretto_recording", default=())


class _Charge(Model):
    """Stands for a model call inside a tool that is played whole, so that the run's usage is the same."""

    def __init__(self, model: str, **usage: Any) -> None:
        self.model_id, self._usage = model, Usage.from_dict(usage)
        self.price = None if self._usage.cost is None else Price(0, 0)

    async def respond(self, request: ModelRequest, emit: Emit | None) -> ModelReply:
        return ModelReply(Message.assistant(""), self._usage)


class Recording:
    """A `with` block whose calls, in any flow and thread, are recorded to `path` or played from it.

    `mode` is `new` (record if there is no file), `all` (record again) or `none` (only play). The
    default is `new`, or `none` where `CI` is set. `real_tools` (all, or by name) always run instead.
    `steps` names calls of `step()`, such as a clock's, to record too. `redact` rewrites text before it
    is stored or compared. A call that was cancelled waits up to `timeout` seconds to be cancelled again.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        mode: Mode | None = None,
        *,
        real_tools: ToolChoice = False,
        steps: Collection[str] = (),
        redact: Callable[[str], str] | None = None,
        timeout: float = 60.0,
    ) -> None:
        if mode is not None and mode not in MODES:
            raise ConfigError(f"A recording's mode is 'new', 'all' or 'none', not {mode!r}.")
        in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
        self.path, self.mode = Path(path), mode or ("none" if in_ci else "new")
        self._real_tools, self._steps, self._redact, self._timeout = real_tools, steps, redact, timeout

    def __enter__(self) -> Self:
        #: Whether calls are being made for real.
        self.is_recording = self.mode == "all" or (self.mode == "new" and not self.path.exists())
        self._mask = Masker(self._redact)
        self._calls: list[Call] = []
        self._asking: list[str] = []
        self._made: list[tuple[Call, tuple[tuple[str, str], ...]]] = []
        self._begun: Counter[str] = Counter()
        self._failure: RecordingError | None = None
        if not self.is_recording and self.path.exists():
            self._calls, self._asking = file.read(self.path)
        self._unplayed: dict[str, deque[int]] = {}
        for rank, call in sorted(enumerate(self._calls), key=lambda pair: pair[1].repeat):
            self._unplayed.setdefault(canonical(call.identity()), deque()).append(rank)
        self._orders: dict[asyncio.AbstractEventLoop, Order] = {}
        self._stack = ExitStack()
        self._stack.enter_context(intercept_all(self))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._stack.close()
        if self._failure and error is not self._failure and isinstance(error, Exception | None):
            raise self._failure  # the code caught it, and whatever went wrong next follows from it
        if error is not None:
            return
        if self.is_recording:
            self._save()
        elif left := [self._calls[rank] for rank in self._left()]:
            listed = "".join(f"\n  {call.kind} '{call.name}' in '{call.path}'" for call in left[:10])
            raise RecordingError(
                f"{len(left)} of the {len(self._calls)} calls in {self.path} were not made:{listed}\n{_AGAIN}"
            )

    async def intercept(self, step: Step[Any], proceed: Callable[[], Awaitable[Any]], /) -> Any:
        if isinstance(step, ModelStep):
            if not isinstance(step.model, _Charge):
                self._stand_in_for_model(step)
        elif tool := tool_of(step):
            if not is_chosen(self._real_tools, step.name) and (
                self.is_recording or step.name not in self._asking
            ):
                replace_invoke(step, lambda valid: self._call(step, valid, lambda: tool.invoke(valid), PLAIN))
        elif step.kind == "question":
            # A playback could not ask for such a tool, so it runs, and the calls inside it are played.
            self._asking += [name for _, name in _within.get() if name not in self._asking]
        elif isinstance(step, CallStep) and step.kind == "step" and is_chosen(self._steps, step.name):
            codec = codec_for(return_type(step.function)) if step.codec is PLAIN else step.codec
            return await self._call(step, step.args, proceed, codec)
        return await proceed()

    def _stand_in_for_model(self, step: ModelStep) -> None:
        model = step.model

        def respond(request: ModelRequest, emit: Emit | None) -> Awaitable[Any]:
            # The step's own request has no limit that a budget lowered.
            call = self._describe(step, file.request_data(step.request))
            if self.is_recording:
                return take_down_reply(model, request, emit, self._keeper(call))
            return self._play(call, emit)

        replace_respond(step, respond)

    async def _call(
        self, step: Step[Any], arguments: Any, work: Callable[[], Awaitable[Any]], codec: Codec
    ) -> Any:
        call = self._describe(step, {"arguments": json.loads(describe(arguments))})
        if not self.is_recording:
            return await self._play(call, None, codec)
        keep, start = self._keeper(call), len(step.run.log)

        def keep_with_usage(outcome: Outcome) -> None:
            inside = [each for each in step.run.log[start:] if step in each.lineage()]
            spent = [{"model": each.name, **each.usage.to_dict()} for each in inside if each.usage]
            keep({**outcome, "spent": spent} if spent else outcome)

        token = _within.set((*_within.get(), (step.kind, step.name)))
        try:
            return await take_down(work(), keep_with_usage, codec)
        finally:
            _within.reset(token)

    def _describe(self, step: Step[Any], request: dict[str, Any]) -> Call:
        return Call(step.kind, step.name, step.path, file.by_lines(self._mask.data(request)), {})

    def _keeper(self, call: Call) -> Keep:
        identity, within = canonical(call.identity()), _within.get()
        call.repeat = self._begun[identity]
        self._begun[identity] += 1

        def keep(outcome: Outcome) -> None:
            call.outcome = self._mask.outcome(outcome)
            self._made.append((call, within))

        return keep

    def _save(self) -> None:
        def runs(kind: str, name: str) -> bool:
            return kind == "tool" and name in self._asking

        calls = [
            call
            for call, within in self._made
            if not runs(call.kind, call.name) and all(runs(*outer) for outer in within)
        ]
        file.write(self.path, calls, self._asking)

    async def _play(self, call: Call, emit: Emit | None, codec: Codec = ModelStep.codec) -> Any:
        if not (ranks := self._unplayed.get(canonical(call.identity()))):
            raise self._fail(self._mismatch(call))
        loop = asyncio.get_running_loop()
        if loop not in self._orders:
            self._orders[loop] = Order(
                [rank for rank in self._left() if "cancelled" not in self._calls[rank].outcome]
            )
        rank = ranks.popleft()
        outcome = self._calls[rank].outcome
        for spent in outcome.get("spent", ()):
            await _Charge(**spent).generate(ModelRequest(()))
        if "cancelled" not in outcome:
            await self._orders[loop].turn(rank)
            return await act_out(outcome, codec, emit, anew=True)
        try:
            async with asyncio.timeout(self._timeout):
                await act_out(outcome, codec, emit)
        except TimeoutError:
            raise self._fail(
                f"Call {rank + 1} in {self.path} was cancelled when it was recorded, but now nothing "
                f"cancelled it within timeout={self._timeout:g} s. {_AGAIN}"
            ) from None

    def _left(self) -> list[int]:
        return sorted(rank for ranks in self._unplayed.values() for rank in ranks)

    def _fail(self, message: str) -> RecordingError:
        self._failure = self._failure or RecordingError(message)
        return self._failure

    def _mismatch(self, call: Call) -> str:
        what = f"the {call.kind} '{call.name}'" + (f" in '{call.path}'" if call.path else "")
        if not self.path.exists():
            return (
                f"There is no recording {self.path} to answer for {what}, and none is made in CI or "
                "under the mode 'none'. Record it (pytest --stretto-record=new) and commit the file."
            )
        now = file.lay_out(call.identity()).splitlines()
        candidates = [rank for rank in self._left() if self._calls[rank].kind == call.kind][:50]
        if not candidates:
            return f"The call of {what} is one more than {self.path} has:\n" + "\n".join([*now[-30:], _AGAIN])
        texts = {rank: file.lay_out(self._calls[rank].identity()).splitlines() for rank in candidates}
        nearest = min(candidates, key=lambda rank: len(set(now) ^ set(texts[rank])))
        diff = difflib.unified_diff(
            texts[nearest], now, f"call {nearest + 1}, as recorded", "now", lineterm=""
        )
        return f"The request to {what} differs from {self.path}:\n" + "\n".join([*diff, _AGAIN])
