"""One answer from an engine's agent: what the engine is given, and what is watched on its HTTP client.

Engines differ in what they do with a cut answer, a loop that does not end or a tool that fails. Watching the
replies gives all of them the same limits, errors and usage.
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from stretto_patterns.tool_calls import Toolbox
from stretto_protocols import (
    MaxTurnsError,
    Message,
    ModelReply,
    Provider,
    Schema,
    StrettoError,
    ToolCall,
    Usage,
    require_complete,
)

#: The OpenAI SDK wants a key even for a server that needs none. This one is never sent.
NO_KEY = "no-key-needed"

current_turn: ContextVar[Turn | None] = ContextVar("current_turn", default=None)


@dataclass(frozen=True)
class AgentSetup:
    """All that an engine needs to build one blueprint agent."""

    name: str
    description: str
    prompt: str
    model: str
    #: Fields for every request's body: the agent's settings, under the API's names.
    body: Mapping[str, Any]
    #: `base_url`, `api_key`, `timeout` and `max_retries`, for a client of the OpenAI SDK.
    connection: Mapping[str, Any] = field(repr=False)
    max_turns: int
    toolbox: Toolbox = field(repr=False)
    #: Whether the server is OpenAI or stands in for it.
    is_openai: bool
    #: Raises for the name of a tool whose approval has not been waived.
    check_tool: Callable[[str], None] = field(repr=False)

    @property
    def tools(self) -> Sequence[Schema]:
        return self.toolbox.specs

    @property
    def tool_definitions(self) -> list[dict[str, Any]]:
        """The tools as Chat Completions takes them."""
        functions = [
            {"name": t.name, "description": t.description, "parameters": t.schema} for t in self.tools
        ]
        return [{"type": "function", "function": function} for function in functions]

    def http_client(self, *, sync: bool = False) -> Any:
        """The engine must send its requests through this."""
        return _http_client(sync, self.is_openai)

    def openai_client(self) -> Any:
        """An `AsyncOpenAI` for the agent's server, on `http_client`."""
        import openai

        return openai.AsyncOpenAI(**self.connection, http_client=self.http_client())

    async def call_tool(self, name: str, arguments: dict[str, Any] | str) -> str:
        """What to tell the model. Arguments are a mapping or JSON text, and are validated here."""
        if isinstance(arguments, str):
            with suppress(ValueError):
                arguments = json.loads(arguments or "{}")
        turn = current_turn.get()
        if turn:
            turn.require_open()
        try:
            self.check_tool(name)
            return (await self.toolbox.answer(ToolCall(name, arguments))).content
        except Exception as error:
            if turn:
                turn.stop(error)  # an engine would hand it to the model, and go on
            raise


class Turn:
    """`messages` are roles and contents, without the prompt; `body` joins each request's body."""

    def __init__(
        self, setup: AgentSetup, messages: list[dict[str, str]], body: dict[str, Any], priced_by: Provider
    ) -> None:
        self.setup, self.messages, self.body = setup, messages, body
        self.usages: list[Usage] = []
        #: The HTTP status of the model's last reply.
        self.status: int | None = None
        self.error: Exception | None = None
        self._priced_by, self._over = priced_by, False
        self._loop, self._stopped = asyncio.get_running_loop(), asyncio.Event()
        self._context = copy_context()
        self._context.run(current_turn.set, self)

    async def drive(self, work: Awaitable[str]) -> str:
        """The engine's answer, unless `stop` is called first."""
        task = self._context.run(asyncio.ensure_future, work)
        stopped = asyncio.ensure_future(self._stopped.wait())
        try:
            await asyncio.wait([task, stopped], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._over = True
            task.cancel()
            stopped.cancel()
            await asyncio.gather(task, stopped, return_exceptions=True)
        if self.error:
            raise self.error
        return task.result()

    def call_tool_from_thread(self, name: str, arguments: dict[str, Any]) -> str:
        """For a synchronous engine. The tool runs on the run's own event loop."""
        self.require_open()
        work = self.setup.call_tool(name, arguments)
        return self._context.copy().run(asyncio.run_coroutine_threadsafe, work, self._loop).result()

    def stop(self, error: Exception) -> None:
        if not self._over:
            self.error, self._over = error, True
            self._loop.call_soon_threadsafe(self._stopped.set)

    def require_open(self) -> None:
        """A thread cannot be cancelled, so it is refused its next request or tool call."""
        if self._over:
            raise StrettoError(f"The turn of '{self.setup.name}' is over.")

    def sending(self) -> None:
        if len(self.usages) >= self.setup.max_turns:
            name, most = self.setup.name, self.setup.max_turns
            self.stop(MaxTurnsError(f"'{name}' had no answer after max_turns={most} model calls."))
        self.require_open()

    def received(self, response: Any) -> None:
        self.status = response.status_code
        try:
            body = response.json()
            choice = body["choices"][0]
            message, counts = choice["message"], body.get("usage") or {}
        except (ValueError, LookupError, TypeError):
            return  # no completion; the engine raises its own error
        usage = Usage(
            counts.get("prompt_tokens") or 0,
            counts.get("completion_tokens") or 0,
            (counts.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
            estimated=not counts,
        )
        price = self._priced_by.price_for(usage.input_tokens)
        usage.cost = price.cost(usage) if price and counts else None
        self.usages.append(usage)
        text = str(message.get("content") or message.get("refusal") or "")
        refused = message.get("refusal") or choice.get("finish_reason") == "content_filter"
        reason: Any = "refusal" if refused else choice.get("finish_reason")
        try:
            require_complete(ModelReply(Message.assistant(text), usage, reason, self.setup.model))
        except StrettoError as error:
            self.stop(error)


@cache
def _http_client(sync: bool, is_openai: bool) -> Any:
    import openai

    def before(request: Any) -> None:
        # With no idle connection, the client serves any event loop and needs no closing.
        request.headers["Connection"] = "close"
        if request.headers.get("Authorization") == f"Bearer {NO_KEY}":
            del request.headers["Authorization"]
        if not is_openai:  # the SDK reads these from the environment, and they are for OpenAI alone
            request.headers.pop("OpenAI-Organization", None)
            request.headers.pop("OpenAI-Project", None)
        if turn := current_turn.get():
            turn.sending()

    def after(response: Any) -> None:
        if turn := current_turn.get():
            response.read()
            turn.received(response)

    async def before_async(request: Any) -> None:
        before(request)

    async def after_async(response: Any) -> None:
        if turn := current_turn.get():
            await response.aread()
            turn.received(response)

    if sync:
        return openai.DefaultHttpxClient(event_hooks={"request": [before], "response": [after]})
    return openai.DefaultAsyncHttpxClient(event_hooks={"request": [before_async], "response": [after_async]})
