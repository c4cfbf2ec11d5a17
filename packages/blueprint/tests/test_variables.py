import json

import pytest

from stretto_blueprint import (
    BlueprintDiffer,
    BlueprintRenderer,
    as_written,
    compile_blueprint,
    load_blueprint,
    load_blueprint_from_str,
    validate_file,
)

TEXT = """\
metadata: {name: shop}
providers:
  main: {model: "${MODEL:-gpt-4o}", base_url: "${SERVER}/v1", max_retries: "${TRIES:-2}"}
agents:
  a:
    provider: main
    prompt: Sell for ${SHOP}. Keep $${SHOP}, ${lower} and $5.
    description: ${VERSION:-1.10}
workflows:
  main: {pattern: single, agents: {agent: a}}
"""
ENV = {"SERVER": "http://127.0.0.1:9", "SHOP": "Tea: ${MODEL}\nx: y"}


def test_a_value_is_filled_in_once_and_takes_the_type_of_its_key():
    spec = load_blueprint_from_str(TEXT, env=ENV | {"MODEL": ""})
    binding, agent = spec.providers["main"], spec.agents["a"]
    assert (binding.model, binding.base_url, binding.max_retries) == ("gpt-4o", "http://127.0.0.1:9/v1", 2)
    assert agent.prompt == "Sell for Tea: ${MODEL}\nx: y. Keep ${SHOP}, ${lower} and $5."
    assert agent.description == "1.10"
    assert load_blueprint_from_str(json.dumps(as_written(spec)), "json", env=ENV) == spec


def test_files_read_the_environment_and_text_does_not(tmp_path, monkeypatch, refusal):
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)
    (file := tmp_path / "shop.yaml").write_text(TEXT)
    assert "Tea" in load_blueprint(file).agents["a"].prompt
    assert "7:13: agents.a.prompt: The variable SHOP is not set" in refusal(load_blueprint_from_str, TEXT)


def test_an_unset_variable_is_a_warning_that_stops_only_a_real_run(tmp_path, refusal):
    (file := tmp_path / "shop.yaml").write_text(TEXT)
    assert [issue.severity for issue in validate_file(file)] == ["warning", "warning"]
    spec = load_blueprint(file, allow_unset=True)
    assert compile_blueprint(spec, simulate=True).run_sync("main", "go").output
    assert "SERVER is not set" in refusal(compile_blueprint, spec)
    file.write_text(TEXT.replace("TRIES:-2", "TRIES"))
    (error,) = [issue for issue in validate_file(file) if "TRIES" in issue.message]
    assert (error.severity, error.line) == ("error", 3)


def test_values_are_never_shown():
    old, new = (load_blueprint_from_str(text, env=ENV) for text in (TEXT, TEXT.replace("Sell", "Buy")))
    differ = BlueprintDiffer()
    shown = BlueprintRenderer().to_markdown(old) + differ.summary(differ.diff(old, new))
    assert "${SHOP}" in shown
    assert "Tea" not in shown
    assert "127.0.0.1" not in shown


@pytest.mark.parametrize("name", ["OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY", "DB_PASSWORD", "TOKEN"])
def test_a_secret_stays_out_of_prompts(refusal, name):
    message = refusal(load_blueprint_from_str, TEXT.replace("SHOP", name), env=ENV | {name: "hunter2"})
    assert "named like a secret" in message
    assert "hunter2" not in message


def test_a_pyagent_file_has_no_variables():
    text = "api_version: pyagent/v1\n" + TEXT.replace('"${TRIES:-2}"', "2").replace("${SERVER}/v1", "")
    assert load_blueprint_from_str(text, env=ENV).agents["a"].prompt.startswith("Sell for ${SHOP}. Keep $$")
