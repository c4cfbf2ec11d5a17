import json
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import pytest
import uvicorn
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

    def reply_to(self, request):
        """`None` drops the connection."""
        self.server.requests.append(request)
        script = self.server.script
        return script.pop(0) if script else f"re: {request['messages'][-1]['content']}"

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if (reply := self.reply_to(request)) is None:
            return None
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


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def database(request, monkeypatch):
    """Runs the test on each kind of database."""
    if request.param == "postgresql":
        monkeypatch.setenv("STRETTO_DATABASE_URL", request.getfixturevalue("postgres_url"))
    return request.param


class Api(httpx2.Client):
    """`api("POST /runs", body, status=201, project=ID)` checks the status, and gives the reply's data."""

    def __call__(self, route, body=None, status=None, **query):
        method, path = route.split(" ", 1)
        response = self.request(method, f"/api{path}", json=body, params=query or None)
        assert response.status_code == status if status else response.is_success, response.text
        is_json = response.content and response.headers.get("content-type") == "application/json"
        return response.json() if is_json else response.text

    def until(self, path, *statuses, seconds=60):
        """The object at `path`, once its status is one of these."""
        deadline = time.monotonic() + seconds
        while (found := self(f"GET {path}"))["status"] not in statuses:
            assert time.monotonic() < deadline, found
            time.sleep(0.02)
        return found

    def using(self, key=None):
        """Another client of the same server."""
        other = Api(
            base_url=self.base_url, headers={"authorization": f"Bearer {key}"} if key else {}, timeout=60
        )
        other.studio, other.cleanup = self.studio, self.cleanup
        self.cleanup.callback(other.close)
        return other

    def member(self, project, role="editor"):
        """A client with a new key for one project."""
        return self.using(self.studio.keys.create(secrets.token_hex(4), project=project, role=role))


@pytest.fixture
def serve(server):
    """`serve(*files, config=)` starts a server in this process, and gives an admin's client.

    Every agent's model is on the loopback `server`, unless `models=` says otherwise.
    `client.studio` has the services, and `client.cleanup.close()` stops it all.
    """
    from stretto_studio.gateway.compose import open_gateway
    from stretto_studio.launch import ModelChoice
    from stretto_studio.server.app import Server
    from stretto_studio.studio import Studio

    def start(*files, config=None, models=None):
        cleanup = everything.enter_context(ExitStack())
        models = models or ModelChoice("openai-chat:gpt-4o-mini", server.url)
        studio = cleanup.enter_context(Studio(files, config and Path(config), models))
        app = Server(studio, cleanup.enter_context(open_gateway(studio, log_calls=False)))
        listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        http = uvicorn.Server(
            uvicorn.Config(app, lifespan="on", log_config=None, timeout_graceful_shutdown=1)
        )
        thread = threading.Thread(target=http.run, args=([listener],), daemon=True)
        thread.start()
        cleanup.callback(thread.join)
        cleanup.callback(setattr, http, "should_exit", True)
        anonymous = cleanup.enter_context(Api(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}"))
        anonymous.studio, anonymous.cleanup = studio, cleanup
        return anonymous.using(studio.keys.create(secrets.token_hex(4), admin=True))

    with ExitStack() as everything:
        yield start


@pytest.fixture
def api(serve):
    """An admin's client of a server that serves desk.yaml."""
    return serve("desk.yaml")
