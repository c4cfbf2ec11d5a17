"""The errors that Stretto raises. Each has a stable `code` and a message that says what to do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from stretto_protocols.messages import Message
    from stretto_protocols.records import Question
    from stretto_protocols.usage import Usage


class StrettoError(Exception):
    """The base of all our errors. One that ends a run has its `run_id`, `usage` and `partial` answers."""

    code: ClassVar[str] = "error"
    run_id: str | None = None
    usage: Usage | None = None
    partial: Sequence[Message] = ()


class Halt(StrettoError):
    """A stop that was asked for. Retries, fallbacks and tool error reports all let it through."""

    code = "halt"


class ConfigError(Halt, ValueError):
    """A definition or a setting cannot work as given."""

    code = "config"


class DatabaseError(StrettoError):
    """A store's file or server cannot be used."""

    code = "database"


class BudgetExceededError(Halt):
    code = "budget_exceeded"
    #: If a call was refused: the cap that it met, and the least cap under which it would have begun.
    limit: float | None = None
    needed: float | None = None


class LimitExceededError(Halt):
    """A ceiling of the whole run, named in `limit`, was reached."""

    code = "limit_exceeded"

    def __init__(self, message: str, limit: str = "") -> None:
        super().__init__(message)
        self.limit = limit


class GuardrailError(Halt):
    code = "guardrail"

    def __init__(self, message: str, guard: str = "", stage: str = "") -> None:
        super().__init__(message)
        self.guard, self.stage = guard, stage


class JournalError(Halt):
    """The journal cannot be read or written.

    `problem` is the message without its `advice`, which names Python calls. A command gives its own.
    """

    code = "journal"

    def __init__(self, problem: str = "", *, advice: str = "") -> None:
        super().__init__(f"{problem} {advice}" if advice else problem)
        self.problem = problem


class UnknownRunError(JournalError, LookupError):
    code = "unknown_run"


class RunBusyError(JournalError):
    """Another executor holds the run, or a waiting run holds the thread."""

    code = "run_busy"


class RunMismatchError(JournalError):
    """The run exists with another input, thread or definition."""

    code = "run_mismatch"


class Diverged(JournalError):
    """A resumed run did not ask for the steps in its record."""

    code = "diverged"


class AnswerError(Halt, ValueError):
    """An answer names no open question, or does not fit its question."""

    code = "bad_answer"


class RunPaused(Halt):
    """The run waits for people. Answer some or all of `pending` with `resume`."""

    code = "paused"

    def __init__(self, run_id: str, pending: Sequence[Question] = ()) -> None:
        super().__init__(run_id, pending)
        self.run_id = run_id
        self.pending = list(pending)

    def __str__(self) -> str:
        questions = "".join(f"\n  {question.id}: {question.prompt}" for question in self.pending)
        return f"Run {self.run_id} is waiting. Call resume(run_id, answers={{id: answer}}).{questions}"


class OutputError(StrettoError):
    """A model's answer cannot be used. A retry or a resume asks the model again, and repeats no tool."""

    code = "bad_output"

    def __init__(self, message: str, text: str = "") -> None:
        super().__init__(message)
        self.text = text


class IncompleteOutputError(OutputError):
    """The answer was cut off or refused."""

    code = "incomplete_output"


class VerdictError(OutputError):
    """A route, vote, score or plan could not be read, even after asking again."""

    code = "bad_verdict"


class MaxTurnsError(StrettoError):
    """A loop used up its turns without an answer."""

    code = "max_turns"


class ToolError(StrettoError):
    """Raise it in a tool to tell the model what went wrong, in your own words."""

    code = "tool"


class StepTimeoutError(StrettoError, TimeoutError):
    """`what` did not finish in time."""

    code = "timeout"
    what = ""


class ProviderError(StrettoError):
    """A model call failed. With `maybe_billed`, the provider may have done and charged for the work."""

    code = "provider"
    retryable: bool = False

    def __init__(
        self,
        message: str,
        *,
        model: str = "",
        status: int | None = None,
        retryable: bool | None = None,
        retry_after: float | None = None,
        maybe_billed: bool = False,
        body: Any = None,
    ) -> None:
        super().__init__(message)
        self.model, self.status, self.body = model, status, body
        self.retry_after, self.maybe_billed = retry_after, maybe_billed
        if retryable is not None:
            self.retryable = retryable


class AuthenticationError(ProviderError):
    code = "authentication"


class ModelNotFoundError(ProviderError):
    code = "model_not_found"


class BadRequestError(ProviderError):
    code = "bad_request"


class ContextWindowError(BadRequestError):
    code = "context_window"


class RateLimitError(ProviderError):
    code = "rate_limit"
    retryable = True


class ProviderUnavailableError(ProviderError):
    """The server could not be reached, failed, stalled or cut its stream."""

    code = "provider_unavailable"
    retryable = True


def did_you_mean(name: str, known: Sequence[str]) -> str:
    """A sentence that names the nearest valid name, or else the valid names."""
    from difflib import get_close_matches

    if close := get_close_matches(name, known, 1):
        return f"Did you mean '{close[0]}'?"
    more = f" and {len(known) - 20} more" if len(known) > 20 else ""
    return f"Choose from: {', '.join(known[:20])}{more}." if known else "None is defined."


def install_hint(package: str, extra: str = "") -> str:
    """The command that adds one of our packages, or an extra of it."""
    extras = f"[{extra}]" if extra else ""
    return f"In a Stretto checkout, run: uv pip install './packages/{package}{extras}'"
