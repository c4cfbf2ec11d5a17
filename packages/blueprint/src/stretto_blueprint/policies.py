"""The sections that govern a workflow from outside: contracts, budgets, context, checkpoints and tracing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from stretto_blueprint.findings import Findings
from stretto_blueprint.imports import component
from stretto_blueprint.schema import BlueprintSpec, CostBudgetSpec, SLASpec, TracingSpec
from stretto_blueprint.shapes import Contract, split_contract
from stretto_blueprint.toolkit import Toolsets
from stretto_patterns import Pattern
from stretto_protocols import (
    Budget,
    Guard,
    Ledger,
    RunJournal,
    TraceBus,
    TraceEvent,
    database_url,
    stretto_home,
)


class Policies:
    def __init__(
        self, spec: BlueprintSpec, findings: Findings, simulate: bool, scope: str | None = None
    ) -> None:
        self.spec, self.findings, self.simulate = spec, findings, simulate
        #: What its daily budget and its kept tools are stored under.
        self._stored_name = f"{quote(scope, '')}/{spec.metadata.name}" if scope else spec.metadata.name
        #: What each workflow's own sections declare.
        self.budgets: dict[str, list[Budget]] = {}
        self._daily: list[Budget] = []
        self._bus: TraceBus | None = None
        self._exporter: Any = None
        self.toolsets = Toolsets(spec, findings, self._stored_name, scope)
        self.ledger: Ledger | None = None
        self._journal: Any = None
        if spec.context and (sections := spec.context.model_dump(exclude_unset=True, exclude_none=True)):
            with findings.blaming(("context",)):
                self.ledger = component("context", "context")(
                    **sections, url=database_url(), scope=scope or None
                )
        if spec.observability and spec.observability.cost_budget and not simulate:
            self._set_daily_budget(spec.observability.cost_budget)

    def apply(self, name: str, flow: Pattern, guards: list[Guard], capped: bool) -> None:
        """Put a workflow under its contract and budgets. `capped` says that it has `cost_cap`."""
        if self.spec.workflows[name].config.get("checkpoint"):
            with self.findings.blaming(("workflows", name, "config", "checkpoint")):
                flow.set_journal(self.journal_for(name))
        contract = self.spec.contracts.get(name)
        if contract:
            entering, leaving = split_contract(contract.input), split_contract(contract.output)
            # The contract is with the caller, so it sees the input as given and the output as returned.
            guards = [Contract("input", *entering), *guards] if any(entering) else guards
            guards = [*guards, Contract("output", *leaving)] if any(leaving) else guards
        if name not in self.budgets:
            self.budgets[name] = [*self._daily]
            if contract or capped:
                with self.findings.blaming(("contracts" if contract else "workflows", name)):
                    usd = (contract.sla if contract else SLASpec()).cost_max_usd
                    self.budgets[name].append(component("cost_budget", "compress")(usd=usd))
        flow.set_guardrails(guards).set_budget(None, *self.budgets[name])

    def journal_for(self, name: str) -> RunJournal | None:
        """Where a workflow with `checkpoint` keeps its runs, unless another journal is wired."""
        if self.simulate or not self.spec.workflows[name].config.get("checkpoint"):
            return None
        if self._journal is None:
            if url := database_url():
                self._journal = component("postgres_journal", "trace")(url)
            else:
                self._journal = component("journal", "trace")(stretto_home() / "runs.db")
        journal: RunJournal = self._journal
        return journal

    def start_tracing(self) -> None:
        """Called last, so that a blueprint that is refused starts no exporter."""
        tracing = self.spec.observability and self.spec.observability.tracing
        if tracing and tracing.enabled:
            with self.findings.blaming(("observability", "tracing")):
                self._exporter = self._make_exporter(tracing)
                self._bus = component("trace_bus", "trace")([self._exporter])

    def buses_with(self, bus: TraceBus | None) -> TraceBus | None:
        if bus is None or self._bus is None:
            return self._bus if bus is None else bus
        return _Both(self._bus, bus)

    def close(self) -> None:
        self.toolsets.close()
        if self._exporter is not None:
            self._exporter.shutdown()
        if self._journal is not None:
            self._journal.close()

    def _make_exporter(self, tracing: TracingSpec) -> Any:
        if tracing.exporter == "console" or self.simulate:  # simulated spans do not belong among real ones
            return component("console_exporter", "trace")()
        return component("otlp_exporter", "trace")(
            tracing.endpoint or None, service_name=self.spec.metadata.name
        )

    def _set_daily_budget(self, budget: CostBudgetSpec) -> None:
        with self.findings.blaming(("observability", "cost_budget")):
            make = component("cost_budget", "compress")
            self._daily = [make(name=self._stored_name, path=database_url(), **budget.model_dump())]


@dataclass(frozen=True)
class _Both:
    declared: TraceBus
    wired: TraceBus

    def emit(self, event: TraceEvent) -> None:
        self.declared.emit(event)
        self.wired.emit(event)
