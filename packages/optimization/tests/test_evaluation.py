import asyncio
import json
import tracemalloc

import pytest

from stretto_context import ContextLedger, LocalMemoryStore, MemoryContext
from stretto_optimization import (
    Ceilings,
    Evaluation,
    Store,
    StoreError,
    contains,
    evaluate,
    exact_match,
    report,
)
from stretto_patterns import Agent, BoundedExecution, Pipeline, Voting, tool
from stretto_protocols import (
    ConfigError,
    MemoryJournal,
    MockLLM,
    ProviderUnavailableError,
    ToolCall,
    register_secret,
)
from stretto_trace import Journal

CASES = [(f"q{n}", "yes") for n in range(10)]


async def test_each_case_is_a_journaled_run_and_the_target_is_untouched(tmp_path):
    agent, journal = Agent("a", MockLLM(["yes"])), Journal(tmp_path / "runs.db")
    evaluation = await evaluate(agent, CASES, exact_match(), journal=journal)
    for result in evaluation.results():
        run = journal.get(result.run_id)
        assert (run.input, run.output, run.labels["stretto.case"]) == (result.input, "yes", result.key)
    await agent.run("outside")
    assert len(journal.runs()) == evaluation.passed == 10


async def test_an_outage_is_no_score_and_is_tried_again(store):
    llm = MockLLM(["yes", ProviderUnavailableError("down")])
    first = await evaluate(Agent("a", llm), CASES, exact_match(), store=store, id="e")
    assert (first.passed, first.failed, first.errors, first.score) == (5, 0, 5, 1.0)
    assert "5 of 10" in first.shortfall(0.9)
    llm.responses = ["yes"]
    again = await evaluate(Agent("a", llm), CASES, exact_match(), store=store, id="e")
    assert (again.passed, again.errors, llm.call_count) == (10, 0, 15)


async def test_with_nothing_scored_every_figure_is_unknown():
    evaluation = await evaluate(Agent("a", MockLLM([RuntimeError("bug")])), CASES, exact_match())
    assert (evaluation.score, evaluation.pass_rate, evaluation.cost) == (None, None, None)
    with pytest.raises(AssertionError, match="RuntimeError: bug"):
        evaluation.require(0)


async def test_a_cut_answer_fails_and_a_slow_one_is_an_error():
    cut = await evaluate(Agent("a", MockLLM(["yes " * 9]), max_tokens=1), CASES[:1], contains())
    slow = await evaluate(Agent("a", MockLLM(delay=30)), CASES[:1], contains(), timeout=0.01)
    assert (cut.failed, slow.errors) == (1, 1)


@pytest.mark.parametrize("changed", ["definition", "dataset", "evaluators"])
async def test_an_evaluation_is_sealed_to_its_pins(store, changed):
    parts = {"definition": Agent("a", MockLLM()), "dataset": CASES, "evaluators": exact_match()}
    others = {"definition": Agent("a", MockLLM(), "New."), "dataset": CASES[1:], "evaluators": contains()}
    await evaluate(*parts.values(), store=store, id="e")
    with pytest.raises(ConfigError, match=f"its {changed} changed"):
        await evaluate(*{**parts, changed: others[changed]}.values(), store=store, id="e")


async def test_a_new_store_does_not_get_an_old_journals_answers(tmp_path):
    journal = Journal(tmp_path / "runs.db")
    for answer, passed in (("yes", 1), ("no", 0)):
        evaluation = await evaluate(
            Agent("a", MockLLM([answer])), CASES[:1], exact_match(), journal=journal, id="e"
        )
        assert evaluation.passed == passed


@pytest.mark.parametrize("how", ["cancel", "request"])
async def test_a_stopped_evaluation_keeps_its_results_and_resumes(store, tmp_path, how):
    llm = MockLLM(["yes"])
    options = {"store": store, "id": "e", "concurrency": 1, "journal": Journal(tmp_path / "runs.db")}

    def stop(label, done, total):
        if done == 4:
            task.cancel() if how == "cancel" else store.request_stop("e")

    task = asyncio.ensure_future(evaluate(Agent("a", llm), CASES, exact_match(), on_progress=stop, **options))
    await asyncio.wait([task])
    stored = Evaluation.load(store, "e")
    assert stored.status == {"cancel": "interrupted", "request": "stopped"}[how]
    assert 4 <= stored.passed <= 5
    assert (await evaluate(Agent("a", llm), CASES, exact_match(), **options)).passed == 10 == llm.call_count


async def test_repeats_are_never_served_from_a_cache(store):
    llm = MockLLM(["yes", "no"], price=(1, 1))
    options = {"store": store, "repeats": 2, "reuse": True, "concurrency": 1}
    first = await evaluate(Agent("a", llm), CASES, exact_match(), **options)
    assert (llm.call_count, first.score, first.reused_calls) == (20, 0.5, 0)
    second = await evaluate(Agent("a", llm), CASES, exact_match(), **options)
    assert (llm.call_count, second.score, second.reused_calls, second.spent.cost) == (20, 0.5, 20, 0)
    assert second.cost == pytest.approx(first.cost)
    await evaluate(Agent("a", llm), CASES, exact_match(), store=store)
    await evaluate(Agent("a", other := MockLLM()), CASES, exact_match(), **options)
    assert (llm.call_count, other.call_count) == (30, 20)


async def test_reused_samples_stay_distinct_and_keep_their_latency(store):
    llm = MockLLM(["yes", "no", "yes"], delay=0.02)
    flow = Voting([Agent(name, llm) for name in "abc"])
    for _ in range(2):
        (result,) = (await evaluate(flow, CASES[:1], exact_match(), store=store, reuse=True)).results()
    assert (llm.call_count, result.reused_calls) == (3, 3)
    assert sorted(step.output for step in result.steps) == ["no", "yes", "yes"]
    assert result.seconds >= 0.02


@pytest.mark.parametrize("shape", ["agent", "nested", "function"])
@pytest.mark.parametrize("idempotent", [False, True])
async def test_tools_run_only_when_allowed(shape, idempotent):
    paid = []

    def refund(usd: int) -> str:
        paid.append(usd)
        return "yes"

    def script(call):
        return MockLLM([lambda asked: asked.messages[-1].content if len(asked.messages) > 1 else call])

    target = clerk = Agent(
        "clerk", script(ToolCall("refund", {"usd": 5})), tools=[tool(refund, idempotent=idempotent)]
    )
    if shape == "nested":
        delegate = clerk.as_tool()
        (argument,) = delegate.spec.schema["properties"]
        target = Pipeline([Agent("boss", script(ToolCall("clerk", {argument: "go"})), tools=[delegate])])
    elif shape == "function":
        target = lambda text: clerk.run_sync(text)  # noqa: E731
    blocked = await evaluate(target, CASES[:1], contains())
    assert (blocked.skipped, blocked.score) == (1, None)
    assert "--allow-tool refund" in next(blocked.results()).reason
    stubbed = await evaluate(
        target, CASES[:1], contains("5 back"), tool_results={"refund": lambda usd: f"{usd} back"}
    )
    assert (stubbed.passed, paid) == (1, [])
    allowed = await evaluate(target, CASES[:1], contains(), allow_tools=["refund"])
    assert (allowed.passed, paid) == (1, [5])


@pytest.mark.parametrize(("name", "limit"), [("runs", 4), ("tokens", 150), ("cost", 0.00015)])
async def test_ceilings_hold_under_concurrency_and_across_resumes(store, name, limit):
    llm = MockLLM(["yes " * 30], delay=0.001, price=(1, 1))
    for _ in range(2):
        evaluation = await evaluate(
            Agent("a", llm), CASES, contains(), store=store, id="e", ceilings=Ceilings(**{name: limit})
        )
        assert (evaluation.status, evaluation.passed, evaluation.errors) == ("stopped", 4, 0)
        assert f"{name}={limit:g}" in evaluation.stopped_because
        assert getattr(evaluation.spent, name) <= limit * (1 + 1e-9)
    assert (await evaluate(Agent("a", llm), CASES, contains(), store=store, id="e")).passed == 10


async def test_time_is_a_ceiling_and_dollars_need_a_price():
    late = await evaluate(Agent("a", MockLLM(delay=30)), CASES, contains(), ceilings=Ceilings(seconds=0.02))
    assert (late.status, late.total) == ("stopped", 0)
    unpriced = Agent("a", lambda messages: "yes")
    assert (await evaluate(unpriced, CASES, contains())).cost is None
    with pytest.raises(ConfigError, match="needs a price"):
        await evaluate(unpriced, CASES, contains(), ceilings=Ceilings(cost=1))


async def test_reports_are_redacted_and_keep_text_as_text():
    register_secret("sk-planted-12345")
    answer = "<script>alert(1)</script> ![x](http://example.com) | sk-planted-12345"
    evaluation = await evaluate(
        Agent("a", MockLLM([answer])), [("private question", "private answer")], exact_match()
    )
    for format in ("json", "md", "html"):
        assert "private" not in report(evaluation, format)
        assert "alert" not in report(evaluation, format)
        full = report(evaluation, format, redact=False)
        assert "private question" in full
        assert "sk-planted" not in full
    assert "<script" not in report(evaluation, "html", redact=False)
    assert "<svg" in report(evaluation, "html")
    assert r"\<script\>" in report(evaluation, "md", redact=False)
    assert (
        json.loads(report(evaluation, "json", redact=str.upper))["results"][0]["input"] == "PRIVATE QUESTION"
    )


async def test_the_store_is_private_versioned_and_erasable(tmp_path):
    with Store(tmp_path / "new" / "e.db") as store:
        evaluation = await evaluate(str.upper, [("a", "A")], exact_match(), store=store, id="e")
        assert store.path.stat().st_mode & 0o777 == 0o600
        assert Evaluation.from_dict(json.loads(json.dumps(evaluation.to_dict()))) == evaluation
        store.delete("e")
        assert (list(evaluation.results()), store.list("evaluation")) == ([], [])
    with pytest.raises(StoreError, match="version 2"):
        Evaluation.from_dict({**evaluation.to_dict(), "version": 2})
    Journal(tmp_path / "runs.db").close()
    with pytest.raises(StoreError, match="not a store"):
        Store(tmp_path / "runs.db")


@pytest.mark.slow
async def test_ten_thousand_long_answers_are_not_held_in_memory():
    llm = MockLLM(["yes " * 2500])
    tracemalloc.start()
    evaluation = await evaluate(
        Agent("a", llm),
        [(f"q{n}", "yes") for n in range(10_000)],
        contains(),
        on_progress=lambda *_: llm.call_log.clear(),
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert evaluation.passed == 10_000
    assert peak < 20 * 2**20  # the answers alone are 100 MB


async def test_a_stand_in_for_an_outage_is_not_scored_and_is_tried_again(store):
    llm = MockLLM([ProviderUnavailableError("down")])
    given = BoundedExecution(Agent("a", llm)), [("q", "yes")], exact_match()
    options = {"store": store, "journal": MemoryJournal(), "id": "e"}
    for _ in range(2):
        result = await evaluate(*given, **options)
        assert (result.failed, result.errors, result.score) == (0, 1, None)
    llm.responses = ["yes"]
    assert (await evaluate(*given, **options)).passed == 1


async def test_cases_leave_nothing_in_long_term_memory(tmp_path):
    def answer(request):
        return "again" if any("Answered" in each.content for each in request.messages) else "yes"

    llm, memories = MockLLM([answer]), LocalMemoryStore(tmp_path / "memory.db")
    ledger = ContextLedger(memory=MemoryContext(memories, remember=True, user="u"))
    given = Agent("a", llm).set_context(ledger), [("Is the parcel late?", "yes")], exact_match()
    assert (await evaluate(*given, repeats=2, concurrency=1)).passed == 2
    assert (await evaluate(*given, repeats=2, concurrency=1, allow_tools=["remember"])).passed == 1


async def test_an_answer_is_no_link_or_strikeout_in_markdown():
    result = await evaluate(lambda _: "see www.example.com ~~now~~", [("q", "a")], exact_match())
    assert r"see www\.example.com \~\~now\~\~" in report(result, redact=False)


async def test_a_read_only_tool_runs_unasked_but_not_what_it_calls_or_one_that_needs_approval():
    sent = []

    @tool(idempotent=True)
    async def notify() -> str:
        sent.append("mail")
        return "sent"

    async def look_up(also_notify: bool = False) -> str:
        return await notify() if also_notify else "shipped"

    async def outcome(made, **arguments):
        llm = MockLLM([ToolCall("look_up", arguments), lambda request: request.messages[-1].content])
        result = await evaluate(Agent("a", llm, tools=[made]), [("Where?", "shipped")], exact_match())
        return result.passed, result.skipped

    reader = tool(look_up, read_only=True)
    assert reader.idempotent
    assert await outcome(reader) == await outcome(tool(reader, timeout=5)) == (1, 0)
    assert await outcome(tool(reader, idempotent=False)) == (0, 1)
    assert await outcome(tool(reader, approval=True)) == (0, 1)
    assert await outcome(reader, also_notify=True) == (0, 1)
    assert not sent
    with pytest.raises(ConfigError, match="always idempotent"):
        tool(look_up, read_only=True, idempotent=False)
