"""Wall time and bytes of journaled graph steps, beside LangGraph's SQLite savers.

    uv run --with langgraph --with langgraph-checkpoint-sqlite tools/benchmarks/journal.py [FOLDER]

FOLDER is where the files go, and should be on a real disk. Both sides use WAL with synchronous=FULL,
and commit each step before the next begins (LangGraph's durability="sync"). Times are the medians of
several rounds, taken in turn. Ratios are against whichever of LangGraph's two savers is faster.
"""

import argparse
import asyncio
import operator
import os
import sqlite3
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Annotated, TypedDict

from figures import beside_best, ratio_table, table

from stretto_patterns import END, START, Agent, Graph, MockLLM
from stretto_trace import Journal

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")


class State(TypedDict):
    count: int
    log: Annotated[list[str], operator.add]


def loop_of(graph, steps, size=0, sync=False):
    def change(state):
        return {"count": state["count"] + 1, **({"log": [os.urandom(size // 2).hex()]} if size else {})}

    async def node(state):
        return change(state)

    ours = isinstance(graph, Graph)
    start, end = (START, END) if ours else ("__start__", "__end__")
    graph.add_node("node", change if sync else node)
    graph.add_edge(start, "node")
    add_branch = graph.add_conditional_edge if ours else graph.add_conditional_edges

    def onward(state):
        return "node" if state["count"] < steps else end

    async def onward_async(state):  # or LangGraph would run it in a thread
        return onward(state)

    add_branch("node", onward if ours or sync else onward_async)
    return graph


def config(number):
    return {"configurable": {"thread_id": str(number)}, "recursion_limit": 10_000}


async def timed(runs, steps):
    began = time.perf_counter()
    finals = await asyncio.gather(*runs)
    assert all(final["count"] == steps for final in finals)
    return time.perf_counter() - began


async def stretto(path, runs, steps, size=0):
    with Journal(path) as journal:
        graph = loop_of(Graph(State), steps, size).set_journal(journal)
        return await timed([graph.invoke({"count": 0, "log": []}) for _ in range(runs)], steps)


async def sqlite_saver(path, runs, steps, size=0):
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import StateGraph

    with SqliteSaver.from_conn_string(str(path)) as saver, ThreadPoolExecutor(runs) as pool:
        saver.setup()
        saver.conn.execute("PRAGMA synchronous = FULL")
        graph = loop_of(StateGraph(State), steps, size, sync=True).compile(checkpointer=saver)

        async def run(number):
            work = pool.submit(graph.invoke, {"count": 0, "log": []}, config(number), durability="sync")
            return await asyncio.wrap_future(work)

        return await timed(map(run, range(runs)), steps)


async def async_sqlite_saver(path, runs, steps):
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    from langgraph.graph import StateGraph

    async with AsyncSqliteSaver.from_conn_string(str(path)) as saver:
        await saver.setup()
        await saver.conn.execute("PRAGMA synchronous = FULL")
        graph = loop_of(StateGraph(State), steps).compile(checkpointer=saver)
        work = [graph.ainvoke({"count": 0, "log": []}, config(n), durability="sync") for n in range(runs)]
        return await timed(work, steps)


async def bare_commits(path, runs, steps):
    """The floor for a lone run: one commit a step, with no thread and no graph."""
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 100;"
            "CREATE TABLE steps (value)"
        )
        began = time.perf_counter()
        for _ in range(runs * steps):
            connection.execute("INSERT INTO steps VALUES (?)", ("x" * 150,))
        return time.perf_counter() - began


NAMES = {
    stretto: "Stretto",
    sqlite_saver: "LangGraph's SqliteSaver",
    async_sqlite_saver: "LangGraph's AsyncSqliteSaver",
    bare_commits: "A bare SQLite commit",
}


async def speed(root, runs, steps, rounds):
    sides = [stretto, sqlite_saver, async_sqlite_saver, *([bare_commits] if runs == 1 else [])]
    times = {side: [] for side in sides}
    for _ in range(rounds):
        for side in sides:
            with tempfile.TemporaryDirectory(dir=root) as folder:
                times[side].append(await side(Path(folder, "runs.db"), runs, steps) / runs / steps * 1e6)
    return {side: statistics.median(each) for side, each in times.items()}


def megabytes(folder):
    return sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6


async def sizes(root):
    rows = []
    for side in (stretto, sqlite_saver):
        with tempfile.TemporaryDirectory(dir=root) as folder:
            await side(Path(folder, "runs.db"), 1, 1000, 1024)
            rows.append([f"1,000 steps that add 1 KB: {NAMES[side]}", megabytes(folder)])
    with tempfile.TemporaryDirectory(dir=root) as folder:
        journal, grown = Journal(Path(folder, "runs.db")), []
        agent = Agent("a", MockLLM(["An answer. " * 20])).set_journal(journal)
        for _ in range(2):
            for number in range(500):
                await agent.run(f"Question {number}. " * 10, thread="t")
            journal.close()
            grown.append(megabytes(folder))
    rows += [["A thread of 500 turns", grown[0]], ["A thread of 1,000 turns", grown[1]]]
    table(["On disk", "MB"], rows)


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-sizes", action="store_true", help="skip the sizes, which write over 500 MB")
    arguments = parser.parse_args()
    alone = await speed(arguments.folder, 1, 500, arguments.rounds)
    crowd = await speed(arguments.folder, 100, 20, arguments.rounds)
    rows = [[name, alone[side], crowd.get(side, "")] for side, name in NAMES.items()]
    table(["Wall µs a step", "One run", "100 runs at once"], rows)
    savers = (sqlite_saver, async_sqlite_saver)
    ratios = [
        beside_best(what, times[stretto], {NAMES[side]: times[side] for side in savers}, target)
        for what, times, target in (("A step, one run", alone, 3), ("A step, 100 runs", crowd, 10))
    ]
    print(ratio_table(ratios))
    if not arguments.no_sizes:
        await sizes(arguments.folder)


if __name__ == "__main__":
    asyncio.run(main())
