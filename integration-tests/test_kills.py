"""Real `kill -9`s at random moments lose no finished step and repeat no side effect."""

import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

from stretto_trace import Journal

# It imports once, and forks a fresh executor for each line that it reads. Everything that an executor
# does goes into the file `world` first, with one unbuffered append.
WORKER = """
import asyncio, os, random, sys, traceback
from stretto_patterns import Agent, FanOutFanIn, MockLLM, Pipeline, RunPaused, ToolCall, UseResult
from stretto_patterns import tool
from stretto_protocols import current_scope
from stretto_trace import Journal

def log(what):
    scope = current_scope()
    os.write(world, f"{what} {scope.run.id} {scope.address} {os.getpid()}\\n".encode())

async def act(what):
    await asyncio.sleep(random.uniform(0, 0.002))
    log(what)
    await asyncio.sleep(random.uniform(0, 0.002))
    return what

@tool
async def pay() -> str:
    return await act("paid")

@tool(idempotent=True)
async def look() -> str:
    return await act("looked")

def reply(request):
    log("asked")
    if request.messages[-1].role == "tool":
        return " ".join(message.content for message in request.messages if message.role == "tool")
    return [ToolCall("pay"), ToolCall("look")]

class Witness:
    "Notes each step that the flow's code has seen finish."
    def emit(self, event):
        if event.event_type in ("model_end", "tool_end") and event.payload["status"] == "ok":
            os.write(world, f"finished {event.run_id} {event.step_id} {os.getpid()}\\n".encode())

def agent(name):
    return Agent(name, MockLLM([reply], delay=0.001), tools=[pay, look])

flow = Pipeline([agent("a"), FanOutFanIn([agent("b"), agent("c")], agent("d")), agent("e")])
flow.set_trace_bus(Witness())

async def see_through(run_id):
    try:
        await flow.run("go", run_id=run_id, thread=run_id)
    except RunPaused as pause:
        os.write(world, "".join(f"{q.kind} {run_id} {q.address} {q.tool}\\n" for q in pause.pending).encode())
        lines = [line.split() for line in open("world")]
        paid = {line[2] for line in lines if line[:2] == ["paid", run_id]}
        done = {q.id: q.address.rpartition("/")[0] in paid for q in pause.pending}
        await flow.resume(run_id, {id: UseResult("paid") if done[id] else True for id in done})

async def main(run_ids):
    flow.set_journal(Journal("runs.db"))
    await asyncio.gather(*map(see_through, run_ids))

world = os.open("world", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
for line in sys.stdin:
    if not (pid := os.fork()):
        try:
            asyncio.run(main(line.split()))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    print(pid, flush=True)
    sys.stdin.readline()  # until then the child is not reaped, so its id cannot become another's
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
"""


def execute(worker, run_ids, kill_after=None):
    """Whether the executor was killed before it finished."""
    print(*run_ids, file=worker.stdin, flush=True)
    pid = int(worker.stdout.readline())
    if kill_after is not None:
        time.sleep(kill_after)
        os.kill(pid, signal.SIGKILL)
    print(file=worker.stdin, flush=True)
    code = int(worker.stdout.readline())
    assert code in (0, -signal.SIGKILL)
    return code != 0


@pytest.mark.parametrize("kills", [15, pytest.param(200, marks=[pytest.mark.slow, pytest.mark.timeout(600)])])
def test_kills_lose_no_finished_step_and_repeat_no_side_effect(tmp_path, kills):
    rng, killed, batches = random.Random(kills), 0, 1
    #: For each step, how many lines the world had when the step was first found committed.
    committed = {}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WORKER], cwd=tmp_path, text=True, **pipes) as worker:
        began = time.monotonic()
        execute(worker, ["0a", "0b"])
        span = time.monotonic() - began
        while killed < kills:
            run_ids, batches = [f"{batches}a", f"{batches}b"], batches + 1
            while execute(worker, run_ids, rng.uniform(0, span) if killed < kills else None):
                killed, span = killed + 1, span * 1.1
                lines = (tmp_path / "world").read_text().splitlines()
                if rng.random() < 0.5:
                    continue  # the next executor is the first to open what the kill left
                with Journal(tmp_path / "runs.db") as journal:
                    assert journal.runs(status="running") == []
                    for run in journal.runs(limit=2):
                        for step in journal.steps(run.id):
                            if step.status == "done":
                                committed.setdefault((run.id, step.address), len(lines))
            span *= 0.8  # keeps most kills inside a run, however fast the machine is

    journal = Journal(tmp_path / "runs.db")
    runs = journal.runs(limit=None)
    assert [(run.status, run.output) for run in runs] == [("completed", "paid looked")] * 2 * batches
    assert {len(journal.messages(run.id)) for run in runs} == {2}
    world = [line.split() for line in (tmp_path / "world").read_text().splitlines()]

    payments = Counter((run_id, address) for what, run_id, address, _ in world if what == "paid")
    assert list(payments.values()) == [1] * 5 * len(runs)
    questions = {
        (what, tool) for what, _, _, tool in world if what not in ("paid", "looked", "asked", "finished")
    }
    assert questions <= {("unknown_outcome", "pay")}
    assert committed
    for number, (what, run_id, address, _) in enumerate(world):
        if what == "finished":
            committed[run_id, address] = min(number, committed.get((run_id, address), number))
        elif what in ("paid", "looked", "asked"):
            assert number < committed.get((run_id, address), len(world)), "a finished step ran again"
