"""What every real model shares: prices, limits, retries, and errors that say what to do."""

from __future__ import annotations

import asyncio
import copy
import json
import random
import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Self, Unpack

from stretto_protocols import (
    AuthenticationError,
    Capability,
    ConfigError,
    ContextWindowError,
    Halt,
    Model,
    ModelNotFoundError,
    ModelReply,
    ModelRequest,
    ModelStep,
    Price,
    ProviderError,
    ProviderUnavailableError,
    describe,
    estimate_tokens,
    was_replayed,
)
from stretto_providers.endpoints import LITELLM, Endpoint, Vendor
from stretto_providers.limits import Limiter, RunningAverage, require_positive
from stretto_providers.options import ModelOptions, as_capabilities, settings_from
from stretto_providers.prices import Listing, as_price
from stretto_providers.wire.common import Emit, Json, Target

#: True while the caller has a better answer to a failure than waiting, such as a backup.
fail_fast: ContextVar[bool] = ContextVar("fail_fast", default=False)

_DEFAULT_RETRIES = 2
_PROTOCOL = frozenset(
    {Capability.GENERAL, Capability.TOOLS, Capability.STRUCTURED_OUTPUT, Capability.STREAMING}
)
_FRONTIER = re.compile(r"claude|gemini|gpt-(4o|4\.|4-turbo|[5-9])|(^|/)o[134](?!-mini)|o4-mini")
# A budget always sends an output limit. Too high a one is an error, and a reasoning model needs a high one.
_OUTPUT_LIMITS = (
    (r"gpt-(3\.5|4)(-|$)|gpt-4o-2024-05-13", 4_096),
    (r"gpt-(4|[5-9])|(^|/)o[134]|claude-(?!3)|gemini-(2\.5|[3-9])", 16_384),
)

# The jitter must not move the `random` module's state, which a user's seeded code may rely on.
_jitter = random.Random()


class _Attempt(ModelStep):
    """Waits its turn inside the step, before any budget is reserved.

    So a replayed call waits for nothing, and a call that is cancelled in the queue costs nothing.
    """

    model: RemoteModel

    async def perform(self) -> ModelReply:
        model, limiter = self.model, self.model._limiter
        if not model.endpoint.lacks_key:  # the call itself says so, unless a recording stands in for it
            await model.warm_up()
        expected = used = estimate_request(self.request) if limiter.counts_tokens else 0
        await limiter.acquire(expected)
        try:
            reply = await super().perform()
            used = reply.usage.total_tokens
            return reply
        finally:
            limiter.release(used - expected)


class RemoteModel(Model):
    """A model behind an API. Subclasses implement `_exchange`, which makes one request."""

    step_type = _Attempt

    def __init__(self, model: str, vendor: Vendor, **options: Unpack[ModelOptions]) -> None:
        self.settings = settings_from(options)
        self.timeout = _default(options.get("timeout"), 600)
        self.max_retries = options.get("max_retries")
        self.max_retry_wait = _default(options.get("max_retry_wait"), 60)
        self.max_reply_bytes = int(_default(options.get("max_reply_bytes"), 256 * 2**20))
        require_positive(
            timeout=self.timeout,
            max_retry_wait=self.max_retry_wait,
            max_reply_bytes=self.max_reply_bytes,
            context_window=options.get("context_window"),
            max_output_tokens=options.get("max_output_tokens"),
        )
        if self.max_retries is not None and not (isinstance(self.max_retries, int) and self.max_retries >= 0):
            raise ConfigError(f"max_retries must be zero or more, not {self.max_retries!r}.")
        self.endpoint = Endpoint.resolve(
            vendor, options.get("base_url"), options.get("api_key"), options.get("headers")
        )
        self._limiter = Limiter(
            options.get("max_concurrency"),
            options.get("requests_per_minute"),
            options.get("tokens_per_minute"),
        )
        self._latency = RunningAverage()
        self._set_model(model, options)

    def _set_model(self, model: str, facts: ModelOptions) -> None:
        """Set all that differs between two models on one server."""
        vendor = self.endpoint.vendor
        if not model:
            raise ConfigError(f"Name a model after '{vendor.name}:'.")
        self.model, self.model_id = model, f"{vendor.name}:{model}"
        self.price = as_price(facts.get("price"))
        self._context_window = facts.get("context_window")
        self._declared_output_limit = facts.get("max_output_tokens")
        self.max_output_tokens = self._declared_output_limit or next(
            (limit for pattern, limit in _OUTPUT_LIMITS if re.search(pattern, model)), None
        )
        # This model bills an image as many times the usual number of tokens.
        self.image_tokens = 50_000 if "gpt-4o-mini" in model else Model.image_tokens
        if (declared := facts.get("capabilities")) is not None:
            self.capabilities = as_capabilities(declared) | {Capability.GENERAL}
        else:
            self.capabilities = frozenset(Capability) if _FRONTIER.search(model) else _PROTOCOL
        self._listing = Listing(model, self.endpoint.url, vendor is LITELLM)
        self._target = Target(model, vendor.name, Capability.STRUCTURED_OUTPUT in self.capabilities)

    @property
    def name(self) -> str:
        return self.model_id

    @property
    def latency_seconds(self) -> float | None:
        """The running average of its successful calls, shared with the models from `with_model`."""
        return self._latency.value

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._where}>"

    def with_model(self, name: str) -> Self:
        """Another model on the same server. It shares the limits, but not this model's price or size."""
        name = name.removeprefix(self.model_id.removesuffix(self.model))
        return self if name == self.model else self._sibling(name, {})

    def _sibling(self, model: str, facts: ModelOptions) -> Self:
        other = copy.copy(self)
        other._set_model(model, facts)
        return other

    @property
    def context_window(self) -> int | None:
        return self._context_window or self._listing.context_window

    @context_window.setter
    def context_window(self, tokens: int | None) -> None:
        self._context_window = tokens

    def price_for(self, input_tokens: int) -> Price | None:
        return self.price or self._listing.price_for(input_tokens)

    async def load_prices(self) -> None:
        """Read the price list in a thread, so that `price_for` and `context_window` return at once."""
        await self._listing.entry.load()

    async def warm_up(self) -> None:
        """Do now, in a thread, the slow imports that the first call would do. No server is contacted."""
        await self._prepare()
        if self.price is None:
            await self._listing.entry.load()

    async def generate(self, request: ModelRequest) -> ModelReply:
        retries = _default(self.max_retries, 0 if fail_fast.get() else _DEFAULT_RETRIES)
        attempt = 0
        while True:
            try:
                return await super().generate(request)
            except ProviderError as error:
                too_long = (error.retry_after or 0) > self.max_retry_wait
                if attempt >= retries or not error.retryable or too_long:
                    raise
                # The limiter holds every call back for as long as Retry-After said.
                wait = not was_replayed(error) and error.retry_after is None
            if wait:
                backoff = min(0.5 * 2 ** min(attempt, 4), self.max_retry_wait)
                await asyncio.sleep(backoff * _jitter.uniform(0.5, 1))
            attempt += 1

    async def respond(self, request: ModelRequest, emit: Emit | None) -> ModelReply:
        loop = asyncio.get_running_loop()
        started = loop.time()
        try:
            async with asyncio.timeout(self.timeout) as deadline:
                body = await self._exchange(
                    request, emit, lambda: deadline.reschedule(loop.time() + self.timeout)
                )
            reply = self._decode(body, request)
        except Halt:
            raise
        except Exception as error:
            failure = self._explain(error)
        else:
            self._latency.add(loop.time() - started)
            reply.model = self.model_id
            if (usage := reply.usage).estimated:  # a count that the server did give stays
                usage.input_tokens = usage.input_tokens or estimate_request(request)
                usage.output_tokens = usage.output_tokens or estimate_tokens(
                    describe(reply.message.parts or reply.message.content)
                )
            return reply
        if failure.retry_after and failure.retryable and failure.retry_after <= self.max_retry_wait:
            self._limiter.pause(failure.retry_after)
        # Raised out here, it has no link to the original error, whose text and frames may hold the key.
        raise failure

    def _explain(self, original: Exception) -> ProviderError:
        """A new error that names the model and the fix, and holds no key."""
        error = original if isinstance(original, ProviderError) else self._translate(original)
        detail = " ".join(self.endpoint.scrub(str(error)).split())[:400].rstrip(".")
        status = f" with HTTP {error.status}" if error.status else ""
        message = f"{self._where} failed{status}: {detail or 'no reason given'}. {self._advice(error)}"
        return type(error)(
            message.strip(),
            model=self.model_id,
            status=error.status,
            retryable=error.retryable,
            retry_after=error.retry_after,
            maybe_billed=error.maybe_billed,
            body=self._scrub_body(error.body),
        )

    def _scrub_body(self, body: Any) -> Any:
        text = self.endpoint.scrub(describe(body))
        try:
            return json.loads(text)
        except ValueError:  # a key of digits alone was masked inside a number
            return text

    def _advice(self, error: ProviderError) -> str:
        if isinstance(error, AuthenticationError):
            variable = (*self.endpoint.vendor.key_variables, "the provider's key variable")[0]
            return f"{'Check' if self.endpoint.key else 'Set'} {variable}, or the api_key argument."
        if isinstance(error, ModelNotFoundError):
            return f"Check the model's name{'' if self.endpoint.is_default else ' and the base URL'}."
        if isinstance(error, ContextWindowError):
            return "Shorten the input, or use a model with a larger context window."
        if error.retry_after and error.retry_after > self.max_retry_wait:
            return (
                f"It asks for a wait of {error.retry_after:g} s; max_retry_wait is {self.max_retry_wait:g} s."
            )
        if error.status and 300 <= error.status < 400:
            return "Redirects are not followed: use the final address as the base URL."
        return ""

    def _translate(self, error: Exception) -> ProviderError:
        """The typed error for an exception of the SDK, the network or the decoder."""
        if isinstance(error, TimeoutError):
            message = f"no answer for {self.timeout:g} s. Raise timeout if the model needs longer"
            return ProviderUnavailableError(message, maybe_billed=True)
        message = (
            f"the reply is not in the API's format ({type(error).__name__}: {error}). Check the base URL"
        )
        return ProviderUnavailableError(message, maybe_billed=True)

    @property
    def _where(self) -> str:
        return self.model_id if self.endpoint.is_default else f"{self.model_id} at {self.endpoint.url}"

    async def _prepare(self) -> None:
        """Import the SDK, which counts toward no timeout."""
        raise NotImplementedError

    async def _exchange(self, request: ModelRequest, emit: Emit | None, alive: Callable[[], None]) -> Json:
        """Send the request and return the whole reply. Call `alive` whenever a stream makes progress."""
        raise NotImplementedError

    def _decode(self, body: Json, request: ModelRequest) -> ModelReply:
        raise NotImplementedError


def unreachable(reason: object) -> ProviderError:
    fix = "Check that the server is running and that the base URL is right"
    if "open files" in str(reason):
        fix = "Set max_concurrency, or raise the process's limit on open files"
    return ProviderUnavailableError(f"cannot connect ({reason}). {fix}")


def _default(value: float | None, default: float) -> float:
    return default if value is None else value


def estimate_input(request: ModelRequest) -> int:
    texts = [message.content for message in request.messages] + [tool.text for tool in request.tools]
    return sum(map(estimate_tokens, texts))


def estimate_request(request: ModelRequest) -> int:
    """With the arguments of earlier tool calls, which are most of the history of an agent that writes."""
    calls = [call for message in request.messages if message.parts for call in message.tool_calls]
    return estimate_input(request) + sum([estimate_tokens(describe(call.arguments)) for call in calls])
