import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from stretto_studio.cli import app

BLUEPRINT = """\
metadata: {name: desk}
providers:
  main: {model: gpt-4o-mini, max_retries: 0}
tools:
  pay: {python: desk_tools.py:pay, approval: true}
  ask_colour: {python: desk_tools.py:ask_colour, idempotent: true}
  stall: {python: desk_tools.py:stall}
agents:
  first: {prompt: Begin., provider: main}
  second: {prompt: Finish., provider: main, tools: [pay, ask_colour, stall]}
workflows:
  desk:
    pattern: pipeline
    agents: {stages: [first, second]}
  reviewed:
    pattern: human_in_the_loop
    agents: {agent: first}
"""

TOOLS = """\
import asyncio
from stretto_patterns import ask

def pay(to: str, usd: float) -> str:
    print("noise from a tool")
    with open("paid.txt", "a") as file:
        file.write(f"{to!r} {usd}\\n")
    return "paid"

async def ask_colour() -> str:
    return await ask("Which colour?")

async def stall() -> str:
    print("stalling", flush=True)
    await asyncio.Event().wait()
"""


class ModelServer(BaseHTTPRequestHandler):
    """Chat Completions from a script of texts, lists of tool calls and (status, message) errors."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        reply = (
            self.server.script.pop(0) if self.server.script else f"re: {request['messages'][-1]['content']}"
        )
        if isinstance(reply, tuple):
            return self.send(reply[0], "application/json", json.dumps({"error": {"message": reply[1]}}))
        message = {"role": "assistant", "content": reply}
        if isinstance(reply, list):
            calls = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in reply]
            listed = [
                {"index": n, "id": f"c{n}", "type": "function", "function": c} for n, c in enumerate(calls)
            ]
            message = {"role": "assistant", "tool_calls": listed}
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "delta" if request.get("stream") else "message": message,
        }
        body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}})
        if request.get("stream"):
            return self.send(200, "text/event-stream", f"data: {body}\n\ndata: [DONE]\n\n")
        return self.send(200, "application/json", body)

    def send(self, status, kind, body):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), ModelServer) as server:
        server.script, server.requests, server.url = [], [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The working directory, with desk.yaml in it."""
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "desk.yaml").write_text(BLUEPRINT)
    (folder / "desk_tools.py").write_text(TOOLS)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name in ("UV_RUN_RECURSION_DEPTH", "FORCE_COLOR", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def stretto():
    """Runs the command in this process, checks its exit code, and undoes what it did to the environment."""

    def call(*words, code=0, stdin=None):
        before = dict(os.environ)
        result = CliRunner().invoke(app, [str(word) for word in words], stdin, catch_exceptions=False)
        os.environ.clear()
        os.environ.update(before)
        assert result.exit_code == code, result.output
        if "--json" in words:
            result.data = json.loads(result.stdout)
        return result

    return call


@pytest.fixture
def desk(stretto, server):
    """Starts the run `r` on the loopback server."""

    def start(*words, workflow="desk", code=0):
        return stretto(
            "run", "desk.yaml", workflow, "hi", "--base-url", server.url, "--run-id", "r", *words, code=code
        )

    return start


@pytest.fixture
def spawn():
    """Starts the command as a process of its own."""
    processes = []

    def start(*words, **options):
        program = [sys.executable, "-c", "from stretto_studio.cli import main; main()", *words]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(subprocess.Popen(program, encoding="utf-8", **streams | options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()
