"""Multi-agent systems as checked YAML files."""

from stretto_blueprint.compiler import compile_blueprint
from stretto_blueprint.errors import BlueprintError, UnknownWorkflowError, ValidationIssue
from stretto_blueprint.loading import load_blueprint, load_blueprint_from_str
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
from stretto_blueprint.validation import BlueprintValidator

__all__ = [
    "AgentSpec",
    "BlueprintError",
    "BlueprintSpec",
    "BlueprintValidator",
    "ContextConfigSpec",
    "ContractSpec",
    "GuardrailSpec",
    "LoadLimits",
    "MetadataSpec",
    "ObservabilitySpec",
    "PackageSpec",
    "ProviderBindingSpec",
    "RecoverySpec",
    "RuntimeGraph",
    "SimulatedModel",
    "ToolSpec",
    "UnknownWorkflowError",
    "ValidationIssue",
    "WorkflowSpec",
    "compile_blueprint",
    "load_blueprint",
    "load_blueprint_from_str",
]
