"""LangGraph: each agent is a graph of a model and its tools, and each workflow a graph of its agents."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

from stretto_blueprint.adapters.base import Capability, CompiledArtifact
from stretto_blueprint.adapters.diagnostics import CompileDiagnostic, DiagnosticCode
from stretto_blueprint.adapters.engine import EngineAdapter
from stretto_blueprint.adapters.turns import AgentSetup, Turn, current_turn
from stretto_blueprint.ir import BlueprintIR
from stretto_blueprint.runtime import RuntimeGraph
from stretto_protocols import parallel


class LangGraphAdapter(EngineAdapter):
    name = "langgraph"
    capabilities = Capability.NATIVE_TOOL_CALLING | Capability.STREAMING
    requires = ("langgraph", "langchain-openai")
    environment: ClassVar = {"LANGSMITH_TRACING": "false", "LANGSMITH_TRACING_V2": "false"}

    def build_agent(self, setup: AgentSetup) -> Any:
        from langchain_core.messages import SystemMessage, ToolMessage
        from langchain_openai import ChatOpenAI
        from langgraph.graph import END, START, MessagesState, StateGraph

        llm = ChatOpenAI(
            model=setup.model,
            http_async_client=setup.http_client(),
            http_client=setup.http_client(sync=True),
            use_responses_api=False,
            disable_streaming=True,
            **setup.connection,
        )
        bound = llm.bind_tools(setup.tool_definitions) if setup.tools else llm
        system = [SystemMessage(setup.prompt)] if setup.prompt else []

        def calls_in(state: Any) -> list[Any]:
            return [*state["messages"][-1].tool_calls, *state["messages"][-1].invalid_tool_calls]

        async def model(state: Any) -> Any:
            turn = current_turn.get()
            body = dict(turn.body if turn else setup.body)
            return {"messages": [await bound.ainvoke([*system, *state["messages"]], extra_body=body)]}

        async def tools(state: Any) -> Any:
            calls = calls_in(state)
            texts = await parallel([setup.call_tool(call["name"], call["args"]) for call in calls])
            pairs = zip(calls, texts, strict=True)
            return {"messages": [ToolMessage(text, tool_call_id=call["id"]) for call, text in pairs]}

        graph = StateGraph(MessagesState).add_node(model).add_node(tools)
        graph.add_edge(START, "model").add_edge("tools", "model")
        graph.add_conditional_edges(
            "model", lambda state: "tools" if calls_in(state) else END, ["tools", END]
        )
        return graph.compile(name=setup.name).with_config(recursion_limit=2 * setup.max_turns + 2)

    async def answer(self, agent: Any, turn: Turn) -> str:
        from langsmith import tracing_context

        with tracing_context(enabled=False):
            state = await agent.ainvoke({"messages": turn.messages})
        return str(state["messages"][-1].text)

    def build_workflows(self, runtime: RuntimeGraph) -> dict[str, Any]:
        from stretto_blueprint.adapters.langgraph_workflows import GraphWorkflow

        flows = {name: GraphWorkflow(pattern) for name, pattern in runtime.workflows.items()}
        runtime.workflows.update(flows)
        runtime.wire_trace(None)  # the declared tracing, for the new patterns
        return {name: flow.graph for name, flow in flows.items()}

    def compile(self, ir: BlueprintIR) -> CompiledArtifact:
        compiled = super().compile(ir)
        lowered = [
            CompileDiagnostic.at(("workflows", name, "pattern"), DiagnosticCode.PATTERN_LOWERED)
            for name, flow in compiled.handle.runtime.workflows.items()
            if flow.is_one_node
        ]
        return replace(compiled, diagnostics=[*compiled.diagnostics, *lowered])

    def stream(self, compiled: CompiledArtifact, workflow: str, input_: Any) -> Any:
        """`StreamChunk`s: each tool call, and each agent's answer as a whole."""
        self.check(compiled, workflow)
        return compiled.handle.runtime.stream(workflow, input_)
