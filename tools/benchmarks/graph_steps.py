"""CPU time of one graph step with an async node, beside LangGraph's, and how it grows with the run.

    uv run --with langgraph tools/benchmarks/graph_steps.py

Both sides run the same nodes with no journal, checkpointer or tracing. Each figure is the best of
several runs, taken in turn, and includes starting the run.
"""

import argparse
import asyncio
import operator
import os
import time
from typing import Annotated, TypedDict

from figures import Ratio, ratio_table, table
from pydantic import BaseModel

from stretto_patterns import END, START, Graph, MemoryJournal, Send

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")


class Counter(TypedDict):
    count: int


class Log(TypedDict):
    count: int
    log: Annotated[list[str], operator.add]


class CounterModel(BaseModel):
    count: int


async def increment(state):
    return {"count": state["count"] + 1}


async def increment_model(state):
    return {"count": state.count + 1}


async def append(state):
    return {"count": len(state["log"]) + 1, "log": [f"{state['count']:<1024}"]}


async def note(item):
    return {"log": [str(item)]}


class Ours:
    send = Send

    def __init__(self, state, steps):
        self.graph = Graph(state, max_steps=steps)
        self.branch = self.graph.add_conditional_edge

    def runner(self):
        return self.graph.invoke


class Theirs:
    def __init__(self, state, steps):
        from langgraph.graph import StateGraph
        from langgraph.types import Send

        self.graph, self.send, self.config = StateGraph(state), Send, {"recursion_limit": steps + 1}
        self.branch = self.add_branch

    def add_branch(self, source, choose, targets):
        async def inline(state):  # LangGraph would run a plain function in a thread, which costs it more
            return choose(state)

        self.graph.add_conditional_edges(source, inline, targets)

    def runner(self):
        compiled = self.graph.compile()
        return lambda state: compiled.ainvoke(state, self.config)


def chain(side, steps):
    made, last = side(Counter, steps), START
    for number in range(steps):
        made.graph.add_node(f"n{number}", increment).add_edge(last, last := f"n{number}")
    made.graph.add_edge(last, END)
    return made


def loop(side, steps, state=Counter, node=increment, read=operator.itemgetter):
    made, count = side(state, steps), read("count")
    made.graph.add_node("work", node).add_edge(START, "work")
    made.branch("work", lambda state: "work" if count(state) < steps else END, ["work", END])
    return made


def fan_out(side, steps):
    made = side(Log, steps)
    made.graph.add_node("note", note).add_edge("note", END)
    made.branch(START, lambda state: [made.send("note", item) for item in range(steps)], ["note"])
    return made


def log_loop(side, steps):
    return loop(side, steps, Log, append)


def model_loop(side, steps):
    return loop(side, steps, CounterModel, increment_model, operator.attrgetter)


CASES = {
    "Loop": (loop, 1000),
    "Loop, adding 1 KB": (log_loop, 1000),
    "Loop, pydantic state": (model_loop, 1000),
    "Chain of 50": (chain, 50),
    "Fan-out of 200": (fan_out, 200),
}


async def per_step(run, steps, repeats=1):
    began = time.process_time()
    for _ in range(repeats):
        final = await run({"count": 0})
    spent = time.process_time() - began
    final = dict(final)
    assert max(final["count"], len(final.get("log", ()))) == steps
    return spent / steps / repeats * 1e6


async def main(rounds):
    rows, ratios = [], []
    for name, (build, steps) in CASES.items():
        ours, theirs = build(Ours, steps).runner(), build(Theirs, steps).runner()
        times = [(await per_step(ours, steps, 10), await per_step(theirs, steps)) for _ in range(rounds)]
        mine, other = map(min, zip(*times, strict=True))
        rows.append([name, mine, other])
        ratios.append(Ratio(name, "LangGraph", other / mine, 50 if name == "Loop" else 2))
    table(["CPU µs a step", "Stretto", "LangGraph"], rows)
    print(ratio_table(ratios))

    rows = []
    for steps in (1_000, 10_000):
        graph, journal = log_loop(Ours, steps).graph, MemoryJournal()
        plain = min([await per_step(graph.invoke, steps) for _ in range(rounds)])
        graph.set_journal(journal)
        journaled = await per_step(lambda state, graph=graph: graph.invoke(state, run_id="run"), steps)
        _, entries = await journal.read("run")
        stored = sum(len(entry.value) + len(entry.input) + len(entry.address) for entry in entries)
        rows.append([f"{steps:,}", plain, journaled, stored / 1e6])
    table(["Steps that add 1 KB", "CPU µs a step", "With a journal in memory", "MB stored"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    asyncio.run(main(parser.parse_args().rounds))
