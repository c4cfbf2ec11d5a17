"""What every adapter is."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from importlib import metadata
from typing import TYPE_CHECKING, Any, ClassVar, Self

from stretto_blueprint.adapters.diagnostics import CompileDiagnostic, DiagnosticCode, UnsupportedFeatureError
from stretto_blueprint.runtime import require_workflow
from stretto_protocols import ConfigError

if TYPE_CHECKING:
    from stretto_blueprint.ir import BlueprintIR
    from stretto_patterns import Result

logger = logging.getLogger("stretto")

_NAMED_SECTIONS = ("agents", "workflows", "contracts", "providers", "tools")


class Capability(Flag):
    NONE = 0
    #: `stream` is implemented.
    STREAMING = auto()
    #: Tools reach the model through its API, not as text.
    NATIVE_TOOL_CALLING = auto()
    #: The engine itself is synchronous.
    SYNC_EXECUTION = auto()
    #: One agent or inner workflow can be run from the handle.
    PARTIAL_WORKFLOW_RUN = auto()
    #: `export` is implemented.
    ROUND_TRIP = auto()


@dataclass
class CompiledArtifact:
    """`handle` holds the engine's own objects; `intent` maps each workflow to its declared pattern."""

    handle: Any
    diagnostics: Sequence[CompileDiagnostic] = ()
    intent: Mapping[str, str] = field(default_factory=dict)
    #: Without it, every diagnostic counts for every workflow.
    ir: BlueprintIR | None = field(default=None, repr=False)
    #: Sends the last traces.
    close: Callable[[], None] = field(default=lambda: None, repr=False)

    def diagnostics_for(self, workflow: str) -> list[CompileDiagnostic]:
        """All but those about entries that the workflow does not use."""
        return list(self.diagnostics) if self.ir is None else concerning(self.ir, workflow, self.diagnostics)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def concerning(ir: BlueprintIR, workflow: str, found: Sequence[CompileDiagnostic]) -> list[CompileDiagnostic]:
    reached = ir.reach(require_workflow(workflow, ir.workflows))
    return [
        each
        for each in found
        if len(each.location) < 2 or each.location[0] not in _NAMED_SECTIONS or each.location[:2] in reached
    ]


@dataclass
class AdapterResult:
    output: str
    raw: Any = None
    #: The fields of `Usage`.
    usage: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, result: Result) -> AdapterResult:
        return cls(result.output, result, result.usage.to_dict() if result.usage else {})


class RuntimeAdapter(ABC):
    """Compiles a blueprint for one engine, and runs it there. Its keywords are `compile_blueprint`'s."""

    name: ClassVar[str]
    capabilities: ClassVar[Capability] = Capability.NONE
    #: The distributions that the engine needs.
    requires: ClassVar[tuple[str, ...]] = ()

    waived: frozenset[DiagnosticCode] = frozenset()

    def __init__(self, **options: Any) -> None:
        self.options = options

    @abstractmethod
    def compile(self, ir: BlueprintIR) -> CompiledArtifact:
        """Build the engine's objects, with a diagnostic for all that they do not honour."""

    @abstractmethod
    async def run(self, compiled: CompiledArtifact, workflow: str, input_: Any) -> AdapterResult:
        """Run a workflow. Call `check` first."""

    def diagnose(self, ir: BlueprintIR) -> list[CompileDiagnostic]:
        """The diagnostics that show in the file alone. Nothing is imported."""
        return []

    def stream(self, compiled: CompiledArtifact, workflow: str, input_: Any) -> AsyncIterator[Any]:
        raise ConfigError(f"The adapter '{self.name}' cannot stream. Use run().")

    def export(self, compiled: CompiledArtifact) -> Any:
        raise ConfigError(f"The adapter '{self.name}' cannot export.")

    def supported_patterns(self) -> list[str]:
        return []

    def waive(self, *codes: str) -> Self:
        """Let runs go ahead without the features that these diagnostics are about."""
        self.waived = self.waived | set(map(DiagnosticCode.named, codes))
        return self

    def check(self, compiled: CompiledArtifact, workflow: str) -> None:
        """Refuse an unknown workflow, or one with a diagnostic that is not waived."""
        found = compiled.diagnostics_for(require_workflow(workflow, compiled.intent))
        self.refuse_unwaived(found)
        for diagnostic in found:
            if diagnostic.code.severity == "warning":
                logger.warning("Waived: %s", diagnostic)

    def unwaived(self, found: Sequence[CompileDiagnostic]) -> list[CompileDiagnostic]:
        """Those that stop a run."""
        return [each for each in found if each.code.severity == "warning" and each.code not in self.waived]

    def refuse_unwaived(self, found: Sequence[CompileDiagnostic]) -> None:
        if stops := self.unwaived(found):
            raise UnsupportedFeatureError(self.name, stops)

    @classmethod
    def missing(cls) -> list[str]:
        """What `requires` names that is not installed."""
        return [name for name in cls.requires if not any(metadata.distributions(name=name))]

    @classmethod
    def require_installed(cls) -> None:
        if missing := " ".join(cls.missing()):
            raise ConfigError(f"The adapter '{cls.name}' needs its engine. Run: uv pip install {missing}")
