import json
import re
import signal
import subprocess
import sys
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
from typer.testing import CliRunner

from stretto_studio.cli import app

from .conftest import ModelServer

COLOURS = ["red", "green", "blue", "black"]
BLUEPRINT = """\
metadata: {name: colours, version: 1.0.0}
providers:
  main: {provider: openai-chat, model: painter, base_url: "${PAINTER}", max_retries: 0}
agents:
  namer:
    # Too short.
    prompt: Name the colour, such as red.
    provider: main
  expert: {prompt: red green blue black, provider: main}
workflows:
  flow: {pattern: single, agents: {agent: namer}}
  better: {pattern: single, agents: {agent: expert}}
"""
DATA = ["-d", "cases.csv", "-e", "exact_match"]


class Painter(ModelServer):
    """Item N has colour N mod 4, which it knows only if its prompt mentions that colour."""

    def reply_to(self, request):
        self.server.calls += 1
        if self.server.before_answer():
            return None
        messages = request["messages"]
        colour = COLOURS[int(re.search(r"item (\d+)", messages[-1]["content"])[1]) % 4]
        return colour if colour in messages[0]["content"] else "red"


class Server(ThreadingHTTPServer):
    request_queue_size, calls = 64, 0

    def before_answer(self):
        return False


@pytest.fixture(autouse=True)
def painter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("colours.yaml").write_text(BLUEPRINT)
    rows = (f"item {n},{COLOURS[n % 4]},{['train', 'val', 'test'][n // 12]}" for n in range(36))
    Path("cases.csv").write_text("\n".join(["input,expected,split", *rows]))
    with Server(("127.0.0.1", 0), Painter) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PAINTER", f"http://127.0.0.1:{server.server_port}/v1")
        yield server
        server.shutdown()


def stretto(*words, code=0):
    result = CliRunner().invoke(app, list(words), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_eval_counts_all_rows_and_a_threshold_sets_the_exit_code():
    data = json.loads(stretto("eval", "colours.yaml", "flow", *DATA, "--json", "--id", "old").stdout)
    assert (data["passed"], data["failed"], data["errors"], data["cost"]) == (9, 27, 0, None)
    assert "item" not in json.dumps(data)
    assert "item" in stretto("runs", "show", data["results"][0]["run_id"]).stdout
    stretto("eval", "colours.yaml", "flow", *DATA, "--id", "old", "--threshold", "0.25")
    assert (
        "below the threshold"
        in stretto("eval", "colours.yaml", "flow", *DATA, "--id", "old", "--threshold", "0.3", code=1).stderr
    )
    assert (
        "12 passed"
        in stretto("eval", "colours.yaml", "better", *DATA, "--split", "test", "--id", "new").stdout
    )
    assert "new is better than old, on 12 cases" in stretto("compare", "old", "new").stdout
    assert "Regressed" in stretto("compare", "new", "old", "--fail-if-worse", code=1).stdout


def test_an_outage_is_counted_as_errors(painter):
    painter.before_answer = lambda: True
    data = json.loads(
        stretto("eval", "colours.yaml", "flow", *DATA, "--split", "val", "--json", code=1).stdout
    )
    assert (data["passed"], data["failed"], data["errors"], data["score"]) == (0, 0, 12, None)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["eval", "-e", "exact"], "no evaluator 'exact'"),
        (["eval", "-e", "contains:{oops"], "JSON object"),
        (["eval", "--threshold", "90"], "share from 0 to 1"),
        (["eval", "--report", "out.pdf"], ".html"),
        (["eval", "--split", "exam"], "no split"),
        (["eval", "--max-cost", "1"], "needs a price"),
        (["experiment"], "--vs-single"),
        (["experiment", "--vary", "agents.namer.settings.temprature=0,1"], "temperature"),
        (["optimize", "--goal", "qualty"], "Did you mean 'quality'"),
        (["optimize", "--max-runs", "5"], "too low"),
    ],
)
def test_bad_arguments_cost_nothing(painter, words, message):
    assert message in stretto(words[0], "colours.yaml", "flow", *DATA, *words[1:], code=2).stderr
    assert painter.calls == 0


def test_your_own_evaluator_and_a_judge():
    Path("checks.py").write_text("def short(output):\n    print('noise')\n    return len(output) < 4\n")
    own = stretto(
        "eval",
        "colours.yaml",
        "better",
        "-d",
        "cases.csv",
        "-e",
        "checks.py:short",
        "--split",
        "val",
        "--json",
    )
    assert json.loads(own.stdout)["passed"] == 3
    judged = stretto(
        "eval",
        "colours.yaml",
        "flow",
        "-d",
        "cases.csv",
        "-e",
        "llm_judge",
        "--split",
        "val",
        "--json",
        code=1,
    )
    assert json.loads(judged.stdout)["errors"] == 12


def test_experiments():
    words = ["experiment", "colours.yaml", "flow", *DATA, "--split", "val"]
    assert "better beats the baseline" in stretto(*words, "--candidate", "better", "--id", "x").stdout
    assert "No. From 'one agent'" in stretto(*words, "--vs-single", "--agent", "expert").stdout
    assert (
        "+  flow: {pattern: single, agents: {agent: expert}}" in stretto("promote", "x", "--dry-run").stdout
    )


def test_optimize_then_promote(painter):
    words = ["optimize", "colours.yaml", "flow", *DATA, "--strategy", "examples", "--id", "s"]
    assert "12 held out" in stretto(*words, "--plan").stdout
    assert painter.calls == 0
    assert "score 25.0% to 100.0%" in stretto(*words, "--report", "s.html").stdout
    assert Path("colours.yaml").read_text() == BLUEPRINT
    assert "<svg" in Path("s.html").read_text()
    stretto("promote", "s", "--by", "ops")
    after = Path("colours.yaml").read_text()
    assert all(part in after for part in ("version: 1.0.1", "# Too short.", "${PAINTER}"))
    stretto("eval", "colours.yaml", "flow", *DATA, "--split", "test", "--threshold", "1")
    assert "1.0.0  1.0.1  ops  s" in stretto("report", "--lineage", "colours").stdout
    assert json.loads(stretto("report", "s", "--json").stdout)["outcome"] == "improved"
    assert "is confirmed" in stretto("report").stdout


@pytest.mark.slow
@pytest.mark.parametrize(("sent", "at"), [(signal.SIGKILL, 18), (signal.SIGKILL, 45), (signal.SIGINT, 18)])
def test_a_session_resumes_after_a_kill(painter, sent, at):
    words = [
        "optimize",
        "colours.yaml",
        "flow",
        *DATA,
        "--strategy",
        "examples",
        "--concurrency",
        "1",
        "--json",
    ]
    whole = json.loads(stretto(*words).stdout)
    calls, painter.calls = painter.calls, 0
    process = subprocess.Popen([Path(sys.executable).with_name("stretto"), *words, "--id", "s"])

    def kill():
        if painter.calls == at:
            process.send_signal(sent)
            return process.wait()
        return False

    painter.before_answer = kill
    assert process.wait() in (-signal.SIGKILL, 130)
    resumed = json.loads(stretto(*words, "--id", "s").stdout)
    assert (resumed["conclusion"], painter.calls) == (whole["conclusion"], calls + 1)
