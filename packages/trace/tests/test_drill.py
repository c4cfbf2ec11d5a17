import random
import time
import uuid
from datetime import date

import pytest

from stretto_patterns import Agent, Approve, ConfigError, MockLLM, Pattern, Pipeline, ToolCall, step, tool
from stretto_protocols import tape
from stretto_trace import CostTracker, Journal, drill


def flow_of(body):
    class Custom(Pattern):
        async def _execute(self, ctx):
            return await body(self.agent)

    flow = Custom()
    flow.agent = Agent("a", MockLLM())
    return flow


def billing(paid, **options):
    @tool(**options)
    def refund(order: str) -> str:
        paid.append(order)
        if order == "bad":
            raise ValueError("No such order.")
        return f"Refund {uuid.uuid4()}"

    calls = [ToolCall("refund", {"order": order}) for order in ("A1", "A1", "bad")]
    return Agent("billing", MockLLM([calls, "Done."], strict=True, price=(1, 1)), tools=[refund])


def kinds(report):
    return {problem.kind for problem in report.problems}


@pytest.mark.parametrize("options", [{}, {"idempotent": True}, {"approval": True}])
async def test_a_sound_flow_passes_for_the_price_of_one_run(tmp_path, options):
    paid, journal, tracker = [], Journal(tmp_path / "runs.db"), CostTracker()
    agent = billing(paid, **options).set_journal(journal).set_cost_tracker(tracker)
    report = await drill(agent, "Refund me", real_tools=True, answer=True, effects=lambda: paid)
    assert report, report
    assert (report.output, report.model_calls, report.tool_calls) == ("Done.", 2, 3)
    assert report.crashes == report.crash_points >= 12
    assert (sorted(paid), agent.llm.call_count, len(tracker.entries)) == (["A1", "A1", "bad"], 2, 2)
    assert journal.runs() == []
    assert agent._hooks.journal is journal


async def test_no_tool_runs_and_nothing_is_approved_unasked():
    paid = []
    with pytest.raises(ConfigError, match=r"real_tools=\['refund'\]"):
        await drill(billing(paid), "go", real_tools=["other"])
    with pytest.raises(ConfigError, match=r"Approve refund.*answer="):
        await drill(billing(paid, approval=True), "go", real_tools=True)
    agent = billing(paid, approval=True)
    report = await drill(
        agent,
        "go",
        stand_ins={"refund": lambda order: f"Pretended {order}"},
        answer=lambda question: question.arguments["order"] == "A1" and Approve({"order": "B2"}),
    )
    assert report, report
    assert "Pretended B2" in agent.llm.call_log[1][2].content
    assert paid == []


async def test_clocks_and_chance_pass_through_a_step_or_a_plain_stage():
    async def body(agent):
        return await agent.run(f"{await step('now', time.time)} {await step('dice', random.random)}")

    async def stamp(text: str) -> str:
        return f"{text} {time.time()}"

    report = await drill(Pipeline([flow_of(body), stamp, Agent("b", MockLLM())]), "go")
    assert report, report


async def test_a_clock_outside_a_step_is_caught_even_if_it_did_not_tick():
    report = await drill(flow_of(lambda agent: agent.run(f"Today is {date.today()}.")), "go")
    assert not report
    assert "test_drill.py" in str(report)
    assert "calls date.today() outside a step" in str(report)


async def test_chance_outside_a_step_is_caught():
    report = await drill(flow_of(lambda agent: agent.run(f"Ticket {uuid.uuid4()}")), "go")
    assert kinds(report) == {"diverged"}
    assert "model 'mock' in 'custom/a'" in str(report)

    async def body(agent):
        return f"{(await agent.run('go')).content} {random.random()}"

    assert kinds(await drill(flow_of(body), "go")) == {"result"}


@pytest.mark.parametrize("place", ["pattern", "stage"])
async def test_an_effect_outside_a_tool_is_caught(place):
    outbox = []

    async def body(agent):
        outbox.append("mail")
        return await agent.run("go")

    flow = flow_of(body) if place == "pattern" else Pipeline([lambda text: outbox.append("mail") or text])
    report = await drill(flow, "go", effects=lambda: outbox)
    assert kinds(report) == {"effects"}
    assert "After a crash before recording" in str(report)
    assert '"mail" happened again' in str(report)


async def test_io_outside_a_tool_is_caught_the_first_time(tmp_path):
    def note(text: str) -> str:
        with open(tmp_path / "log", "a") as file:
            file.write("x")
        return text

    report = await drill(Pipeline([note]), "go")
    assert (kinds(report), (tmp_path / "log").read_text()) == ({"io"}, "x")
    assert "writes a file outside a tool" in str(report)
    assert await drill(Pipeline([note]), "go", watch=False)
    boss = Agent("boss", MockLLM([ToolCall("pipeline", {"task": "x"}), "done"]), tools=[Pipeline([note])])
    assert kinds(await drill(boss, "go")) == {"io"}


async def test_state_that_a_new_process_would_lack_is_caught():
    def build():
        kept = {}

        async def body(agent):
            await step("load", lambda: kept.update(name="Ann"))
            return await agent.run(f"Hello {kept.get('name')}")

        return flow_of(body)

    assert kinds(await drill(build, "go")) == {"diverged"}


async def test_it_would_catch_a_seam_that_forgot_intents(monkeypatch):
    monkeypatch.setattr(tape.Tape, "add_intent", lambda *_: None)
    report = await drill(billing([]), "go", real_tools=True)
    assert "tool 'refund' in 'billing' took effect 2 times, not 1" in str(report)


async def test_a_long_flow_is_sampled_and_the_report_says_so():
    report = await drill(Pipeline([Agent(f"a{n}", MockLLM()) for n in range(9)]), "go", max_crashes=5)
    assert (
        str(report)
        == "'pipeline' passed the drill. Model calls: 9. Tool calls: 0. Crashes: 5 of 20 possible."
    )


async def test_an_interrupted_tool_is_not_mistaken_for_what_a_later_equal_call_repeats():
    async def ping() -> str:
        return "pong"

    agent = Agent("a", MockLLM([ToolCall("ping"), ToolCall("ping"), "done"]), tools=[ping])
    report = await drill(agent, "go", real_tools=True)
    assert report, report
