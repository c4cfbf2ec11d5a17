"""Guards that check, clean or stop the text that enters and leaves an agent."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stretto_patterns.guardrails.chain import GuardrailChain
    from stretto_patterns.guardrails.content import ContentGuard
    from stretto_patterns.guardrails.judge import JudgeGuard
    from stretto_patterns.guardrails.length import LengthGuard
    from stretto_patterns.guardrails.pii import PIIGuard
    from stretto_patterns.guardrails.secrets import SecretGuard
    from stretto_patterns.guardrails.spans import PIISpan

from stretto_protocols import Guard, GuardrailResult
from stretto_protocols.lazy import lazy_names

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

_LAZY = {
    "chain": "GuardrailChain",
    "content": "ContentGuard",
    "judge": "JudgeGuard",
    "length": "LengthGuard",
    "pii": "PIIGuard",
    "secrets": "SecretGuard",
    "spans": "PIISpan",
}
__getattr__, __dir__ = lazy_names(__name__, _LAZY)
