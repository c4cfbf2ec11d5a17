import os
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from stretto_blueprint.cli.commands import app as blueprint_app


def changed(old, new, name="new.yaml"):
    text = Path("desk.yaml").read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))
    return name


@pytest.mark.parametrize(
    "words",
    [
        ["validate", "desk.yaml"],
        ["test", "desk.yaml"],
        ["apply", "desk.yaml"],
        ["describe", "desk.yaml"],
        ["get", "agents", "desk.yaml"],
        ["plan", "desk.yaml"],
        ["render", "desk.yaml", "--format", "markdown"],
        ["diff", "desk.yaml", "desk.yaml"],
    ],
    ids=lambda words: words[0],
)
def test_both_commands_agree_import_nothing_and_store_nothing(stretto, project, words):
    (project / "desk_tools.py").write_text("open('imported', 'w')")
    assert stretto(*words).stdout == CliRunner().invoke(blueprint_app, words).stdout != ""
    assert stretto(*words, "--json").data
    assert not (project / "imported").exists()
    assert not Path(os.environ["STRETTO_HOME"]).exists()
    broken = [changed("prompt: Begin", "promt: Begin") if word == "desk.yaml" else word for word in words]
    assert "new.yaml:9:11: " in stretto(*broken, code=2).stderr
    assert stretto(*broken, "--json", code=2).data


def test_validate_reports_errors_and_warnings_of_several_files(stretto):
    warned = changed("tools: [pay,", "tools: [pai,")
    assert "new.yaml:10:53: warning: agents.second.tools[0]: " in stretto("validate", warned).stderr
    result = stretto("validate", "desk.yaml", warned, "--strict", code=2)
    assert result.stdout == "desk.yaml is valid.\nnew.yaml is not valid: 1 warning.\n"


def test_a_generated_file_runs(stretto, server):
    words = ("generate", "--pattern", "pipeline", "--agents", "a, b", "-o", "first.yaml")
    stretto(*words)
    assert "--force" in stretto(*words, code=2).stderr
    assert (
        stretto("simulate", "first.yaml", "main", "hi", "--live", "--base-url", server.url).stdout
        == "re: re: hi\n"
    )
    assert "--live" in stretto("simulate", "first.yaml", "main", "hi", "--model", "gpt-4o", code=2).stderr


def test_a_contract_is_tested_live_and_then_without_a_server_or_key(stretto, server):
    file = changed(
        "workflows:", "contracts: {desk: {cases: [{input: hi, equals: 're: re: hi'}]}}\nworkflows:"
    )
    assert "OPENAI_API_KEY" in stretto("test", file, "desk", "--live", code=2).stderr
    live = ("test", file, "desk", "--live", "--base-url", server.url)
    assert "1 of 1 right" in stretto(*live, "--recordings", "taped").stdout
    assert "1 of 1 right" in stretto("test", file, "desk", "--recordings", "taped").stdout
    assert len(server.requests) == 2
    server.script = ["a", "b"]
    assert "Expected 're: re: hi', not 'b'" in stretto(*live, code=1).stdout


def test_diff_names_the_waiting_runs_that_could_not_resume(stretto, desk):
    desk(workflow="reviewed", code=3)
    stretto("simulate", "desk.yaml", "desk", "hi", "--run-id", "s", code=3)

    def verdicts(old, new, code=0):
        words = ("diff", "desk.yaml", changed(old, new), "--json", "--fail-on", "breaking")
        return {run: check["verdict"] for run, check in stretto(*words, code=code).data["runs"].items()}

    assert verdicts("Finish.", "End.", 1) == {"r": "can resume", "s": "cannot resume"}
    assert verdicts("gpt-4o-mini", "gpt-4o", 1) == {"r": "cannot resume", "s": "can resume"}
    assert "first.model was changed" in stretto("diff", "desk.yaml", "new.yaml").stdout
    refused = stretto("runs", "approve", "r", "--blueprint", "new.yaml", code=2).stderr
    assert ("first.model was changed" in refused, "allow_changes=True" in refused) == (True, False)
    assert set(verdicts("max_retries: 0", "max_retries: 1").values()) == {"can resume"}


def test_a_run_stores_references_and_goes_on_with_the_values_it_began_with(stretto, server, monkeypatch):
    file = changed("max_retries: 0", 'max_retries: 0, base_url: "${DESK_SERVER}"')
    assert "DESK_SERVER is not set" in stretto("run", file, "reviewed", "hi", code=2).stderr
    monkeypatch.setenv("DESK_SERVER", server.url)
    stretto("run", file, "reviewed", "hi", "--run-id", "r", code=3)
    monkeypatch.delenv("DESK_SERVER")
    stretto("runs", "reject", "r", code=3)
    stretto("runs", "reject", "r", "--as-started", code=3)
    assert len(server.requests) == 3


def test_what_a_tool_server_is_given_is_not_stored(stretto, monkeypatch):
    servers = """tools:
  far: {mcp: {url: "http://127.0.0.1:9/mcp", headers: {Authorization: "${DESK_LOGIN}"}}}
  near: {mcp: {command: desk-server, env: {LOGIN: "${DESK_LOCAL}"}}}
"""
    for name in ("DESK_LOGIN", "DESK_LOCAL"):
        monkeypatch.setenv(name, f"planted{len(name)}{name[-1]}")
    stretto("simulate", changed("tools:\n", servers), "reviewed", "hi", code=3)
    stored = b"".join(
        file.read_bytes() for file in Path(os.environ["STRETTO_HOME"]).glob("runs.db*") if file.is_file()
    )
    assert (b"${DESK_LOGIN}" in stored, b"planted" in stored) == (True, False)


def test_a_cap_on_a_model_with_no_price_is_a_bad_setup(desk, server):
    assert "--price IN,OUT" in desk("--model", "openai:private", "--budget", "1", code=2).stderr
    assert not server.requests


def test_providers(stretto, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-planted-0123456789abcdef")
    listed = stretto("providers", "list", "--json")
    assert [row["key"] for row in listed.data][:2] == ["missing: set OPENAI_API_KEY", "set"]
    assert "planted" not in listed.output
    assert "$0.15 in, $0.6 out" in stretto("providers", "list", "desk.yaml").stdout
    assert "Set OPENAI_API_KEY" in stretto("providers", "health", "desk.yaml", code=2).stdout
    assert "main: healthy" in stretto("providers", "health", "desk.yaml", "--base-url", server.url).stdout
    server.script = [(404, "No such model")]
    words = ("providers", "health", "--model", "openai:gone", "--base-url", server.url, "--json")
    assert stretto(*words, code=1).data[0]["status"] == "unhealthy"


def test_the_shell_completes_commands():
    words = {"_STRETTO_COMPLETE": "complete_bash", "COMP_WORDS": "stretto val", "COMP_CWORD": "1"}
    program = [sys.executable, "-c", "from stretto_studio.cli import main; main()"]
    assert (
        subprocess.run(program, env=os.environ | words, capture_output=True, text=True).stdout == "validate\n"
    )


@pytest.mark.parametrize("flags", [(), ("--strict", "--json")])
def test_validate_starts_without_typer_and_says_the_same(stretto, project, flags):
    (project / "bad.yaml").write_text((project / "desk.yaml").read_text().replace("prompt", "promt"))
    words = ["validate", "desk.yaml", *flags, "bad.yaml"]
    program = "import sys; sys.modules['typer'] = None; from stretto_studio.__main__ import main; main()"
    quick = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True)
    usual = stretto(*words, code=2)
    assert (quick.returncode, quick.stdout, quick.stderr) == (2, usual.stdout, usual.stderr)


def test_providers_list_shows_a_missing_key_of_the_bindings_own(stretto, project, monkeypatch):
    file = project / "desk.yaml"
    file.write_text(file.read_text().replace("max_retries: 0", "api_key_env: DESK_KEY"))
    assert stretto("providers", "list", file, "--json").data[0]["key"] == "missing: see api_key_env"
    monkeypatch.setenv("DESK_KEY", "sk-planted-0123456789abcdef")
    assert stretto("providers", "list", file, "--json").data[0]["key"] == "set"
