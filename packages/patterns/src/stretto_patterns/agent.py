"""An agent: a model, a prompt and tools, in one loop."""

from __future__ import annotations

from collections.abc import Awaitable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

from stretto_patterns.compression import FETCH, shorten
from stretto_patterns.definition import Definition, RunArguments
from stretto_patterns.fetching import with_fetching
from stretto_patterns.guarding import apply_guards, guard_answer, masked
from stretto_patterns.inputs import Input, as_messages
from stretto_patterns.kept_requests import REQUESTS, request_behind
from stretto_patterns.ledgers import read_ledger, with_context, write_ledger
from stretto_patterns.tool_calls import MAX_RESULT_CHARS, Toolbox
from stretto_patterns.tools import FunctionTool, member_tool
from stretto_protocols import (
    DEFAULT_CONCURRENCY,
    NO_HOOKS,
    NO_SETTINGS,
    Capability,
    ConfigError,
    Guard,
    LLMCallable,
    MaxTurnsError,
    Message,
    ModelRequest,
    ModelSettings,
    OutputError,
    Provider,
    Role,
    Run,
    RunRecord,
    Schema,
    Scope,
    Tool,
    as_provider,
    require_complete,
)
from stretto_protocols.scope import current

if TYPE_CHECKING:
    from stretto_patterns.confidence import ConfidenceProtocol, EnrichedOutput
    from stretto_patterns.outputs import TypedOutput

# Looking up an enum member is slow on Python 3.11.
_USER, _ASSISTANT = Role.USER, Role.ASSISTANT


class Agent(Definition[Message]):
    """Answers with `llm`, calling `tools` until it has an answer.

    With an `output_type` the answer's `parsed` is a validated value, and the model gets
    `output_retries` more tries to give one. A tool's exception is reported to the model, unless
    `on_tool_error` is `"raise"`. Other keywords are model settings, such as `temperature=0`.
    """

    def __init__(
        self,
        name: str,
        llm: Provider | LLMCallable,
        system_prompt: str = "",
        description: str = "",
        *,
        tools: Iterable[Any] = (),
        output_type: Any = None,
        guardrails: Sequence[Guard] | Guard = (),
        settings: ModelSettings = NO_SETTINGS,
        max_turns: int = 250,
        output_retries: int = 2,
        on_tool_error: Literal["report", "raise"] = "report",
        max_concurrency: int = DEFAULT_CONCURRENCY,
        max_tool_result_chars: int = MAX_RESULT_CHARS,
        **model_settings: Any,
    ) -> None:
        if not isinstance(name, str) or not name:
            raise ConfigError(f"An agent's first argument is its name, not {name!r:.80}.")
        if max_turns < 1 or output_retries < 0 or max_concurrency < 1:
            raise ConfigError(
                "max_turns and max_concurrency must be at least 1, and output_retries at least 0."
            )
        self.name, self.system_prompt, self.description = name, system_prompt, description
        self.max_turns, self.output_retries = max_turns, output_retries
        self.settings = settings.updated(**model_settings)
        self._toolbox = Toolbox(tools, on_tool_error, max_concurrency, max_tool_result_chars)
        self._output_type = output_type
        self._typed: TypedOutput | None = None
        if output_type not in (None, str):
            from stretto_patterns import outputs

            self._typed = outputs.TypedOutput(output_type)
        self._system = Message.system(system_prompt)
        self.llm = llm
        if guardrails:
            self.set_guardrails(guardrails)

    @property
    def llm(self) -> Provider:
        return self._llm

    @llm.setter
    def llm(self, llm: Provider | LLMCallable) -> None:
        provider = as_provider(llm)
        if self._toolbox.tools and Capability.TOOLS not in provider.capabilities:
            raise ConfigError(
                f"The agent '{self.name}' has tools, but '{provider.model_id}' cannot call any. Use a "
                "provider that can, or the ReAct pattern, which calls tools through text."
            )
        self._llm = provider

    @property
    def tools(self) -> list[Tool]:
        return list(self._toolbox.tools.values())

    @property
    def output_type(self) -> Any:
        return self._output_type

    def with_llm(self, llm: Provider | LLMCallable) -> Self:
        """A copy on another model, with the same tools and hooks."""
        twin = copy(self)
        vars(twin).pop("_memory", None)
        twin.llm = llm
        return twin

    def as_tool(self, name: str | None = None, description: str | None = None) -> FunctionTool:
        """A tool through which another agent gives this one a task."""
        return member_tool(self, name, description)

    async def run_enriched(
        self,
        input: Input,
        confidence_protocol: ConfidenceProtocol | None = None,
        *,
        answers: Mapping[str, Any] | None = None,
        **options: Unpack[RunArguments],
    ) -> EnrichedOutput:
        """The answer with a confidence. If it pauses, call this again with the `run_id` and `answers`."""
        from stretto_patterns.confidence import EnrichedRun

        enriched = EnrichedRun(self, confidence_protocol)
        if answers is None:
            return await enriched.run(input, **options)
        return await enriched.resume(options.get("run_id") or "", answers)

    async def _aside(self, reply: Message, follow_up: Sequence[Message], schema: Schema | None) -> Message:
        """Repeat the call that gave `reply`, or follow it up. It is not streamed, and no tool runs."""
        request = request_behind(reply)
        assert request is not None, "keep_requests() comes before the answer"
        if follow_up:
            # Some providers refuse a history of tool calls without the tools' definitions.
            settings = replace(request.settings, tool_choice="none") if request.tools else request.settings
            schema = schema if Capability.STRUCTURED_OUTPUT in self._llm.capabilities else None
            request = ModelRequest([*request.messages, *follow_up], request.tools, schema, settings)
        with Scope("agent", self.name, reply.content, self._hooks) as scope:
            scope.sink = None
            if scope.hooks.buses:
                scope.announce({"agent_name": self.name, "input": request.messages[-1].content})
            message = require_complete(await self._llm.generate(request)).message
            text = await apply_guards(self._hooks.guards, message.content, "output")
            scope.summary = {"agent_name": self.name, "output": text}
            parsed = None
            if self._typed and not follow_up:
                with suppress(ValueError):  # an invalid sample simply agrees with no other
                    parsed = self._typed.read(text)
            return replace(message, content=text, parsed=parsed)

    def members(self) -> Sequence[Any]:
        return self._toolbox.members()

    def _parts(self) -> dict[str, Any]:
        return {
            "prompt": self.system_prompt,
            "model": self._llm.model_id,
            "settings": self.settings.text,
            "output_type": self._typed.schema.text if self._typed else None,
            **self._toolbox.parts(),
        }

    async def _ask_for(self, input: Input, schema: Schema) -> Message:
        """Answer in a verdict's shape, if the model can be held to one."""
        if self._hooks.guards:
            input = await self._guarded(self._hooks.guards, input)
        return await self._perform(input, schema)

    async def _perform(self, input: Input, schema: Schema | None = None) -> Message:
        messages = [Message(_USER, input)] if type(input) is str else as_messages(input)
        hooks = self._hooks
        scope = Scope("agent", self.name, messages[-1].content, hooks)
        scope.enter(current.get())  # quicker than `with`
        try:
            if buses := scope.hooks.buses:
                scope.announce({"agent_name": self.name, "input": scope.key})
            work: Awaitable[Message] = self._converse(scope, messages, schema)
            reply = await (work if hooks is NO_HOOKS else self._hooked(scope, work))
            scope.run.answers.append(reply)
            if buses and reply.usage:
                tokens = reply.usage.output_tokens
                scope.summary = {"agent_name": self.name, "output": reply.content, "output_tokens": tokens}
            if scope.sink:
                scope.send("stage_complete", reply.content)
        except BaseException as error:
            scope.leave(error)
            raise
        scope.leave(None)
        return reply

    async def _converse(self, scope: Scope, messages: list[Message], schema: Schema | None) -> Message:
        llm, typed, toolbox, settings, run = self._llm, self._typed, self._toolbox, self.settings, scope.run
        prompt = self.system_prompt
        if typed:
            schema = typed.schema
        if schema and Capability.STRUCTURED_OUTPUT not in llm.capabilities:
            schema = None
            prompt = f"{prompt}\n\n{typed.instruction}".lstrip() if typed else prompt
        if prompt is not self._system.content:
            self._system = Message.system(prompt)
        history = [self._system] if prompt else []
        ledger = scope.hooks.ledger
        context: Sequence[Message] = ()
        if ledger is not None:
            earlier = self._thread_history(scope) if run.history else ()
            opening, context = await read_ledger(ledger, [*earlier, *messages])
            history += [*opening, *earlier]
        elif run.history:
            history += self._thread_history(scope)
        first_new = len(history)
        history += with_context(messages, context) if context else messages
        if scope.hooks.compressor is not None or FETCH in scope.key:
            toolbox = with_fetching(toolbox, llm, scope, history)
        retries, parsed = self.output_retries, None
        for _ in range(self.max_turns):
            request = ModelRequest(history, toolbox.specs, schema, settings)
            reply = await llm.generate(request)
            if reply.finish_reason != "stop":
                require_complete(reply)
            message = reply.message
            # Each turn gets a new list, since a provider may keep the one that it was given.
            if message.parts and (calls := message.tool_calls):
                if len(calls) == 1:
                    history = [*history, message, await toolbox.answer(calls[0])]
                else:
                    history = [*history, message, *await toolbox.answer_all(calls)]
                if settings.tool_choice not in (None, "auto", "none"):
                    settings = replace(settings, tool_choice="auto")  # or it could never answer
                continue
            text, parts = message.content, message.parts
            if self._hooks.guards:
                text, parts = await guard_answer(self._hooks.guards, text, typed is not None), ()
            if typed is None:
                break
            try:
                parsed = typed.read(text)
                break
            except ValueError as problem:
                history = [*history, message, self._correction(scope, text, problem, retries)]
                retries -= 1
        else:
            raise MaxTurnsError(f"'{self.name}' had no answer after max_turns={self.max_turns} model calls.")
        if ledger is not None:
            compressor = None if typed else scope.hooks.compressor
            noted = text if compressor is None else shorten(compressor, text, self.name, scope.key, False)
            await write_ledger(ledger, messages[-1], noted, self.name)
        if run.thread is not None and not scope.path:
            run.state[self] = [*messages, *history[first_new + len(context) + len(messages) :]]
        metadata, usage = message.metadata.copy(), scope.usage_so_far()
        answer = Message(_ASSISTANT, text, self.name, metadata, parts, parsed, usage, run.id)
        if REQUESTS in run.state:
            run.state[REQUESTS][id(answer)] = (answer, request)
        return answer

    def _correction(self, scope: Scope, text: str, problem: ValueError, retries: int) -> Message:
        if not retries:
            raise OutputError(
                f"'{self.name}' gave no valid {getattr(self._output_type, '__name__', 'answer')} in "
                f"{self.output_retries + 1} tries (output_retries={self.output_retries}): {problem}",
                text,
            )
        scope.send("restart", "The answer did not fit its type.")
        return Message.user(
            f"That answer cannot be used: {problem}. Answer again with the corrected JSON alone."
        )

    def _thread_history(self, scope: Scope) -> Sequence[Message]:
        """The root sees its own earlier tool calls too; an agent that serves as a tool sees only its task."""
        if not scope.path and self._toolbox.tools:
            return scope.run.history
        if any(above.kind == "tool" for above in scope.lineage()):
            return ()
        return [
            message
            for message in scope.run.history
            if message.role is not Role.TOOL and not message.tool_calls
        ]

    def _conclude(self, input: Any, result: Message, run: Run) -> tuple[str, Any, Sequence[Message]]:
        # A compactor's summary stays with the thread, so that the next turn need not write it again.
        kept = {"compaction": result.metadata["compaction"]} if "compaction" in result.metadata else None
        guards = self._hooks.guards
        before = run.state.get(self, ())
        before = [
            masked(guards, said) if said.role is _ASSISTANT and said.content else said for said in before
        ]
        turn = [*before, Message(_ASSISTANT, result.content, self.name, kept)]
        return result.content, result.to_dict(), turn

    def _restore(self, record: RunRecord) -> Message:
        message = Message.from_dict(record.result)
        return replace(message, parsed=self._reparse(message.content), usage=record.usage, run_id=record.id)

    def _reparse(self, text: str) -> Any:
        """The typed value of a stored answer."""
        try:
            return self._typed.read(text) if self._typed else None
        except ValueError as problem:
            raise OutputError(f"The stored answer no longer fits the output_type: {problem}", text) from None

    def __repr__(self) -> str:
        return f"Agent({self.name!r}, {self._llm.model_id!r})"
