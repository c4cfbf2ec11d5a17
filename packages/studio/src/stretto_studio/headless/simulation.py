"""Workflows run with stand-ins, to see that they are wired as was meant."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from stretto_protocols import Question, RunPaused, StrettoError
from stretto_studio.launch import Launch

if TYPE_CHECKING:
    from stretto_blueprint import BlueprintSpec
    from stretto_patterns import Result


@dataclass
class SimulationResult:
    workflow: str
    input: Any
    output: str = ""
    elapsed_ms: float = 0
    #: Why it did not finish.
    error: str | None = None
    #: What it stopped to ask a person.
    pending: list[Question] = field(default_factory=list)
    result: Result | None = None

    @property
    def success(self) -> bool:
        return self.result is not None


class SimulationService:
    """It builds as `stretto simulate` does. No model is called, no tool runs and nothing is stored."""

    async def run(self, spec: BlueprintSpec, workflow: str, input: Any) -> SimulationResult:
        """A blueprint that does not compile raises. A run that fails or waits is a result."""
        outcome, started = SimulationResult(workflow, input), time.perf_counter()
        with Launch("", workflow, "simulated").compile(spec) as graph:
            try:
                outcome.result = await graph.run(workflow, input)
                outcome.output = outcome.result.output
            except RunPaused as paused:
                outcome.error, outcome.pending = "It waits for a person.", list(paused.pending)
            except StrettoError as error:
                outcome.error = str(error)
        outcome.elapsed_ms = (time.perf_counter() - started) * 1000
        return outcome

    async def run_all(self, spec: BlueprintSpec, input: Any = "Hello") -> list[SimulationResult]:
        """Every workflow, on the same input."""
        return [await self.run(spec, workflow, input) for workflow in spec.workflows]
