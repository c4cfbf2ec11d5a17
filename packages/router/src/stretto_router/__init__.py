"""Difficulty scoring, model selection and cascades."""

from stretto_protocols import Capability
from stretto_router.cascade import Cascade
from stretto_router.curve import Curve, CurvePoint
from stretto_router.estimator import CostEstimate, CostEstimator
from stretto_router.middleware import RoutedAgent, RoutedLLM, RouterMiddleware
from stretto_router.needs import NoCapableModelError
from stretto_router.outcomes import Outcome
from stretto_router.scorer import DifficultyScore, DifficultyScorer
from stretto_router.selector import ModelSelector, SelectionResult
from stretto_router.specs import DEFAULT_MODEL_SPECS, ModelSpec

__all__ = [
    "DEFAULT_MODEL_SPECS",
    "Capability",
    "Cascade",
    "CostEstimate",
    "CostEstimator",
    "Curve",
    "CurvePoint",
    "DifficultyScore",
    "DifficultyScorer",
    "ModelSelector",
    "ModelSpec",
    "NoCapableModelError",
    "Outcome",
    "RoutedAgent",
    "RoutedLLM",
    "RouterMiddleware",
    "SelectionResult",
]
