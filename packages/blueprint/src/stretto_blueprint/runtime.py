"""A compiled blueprint."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, Self

from stretto_blueprint.errors import UnknownWorkflowError, ValidationIssue
from stretto_protocols import (
    Budget,
    Compressor,
    CostRecorder,
    Ledger,
    RunJournal,
    StreamChunk,
    TraceBus,
    did_you_mean,
)

if TYPE_CHECKING:
    from stretto_blueprint.policies import Policies
    from stretto_blueprint.schema import BlueprintSpec
    from stretto_patterns import Agent, Pattern, Result


def require_workflow(name: str, known: Collection[str]) -> str:
    if name not in known:
        raise UnknownWorkflowError(f"There is no workflow '{name}'. {did_you_mean(name, list(known))}")
    return name


class RuntimeGraph:
    """The workflows of a blueprint, ready to run.

    Each `wire_*` sets a hook on every workflow, and so on all that runs inside. It replaces what was
    wired before, but never the tracing and budgets that the blueprint declares. A wired ledger or
    journal takes the place of the declared one, which `None` brings back.
    """

    def __init__(
        self,
        spec: BlueprintSpec,
        workflows: dict[str, Pattern],
        agents: dict[str, Agent],
        policies: Policies,
        stand_ins: list[ValidationIssue],
    ) -> None:
        self.spec, self.agents = spec, agents
        self.workflows = {name: workflows[name] for name in spec.workflows if name in workflows}
        #: In a simulation, the tools and guardrails that are not the real ones.
        self.stand_ins = stand_ins
        self._policies = policies
        self.wire_trace(None).wire_context(None)

    @property
    def workflow_names(self) -> list[str]:
        return list(self.workflows)

    def workflow(self, name: str) -> Pattern:
        return self.workflows[require_workflow(name, self.workflows)]

    async def run(self, workflow: str, input: Any, **options: Any) -> Result:
        """The options are those of `Pattern.run`: `run_id`, `thread`, `user` and `labels`."""
        return await self.workflow(workflow).run(input, **options)

    def run_sync(self, workflow: str, input: Any, **options: Any) -> Result:
        return self.workflow(workflow).run_sync(input, **options)

    def stream(self, workflow: str, input: Any, **options: Any) -> AsyncGenerator[StreamChunk, None]:
        return self.workflow(workflow).stream(input, **options)

    async def resume(
        self, workflow: str, run_id: str, answers: Mapping[str, Any] | None = None, **options: Any
    ) -> Result:
        return await self.workflow(workflow).resume(run_id, answers, **options)

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.spec.metadata.name,
            "version": self.spec.metadata.version,
            "simulated": self._policies.simulate,
            "workflows": {name: self.spec.workflows[name].pattern for name in self.workflows},
            "agents": {name: agent.llm.model_id for name, agent in self.agents.items()},
        }

    def check_setup(self, *, keys: bool = True, capped: bool = False) -> Self:
        """Raise now what would otherwise stop a run midway: a missing key, or a dollar cap with no price.

        `capped` says that a wired budget puts every workflow under a dollar cap.
        """
        from stretto_blueprint.readiness import check_setup

        under_cap = [flow for name, flow in self.workflows.items() if capped or self._policies.budgets[name]]
        check_setup(self.spec, self.workflows.values() if keys else (), under_cap)
        return self

    def wire_trace(self, bus: TraceBus | None) -> Self:
        buses = self._policies.buses_with(bus)
        return self._each(lambda flow: flow.set_trace_bus(buses))

    def wire_budget(self, *budgets: Budget | None) -> Self:
        for name, flow in self.workflows.items():
            flow.set_budget(None, *self._policies.budgets[name], *filter(None, budgets))
        return self

    def wire_context(self, ledger: Ledger | None) -> Self:
        #: The one that `context:` declares, or that was wired.
        self.ledger = self._policies.ledger if ledger is None else ledger
        return self._each(lambda flow: flow.set_context(self.ledger))

    def wire_compressor(self, compressor: Compressor | None) -> Self:
        return self._each(lambda flow: flow.set_compressor(compressor))

    def wire_cost_tracker(self, tracker: CostRecorder | None) -> Self:
        return self._each(lambda flow: flow.set_cost_tracker(tracker))

    def wire_journal(self, journal: RunJournal | None) -> Self:
        for name, flow in self.workflows.items():
            flow.set_journal(self._policies.journal_for(name) if journal is None else journal)
        return self

    def _each(self, wire: Callable[[Pattern], object]) -> Self:
        for flow in self.workflows.values():
            wire(flow)
        return self

    def close(self) -> None:
        """Send what the declared trace exporter still holds, and close the declared journal."""
        self._policies.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
