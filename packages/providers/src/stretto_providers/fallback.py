"""A provider that moves to the next one when one fails."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from stretto_protocols import (
    BadRequestError,
    Breaker,
    ConfigError,
    ContextWindowError,
    Halt,
    LLMCallable,
    Message,
    ModelReply,
    ModelRequest,
    Price,
    Provider,
    ProviderError,
    as_provider,
    did_you_mean,
    emit_event,
    require_complete,
    scrub,
    was_replayed,
)
from stretto_providers.remote import fail_fast
from stretto_providers.wrappers import Group, as_request, decide, name_of

logger = logging.getLogger("stretto")


@dataclass(frozen=True)
class FallbackAttempt:
    provider_name: str
    success: bool
    error: str | None = None
    duration_seconds: float = 0.0


@dataclass(frozen=True)
class FallbackResult:
    output: str
    provider_name: str
    attempts: list[FallbackAttempt]
    reply: ModelReply

    def __str__(self) -> str:
        return self.output


class AllProvidersFailedError(ProviderError):
    """Every provider of a chain failed. `errors` has each one's error, in the order tried."""

    code = "all_providers_failed"
    errors: Sequence[Exception] = ()


class TooLongForAllError(AllProvidersFailedError, ContextWindowError):
    """So that whatever shortens or reroutes a long request for one model does so for a chain too."""

    code = ContextWindowError.code


def another_may_answer(error: Exception) -> bool:
    """A malformed request is the caller's to fix; a backup that took it would only hide that."""
    return isinstance(error, ContextWindowError) or not isinstance(error, BadRequestError)


class FallbackChain(Group):
    """Tries providers in order. One whose breaker is open goes last, until a trial call succeeds.

    `circuit_breakers` gives breakers by provider name, or one for each provider; the rest get the default.
    """

    def __init__(
        self,
        providers: Sequence[Provider | LLMCallable],
        circuit_breakers: Mapping[str, Breaker] | Sequence[Breaker] | None = None,
        *,
        fallback_on: Callable[[Exception], bool] = another_may_answer,
    ) -> None:
        self.providers = [as_provider(provider) for provider in providers]
        if not self.providers:
            raise ConfigError("A FallbackChain needs at least one provider.")
        self.model_id = f"fallback({', '.join(provider.model_id for provider in self.providers)})"
        self.fallback_on = fallback_on
        self._names = [name_of(provider) for provider in providers]
        self.breakers = _breakers_for(self._names, circuit_breakers or {})

    def _members(self) -> Sequence[Provider]:
        return self.providers

    def price_for(self, input_tokens: int) -> Price | None:
        return self.providers[0].price_for(input_tokens)

    async def generate(self, request: ModelRequest) -> ModelReply:
        return (await self._run(request)).reply

    async def complete(  # type: ignore[override]
        self, messages: str | Sequence[Message], model: str | None = None
    ) -> FallbackResult:
        """The answer, with who gave it and what was tried. Calling the chain gives the text alone."""
        if model:
            self.with_model(model)
        result = await self._run(as_request(messages))
        require_complete(result.reply)
        return result

    async def __call__(self, messages: str | Sequence[Message]) -> str:
        return (await self.complete(messages)).output

    async def _sort_by_breaker(self) -> list[list[int]]:
        ready = [index for index, breaker in enumerate(self.breakers) if breaker.allow()]
        return [ready, [index for index in range(len(self.breakers)) if index not in ready]]

    async def _run(self, request: ModelRequest) -> FallbackResult:
        (ready, resting), live = await decide("fallback_order", self._sort_by_breaker)
        order = ready + resting
        attempts: list[FallbackAttempt] = []
        errors: list[Exception] = []
        for index in order:
            name, breaker, started = self._names[index], self.breakers[index], time.perf_counter()
            # A provider's own retries would only delay the next, so only the last good prospect makes any.
            token = fail_fast.set(fail_fast.get() or index != (ready or resting)[-1])
            try:
                reply = await self.providers[index].generate(request)
            except Exception as error:
                if isinstance(error, Halt) or not self.fallback_on(error):
                    raise
                reason = scrub(str(error) or type(error).__name__)
                attempts.append(FallbackAttempt(name, False, reason, time.perf_counter() - started))
                errors.append(error)
                if not was_replayed(error):
                    breaker.record_failure(error)
                    if index != order[-1]:
                        self._report(name, self._names[order[len(attempts)]], reason)
                continue
            finally:
                fail_fast.reset(token)
            if live:
                breaker.record_success()
            attempts.append(FallbackAttempt(name, True, None, time.perf_counter() - started))
            return FallbackResult(reply.message.content, name, attempts, reply)
        raise self._failure(attempts, errors) from errors[-1]

    def _report(self, failed: str, following: str, reason: str) -> None:
        logger.info("Falling back from %s to %s: %s", failed, following, reason)
        emit_event(
            "provider_fallback", {"provider_name": failed, "next_provider": following, "error": reason}
        )

    def _failure(self, attempts: list[FallbackAttempt], errors: list[Exception]) -> ProviderError:
        lines = [f"\n  {attempt.provider_name}: {attempt.error}" for attempt in attempts]
        too_long = all(isinstance(error, ContextWindowError) for error in errors)
        failure = (TooLongForAllError if too_long else AllProvidersFailedError)(
            f"Every provider failed.{''.join(lines)}",
            model=self.model_id,
            retryable=any(getattr(error, "retryable", False) for error in errors),
        )
        failure.errors = errors
        return failure


def _breakers_for(names: list[str], given: Mapping[str, Breaker] | Sequence[Breaker]) -> list[Breaker]:
    if not isinstance(given, Mapping):
        if len(given) != len(names):
            raise ConfigError(f"Give one circuit breaker for each of the {len(names)} providers.")
        return list(given)
    for name in given:
        if name not in names:
            raise ConfigError(f"The chain has no provider '{name}'. {did_you_mean(name, names)}")
    return [given[name] if name in given else Breaker() for name in names]
