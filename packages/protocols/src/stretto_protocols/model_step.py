"""One call of a model: reserved, streamed, priced and recorded."""

from __future__ import annotations

from collections.abc import Awaitable
from dataclasses import replace
from functools import lru_cache
from time import perf_counter
from typing import TYPE_CHECKING, Any, Protocol

from stretto_protocols.codec import Codec, describe, digest, new_hasher
from stretto_protocols.errors import BadRequestError, BudgetExceededError, ProviderError
from stretto_protocols.events import StreamChunk
from stretto_protocols.hooks import NO_HOOKS, Quote, Reservation
from stretto_protocols.messages import Message, Role
from stretto_protocols.requests import NO_SETTINGS, ModelReply, ModelRequest, ModelSettings
from stretto_protocols.scope import current, logger
from stretto_protocols.secrets import scrub
from stretto_protocols.steps import Step
from stretto_protocols.usage import Usage

if TYPE_CHECKING:
    from stretto_protocols.models import Model

# Under a budget every call has an output limit. Without one from the user it is the model's own
# maximum, up to the first figure; or the second, which every server accepts, if that is not known.
LARGEST_DEFAULT_LIMIT = 16_384
SAFE_DEFAULT_LIMIT = 4_096
# OpenAI's Responses API refuses a lower one.
_LOWEST_USUAL_LIMIT = 16

_ASSISTANT = Role.ASSISTANT  # looking up an enum member is slow on Python 3.11
_NOTHING = Usage(cost=0.0, calls=0)


class Emit(Protocol):
    def __call__(self, text: str, kind: str = "text", /) -> None:
        """Pass on a piece of the answer; `kind` is `text` or `reasoning`."""


def model_step(model: Model, request: ModelRequest) -> Awaitable[ModelReply]:
    if model.settings is not NO_SETTINGS:
        own = request.settings
        settings = model.settings if own is NO_SETTINGS else replace(model.settings, **own.given)
        request = ModelRequest(request.messages, request.tools, request.output, settings)
    return model.step_type(model, request).execute()


_SPENT = ModelRequest(())


class ModelStep(Step[ModelReply]):
    codec = Codec(ModelReply.to_dict, ModelReply.from_dict)
    sink = None
    streamed = chunks = 0
    first_chunk = 0.0
    _reserved = _lowered = False

    def __init__(self, model: Model, request: ModelRequest) -> None:
        self.kind = "model"
        self.name = model.model_id
        self.hooks = NO_HOOKS
        self.model = model
        self.request = request

    def identify(self, durable: bool) -> str:
        request = self.request
        if not durable:
            return request.messages[-1].content if request.messages else ""
        # An agent's next request extends its last one, so the hash goes on from where that stopped.
        scope, messages = current.get(), request.messages
        assert scope is not None
        earlier, hasher = scope.hashed or ((), None)
        if hasher is None or earlier != messages[: len(earlier)]:
            earlier, hasher = (), new_hasher()
        for message in messages[len(earlier) :]:
            hasher.update(message.derived("digest", _digest).encode() + b"\0")
        scope.hashed = (messages[:], hasher)
        parts = [tool.text for tool in request.tools]
        parts += [request.output.text if request.output else "", request.settings.text]
        whole = hasher.copy()
        whole.update("\0".join(parts).encode("utf-8", "surrogatepass"))
        return str(whole.hexdigest())

    def new_messages(self) -> list[Message]:
        """The messages since the model last spoke. Storing or tracing whole histories would be quadratic."""
        messages = self.request.messages
        start = len(messages)
        while start and messages[start - 1].role is not _ASSISTANT:
            start -= 1
        return list(messages[start:])

    def shown_input(self) -> Any:
        # A ledger journals its own messages, once each.
        return [message for message in self.new_messages() if "ledger" not in message.metadata]

    def opening(self) -> dict[str, Any]:
        request = self.request
        return {
            "model": self.name,
            "message_count": len(request.messages),
            "messages": self.new_messages(),
            "settings": request.settings.given,
            "stream": self.sink is not None,
        }

    def closing(self, value: ModelReply) -> dict[str, Any]:
        return {
            "model": self.name,
            "message": value.message,
            "usage": self.usage,
            "finish_reason": value.finish_reason,
            "response_model": value.model,
            "response_id": value.response_id,
            "first_chunk_seconds": self.first_chunk - self.started if self.first_chunk else None,
        }

    async def perform(self) -> ModelReply:
        request = self.request
        reservations: list[Reservation] = []
        try:
            if self.hooks.budgets:
                request = await self._reserve(reservations)
            reply = await self.model.respond(request, self._emitter() if self.sink else None)
        except BaseException as error:
            self._account_for_failure(error, reservations)
            too_low = self._lowered and (request.settings.max_tokens or 0) < _LOWEST_USUAL_LIMIT
            if too_low and isinstance(error, BadRequestError):
                raise self._cut_by_budget(request) from error
            raise
        self.spend(reply.usage)
        if reservations:
            for reservation in reservations:
                reservation.settle(reply.usage)
            if request.tools and not reply.usage.estimated:
                self.run.state[self.parent, self.model] = (self.request, reply.usage.input_tokens)
            if reply.finish_reason == "length" and self._lowered:
                raise self._cut_by_budget(request)
        return reply

    def finished(self, value: ModelReply) -> None:
        self.request = _SPENT  # the run's log keeps this step, and must not keep every history
        if self.sink and not self.streamed and value.message.content:
            self.send("text", value.message.content, {"replayed": True} if self.replayed else None)

    def discard(self) -> None:
        """Drop the request and the errors of a step whose run has ended. A connection or a timer that
        began inside the step keeps it, and a server should not keep a failed call's history with it."""
        self.request = _SPENT
        for scope in self.lineage():
            scope.error = None

    def _emitter(self) -> Emit:
        sink, speaker = self.sink, self.speaker()
        name, step_id = speaker.name, speaker.id
        assert sink is not None

        def emit(text: str, kind: str = "text", /) -> None:
            self.chunks += 1
            if not self.first_chunk:
                self.first_chunk = perf_counter()
            if kind == "text":
                self.streamed += len(text)
            sink(StreamChunk(text, name, kind, {}, step_id))

        return emit

    def spend(self, usage: Usage) -> None:
        """Count paid usage. A subclass calls this for what a failed call is known to have used."""
        if usage.cost is None and (price := self.model.price_for(usage.input_tokens)):
            usage.cost = price.cost(usage)
        self.usage = usage
        self.usages = [usage] if self.usages is None else [*self.usages, usage]
        for tracker in self.hooks.trackers:
            agent, pattern, _ = self.place()
            try:
                tracker.record(pattern, agent, self.name, usage.input_tokens, usage.output_tokens, usage.cost)
            except Exception:
                logger.exception("A cost tracker failed; the run goes on.")

    def _account_for_failure(self, error: BaseException, reservations: list[Reservation]) -> None:
        interrupted = not isinstance(error, Exception) or isinstance(error, TimeoutError)
        unknown = self.first_chunk or interrupted or (isinstance(error, ProviderError) and error.maybe_billed)
        if self.hooks.budgets and not self._reserved:
            unknown = False  # it never left
        for reservation in reservations:
            reservation.settle(None if unknown else _NOTHING)
        if unknown:
            size = sum([len(message.content) for message in self.request.messages])
            self.spend(Usage((size + 3) // 4, (self.streamed + 3) // 4, estimated=True))
        self.summary = {"model": self.name, "usage": self.usage}
        if self.first_chunk and isinstance(error, Exception):
            self.send("restart", scrub(str(error)))

    async def _reserve(self, reservations: list[Reservation]) -> ModelRequest:
        """Hold the worst case in every budget, and return the request with the limit that they allow."""
        model, request = self.model, self.request
        wanted = request.settings.max_tokens or min(
            model.max_output_tokens or SAFE_DEFAULT_LIMIT, LARGEST_DEFAULT_LIMIT
        )
        tokens = self._loop_input_bound() if request.tools else model.input_bound(request)
        quote = Quote(self.name, self.place()[0], tokens, wanted, model.price_for(tokens))
        for budget in self.hooks.budgets:
            reservation = await budget.reserve(quote, self)
            reservations.append(reservation)
            quote.max_output_tokens = reservation.max_output_tokens
        limit = quote.max_output_tokens
        self._lowered = limit < wanted
        if self.run.durable and self.run.tape:
            worst = Usage(tokens, limit, estimated=True)
            worst.cost = quote.price.ceiling(tokens, limit) if quote.price else None
            self.run.tape.add_intent(self, worst)
            await self.run.tape.flush()
        self._reserved = True
        settings = request.settings
        if settings.max_tokens != limit:
            settings = _with_limit(limit) if settings is NO_SETTINGS else replace(settings, max_tokens=limit)
        return ModelRequest(request.messages, request.tools, request.output, settings)

    def _loop_input_bound(self) -> int:
        """In a tool loop the provider has already counted all but the newest messages."""
        request = self.request
        counted = self.run.state.get((self.parent, self.model))
        if counted:
            earlier, tokens = counted
            size = len(earlier.messages)
            same_schemas = earlier.tools is request.tools and earlier.output is request.output
            if same_schemas and earlier.messages == request.messages[:size]:
                return int(tokens) + self.model.input_bound(ModelRequest(request.messages[size:]))
        return self.model.input_bound(request)

    def _cut_by_budget(self, request: ModelRequest) -> Exception:
        return BudgetExceededError(
            f"The budget had room for only {request.settings.max_tokens} more output tokens, and "
            f"{self.name} needed more. Raise the budget; a journaled run can then be resumed."
        )


def _digest(message: Message) -> str:
    return digest(describe([message.role, message.name, message.parts or message.content]))


@lru_cache(maxsize=64)
def _with_limit(limit: int) -> ModelSettings:
    return ModelSettings(max_tokens=limit)
