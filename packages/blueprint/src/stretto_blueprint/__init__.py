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
    from stretto_blueprint.differ import BlueprintDiffer, Change, ChangeSeverity, ChangeType
    from stretto_blueprint.environment import as_written
    from stretto_blueprint.errors import (
        BlueprintError,
        ExpressionError,
        UnknownWorkflowError,
        ValidationIssue,
    )
    from stretto_blueprint.generator import BlueprintGenerator
    from stretto_blueprint.ir import BlueprintIR, WorkflowIR
    from stretto_blueprint.json_schema import blueprint_json_schema
    from stretto_blueprint.loading import load_blueprint, load_blueprint_from_str, validate_file
    from stretto_blueprint.models import declared_models
    from stretto_blueprint.packaging import (
        AgentUnit,
        open_unit,
        package_blueprint,
        run_unit,
        unpack_unit,
        verify_unit,
    )
    from stretto_blueprint.planner import WorkflowPlan, plan_blueprint
    from stretto_blueprint.readiness import missing_key
    from stretto_blueprint.renderer import BlueprintRenderer
    from stretto_blueprint.resumability import ResumeCheck
    from stretto_blueprint.runtime import RuntimeGraph
    from stretto_blueprint.schema import (
        AgentSpec,
        BlueprintSpec,
        BranchSpec,
        CaseSpec,
        ContextConfigSpec,
        ContractSpec,
        GraphSpec,
        GuardrailSpec,
        MetadataSpec,
        NodeSpec,
        ObservabilitySpec,
        PackageSpec,
        ProviderBindingSpec,
        RecoverySpec,
        RoutingSpec,
        SLASpec,
        ToolSpec,
        WorkflowSpec,
    )
    from stretto_blueprint.simulation import SimulatedModel
    from stretto_blueprint.source import LoadLimits
    from stretto_blueprint.tester import BlueprintTester, CaseResult, TestResult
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
    "compiler": "compile_blueprint",
    "differ": "BlueprintDiffer Change ChangeSeverity ChangeType",
    "environment": "as_written",
    "errors": "BlueprintError ExpressionError UnknownWorkflowError ValidationIssue",
    "generator": "BlueprintGenerator",
    "ir": "BlueprintIR WorkflowIR",
    "json_schema": "blueprint_json_schema",
    "loading": "load_blueprint load_blueprint_from_str validate_file",
    "models": "declared_models",
    "packaging": "AgentUnit open_unit package_blueprint run_unit unpack_unit verify_unit",
    "planner": "WorkflowPlan plan_blueprint",
    "readiness": "missing_key",
    "renderer": "BlueprintRenderer",
    "resumability": "ResumeCheck",
    "runtime": "RuntimeGraph",
    "simulation": "SimulatedModel",
    "source": "LoadLimits",
    "tester": "BlueprintTester CaseResult TestResult",
    "unit_format": "AgentUnitMetadata PackagingError UnitLimits",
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
    "BlueprintDiffer",
    "BlueprintError",
    "BlueprintGenerator",
    "BlueprintIR",
    "BlueprintRenderer",
    "BlueprintSpec",
    "BlueprintTester",
    "BlueprintValidator",
    "BranchSpec",
    "Capability",
    "CaseResult",
    "CaseSpec",
    "Change",
    "ChangeSeverity",
    "ChangeType",
    "CompileDiagnostic",
    "CompiledArtifact",
    "ContextConfigSpec",
    "ContractSpec",
    "CrewAIAdapter",
    "DiagnosticCode",
    "EngineAdapter",
    "EngineHandle",
    "ExpressionError",
    "GraphSpec",
    "GuardrailSpec",
    "LangGraphAdapter",
    "LoadLimits",
    "MetadataSpec",
    "NodeSpec",
    "ObservabilitySpec",
    "OpenAIAgentsAdapter",
    "PackageSpec",
    "PackagingError",
    "ProviderBindingSpec",
    "RecoverySpec",
    "ResumeCheck",
    "RoutingSpec",
    "RuntimeAdapter",
    "RuntimeGraph",
    "SLASpec",
    "SemanticKernelAdapter",
    "SimulatedModel",
    "StrettoAdapter",
    "TestResult",
    "ToolSpec",
    "Turn",
    "UnitLimits",
    "UnknownWorkflowError",
    "UnsupportedFeatureError",
    "ValidationIssue",
    "WorkflowIR",
    "WorkflowPlan",
    "WorkflowSpec",
    "as_written",
    "blueprint_json_schema",
    "compile_blueprint",
    "declared_models",
    "load_blueprint",
    "load_blueprint_from_str",
    "missing_key",
    "open_unit",
    "package_blueprint",
    "plan_blueprint",
    "render_adapter_template",
    "run_unit",
    "unpack_unit",
    "validate_file",
    "verify_unit",
    "write_adapter_template",
]
