import json
from dataclasses import FrozenInstanceError, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stretto_protocols import (
    Breaker,
    CircuitState,
    ConfigError,
    Image,
    IncompleteOutputError,
    Message,
    MockLLM,
    ModelRequest,
    ModelSettings,
    Price,
    RateLimitError,
    Reasoning,
    Role,
    Text,
    ToolCall,
    ToolResult,
    Usage,
    as_provider,
    decode_failure,
    encode_failure,
    parallel,
    register_secret,
    scrub,
    step,
    was_replayed,
)

text = st.text(max_size=20)
data = st.dictionaries(text, st.integers() | text, max_size=3)
parts = st.one_of(
    st.builds(Text, text),
    st.builds(Image, text),
    st.builds(ToolCall, text, data | text, text),
    st.builds(ToolResult, text, text, text, st.booleans()),
    st.builds(Reasoning, text, text, st.none() | data),
)


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(Role), st.lists(parts, max_size=4))
def test_a_message_survives_json(role, parts):
    message = Message.of(role, parts)
    assert Message.from_dict(json.loads(json.dumps(message.to_dict()))) == message


def test_a_message_is_immutable_and_its_content_is_its_text():
    message = Message.of("assistant", [Reasoning("hm"), Text("a"), ToolCall("f"), Text("b")])
    assert (message.role, message.content, message.tool_calls) == (Role.ASSISTANT, "ab", [ToolCall("f")])
    with pytest.raises(FrozenInstanceError):
        message.content = "c"


def test_replacing_the_content_leaves_no_copy_in_the_parts():
    picture = Message.user("call 555", Image("https://example.com/a.png"))
    result = Message.tool(ToolResult("1", "f", "call 555"))
    for message in (picture, result):
        assert "555" not in json.dumps(replace(message, content="call [phone]").to_dict())


def test_cache_tokens_have_their_own_rates():
    usage = Usage(12_100, 50, cache_read_tokens=10_000, cache_write_tokens=2_000)
    assert Price(3, 15, 0.3, 3.75).cost(usage) == pytest.approx(0.01155)


def test_one_unknown_cost_makes_the_total_unknown():
    assert (Usage(1, 2, cost=0.5) + Usage(3, 4, cost=0.25)) == Usage(4, 6, cost=0.75, calls=2)
    assert (Usage(cost=0.5) + Usage()).cost is None


def test_a_mistyped_setting_gets_the_nearest_name():
    with pytest.raises(ConfigError, match="'temperature'"):
        ModelSettings().updated(temprature=0)


def test_keys_are_scrubbed_but_placeholders_are_not():
    register_secret("sk-vocabulary-123")
    register_secret("ollama")
    assert scrub("sk-vocabulary-123 on ollama") == "[secret] on ollama"


class Declined(ConnectionError):
    def __init__(self, order, *, amount):
        super().__init__(f"{order} declined")
        self.amount = amount


def test_a_replayed_failure_is_caught_by_the_same_handlers():
    error = decode_failure(json.loads(json.dumps(encode_failure(Declined("A1", amount=3)))))
    assert isinstance(error, Declined)
    assert (str(error), error.amount, was_replayed(error)) == ("A1 declined", 3, True)
    assert decode_failure(encode_failure(RateLimitError("slow", retry_after=2))).retry_after == 2


def test_a_stored_class_name_loads_nothing():
    stored = {"types": ["this.Zen", "subprocess.Popen", "builtins.KeyError"], "message": "m"}
    assert type(decode_failure({**stored, "args": [], "attributes": {}})).__name__ == "KeyError"


async def test_outside_a_run_steps_just_call():
    async def double(number):
        return number * 2

    assert await step("sum", sum, [1, 2]) == 3
    assert await parallel([double(1), lambda: double(2)]) == [2, 4]


async def test_the_mock_cycles_echoes_and_raises():
    mock = MockLLM(["a", {"b": 1}, ValueError("c")])
    assert [await mock("x"), await mock("y")] == ["a", '{"b":1}']
    with pytest.raises(ValueError, match="c"):
        await mock("z")
    assert (await mock("x"), mock.call_count, mock.call_log[1]) == ("a", 4, [Message.user("y")])
    assert await MockLLM()("hello") == "[mock] hello"
    with pytest.raises(ConfigError, match="0 responses"):
        await MockLLM(strict=True)("x")


async def test_a_cut_answer_is_no_plain_success():
    mock = MockLLM(["a long answer indeed"])
    mock.settings = ModelSettings(max_tokens=2)
    with pytest.raises(IncompleteOutputError, match="max_tokens") as caught:
        await mock.complete("x")
    assert caught.value.text == "a long a"


async def test_a_plain_function_has_estimated_usage_and_no_price():
    async def llm(messages):
        return "12345678"

    usage = (await as_provider(llm).generate(ModelRequest([Message.user("1234")]))).usage
    assert usage == Usage(1, 2, cost=None, estimated=True)


def test_an_open_breaker_lets_one_trial_through():
    breaker = Breaker(failure_threshold=2, reset_timeout_seconds=60)
    breaker.record_failure()
    assert breaker.allow()
    breaker.record_failure()
    assert (breaker.state, breaker.allow()) == (CircuitState.OPEN, False)
    breaker.trip(0)
    assert (breaker.state, breaker.allow(), breaker.allow()) == (CircuitState.HALF_OPEN, True, False)
    breaker.record_success()
    assert breaker.state is CircuitState.CLOSED
