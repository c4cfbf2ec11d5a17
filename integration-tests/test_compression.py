"""Compression, compaction and pruning inside runs: with guards, budgets, threads and resumes."""

import json
import re
import subprocess
import sys
from importlib.metadata import entry_points
from typing import TypedDict

import pytest
from pydantic import BaseModel

from stretto_compress import (
    AgentPruner,
    BudgetExceededError,
    Compactor,
    CompressedAgent,
    CompressMiddleware,
    InteractionPruner,
    MessageCompressor,
    TokenBudget,
)
from stretto_patterns import (
    END,
    START,
    Agent,
    Debate,
    Graph,
    MockLLM,
    Pipeline,
    Role,
    RunPaused,
    ToolCall,
    ask,
    tool,
)
from stretto_protocols import Capability, GuardrailResult, Message, ModelRequest, ProviderUnavailableError
from stretto_trace import Journal

FACT = "The walrus sleeps in bay 9."
REPORT = " ".join(FACT if n == 25 else f"Crate {n} holds {n * 3} green apples." for n in range(40))


def fetch(request):
    """A model's call of the tool, for the last shortened text that it was sent."""
    names = re.findall(r"fetch_original\((\w+)\)", " ".join(m.content for m in request.messages))
    assert "fetch_original" in [spec.name for spec in request.tools]
    return ToolCall("fetch_original", {"id": names[-1]})


def repeat(request):
    return request.messages[-1].content


def say(name, *responses, **options):
    return Agent(name, MockLLM(responses), **options)


def heard(agent, call=0):
    return agent.llm.call_log[call][-1].content


async def report(topic: str) -> str:
    return REPORT


async def test_a_hand_off_is_guided_by_the_task_and_can_be_fetched():
    reader = say("reader", fetch, repeat)
    flow = Pipeline([say("writer", REPORT), reader]).set_compressor(MessageCompressor(0.2))
    result = await flow.run("Where is the walrus?")
    assert FACT in heard(reader)
    assert len(heard(reader)) < 0.3 * len(REPORT)
    assert result.output == result.messages[0].content == REPORT


async def test_a_tool_result_is_guided_by_its_arguments_and_the_tools_never_change():
    offered = []

    def first(request):
        offered.append(request.tools)
        return ToolCall("report", {"topic": "walrus"})

    agent = say("a", first, fetch, repeat, tools=[report]).set_compressor(MessageCompressor(0.2))
    assert (await agent.run("Go.")).content == REPORT
    assert FACT in heard(agent, 1) != REPORT
    assert offered == [agent.llm.last_request.tools]


@pytest.mark.parametrize("wrap", [lambda rows: rows, lambda rows: {"rows": rows}])
async def test_a_json_result_stays_json_with_its_note(wrap):
    data = wrap([{"id": n, "name": "walrus" if n == 7 else "apple"} for n in range(300)])

    async def rows():
        return data

    agent = say("a", ToolCall("rows"), fetch, repeat, tools=[rows]).set_compressor(MessageCompressor(0.1))
    assert json.loads((await agent.run("Find the walrus.")).content) == data
    assert type(json.loads(heard(agent, 1))) is type(data)
    assert '{"id":7,"name":"walrus"}' in heard(agent, 1)


async def test_a_long_original_comes_in_pages():
    text = "\n".join(f"Line {n} is about apples." for n in range(5000))

    def read_on(request):
        pages = [m.content for m in request.messages if m.role is Role.TOOL]
        if pages and "offset=" not in pages[-1]:
            return "".join(re.sub(r"\n\[\d+ more .*\]$", "", page) for page in pages)
        offset = int(re.search(r"offset=(\d+)", pages[-1])[1]) if pages else 0
        return ToolCall("fetch_original", {**fetch(request).arguments, "offset": offset})

    flow = Pipeline([say("writer", text), say("reader", read_on)]).set_compressor(MessageCompressor(0.1))
    assert (await flow.run("go")).output == text


async def test_one_run_cannot_fetch_the_text_of_another():
    reader = say("reader", "ok")
    await Pipeline([say("writer", REPORT), reader]).set_compressor(MessageCompressor()).run("go")
    answer = await say("other", fetch, repeat).run(heard(reader))
    assert answer.content.startswith("No shortened text")


async def test_fetching_does_not_go_round_the_readers_input_guard():
    class Hide:
        stages = ("input",)

        def check(self, content):
            return GuardrailResult(True, sanitized_content=content.replace("walrus", "[animal]"))

    flow = Pipeline([say("writer", REPORT), say("reader", fetch, repeat, guardrails=[Hide()])])
    assert (await flow.set_compressor(MessageCompressor()).run("go")).output == REPORT.replace(
        "walrus", "[animal]"
    )


async def test_typed_outputs_and_function_stages_are_whole():
    class Long(BaseModel):
        text: str

    typed, compressor = say("typed", {"text": REPORT * 5}, output_type=Long), MessageCompressor(0.1)
    boss = say("boss", ToolCall("typed", {"task": "go"}), repeat, tools=[typed]).set_compressor(compressor)
    assert json.loads((await boss.run("go")).content) == {"text": REPORT * 5}
    for flow in (Pipeline([typed, say("next", repeat)]), Pipeline([say("writer", REPORT), str.strip])):
        assert REPORT in (await flow.set_compressor(compressor).run("go")).output


async def test_no_tool_is_offered_if_it_is_unwanted_or_cannot_be_called():
    for fetchable, capabilities in ((False, frozenset(Capability)), (True, frozenset())):
        reader = say("reader", "ok")
        reader.llm.capabilities = capabilities
        compressor = MessageCompressor(fetchable=fetchable)
        await Pipeline([say("writer", REPORT), reader]).set_compressor(compressor).run("go")
        assert "…" in heard(reader)
        assert not reader.llm.last_request.tools


async def test_middleware_compresses_hand_offs_and_leaves_the_agent_as_it_was():
    writer, reader = say("writer", REPORT), say("reader", fetch, repeat)
    wrapped = CompressMiddleware(target_ratio=0.3).wrap(writer)
    assert isinstance(wrapped, CompressedAgent)
    assert (await wrapped.run("go")).content == (await Pipeline([wrapped, reader]).run("go")).output == REPORT
    assert len(heard(reader)) < 0.4 * len(REPORT)
    assert (await Pipeline([writer, say("echo", repeat)]).run("go")).output == REPORT


async def test_middleware_shares_its_budget_and_keeps_an_agents_own():
    budget = TokenBudget(10_000)
    result = await Pipeline(
        CompressMiddleware(budget=budget).wrap_all([say("a", REPORT), say("b", "ok")])
    ).run("go")
    assert budget.total_used == result.usage.total_tokens
    with pytest.raises(BudgetExceededError):
        await CompressMiddleware(budget=budget).wrap(say("a", REPORT).set_budget(TokenBudget(20))).run("go")


async def test_a_graph_hands_on_a_fetchable_text_across_a_pause(tmp_path):
    class State(TypedDict, total=False):
        topic: str
        draft: str
        notes: str

    @tool(approval=True)
    async def begin() -> str:
        return "begun"

    def build(*script):
        graph = Graph(State).add_node(say("writer", REPORT), input="topic", output="draft")
        graph.add_node(say("reader", *script, tools=[begin]), input="draft", output="notes")
        graph.add_edge(START, "writer").add_edge("writer", "reader").add_edge("reader", END)
        return graph.set_compressor(MessageCompressor(0.2)).set_journal(Journal(tmp_path / "runs.db"))

    with pytest.raises(RunPaused) as pause:
        await build(ToolCall("begin")).invoke({"topic": "walrus"}, run_id="r")
    result = await build(fetch, repeat).resume("r", {pause.value.pending[0].id: True})
    assert result["draft"] == result["notes"] == REPORT


async def test_a_later_turn_of_a_thread_can_fetch(tmp_path):
    def agent(*script):
        made = say("a", *script, tools=[report]).set_compressor(MessageCompressor(0.2))
        return made.set_journal(Journal(tmp_path / "runs.db"))

    await agent(ToolCall("report", {"topic": "x"}), "ok").run("Read it.", thread="t")
    assert (await agent(fetch, repeat).run("All of it?", thread="t")).content == REPORT


def paused_flow(path, hidden, *script):
    """With `hidden`, the text is shortened inside a stage that a resume does not run again."""

    @tool(approval=True)
    async def begin() -> str:
        return "begun"

    async def stage(task: str) -> str:
        return (await Pipeline([say("writer", REPORT), say("echo", repeat)]).run(task)).output

    reader = say("reader", *script, tools=[begin])
    if hidden:

        async def read(text: str) -> str:
            return (await reader.run(text)).content

    flow = Pipeline([stage, read] if hidden else [say("writer", REPORT), reader])
    return flow.set_compressor(MessageCompressor(0.2)).set_journal(Journal(path))


async def test_the_original_can_be_fetched_after_a_resume_in_a_new_process(tmp_path):
    path = str(tmp_path / "runs.db")
    for hidden in (False, True):
        with pytest.raises(RunPaused) as pause:
            await paused_flow(path, hidden, ToolCall("begin")).run("Where is the walrus?", run_id=str(hidden))
        (tmp_path / str(hidden)).write_text(pause.value.pending[0].id)
    code = f"""
import pathlib, runpy
here = runpy.run_path({__file__!r})
for hidden in (False, True):
    flow = here["paused_flow"]({path!r}, hidden, here["fetch"], here["repeat"])
    print(flow.resume_sync(str(hidden), {{pathlib.Path(str(hidden)).read_text(): True}}).output)
"""
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).splitlines()
        == [REPORT] * 2
    )


async def test_a_compacted_run_resumes_the_same_from_any_model_call(tmp_path):
    class Crash(BaseException):
        pass

    async def attempt(name, crash_at=None):
        calls = []

        def counted(answer):
            def respond(request):
                nonlocal crash_at
                if len(calls) == crash_at:
                    crash_at = None
                    raise Crash
                calls.append([message.content for message in request.messages])
                return answer(request)

            return MockLLM([respond])

        def work(request):
            last = request.messages[-1]
            n = int(last.parts[0].call_id) + 1 if last.role is Role.TOOL else 0
            return ToolCall("report", {"topic": str(n)}, str(n)) if n < 9 else "done"

        def summarise(request):
            return ProviderUnavailableError("down") if len(calls) < 6 else f"notes {len(calls)}"

        for _ in range(2):
            llm = Compactor(counted(work), 2000, summarizer=counted(summarise))
            try:
                answer = await Agent("a", llm, tools=[report]).set_journal(journal).run("go", run_id=name)
            except Crash:
                continue
            break
        return answer.content, calls

    journal = Journal(tmp_path / "runs.db")
    expected = await attempt("whole")
    assert any("notes" in text for text in expected[1][-1])
    for at in range(len(expected[1])):
        output, calls = await attempt(str(at), at)
        assert output == "done"
        # A failed summary that nothing has followed yet is tried again; nothing else is.
        assert calls == expected[1] or (at <= 5 and calls[-1][-1] == expected[1][-1][-1])


async def test_a_threads_summary_outlives_its_process(tmp_path):
    llm, writer = MockLLM(["ok"]), MockLLM([f"notes {n}" for n in range(30)])
    journal = Journal(tmp_path / "runs.db")
    for turn in range(24):
        await (
            Agent("a", Compactor(llm, 3000, summarizer=writer))
            .set_journal(journal)
            .run(f"{turn} {REPORT}", thread="t")
        )
    assert 1 < writer.call_count <= 6
    assert f"notes {writer.call_count - 2}" in heard(Agent("w", writer), -1)


async def test_a_pruned_debate_resumes_with_the_same_decisions(tmp_path):
    async def judge(text: str) -> str:
        return str(await ask("Who won?"))

    def debate(*pruners):
        debaters = [
            say("a", "Tea is calm.", "Tea."),
            say("echo", "Tea is calm."),
            say("b", "Coffee is quick.", "Tea."),
        ]
        return (
            Debate(debaters, judge, rounds=5).set_pruner(*pruners).set_journal(Journal(tmp_path / "runs.db"))
        )

    with pytest.raises(RunPaused) as pause:
        await debate(InteractionPruner(), AgentPruner()).run("Which drink?", run_id="r")
    result = await debate(InteractionPruner(min_rounds=9)).resume("r", {pause.value.pending[0].id: "a"})
    assert (result.metadata["rounds"], result.metadata["pruned_agents"], result.usage.calls) == (
        2,
        ["echo"],
        5,
    )


def test_blueprints_can_find_the_components():
    found = entry_points(group="stretto.components")
    assert (found["message_compressor"].load(), found["compactor"].load()) == (MessageCompressor, Compactor)


@pytest.mark.live
async def test_a_real_model_takes_a_compacted_conversation(live_url, live_model_name):
    from stretto_providers import model

    llm = model(f"openai:{live_model_name}", base_url=f"{live_url}/v1", api_key="none", max_tokens=24)
    history = [Message("assistant" if n % 2 else "user", REPORT[:400]) for n in range(12)]

    reply = await Compactor(llm, 600).generate(ModelRequest([*history, Message.user("Say hello.")]))
    assert reply.message.content
    assert reply.usage.input_tokens <= 600
