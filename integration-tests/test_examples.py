"""Each example's README, command by command in one shell, on a loopback model that knows only its request."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from stretto_blueprint import load_blueprint
from stretto_trace import Journal

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]

EXAMPLES = Path(__file__).parent.parent / "docs/examples"


def desk(system, asked, results):
    if "Sort the customer" in system:
        return "billing" if "charged" in asked[-1] else "delivery"
    order = re.findall(r"\b[A-Z]\d\d\b", " ".join(asked))[-1]
    if not results:
        return "look_up_order", {"order": order}
    if "billing" in system and len(results) == 1:
        return "refund", {"order": order, "usd": json.loads(results[0])["charges"][1]}
    return results[-1]


def team(system, asked, results):
    if "You research" in system:
        return results[0] if results else ("search", {"query": "cost" if "costs" in system else "risk"})
    if not results:
        return "recall", {"query": "hall heating"}
    if (fact := re.search(r"Our budget.*", asked[-1])) and len(results) == 1:
        return "remember", {"content": fact[0]}
    return f"{asked[-1]}\n{results[0]}"


def sorter(system, asked, results):
    """It follows the example that shares the most words with the message, and without any it guesses."""
    examples = re.findall(r"Input: (.*)\nOutput: (.*)", system)
    words = set(re.findall(r"\w{4,}", asked[-1]))
    if examples:
        return max(examples, key=lambda example: len(words & set(re.findall(r"\w+", example[0]))))[1]
    return '{"value": "desk"}' if "enum" in system else "It goes to the desk."


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        system, asked, results = json.dumps(request.get("response_format")), [], []
        for message in request["messages"]:
            if message["role"] == "user":
                asked, results = [*asked, message["content"]], []
            elif message["role"] == "tool":
                results.append(message["content"])
            elif message["role"] != "assistant":
                system += message["content"]
        said = self.server.answer(system, asked, results)
        message = {"role": "assistant", "content": said}
        if isinstance(said, tuple):
            function = {"name": said[0], "arguments": json.dumps(said[1])}
            call = {"index": 0, "id": f"c{len(results)}", "type": "function", "function": function}
            message = {"role": "assistant", "tool_calls": [call]}
        streams = request.get("stream")
        choice = {"index": 0, "finish_reason": "stop", "delta" if streams else "message": message}
        body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}})
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if streams else "application/json")
        self.end_headers()
        self.wfile.write((f"data: {body}\n\ndata: [DONE]\n\n" if streams else body).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs a README in a copy of its folder. Gives all that was printed, and each failure's exit code."""

    def run(name, answer):
        monkeypatch.chdir(shutil.copytree(EXAMPLES / name, tmp_path / name))
        monkeypatch.delenv("STRETTO_HOME")
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = str(listener.getsockname()[1])
        blocks = re.findall(r"^```sh\n(.*?)^```", Path("README.md").read_text(), re.DOTALL | re.MULTILINE)
        script = "\n".join(["trap 'echo \"[exit $?]\"' ERR", *blocks, "wait"]).replace("8080", port)
        log = tmp_path / "log"
        with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server, log.open("a") as output:
            server.answer = answer
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            env = os.environ | {
                "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
                "OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1",
                "OPENAI_API_KEY": "unused",
            }
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            shell = subprocess.Popen(["bash", "-c", script], env=env, start_new_session=True, **streams)
            try:
                shell.wait(240)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
                server.shutdown()
                print(printed := log.read_text())
        return printed, [int(code) for code in re.findall(r"\[exit (\d+)\]", printed)]

    return run


def test_the_support_desk_pays_each_refund_once(follow):
    printed, failures = follow("support-desk", desk)
    assert failures == [3, 1, 137]  # the wait for approval, the budget, the killed server
    assert Path("refunds.csv").read_text() == "A17,40.00\nC90,18.00\n"
    assert '"output": "Refunded $18.00 on C90."' in printed
    with Journal(".stretto/runs.db") as journal:
        assert [run.status for run in journal.runs()] == ["completed"] * 4
        assert "due on Friday" in journal.get("ticket-2").output


def test_the_research_team_remembers_for_one_user(follow):
    _, failures = follow("research-team", team)
    assert not failures
    with Journal(".stretto/runs.db") as journal:
        others, second, first = journal.runs()
    assert "18,000 euros" in first.output
    assert "roof has no insulation" in first.output
    assert "9,500" not in second.input
    assert "9,500" in second.output
    assert "9,500" not in others.output


def test_the_classifier_improves_and_is_served_within_a_budget(follow):
    printed, failures = follow("classifier", sorter)
    assert failures == [1]  # the key with no room
    before, after = map(float, re.findall(r"^Score ([\d.]+)%", printed, re.MULTILINE))
    assert after >= before + 30
    assert "after is better than before" in printed
    assert re.search(r"app +\$1.00 a day +1 call.*\ntiny +\$0.000010 a day +0 calls", printed)
    assert load_blueprint("triage.yaml").metadata.version == "1.0.1"
    assert re.search(r'\{"value":"ledger"\}\n.*Refused with 429: insufficient_quota', printed, re.DOTALL)
