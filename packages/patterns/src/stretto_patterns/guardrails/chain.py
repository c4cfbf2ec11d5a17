"""Several guards as one."""

import inspect
from collections.abc import Awaitable, Iterable
from typing import Any

from stretto_patterns.guarding import guards_for, is_async
from stretto_patterns.guardrails.options import STAGES, stages_from
from stretto_protocols import ConfigError, Guard, GuardrailResult


class GuardrailChain:
    """Runs guards in order, each on the text that the last one left, until one blocks.

    In a run, each guard keeps to its own stages, unless `stages` sets them for all.
    """

    def __init__(self, guards: Iterable[Guard], *, stages: Iterable[str] | None = None) -> None:
        self.guards: list[Guard] = []
        self._by_stage: dict[str, list[Guard]] = {stage: [] for stage in STAGES}
        forced = None if stages is None else stages_from(stages)
        for guard in guards:
            if isinstance(guard, type) or not hasattr(guard, "check"):
                raise ConfigError(f"A chain takes guards, such as PIIGuard(), not {guard!r:.80}.")
            members = guard.guards if isinstance(guard, GuardrailChain) else [guard]
            self.guards += members
            for stage in forced or STAGES:
                self._by_stage[stage] += members if forced else guards_for([guard], stage)
        self.stages = frozenset(stage for stage in STAGES if self._by_stage[stage])
        lookbacks = [getattr(guard, "lookback", None) for guard in self._by_stage["output"]]
        self.lookback = None if None in lookbacks else sum(filter(None, lookbacks))

    def guards_at(self, stage: str) -> list[Guard]:
        return self._by_stage[stage]

    def check(self, content: str) -> Any:
        """A `GuardrailResult`; to be awaited if any of the guards is async."""
        if any(map(is_async, self.guards)):
            return self._check_async(content)
        so_far = GuardrailResult(True)
        for guard in self.guards:
            result = guard.check(_text(so_far, content))
            assert not isinstance(result, Awaitable), "Declare an async guard's check with `async def`."
            if not (so_far := _combined(so_far, result)).passed:
                break
        return so_far

    async def _check_async(self, content: str) -> GuardrailResult:
        so_far = GuardrailResult(True)
        for guard in self.guards:
            result = guard.check(_text(so_far, content))
            if not (
                so_far := _combined(so_far, await result if inspect.isawaitable(result) else result)
            ).passed:
                break
        return so_far


def _text(result: GuardrailResult, unchanged: str) -> str:
    return unchanged if result.sanitized_content is None else result.sanitized_content


def _combined(earlier: GuardrailResult, later: GuardrailResult) -> GuardrailResult:
    if not later.passed:
        return later
    cleaned = earlier.sanitized_content if later.sanitized_content is None else later.sanitized_content
    return GuardrailResult(True, f"{earlier.message} {later.message}".strip(), cleaned)
