"""The stretto command and its server, and the services that work without either."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stretto_studio.headless.blueprints import BlueprintService
    from stretto_studio.headless.governance import GovernanceService
    from stretto_studio.headless.simulation import SimulationResult, SimulationService
    from stretto_studio.headless.traces import TraceService

_MODULES = {
    "BlueprintService": "blueprints",
    "GovernanceService": "governance",
    "SimulationResult": "simulation",
    "SimulationService": "simulation",
    "TraceService": "traces",
}

__all__ = ["BlueprintService", "GovernanceService", "SimulationResult", "SimulationService", "TraceService"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.headless.{_MODULES[name]}"), name)
