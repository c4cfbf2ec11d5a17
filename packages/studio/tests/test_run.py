import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

KEY = "sk-planted-0123456789abcdef"


def test_the_answer_goes_to_stdout_and_the_rest_to_stderr(desk, server):
    server.script = ["draft", "[bold]final[/bold]"]
    result = desk("--price", "10,100")
    assert result.stdout == "[bold]final[/bold]\n"
    assert "agent first: done (110 tokens" in result.stderr
    assert "Run r completed · 2 calls · 200 tokens in, 20 out · $0.004000" in result.stderr
    again = desk("--json", "--quiet")
    assert (again.data["output"], again.data["cost"]) == ("[bold]final[/bold]", pytest.approx(0.004))
    assert (again.stderr, len(server.requests)) == ("", 2)


def test_model_replaces_every_model_and_an_unknown_price_is_not_zero(desk, server):
    result = desk("--model", "openai:private-model", "--json")
    assert {request["model"] for request in server.requests} == {"private-model"}
    assert result.data["cost"] is None
    assert "cost unknown" in result.stderr


def test_input_from_stdin_and_threads(stretto, server):
    words = ("run", "desk.yaml", "desk", "--base-url", server.url, "--thread", "t")
    assert stretto(*words, stdin="héllo\n").stdout == "re: re: héllo\n"
    stretto(*words, "-", stdin="again")
    assert [message["content"] for message in server.requests[2]["messages"]][1::2] == ["héllo", "again"]


def test_simulate_says_so_and_runs_nothing(stretto, project):
    (project / "desk_tools.py").write_text("raise SystemExit(9)")
    waiting = stretto("simulate", "desk.yaml", "desk", "hi", "--run-id", "s", code=3)
    assert waiting.stderr.startswith("Simulated")
    done = stretto("runs", "approve", "s", "--json").data
    assert (done["simulated"], done["output"]) == (True, "[simulated] An answer from second.")
    assert "s    completed  desk (simulated)" in stretto("runs", "list").stdout


def test_a_real_run_never_returns_a_simulated_result(stretto, desk):
    stretto("simulate", "desk.yaml", "desk", "hi", "--run-id", "r", code=3)
    stretto("runs", "approve", "r")
    assert "exists as a simulated run" in desk(code=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["gone.yaml", "desk", "hi"], "gone.yaml: Cannot read the file"),
        (["desk_tools.py", "desk", "hi"], "desk_tools.py:"),
        (["desk.yaml", "dsek", "hi"], "Did you mean 'desk'?"),
        (["desk.yaml"], "desk, reviewed"),
        (["desk.yaml", "desk", "--model", "ollama:any"], "There is no input"),
        (["desk.yaml", "desk", "hi", "--model", "opnai:gpt-4o"], "Did you mean 'openai:gpt-4o'?"),
        (["desk.yaml", "desk", "hi", "--price", "3"], "such as 3,15"),
        (["desk.yaml", "desk", "hi", "--budget", "-1"], "usd"),
        (["desk.yaml", "desk", "hi", "--base-url", f"http://me:{KEY}@127.0.0.1"], "password"),
    ],
)
def test_bad_files_and_arguments(stretto, words, message):
    result = stretto("run", *words, "--json", code=2)
    assert message in result.stderr
    assert message in result.data["error"]["message"]
    assert KEY not in result.output


def test_a_missing_key(stretto):
    result = stretto("run", "desk.yaml", "desk", "hi", "-q", code=2)
    assert (
        "desk.yaml:3:3: providers.main: openai:gpt-4o-mini needs a key. Set OPENAI_API_KEY" in result.stderr
    )
    assert not Path(os.environ["STRETTO_HOME"], "runs.db").exists()
    assert not result.stdout


@pytest.mark.parametrize(("status", "fix"), [(401, "Check OPENAI_API_KEY"), (404, "Check the model's name")])
def test_a_refusal_names_the_fix_and_never_the_key(stretto, desk, server, monkeypatch, status, fix):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.script = ["draft", (status, f"No, {KEY}")]
    result = desk(code=1)
    assert fix in result.stderr
    assert "stretto runs resume r" in result.stderr
    assert KEY not in result.output
    assert not any(
        KEY.encode() in file.read_bytes() for file in Path(os.environ["STRETTO_HOME"]).glob("*.db*")
    )
    assert stretto("runs", "resume", "r").stdout == "re: draft\n"
    assert len(server.requests) == 3


def test_an_unreachable_server(stretto):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        result = stretto("run", "desk.yaml", "desk", "hi", "--base-url", url, "--json", code=1)
    assert "Check that the server is running" in result.stderr
    assert (result.data["status"], result.data["error"]["code"]) == ("failed", "provider_unavailable")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_shows_the_tree_and_obeys_no_model(spawn, server):
    text = "[red]x[/red] \x1b]0;title\x07 \x9b2J \u202e"
    server.script = [text, text]
    screen, terminal = os.openpty()
    words = ("run", "desk.yaml", "desk", "hi", "--base-url", server.url)
    process = spawn(*words, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    output = b""
    with suppress(OSError), open(screen, "rb", buffering=0) as reader:
        while data := reader.read(4096):
            output += data
    shown = output.decode()
    assert process.wait() == 0
    assert "└─" in shown
    assert shown.count(r"[red]x[/red] \x1b]0;title\x07 \x9b2J \u202e") >= 3
    assert not any(code in shown for code in ("\x1b]", "\x07", "\x9b", "\u202e"))


def test_starting_up_imports_nothing_heavy():
    code = "import sys, stretto_studio.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pydantic", "rich", "asyncio", "stretto_patterns", "openai"} & set(loaded.split())
