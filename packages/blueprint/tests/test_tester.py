import pytest

from stretto_blueprint import BlueprintTester
from stretto_patterns import MockLLM, ToolCall
from stretto_protocols import ConfigError

CASES = [
    {"input": "one", "equals": "[MOCK] one"},
    {"input": "two", "contains": ["mock", "TWO"]},
    {"input": "three", "expect": "output.endsWith(input)"},
    {"input": "four", "contains": "five"},
]


async def only(spec, **options):
    (result,) = await BlueprintTester().test(spec, **options)
    return result


async def test_stand_ins_fit_the_contract_and_measure_nothing(spec_of):
    shape = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 3}}, "required": ["n"]}
    result = await only(
        spec_of(contracts={"main": {"input": shape, "output": shape, "sla": {"quality_min": 1}}})
    )
    assert (result.passed, result.output, result.cases[0].input) == (True, '{"n":3}', '{"n":3}')
    assert result.checks == {"runs": True, "input": True, "output": True}
    assert result.skipped.keys() == {"cost_max_usd", "latency_p95_ms", "quality_min"}


async def test_an_agent_whose_output_cannot_meet_the_contract_fails(spec_of):
    agents = {"a": {"prompt": "Go.", "output": {"type": "object", "properties": {"m": {"type": "string"}}}}}
    result = await only(
        spec_of(agents=agents, contracts={"main": {"output": {"type": "object", "required": ["n"]}}})
    )
    assert (result.passed, result.checks["output"]) == (False, False)
    assert "'n' is a required property" in result.error


@pytest.mark.parametrize(
    ("sla", "passed"), [({"quality_min": 0.75}, True), ({"quality_min": 0.8}, False), ({}, False)]
)
async def test_quality_is_the_share_of_right_answers(spec_of, sla, passed):
    result = await only(spec_of(contracts={"main": {"sla": sla, "cases": CASES}}), live=True, model=MockLLM())
    assert [case.correct for case in result.cases] == [True, True, True, False]
    assert result.passed is result.checks["quality_min"] is passed
    assert "'five' is not in '[mock] four'" in BlueprintTester().summary([result])


@pytest.mark.parametrize(
    ("sla", "model", "failed"),
    [
        ({"quality_min": 0.5}, MockLLM(), "quality_min"),
        ({"latency_p95_ms": 5}, MockLLM(delay=0.02), "latency_p95_ms"),
        ({"cost_max_usd": 0.001}, MockLLM(["x" * 4000], price=(0, 100)), "cost_max_usd"),
    ],
)
async def test_each_part_of_the_sla_can_fail(spec_of, sla, model, failed):
    result = await only(spec_of(contracts={"main": {"sla": sla}}), live=True, model=model, repeat=2)
    assert (result.passed, result.checks[failed], len(result.cases)) == (False, False, 2)


async def test_a_live_test_approves_only_what_a_case_allows(spec_of):
    paid = []
    for approve, passed, payments in [(None, False, 0), (False, True, 0), (True, True, 1)]:
        spec = spec_of(
            agents={"a": {"prompt": "Pay.", "tools": ["pay"]}},
            tools={"pay": {"approval": True}},
            contracts={"main": {"cases": [{"input": "go", "approve": approve}]}},
        )
        llm = MockLLM([ToolCall("pay", {}), "done"])
        result = await only(spec, live=True, model=llm, tools={"pay": lambda: paid.append(1)})
        assert (result.passed, len(paid)) == (passed, payments)


async def test_recordings_are_made_live_and_then_played(spec_of, tmp_path):
    contracts = {"main": {"cases": [{"input": "go", "equals": "real"}]}}
    spec, silent = spec_of(contracts=contracts), MockLLM([AssertionError])
    with pytest.raises(ConfigError, match="no recording"):
        await only(spec, recordings=tmp_path, model=silent)
    assert (await only(spec, recordings=tmp_path, live=True, model=MockLLM(["real"]))).passed
    played = await only(spec, recordings=tmp_path, model=silent)
    assert (played.passed, played.checks["quality_min"], [*played.skipped]) == (
        True,
        True,
        ["latency_p95_ms"],
    )
    changed = spec_of(agents={"a": {"prompt": "Other."}}, contracts=contracts)
    stale = await only(changed, recordings=tmp_path, model=silent)
    assert (stale.passed, silent.call_count) == (False, 0)
    assert "Other." in stale.error


def test_cases_are_checked_when_loading(spec_of, refusal):
    cases = [{"input": "go", "expect": "outptu == 'x'"}]
    message = refusal(spec_of, contracts={"main": {"cases": cases}})
    assert "Did you mean 'output'?" in message
