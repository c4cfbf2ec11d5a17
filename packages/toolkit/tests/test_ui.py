import asyncio
import json
import random
from typing import Literal

import jsonpatch
import pytest
from ag_ui.core import Event
from pydantic import BaseModel, TypeAdapter

from stretto_patterns import (
    Agent,
    ConfigError,
    FanOutFanIn,
    MemoryJournal,
    MockLLM,
    Pipeline,
    Reasoning,
    RunPaused,
    Text,
    ToolCall,
    ToolError,
    ask,
    listen,
    tool,
)
from stretto_toolkit import (
    ChartComponent,
    ComponentRegistry,
    FormComponent,
    JsonViewerComponent,
    UIComponent,
    UIEmitter,
    UIError,
    ag_ui_answers,
    ag_ui_events,
    ag_ui_sse,
    apply_delta,
)

FORM = {"title": "Trip", "fields": [{"name": "city"}, {"name": "nights", "kind": "integer"}]}
EXAMPLES = {
    "plan": {"steps": [{"title": "Read"}]},
    "chart": {"rows": []},
    "table": {"columns": ["a"], "rows": [{"a": 1}]},
    "form": FORM,
    "takeover_dialog": {"message": "Sign in, then continue."},
    "layout": {"children": ["a", "b"]},
    "text": {"text": "hi"},
    "markdown": {"text": "# hi"},
    "image": {"url": "data:image/png;base64,AAAA"},
    "badge": {"text": "new"},
    "button": {"label": "Go"},
    "input": {"name": "city"},
    "json_viewer": {"value": [1, None]},
    "vega_chart": {"spec": {"mark": "bar"}},
    "mermaid": {"source": "graph TD; a-->b"},
    "latex": {"source": "x^2"},
    "sandboxed_html": {"html": "<b>hi</b>"},
}
SHOW = ToolCall("show_component", {"component_type": "chart", "component_id": "c", "data": {}})
ASK = ToolCall("ask_user", {"component_type": "form", "component_id": "f", "data": FORM})
APPEND = ToolCall(
    "update_component", {"component_id": "c", "op": "append", "path": "data.rows", "value": {"v": 1}}
)


def last(request):
    return request.messages[-1].content


def test_each_of_the_17_types_validates_its_data():
    registry = ComponentRegistry()
    assert registry.types == list(EXAMPLES)
    for name, data in EXAMPLES.items():
        component = registry.parse({"component_type": name, "data": data})
        assert registry.parse(json.loads(component.model_dump_json())) == component
        with pytest.raises(UIError, match="colour"):
            registry.parse({"component_type": name, "data": data | {"colour": 1}})
    with pytest.raises(UIError, match="url"):
        registry.parse({"component_type": "image", "data": {"url": "file:///a.png"}})


async def test_agents_are_offered_a_registered_type_and_html_only_when_named(bus):
    class Place(BaseModel):
        lat: float

    class Map(UIComponent):
        component_type: Literal["map"] = "map"
        data: Place

    show = UIEmitter(bus, ComponentRegistry([Map])).get_all_tools()[0]
    assert "map: {lat: number}" in show.spec.text
    assert "sandboxed_html" not in show.spec.text
    await show(component_type="map", component_id="m", data={"lat": 1})
    assert bus[0].payload == {"component_id": "m", "component_type": "map", "data": {"lat": 1.0}}
    assert "sandboxed_html" in UIEmitter(components=["sandboxed_html"]).get_all_tools()[0].spec.text
    with pytest.raises(ConfigError, match="Did you mean 'chart'"):
        UIEmitter(components=["chrat"])


async def test_init_delta_and_remove(bus):
    ui = UIEmitter(bus, max_component_chars=500)
    await ui.init(ChartComponent(component_id="sales", data={"rows": []}))
    await ui.delta("sales", op="append", path="data.rows", value={"q": "Q1", "v": 42})
    await ui.delta("sales", "merge", "data.rows.0", {"v": 43})
    for change, message in [
        (("append", "data.rows", 5), "no valid chart"),
        (("replace", "data.kind", "cake"), "no valid chart"),
        (("replace", "data.rows.3.v", 1), "nothing at '3'"),
        (("replace", "component_type", "text"), "begins with 'data'"),
        (("merge", "data.rows", {}), "needs an object"),
        (("append", "data.rows", {"v": "x" * 500}), "max_component_chars=500"),
    ]:
        with pytest.raises(UIError, match=message):
            await ui.delta("sales", *change)
    assert ui.get("sales").data.rows == [{"q": "Q1", "v": 43}]
    assert bus[0].payload["data"]["rows"] == []
    await ui.remove("sales")
    assert [event.event_type for event in bus] == ["ui_init", "ui_delta", "ui_delta", "ui_remove"]
    with pytest.raises(UIError, match="Show it first"):
        await ui.remove("sales")


@pytest.mark.parametrize("seed", range(5))
async def test_deltas_and_their_json_patches_give_the_same_component(seed, bus):
    dice, ui, final = random.Random(seed), UIEmitter(), []

    async def stage(text):
        await ui.init(JsonViewerComponent(component_id="j", data={"value": {"a": [], "b/~": {}}}))
        for _ in range(200):
            path = ".".join(["data.value", *dice.choices(["a", "b/~", "0", "1"], k=dice.randint(1, 3))])
            op = dice.choice(["replace", "merge", "append", "append", "remove"])
            try:
                await ui.delta("j", op, path, dice.choice([[], {"a": [1]}, "x", None]))
            except UIError:
                continue
        final.append(ui.get("j").data.model_dump())
        return "done"

    events = await events_of(Pipeline([stage]).set_trace_bus(bus).stream("go"))
    patched, *patches = [e.get("content", e.get("patch")) for e in events if "ACTIVITY" in e["type"]]
    applied = bus.of("ui_init")[0].payload
    assert len(patches) > 5
    for patch, event in zip(patches, bus.of("ui_delta"), strict=True):
        patched = jsonpatch.apply_patch(patched, json.loads(json.dumps(patch)))
        applied = apply_delta(applied, *(event.payload[key] for key in ("op", "path", "value")))
    assert patched["data"] == applied["data"] == final[0]


@pytest.mark.parametrize("journal", [MemoryJournal(), None])
async def test_a_form_waits_for_an_answer_that_fits_and_components_outlast_the_pause(journal, bus):
    llm = MockLLM([SHOW, ASK, APPEND, "done"])
    agent = Agent("a", llm, tools=UIEmitter(bus).get_all_tools()).set_journal(journal).set_trace_bus(bus)
    with pytest.raises(RunPaused) as first:
        await agent.run("go", run_id="r")
    assert first.value.pending[0].data["component"]["data"]["title"] == "Trip"
    with pytest.raises(RunPaused, match="nights: 'two' is not of type") as second:
        await agent.resume("r", {first.value.pending[0].id: {"city": "Oslo", "nights": "two"}})
    await agent.resume("r", {second.value.pending[0].id: {"city": "Oslo", "nights": 2}})
    results = [message.content for message in llm.call_log[-1] if message.role == "tool"]
    assert results[1:] == ['{"answer":{"city":"Oslo","nights":2}}', "Updated."]
    shown = [(e.event_type, e.payload["component_id"]) for e in bus.of("ui_init", "ui_delta", "ui_remove")]
    assert shown == [("ui_init", "c"), ("ui_init", "f"), ("ui_remove", "f"), ("ui_delta", "c")]


async def test_a_component_without_an_id_keeps_the_one_that_it_got():
    async def stage(text):
        return (await UIEmitter().ask(FormComponent(data=FORM)))["city"]

    flow = Pipeline([stage]).set_journal(MemoryJournal())
    with pytest.raises(RunPaused) as pause:
        await flow.run("go", run_id="r")
    assert (
        await flow.resume("r", {pause.value.pending[0].id: {"city": "Oslo", "nights": 1}})
    ).output == "Oslo"


async def test_runs_do_not_see_each_others_components():
    tools = UIEmitter().get_all_tools()
    await Agent("a", MockLLM([SHOW, "done"]), tools=tools).run("go")
    assert "Show it first" in (await Agent("a", MockLLM([APPEND, last]), tools=tools).run("go")).content


async def events_of(chunks):
    """Through the wire format, checked against the protocol's own models and its order of events."""
    events = [json.loads(line.removeprefix("data: ")) async for line in ag_ui_sse(ag_ui_events(chunks))]
    is_open = set()
    for event in events:
        assert not EVENT.validate_python(event).model_extra
        kind, _, phase = event["type"].rpartition("_")
        key = (kind, event.get("toolCallId") or event.get("messageId"))
        assert phase not in ("START", "CONTENT", "ARGS", "END") or (key in is_open) == (phase != "START")
        if phase in ("START", "END"):
            is_open ^= {key}
    assert not is_open
    assert events[0]["type"] == "RUN_STARTED"
    return events


EVENT = TypeAdapter(Event)


def messages(events):
    texts = {}
    for event in events:
        if event["type"] == "TEXT_MESSAGE_CONTENT":
            texts[event["messageId"]] = texts.get(event["messageId"], "") + event["delta"]
    return list(texts.values())


async def test_agents_that_speak_at_once_become_separate_messages():
    first = Agent(
        "a",
        MockLLM([[Reasoning("hm"), Text("Look here."), SHOW], "one two"]),
        tools=UIEmitter().get_all_tools(),
    )
    flow = FanOutFanIn([first, Agent("b", MockLLM(["three four"]))], Agent("c", MockLLM(["all four"])))
    events = await events_of(flow.stream("go"))
    assert sorted(messages(events)) == ["Look here.", "all four", "one two", "three four"]
    kinds = [event["type"] for event in events if event["type"].startswith(("TOOL", "ACTIVITY"))]
    assert kinds == [
        "TOOL_CALL_START",
        "TOOL_CALL_ARGS",
        "TOOL_CALL_END",
        "ACTIVITY_SNAPSHOT",
        "TOOL_CALL_RESULT",
    ]
    assert (events[-1]["outcome"], events[-1]["result"]) == ({"type": "success"}, "all four")


async def test_a_pause_is_an_interrupt_and_its_answer_resumes_the_run():
    paid = []
    pay = tool(lambda: paid.append(1), name="pay", approval=True)
    llm = MockLLM([[Text("One moment."), ASK, ToolCall("pay")], "Booked."])
    agent = Agent("a", llm, tools=[pay, *UIEmitter().get_all_tools()])
    interrupts = (await events_of(agent.stream("go")))[-1]["outcome"]["interrupts"]
    form, approval = sorted(interrupts, key=lambda each: each["reason"], reverse=True)
    assert form["responseSchema"]["required"] == ["city", "nights"]
    resume = [
        {"interruptId": form["id"], "status": "resolved", "payload": {"city": "Oslo", "nights": 2}},
        {"interruptId": approval["id"], "status": "cancelled", "payload": True},
    ]
    events = await events_of(listen(lambda: agent.resume(*ag_ui_answers(resume))))
    assert messages(events) == ["Booked."]
    assert not paid


async def test_a_failure_is_the_last_event_and_leaving_cancels_the_run():
    failed = await events_of(Agent("a", MockLLM([ToolError("no luck")])).stream("go"))
    assert failed[-1] == {"type": "RUN_ERROR", "message": "no luck", "code": "tool"}
    wait = tool(asyncio.Event().wait, name="wait")
    stream = ag_ui_sse(ag_ui_events(Agent("a", MockLLM([ToolCall("wait")]), tools=[wait]).stream("go")))
    async for line in stream:
        if "TOOL_CALL_END" in line:
            await stream.aclose()
    assert asyncio.all_tasks() == {asyncio.current_task()}


@pytest.mark.parametrize("journaled", [True, False])
async def test_on_a_resume_get_gives_a_component_as_it_was_at_that_point(journaled):
    class Dial(UIComponent):
        component_type: Literal["dial"] = "dial"
        data: dict[str, int]

    ui, special = UIEmitter(), UIEmitter(registry=ComponentRegistry([Dial]))
    row = {"component_id": "c", "op": "append", "path": "data.rows", "value": {"v": 1}}
    adder = Agent("adder", MockLLM([ToolCall("update_component", row), "ok"]), tools=ui.get_all_tools())

    async def report(task):
        await ui.init(ChartComponent(component_id="c", data={}))
        await special.init(Dial(component_id="d", data={"at": 1}))
        counts = [len(ui.get("c").data.rows)]
        for _ in range(2):
            await adder.run(f"There are {counts} rows.")
            counts.append(len(ui.get("c").data.rows))
        await ui.remove("c")
        await ask("Go on?")
        await special.delta("d", "replace", "data.at", 2)
        return f"{counts} {special.get('d').data}"

    flow = Pipeline([report]).set_journal(MemoryJournal()) if journaled else Pipeline([report])
    with pytest.raises(RunPaused) as pause:
        await flow.run("go", run_id="r")
    assert (await flow.resume("r", {pause.value.pending[0].id: "yes"})).output == "[0, 1, 2] {'at': 2}"
