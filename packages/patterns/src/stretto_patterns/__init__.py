"""Agents, tools, orchestration patterns, graphs and guardrails."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stretto_patterns.agent import Agent
from stretto_patterns.streaming import listen, stream_pattern
from stretto_patterns.tools import FunctionTool, tool
from stretto_protocols import (
    AnswerError,
    Approve,
    BudgetExceededError,
    Capability,
    ConfigError,
    Diverged,
    GuardrailError,
    GuardrailResult,
    Halt,
    Image,
    IncompleteOutputError,
    JournalError,
    LimitExceededError,
    LLMCallable,
    MaxTurnsError,
    MemoryJournal,
    Message,
    MockLLM,
    ModelSettings,
    OutputError,
    ProviderError,
    Question,
    Reasoning,
    Reject,
    Role,
    RunBusyError,
    RunMismatchError,
    RunPaused,
    StepTimeoutError,
    StreamChunk,
    StrettoError,
    Text,
    ToolCall,
    ToolError,
    ToolResult,
    TraceEvent,
    UnknownRunError,
    Usage,
    UseResult,
    VerdictError,
    ask,
    idempotency_key,
    parallel,
    step,
)

if TYPE_CHECKING:
    from stretto_patterns.advanced import (
        HumanDecision,
        HumanInTheLoop,
        ReAct,
        RejectedError,
        Swarm,
        TalkerReasoner,
    )
    from stretto_patterns.advisor import Constraints, Latency, PatternAdvisor, Quality, Recommendation
    from stretto_patterns.call_counts import CallRange, calls_of
    from stretto_patterns.composite import CompositePattern, always_pass, min_length_check
    from stretto_patterns.confidence import (
        ConfidenceProtocol,
        EnrichedOutput,
        EnsembleProtocol,
        LLMSelfRatingProtocol,
        StructuredOutputProtocol,
    )
    from stretto_patterns.context import Context, Result
    from stretto_patterns.diagram import Diagram
    from stretto_patterns.guardrails import (
        ContentGuard,
        GuardrailChain,
        JudgeGuard,
        LengthGuard,
        PIIGuard,
        PIISpan,
        SecretGuard,
    )
    from stretto_patterns.healing import (
        AbortRun,
        Detection,
        EscalateToUser,
        HealingConfig,
        HealingError,
        LoopDetector,
        RegressionDetector,
        RetryWithHint,
        StallDetector,
    )
    from stretto_patterns.orchestration import (
        FanOutFanIn,
        Hierarchical,
        OrchestratorWorkers,
        Pipeline,
        Supervisor,
        Team,
    )
    from stretto_patterns.pattern import Pattern
    from stretto_patterns.recovery import (
        BoundedExecution,
        CircuitBreaker,
        CircuitOpenError,
        CircuitState,
        TokenLimitError,
    )
    from stretto_patterns.registry import get_pattern_class, list_patterns, register_pattern
    from stretto_patterns.resolution import (
        CrossReflection,
        Debate,
        EvaluatorOptimizer,
        SelfReflection,
        Voting,
        VotingStrategy,
    )
    from stretto_patterns.structural import (
        Blackboard,
        BlackboardAgent,
        BlackboardEntry,
        BlackboardState,
        Layer,
        Layered,
        RoleBased,
        Topology,
        TopologyType,
    )
    from stretto_patterns.verdicts import (
        Approval,
        Assignment,
        Choice,
        Entries,
        Plan,
        Rating,
        Review,
        Score,
        Verdict,
        Vote,
        read_verdict,
    )

# Imported on first use, so that a program pays only for what it names.
_LAZY = {
    "diagram": "Diagram",
    "call_counts": "CallRange calls_of",
    "composite": "CompositePattern always_pass min_length_check",
    "advisor": "Constraints Latency PatternAdvisor Quality Recommendation",
    "verdicts": "Approval Assignment Choice Entries Plan Rating Review Score Verdict Vote read_verdict",
    "advanced": "HumanDecision HumanInTheLoop ReAct RejectedError Swarm TalkerReasoner",
    "structural": "Blackboard BlackboardAgent BlackboardEntry BlackboardState "
    "Layer Layered RoleBased Topology TopologyType",
    "resolution": "CrossReflection Debate EvaluatorOptimizer SelfReflection Voting VotingStrategy",
    "orchestration": "FanOutFanIn Hierarchical OrchestratorWorkers Pipeline Supervisor Team",
    "healing": (
        "AbortRun Detection EscalateToUser HealingConfig HealingError LoopDetector "
        "RegressionDetector RetryWithHint StallDetector"
    ),
    "confidence": (
        "ConfidenceProtocol EnrichedOutput EnsembleProtocol LLMSelfRatingProtocol StructuredOutputProtocol"
    ),
    "recovery": ("BoundedExecution CircuitBreaker CircuitOpenError CircuitState TokenLimitError"),
    "context": "Context Result",
    "guardrails": "ContentGuard GuardrailChain JudgeGuard LengthGuard PIIGuard PIISpan SecretGuard",
    "pattern": "Pattern",
    "registry": "get_pattern_class list_patterns register_pattern",
}


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names.split():
            globals()[name] = value = getattr(import_module(f"{__name__}.{module}"), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)


__all__ = [
    "AbortRun",
    "Agent",
    "AnswerError",
    "Approval",
    "Approve",
    "Assignment",
    "Blackboard",
    "BlackboardAgent",
    "BlackboardEntry",
    "BlackboardState",
    "BoundedExecution",
    "BudgetExceededError",
    "CallRange",
    "Capability",
    "Choice",
    "CircuitBreaker",
    "CircuitOpenError",
    "CircuitState",
    "CompositePattern",
    "ConfidenceProtocol",
    "ConfigError",
    "Constraints",
    "ContentGuard",
    "Context",
    "CrossReflection",
    "Debate",
    "Detection",
    "Diagram",
    "Diverged",
    "EnrichedOutput",
    "EnsembleProtocol",
    "Entries",
    "EscalateToUser",
    "EvaluatorOptimizer",
    "FanOutFanIn",
    "FunctionTool",
    "GuardrailChain",
    "GuardrailError",
    "GuardrailResult",
    "Halt",
    "HealingConfig",
    "HealingError",
    "Hierarchical",
    "HumanDecision",
    "HumanInTheLoop",
    "Image",
    "IncompleteOutputError",
    "JournalError",
    "JudgeGuard",
    "LLMCallable",
    "LLMSelfRatingProtocol",
    "Latency",
    "Layer",
    "Layered",
    "LengthGuard",
    "LimitExceededError",
    "LoopDetector",
    "MaxTurnsError",
    "MemoryJournal",
    "Message",
    "MockLLM",
    "ModelSettings",
    "OrchestratorWorkers",
    "OutputError",
    "PIIGuard",
    "PIISpan",
    "Pattern",
    "PatternAdvisor",
    "Pipeline",
    "Plan",
    "ProviderError",
    "Quality",
    "Question",
    "Rating",
    "ReAct",
    "Reasoning",
    "Recommendation",
    "RegressionDetector",
    "Reject",
    "RejectedError",
    "Result",
    "RetryWithHint",
    "Review",
    "Role",
    "RoleBased",
    "RunBusyError",
    "RunMismatchError",
    "RunPaused",
    "Score",
    "SecretGuard",
    "SelfReflection",
    "StallDetector",
    "StepTimeoutError",
    "StreamChunk",
    "StrettoError",
    "StructuredOutputProtocol",
    "Supervisor",
    "Swarm",
    "TalkerReasoner",
    "Team",
    "Text",
    "TokenLimitError",
    "ToolCall",
    "ToolError",
    "ToolResult",
    "Topology",
    "TopologyType",
    "TraceEvent",
    "UnknownRunError",
    "Usage",
    "UseResult",
    "Verdict",
    "VerdictError",
    "Vote",
    "Voting",
    "VotingStrategy",
    "always_pass",
    "ask",
    "calls_of",
    "get_pattern_class",
    "idempotency_key",
    "list_patterns",
    "listen",
    "min_length_check",
    "parallel",
    "read_verdict",
    "register_pattern",
    "step",
    "stream_pattern",
    "tool",
]
