"""Jobs on their way from the outbox through a real Temporal server to workers."""

import asyncio
import json
import secrets
import signal
import ssl
import subprocess
from collections import Counter
from contextlib import asynccontextmanager, closing, suppress

import pytest

from stretto_protocols import ConfigError
from stretto_studio.jobs.temporal_worker import JobWorker
from stretto_studio.settings import Settings
from stretto_studio.studio import Studio


@pytest.fixture
def cluster(postgres_url, temporal_address, monkeypatch):
    monkeypatch.setenv("STRETTO_DATABASE_URL", postgres_url)
    monkeypatch.setenv("STRETTO_TEMPORAL_ADDRESS", temporal_address)
    monkeypatch.setenv("STRETTO_TEMPORAL_TASK_QUEUE", secrets.token_hex(8))
    monkeypatch.setenv("STRETTO_TAKEOVER_SECONDS", "3")


@pytest.fixture
def studio(cluster):
    with Studio() as studio:
        yield studio


@asynccontextmanager
async def working(handler, kind="test", grace=0):
    with Studio() as studio:
        studio.handlers[kind] = handler
        worker, ready = JobWorker(studio), asyncio.Event()
        task = asyncio.create_task(worker.run(grace, ready.set))
        await ready.wait()
        try:
            yield worker
        finally:
            worker.stop()
            await task


def submit(studio, *subjects, kind="test"):
    with studio.database.write() as connection:
        for subject in subjects:
            studio.outbox.submit(connection, kind, subject)


async def emptied(studio):
    async with asyncio.timeout(90):
        while True:
            with studio.database.read() as connection:
                if not connection.exec_driver_sql("SELECT count(*) FROM jobs").scalar():
                    return
            await asyncio.sleep(0.1)


async def test_a_job_that_is_resubmitted_as_it_finishes_runs_again_and_never_twice_at_once(studio):
    calls, active, overlaps = Counter(), set(), []

    async def handle(subject):
        overlaps.append(subject in active)
        active.add(subject)
        calls[subject] += 1
        if calls[subject] < 4:
            submit(studio, subject)
        await asyncio.sleep(int(subject) * 0.003)
        active.remove(subject)

    async with studio.running(), working(handle), working(handle):
        submit(studio, *map(str, range(15)))
        await emptied(studio)
    assert (list(calls.values()), any(overlaps)) == ([4] * 15, False)


async def test_a_handler_that_raises_is_called_again(studio):
    outcomes = [None, OSError("away")]

    async def handle(subject):
        if error := outcomes.pop():
            raise error

    async with studio.running(), working(handle):
        submit(studio, "a")
        await emptied(studio)
    assert outcomes == []


async def test_a_stopping_worker_finishes_what_it_can_and_hands_on_the_rest(studio):
    began, finish, ended = asyncio.Barrier(3), asyncio.Event(), []

    async def first(subject):
        await began.wait()
        await (finish if subject == "short" else asyncio.Event()).wait()
        ended.append(("first", subject))

    async def second(subject):
        ended.append(("second", subject))

    async with studio.running():
        async with working(first, grace=1):
            submit(studio, "short", "long")
            await began.wait()
            asyncio.get_running_loop().call_later(0.1, finish.set)
        async with working(second):
            await emptied(studio)
    assert ended == [("first", "short"), ("second", "long")]


@pytest.mark.timeout(240)
@pytest.mark.parametrize("forgets", [False, True])
async def test_no_job_is_lost_or_cut_short_while_temporal_is_away(
    cluster, temporal_server, monkeypatch, forgets
):
    monkeypatch.setenv("STRETTO_TEMPORAL_ADDRESS", temporal_server.address)
    began, back, ended = asyncio.Event(), asyncio.Event(), []

    async def handle(subject):
        began.set()
        await back.wait()
        ended.append(subject)

    with Studio() as studio:
        async with working(handle, "run"):
            async with studio.running():
                submit(studio, "before", kind="run")
                await began.wait()
                temporal_server.stop()
                try:
                    submit(studio, "meanwhile", kind="run")
                    with pytest.raises(Exception, match=r"connect|transport"):
                        await studio.checks["temporal"]()
                    await asyncio.sleep(4)
                    for file in temporal_server.folder.glob("temporal.db*") if forgets else ():
                        file.unlink()
                finally:
                    await asyncio.to_thread(temporal_server.start)
                await asyncio.sleep(4)
                back.set()
                if not forgets:
                    await emptied(studio)
            with Studio() as restarted:
                async with restarted.running():
                    await emptied(studio)
    assert sorted(ended) == ["before", "meanwhile"]


async def test_mutual_tls(studio, temporal_address, monkeypatch):
    """Through a proxy that ends TLS, since the development server has none."""
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={0} -keyout {0}.key -out {0}.pem"
    leaf = " -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
    for command in (make.format("ca"), make.format("leaf") + leaf):
        subprocess.run(command.split(), check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="ca.pem")
    context.load_cert_chain("leaf.pem", "leaf.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])

    async def copy(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def forward(reader, writer):
        upstream = await asyncio.open_connection(*temporal_address.rsplit(":", 1))
        await asyncio.gather(copy(reader, upstream[1]), copy(upstream[0], writer))

    async def handle(subject):
        handled.append(subject)

    handled = []
    with closing(await asyncio.start_server(forward, "127.0.0.1", ssl=context)) as proxy:
        monkeypatch.setenv("STRETTO_TEMPORAL_ADDRESS", f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        for name, file in (("CA", "ca.pem"), ("CERT", "leaf.pem"), ("KEY", "leaf.key")):
            monkeypatch.setenv(f"STRETTO_TEMPORAL_TLS_{name}", file)
        async with studio.running(), working(handle):
            submit(studio, "a")
            await emptied(studio)
    assert handled == ["a"]


def test_the_command_says_when_it_is_ready_and_stops_on_sigterm(cluster, spawn):
    worker = spawn("worker", "desk.yaml", "--concurrency", "7")
    assert json.loads(worker.stderr.readline())["concurrency"] == 7
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(60) == 0


def test_an_unknown_namespace_is_named(cluster, stretto, monkeypatch):
    monkeypatch.setenv("STRETTO_TEMPORAL_NAMESPACE", "nowhere")
    assert "nowhere" in stretto("worker", code=2).output


def test_a_worker_refuses_a_wrong_model_before_it_takes_jobs(cluster, stretto):
    assert "Cannot tell who serves" in stretto("worker", "--model", "nobody:knows", code=2).output


def test_a_worker_needs_temporal(stretto):
    assert "STRETTO_TEMPORAL_ADDRESS" in stretto("worker", code=2).output


@pytest.mark.parametrize(
    ("name", "value"),
    [("ADDRESS", "https://hunter2@temporal"), ("TLS_CA", "hunter2.pem"), ("TLS_CERT", "desk.yaml")],
)
def test_wrong_settings_are_named_without_their_values(name, value):
    with pytest.raises(ConfigError, match=f"STRETTO_TEMPORAL_{name}") as caught:
        Settings.from_environment({f"STRETTO_TEMPORAL_{name}": value})
    assert value not in str(caught.value)


def test_the_command_line_keeps_its_runs_in_the_shared_database(
    postgres_url, desk, stretto, monkeypatch, tmp_path
):
    monkeypatch.setenv("STRETTO_DATABASE_URL", postgres_url)
    desk(workflow="reviewed", code=3)
    monkeypatch.setenv("STRETTO_HOME", str(tmp_path / "another-machine"))
    assert [run["status"] for run in stretto("runs", "list", "--json").data] == ["waiting"]
    stretto("runs", "approve", "r")
    assert [run["status"] for run in stretto("runs", "list", "--json").data] == ["completed"]
    assert not list(tmp_path.rglob("runs.db"))
