"""Multi-agent systems as checked YAML files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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

# Each module is imported when one of its names is first used, so that the commands start quickly.
_MODULES = {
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
