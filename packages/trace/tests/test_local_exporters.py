import asyncio
import io
import json
import os
import random
import subprocess
import sys

import pytest

from stretto_patterns import Agent, MockLLM, Pipeline, ToolCall
from stretto_protocols import ConfigError, Message, ModelReply, Price, Usage, register_secret
from stretto_trace import (
    ConsoleExporter,
    JsonlExporter,
    SSEStream,
    TraceEvent,
    TraceEventBus,
    TraceFileError,
    event_to_dict,
    read_events,
)

posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes, modes and limits")


def test_the_console_writes_to_stderr_and_shows_no_content_unasked(capsys):
    with ConsoleExporter() as exporter:
        agent = Agent("clerk", MockLLM(["private answer"], price=(3, 15)))
        agent.set_trace_bus(TraceEventBus([exporter])).run_sync("private question")
    out, err = capsys.readouterr()
    assert out == ""
    assert [line.split()[2] for line in err.splitlines()] == [
        *("agent_start", "model_start", "model_end", "agent_end")
    ]
    assert "in=4 out=4 cost=$0.000072" in err
    assert "private" not in err


def test_control_characters_from_a_model_stay_text():
    hostile = "a\x1b[2J\x9b31m\r\n\u202eb\x07\ud800"
    with ConsoleExporter(output := io.StringIO(), include_content=True) as exporter:
        agent = Agent("a", MockLLM([ToolCall(hostile), hostile]), tools=[idle])
        agent.set_trace_bus(TraceEventBus([exporter])).run_sync("go")
    lines = output.getvalue().removesuffix("\n").split("\n")
    assert len(lines) == 8
    assert all(line.isprintable() for line in lines)
    assert "output=a\\u001b[2J" in lines[-1]


def idle() -> str:
    """Does nothing."""
    return ""


async def test_a_run_comes_back_from_its_file_with_cache_tokens_and_cost(tmp_path):
    reply = ModelReply(Message.assistant("héllo\u2028"), Usage(12_100, 50, 10_000, 2_000), "stop", "mock")
    live = []
    with JsonlExporter(path := tmp_path / "new" / "trace.jsonl") as exporter:
        flow = Pipeline([Agent("a", MockLLM([reply], price=Price(3, 15, 0.3, 3.75)))])
        await flow.set_trace_bus(TraceEventBus([exporter, live.append])).run("go")
    stored = list(read_events(path))
    assert [event_to_dict(event, include_content=True) for event in live] == [
        json.loads(line) for line in path.read_text("utf-8").splitlines()
    ]
    assert [(e.step_id, e.parent_id, e.timestamp) for e in stored] == [
        (e.step_id, e.parent_id, e.timestamp) for e in live
    ]
    usage = stored[3].payload["usage"]
    assert (usage["input_tokens"], usage["cost"]) == (12_100, pytest.approx(0.01155))
    assert stored[-1].payload["output"] == "héllo\u2028"
    assert os.name != "posix" or path.stat().st_mode & 0o777 == 0o600


def test_any_payload_becomes_strict_json_without_secrets():
    register_secret(secret := 'pl"anted\\key-12345')
    loop = {}
    loop["self"] = loop
    payload = {"nan": float("nan"), "loop": loop, "set": {1}, (1, 2): object(), secret: [ValueError(secret)]}
    data = event_to_dict(TraceEvent("odd", payload=payload), include_content=True)
    assert "anted" not in json.dumps(data, allow_nan=False)
    assert data["payload"]["[secret]"] == ["[secret]"]


def test_without_an_opt_in_only_names_and_figures_remain():
    payload = {"output": 4111111111111111, "note": "x", "tool": "t", "n": 2, "metadata": {"a": "x", "b": 1}}
    assert event_to_dict(TraceEvent("e", payload=payload))["payload"] == {
        "tool": "t",
        "n": 2,
        "metadata": {"b": 1},
    }


WRITER = """
import itertools, sys
from stretto_trace import JsonlExporter, TraceEvent
exporter = JsonlExporter(sys.argv[1])
for n in itertools.count():
    exporter.export_event(TraceEvent("tick", sys.argv[2], payload={"n": n, "pad": "x" * (n % 500)}))
    print(n, flush=True)
"""


def test_a_kill_loses_no_finished_line_of_processes_that_share_a_file(tmp_path):
    path, chance, finished = tmp_path / "trace.jsonl", random.Random(1), {}
    writers = {
        name: subprocess.Popen([sys.executable, "-c", WRITER, path, name], stdout=subprocess.PIPE)
        for name in "ab"
    }
    for writer in writers.values():
        for _ in range(chance.randrange(50, 500)):
            writer.stdout.readline()
    for writer in writers.values():
        writer.kill()
    for name, writer in writers.items():
        with writer:
            finished[name] = int([b"49", *writer.stdout.read().split(b"\n")[:-1]][-1])
    events = list(read_events(path))
    for name, last in finished.items():
        numbers = [event.payload["n"] for event in events if event.agent_name == name]
        assert numbers == list(range(len(numbers)))
        assert len(numbers) > last


def test_a_file_cut_at_any_byte_can_be_read_and_added_to(tmp_path):
    path = tmp_path / "trace.jsonl"
    with JsonlExporter(path) as exporter:
        exporter.export_event(TraceEvent("first"))
        start = path.stat().st_size
        exporter.export_event(TraceEvent("cut", payload={"text": "é漢"}))
    whole = path.read_bytes()
    for size in range(start, len(whole) - 1):
        path.write_bytes(whole[:size])
        with JsonlExporter(path) as exporter:
            exporter.export_event(TraceEvent("next"))
        assert [event.event_type for event in read_events(path)] == ["first", "next"]


@pytest.mark.parametrize(
    ("line", "said"), [("hello", "not JSON"), ("[1]", "not a trace event"), ('{"v":2}', "format 2.*Upgrade")]
)
def test_a_file_that_is_no_trace_is_refused(tmp_path, line, said):
    (path := tmp_path / "other").write_text(line)
    with pytest.raises(TraceFileError, match=f"line 1.*{said}"):
        list(read_events(path))


def test_a_path_that_cannot_be_written_is_refused_at_once(tmp_path):
    with pytest.raises(ConfigError, match="another path"):
        JsonlExporter(tmp_path)


def test_after_a_stalled_write_lines_go_through_the_queue_in_order(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("stretto_trace.exporters.jsonl.STALL_SECONDS", -1)
    with JsonlExporter(path := tmp_path / "trace.jsonl") as exporter:
        for name in "abc":
            exporter.export_event(TraceEvent(name))
    assert exporter.buffered
    assert "stalled" in caplog.text
    assert [event.event_type for event in read_events(path)] == ["a", "b", "c"]


@posix
async def test_a_pipe_that_nobody_reads_does_not_hold_up_a_run(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    exporter = JsonlExporter(path)
    await Agent("a", MockLLM()).set_trace_bus(TraceEventBus([exporter])).run("go")
    with path.open() as pipe:
        exporter.shutdown()
        assert len(pipe.readlines()) == 4


@posix
def test_a_full_disk_is_counted_and_queued_lines_are_written_at_exit(tmp_path):
    code = """
import resource
from stretto_trace import JsonlExporter, TraceEvent
direct = JsonlExporter("direct")
resource.setrlimit(resource.RLIMIT_FSIZE, (200, -1))
for name in ("fits", "cut", "lost"):
    direct.export_event(TraceEvent(name))
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
direct.export_event(TraceEvent("again"))
print(direct.dropped)
queued = JsonlExporter("queued", buffered=True)
for _ in range(500):
    queued.export_event(TraceEvent("tick"))
"""
    done = subprocess.run([sys.executable, "-B", "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "2\n"
    assert "JsonlExporter has dropped 1" in done.stderr
    assert [event.event_type for event in read_events(tmp_path / "direct")] == ["fits", "again"]
    assert len(list(read_events(tmp_path / "queued"))) == 500


def fields(frame):
    return dict(line.split(": ", 1) for line in frame.removesuffix("\n\n").split("\n"))


def emit(bus, *names, run_id=None):
    for name in names:
        bus.emit(TraceEvent(name, run_id=run_id))


async def read_all(frames):
    found = [fields(frame) async for frame in frames]
    return [each["data"] if "event" in each else json.loads(each["data"])["event_type"] for each in found]


async def test_sse_replays_after_the_last_id_then_follows_other_threads():
    stream = SSEStream(bus := TraceEventBus())
    emit(bus, "a", "b")
    last = fields(await anext(stream.frames()))["id"]
    client = asyncio.create_task(read_all(stream.frames(last)))
    await asyncio.sleep(0)
    await asyncio.to_thread(emit, bus, "c\n\ndata: forged")
    stream.close()
    emit(bus, "too late")
    assert await client == ["b", "c\n\ndata: forged"]
    for unknown in ("0a0a0a0a-1", "nonsense", last + "x"):
        assert len(await read_all(stream.frames(unknown))) == 3


@pytest.mark.parametrize("bound", [{"max_events": 2}, {"max_chars": 400}])
async def test_sse_tells_a_slow_client_what_it_missed(bound):
    stream = SSEStream(bus := TraceEventBus(), **bound)
    emit(bus, "a")
    await anext(frames := stream.frames())
    emit(bus, *"bcdef")
    stream.close()
    assert await read_all(frames) == ['{"missed":3}', "e", "f"]


async def test_sse_keeps_a_heartbeat_while_only_other_runs_are_busy():
    stream = SSEStream(bus := TraceEventBus(), heartbeat_seconds=0.01)
    frames = stream.frames(run_id="mine")
    first = asyncio.ensure_future(anext(frames))
    while not first.done():
        emit(bus, "noise", run_id="other")
        await asyncio.sleep(0.001)
    assert first.result() == ": heartbeat\n\n"
    await Agent("a", MockLLM(["private"])).set_trace_bus(bus).run("private", run_id="mine")
    stream.close()
    rest = [frame async for frame in frames if frame.startswith("id")]
    assert len(rest) == 4
    assert "private" not in "".join(rest)


def test_a_trace_can_be_under_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with JsonlExporter("~/trace.jsonl") as exporter:
        exporter.export_event(TraceEvent("note"))
    assert (tmp_path / "trace.jsonl").exists()
    assert [event.event_type for event in read_events("~/trace.jsonl")] == ["note"]
