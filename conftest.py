"""Settings for every test: no provider is reachable unless the test sets one up."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

PROVIDER_SUFFIXES = ("_API_KEY", "_BASE_URL", "_API_BASE", "_AUTH_TOKEN")
PROVIDER_PREFIXES = ("OPENAI_", "ANTHROPIC_", "OLLAMA_", "LANGFUSE_", "OTEL_", "STRETTO_MODEL")
DEPLOYMENT_PREFIXES = ("STRETTO_DATABASE_", "STRETTO_TEMPORAL_")
SERVICE_FIXTURES = {"postgres_url", "postgres_server", "temporal_address", "temporal_server"}

for variable in list(os.environ):
    if variable.endswith(PROVIDER_SUFFIXES) or variable.startswith(PROVIDER_PREFIXES + DEPLOYMENT_PREFIXES):
        del os.environ[variable]

# Many tests start a process that imports an SDK, which takes seconds if its bytecode may not be kept.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# A shell's background job ignores Ctrl-C, and so would the processes that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_itemcollected(item):
    if SERVICE_FIXTURES.intersection(getattr(item, "fixturenames", ())):
        item.add_marker(pytest.mark.slow)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="pass --slow"))


@pytest.fixture(autouse=True)
def _private_home(tmp_path, monkeypatch):
    monkeypatch.setenv("STRETTO_HOME", str(tmp_path / "stretto-home"))


@pytest.fixture
def live_url():
    """The root address of a server that speaks the OpenAI and Anthropic APIs."""
    url = os.environ.get("STRETTO_LIVE_URL")
    if url:
        return url.rstrip("/")
    if os.environ.get("STRETTO_LIVE_REQUIRED"):
        pytest.fail("STRETTO_LIVE_REQUIRED is set but STRETTO_LIVE_URL is not")
    pytest.skip("set STRETTO_LIVE_URL to run against a real model")


@pytest.fixture
def live_model_name():
    return os.environ.get("STRETTO_LIVE_MODEL", "smollm2")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["content-length"]))
        status, kind, text = self.server.answer(self)
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def loopback():
    """`loopback(answer)` starts an HTTP server, and gives its address.

    `answer` gets each POST's `path`, `headers` and `body`, and returns (status, content type, text).
    """

    def start(answer):
        server = running.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
        server.answer = answer
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        running.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    with ExitStack() as running:
        yield start


@pytest.fixture
def start_python():
    """`start_python(code, *arguments)` gives a process with text pipes, which ends with the test."""

    def start(code, *arguments, **options):
        command = [sys.executable, "-c", code, *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        process = running.enter_context(subprocess.Popen(command, **pipes | options))
        running.callback(process.kill)
        return process

    with ExitStack() as running:
        yield start


def _program(name):
    if found := shutil.which(name):
        return found
    if os.environ.get("STRETTO_SERVICES_REQUIRED") == "1":
        pytest.fail(f"STRETTO_SERVICES_REQUIRED is set but {name} is not on PATH")
    pytest.skip(f"{name} is not on PATH")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class PostgresServer:
    """A server of the tests' own. A test may stop it, and must then start it again."""

    def __init__(self, folder):
        self.folder, self.port = folder, _free_port()
        self.url = f"postgresql://stretto@127.0.0.1:{self.port}/postgres"
        self._as_owner = []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            self._as_owner = [_program("runuser"), "-u", "nobody", "--"]
        self._run(
            "initdb", "--username=stretto", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"
        )

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off -c max_connections=300"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def _run(self, name, *arguments):
        command = [*self._as_owner, _program(name), *arguments, "--pgdata=data"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def postgres_server():
    # Not under pytest's own temporary folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="stretto-postgres-") as folder:
        server = PostgresServer(folder)
        server.start()
        yield server
        server.stop()


@pytest.fixture
def postgres_url(request):
    """A new, empty database, on the server at STRETTO_TEST_POSTGRES_URL or else on the tests' own."""
    import psycopg

    server = os.environ.get("STRETTO_TEST_POSTGRES_URL") or request.getfixturevalue("postgres_server").url
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    yield urlsplit(server)._replace(path=f"/{name}").geturl()
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def either_database(request, tmp_path):
    """Where a store goes: a path, and then a URL."""
    return tmp_path / "store.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")


class TemporalServer:
    """A server of the tests' own. A test may stop it, and must then start it again."""

    def __init__(self, folder: Path):
        self.folder, self.port = folder, _free_port()
        self.address = f"127.0.0.1:{self.port}"

    def start(self):
        program, log = _program("temporal"), self.folder / "log"
        options = ["--headless", "--ip=127.0.0.1", f"--port={self.port}", "--db-filename=temporal.db"]
        with log.open("a") as output:
            self._process = subprocess.Popen(
                [program, "server", "start-dev", *options, "--sqlite-pragma=synchronous=off"],
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )
        probe = [program, "operator", "namespace", "describe", "-n", "default", f"--address={self.address}"]
        deadline = time.monotonic() + 90
        while subprocess.run(probe, capture_output=True).returncode:
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                pytest.fail(f"Temporal did not start:\n{log.read_text()}")
            time.sleep(0.5)

    def stop(self):
        self._process.kill()
        self._process.wait()


@pytest.fixture(scope="session")
def temporal_server(tmp_path_factory):
    server = TemporalServer(tmp_path_factory.mktemp("temporal"))
    server.start()
    yield server
    server.stop()


@pytest.fixture
def temporal_address(request):
    """`host:port` of a server that other tests use too, so take a task queue of your own."""
    given = os.environ.get("STRETTO_TEST_TEMPORAL_ADDRESS")
    return given or request.getfixturevalue("temporal_server").address
