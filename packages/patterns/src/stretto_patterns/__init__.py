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
    from stretto_patterns.confidence import (
        ConfidenceProtocol,
        EnrichedOutput,
        EnsembleProtocol,
        LLMSelfRatingProtocol,
        StructuredOutputProtocol,
    )
    from stretto_patterns.context import Context, Result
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
    from stretto_patterns.orchestration import FanOutFanIn, Pipeline, Supervisor
    from stretto_patterns.pattern import Pattern
    from stretto_patterns.recovery import (
        BoundedExecution,
        CircuitBreaker,
        CircuitOpenError,
        CircuitState,
        TokenLimitError,
    )
    from stretto_patterns.registry import get_pattern_class, list_patterns, register_pattern
    from stretto_patterns.verdicts import Choice, Verdict, read_verdict

# Imported on first use, so that a program pays only for what it names.
_LAZY = {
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
    "orchestration": "FanOutFanIn Pipeline Supervisor",
    "pattern": "Pattern",
    "registry": "get_pattern_class list_patterns register_pattern",
    "verdicts": "Choice Verdict read_verdict",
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
    "Approve",
    "BoundedExecution",
    "BudgetExceededError",
    "Capability",
    "Choice",
    "CircuitBreaker",
    "CircuitOpenError",
    "CircuitState",
    "ConfidenceProtocol",
    "ConfigError",
    "ContentGuard",
    "Context",
    "Detection",
    "Diverged",
    "EnrichedOutput",
    "EnsembleProtocol",
    "EscalateToUser",
    "FanOutFanIn",
    "FunctionTool",
    "GuardrailChain",
    "GuardrailError",
    "GuardrailResult",
    "Halt",
    "HealingConfig",
    "HealingError",
    "Image",
    "IncompleteOutputError",
    "JournalError",
    "JudgeGuard",
    "LLMCallable",
    "LLMSelfRatingProtocol",
    "LengthGuard",
    "LimitExceededError",
    "LoopDetector",
    "MaxTurnsError",
    "MemoryJournal",
    "Message",
    "MockLLM",
    "ModelSettings",
    "OutputError",
    "PIIGuard",
    "PIISpan",
    "Pattern",
    "Pipeline",
    "ProviderError",
    "Question",
    "Reasoning",
    "RegressionDetector",
    "Reject",
    "Result",
    "RetryWithHint",
    "Role",
    "RunBusyError",
    "RunMismatchError",
    "RunPaused",
    "SecretGuard",
    "StallDetector",
    "StepTimeoutError",
    "StreamChunk",
    "StrettoError",
    "StructuredOutputProtocol",
    "Supervisor",
    "Text",
    "TokenLimitError",
    "ToolCall",
    "ToolError",
    "ToolResult",
    "TraceEvent",
    "UnknownRunError",
    "Usage",
    "UseResult",
    "Verdict",
    "VerdictError",
    "ask",
    "get_pattern_class",
    "idempotency_key",
    "list_patterns",
    "listen",
    "parallel",
    "read_verdict",
    "register_pattern",
    "step",
    "stream_pattern",
    "tool",
]
