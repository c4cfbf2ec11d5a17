"""The studio's server: runs a second, 1,000 runs at once, a long history and a long run.

    uv run tools/benchmarks/server.py [--langgraph PROGRAM]   throughput, then concurrent
    uv run tools/benchmarks/server.py history
    uv run tools/benchmarks/server.py seed --home FOLDER   then: stretto serve FOLDER/desk.yaml --home FOLDER

--database-url names an empty PostgreSQL database to use in place of SQLite. For the peer:

    uv venv /tmp/langgraph && uv pip install --python /tmp/langgraph 'langgraph-cli[inmem]' langchain-openai

and --langgraph /tmp/langgraph/bin/langgraph. Both run two model calls in a row on a loopback server. Ours
commits each run and step to disk; `langgraph dev` keeps them in memory. It reads /proc, so it needs Linux.
On a busy machine, trust the CPU figures.
"""

import argparse
import asyncio
import json
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import aiohttp
from aiohttp import web
from gateway import HEAD, KEY, MODEL, STRETTO, USAGE, frame, started

BLUEPRINT = f"""\
metadata: {{name: desk}}
providers:
  main: {{model: "openai-chat:{MODEL}"}}
agents:
  triage: {{prompt: Sum up the ticket., provider: main}}
  billing: {{prompt: Resolve it., provider: main}}
  auditor: {{prompt: Check it., provider: main}}
workflows:
  desk: {{pattern: pipeline, agents: {{stages: [triage, billing]}}}}
  audit: {{pattern: pipeline, agents: {{stages: [auditor]}}}}
"""

PEER_GRAPH = f"""\
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

llm = ChatOpenAI(model="{MODEL}")

def agent(prompt):
    async def node(state):
        said = [("system", prompt), ("user", state["messages"][-1].content)]
        return {{"messages": [await llm.ainvoke(said)]}}
    return node

builder = StateGraph(MessagesState)
builder.add_sequence([("triage", agent("Sum up the ticket.")), ("billing", agent("Resolve it."))])
graph = builder.add_edge(START, "triage").compile()
"""

TOPICS = ("I was charged twice", "Where is my parcel", "Please cancel my plan", "The app will not start")
LONG_RUN, SHORT_RUN = "run_long", "run_short"
DAYS = 30


# The model.


def serve_model(port):
    """Streams ten words. Between /hold and /release, calls wait."""
    gate, counts = asyncio.Event(), {"calls": 0, "open": 0}
    gate.set()
    last = {**HEAD, "object": "chat.completion.chunk", "choices": [], "usage": USAGE}
    frames = [frame({"role": "assistant", "content": "word "})] * 10 + [frame({}, "stop")]
    stream = b"".join(frames) + f"data: {json.dumps(last)}\n\ndata: [DONE]\n\n".encode()
    choice = {"index": 0, "message": {"role": "assistant", "content": "word " * 10}, "finish_reason": "stop"}

    async def complete(request):
        streamed = (await request.json()).get("stream")
        counts["open"] += 1
        await gate.wait()
        counts.update(open=counts["open"] - 1, calls=counts["calls"] + 1)
        if streamed:
            return web.Response(body=stream, content_type="text/event-stream")
        return web.json_response({**HEAD, "object": "chat.completion", "choices": [choice], "usage": USAGE})

    async def control(request):
        {"hold": gate.clear, "release": gate.set, "counts": int}[request.match_info["what"]]()
        return web.json_response(counts)

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/{what}", control)])
    web.run_app(app, host="127.0.0.1", port=port, backlog=4096, print=None, access_log=None)


# A made-up history.


def seed(folder, runs, steps=0, home=None):
    """Add `runs` of the last 30 days to the studio in `home` or `folder`, and LONG_RUN if it has `steps`.

    They go into the journal, and the server's own mirror indexes them. Returns the file to serve.
    """
    from stretto_studio.services.access import OPERATOR
    from stretto_studio.studio import Studio

    os.environ["STRETTO_HOME"] = str(home or folder)
    Path(folder).mkdir(parents=True, exist_ok=True)
    (file := Path(folder, "desk.yaml")).write_text(BLUEPRINT)
    rng, now = random.Random(runs), time.time()
    with Studio([file]) as studio:
        desk, audit = (studio.definitions.pin(OPERATOR, name) for name in ("desk", "audit"))
        planned = [(SHORT_RUN, desk, "completed", 100, now), (LONG_RUN, desk, "completed", steps, now)] * (
            steps > 0
        )
        for created in sorted(now - rng.uniform(60, DAYS * 86_400) for _ in range(runs)):
            status = rng.choices(["completed", "failed", "waiting", "cancelled"], [890, 55, 54, 1])[0]
            pinned = audit if rng.random() < 0.001 else desk
            planned.append((f"run_{rng.getrandbits(64):016x}", pinned, status, 2, created))
        for first in range(0, len(planned), 2_000):
            _store(studio, [_made_up(rng, *plan) for plan in planned[first : first + 2_000]])
    return file


def _made_up(rng, run_id, pinned, status, steps, created):
    from stretto_protocols import Entry, Message, ModelReply, Question, RunRecord, Usage, describe
    from stretto_studio.services.runs.changes import titled

    text = f"{rng.choice(TOPICS)}, order {rng.randrange(10**6)}"
    agents = ("auditor",) if pinned.workflow == "audit" else ("triage", "billing")
    entries = []
    for number in range(steps):
        tokens = rng.randrange(50, 2_000), rng.randrange(10, 400)
        usage = Usage(*tokens, cost=(tokens[0] * 0.15 + tokens[1] * 0.6) / 1e6)
        reply = ModelReply(Message.assistant(f"Noted: {text}."), usage, "stop", MODEL)
        asked = describe([Message.system("Resolve it."), Message.user(text)])
        place = (f"r/0/{number}/0", "model", MODEL, f"{pinned.workflow}/{agents[number % len(agents)]}")
        began = created + number / steps
        entries.append(
            Entry(number + 1, "done", *place, asked, describe(reply), usage, began, began + 1 / steps)
        )
    record = RunRecord(run_id, pinned.workflow, text, status=status, created=created, updated=created + 1)
    record.labels = {"stretto.project": pinned.project_id, "stretto.server": {"mode": "real"}}
    record.usage = Usage.total(entry.usage for entry in entries)
    record.output = f"Noted: {text}." if status == "completed" else None
    record.error = "RateLimitError: Too many requests." if status == "failed" else None
    if status == "waiting":
        record.pending = [Question("q1", "approval", "Approve refund({})?", None, "refund", {})]
    row = {name: getattr(pinned, name) for name in ("project_id", "workflow", "workflow_id", "version_id")}
    row |= {"id": run_id, "shelf": pinned.project_id, "version": pinned.number, "created": created}
    row |= {"source": "api", "simulated": False, "status": "running", **titled(text)}
    row["thread"] = f"customer-{rng.randrange(1_000)}" if rng.random() < 0.2 else None
    return row, record, entries


def _store(studio, made):
    from stretto_studio.storage.runs import runs

    async def write(record, entries):
        await (await studio.journal.acquire(record.id, record, entries)).release()

    async def write_all():
        await asyncio.gather(*[write(record, entries) for _, record, entries in made])

    with studio.database.write() as connection:
        connection.execute(runs.insert(), [row for row, _, _ in made])
    asyncio.run(write_all())
    while studio.runs.index.catch_up():
        pass


# Measuring.


class Client:
    def __init__(self, target):
        self.target = target
        self.session = aiohttp.ClientSession(
            f"http://127.0.0.1:{target.port}",
            headers={"authorization": f"Bearer {KEY}"},
            raise_for_status=True,
            connector=aiohttp.TCPConnector(limit=0),
        )

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.session.close()

    async def __call__(self, path, body=None):
        async with self.session.request("GET" if body is None else "POST", path, json=body) as response:
            return await response.json()

    async def result(self, request):
        """The milliseconds from submitting a run to having its output."""
        began = time.perf_counter()
        if request is OURS:
            async with self.session.get(f"/api/runs/{(await self(*OURS))['id']}/events") as events:
                assert '"output":"word' in await events.text()
        else:
            assert "word" in (await self("/runs/wait", PEERS[1]))["messages"][-1]["content"]
        return (time.perf_counter() - began) * 1_000

    async def timed(self, *request):
        began = time.perf_counter()
        await self(*request)
        return (time.perf_counter() - began) * 1_000

    async def submit(self, path, body, count, clients):
        """Each submission's milliseconds."""
        left, times = iter(range(count)), []

        async def client():
            times.extend([await self.timed(path, body) for _ in left])

        await asyncio.gather(*[client() for _ in range(clients)])
        return times


def spread(times):
    ordered = sorted(times)
    return f"p50 {statistics.median(ordered):.1f} ms, p99 {ordered[int(len(ordered) * 0.99)]:.1f} ms"


async def until(check, seconds=600):
    async with asyncio.timeout(seconds):
        while not await check():
            await asyncio.sleep(0.1)


OURS = ("/api/runs", {"workflow": "desk", "input": TOPICS[0]})
PEERS = ("/runs", {"assistant_id": "desk", "input": {"messages": [{"role": "user", "content": TOPICS[0]}]}})


async def is_idle(api):
    return not (await api("/api/runs?status=queued&status=running&limit=1"))["items"]


async def require_success(api):
    assert not (failed := (await api("/api/runs?status=failed&status=cancelled&limit=1"))["items"]), failed


async def throughput(name, target, model, request, count):
    async with Client(target) as api, Client(model) as upstream:

        async def batch(count, clients):
            wanted = (await upstream("/counts"))["calls"] + 2 * count

            async def is_done():
                return (await upstream("/counts"))["calls"] >= wanted and (
                    request is PEERS or await is_idle(api)
                )

            times = await api.submit(*request, count, clients)
            await until(is_done)
            return times

        await batch(5, 1)
        alone = await batch(20, 1)
        results = [await api.result(request) for _ in range(20)]
        began, cpu = time.perf_counter(), target.cpu_seconds()
        loaded = await batch(count, 16)
        seconds, cpu = time.perf_counter() - began, target.cpu_seconds() - cpu
        if request is OURS:
            await require_success(api)
    print(f"{name}: {count / seconds:.0f} runs/s, {cpu / count * 1_000:.1f} ms of CPU a run")
    print(f"  submitting alone: {spread(alone)}; with 16 clients: {spread(loaded)}")
    print(f"  from submitting to the result, alone: {spread(results)}", flush=True)


async def concurrent(target, model, count):
    async with Client(target) as api, Client(model) as upstream:
        calls, run_id = (await upstream("/counts"))["calls"], (await api(*OURS))["id"]
        await until(lambda: is_idle(api))
        paths = ["/api/projects", f"/api/runs/{run_id}", "/api/runs"]

        async def probe(label, is_over):
            times, unhealthy, began, cpu = [], 0, time.perf_counter(), target.cpu_seconds()
            while not times or not await is_over(time.perf_counter() - began):
                times += [await api.timed(path) for path in paths]
                async with api.session.get("/api/health", raise_for_status=False) as health:
                    unhealthy += not health.ok
                await asyncio.sleep(0.05)
            seconds, cpu = time.perf_counter() - began, target.cpu_seconds() - cpu
            print(
                f"{label:<22}{seconds:5.1f} s {cpu:5.1f} s CPU {target.megabytes():4.0f} MB  {spread(times)}"
            )
            if unhealthy:
                print(f"  {unhealthy} health checks failed")

        async def under_way():
            return [run["id"] for run in (await api("/api/runs?status=running&limit=1000"))["items"]]

        async def a_while(seconds):
            return seconds > 3

        async def all_open(_):
            return (await upstream("/counts"))["open"] >= count

        await probe("idle", a_while)
        await upstream("/hold")
        submitting = asyncio.create_task(api.submit(*OURS, count, 16))
        async with asyncio.timeout(600):
            await probe("starting", all_open)
            await submitting
            await probe(f"{count:,} in a model call", a_while)
            streams = [await api.session.get(f"/api/runs/{each}/events") for each in await under_way()]
            await probe("each followed, too", a_while)
            for stream in streams:
                stream.close()
            await upstream("/release")
            await probe("all answered at once", lambda _: is_idle(api))
        await require_success(api)
        assert (await upstream("/counts"))["calls"] == calls + 2 * count + 2


async def reads(target):
    """The median milliseconds of each read, and the server's CPU for it."""
    async with Client(target) as api:
        run = await api(f"/api/runs/{SHORT_RUN}")
        since = datetime.fromtimestamp(time.time() - DAYS / 2 * 86_400, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        project, pinned = f"project={run['project_id']}", run["pins"]["version_id"]
        middle = (await api(f"/api/runs?until={since}"))["next"]
        filters = (
            *("", project, f"cursor={middle}", f"until={since}", "status=failed", "status=running"),
            *("status=waiting&status=failed", "workflow=desk", "workflow=audit", f"version={pinned}"),
            *("agent=billing", "agent=auditor", "thread=customer-7", "source=cli", "simulated=true"),
            *("q=where", "q=where is my parcel, order 123", "q=run_ab", "workflow=audit&status=completed"),
        )
        paths = [f"/api/runs?{each}" for each in filters]
        paths += [f"/api/questions?{project}", f"/api/usage?{project}", "/api/usage?interval=hour"]
        paths += [f"/api/runs/{SHORT_RUN}", f"/api/runs/{LONG_RUN}", f"/api/runs/{LONG_RUN}/steps/9000"]
        found = []
        for path in paths:
            rows, cpu = len((await api(path)).get("items", ())), target.cpu_seconds()
            median = statistics.median([await api.timed(path) for _ in range(20)])
            found.append((path, f"{median:8.1f}{(target.cpu_seconds() - cpu) * 50:6.1f}{rows or '':>6}"))
        return found


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", nargs="?", choices=["throughput", "concurrent", "history", "seed", "model"])
    parser.add_argument("--runs", type=int, help="1,000; for history and seed, 100,000")
    parser.add_argument("--steps", type=int, default=10_000, help="of the seeded run 'run_long'")
    parser.add_argument("--home", help="the studio's folder; a temporary one by default")
    parser.add_argument("--database-url")
    parser.add_argument("--langgraph", help="the peer's program")
    parser.add_argument("--port", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    if options.what == "model":
        return serve_model(options.port)
    os.environ["STRETTO_DATABASE_URL"] = options.database_url or ""
    if options.what == "seed":
        home = options.home or parser.error("seed needs --home")
        return print(seed(home, 100_000 if options.runs is None else options.runs, options.steps))

    with ExitStack() as stack:
        folder = options.home or stack.enter_context(tempfile.TemporaryDirectory())
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, "desk.yaml").write_text(BLUEPRINT)
        model = stack.enter_context(started([sys.executable, os.path.abspath(__file__), "model"], folder))
        home = Path(folder, ".stretto")
        shared = {"OPENAI_BASE_URL": f"http://127.0.0.1:{model.port}/v1", "OPENAI_API_KEY": "none"}

        def ours():
            database = {"STRETTO_DATABASE_URL": options.database_url or ""}
            command = [*STRETTO, "serve", "desk.yaml", "--home", str(home)]
            return started(command, folder, STRETTO_API_KEY=KEY, **shared, **database)

        if options.what == "history":
            sizes, columns = (1_000, options.runs or 100_000), []
            for added, steps in ((sizes[0], 10_000), (sizes[1] - sizes[0], 0)):
                seed(folder, added, steps, home)
                with ours() as target:
                    columns.append(asyncio.run(reads(target)))
            print(f"{'':<46}{sizes[0]:>15,} runs{sizes[1]:>15,} runs\n{'':<46}" + "      ms   CPU  rows" * 2)
            for (path, small), (_, large) in zip(*columns, strict=True):
                print(f"{path[:45]:<46}{small}{large}")
            return None
        with ours() as target:
            count = options.runs or 1_000
            if options.what != "concurrent":
                asyncio.run(throughput("Stretto", target, model, OURS, count))
            if options.what != "throughput":
                asyncio.run(concurrent(target, model, count))
        if options.langgraph:
            Path(folder, "peer.py").write_text(PEER_GRAPH)
            config = {"dependencies": ["."], "graphs": {"desk": "./peer.py:graph"}}
            Path(folder, "langgraph.json").write_text(json.dumps(config))
            command = [options.langgraph, "dev", "--no-browser", "--no-reload", "--allow-blocking"]
            command += ["--n-jobs-per-worker", "100", "--server-log-level", "warning"]
            offline = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "1"}
            with started(command, folder, LANGSMITH_TRACING="false", **offline, **shared) as target:
                asyncio.run(throughput("langgraph dev", target, model, PEERS, count))
    return None


if __name__ == "__main__":
    main()
