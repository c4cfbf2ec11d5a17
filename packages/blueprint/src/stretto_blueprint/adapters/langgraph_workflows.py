"""A pattern as a LangGraph `StateGraph` from `{"input": ...}` to `{"output": ...}`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import pairwise
from operator import or_
from typing import Annotated, Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langsmith import tracing_context

from stretto_patterns import Context, FanOutFanIn, Pattern, Pipeline, Result, Supervisor
from stretto_protocols import Message, current_scope


class State(TypedDict, total=False):
    input: Any
    output: str
    #: The last reply of the nodes that run one after another.
    reply: Message
    #: What each node that has run gave.
    results: Annotated[dict[str, Result], or_]


Work = Callable[[Context, State], Awaitable[Message | Result | str]]


@dataclass
class _Label:
    """A route that answers with its label, so that a `Supervisor` chooses and LangGraph goes there."""

    name: str
    description: str

    async def run(self, input: Any, /) -> Message:
        return Message.assistant(self.name)


class _Node(Pattern):
    def __init__(self, name: str, work: Work, state: State) -> None:
        super().__init__(name=name)
        self._work, self._state = work, state

    async def _execute(self, ctx: Context) -> Result:
        given = await self._work(ctx, self._state)
        return given if isinstance(given, Result) else ctx.result(given)


class GraphWorkflow(Pattern):
    """Runs the graph. Pipelines, fan-outs and supervisors that route once have a node for each member."""

    def __init__(self, pattern: Pattern) -> None:
        super().__init__(name=pattern.name)
        self.pattern, self.pattern_type = pattern, pattern.pattern_type
        self.is_one_node = False
        self._builder = StateGraph(State)
        self._names: Counter[str] = Counter()
        limits = {}
        if type(pattern) is Pipeline:
            self._pipeline(pattern)
        elif type(pattern) is FanOutFanIn:
            self._fan_out(pattern)
            limits["max_concurrency"] = pattern.max_concurrency
        elif type(pattern) is Supervisor and pattern.max_iterations == 1:
            self._supervisor(pattern)
        else:
            self.is_one_node = True
            self._chain(START, self._node(pattern.name, lambda ctx, _: pattern.run(ctx.input)), END)
        steps = len(self._builder.nodes) + 2
        self.graph = self._builder.compile(name=pattern.name).with_config(recursion_limit=steps, **limits)

    async def _execute(self, ctx: Context) -> Result:
        with tracing_context(enabled=False):
            state = await self.graph.ainvoke({"input": ctx.input})
        results = [state["results"][name] for name in self._builder.nodes if name in state["results"]]
        ctx.replies += [message for result in results for message in result.messages]
        metadata = {key: value for result in results for key, value in result.metadata.items()}
        return ctx.result(state["reply"], **metadata)

    def _pipeline(self, pattern: Pipeline) -> None:
        def stage(member: Any) -> str:
            async def work(ctx: Context, state: State) -> Message:
                return await ctx.call(member, state["reply"].content if "reply" in state else None)

            return self._node(member.name, work)

        self._chain(START, *map(stage, pattern.stages), END)

    def _fan_out(self, pattern: FanOutFanIn) -> None:
        branches = [self._caller(member, in_parallel=True) for member in pattern.agents]

        async def merge(ctx: Context, state: State) -> Message | str:
            named = zip(pattern.agents, branches, strict=True)
            answers = ctx.labelled(
                Message("assistant", state["results"][key].output, m.name) for m, key in named
            )
            if pattern.aggregator is None:
                return answers
            prompt = pattern.prompts["merge"].format(task=ctx.task, answers=answers)
            return await ctx.call(pattern.aggregator, ctx.with_text(prompt))

        join = self._node(pattern.aggregator.name if pattern.aggregator else "join", merge)
        for branch in branches:
            self._chain(START, branch)
        self._builder.add_edge(branches, join).add_edge(join, END)

    def _supervisor(self, pattern: Supervisor) -> None:
        labels: dict[str, Any] = {
            key: _Label(key, getattr(each, "description", "")) for key, each in pattern.routes.items()
        }
        chooser = Supervisor(pattern.classifier, labels, None, pattern.default_route, prompts=pattern.prompts)

        async def choose(ctx: Context, state: State) -> Result:
            result = await chooser.run(ctx.input)
            del result.messages[-1]  # the label's
            return result

        async def write(ctx: Context, state: State) -> Message:
            assert pattern.formatter
            prompt = pattern.prompts["format"].format(task=ctx.task, answer=state["reply"].content)
            return await ctx.call(pattern.formatter, prompt)

        classifier = self._node(pattern.classifier.name, choose)
        nodes = {member: self._caller(member) for member in dict.fromkeys(pattern.routes.values())}
        routes = {label: nodes[member] for label, member in pattern.routes.items()}
        last = [self._node(pattern.formatter.name, write), END] if pattern.formatter else [END]
        self._chain(START, classifier)
        self._builder.add_conditional_edges(classifier, lambda state: state["output"], routes)
        for node in nodes.values():
            self._chain(node, *last)

    def _caller(self, member: Any, in_parallel: bool = False) -> str:
        return self._node(member.name, lambda ctx, _: ctx.call(member), in_parallel)

    def _node(self, name: str, work: Work, in_parallel: bool = False) -> str:
        name = re.sub(r"[|:#]|^__", "_", name)  # LangGraph reserves these, bar the # that numbers repeats
        self._names[name] += 1
        name += f"#{self._names[name]}" if self._names[name] > 1 else ""

        async def node(state: State) -> State:
            step = _Node(name, work, state)
            # A graph that is invoked by itself has no run around it, so each node is one.
            inside = current_scope() is not None
            result = await (step._execute(Context.of(state["input"])) if inside else step.run(state["input"]))
            if in_parallel:
                return {"results": {name: result}}
            reply = Message("assistant", result.output, parsed=result.parsed)
            return {"results": {name: result}, "reply": reply, "output": result.output}

        self._builder.add_node(name, node)
        return name

    def _chain(self, *names: str) -> None:
        for source, target in pairwise(names):
            self._builder.add_edge(source, target)
