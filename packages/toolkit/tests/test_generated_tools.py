import json

import pytest

from stretto_patterns import Agent, MemoryJournal, MockLLM, RunPaused, ToolCall, ToolError, tool
from stretto_protocols import describe
from stretto_toolkit import GeneratedToolSpec, Sandbox, ToolStore, ToolWriter, ToolWritingError

SPEC = {
    "name": "invert",
    "description": "One over n.",
    "parameters": {"type": "object", "properties": {"n": {"type": "number"}}, "required": ["n"]},
    "code": "return 1 / args['n']",
    "examples": [{"args": {"n": 2}, "expected": 0.5}, {"args": {"n": 3}, "expected": 0.333333333333}],
}
SANDBOX = Sandbox()


@pytest.fixture
def store(tmp_path):
    return ToolStore(tmp_path / "tools.db", promote_after=2)


def writer(*specs, store=None, **options):
    return ToolWriter(MockLLM(specs, strict=True), SANDBOX, store, **options)


@pytest.mark.parametrize(
    ("fault", "feedback"),
    [
        ({"code": "return args['n']"}, "returned 2, not 0.5"),
        ({"code": "return args['m']"}, "KeyError"),
        ({"examples": []}, "examples: List should have at least 1"),
        ({"examples": [{"args": {"n": 1}, "expected": True}]}, "returned 1.0, not true"),
        ({"examples": [{"args": {}, "expected": 1}]}, "do not fit parameters"),
        ({"parameters": {"type": "object", "properties": {"n": {"pattern": "a+"}}}}, "may not use pattern"),
        ({"name": "one over"}, "name: String should match"),
    ],
)
async def test_a_faulty_tool_is_repaired(fault, feedback):
    author = writer(SPEC | fault, f"Here it is:\n```json\n{describe(SPEC)}\n```")
    invert = await author.write("Invert a number.")
    assert feedback in author.llm.call_log[1][-1].content
    assert await invert(n=4) == 0.25


async def test_a_tool_that_never_passes_is_an_error_and_is_not_kept(store):
    author = writer("no idea", SPEC | {"code": "return 0"}, store=store, user="kim", max_repairs=1)
    with pytest.raises(ToolWritingError, match="max_repairs=1"):
        await author.write("Invert.")
    with pytest.raises(ToolWritingError, match="fails its examples"):
        await author.adopt(GeneratedToolSpec(**SPEC | {"code": "return 0"}))
    assert store.delete("kim") == 0


async def test_a_tool_is_kept_for_its_user_once_it_has_handled_different_calls(store):
    author = writer(SPEC, SPEC | {"code": "return args['n'] ** -1"}, store=store)
    invert = await author.write("Invert.", user="kim")
    await invert(n=5), await invert(n=5)
    assert store.tools("kim") == []
    await (await author.write("Invert.", user="kim"))(n=8)
    assert author.llm.call_count == 1
    better = await author.write("Invert.", user="kim", fresh=True)
    await better(n=1), await better(n=2)
    reopened = ToolStore(store.path)
    assert [kept.version for kept in reopened.versions("kim", "invert")] == [1, 2]
    assert [kept.spec.code for kept in reopened.tools("kim")] == ["return args['n'] ** -1"]
    assert await author.saved("lee") == await author.saved() == []
    assert reopened.delete("kim", "invert", 2) == 1
    assert await (await author.saved("kim"))[0](n=10) == 0.1
    assert store.path.stat().st_mode & 0o777 == 0o600


async def test_a_failure_ends_a_trial(store):
    invert = await writer(SPEC, store=store, user="kim").write("Invert.")
    await invert(n=1)
    with pytest.raises(ToolError, match="ZeroDivisionError"):
        await invert(n=0)
    await invert(n=2)
    assert store.delete("kim") == 0


def use(n):
    return ToolCall("run_tool", {"name": "invert", "arguments": {"n": n}})


def last(request):
    return request.messages[-1].content


async def test_an_agent_writes_a_tool_that_only_its_user_finds_later(store, bus):
    tools = writer(SPEC, store=store).get_all_tools()
    script = [ToolCall("write_tool", {"need": "Invert."}), use("x"), use(2), use(4), last]
    agent = Agent("a", MockLLM(script), tools=tools).set_trace_bus(bus)
    reply = await agent.run("go", user="kim")
    assert (reply.content, reply.usage.calls) == ("0.25", 6)
    assert "Invalid arguments for 'invert'" in agent.llm.call_log[2][-1].content
    assert [event.event_type for event in bus.of("tool_generated", "tool_saved")] == [
        "tool_generated",
        "tool_saved",
    ]
    later = Agent("b", MockLLM([use(5), last]), tools=tools)
    assert (await later.run("go", user="kim")).content == "0.2"
    for stranger in ("lee", None):
        assert "No tool 'invert'" in (await later.run("go", user=stranger)).content


@pytest.mark.parametrize("journal", [MemoryJournal(), None])
async def test_a_resumed_run_still_has_the_tool_that_it_wrote(journal):
    wait = tool(lambda: "ok", name="wait", approval=True)
    script = [ToolCall("write_tool", {"need": "Invert."}), ToolCall("wait"), use(4), last]
    agent = Agent("a", MockLLM(script), tools=[wait, *writer(SPEC).get_all_tools()]).set_journal(journal)
    with pytest.raises(RunPaused) as pause:
        await agent.run("go")
    assert (await agent.resume(pause.value.run_id, {pause.value.pending[0].id: True})).content == "0.25"


async def test_an_odd_schema_is_repaired_and_braces_before_the_json_are_passed_over():
    good = {
        "name": "twice",
        "description": "Twice n.",
        "parameters": {"type": "object"},
        "code": "return args['n'] * 2",
        "examples": [{"args": {"n": 1}, "expected": 2}],
    }
    odd = {"$schema": "http://json-schema.org/draft-03/schema#", "type": "object", "extends": 5}
    author = MockLLM([good | {"parameters": odd}, f"It doubles {{n}}:\n```json\n{json.dumps(good)}\n```"])
    twice = await ToolWriter(author, max_repairs=1).write("Double a number.")
    assert await twice(n=4) == 8
