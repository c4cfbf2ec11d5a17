import asyncio

import pytest
from pydantic import BaseModel

from stretto_patterns import (
    Agent,
    EnsembleProtocol,
    EscalateToUser,
    FanOutFanIn,
    HealingConfig,
    HealingError,
    LLMSelfRatingProtocol,
    MemoryJournal,
    Message,
    MockLLM,
    Pattern,
    RegressionDetector,
    Reject,
    RetryWithHint,
    RunPaused,
    StructuredOutputProtocol,
    ToolCall,
    tool,
)

SEARCH = ToolCall("search", {"query": "x"})


@pytest.fixture
def search():
    async def search(query: str) -> str:
        search.calls += 1
        return "nothing"

    search.calls = 0
    return search


@pytest.mark.parametrize("delay", [0, 0.005])
async def test_a_loop_is_caught_at_any_speed(search, delay):
    agent = Agent("a", MockLLM([SEARCH, ToolCall("search", {"query": "y"})], delay), tools=[search])
    with pytest.raises(HealingError) as caught:
        await agent.set_healing(HealingConfig()).run("go")
    assert (caught.value.detection.detector, search.calls) == ("loop", 6)


async def test_many_agents_making_one_call_each_is_no_loop(search):
    agent = Agent("a", MockLLM([lambda r: SEARCH if len(r.messages) == 1 else "done"]), tools=[search])
    await FanOutFanIn([agent] * 6).set_healing(HealingConfig()).run("go")
    assert search.calls == 6


async def test_a_hint_reaches_the_model_a_bounded_number_of_times(search):
    config = HealingConfig(policy=RetryWithHint("Give up."))
    llm = MockLLM([lambda r: "none found" if "Give up." in r.messages[-1].content else SEARCH])
    assert (await Agent("a", llm, tools=[search]).set_healing(config).run("go")).content == "none found"
    with pytest.raises(HealingError, match="max_hints=3"):
        await Agent("a", MockLLM([SEARCH]), tools=[search]).set_healing(config).run("go")


@pytest.mark.parametrize("journaled", [False, True])
async def test_a_person_decides_about_a_loop(search, journaled):
    agent = Agent("a", MockLLM([SEARCH]), tools=[search]).set_healing(HealingConfig(policy=EscalateToUser()))
    agent.set_journal(MemoryJournal() if journaled else None)
    with pytest.raises(RunPaused) as first:
        await agent.run("go", run_id="r")
    with pytest.raises(RunPaused) as second:
        await agent.resume("r", {first.value.pending[0].id: True})
    with pytest.raises(HealingError, match="enough"):
        await agent.resume("r", {second.value.pending[0].id: Reject("enough")})
    assert search.calls == 4


def stalls_once():
    async def llm(messages):
        llm.calls += 1
        await asyncio.sleep(60 if llm.calls == 1 else 0)
        return "answer"

    llm.calls = 0
    return llm


async def test_a_stalled_model_call_is_aborted_retried_or_escalated():
    def watched(**options):
        return Agent("a", stalls_once()).set_healing(HealingConfig(stall_timeout_s=0.2, **options))

    with pytest.raises(HealingError, match="no progress"):
        await watched().run("go")
    assert (await watched(policy=RetryWithHint()).run("go")).content == "answer"
    agent = watched(policy=EscalateToUser())
    with pytest.raises(RunPaused) as paused:
        await agent.run("go", run_id="r")
    with pytest.raises(HealingError):
        await agent.resume("r", {paused.value.pending[0].id: False})


async def test_a_stalled_side_effect_is_never_repeated_unasked():
    started = []

    async def pay() -> str:
        started.append(1)
        await asyncio.sleep(60)

    agent = Agent("a", MockLLM([ToolCall("pay"), "done"]), tools=[pay])
    agent.set_healing(HealingConfig(stall_timeout_s=0.2, policy=RetryWithHint()))
    with pytest.raises(RunPaused) as paused:
        await agent.run("go", run_id="r")
    assert paused.value.pending[0].kind == "unknown_outcome"
    assert ((await agent.resume("r", {paused.value.pending[0].id: False})).content, started) == ("done", [1])


class Guess(BaseModel):
    text: str = "Paris"
    self_confidence: float
    uncertain_about: list[str] = []


async def test_falling_confidence_is_caught():
    class Rounds(Pattern):
        async def _execute(self, ctx):
            for number in range(9):
                await agent.run_enriched(f"round {number}")
            return "finished"

    agent = Agent(
        "a", MockLLM([{"self_confidence": c} for c in (0.9, 0.9, 0.8, 0.9, 0.8, 0.5, 0.4)]), output_type=Guess
    )
    with pytest.raises(HealingError, match="Confidence fell"):
        await Rounds().set_healing(HealingConfig([RegressionDetector()])).run("go")
    assert agent.llm.call_count == 7


async def test_structured_confidence_costs_no_call():
    agent = Agent("a", MockLLM([{"self_confidence": 0.7, "uncertain_about": ["year"]}]), output_type=Guess)
    enriched = await agent.run_enriched("go", confidence_protocol=StructuredOutputProtocol())
    assert (enriched.output.text, enriched.confidence, enriched.uncertainty_targets) == (
        "Paris",
        0.7,
        ["year"],
    )
    assert (enriched.protocol_name, enriched.usage.calls) == ("structured_output", 1)


@pytest.mark.parametrize(
    ("rating", "confidence"),
    [
        ({"self_confidence": 0.4, "outside_my_capability": True}, 0.4),
        ({"self_confidence": 80}, None),
        ("sure", None),
        (OSError("down"), None),
    ],
)
async def test_a_self_rating_is_one_more_call_and_never_an_error(rating, confidence):
    agent = Agent("a", MockLLM(["Paris", rating]))
    enriched = await agent.run_enriched("go", LLMSelfRatingProtocol())
    assert (enriched.output, enriched.confidence, agent.llm.call_count) == ("Paris", confidence, 2)
    assert enriched.capability_boundary == (confidence is not None)
    assert ("error" in enriched.metadata) == (confidence is None)


async def test_ensemble_samples_see_neither_each_other_nor_repeat_a_tool(search):
    class Ledger(list):
        def to_messages(self):
            return [Message.user(text) for text in self]

        def add(self, content, source):
            self.append(content)

    llm = MockLLM([SEARCH, "Paris", "**paris**.", "Lyon"])
    agent = Agent("a", llm, tools=[tool(search, approval=True)]).set_context(Ledger())
    with pytest.raises(RunPaused) as paused:
        await agent.run_enriched("go", EnsembleProtocol(), run_id="r")
    answers = {paused.value.pending[0].id: True}
    enriched = await agent.run_enriched("go", EnsembleProtocol(), run_id="r", answers=answers)
    assert (enriched.output, enriched.confidence, search.calls) == ("Paris", pytest.approx(1 / 3), 1)
    assert llm.call_log[1] == llm.call_log[2] == llm.call_log[3]
