import asyncio
import json
import sys
import threading
from base64 import b64encode
from contextlib import aclosing, suppress
from types import SimpleNamespace

import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from stretto_patterns import Agent, MockLLM, Pattern, Pipeline, RunPaused, ToolCall, tool
from stretto_protocols import (
    ConfigError,
    MemoryJournal,
    Message,
    ModelReply,
    Price,
    Usage,
    emit_event,
    parallel,
    register_secret,
)
from stretto_trace import (
    JsonlExporter,
    LangfuseExporter,
    OTelExporter,
    PatternSpanEmitter,
    StrettoAttributes,
    TraceEvent,
    TraceEventBus,
    read_events,
    traced_agent,
    traced_pattern,
)


@pytest.fixture
def receiver(loopback):
    """An OTLP/HTTP receiver on loopback."""
    got = SimpleNamespace(spans=[], requests=[], raw=b"", status=200, open=threading.Event())
    got.open.set()

    def receive(request):
        got.open.wait(30)
        got.raw += request.body
        got.requests.append((request.path, request.headers))
        for resource in ExportTraceServiceRequest.FromString(request.body).resource_spans:
            got.resource = values(resource.resource)
            got.spans += [span for scope in resource.scope_spans for span in scope.spans]
        return got.status, "application/x-protobuf", ""

    got.url = loopback(receive)
    return got


@pytest.fixture
def app():
    """An application's own tracer provider."""
    provider, memory = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(memory))

    def paths():
        spans = {span.context.span_id: span for span in memory.get_finished_spans()}

        def path(span):
            return f"{path(spans[span.parent.span_id])} > {span.name}" if span.parent else span.name

        return sorted(map(path, spans.values()))

    bus = TraceEventBus([OTelExporter(tracer_provider=provider)])
    span = provider.get_tracer("app").start_as_current_span
    return SimpleNamespace(
        provider=provider, bus=bus, span=span, paths=paths, spans=memory.get_finished_spans
    )


def values(holder):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in holder.attributes}


class Script(Pattern):
    def __init__(self, body):
        super().__init__()
        self.body = body

    async def _execute(self, ctx):
        await self.body()
        return ctx.result("done", rounds=2, draft="private draft")


def cached_model():
    usage = Usage(12_100, 50, cache_read_tokens=10_000, cache_write_tokens=2_000)
    llm = MockLLM(
        [ModelReply(Message.assistant("ok"), usage, "stop", "m-1")], 0.02, price=Price(3, 15, 0.3, 3.75)
    )
    llm.model_id = "anthropic:m"
    return llm


async def test_a_receiver_gets_nested_spans_with_cache_tokens_and_cost(receiver):
    before = trace.get_tracer_provider()
    with OTelExporter(receiver.url, service_name="shop", headers={"x-team": "t"}) as exporter:
        flow = Pipeline([Agent("a", cached_model(), temperature=0.5)])
        await flow.set_trace_bus(TraceEventBus([exporter])).run("go", thread="t1")
    assert trace.get_tracer_provider() is before
    chat, agent, workflow = receiver.spans
    assert [span.name for span in receiver.spans] == ["chat m", "invoke_agent a", "invoke_workflow pipeline"]
    assert [span.parent_span_id for span in receiver.spans] == [agent.span_id, workflow.span_id, b""]
    assert chat.kind == chat.SPAN_KIND_CLIENT
    assert chat.end_time_unix_nano - chat.start_time_unix_nano >= 19e6  # the mock sleeps for 20 ms
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": "m",
        "gen_ai.request.temperature": 0.5,
        "gen_ai.response.model": "m-1",
        "gen_ai.conversation.id": "t1",
        "gen_ai.usage.input_tokens": 12_100,
        "gen_ai.usage.output_tokens": 50,
        "gen_ai.usage.cache_read.input_tokens": 10_000,
        "gen_ai.usage.cache_write.input_tokens": 2_000,
        "stretto.cost.total_usd": pytest.approx(0.01155),
    }
    assert {key: values(chat)[key] for key in expected} == expected
    assert values(workflow)["stretto.cost.total_usd"] == pytest.approx(0.01155)
    path, headers = receiver.requests[0]
    assert (path, headers["x-team"], receiver.resource["service.name"]) == ("/v1/traces", "t", "shop")


async def test_langfuse_gets_generations_whose_tokens_add_up(receiver, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-other-backend=its-key")
    with LangfuseExporter("pk-lf-1", "sk-lf-123456", receiver.url + "/", include_content=True) as exporter:
        await (
            Agent("a", cached_model())
            .set_trace_bus(TraceEventBus([exporter]))
            .run("go", thread="t", user="u")
        )
    path, headers = receiver.requests[0]
    assert path == "/api/public/otel/v1/traces"
    assert headers["Authorization"] == "Basic " + b64encode(b"pk-lf-1:sk-lf-123456").decode()
    assert "its-key" not in str(headers)
    chat, agent = map(values, receiver.spans)
    assert (chat["langfuse.observation.type"], chat["session.id"], chat["user.id"]) == (
        "generation",
        "t",
        "u",
    )
    usage = json.loads(chat["langfuse.observation.usage_details"])
    assert usage.pop("total") == sum(usage.values()) == 12_150
    assert (usage["input"], usage["input_cached_tokens"], usage["input_cache_creation"]) == (
        100,
        10_000,
        2_000,
    )
    assert json.loads(chat["langfuse.observation.cost_details"]) == {"total": pytest.approx(0.01155)}
    assert (agent["langfuse.observation.input"], agent["langfuse.observation.output"]) == ("go", "ok")


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: LangfuseExporter("pk", "sk"), "LANGFUSE_BASE_URL"),
        (lambda: LangfuseExporter(host="http://127.0.0.1"), "LANGFUSE_SECRET_KEY"),
        (lambda: OTelExporter("collector:4318"), "http://"),
        (lambda: traced_agent("a"), "agent or a pattern"),
    ],
)
def test_settings_that_cannot_work_are_refused(make, said):
    with pytest.raises(ConfigError, match=said):
        make()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delattr("stretto_trace.exporters.otlp", raising=False)
    monkeypatch.setitem(sys.modules, "stretto_trace.exporters.otlp", None)
    with pytest.raises(ConfigError, match=r"trace\[otel\]"):
        OTelExporter("http://127.0.0.1")


@pytest.mark.parametrize("include_content", [False, True])
@pytest.mark.parametrize("backend", ["otel", "langfuse"])
async def test_content_leaves_only_by_opt_in_and_secrets_never(receiver, backend, include_content):
    register_secret(key := "sk-planted-0123456789")

    def look(query: str) -> str:
        """Look."""
        emit_event("custom", {"note": "private note"})
        raise OSError(f"private result {key}")

    llm = MockLLM(
        [ToolCall("look", {"query": "private argument"}), "private answer", OSError(f"private error {key}")]
    )
    agent = Agent("a", llm, "private prompt", tools=[look])

    async def body():
        await agent.run(f"private question {key} \ud800")
        with suppress(OSError):
            await agent.run("again")

    if backend == "otel":
        exporter = OTelExporter(receiver.url, include_content=include_content)
    else:
        exporter = LangfuseExporter("pk", "sk", receiver.url, include_content=include_content)
    with exporter:
        await Script(body).set_trace_bus(TraceEventBus([exporter])).run("private task")
    assert len(receiver.spans) == 7
    assert b"planted" not in receiver.raw
    assert (b"private" in receiver.raw) == include_content
    for word in ("task", "prompt", "question", "argument", "note", "result", "answer", "error"):
        assert (f"private {word}".encode() in receiver.raw) == include_content
    failed = [values(span)["error.type"] for span in receiver.spans if span.status.code == 2]
    assert failed == ["tool_error", "OSError", "OSError"]


async def test_a_stuck_receiver_holds_up_no_run_and_losses_are_counted(receiver, caplog):
    receiver.open.clear()
    with OTelExporter(receiver.url, max_queue=4) as exporter:
        agent = Agent("a", MockLLM()).set_trace_bus(TraceEventBus([exporter]))
        await agent.run("go")
        assert not exporter.flush(0.05)
        for _ in range(19):
            await agent.run("go")
        receiver.open.set()
    assert exporter.dropped == 40 - len(receiver.spans) >= 32
    assert "max_queue=4" in caplog.text


def test_a_refusing_receiver_is_reported(receiver, caplog):
    receiver.status = 401
    with OTelExporter(receiver.url) as exporter:
        exporter.export_event(TraceEvent("agent_end", "a", payload={"duration_seconds": 2}))
    assert exporter.dropped == 1
    assert "check its address and keys" in caplog.text
    assert receiver.spans[0].end_time_unix_nano - receiver.spans[0].start_time_unix_nano == pytest.approx(
        2e9, 1e-3
    )


async def test_branches_of_concurrent_runs_nest_under_the_applications_spans(app):
    async def body():
        await parallel([Agent(name, MockLLM(delay=0.001)).run("go") for name in "ab"])

    async def request(name):
        with app.span(name) as own:
            await Script(body).set_trace_bus(app.bus).run("go", run_id="same")
            assert trace.get_current_span() is own

    await asyncio.gather(request("one"), request("two"))
    assert [path for path in app.paths() if "chat" in path] == [
        f"{top} > invoke_workflow script > invoke_agent {name} > chat mock"
        for top in ("one", "two")
        for name in "ab"
    ]


async def test_the_applications_spans_inside_a_run_take_their_place_in_the_tree(app, receiver):
    def query() -> str:
        """Query."""
        with app.span("sql"):
            return "rows"

    async def body():
        with app.span("phase"):
            await Agent("a", MockLLM([ToolCall("query"), "ok"]), tools=[query]).run("go")

    with OTelExporter(receiver.url) as second:
        app.bus.subscribe(second)
        await Script(body).set_trace_bus(app.bus).run("go")
    assert "invoke_workflow script > phase > invoke_agent a > execute_tool query > sql" in app.paths()
    assert trace.get_current_span() is trace.INVALID_SPAN


async def test_a_retry_and_a_resume_that_reuse_a_step_id_get_spans_of_their_own(app):
    @tool(approval=True)
    async def refund() -> str:
        """Refund."""
        return "paid"

    agent = Agent("a", MockLLM([OSError("down"), ToolCall("refund"), "ok"]), tools=[refund])

    async def body():
        with suppress(OSError):
            await agent.run("go")
        await agent.run("go")

    flow = Script(body).set_journal(MemoryJournal()).set_trace_bus(app.bus)
    with pytest.raises(RunPaused) as pause:
        await flow.run("go", run_id="r")
    await flow.resume("r", {pause.value.pending[0].id: True})
    agents = [span for span in app.spans() if span.name == "invoke_agent a"]
    assert len({span.attributes[StrettoAttributes.STEP_ID] for span in agents}) == 1
    assert [span.attributes[StrettoAttributes.STATUS] for span in agents] == [
        "error",
        "paused",
        "error",
        "ok",
    ]
    assert "step_replayed" in [event.name for event in agents[-1].events]
    assert app.paths().count("invoke_workflow script > invoke_agent a > chat mock") == 3
    assert app.spans()[-1].attributes[StrettoAttributes.PATTERN_ROUNDS] == 2


async def test_leaving_a_stream_ends_every_span_without_an_error(app, caplog):
    flow = Pipeline([Agent("a", MockLLM(["one two"])), Agent("b", MockLLM(delay=30))]).set_trace_bus(app.bus)
    async with aclosing(flow.stream("go")) as chunks:
        await anext(chunks)
    assert app.spans()[-1].name == "invoke_workflow pipeline"
    assert app.spans()[-1].attributes[StrettoAttributes.STATUS] == "cancelled"
    assert all(span.status.is_ok for span in app.spans())
    assert app.paths()[0] == "invoke_workflow pipeline"
    assert not caplog.records


async def test_a_trace_file_gives_the_same_tree_later(app, tmp_path):
    with JsonlExporter(path := tmp_path / "t.jsonl") as file:
        await Pipeline([Agent("a", MockLLM())]).set_trace_bus(TraceEventBus([file])).run("go")
    for event in list(read_events(path))[:-1]:
        app.bus.emit(event)
    app.bus.close()
    assert app.paths()[-1] == "invoke_workflow pipeline > invoke_agent a > chat mock"
    assert app.spans()[-1].attributes[StrettoAttributes.STATUS] == "abandoned"


async def test_routing_and_compression_become_attributes(app):
    async def body():
        emit_event(
            "routing_decision", {"selected_model": "small", "difficulty": 2, "alternatives": ["x", "y"]}
        )
        emit_event("compression", {"savings_pct": 0.5})

    await Script(body).set_trace_bus(app.bus).run("go")
    found = app.spans()[0].attributes
    assert (found["stretto.router.difficulty"], found["stretto.router.alternatives"]) == (2, "x, y")
    assert found["stretto.compress.savings_pct"] == 0.5


async def test_decorators_give_one_span_each_and_survive_a_bus(app):
    @traced_pattern(tracer_provider=app.provider)
    class Traced(Pipeline):
        pass

    plain, events = Agent("a", MockLLM(["ok"])), []
    agent = traced_agent(plain, tracer_provider=app.provider)
    await Pipeline([plain]).run("go")
    assert app.paths() == []
    await Traced([agent]).set_trace_bus(TraceEventBus([events.append])).run("go")
    await agent.set_trace_bus(None).run("go")
    assert [path for path in app.paths() if "chat" in path] == [
        "invoke_agent a > chat mock",
        "invoke_workflow pipeline > invoke_agent a > chat mock",
    ]
    assert len(events) == 6
    assert isinstance(agent, Agent)


async def test_the_bare_decorator_works_with_no_provider_set():
    @traced_pattern
    class Traced(Pipeline):
        pass

    assert (await Traced([Agent("a", MockLLM(["ok"]))]).run("go")).output == "ok"


def test_spans_by_hand(app):
    emitter = PatternSpanEmitter(app.provider)
    with suppress(ValueError), emitter.pattern_span("debate", {"rounds": 3}) as span:
        child = emitter.agent_span("pro", span, role="for")
        emitter.set_routing_info(child, 7, "big")
        emitter.set_compression_info(child, 100, 60, 0.4)
        child.end()
        emitter.set_pattern_result(span, 10, consensus=True)
        raise ValueError("private")
    agent, pattern = app.spans()
    assert app.paths()[-1] == "invoke_workflow debate > invoke_agent pro"
    assert (agent.attributes["stretto.router.difficulty"], agent.attributes["stretto.agent.role"]) == (
        7,
        "for",
    )
    assert (pattern.attributes["stretto.pattern.rounds"], pattern.status.description) == (3, "ValueError")
    assert "private" not in pattern.to_json()


def test_langfuse_takes_an_event_with_only_some_counts(receiver):
    with LangfuseExporter("pk-lf-1", "sk-lf-123456", receiver.url) as exporter:
        usage = {"input_tokens": 3, "output_tokens": 1}
        exporter.export_event(TraceEvent("model_end", payload={"model": "m", "usage": usage}))
    (span,) = map(values, receiver.spans)
    assert json.loads(span["langfuse.observation.usage_details"])["total"] == 4
    assert "langfuse.observation.cost_details" not in span
