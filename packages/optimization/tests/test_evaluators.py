import pytest

from stretto_optimization import (
    Verdict,
    contains,
    evaluate,
    evaluator,
    exact_match,
    harness_compliance,
    json_schema,
    llm_judge,
    score_run,
    tool_usage,
)
from stretto_patterns import Agent, Pipeline
from stretto_protocols import ConfigError, MockLLM, ProviderUnavailableError, ToolCall
from stretto_trace import Journal


async def judged(check, answer, expected=None, **options):
    target = Agent("a", MockLLM([answer])) if isinstance(answer, str) else answer
    (result,) = (await evaluate(target, [("task", expected)], check, **options)).results()
    return result


@pytest.mark.parametrize(
    ("check", "answer", "expected", "status"),
    [
        (exact_match, " Paris\n", "Paris", "passed"),
        (exact_match(), "caf\xe9 noir", "cafe\u0301\xa0noir", "passed"),
        (exact_match(), "paris", "Paris", "failed"),
        (exact_match(ignore_case=True), "paris", "Paris", "passed"),
        (exact_match(), '```json\n{"b": 2, "a": 1}\n```', {"a": 1, "b": 2}, "passed"),
        (exact_match(), "true", 1, "failed"),
        (exact_match(), "0", 0, "passed"),
        (exact_match(), "anything", None, "skipped"),
        (contains(), "It is PARIS.", "Paris", "passed"),
        (contains(), "42, or 4.5, or 1,4", 4, "failed"),
        (contains(), "It is 4.", 4, "passed"),
        (contains(), "only a", ["a", "b"], "failed"),
        (json_schema({"required": ["a"]}), '{"a": 1}', None, "passed"),
        (json_schema({"required": ["a"]}), "{}", None, "failed"),
        (json_schema(), "not json", None, "failed"),
        (lambda a, b: a == b, "x", "x", "passed"),
        (lambda input, case: input == case.input == "task", "x", None, "passed"),
        (lambda output: 0.4, "x", None, "failed"),
        (lambda output: None, "x", None, "skipped"),
        (lambda output: 7, "x", None, "error"),
        (lambda output: float("nan"), "x", None, "error"),
        (lambda output: 1 / 0, "x", None, "error"),
        (lambda output: Verdict.of(False, "why"), "x", None, "failed"),
        ([contains("x"), exact_match()], "x", None, "passed"),
        ([contains("x"), lambda output: 1 / 0], "x", None, "error"),
    ],
)
async def test_verdicts(check, answer, expected, status):
    result = await judged(check, answer, expected)
    assert result.status == status
    assert (result.score is None) == (status in ("error", "skipped"))


@pytest.mark.parametrize(
    ("check", "problem"),
    [
        (tool_usage(["find", "pay"], ordered=True), ""),
        (tool_usage(["pay", "find"], ordered=True), "in the order pay, find"),
        (tool_usage(forbidden=["pay"]), "must not call 'pay'"),
        (tool_usage(max_calls=1), "over max_calls=1"),
        (harness_compliance(["clerk", "closer"], ["boss"], max_model_calls=4), ""),
        (harness_compliance(["boss"]), "must go through 'boss'"),
        (harness_compliance(max_model_calls=3), "used 4"),
    ],
)
async def test_steps_are_checked(check, problem):
    def find() -> str: ...

    def pay() -> str: ...

    clerk = Agent("clerk", MockLLM([ToolCall("find"), ToolCall("pay"), "done"]), tools=[find, pay])
    flow = Pipeline([clerk, Agent("closer", MockLLM())])
    result = await judged(check, flow, tool_results={"find": "order", "pay": "paid"})
    assert result.status == ("failed" if problem else "passed")
    assert problem in result.reason


@pytest.mark.parametrize(
    ("replies", "status", "score"),
    [
        ([{"reason": "fine", "score": 8}], "passed", 0.8),
        ([{"reason": "wrong", "score": 0}], "failed", 0.0),
        (["Looks great!", {"score": 10}], "passed", 1.0),
        (["PASS"], "error", None),
        ([{"score": 85}], "error", None),
        ([{"score": True}], "error", None),
        ([ProviderUnavailableError("down")], "error", None),
    ],
)
async def test_a_judges_malformed_verdict_is_an_error(replies, status, score):
    result = await judged(llm_judge(MockLLM(replies)), "answer")
    assert (result.status, result.score) == (status, score)


async def test_a_judges_calls_are_spent_but_are_not_the_workflows_cost():
    judge = llm_judge(MockLLM([{"score": 9}], price=(5, 5)))
    evaluation = await evaluate(Agent("a", MockLLM()), ["task"], judge)
    assert evaluation.cost == 0 < evaluation.spent.cost
    assert 0 < evaluation.spent.helper_tokens < evaluation.spent.tokens


def test_a_revision_follows_the_configuration_and_the_code():
    def at_least(size):
        return evaluator(lambda output: len(output) >= size)

    made = [
        exact_match(),
        exact_match(ignore_case=True),
        at_least(1),
        at_least(2),
        evaluator(lambda output: True),
    ]
    assert len({each.revision for each in made}) == 5
    assert at_least(1).revision == made[2].revision
    with pytest.raises(ConfigError, match="invalid schema"):
        json_schema({"type": "text"})


async def test_a_finished_run_is_scored_without_running(tmp_path):
    llm, journal = MockLLM(["Paris"]), Journal(tmp_path / "runs.db")
    await Agent("a", llm).set_journal(journal).run("Capital?", run_id="r")
    before = journal.get("r")
    result = await score_run(journal, "r", [exact_match(), harness_compliance(["a"])], "Paris")
    assert (result.status, result.input, llm.call_count) == ("passed", "Capital?", 1)
    assert journal.get("r") == before
    assert (await score_run(journal, "r", exact_match())).status == "skipped"


async def test_a_verdict_with_an_unknown_status_is_an_error():
    result = await evaluate(str.upper, ["q"], lambda output: Verdict("pass"))
    assert (result.errors, result.score) == (1, None)
