"""Long conversations and tool loops stay inside the window."""

import random
from itertools import pairwise
from types import SimpleNamespace

import pytest

from stretto_compress import BudgetExceededError, Compactor, CostBudget
from stretto_patterns import Agent, MockLLM, Pipeline
from stretto_protocols import (
    ConfigError,
    ContextWindowError,
    Message,
    ModelReply,
    ModelRequest,
    ProviderUnavailableError,
    Reasoning,
    Role,
    ToolCall,
    ToolResult,
    Usage,
)


def prose(number, count=6):
    return " ".join(f"Shelf {number} has a crate with {n} green apples in it." for n in range(count))


async def look(shelf: int) -> str:
    return prose(shelf)


def looper(turns):
    return MockLLM([*[ToolCall("look", {"shelf": n}) for n in range(turns)], "done"])


def tokens(messages):
    return sum(len(message.content) for message in messages) / 4


def restarts(log):
    """How many requests do not extend the one before, and so miss its cache."""
    plain = [[(message.role, message.content) for message in messages] for messages in log]
    return sum(after[: len(before)] != before for before, after in pairwise(plain))


def random_history(rng):
    history = [Message.system("Be brief.")]
    for turn in range(rng.randrange(1, 5)):
        history.append(Message.user(f"Task {turn}."))
        for number in range(rng.randrange(10)):
            calls = [ToolCall("look", {"n": n}, f"{turn}.{number}.{n}") for n in range(rng.randrange(1, 4))]
            thought = [Reasoning("Hm.", "vendor", {"signature": f"{turn}.{number}"})] * (
                not number or rng.random() < 0.3
            )
            history.append(Message.of("assistant", [*thought, *calls]))
            sizes = rng.choices([1, 5, 80], [10, 10, 1], k=len(calls))
            history += [
                Message.tool(ToolResult(c.id, "look", prose(number, n)))
                for c, n in zip(calls, sizes, strict=True)
            ]
        history.append(Message.assistant(prose(turn, 2)))
    return history[:-1]


@pytest.mark.parametrize("seed", range(40))
async def test_any_limit_keeps_calls_with_results_and_replies_unchanged(seed):
    rng = random.Random(seed)
    history, limit, llm = random_history(rng), rng.randrange(700, 3000), MockLLM(["ok"])
    await Compactor(llm, limit).generate(ModelRequest(history))
    sent = llm.call_log[0]
    assert tokens(sent) <= limit
    assert (sent[0], sent[1].role) == (history[0], Role.USER)
    assert next(m for m in reversed(history) if m.role is Role.USER) in sent
    waiting = []
    for message in sent:
        if message.role is Role.TOOL:
            assert message.parts[0].call_id == waiting.pop(0)
        else:
            assert not waiting
            waiting = [call.id for call in message.tool_calls]
    assert not waiting
    assert all(any(m is given for given in history) for m in sent if m.role is Role.ASSISTANT)
    turn = sent[max(at for at, m in enumerate(sent) if m.role is Role.USER) + 1 :]
    assert not turn or isinstance(turn[0].parts[0], Reasoning)


async def test_a_short_conversation_is_sent_as_it_is():
    llm, history = MockLLM(["ok"]), [Message.user("Hi"), Message.system("Late rule."), Message.user("Go")]
    reply = await Compactor(llm, 1000, summarizer=True).generate(ModelRequest(history))
    assert (llm.call_log, reply.message.metadata) == ([history], {})


async def test_a_long_tool_loop_fits_and_mostly_extends_its_last_request():
    llm, events = looper(100), []
    agent = Agent("a", Compactor(llm, 3000), "Count.", tools=[look]).set_trace_bus(
        SimpleNamespace(emit=events.append)
    )
    assert (await agent.run("Count the apples. Do not eat any.")).content == "done"
    assert max(map(tokens, llm.call_log)) <= 3000
    assert all(messages[1].content.startswith("Count the apples") for messages in llm.call_log)
    assert 0 < restarts(llm.call_log) == sum(e.event_type == "compaction" for e in events) <= 12


async def test_summaries_build_on_each_other_are_billed_and_are_not_streamed():
    llm, writer = looper(40), MockLLM([f"NOTES {n}" for n in range(20)], price=(1, 1))
    agent = Agent("a", Compactor(llm, 2000, summarizer=writer), tools=[look])
    chunks = [chunk async for chunk in agent.stream("Count.")]
    assert not any("NOTES" in chunk.content for chunk in chunks)
    assert writer.call_count == restarts(llm.call_log) > 1
    assert "NOTES 0" in writer.call_log[1][-1].content
    assert "Shelf 0 " not in writer.call_log[1][-1].content
    assert f"NOTES {writer.call_count - 1}" in llm.call_log[-1][1].content
    assert chunks[-1].result.usage.calls == 41 + writer.call_count


async def test_a_budget_stops_the_summariser_and_the_run():
    writer = MockLLM(["notes"], price=(1000, 1000))
    agent = Agent("a", Compactor(looper(40), 2000, summarizer=writer), tools=[look])
    with pytest.raises(BudgetExceededError):
        await agent.set_budget(CostBudget(usd=0.01)).run("Count.")
    assert writer.call_count == 0


CUT_OFF = ModelReply(Message.assistant("half"), Usage(), "length")


@pytest.mark.parametrize("failure", [ProviderUnavailableError("down"), RuntimeError("bug"), " ", CUT_OFF])
async def test_if_the_summariser_fails_the_history_stays(failure):
    llm, writer = looper(20), MockLLM([failure, failure, "notes"])
    await Agent("a", Compactor(llm, 2000, summarizer=writer), tools=[look]).run("Count.")
    first = next(
        at for at, messages in enumerate(llm.call_log) if any("notes" in m.content for m in messages)
    )
    assert [len(messages) for messages in llm.call_log[:first]] == list(range(1, 2 * first, 2))
    assert "Shelf 0 " in writer.call_log[2][-1].content


def with_window(characters, script):
    """A model that refuses more than so many characters."""
    turns = iter(script)
    return MockLLM(
        [lambda r: ContextWindowError("too long") if tokens(r.messages) * 4 > characters else next(turns)]
    )


async def test_a_failed_summary_of_a_history_that_cannot_be_sent_names_the_cause():
    llm = Compactor(with_window(6000, looper(40).responses), 1500, summarizer=MockLLM([RuntimeError("bug")]))
    with pytest.raises(ContextWindowError, match="summary failed: RuntimeError: bug"):
        await Agent("a", llm, tools=[look]).run("Count.")


async def test_it_learns_from_a_refusal_that_the_window_is_smaller():
    llm = with_window(4000, looper(60).responses)
    assert (await Agent("a", Compactor(llm, 50_000), tools=[look]).run("Count.")).content == "done"
    assert llm.call_count <= 63


async def test_it_learns_from_reported_usage_that_its_estimate_is_low():
    script, counts = iter(range(61)), []

    def dense(request):
        counts.append(int(tokens(request.messages) * 4))
        n = next(script)
        message = (
            Message.of("assistant", [ToolCall("look", {"shelf": n}, str(n))])
            if n < 60
            else Message.assistant("ok")
        )
        return ModelReply(message, Usage(counts[-1], 1))

    llm = MockLLM([dense])
    llm.context_window = 8000
    await Agent("a", Compactor(llm), tools=[look]).run("Count.")
    assert 4000 < max(counts) < 8000


async def test_one_huge_result_is_cut_to_what_the_task_is_about():
    async def dump() -> str:
        return f"{prose(1, 500)} The walrus sleeps in bay 9. {prose(2, 500)}"

    llm = MockLLM([ToolCall("dump"), "ok"])
    await Agent("a", Compactor(llm, 1000), tools=[dump]).run("Where is the walrus?")
    assert tokens(llm.call_log[-1]) < 1000
    assert "The walrus sleeps in bay 9." in llm.call_log[-1][-1].content


async def test_a_task_is_never_cut():
    with pytest.raises(ContextWindowError, match="max_tokens=100"):
        await Compactor(MockLLM(), 100).complete(prose(1, 50))
    with pytest.raises(ContextWindowError, match="the window of 'mock'"):
        await Compactor(with_window(100, []), 10_000).complete(prose(1, 50))


@pytest.mark.parametrize("nested", [False, True])
async def test_a_thread_pays_for_each_summary_once(nested):
    llm, writer = MockLLM([prose(0, 2)]), MockLLM([f"NOTES {n}" for n in range(40)])
    agent = Agent("a", Compactor(llm, 1500, summarizer=writer))
    flow = Pipeline([agent]) if nested else agent
    for turn in range(40):
        await flow.run(prose(turn, 3), thread="t")
    assert 1 < writer.call_count == restarts(llm.call_log) < 8
    await flow.run("Hello", thread="other")
    assert [message.content for message in llm.call_log[-1]] == ["Hello"]


async def test_a_summary_is_not_used_for_a_history_that_was_edited():
    llm, writer = (
        MockLLM(["ok"]),
        MockLLM([lambda r: "SECRET" if "SECRET" in r.messages[-1].content else "clean"]),
    )
    compactor = Compactor(llm, 1000, summarizer=writer)
    history = [Message("assistant" if n % 2 else "user", "SECRET" if n == 1 else prose(n)) for n in range(15)]
    history += [(await compactor.generate(ModelRequest(history))).message, Message.user("More.")]
    assert "SECRET" in str(llm.call_log[-1][:3])
    history[1] = Message.assistant("[removed]")
    await compactor.generate(ModelRequest(history))
    assert not any("SECRET" in message.content for message in llm.call_log[-1])


@pytest.mark.parametrize(
    "options",
    [{}, {"max_tokens": 0}, {"max_tokens": 9, "keep_ratio": 1}, {"max_tokens": 9, "summarizer": "gpt"}],
)
def test_settings_that_cannot_work_are_refused(options):
    with pytest.raises(ConfigError):
        Compactor(MockLLM(), **options)


async def test_many_calls_do_not_crowd_a_finding_out_of_the_record():
    def read_page(number: int) -> str:
        """Read a page."""
        return "The seal of the pump is part 7731." if number == 5 else "This page has the usual. " * 12

    llm = MockLLM([*[ToolCall("read_page", {"number": n}) for n in range(60)], "Done."])
    await Agent("a", Compactor(llm, 2_000), tools=[read_page], max_turns=99).run("Which part is the seal?")
    assert "The seal of the pump is part 7731." in llm.call_log[-1][1].content
