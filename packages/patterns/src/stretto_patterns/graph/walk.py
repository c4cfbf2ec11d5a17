"""One run of a graph: steps of nodes that run together, each followed by a merge."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from stretto_patterns.context import Context
from stretto_patterns.graph.commands import END, START, Command, Send
from stretto_patterns.graph.copies import lend, own
from stretto_patterns.graph.interrupts import interrupt
from stretto_patterns.graph.nodes import Node
from stretto_patterns.graph.plan import ConditionalEdge, Edge
from stretto_patterns.graph.ports import read_key, write_one
from stretto_patterns.graph.state import Delta, Values, update_of
from stretto_patterns.graph.workers import Worker
from stretto_protocols import (
    NO_HOOKS,
    ConfigError,
    LimitExceededError,
    Scope,
    Step,
    call_function,
    digest,
    parallel,
    with_timeout,
)

if TYPE_CHECKING:
    from stretto_patterns.graph.graph import Graph

_STATE: Any = object()


class NodeStep(Step[Delta]):
    """Records the change that one node made to the state, and never the state."""

    kind = "function"
    hooks = NO_HOOKS
    #: Which of the `width` nodes of its step it is.
    branch, width = 0, 1
    phase = "node"

    def __init__(self, walk: Walk, name: str, function: Callable[[Any], Awaitable[Any]], given: Any) -> None:
        self.name = name
        self.key = walk.key
        self.codec = walk.schema.codec
        self.walk = walk
        self.function = function
        self.given = given

    async def perform(self) -> Delta:
        walk, given = self.walk, self.given
        lent = walk.lend(walk.values) if given is _STATE else lend(given)
        result = await self.function(lent)
        if type(result) is dict and result is not lent:
            if walk.schema.appended and given is _STATE:
                result = walk.schema.without_echoes(result, lent, walk.values)
            return walk.schema.check(self.name, result)
        return walk.read_result(self.name, result, lent if given is _STATE else _STATE)

    def shown_input(self) -> Any:
        # Snapshots are put together from this.
        return {"step": self.walk.number, "phase": self.phase, "branch": self.branch, "of": self.width}

    def opening(self) -> dict[str, Any]:
        return {"name": self.name, "step": self.walk.number}

    def finished(self, value: Delta) -> None:
        if self.sink and self.phase == "node":
            news: dict[str, Any] = {"node": self.name, "path": self.path, "step": self.walk.number}
            if not self.hooks.guards:  # guards see text, and could not vouch for it
                news["update"] = own(update_of(value))
            self.send("node_complete", "", news)
        # The run's log keeps this step, and must not keep a state with it.
        self.walk = self.function = self.given = None  # type: ignore[assignment]


class Walk:
    def __init__(self, graph: Graph[Any], values: Values, ctx: Context, scope: Scope, key: str) -> None:
        self.graph, self.schema, self.plan = graph, graph._schema, graph._planned()
        self.ctx, self.scope, self.durable = ctx, scope, scope.run.durable
        self.values = self.schema.fill(values)
        self.lend, self.view = self.schema.lender(values), self.schema.viewer(values)
        #: With a journal, a digest of the changes so far: after an edited one, nothing old is reused.
        self.key = key
        self.number = 0
        self.updates: list[Mapping[str, Any]] = []
        #: Answers as a compressor gives them to the next agent. The state keeps them whole.
        self.shorter: dict[str, str] = {}
        self._due: set[str] = set()
        self._sends: list[Send] = []
        self._arrived: dict[Edge, set[str]] = {}
        self._handed: list[str] = []

    async def run(self) -> None:
        graph, plan, due = self.graph, self.plan, self._due
        pauses = graph._interrupts
        await self._follow(START)
        while due or self._sends:
            if len(due) > 1 or self._sends or pauses:
                await self._step()
                continue
            # A lone node needs no branch and no join, and along plain edges not even a look at them.
            node: Node | None = plan.nodes[due.pop()]
            while node is not None:
                name = node.name
                self.number += 1
                if self.number > graph.max_steps:
                    raise self._too_long(name)
                if node.bare:
                    step = NodeStep(self, name, node.action, _STATE)
                    await step.execute()
                else:
                    step = await self._run_node(node, _STATE, self.ctx, 0, 1)
                self.apply(step)
                if type(step.value) is not dict or self._handed:
                    await self._go_on([step])
                    break
                if (node := plan.sole.get(name)) is None:
                    if self._arrived:
                        self._reset_barriers(name)
                    await self._follow(name)

    async def _step(self) -> None:
        plan, sends = self.plan, self._sends
        names = plan.ready(self._due, {send.node for send in sends})
        self._due.difference_update(names)
        self._sends = []
        tasks = [(name, _STATE) for name in names] + [(send.node, send.input) for send in sends]
        self.number += 1
        if self.number > self.graph.max_steps:
            raise self._too_long(tasks[0][0])
        names = list(dict.fromkeys(name for name, _ in tasks))
        await self._pause("before", names)
        contexts, branches, width = [], [], len(tasks)
        for branch, (name, given) in enumerate(tasks):
            node = plan.nodes[name]
            if node.bare:
                branches.append(partial(self.record, name, node.action, "node", branch, width, given))
            else:
                contexts.append(self.ctx.branch())  # keeps agents' replies in order
                branches.append(partial(self._run_node, node, given, contexts[-1], branch, width))
        steps = await parallel(branches, self.graph.max_concurrency)
        self.ctx.join(contexts)
        self.schema.check_writers((step.name, update_of(step.value)) for step in steps)
        for step in steps:
            self.apply(step)
        await self._pause("after", names)
        await self._go_on(steps)

    async def _run_node(self, node: Node, given: Any, ctx: Context, branch: int, width: int) -> NodeStep:
        if node.kind != "function" or node.over is not None:
            borrow = partial(self.lend, self.values) if given is _STATE else partial(lend, given)
            update = await Worker(self, node, ctx, borrow).run()
            return await self.record(node.name, partial(_give, update), "node", branch, width)
        function = partial(self._call, node)
        return await node.retrying(partial(self.record, node.name, function, "node", branch, width, given))

    async def record(
        self,
        name: str,
        function: Callable[[Any], Awaitable[Any]],
        phase: str,
        branch: int = 0,
        width: int = 1,
        given: Any = None,
    ) -> NodeStep:
        step = NodeStep(self, name, function, given)
        step.phase, step.branch, step.width = phase, branch, width
        await step.execute()
        return step

    async def _call(self, node: Node, lent: Any) -> Any:
        work = call_function(node.action, self.select(node, lent))
        result = await with_timeout(node.timeout, work, f"The node '{node.name}'")
        return result if isinstance(result, Command) else self.place(node, result)

    def select(self, node: Node, given: Any) -> Any:
        """A node's input. What was sent to it is taken as it is, unless it has the node's key."""
        if callable(node.input):
            return node.input(given)
        if node.input is None or not isinstance(
            given, (Mapping, self.schema.kind) if self.schema.is_model else Mapping
        ):
            return given
        return read_key(given, node.input, node.name)

    def place(self, node: Node, result: Any) -> Any:
        """A node's result as an update."""
        if node.output is None:
            return result
        if callable(node.output):
            return node.output(result)
        field = self.schema.fields[node.output]
        if node.kind == "tools" and not field.reducer:
            return {node.output: [*self.values[node.output], *result]}
        return {node.output: write_one(field, result, self.values)}

    def read_result(self, name: str, result: Any, lent: Any) -> Delta:
        schema = self.schema
        if isinstance(result, Command):
            update = update_of(self.read_result(name, result.update, lent))
            if result.goto is None:
                return dict(update)
            targets: list[Any] = list(result.goto) if isinstance(result.goto, list | tuple) else [result.goto]
            allowed = self.plan.nodes[name].handoffs or self.plan.nodes
            for target in targets:
                if not isinstance(target, str) or (target != END and target not in allowed):
                    raise ConfigError(
                        f"'{name}' cannot hand off to {target!r:.80}. Choose from END, {', '.join(allowed)}."
                    )
            return Command(update=update, goto=targets)
        if schema.is_model and isinstance(result, schema.kind):
            # The state that it was lent has every key; a model that it made has those that it set.
            keys = schema.fields if result is lent else result.model_fields_set
            result = schema.changes_to(
                self.values, {key: getattr(result, key) for key in schema.fields if key in keys}
            )
        elif result is lent:
            result = schema.changes_to(self.values, result)
        elif type(result) is dict and lent is not _STATE:
            result = schema.without_echoes(result, lent, self.values)
        return {} if result is None else schema.check(name, result)

    def apply(self, step: NodeStep) -> None:
        update = step.value if type(step.value) is dict else update_of(step.value)
        self.schema.merge(self.values, step.name, update)
        self.updates.append(update)
        if self.durable and step.entry:
            self.key = digest(self.key + step.entry.value)

    async def _pause(self, phase: str, names: list[str]) -> None:
        pauses = self.graph._interrupts
        if waiting := [name for name in names if (phase, name) in pauses]:
            asks = [
                partial(
                    self.record,
                    f"{phase} {name}",
                    partial(interrupt, self, phase, name),
                    phase,
                    i,
                    len(waiting),
                )
                for i, name in enumerate(waiting)
            ]
            for step in await parallel(asks):
                self.apply(step)

    async def _go_on(self, steps: list[NodeStep]) -> None:
        """Make due what the hand-offs and edges of a step's nodes lead to."""
        following: dict[str, None] = {}
        agent = None
        for step in steps:
            self._reset_barriers(step.name)
            if not isinstance(step.value, Command):
                following[step.name] = None
                continue
            self._trigger(step.name, step.value.goto or ())
            if self.plan.nodes[step.name].kind == "agent":
                agent = step.name
        self._count_handoff(agent)
        for name in following:
            await self._follow(name)

    def _count_handoff(self, agent: str | None) -> None:
        if agent is None:
            self._handed.clear()
            return
        self._handed.append(agent)
        if len(self._handed) > self.graph.max_handoffs:
            raise LimitExceededError(
                f"In '{self.graph.name}', agents handed off {len(self._handed)} times in a row without an "
                f"answer (... {' -> '.join(self._handed[-4:])}). Raise Graph(..., "
                f"max_handoffs={self.graph.max_handoffs}) if that is meant.",
                "max_handoffs",
            )

    def _reset_barriers(self, name: str) -> None:
        for edge in self.plan.resets.get(name, ()):
            self._arrived.pop(edge, None)

    async def _follow(self, name: str) -> None:
        plan, due = self.plan, self._due
        due.update(plan.always[name])
        for edge in plan.barriers.get(name, ()):
            arrived = self._arrived.setdefault(edge, set())
            arrived.add(name)
            if len(arrived) == len(edge.sources):
                del self._arrived[edge]
                due.add(edge.target)
        for choice in plan.choices[name]:
            chosen = choice.choose(self.view(self.values))
            if type(chosen) is str and choice.targets and chosen in choice.targets:
                due.add(choice.targets[chosen])
            else:
                self._choose(choice, await chosen if inspect.isawaitable(chosen) else chosen)
        due.discard(END)

    def _choose(self, edge: ConditionalEdge, chosen: Any) -> None:
        for each in chosen if isinstance(chosen, list | tuple) else [chosen]:
            target = each.node if isinstance(each, Send) else each
            if edge.targets is not None:
                known = [*edge.targets]
                if not isinstance(each, Send) and target in known:
                    target = edge.targets[target]
                elif target != END and target not in edge.targets.values():
                    raise ConfigError(
                        f"The edge from '{edge.source}' chose {target!r:.80}, which is not among its targets "
                        f"{known}."
                    )
            if isinstance(each, Send) and target in self.plan.nodes:
                self._sends.append(each)
            else:
                self._trigger(edge.source, [target])

    def _trigger(self, source: str, targets: Iterable[Any]) -> None:
        for target in targets:
            if isinstance(target, str) and target in self.plan.nodes:
                self._due.add(target)
            elif target != END:
                raise ConfigError(f"The edge from '{source}' chose {self.plan.unknown(target)}")

    def _too_long(self, name: str) -> LimitExceededError:
        return LimitExceededError(
            f"'{self.graph.name}' reached max_steps={self.graph.max_steps} before '{name}'. If that is no "
            "endless loop, raise it with Graph(..., max_steps=...).",
            "max_steps",
        )


async def _give(update: Any, _: None) -> Any:
    return update
