import json
import random

import pytest

from stretto_blueprint import (
    BlueprintError,
    BlueprintValidator,
    LoadLimits,
    compile_blueprint,
    load_blueprint,
    load_blueprint_from_str,
)

GOOD = """\
api_version: pyagent/v1
metadata:
  name: desk
  version: 1.10
agents:
  judge:
    prompt: Make a risk-based-decision-on-2024-figures, as a task-specific-model would.
  yes: {prompt: Agree.}
  no: {prompt: Decline., tools: }
  404: {prompt: 2024-01-01}
workflows:
  main:
    pattern: supervisor
    agents:
      classifier: judge
      routes: {yes: yes, no: no, true: 404}
    config: {default_route: true}
"""

BAD = """\
metadata: {name: desk}
agents:
  writer:
    prompt: Write.
    guardrail: [pii_redact]
  editor: {prompt: Edit., provider: fats}
  editor: {prompt: Edit again.}
providers:
  fast: {model: gpt-4o, provider: opnai}
workflows:
  draft:
    pattern: pipeline
    agents:
      stages: [writer, editr]
  polish:
    pattern: self_reflection
    agents: {agent: writer}
    config: {max_rounds: 0}
  vote:
    pattern: votng
  argue:
    pattern: debate
    agents: {debaters: [writer, editor], judge: editor}
    config: {round: 2}
observability:
  cost_budget: {daily_uds: 5}
"""


@pytest.mark.parametrize(
    "saved",
    [GOOD.encode(), GOOD.encode("utf-8-sig"), GOOD.replace("\n", "\r\n").encode(), GOOD.encode("utf-16")],
    ids=["plain", "bom", "crlf", "utf-16"],
)
async def test_files_are_read_as_people_save_them(tmp_path, saved):
    (tmp_path / "desk.yaml").write_bytes(saved)
    spec = load_blueprint(tmp_path / "desk.yaml")
    assert (spec.metadata.version, spec.agents["404"].prompt) == ("1.10", "2024-01-01")
    assert BlueprintValidator().validate(spec) == []
    graph = compile_blueprint(spec, simulate=True)
    assert graph.workflow("main").default_route == "true"
    assert (await graph.run("main", "no, I say no")).metadata["route_key"] == "no"


def test_every_error_comes_at_once_with_its_place_and_the_nearest_name():
    with pytest.raises(BlueprintError) as caught:
        load_blueprint_from_str(BAD, name="desk.yaml")
    expected = [
        ("desk.yaml:5:5: agents.writer.guardrail", "'guardrails'"),
        ("desk.yaml:6:37: agents.editor.provider", "'fast'"),
        ("desk.yaml:7:3: Duplicate key 'editor'", "line 6"),
        ("desk.yaml:9:35: providers.fast.provider", "'openai'"),
        ("desk.yaml:14:24: workflows.draft.agents.stages[1]", "'editor'"),
        ("desk.yaml:18:26: workflows.polish.config.max_rounds", "at least 1"),
        ("desk.yaml:20:14: workflows.vote.pattern", "'voting'"),
        ("desk.yaml:24:14: workflows.argue.config.round", "'rounds'"),
        ("desk.yaml:26:17: observability.cost_budget.daily_uds", "'daily_usd'"),
    ]
    for line, (place, hint) in zip(str(caught.value).splitlines(), expected, strict=True):
        assert line.startswith(place)
        assert hint in line


def test_the_validator_can_report_instead(refusal):
    text = GOOD.replace("classifier: judge", "classifier: jugde").replace("tools: ", "tools: [search]")
    issues = BlueprintValidator().validate(load_blueprint_from_str(text, validate=False))
    assert [(issue.severity, issue.line) for issue in issues] == [("warning", 9), ("error", 15)]
    assert "'judge'" in refusal(compile_blueprint, load_blueprint_from_str(text, validate=False))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is a mapping"),
        ("- a", "is a mapping"),
        ("a: [1, 2\nb: 3", ":2:2: This is not valid YAML"),
        ("a:\n\tb: 1", "Indent with spaces"),
        ("prompt: Classify into: a, b", "in quotes"),
        ("a: {{name}}", "in quotes"),
        ("a: 1\nb: \x00", ":2:4: Remove the control character"),
        ("a: 1\n---\nb: 2", "one YAML document"),
        ("a: !!python/object/apply:os.getcwd []", "tags are not allowed"),
        ("a: &loop [*loop]", "anchor &loop"),
        (BOMB, "max_values=200000"),
        ("a: " + "[" * 200, "max_depth=50"),
        ("a0: &a0 x\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 99)), "max_depth=50"),
        ("#" * 2_000_001, "max_bytes=2000000"),
        ("```yaml\na: 1\n```", "lines of backticks"),
        ("a:\xa01\nb:\n  c: 1", "Line 1 has a no-break space"),
        ("a: >-\n \n  b\nc: [", "This is not valid YAML: more indented"),
    ],
    ids=range(17),
)
def test_text_that_is_no_blueprint(refusal, text, message):
    assert message in refusal(load_blueprint_from_str, text)


def test_files_that_cannot_be_read(tmp_path, refusal):
    assert "Cannot read the file" in refusal(load_blueprint, tmp_path / "missing.yaml")
    (tmp_path / "old.yaml").write_bytes("café".encode("latin-1"))
    assert "UTF-8" in refusal(load_blueprint, tmp_path / "old.yaml")
    assert "max_bytes=2" in refusal(load_blueprint, tmp_path / "old.yaml", limits=LoadLimits(max_bytes=2))
    (tmp_path / "cut.json").write_text('{\n"a": ')
    assert "cut.json:2:6: This is not valid JSON" in refusal(load_blueprint, tmp_path / "cut.json")


def test_json_with_tabs_and_escapes_equals_the_yaml():
    spec = load_blueprint_from_str(GOOD.replace("Agree.", "Agree 👍/é"))
    text = json.dumps(spec.model_dump(exclude_unset=True), indent="\t").replace("/", "\\/")
    assert load_blueprint_from_str(text, "json").agents == spec.agents


def test_anchors_and_merge_keys():
    text = GOOD.replace("yes: {prompt: Agree.}", "yes: &base {prompt: Agree., description: Kind}")
    agent = load_blueprint_from_str(text.replace("tools: ", "<<: *base")).agents["no"]
    assert (agent.prompt, agent.description) == ("Decline.", "Kind")


def single(member):
    return {"pattern": "single", "agents": {"agent": member}}


KEY = "sk-proj-4f9a8b7c6d5e4f3a2b1c0d9e"


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"main": single("other"), "workflows": {"other": single("main")}}, "cannot contain itself"),
        ({"workflows": {f"w{n}": single(f"w{n - 1}" if n else "a") for n in range(30)}}, "more than 20 deep"),
        ({"providers": {"p": {"model": "m", "fallback_ref": "p"}}}, "in a circle"),
        ({"agents": {"a": {"prompt": f"Use {KEY}."}}}, "looks like an API key"),
        ({"providers": {"p": {"model": "m", "base_url": f"http://localhost/?key={KEY}"}}}, "no password"),
        ({"providers": {"p": {"model": "m", "api_key_env": KEY}}}, "environment variable"),
        ({"agents": {"a": {"prompt": "", "output": {"requird": ["x"]}}}}, "'required'"),
        ({"agents": {"a": {"prompt": "", "output": {"items": {"$ref": "other.json"}}}}}, "Write the schema"),
        ({"agents": {"a": {"prompt": "", "output": {"type": "text"}}}}, "not valid JSON Schema"),
        ({"agents": {"a": {"prompt": "", "settings": {"temprature": 0}}}}, "'temperature'"),
        ({"guardrails": {"g": {"type": "length", "config": {"max_char": 5}}}}, "'max_chars'"),
        ({"main": {"pattern": "debate", "agents": {"debater": ["a", "b"], "judge": "c"}}}, "'debaters'"),
        (
            {"main": {"pattern": "swarm", "agents": {"agents": ["a", "b"]}, "config": {"rounds": "2"}}},
            "whole",
        ),
        ({"api_version": "stretto/v2"}, "'stretto/v1'"),
    ],
)
def test_specs_that_cannot_work(spec_of, refusal, sections, message):
    found = refusal(spec_of, **sections)
    assert message in found
    assert KEY not in found


def test_damaged_text_is_loaded_or_refused_but_never_crashes():
    rng, loaded = random.Random(7), 0
    pieces = [*"[]{}:,-&*!|>'\"#?%@\t\n ", "<<: ", "\\U9", "null", "1e99", "\ud800", "%YAML 9.9\n---\n"]
    for _ in range(300):
        at = rng.randrange(len(GOOD))
        text = GOOD[:at] + rng.choice(pieces) + GOOD[at + rng.randrange(6) :]
        try:
            spec = load_blueprint_from_str(text)
        except BlueprintError:
            continue
        loaded += compile_blueprint(spec, simulate=True).workflow_names == list(spec.workflows)
    assert loaded > 10


def test_both_parsers_read_a_text_alike():
    def prompts(text):
        try:
            return load_blueprint_from_str(text, validate=False).agents
        except BlueprintError:
            return None

    agents = """\
 a: {prompt: c.py:d, tools: [f, "g h", i?]}
 b:
  prompt: |
   é k
   l
  description: w
   x # y
"""
    pieces, chance = [*"[]{}:,-&*|>'\"#?%@\t\n \\😀\r", "\\ud83d\\ude00", "http://x"], random.Random(0)
    compared = 0
    for _ in range(300):
        at = chance.randrange(len(agents))
        text = "metadata: {name: n}\nworkflows: {}\nagents:\n"
        text += agents[:at] + chance.choice(pieces) + agents[at:]
        if strict := prompts(f"#\u2028\n{text}"):  # that character is left to the YAML 1.2 parser
            assert prompts(text) == strict, text
            compared += 1
    assert compared > 50
