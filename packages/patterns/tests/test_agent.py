import asyncio
import threading
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from stretto_patterns import (
    Agent,
    Capability,
    ConfigError,
    Image,
    IncompleteOutputError,
    MaxTurnsError,
    Message,
    MockLLM,
    OutputError,
    Pipeline,
    Role,
    ToolCall,
    ToolError,
    Usage,
    tool,
)
from stretto_protocols import ModelReply


def results_seen(llm):
    return [message.parts[0] for message in llm.call_log[-1] if message.role is Role.TOOL]


async def add(a: int, b: int = 1) -> int:
    """Add two numbers.

    Args:
        a: The first.
        b: The second.
    """
    return a + b


async def test_it_sends_its_prompt_and_returns_a_message():
    llm = MockLLM(["hi"], price=(1_000_000, 2_000_000))
    reply = await Agent("greeter", llm, "Greet.", temperature=0).run("hello!")
    assert llm.call_log == [[Message.system("Greet."), Message.user("hello!")]]
    assert llm.last_request.settings.temperature == 0
    assert (reply.role, reply.content, reply.name) == (Role.ASSISTANT, "hi", "greeter")
    assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.usage.cost) == (3, 1, 5)


async def test_it_takes_a_conversation_with_images_and_a_plain_function_as_model():
    async def llm(messages):
        return f"{len(messages)} {messages[-1].parts[-1].url}"

    conversation = [
        Message.user("a"),
        Message.assistant("b"),
        Message.user("c", Image.from_bytes(b"x", "image/png")),
    ]
    assert (await Agent("a", llm).run(conversation)).content == "3 data:image/png;base64,eA=="
    assert (await Pipeline([Agent("a", llm)]).run(conversation)).cost_estimate is None


def test_a_schema_comes_from_hints_and_docstring():
    spec = tool(add).spec
    assert (spec.name, spec.description) == ("add", "Add two numbers.")
    assert spec.schema == {
        "type": "object",
        "additionalProperties": False,
        "required": ["a"],
        "properties": {
            "a": {"type": "integer", "description": "The first."},
            "b": {"type": "integer", "description": "The second.", "default": 1},
        },
    }


@dataclass
class Seat:
    row: int


async def test_arguments_arrive_as_their_declared_types():
    def book(day: date, seat: Seat, /, model_class: Literal["a", "b"], json: Annotated[int, Field(gt=0)] = 2):
        return {"day": day, "row": seat.row, "rest": [model_class, json], "weekday": day.weekday()}

    llm = MockLLM([ToolCall("book", {"day": "2027-01-04", "seat": {"row": "3"}, "model_class": "a"}), "ok"])
    await Agent("a", llm, tools=[book]).run("go")
    assert results_seen(llm)[0].content == '{"day":"2027-01-04","row":3,"rest":["a",2],"weekday":0}'


async def test_methods_and_partials_are_tools_and_bound_arguments_are_hidden():
    class Shop:
        def __init__(self, name):
            self.name = name

        @tool(idempotent=True)
        def greet(self, who: str) -> str:
            return f"{self.name} greets {who}"

    def balance(database: "Connection", user: str) -> str:  # noqa: F821
        return database[user]

    calls = [ToolCall("greet", {"who": "you"}), ToolCall("balance", {"user": "u"})]
    llm = MockLLM([[*calls, ToolCall("balance", {"user": "u", "database": {"u": "9"}})], "ok"])
    Shop("other").greet  # noqa: B018
    await Agent("a", llm, tools=[Shop("shop").greet, partial(balance, database={"u": "5"})]).run("go")
    seen = results_seen(llm)
    assert [result.content for result in seen[:2]] == ["shop greets you", "5"]
    assert seen[2].is_error


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (ToolCall("add", {"a": "many"}), "a: Input should be a valid integer"),
        (ToolCall("add", {}), "a: Field required"),
        (ToolCall("add", {"a": 1, "c": 2}), "c: Extra inputs"),
        (ToolCall("add", '{"a": 1'), "not a valid JSON object"),
        (ToolCall("ad", {"a": 1}), "Did you mean 'add'?"),
    ],
)
async def test_a_bad_call_goes_back_to_the_model(call, told):
    llm = MockLLM([call, ToolCall("add", {"a": 2}), "3"])
    assert (await Agent("a", llm, tools=[add]).run("go")).content == "3"
    bad, good = results_seen(llm)
    assert bad.is_error
    assert told in bad.content
    assert (good.content, good.is_error) == ("3", False)


async def test_sync_tools_run_at_once_and_off_the_loop():
    barrier = threading.Barrier(20, timeout=30)

    def meet(number: int) -> int:
        barrier.wait()
        return number

    llm = MockLLM([[ToolCall("meet", {"number": number}) for number in range(20)], "ok"])
    await Agent("a", llm, tools=[meet]).run("go")
    assert [result.content for result in results_seen(llm)] == [str(number) for number in range(20)]


async def test_a_tools_exception_is_reported_or_raised():
    def fail(known: bool) -> str:
        raise ToolError("No such order.") if known else KeyError("bug")

    llm = MockLLM([ToolCall("fail", {"known": True}), ToolCall("fail", {"known": False}), "sorry"])
    await Agent("a", llm, tools=[fail]).run("go")
    assert [(r.content, r.is_error) for r in results_seen(llm)] == [
        ("No such order.", True),
        ("KeyError: 'bug'", True),
    ]
    with pytest.raises(KeyError):
        await Agent("a", llm, tools=[fail], on_tool_error="raise").run("go")


async def test_a_length_stop_inside_arguments_runs_no_tool():
    ran = []
    cut = Message.of(Role.ASSISTANT, [ToolCall("pay", {"usd": 1}, "1")])
    llm = MockLLM([ModelReply(cut, Usage(1, 1), "length", "small")])
    with pytest.raises(IncompleteOutputError, match="arguments of 'pay'"):
        await Agent("a", llm, tools=[tool(lambda usd: ran.append(usd), name="pay")]).run("go")
    assert not ran


@pytest.mark.parametrize(("second", "advice"), [(1, "parallel_tool_calls"), (2, "Raise max_tokens")])
async def test_more_tokens_are_no_cure_for_a_model_that_repeats_one_call(second, advice):
    calls = [ToolCall("add", {"a": 1}, "1"), ToolCall("add", {"a": second}, "2"), ToolCall("add", {}, "3")]
    llm = MockLLM([ModelReply(Message.of(Role.ASSISTANT, calls), Usage(1, 1), "length", "small")])
    with pytest.raises(IncompleteOutputError, match=advice):
        await Agent("a", llm, tools=[add]).run("go")


async def test_a_refusal_is_an_error():
    llm = MockLLM([ModelReply(Message.assistant("I cannot."), Usage(1, 1), "refusal", "m")])
    with pytest.raises(IncompleteOutputError, match="refused"):
        await Agent("a", llm).run("go")


async def test_an_endless_tool_loop_is_a_named_stop_with_the_partial_work():
    flow = Pipeline(
        [
            Agent("first", MockLLM(["done"])),
            Agent("a", MockLLM([ToolCall("add", {"a": 1})]), tools=[add], max_turns=4),
        ]
    )
    with pytest.raises(MaxTurnsError, match="max_turns=4") as caught:
        await flow.run("go")
    assert ([reply.content for reply in caught.value.partial], caught.value.usage.calls) == (["done"], 5)


async def test_a_forced_tool_choice_holds_for_the_first_turn_only():
    choices = []

    def answer(request):
        choices.append(request.settings.tool_choice)
        return ToolCall("add", {"a": 1}) if choices[-1] == "required" else "2"

    await Agent("a", MockLLM([answer]), tools=[add], tool_choice="required").run("go")
    assert choices == ["required", "auto"]


async def test_an_agent_is_a_tool_of_another():
    expert = Agent("tax expert", MockLLM(["19%"]), description="Knows taxes.")
    llm = MockLLM([ToolCall("tax_expert", {"task": "VAT?"}), "It is 19%."])
    reply = await Agent("a", llm, tools=[expert]).run("go")
    assert (results_seen(llm)[0].content, reply.usage.calls) == ("19%", 3)
    assert llm.last_request.tools[0].description == "Knows taxes."


async def test_an_oversized_result_is_refused_by_name():
    llm = MockLLM([ToolCall("big"), "ok"])
    await Agent("a", llm, tools=[tool(lambda: "x" * 11, name="big")], max_tool_result_chars=10).run("go")
    assert "max_tool_result_chars=10" in results_seen(llm)[0].content


class Ticket(BaseModel):
    topic: str
    urgency: int = Field(ge=1, le=5)


@pytest.mark.parametrize(
    "answer",
    [
        '{"topic": "card", "urgency": 2}',
        'Sure [see below]:\n```json\n{"topic": "card", "urgency": 2}\n```',
        '<think>maybe {"topic": "x", "urgency": 1}</think>{"topic": "card", "urgency": 2}',
    ],
)
async def test_typed_output_is_found_and_validated(answer):
    llm = MockLLM([answer])
    reply = await Agent("a", llm, output_type=Ticket).run("go")
    assert (reply.parsed, llm.call_count) == (Ticket(topic="card", urgency=2), 1)
    assert llm.last_request.output.schema["required"] == ["topic", "urgency"]


@pytest.mark.parametrize(
    ("output_type", "answer", "value"),
    [
        (int, "7", 7),
        (int, '{"value": 7}', 7),
        (list[Seat], '[{"row": 1}]', [Seat(1)]),
        (Literal["a", "b"], "b", "b"),
    ],
)
async def test_any_type_can_be_the_output(output_type, answer, value):
    assert (await Agent("a", MockLLM([answer]), output_type=output_type).run("go")).parsed == value


async def test_invalid_output_is_asked_for_again_then_an_error():
    llm = MockLLM([{"topic": "card", "urgency": 9}, {"topic": "card", "urgency": 5}])
    assert (await Agent("a", llm, output_type=Ticket).run("go")).parsed.urgency == 5
    assert "urgency: Input should be less than or equal to 5" in llm.call_log[1][-1].content
    two = '{"topic": "a", "urgency": 1} or {"topic": "b", "urgency": 1}'
    with pytest.raises(OutputError, match="several different") as caught:
        await Agent("a", MockLLM([two]), output_type=Ticket, output_retries=1).run("go")
    assert (caught.value.text, caught.value.usage.calls) == (two, 2)


async def test_a_model_without_structured_output_is_shown_the_schema():
    llm = MockLLM([{"topic": "card", "urgency": 1}])
    llm.capabilities = frozenset({Capability.GENERAL})
    await Agent("a", llm, "Sort.", output_type=Ticket).run("go")
    assert llm.last_request.output is None
    assert '"urgency"' in llm.call_log[0][0].content


async def plain(messages):
    return "text"


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Agent("a", "openai:gpt-5-mini"), "stretto_providers.model"),
        (lambda: Agent("a", plain, tools=[add]), "cannot call any"),
        (lambda: Agent("a", MockLLM(), tools=[add, tool(add)]), "Two tools"),
        (lambda: Agent("a", MockLLM(), tools=[lambda x: x]), "name="),
        (lambda: Agent("a", MockLLM(), temprature=1), "'temperature'"),
        (lambda: Agent("a", MockLLM(), output_type=asyncio.Lock), "output_type"),
        (lambda: Agent("a", MockLLM()).set_budget(0.5), "budget"),
        (lambda: Agent("a", MockLLM()).set_journal("runs.db"), "journal"),
        (lambda: Agent("a", MockLLM()).run_sync({"text": "x"}), "must be text"),
    ],
)
def test_what_cannot_work_is_refused(build, message):
    with pytest.raises(ConfigError, match=message):
        build()
