"""What an engine cannot honour, under codes that do not change."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from stretto_blueprint.errors import Location, dotted
from stretto_protocols import ConfigError, did_you_mean


class DiagnosticCode(StrEnum):
    """A `warning` stops a run unless it is waived. `gap` names the feature."""

    gap: str
    description: str

    def __new__(cls, code: str, gap: str = "", description: str = "") -> DiagnosticCode:
        member = str.__new__(cls, code)
        member._value_, member.gap, member.description = code, gap, description
        return member

    ROUTING_UNSUPPORTED = "ROUTING_UNSUPPORTED", "routing", "One model would take every call."
    BUDGET_UNSUPPORTED = "BUDGET_UNSUPPORTED", "budgets", "Spending would have no cap."
    SLA_UNSUPPORTED = "SLA_UNSUPPORTED", "contracts", "The contract would not be checked."
    MEMORY_TIER_UNSUPPORTED = (
        "MEMORY_TIER_UNSUPPORTED",
        "context",
        "There would be no memory, compression or redaction.",
    )
    GUARDRAIL_UNSUPPORTED = "GUARDRAIL_UNSUPPORTED", "guardrails", "The guardrails would not run."
    RECOVERY_UNSUPPORTED = "RECOVERY_UNSUPPORTED", "recovery", "There would be no deadline and no second try."
    CHECKPOINT_UNSUPPORTED = (
        "CHECKPOINT_UNSUPPORTED",
        "checkpoints",
        "The run would neither wait for a person nor be resumable.",
    )
    APPROVAL_UNSUPPORTED = "APPROVAL_UNSUPPORTED", "approvals", "It would run with nobody's approval."
    PROVIDER_UNSUPPORTED = "PROVIDER_UNSUPPORTED", "providers", "Engines call Chat Completions only."
    SETTING_UNSUPPORTED = "SETTING_UNSUPPORTED", "settings", "The setting would not be sent."
    PATTERN_UNSUPPORTED = (
        "PATTERN_UNSUPPORTED",
        "patterns",
        "The pattern may not keep its meaning around an engine's agents.",
    )
    FEATURE_UNSUPPORTED = "FEATURE_UNSUPPORTED", "other", "This would be left out."
    PATTERN_LOWERED = "PATTERN_LOWERED", "patterns", "The pattern keeps its meaning, but is one node."
    LOSSY_ROUNDTRIP = "LOSSY_ROUNDTRIP", "export", "The export loses part of the blueprint."

    @property
    def code(self) -> str:
        return self.value

    @property
    def severity(self) -> Literal["warning", "info"]:
        return "info" if self is DiagnosticCode.PATTERN_LOWERED else "warning"

    @classmethod
    def named(cls, name: str) -> DiagnosticCode:
        known = cls.__members__
        if name.upper() not in known:
            raise ConfigError(f"There is no diagnostic '{name}'. {did_you_mean(name.upper(), [*known])}")
        return known[name.upper()]


@dataclass(frozen=True)
class CompileDiagnostic:
    code: DiagnosticCode
    #: Such as `agents.billing.guardrails`.
    path: str
    detail: str
    #: The path's keys. Without them it counts for every workflow.
    location: Location = field(default=(), repr=False, compare=False)

    @classmethod
    def at(cls, location: Location, code: DiagnosticCode, detail: str = "") -> CompileDiagnostic:
        return cls(code, dotted(location), detail or code.description, location)

    def __str__(self) -> str:
        return f"{self.code} {self.path}: {self.detail}"


class UnsupportedFeatureError(ConfigError):
    """The workflow declares something that the engine cannot honour, and nobody has waived it."""

    code = "unsupported_feature"

    def __init__(self, adapter: str, diagnostics: Iterable[CompileDiagnostic]) -> None:
        self.adapter, self.diagnostics = adapter, list(diagnostics)
        super().__init__(adapter, self.diagnostics)

    def __str__(self) -> str:
        lines = "".join(f"\n  {diagnostic}" for diagnostic in self.diagnostics[:50])
        codes = ",".join(dict.fromkeys(diagnostic.code for diagnostic in self.diagnostics))
        return (
            f"The adapter '{self.adapter}' cannot honour all that the blueprint declares:{lines}\n"
            f"Use the adapter 'stretto', or run without these: --waive {codes} (in Python, adapter.waive)."
        )
