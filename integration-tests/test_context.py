"""The ledger inside real runs."""

import asyncio

import pytest

from stretto_context import (
    ContextCompressor,
    ContextLedger,
    ContextRedactor,
    SessionMemory,
    TrustAwareRetriever,
    ledger_from_settings,
)
from stretto_patterns import Agent, BoundedExecution, FanOutFanIn, Pipeline, tool
from stretto_protocols import ConfigError, MockLLM, RunPaused, ToolCall
from stretto_trace import Journal, drill


def everything(request):
    return " | ".join(message.content for message in request.messages)


def echo(name, **options):
    return Agent(name, MockLLM([everything], **options))


def say(name, text):
    return Agent(name, MockLLM([text]))


def calling(name, tools, *calls):
    """An agent that makes these calls in turn and then answers, whichever process it is in."""

    def respond(request):
        done = sum(message.role == "tool" for message in request.messages)
        return ToolCall(calls[done], {}) if done < len(calls) else f"{name} done"

    return Agent(name, MockLLM([respond]), tools=tools)


async def test_100_concurrent_runs_see_the_shared_items_and_their_own():
    ledger = ContextLedger(max_runs=10)
    ledger.add("Be brief.", "app", "verified")
    flow = Pipeline([Agent("first", MockLLM(delay=0.001)), say("second", "ok"), echo("last", delay=0.001)])
    flow.set_context(ledger)
    results = await asyncio.gather(*(flow.run(f"<{number}>") for number in range(100)))
    expected = [f"[app, verified] Be brief. | [first, inferred] [mock] <{n}> | ok" for n in range(100)]
    assert [result.output for result in results] == expected
    again = await flow.run("<0>")
    assert again.output == expected[0]
    assert [item.source for item in ledger.query(run_id=again.run_id)] == ["first", "second", "last"]
    assert len(ledger) == 1 + 10 * 3
    assert len(ledger.to_messages()) == 1


async def test_parallel_branches_do_not_see_each_other_until_they_join():
    voters = [echo("a"), echo("b"), echo("c")]
    flow = Pipeline([FanOutFanIn(voters, say("merge", "merged")), echo("last")]).set_context(ContextLedger())
    result = await flow.run("go")
    assert [everything(voter.llm.last_request) for voter in voters] == ["go"] * 3
    assert all(f"[{name}, inferred] go" in result.output for name in "abc")


async def test_restricted_expired_and_redacted_items_never_reach_a_model():
    ledger = ContextLedger(redactor=ContextRedactor())

    def look_up():
        ledger.add("pin 1111", "crm", "verified", "restricted")
        ledger.add("pin 2222", "crm", ttl_seconds=0)
        ledger.add("pin 3333", "crm", sensitivity="confidential")
        ledger.add("a page", "web", "external")

    result = await Pipeline([calling("a", [look_up], "look_up"), echo("b")]).set_context(ledger).run("go")
    assert "pin" not in result.output
    assert "<untrusted>\na page\n</untrusted>" in result.output


@pytest.mark.parametrize("backend", ["json", "sqlite"])
async def test_a_thread_keeps_its_items_across_a_restart(backend):
    def start():
        ledger = ledger_from_settings(memory={"session_backend": backend})
        return ledger, Pipeline([Agent("note", MockLLM()), say("b", "ok"), echo("c")]).set_context(ledger)

    await start()[1].run("I am Ana", thread="../t", user="ana")
    ledger, flow = start()
    assert "I am Ana" not in (await flow.run("Who am I?", thread="other")).output
    assert "I am Ana" in (await flow.run("Who am I?", thread="../t", user="ana")).output
    assert ledger.forget(user="ana") == 6
    assert start()[0].query(thread="../t") == []
    assert len(start()[0].query(thread="other")) == 3


@pytest.mark.parametrize("backend", ["json", "sqlite"])
async def test_a_stored_thread_does_not_grow_past_max_items(backend):
    ledger = ContextLedger(sessions=lambda thread: SessionMemory(thread, backend), max_items=2)
    for number in range(6):
        await say("a", str(number)).set_context(ledger).run("go", thread="t")
    assert [item.content for item in SessionMemory("t", backend).load()] == ["3", "4", "5"]
    ledger.forget(thread="t")
    assert SessionMemory("t", backend).load() == []


async def test_what_another_process_forgot_is_not_shown():
    here, there = (ContextLedger(sessions=SessionMemory) for _ in range(2))
    here.add("Ana has pneumonia", "crm", thread="t")
    assert there.forget(thread="t") == 1
    assert (await echo("a").set_context(here).run("go", thread="t")).content == "go"


async def test_a_run_can_forget_its_users_other_threads():
    ledger = ContextLedger(sessions=SessionMemory)
    for user in ("ana", "bo"):
        await say("a", "noted").set_context(ledger).run("go", thread=user, user=user)
    await calling("b", [tool(lambda: ledger.forget(user="ana"), name="f")], "f").run("go", user="ana")
    assert [item.user for item in ledger] == ["bo"]
    assert SessionMemory("ana").load() == []


async def test_an_item_for_another_thread_is_not_shown_on_this_one():
    ledger = ContextLedger()

    def note(task: str) -> str:
        return ledger.add("Bo's address", "crm", thread="bo").content

    with pytest.raises(ConfigError, match="another thread"):
        await Pipeline([note, echo("a")]).set_context(ledger).run("go", thread="ana")
    assert ledger.items == []


async def test_a_threads_prefix_stays_the_same_and_its_history_holds_no_context():
    ledger, llm = ContextLedger(), MockLLM(["one", "two", "three"])
    ledger.add("Be brief.", "app", "verified")
    agent = Agent("a", llm, "Help.").set_context(ledger)
    for turn in range(3):
        ledger.add(f"hint {turn}", "app", thread="t")
        await agent.run(f"q{turn}", thread="t")
    hints = [f"[app, inferred] hint {turn}" for turn in range(3)]
    sent = [message.content for message in llm.call_log[-1]]
    assert sent == ["Help.", "[app, verified] Be brief.", "q0", "one", "q1", "two", *hints, "q2"]


async def test_context_never_parts_a_tool_call_from_its_result():
    ledger, agent = ContextLedger(), calling("a", [tool(lambda: "x", name="f")], "f")
    await agent.run("go")
    ledger.add("hint", "app", thread="t")
    await agent.set_context(ledger).run(agent.llm.call_log[-1], thread="t")
    assert [message.role for message in agent.llm.call_log[-1]] == ["user", "user", "assistant", "tool"]


async def test_a_retriever_picks_what_fits_by_the_task():
    ledger = ContextLedger(max_tokens=12, retriever=TrustAwareRetriever())
    for text in ("Refunds take five days", "The office is in Porto", "Parking is free here"):
        ledger.add(text, "faq")
    assert (await echo("a").set_context(ledger).run("refund?")).content.startswith("[faq, inferred] Refunds")


async def test_a_retry_adds_nothing_twice():
    ledger = ContextLedger()
    shaky = Agent("b", MockLLM([RuntimeError("down"), everything]))
    flow = BoundedExecution(Pipeline([say("a", "one"), say("x", "two"), shaky]), max_retries=2)
    result = await flow.set_context(ledger).run("go")
    assert result.output == "[a, inferred] one | two"
    assert [item.source for item in ledger] == ["a", "x", "b"]


def workflow(journal, rule="Be brief."):
    """A new process's objects. Items are added by an agent, a sync tool, and an agent inside a tool."""
    ledger, private = ContextLedger(), ContextLedger()
    ledger.add(rule, "app", "verified")

    def look_up():
        ledger.add("Order 17 shipped", "crm", "verified")

    @tool(approval=True)
    async def refund():
        return "paid"

    tools = [
        look_up,
        refund,
        say("helper", "helped").as_tool(),
        say("loner", "hush").set_context(private).as_tool(),
    ]
    calls = [ToolCall("look_up", {}), *[ToolCall(name, {"task": "t"}) for name in ("helper", "loner")]]
    calls.append(ToolCall("refund", {}))

    def respond(request):
        done = sum(message.role == "tool" for message in request.messages)
        return calls[done] if done < len(calls) else "refunded"

    stages = [say("triage", "billing"), Agent("billing", MockLLM([respond]), tools=tools), echo("last")]
    return Pipeline(stages).set_context(ledger).set_journal(journal)


EXPECTED = (
    "[app, verified] Be brief. | [triage, inferred] billing | [crm, verified] Order 17 shipped | "
    "[helper, inferred] helped | refunded"
)


@pytest.mark.parametrize("journaled", [True, False])
async def test_a_paused_run_resumes_with_every_item(tmp_path, journaled):
    flow = workflow(Journal(tmp_path / "runs.db") if journaled else None)
    with pytest.raises(RunPaused) as pause:
        await flow.run("go", run_id="r")
    flow = workflow(Journal(tmp_path / "runs.db")) if journaled else flow
    assert (await flow.resume("r", {pause.value.pending[0].id: True})).output == EXPECTED


async def test_a_resume_replays_what_was_shown_although_the_ledger_changed(tmp_path):
    journal = Journal(tmp_path / "runs.db")
    with pytest.raises(RunPaused) as pause:
        await workflow(journal, "An old rule.").run("go", run_id="r")
    flow = workflow(journal)
    assert (await flow.resume("r", {pause.value.pending[0].id: True})).output == EXPECTED
    assert [stage.llm.call_count for stage in flow.members()] == [0, 1, 1]


async def test_a_crash_at_any_write_resumes_to_the_same_result():
    ledger = ContextLedger(compressor=ContextCompressor("sawtooth", 40))
    ledger.add("Be brief.", "app", "verified")
    flow = Pipeline([echo("a"), FanOutFanIn([echo("b"), echo("c")], say("d", "ok")), echo("e")])
    report = await drill(flow.set_context(ledger), "go")
    assert not report.problems, report


async def test_a_fork_shows_later_agents_the_edited_answer(tmp_path):
    journal, ledger = Journal(tmp_path / "runs.db"), ContextLedger()

    @tool(idempotent=True)
    def look_up():
        ledger.add("shipped", "crm")

    flow = Pipeline([say("a", "one"), calling("b", [look_up], "look_up"), say("c", "ok"), echo("d")])
    await flow.set_context(ledger).set_journal(journal).run("go", run_id="r", thread="t")
    steps = journal.steps("r")
    first = next(step for step in steps if step.kind == "model")
    fork = await flow.fork("r", first.seq, result="uno")
    assert fork.output == "[a, inferred] uno | [crm, inferred] shipped | [b, inferred] b done | ok"
    last = await flow.fork("r", steps[-1].seq)
    assert last.output == "[a, inferred] one | [crm, inferred] shipped | [b, inferred] b done | ok"
    assert {item.run_id for item in ledger.query(thread="t")} == {"r"}


async def test_the_journal_grows_in_step_with_the_run(tmp_path):
    journal = Journal(tmp_path / "runs.db")

    async def size(count):
        stages = [say(f"a{number:03}", f"{number:03} " + "word " * 20) for number in range(count)]
        result = await Pipeline(stages).set_context(ContextLedger()).set_journal(journal).run("go")
        assert len(stages[-1].llm.call_log[0]) == count - 1
        _, entries = await journal.read(result.run_id)
        return sum(len(entry.value or "") + len(entry.input or "") for entry in entries)

    assert await size(120) <= 2.2 * await size(60)
