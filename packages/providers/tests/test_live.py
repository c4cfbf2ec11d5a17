"""A real model, over each wire format."""

import pytest
from pydantic import BaseModel

from stretto_patterns import Agent
from stretto_protocols import IncompleteOutputError, Message, ModelRequest, Schema, ToolCall, ToolResult
from stretto_providers import discover, model

pytestmark = pytest.mark.live


@pytest.fixture(params=["openai", "openai-responses", "anthropic"])
def live(request, live_url, live_model_name):
    return lambda **options: model(
        f"{request.param}:{live_model_name}", base_url=live_url, temperature=0, **options
    )


async def test_it_streams_an_answer_and_reports_usage(live):
    agent = Agent("a", live(max_tokens=40, price=(1, 2)), "Answer in one short sentence.")
    *chunks, _, final = [chunk async for chunk in agent.stream("What is the capital of France?")]
    assert len(chunks) > 1
    assert "".join(chunk.content for chunk in chunks) == final.result.content
    assert "Paris" in final.result.content
    assert (final.result.usage.estimated, final.result.usage.cost > 0) == (False, True)


async def test_a_cut_answer_is_an_error(live):
    with pytest.raises(IncompleteOutputError):
        await live(max_tokens=2)("Tell a long story.")


async def test_it_calls_a_tool_and_reads_the_result(live):
    city = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    tools, llm = [Schema("get_weather", city, "Get the current weather in a city.")], live(max_tokens=48)
    question = Message.user("Use get_weather to get the weather in Paris.")
    reply = await llm.generate(ModelRequest([question], tools))
    call = reply.message.tool_calls[0]
    assert call == ToolCall("get_weather", {"city": "Paris"}, call.id)
    history = [question, reply.message, Message.tool(ToolResult(call.id, call.name, "It is 23 degrees."))]
    assert (await llm.generate(ModelRequest(history, tools))).usage.input_tokens > reply.usage.total_tokens


class Capital(BaseModel):
    city: str


async def test_structured_output(live_url, live_model_name):
    llm = model(live_model_name, base_url=live_url, temperature=0, max_tokens=40)
    assert "Paris" in (await Agent("a", llm, output_type=Capital).run("Capital of France?")).parsed.city


async def test_discovery(live_url, live_model_name):
    assert live_model_name in [llm.model for llm in await discover(base_url=live_url)]
