"""The conformance suite on the native engine and on the adapter template.

tools/test_adapters runs it again for each outside engine, which it names in STRETTO_TEST_ADAPTER.
"""

import asyncio
import importlib
import json
import os

import pytest

from stretto_blueprint import (
    AdapterConformanceSuite,
    AdapterRegistry,
    BlueprintIR,
    StrettoAdapter,
    load_blueprint_from_str,
    write_adapter_template,
)
from stretto_blueprint.adapters.loopback import LoopbackModel

ENGINE = os.environ.get("STRETTO_TEST_ADAPTER")


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    write_adapter_template("toy", folder)
    return folder / "src"


@pytest.fixture
def engine(template, monkeypatch):
    if ENGINE:
        return AdapterRegistry.get(ENGINE)
    monkeypatch.syspath_prepend(template)
    return importlib.import_module("stretto_blueprint_adapter_toy").ToyAdapter


class Suite(AdapterConformanceSuite):
    @pytest.mark.slow
    def test_nothing_else_leaves_the_process(self, adapter, tmp_path):
        super().test_nothing_else_leaves_the_process(adapter, tmp_path)


class TestEngine(Suite):
    @pytest.fixture
    def adapter(self, engine):
        return engine()


if not ENGINE:

    class TestNative(Suite):
        @pytest.fixture
        def adapter(self):
            return StrettoAdapter()


def ir_of(main, **sections):
    agents = {name: {"prompt": f"You are {name}.", "description": f"Does {name}."} for name in "abcd"}
    data = {"metadata": {"name": "t"}, "agents": agents, "workflows": {"main": main}, **sections}
    return BlueprintIR.from_spec(load_blueprint_from_str(json.dumps(data), "json"))


def fitting(schema):
    """The first value that fits a verdict's schema."""
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type") == "object":
        return {key: fitting(inner) for key, inner in schema.get("properties", {}).items()}
    if schema.get("type") == "array":
        return [fitting(schema["items"])]
    return {"boolean": True, "integer": 9, "number": 9}.get(schema.get("type"), "fine")


def script(request):
    if shape := request.body.get("response_format"):
        return json.dumps(fitting(shape["json_schema"]["schema"]))
    return f"{request.prompt[8]} says {len(request.text('user'))}"


WORKFLOWS = {
    "pipeline": {"stages": ["a", "b", "a"]},
    "supervisor": {"classifier": "a", "routes": {"x": "b", "y": "b", "z": "a"}, "formatter": "d"},
    "fan_out_fan_in": {"agents": ["a", "b", "a"], "aggregator": "a"},
    "hierarchical": {"manager": "a", "teams": [{"name": "t", "lead": "b", "workers": ["c", "d"]}]},
    "orchestrator_workers": {"orchestrator": "a", "workers": ["b", "c"]},
    "self_reflection": {"agent": "a"},
    "cross_reflection": {"generator": "a", "reviewer": "b"},
    "debate": {"debaters": ["a", "b"], "judge": "c"},
    "voting": {"voters": ["a", "b", "c"]},
    "evaluator_optimizer": {"generator": "a", "evaluator": "b"},
    "role_based": {"agents": ["a", "b"]},
    "layered": {"layers": [{"name": "x", "agents": ["a", "b"]}, {"name": "y", "agents": ["c"]}]},
    "topology": {"agents": ["a", "b"]},
    "blackboard": {"agents": [{"agent": "a", "reads": ["task"], "writes": ["notes"]}]},
    "talker_reasoner": {"talker": "a", "reasoner": "b", "classifier": "c"},
    "swarm": {"agents": ["a", "b", "c"]},
    "single": {"agent": "a"},
    "graph": {},
}


def test_every_supported_pattern_is_compared(engine):
    assert engine().supported_patterns() == sorted(WORKFLOWS)


@pytest.mark.parametrize("pattern", WORKFLOWS)
async def test_a_pattern_says_what_it_says_natively(engine, pattern):
    """The engine's requests are compared with those that the same blueprint gives a model in Python."""
    from stretto_blueprint.adapters.loopback import Request
    from stretto_protocols import Capability, Message, Model, ModelReply, Usage

    asked = []

    class Native(Model):
        capabilities = frozenset({Capability.STRUCTURED_OUTPUT})

        async def respond(self, request, emit):
            body = {"messages": [{"role": each.role, "content": each.content} for each in request.messages]}
            if request.output:
                body["response_format"] = {"json_schema": {"schema": request.output.schema}}
            asked.append(Request("", {}, body))
            return ModelReply(Message.assistant(script(asked[-1])), Usage())

    graph = {"graph": {"nodes": {"a": {"next": ["b", "c"]}, "b": {}, "c": {}}}} if pattern == "graph" else {}
    ir = ir_of({"pattern": pattern, "agents": WORKFLOWS[pattern], **graph})
    with LoopbackModel(script) as server:
        adapters = [StrettoAdapter(model=Native()), engine(model="m", base_url=server.url)]
        native, other = [await adapter.run(adapter.compile(ir), "main", "the task") for adapter in adapters]

    def said(requests):
        return sorted(
            (each.prompt, each.text("user").partition("\n\nAnswer with JSON alone, in")[0])
            for each in requests
        )

    assert said(server.requests) == said(asked)
    assert other.output == native.output
    assert [reply.name for reply in other.raw.messages] == [reply.name for reply in native.raw.messages]
    assert other.raw.metadata.get("route_key") == native.raw.metadata.get("route_key")
    assert other.usage["calls"] == len(asked)


async def test_a_tool_that_may_have_run_stops_the_engine(engine):
    from stretto_protocols import RunPaused, ToolCall

    async def pay() -> str:
        await asyncio.sleep(30)

    ir = ir_of(
        {"pattern": "single", "agents": {"agent": "a"}},
        agents={"a": {"prompt": "Pay.", "tools": ["pay"]}},
        tools={"pay": {"timeout_seconds": 0.01}},
    )
    with LoopbackModel(lambda _: [ToolCall("pay")]) as server:
        adapter = engine(model="m", base_url=server.url, tools={"pay": pay})
        with pytest.raises(RunPaused, match="may or may not have taken effect"):
            await adapter.run(adapter.compile(ir), "main", "go")
    assert len(server.requests) == 1


def test_the_handle_has_the_engines_own_agents(engine):
    ir = ir_of({"pattern": "single", "agents": {"agent": "a"}})
    agents = engine(model="m", base_url="http://127.0.0.1:8099").compile(ir).handle.agents
    library = {"openai_agents": "agents", None: "openai"}.get(ENGINE, ENGINE)
    assert list(agents) == ["a", "b", "c", "d"]
    assert library in [cls.__module__.partition(".")[0] for cls in type(agents["a"]).__mro__]


if ENGINE == "langgraph":

    async def test_a_workflow_is_a_graph_that_runs_by_itself(engine):
        roles = {"classifier": "a", "routes": {"x": "b", "y": "c"}, "formatter": "d"}
        with LoopbackModel(script) as server:
            adapter = engine(model="m", base_url=server.url)
            compiled = adapter.compile(ir_of({"pattern": "supervisor", "agents": roles}))
            graph = compiled.handle.workflows["main"]
            updates = [node async for update in graph.astream({"input": "hi"}) for node in update]
            chunks = [chunk async for chunk in adapter.stream(compiled, "main", "hi")]
        edges = {(edge.source, edge.target) for edge in graph.get_graph().edges}
        assert edges == {("__start__", "a"), *map(tuple, ["ab", "ac", "bd", "cd"]), ("d", "__end__")}
        assert updates == ["a", "b", "d"]
        assert [chunk.agent_name for chunk in chunks if chunk.chunk_type == "text"] == ["a", "b", "d"]
        assert not compiled.diagnostics
