"""What is made from a blueprint without running it: plans, diagrams, pages, first files and the schema."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from stretto_blueprint import (
    BlueprintGenerator,
    BlueprintRenderer,
    BlueprintTester,
    BlueprintValidator,
    blueprint_json_schema,
    compile_blueprint,
    load_blueprint_from_str,
    plan_blueprint,
)
from stretto_protocols import ConfigError

PUBLISHED = Path(__file__).parents[3] / "docs" / "blueprint.schema.json"
EDITOR = Draft202012Validator(blueprint_json_schema())
BUILT_IN = blueprint_json_schema()["$defs"]["WorkflowSpec"]["properties"]["pattern"]["anyOf"][0]["enum"]


def test_the_published_schema_is_current():
    Draft202012Validator.check_schema(EDITOR.schema)
    assert json.loads(PUBLISHED.read_text()) == EDITOR.schema, (
        "Run: stretto schema -o docs/blueprint.schema.json"
    )


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("prompt:", "promt:"), ("classifier:", "clasifier:"), ("stretto/v1", "v2"), ("model:", "modle:")],
)
def test_an_editor_sees_mistakes(right, wrong):
    text = BlueprintGenerator().generate("supervisor")
    assert not EDITOR.is_valid(YAML(typ="safe").load(text.replace(right, wrong)))


def test_an_editor_accepts_what_the_loader_does():
    text = BlueprintGenerator().generate("single").replace("0.1.0", "1.0") + "tools:\n"
    text += "observability: {cost_budget: {daily_usd: '${USD:-5}'}}\n"
    assert load_blueprint_from_str(text)
    EDITOR.validate(YAML(typ="safe").load(text))


@pytest.mark.parametrize("pattern", BUILT_IN)
async def test_each_generated_file_is_clean_runs_and_is_planned_rightly(pattern):
    text = BlueprintGenerator().generate(pattern)
    spec = load_blueprint_from_str(text)
    EDITOR.validate(YAML(typ="safe").load(text))
    assert BlueprintValidator().validate(spec) == []
    assert (await BlueprintTester().test(spec))[0].passed
    (plan,) = plan_blueprint(spec, price=(0, 1), output_tokens=1000)
    calls = compile_blueprint(spec, simulate=True).workflow("main").call_range()
    assert (plan.least_calls, plan.most_calls) == tuple(calls)
    assert (plan.least_usd, plan.most_usd) == pytest.approx(
        (calls.least / 1e6, calls.most and calls.most / 1e3)
    )
    assert all(name in BlueprintRenderer().to_mermaid(spec) for name in spec.agents)


def test_the_generator_takes_any_names_and_says_how_many():
    names = ["no", "1.10", "a: b", "null", "é #x"]
    for pattern in ("supervisor", "debate", "hierarchical", "blackboard", "layered", "graph"):
        assert list(load_blueprint_from_str(BlueprintGenerator().generate(pattern, names)).agents) == names
    for pattern, agents, message in [
        ("debate", ["a", "b"], "at least 3"),
        ("react", ["a", "b"], "takes 1"),
        ("voting", ["a", "a"], "name of its own"),
        ("debat", [], "Did you mean 'debate'"),
    ]:
        with pytest.raises(ConfigError, match=message):
            BlueprintGenerator().generate(pattern, agents)


def test_a_plan_prices_each_route_fallback_and_cap(spec_of):
    def bound(price, **more):
        return {"model": "ollama:m", "price": {"input": 0, "output": price}, **more}

    def plan(provider="cheap", contracts=None, **main):
        providers = {"cheap": bound(1), "dear": bound(100), "chain": bound(1, fallback_ref="dear")}
        providers["steps"] = {"routing": {"strategy": "cascade", "models": ["cheap", "dear"]}}
        providers["unknown"] = {"model": "ollama:no-such-model", "api_key_env": "NOT_SET"}
        agents = {"a": {"prompt": "Go.", "provider": provider, "settings": {"max_tokens": 10_000}}}
        main = {"pattern": "single", "agents": {"agent": "a"}, **main}
        (made,) = plan_blueprint(spec_of(main, agents=agents, providers=providers, contracts=contracts))
        return made.least_calls, made.most_calls, made.most_usd

    assert plan() == (1, 1, 0.01)
    assert plan("chain") == (1, 1, 1)
    assert plan("steps") == (1, 2, 2)
    assert plan(recovery={"max_retries": 1, "fallback_provider": "dear"}) == (1, 3, 1.02)
    assert plan(config={"human_in_the_loop": True}) == (1, 4, 0.04)
    assert plan("dear", {"main": {"sla": {"cost_max_usd": 0.25}}}) == (1, 1, 0.25)
    assert plan("dear", guardrails=["cost_cap"]) == (1, 1, 0.1)
    assert plan("unknown") == (1, 1, None)


def test_workflows_that_multiply_are_still_looked_into_once(spec_of):
    levels = {
        f"w{n}": {"pattern": "pipeline", "agents": {"stages": [f"w{n - 1}" if n else "a"] * 10}}
        for n in range(18)
    }
    spec = spec_of(workflows=levels)
    assert plan_blueprint(spec, "w17")[0].most_calls == 10**18
    assert len(BlueprintRenderer().to_markdown(spec)) < 30_000
    assert compile_blueprint(spec, simulate=True).check_setup()


def test_text_stays_text_in_diagrams_and_pages(spec_of):
    name = 'x"] --> evil["<script>'
    agents = {name: {"prompt": "```\n# Out", "description": "a | b\n<img src=x>"}}
    spec = spec_of({"pattern": "single", "agents": {"agent": name}}, agents=agents)
    diagram, page = BlueprintRenderer().to_mermaid(spec), BlueprintRenderer().to_markdown(spec)
    assert "<script>" not in diagram
    assert 'evil["' not in diagram
    assert r"a \| b \<img src=x\>" in page
    assert "````text\n```\n# Out\n````" in page
