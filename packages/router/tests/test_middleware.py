import asyncio
import logging

import pytest

from stretto_patterns import Agent, FanOutFanIn, Pipeline, tool
from stretto_protocols import (
    Capability,
    ConfigError,
    ContextWindowError,
    MemoryJournal,
    Message,
    MockLLM,
    ModelRequest,
    RunPaused,
    ToolCall,
)
from stretto_router import ModelSelector, RoutedAgent, RouterMiddleware

EASY = "What is the capital of France?"
HARD = "Prove that the halting problem is undecidable."


@pytest.fixture
def models(mock):
    return {"small": mock("from small"), "big": mock("from big", price=(10, 10))}


async def test_calls_are_routed_priced_and_explained(models, bus, caplog):
    own = MockLLM(["from its own model"])
    agent = Agent("helper", own, "Be brief.").set_trace_bus(bus)
    routed = RouterMiddleware(models).wrap(agent)
    with caplog.at_level(logging.INFO, "stretto.router"):
        easy, hard = await routed.run(EASY), await routed.run(HARD)

    assert (easy.content, hard.content, own.call_count) == ("from small", "from big", 0)
    assert hard.usage.cost == pytest.approx(hard.usage.total_tokens * 10 / 1e6)
    assert models["big"].call_log[0][0].content == "Be brief."
    assert [choice.model for choice in routed.routing_log] == ["small", "big"]
    reasons = [choice.reason for choice in routed.routing_log]
    assert [payload["reason"] for payload in bus.payloads("routing_decision")] == caplog.messages == reasons
    assert (await agent.run(EASY)).content == "from its own model"


async def test_the_provider_works_alone_and_marks_its_reply(models):
    llm = RouterMiddleware(models).llm
    assert await llm.complete(EASY) == "from small"
    metadata = (await llm.generate(ModelRequest([Message.user(HARD)]))).message.metadata
    assert (metadata["routed_model"], metadata["difficulty"] >= 7) == ("big", True)


async def test_a_routed_agent_is_an_agent(models, bus):
    class Mine(Agent):
        pass

    router = RouterMiddleware(models)
    first, second, third = router.wrap_all(
        [Mine("a", MockLLM()), Agent("b", MockLLM()), Agent("c", MockLLM())]
    )
    assert isinstance(first, Mine)
    assert isinstance(router.wrap(first), RoutedAgent)
    assert first.set_trace_bus(bus) is first
    result = await Pipeline([FanOutFanIn([first, second], third)]).run(HARD)
    assert [len(agent.routing_log) for agent in (first, second, third)] == [1, 1, 1]
    assert result.usage.calls == 3
    chunks = [chunk.content async for chunk in first.stream(HARD) if chunk.chunk_type == "text"]
    assert chunks == ["from ", "big"]


async def test_concurrent_runs_are_routed_apart_and_the_log_is_bounded(mock):
    models = {"small": mock("small", delay=0.001), "big": mock("big", price=(9, 9))}
    routed = RouterMiddleware(models, max_log=10).wrap(Agent("helper", MockLLM()))
    answers = await asyncio.gather(*[routed.run(task) for task in [EASY, HARD] * 50])
    assert [answer.content for answer in answers] == ["small", "big"] * 50
    assert len(routed.routing_log) == 10


async def test_a_tool_loop_keeps_its_model_until_it_no_longer_fits(mock):
    selector = ModelSelector()

    def fetch(size: int) -> str:
        """Fetch a page."""
        selector.threshold = 0  # from here on, a fresh choice would be the big model
        return "word " * size

    small = mock(ToolCall("fetch", {"size": 1}), ToolCall("fetch", {"size": 2000}), context_window=1000)
    router = RouterMiddleware({"small": small, "big": mock("done", price=(9, 9))}, selector=selector)
    routed = router.wrap(Agent("reader", MockLLM(), tools=[fetch]))
    assert (await routed.run(EASY)).content == "done"
    assert [choice.model for choice in routed.routing_log] == ["small", "small", "big"]
    assert "small holds 1,000 tokens" in routed.routing_log[-1].reason


async def test_a_provider_that_finds_the_request_too_long_is_replaced(mock):
    small = mock(ContextWindowError("too long"))
    llm = RouterMiddleware({"small": small, "big": mock("done", price=(9, 9))}).llm
    assert (await Agent("reader", llm).run(EASY)).content == "done"
    assert llm.routing_log[-1].excluded == {"small": "refused it as too long"}
    with pytest.raises(ContextWindowError, match=r"^too long"):
        await RouterMiddleware([small, small]).llm.complete(EASY)


def test_an_agent_with_tools_is_refused_if_no_model_can_call_them(mock):
    def look() -> str:
        """Look."""

    router = RouterMiddleware([mock(capabilities=frozenset({Capability.GENERAL}))])
    with pytest.raises(ConfigError, match="cannot call any"):
        router.wrap(Agent("helper", MockLLM(), tools=[look]))


async def test_a_resume_replays_the_choice_though_the_router_has_changed(mock):
    paid = []

    @tool(approval=True)
    def refund() -> str:
        """Refund the order."""
        paid.append(1)
        return "refunded"

    journal = MemoryJournal()

    def build(threshold, *script):
        models = {"small": mock(*script), "big": mock("wrong", price=(9, 9))}
        router = RouterMiddleware(models, selector=ModelSelector(threshold=threshold))
        return models, router.wrap(Agent("billing", MockLLM(), tools=[refund])).set_journal(journal)

    with pytest.raises(RunPaused) as paused:
        await build(1, ToolCall("refund"))[1].run(EASY, run_id="r")
    models, routed = build(0, "Done.")
    answer = await routed.resume("r", {paused.value.pending[0].id: True})
    assert (answer.content, paid, answer.usage.calls) == ("Done.", [1], 2)
    assert (models["small"].call_count, models["big"].call_count, len(routed.routing_log)) == (1, 0, 1)
