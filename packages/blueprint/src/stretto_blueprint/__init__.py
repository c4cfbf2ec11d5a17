"""Multi-agent systems as checked YAML files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stretto_blueprint.adapters.base import AdapterResult, Capability, CompiledArtifact, RuntimeAdapter
    from stretto_blueprint.adapters.conformance import AdapterConformanceSuite
    from stretto_blueprint.adapters.crewai import CrewAIAdapter
    from stretto_blueprint.adapters.diagnostics import (
        CompileDiagnostic,
        DiagnosticCode,
        UnsupportedFeatureError,
    )
    from stretto_blueprint.adapters.engine import EngineAdapter, EngineHandle
    from stretto_blueprint.adapters.langgraph import LangGraphAdapter
    from stretto_blueprint.adapters.native import StrettoAdapter
    from stretto_blueprint.adapters.openai_agents import OpenAIAgentsAdapter
    from stretto_blueprint.adapters.registry import AdapterRegistry
    from stretto_blueprint.adapters.semantic_kernel import SemanticKernelAdapter
    from stretto_blueprint.adapters.template import render_adapter_template, write_adapter_template
    from stretto_blueprint.adapters.turns import AgentSetup, Turn
    from stretto_blueprint.compiler import compile_blueprint
    from stretto_blueprint.errors import BlueprintError, UnknownWorkflowError, ValidationIssue
    from stretto_blueprint.ir import BlueprintIR, WorkflowIR
    from stretto_blueprint.loading import load_blueprint, load_blueprint_from_str
    from stretto_blueprint.packaging import (
        AgentUnit,
        open_unit,
        package_blueprint,
        run_unit,
        unpack_unit,
        verify_unit,
    )
    from stretto_blueprint.runtime import RuntimeGraph
    from stretto_blueprint.schema import (
        AgentSpec,
        BlueprintSpec,
        ContextConfigSpec,
        ContractSpec,
        GuardrailSpec,
        MetadataSpec,
        ObservabilitySpec,
        PackageSpec,
        ProviderBindingSpec,
        RecoverySpec,
        ToolSpec,
        WorkflowSpec,
    )
    from stretto_blueprint.simulation import SimulatedModel
    from stretto_blueprint.source import LoadLimits
    from stretto_blueprint.unit_format import AgentUnitMetadata, PackagingError, UnitLimits
    from stretto_blueprint.validation import BlueprintValidator

# Each module is imported when one of its names is first used, so that the commands start quickly.
_MODULES = {
    "adapters.base": "AdapterResult Capability CompiledArtifact RuntimeAdapter",
    "adapters.conformance": "AdapterConformanceSuite",
    "adapters.crewai": "CrewAIAdapter",
    "adapters.diagnostics": "CompileDiagnostic DiagnosticCode UnsupportedFeatureError",
    "adapters.engine": "EngineAdapter EngineHandle",
    "adapters.langgraph": "LangGraphAdapter",
    "adapters.native": "StrettoAdapter",
    "adapters.openai_agents": "OpenAIAgentsAdapter",
    "adapters.registry": "AdapterRegistry",
    "adapters.semantic_kernel": "SemanticKernelAdapter",
    "adapters.template": "render_adapter_template write_adapter_template",
    "adapters.turns": "AgentSetup Turn",
    "ir": "BlueprintIR WorkflowIR",
    "packaging": "AgentUnit open_unit package_blueprint run_unit unpack_unit verify_unit",
    "unit_format": "AgentUnitMetadata PackagingError UnitLimits",
    "compiler": "compile_blueprint",
    "errors": "BlueprintError UnknownWorkflowError ValidationIssue",
    "loading": "load_blueprint load_blueprint_from_str",
    "runtime": "RuntimeGraph",
    "simulation": "SimulatedModel",
    "source": "LoadLimits",
    "validation": "BlueprintValidator",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = next((module for module, names in _MODULES.items() if name in names.split()), "schema")
    value = globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
    return value


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "AdapterConformanceSuite",
    "AdapterRegistry",
    "AdapterResult",
    "AgentSetup",
    "AgentSpec",
    "AgentUnit",
    "AgentUnitMetadata",
    "BlueprintError",
    "BlueprintIR",
    "BlueprintSpec",
    "BlueprintValidator",
    "Capability",
    "CompileDiagnostic",
    "CompiledArtifact",
    "ContextConfigSpec",
    "ContractSpec",
    "CrewAIAdapter",
    "DiagnosticCode",
    "EngineAdapter",
    "EngineHandle",
    "GuardrailSpec",
    "LangGraphAdapter",
    "LoadLimits",
    "MetadataSpec",
    "ObservabilitySpec",
    "OpenAIAgentsAdapter",
    "PackageSpec",
    "PackagingError",
    "ProviderBindingSpec",
    "RecoverySpec",
    "RuntimeAdapter",
    "RuntimeGraph",
    "SemanticKernelAdapter",
    "SimulatedModel",
    "StrettoAdapter",
    "ToolSpec",
    "Turn",
    "UnitLimits",
    "UnknownWorkflowError",
    "UnsupportedFeatureError",
    "ValidationIssue",
    "WorkflowIR",
    "WorkflowSpec",
    "compile_blueprint",
    "load_blueprint",
    "load_blueprint_from_str",
    "open_unit",
    "package_blueprint",
    "render_adapter_template",
    "run_unit",
    "unpack_unit",
    "verify_unit",
    "write_adapter_template",
]
