"""One call through the gateway, as a run: hooks, then a model or a workflow, then the answer."""

from __future__ import annotations

import logging
import re
from asyncio import CancelledError
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from stretto_protocols import (
    Capability,
    Hooks,
    Job,
    Message,
    ModelNotFoundError,
    ModelReply,
    ModelRequest,
    ModelStep,
    Provider,
    Runnable,
    RunOptions,
    Scope,
    Step,
    StreamChunk,
    StrettoError,
    Usage,
    estimate_tokens,
    execute,
    runs_under,
)
from stretto_providers.gateway.apis.base import Writer, field
from stretto_providers.gateway.apis.responses import RESPONSES, ResponsesWriter, input_items
from stretto_providers.gateway.calls import GatewayCall, GatewayHook
from stretto_providers.gateway.delivery import Delivery
from stretto_providers.gateway.errors import GatewayError, as_gateway_error
from stretto_providers.gateway.relay import FRAMES, Direct, Relay
from stretto_providers.gateway.workflows import as_user, narrate, task_of
from stretto_providers.litellm_provider import LiteLLMProvider
from stretto_providers.remote import RemoteModel, estimate_input, fail_fast
from stretto_providers.sdk_providers import AnthropicProvider, OpenAIProvider
from stretto_providers.wire.common import Json
from stretto_providers.wire.responses import WITHOUT_REASONING

if TYPE_CHECKING:
    from stretto_providers.gateway.app import Gateway

logger = logging.getLogger("stretto")

# Claude Code names its session and sub-agent, and Codex its session, so that cost can be told by each.
_LABELS = {
    "x-claude-code-session-id": "session_id",
    "session-id": "session_id",
    "x-claude-code-agent-id": "agent_id",
    "x-claude-code-parent-agent-id": "parent_agent_id",
}
_TYPICAL_IMAGE_TOKENS = 1_600


class Exchange:
    """It is the run's `Job`, the sink of its stream, and the interceptor of its model steps."""

    name = "gateway"

    def __init__(self, gateway: Gateway, call: GatewayCall, delivery: Delivery, count_only: bool) -> None:
        self._gateway, self._call, self._delivery, self._count_only = gateway, call, delivery, count_only
        self._hooks = gateway.hooks_for(call.key)
        self.writer: Writer | None = None
        #: The whole answer, and the frames that end its stream.
        self.body: Json = {}
        self.ending = b""
        #: Set if the latest attempt was given the caller's own request.
        self.relay: Relay | None = None
        self._relays: list[Relay] = []
        self._steps: list[ModelStep] = []
        self._sent: set[str] = set()
        self._broken = ""

    async def run(self) -> None:
        try:
            with runs_under(self._hooks):
                await execute(cast(Job, self), None, RunOptions(), False)
        except (CancelledError, StrettoError) as error:
            error.__traceback__ = None  # nobody is shown it, and its frames would keep the request
            raise

    def release(self) -> None:
        """Free the request now. What holds it is part of reference cycles, and the
        collector may come to them only after thousands more abandoned streams."""
        for relay in self._relays:
            relay.release()
        for step in self._steps:
            step.discard()
        vars(self).clear()

    def _admit(self, input: None) -> None:
        pass

    async def _perform(self, input: None) -> None:
        call = self._call
        with Scope("gateway", call.key.name) as scope:
            scope.shown_as = call.key.name, "gateway"
            scope.run.id = call.id  # as an option, it would be looked up in a journal
            summary: Json = {"key": call.key.name, "dialect": call.dialect, "model": call.model}
            scope.summary = summary
            if scope.hooks.buses:
                summary |= {
                    label: call.headers[name] for name, label in _LABELS.items() if name in call.headers
                }
                scope.announce({**summary, "stream": call.stream})
            try:
                await self._answer(scope)
            finally:
                summary["usage"] = Usage.total(scope.usages or ())

    async def _answer(self, scope: Scope) -> None:
        gateway, call = self._gateway, self._call
        gateway.catalog.check(call.model, call.key)
        own_items = await self._recall() if call._api is RESPONSES else None
        instructions = call._body.get("instructions")
        for hook in gateway.hooks:
            await hook.before(call)
        served = await gateway.catalog.resolve(call.model, call.key)
        self.writer = writer = call._api.writer(call.reader, call.model, gateway.sealer)
        if isinstance(writer, ResponsesWriter):
            writer.echo_instructions(instructions)
        if self._count_only:
            self.body = await self._count(served)
            return
        if call.stream:
            self._delivery.keep_alive(writer.ping)
        rewriters = [hook for hook in gateway.hooks if type(hook).rewrite is not GatewayHook.rewrite]
        live = call.stream and not rewriters
        if isinstance(served, Provider):
            reply = await self._generate(served, live)
        else:
            reply = await self._run_workflow(served, scope, live and gateway.show_work)
        written = (reply.message, reply.finish_reason)
        for hook in rewriters:
            reply = await hook.rewrite(call, reply)

        if self._broken:
            raise self._interrupted()
        answer = self.relay.answer if self.relay else None
        if FRAMES in self._sent or (
            answer and not call.stream and (answer[1], written[1]) == (reply.message, reply.finish_reason)
        ):
            assert answer is not None
            self.ending = writer.finish_relay(answer[0])
        else:
            self.ending = writer.finish(reply, self._sent)
        self.body = writer.body
        if own_items is not None and self.body["store"]:
            await gateway.responses.save(call.key, own_items, self.body)
        for hook in gateway.hooks:
            try:
                await hook.after(call, reply)
            except Exception:
                logger.exception("A gateway hook failed after the answer; it is sent all the same.")
        self._delivery.headers["x-stretto-model"] = reply.model or call.model
        if (cost := Usage.total(scope.usages or ()).cost) is not None:
            self._delivery.headers["x-stretto-cost-usd"] = f"{cost:.8f}"

    async def _recall(self) -> list[Json]:
        """Put the stored conversation before the request's own items, and return those."""
        call = self._call
        items = input_items(call._body)
        if previous := field(call._body, "previous_response_id", str):
            call.body["input"] = [*await self._gateway.responses.history(call.key, previous), *items]
        return items

    async def _generate(self, provider: Provider, live: bool) -> ModelReply:
        # Clients retry by themselves, and our retries would multiply with theirs.
        fail_fast.set(True)
        try:
            with Scope("group", "upstream", "", Hooks(interceptors=(self,))) as scope:
                scope.sink = self._hear if live else None
                return await provider.generate(self._call.request)
        finally:
            fail_fast.set(False)

    def _hear(self, chunk: StreamChunk) -> None:
        kind, writer = chunk.chunk_type, self.writer
        assert writer is not None
        if self._broken:
            return
        if kind == FRAMES:
            writer.started = True
            self._delivery.write(chunk.content.encode())
        elif kind in ("text", "reasoning") and FRAMES not in self._sent:
            self._delivery.write(writer.start() + writer.delta(chunk.content, kind))
        else:
            if kind == "restart" and self._sent:
                self._broken = chunk.content or "the model began again"
            return
        self._sent.add(kind)

    def _interrupted(self) -> GatewayError:
        return GatewayError(f"The answer broke off: {self._broken}", 502)

    async def intercept(self, step: Step[Any], proceed: Callable[[], Awaitable[Any]], /) -> Any:
        """Decide, for each upstream that is tried, whether the request is relayed or translated."""
        if isinstance(step, ModelStep):
            self._steps.append(step)
            if self._broken:  # none of the dialects can take back what was sent
                raise self._interrupted()
            leaf = step.model
            self.relay = self._relay_for(leaf, step.request)
            if self.relay is None:
                self._check_translatable(leaf)
            if isinstance(leaf, RemoteModel):
                step.request = self._fit(step.request, leaf)
            if type(leaf) in (OpenAIProvider, AnthropicProvider):
                step.model = self.relay or Direct(cast(OpenAIProvider, leaf))
        return await proceed()

    def _relay_for(self, leaf: object, request: ModelRequest) -> Relay | None:
        call, reader = self._call, self._call.reader
        if type(leaf) is not OpenAIProvider and type(leaf) is not AnthropicProvider:
            return None
        read = reader.parts_read
        # A hook or a wrapper may have changed the request, and then the body no longer stands for it.
        if request.messages is not read[0] or request.tools is not read[1] or request.output is not read[2]:
            return None
        if request.settings is not read[3] and request.settings.given != {
            **leaf.settings.given,
            **read[3].given,
        }:
            return None
        if not leaf._speaks(call._api.dialect, request):
            return None
        bounded = bool(self._hooks.budgets)
        if bounded and reader.unbounded:
            raise GatewayError(
                f"This key has a budget, and the cost of {reader.unbounded[0]} cannot be known beforehand. "
                "Leave it out, or use a key without a budget."
            )
        if bounded:
            self._note_dropped(reader.optional_hosted_tools)
        assert self.writer is not None
        self._relays.append(relay := Relay(leaf, call._api, reader, self.writer, call.headers, bounded))
        return relay

    def _check_translatable(self, leaf: object) -> None:
        reader = self._call.reader
        if reader.untranslatable:
            raise GatewayError(
                f"The request has {reader.untranslatable[0]}, which cannot be translated for "
                f"'{self._call.model}'. Leave it out, or use a model whose server speaks this API."
            )
        # LiteLLM may download an image itself, from inside the server's network.
        if isinstance(leaf, LiteLLMProvider) and not all(
            each.url.startswith("data:") for each in reader.images
        ):
            raise GatewayError(f"'{self._call.model}' takes images only inline, as data: URLs.")
        self._note_dropped(reader.optional_tools)

    def _note_dropped(self, tools: set[str]) -> None:
        if tools:
            self._delivery.headers["x-stretto-dropped-tools"] = re.sub(r"[^\w,]", "", ",".join(sorted(tools)))

    def _fit(self, request: ModelRequest, leaf: RemoteModel) -> ModelRequest:
        """Coding clients ask every model for more output and more thought than some would accept."""
        settings = request.settings
        if not (settings.max_tokens or settings.reasoning_effort):
            return request
        older = self.relay is None and WITHOUT_REASONING.match(leaf.model)
        most = leaf._declared_output_limit or (older and leaf.max_output_tokens)
        if most and (settings.max_tokens or 0) > most:
            settings = replace(settings, max_tokens=most)
        unsure = self._call.reader.always_asks_to_think and Capability.REASONING not in leaf.capabilities
        if settings.reasoning_effort and (older or unsure):
            settings = replace(settings, reasoning_effort=leaf.settings.reasoning_effort)
        return request if settings is request.settings else replace(request, settings=settings)

    async def _run_workflow(self, workflow: Runnable, scope: Scope, show_work: bool) -> ModelReply:
        self._check_translatable(workflow)
        task = task_of(self._call)
        options = as_user(workflow, self._call.key.id)
        result: Any = None
        try:
            with runs_under(self._hooks):
                if show_work:
                    result = await narrate(workflow.stream(task, **options), self._hear)
                else:
                    result = await workflow.run(task, **options)
        except Exception as error:
            result, failure = error, as_gateway_error(error)
            # A client's retry would be a new run, which pays for each step again and repeats its tools.
            failure.headers["x-should-retry"] = "false"
            raise failure from None
        finally:  # it is a run of its own, with its own events and journal
            usage, run_id = getattr(result, "usage", None), getattr(result, "run_id", None)
            if usage:
                scope.usages = [*(scope.usages or ()), usage]
            if run_id and scope.summary:
                scope.summary["workflow_run_id"] = run_id
                self._delivery.headers["x-stretto-run-id"] = run_id
        text = result.output if hasattr(result, "output") else getattr(result, "content", result)
        return ModelReply(
            Message.assistant(str(text)), usage or Usage(estimated=True), "stop", self._call.model
        )

    async def _count(self, served: object) -> Json:
        request = self._call.request
        if self._hooks.budgets:  # counting is free
            self._hooks = self._hooks._replace(budgets=())
        if isinstance(served, RemoteModel):
            self.relay = self._relay_for(served, request)
        if self.relay:
            with suppress(ModelNotFoundError):  # not every compatible server can count
                return await self.relay.count_tokens()
        self._delivery.headers["x-stretto-estimated"] = "true"
        calls = [call for message in request.messages for call in message.tool_calls]
        tokens = estimate_input(request) + sum(estimate_tokens(str(call.arguments)) for call in calls)
        return {"input_tokens": tokens + _TYPICAL_IMAGE_TOKENS * len(self._call.reader.images)}
