"""Guards that check, clean or stop the text that enters and leaves an agent."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stretto_patterns.guardrails.chain import GuardrailChain
    from stretto_patterns.guardrails.content import ContentGuard
    from stretto_patterns.guardrails.judge import JudgeGuard
    from stretto_patterns.guardrails.length import LengthGuard
    from stretto_patterns.guardrails.pii import PIIGuard
    from stretto_patterns.guardrails.secrets import SecretGuard
    from stretto_patterns.guardrails.spans import PIISpan

from stretto_protocols import Guard, GuardrailResult

__all__ = [
    "ContentGuard",
    "Guard",
    "GuardrailChain",
    "GuardrailResult",
    "JudgeGuard",
    "LengthGuard",
    "PIIGuard",
    "PIISpan",
    "SecretGuard",
]

_MODULES = {
    "ContentGuard": "content",
    "GuardrailChain": "chain",
    "JudgeGuard": "judge",
    "LengthGuard": "length",
    "PIIGuard": "pii",
    "PIISpan": "spans",
    "SecretGuard": "secrets",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
