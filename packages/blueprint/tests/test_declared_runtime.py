import pytest

from stretto_blueprint import BlueprintDiffer, BlueprintTester, BlueprintValidator
from stretto_patterns import MockLLM


@pytest.fixture
def on(spec_of):
    return lambda runtime: spec_of(package={"name": "desk", "runtime": runtime})


def test_validation_warns_of_a_runtime_that_will_not_be_used(on):
    def said(runtime):
        return [(issue.severity, issue.message) for issue in BlueprintValidator().validate(on(runtime))]

    assert said("stretto") == said("crewai") == []
    assert said("langraph") == [("warning", "There is no adapter 'langraph'. Did you mean 'langgraph'?")]
    assert said("simple_loop") == [
        ("warning", "This runtime is pyagent's, so the adapter 'stretto' is used.")
    ]


@pytest.mark.parametrize(("runtime", "severity"), [("crewai", "warning"), ("stretto", "info")])
def test_a_new_package_section_that_changes_the_engine_is_not_info(spec_of, on, runtime, severity):
    for old, new in ((spec_of(), on(runtime)), (on(runtime), spec_of())):
        assert [change.severity for change in BlueprintDiffer().diff(old, new)] == [severity]


async def test_a_live_test_says_which_engine_it_measures(on, caplog):
    await BlueprintTester().test(on("crewai"), live=True, model=MockLLM())
    assert "not on the blueprint's runtime 'crewai'" in caplog.text
