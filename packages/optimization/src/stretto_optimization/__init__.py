"""Datasets, evaluations, experiments and the optimizer."""

from stretto_optimization.analysis import Evidence, Finding, analyze
from stretto_optimization.bench import Options
from stretto_optimization.comparison import Change, Comparison, PathResult, compare
from stretto_optimization.datasets import Case, Dataset
from stretto_optimization.errors import DatasetError, MutationError, PromotionError, StoreError
from stretto_optimization.evaluation import Evaluation, evaluate, score_run
from stretto_optimization.evaluators import (
    Evaluator,
    contains,
    evaluator,
    exact_match,
    harness_compliance,
    json_schema,
    tool_usage,
)
from stretto_optimization.experiments import Arm, Experiment, experiment, search_space
from stretto_optimization.judge import llm_judge
from stretto_optimization.meter import Ceilings, Spend
from stretto_optimization.mutations import (
    InsertNode,
    Mutation,
    Reconnect,
    RemoveNode,
    SetConfig,
    SetExamples,
    SetInstruction,
    SetModel,
    SwapPattern,
    mutate,
    mutations_between,
)
from stretto_optimization.objective import Objective
from stretto_optimization.optimizer import Optimizer
from stretto_optimization.promotion import Promotion, lineage, promotable, promote, read_spec
from stretto_optimization.reports import Reportable, report, summarize, write_report
from stretto_optimization.results import CaseResult, Metrics, Observation, StepInfo, Verdict
from stretto_optimization.search import Proposal, Search, Strategy
from stretto_optimization.sessions import Candidate, Event, Plan, Review, Session
from stretto_optimization.solo import single_agent, team_vs_single
from stretto_optimization.store import Store
from stretto_optimization.strategies import Design, FewShot, Given, Models, Reflect, Tune

__all__ = [
    "Arm",
    "Candidate",
    "Case",
    "CaseResult",
    "Ceilings",
    "Change",
    "Comparison",
    "Dataset",
    "DatasetError",
    "Design",
    "Evaluation",
    "Evaluator",
    "Event",
    "Evidence",
    "Experiment",
    "FewShot",
    "Finding",
    "Given",
    "InsertNode",
    "Metrics",
    "Models",
    "Mutation",
    "MutationError",
    "Objective",
    "Observation",
    "Optimizer",
    "Options",
    "PathResult",
    "Plan",
    "Promotion",
    "PromotionError",
    "Proposal",
    "Reconnect",
    "Reflect",
    "RemoveNode",
    "Reportable",
    "Review",
    "Search",
    "Session",
    "SetConfig",
    "SetExamples",
    "SetInstruction",
    "SetModel",
    "Spend",
    "StepInfo",
    "Store",
    "StoreError",
    "Strategy",
    "SwapPattern",
    "Tune",
    "Verdict",
    "analyze",
    "compare",
    "contains",
    "evaluate",
    "evaluator",
    "exact_match",
    "experiment",
    "harness_compliance",
    "json_schema",
    "lineage",
    "llm_judge",
    "mutate",
    "mutations_between",
    "promotable",
    "promote",
    "read_spec",
    "report",
    "score_run",
    "search_space",
    "single_agent",
    "summarize",
    "team_vs_single",
    "tool_usage",
    "write_report",
]
