"""Runs the nodes that are more than a function: agents, patterns, tools, subgraphs and maps."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

from stretto_patterns.context import Context
from stretto_patterns.graph.commands import END, Command, Overwrite, Writes
from stretto_patterns.graph.copies import lend, own
from stretto_patterns.graph.fields import codec_of
from stretto_patterns.graph.handoffs import Transfers, transfer_tools
from stretto_patterns.graph.nodes import Node
from stretto_patterns.graph.ports import as_task, as_value, read_key, shortened
from stretto_patterns.guarding import apply_guards
from stretto_patterns.tool_calls import Outcome, ToolStep
from stretto_protocols import (
    PLAIN,
    CallStep,
    ConfigError,
    Message,
    ToolCall,
    ToolError,
    attempt,
    call_function,
    describe,
    parallel,
    return_type,
    scrub,
    with_timeout,
)

if TYPE_CHECKING:
    from stretto_patterns.graph.walk import Walk


class Worker:
    """One run of one node. What it does is replayed from its inner steps, so agents refill their ledgers."""

    goto: str | None = None

    def __init__(self, walk: Walk, node: Node, ctx: Context, borrow: Callable[[], Any]) -> None:
        self.walk, self.node, self.ctx, self.key = walk, node, ctx, walk.key
        #: Gives each try a fresh copy of the state, or of what was sent in its place.
        self.borrow = borrow

    async def run(self) -> Any:
        """The node's update."""
        node = self.node
        if node.over is not None:
            return await self._map(node.over, read_key(self.borrow(), node.over, node.name))
        return await node.retrying(partial(attempt, node.name, self.key, self._once, timeout=node.timeout))

    async def _once(self) -> Any:
        node, given = self.node, self.borrow()
        if node.kind == "graph" and node.output is None:
            return await self._share_state(given)
        result = await self._act(self.walk.select(node, given), self.ctx)
        if self.goto is None:
            return self.walk.place(node, result)
        return Command(update=self.walk.place(node, result) if result.content else None, goto=self.goto)

    async def _act(self, value: Any, ctx: Context) -> Any:
        kind = self.node.kind
        if kind == "tool":
            return await self._call_tool(value)
        if kind == "tools":
            calls = value[-1].tool_calls if value and isinstance(value[-1], Message) else []
            return await self.walk.graph._toolboxes[self.node.name].answer_all(calls)
        if kind == "graph" and self.node.action._is_state(value):
            return await self.node.action.invoke(value)
        return await self._ask(value, ctx)

    async def _ask(self, value: Any, ctx: Context) -> Message:
        node, member, walk = self.node, self.node.action, self.walk
        talks = isinstance(node.input, str) and walk.schema.fields[node.input].is_conversation
        task = as_task(shortened(value, walk.shorter) if walk.shorter else value, member.name, talks)
        if node.handoffs:
            targets = {name: walk.plan.nodes[name].action for name in node.handoffs if name != END}
            tools = transfer_tools({name: getattr(each, "description", "") for name, each in targets.items()})
            transfers = Transfers(member.llm, tools)
            reply = await ctx.call(member.with_llm(transfers), task)
            self.goto = transfers.target
        else:
            reply = await ctx.call(member, task)
        if walk.plan.after[node.name] != [END] and (shorter := ctx.handoff(reply)) != reply.content:
            walk.shorter[reply.content] = shorter
        return reply

    async def _call_tool(self, value: Any) -> Any:
        node, tool = self.node, self.node.action
        parameters = list(tool.spec.schema.get("properties", ()))
        if node.input is None and node.over is None:  # the state, or what was sent in its place
            whole = vars(value) if self.walk.schema.is_model and not isinstance(value, Mapping) else value
            if isinstance(whole, Mapping):
                value = {key: whole[key] for key in parameters if key in whole}
        if isinstance(node.input, str) or not isinstance(value, Mapping):
            value = dict.fromkeys(parameters[:1], value)
        step = _DirectCall(
            self.walk.graph._toolboxes[node.name], ToolCall(tool.spec.name, json.loads(describe(value)))
        )
        outcome = await step.execute()
        text = await apply_guards(step.hooks.guards, outcome["content"], "tool_result")
        if outcome.get("is_error"):
            raise ToolError(f"The tool of the node '{node.name}' gave no result. {text}")
        return self._read_result(text, outcome.get("json"))

    def _read_result(self, text: str, is_json: bool | None) -> Any:
        """`is_json` is unknown for a result that a person gave, so the tool's annotation decides."""
        node = self.node
        if is_json is None:
            is_json = return_type(getattr(node.action, "function", None) or str) not in (str, Any)
        field = self.walk.schema.fields[node.output] if isinstance(node.output, str) else None
        if not is_json or (field and field.core is str):
            return text
        try:
            data = json.loads(text)
            if field is None:
                return data
            one = field.is_list and (node.over is not None or not isinstance(data, list))
            return codec_of(field.item if one else field.type, field.key).decode(data)
        except ValueError as error:
            raise ToolError(f"The result of the node '{node.name}' does not fit the state: {error}") from None

    async def _map(self, key: str, items: Any) -> Any:
        node, walk = self.node, self.walk
        if not isinstance(items, list | tuple):
            raise ConfigError(f"'{node.name}' maps over '{key}', which must be a list, not {items!r:.80}.")
        contexts = [self.ctx.branch() for _ in items]
        branches = [
            partial(node.retrying, partial(self._item, *pair)) for pair in zip(items, contexts, strict=True)
        ]
        results = await attempt(node.name, self.key, partial(parallel, branches, walk.graph.max_concurrency))
        self.ctx.join(contexts)
        if not isinstance(node.output, str):
            return walk.place(node, results)
        kind = walk.schema.fields[node.output].item
        return {
            node.output: [as_value(each, kind) if isinstance(each, Message) else each for each in results]
        }

    async def _item(self, item: Any, ctx: Context) -> Any:
        node, walk = self.node, self.walk

        async def act() -> Any:
            value = node.input(lend(item)) if callable(node.input) else lend(item)
            if node.kind != "function":
                return await self._act(value, ctx)
            return own(await with_timeout(node.timeout, call_function(node.action, value), f"'{node.name}'"))

        if node.kind != "function":
            return await attempt("item", "", act, timeout=node.timeout)
        codec = PLAIN
        if walk.durable and isinstance(node.output, str):
            codec = codec_of(walk.schema.fields[node.output].item, node.output)
        elif walk.durable:
            codec = codec_of(return_type(node.action), node.name)
        return await CallStep[Any]("function", node.name, "", act, (), codec).execute()

    async def _share_state(self, given: Any) -> dict[str, Any]:
        """Run a subgraph on the keys that both states have, and pass on its writes to them."""
        ours, theirs = self.walk.schema.fields, self.node.action._schema.fields
        given = self.walk.select(self.node, given)
        values = given if isinstance(given, Mapping) else vars(given)
        inner = await self.node.action._run_inside(
            {key: values[key] for key in theirs if key in values}, self.ctx
        )
        writes: dict[str, list[Any]] = {}
        for update in inner.updates:
            for key in filter(ours.__contains__, update):
                value = update[key]
                writes.setdefault(key, []).extend(value.values if type(value) is Writes else [value])
        final = {key: inner.values[key] for key in writes}
        # Without a reducer of its own, a subgraph writes a key's whole new value.
        changes = self.walk.schema.changes_to(
            values, {key: final[key] for key in writes if not theirs[key].reducer}
        )
        for key, each in writes.items():
            if not ours[key].reducer:
                changes[key] = final[key]
            elif theirs[key].reducer:
                changes[key] = each[0] if len(each) == 1 else Writes(each)
            elif type(changes.get(key)) is Overwrite and ours[key].appends:
                changes[key] = final[key]
        return changes


class _DirectCall(ToolStep):
    """A tool call whose result goes to the state, so it is recorded without the notes meant for a model."""

    async def perform(self) -> Outcome:
        tool, results = self.toolbox.tools[self.name], []

        class Watched:
            def __getattr__(self, name: str) -> Any:
                return getattr(tool, name)

            async def invoke(self, arguments: dict[str, Any]) -> Any:
                results.append(await tool.invoke(arguments))
                return results[-1]

        self.toolbox = copy(self.toolbox)
        self.toolbox.tools = {self.name: Watched()}
        outcome = await super().perform()
        if not results or outcome.get("is_error"):
            return outcome
        result = results[-1]
        return {
            "content": scrub(result if type(result) is str else describe(result)),
            "json": type(result) is not str,
        }
