"""Pausing, crashing, resuming and forking graphs."""

import asyncio
import operator
import random
from collections import Counter
from datetime import date
from typing import Annotated, Any, TypedDict

import pytest
from pydantic import BaseModel

from stretto_patterns import (
    END,
    START,
    Agent,
    Approve,
    Command,
    ConfigError,
    Graph,
    MemoryJournal,
    Message,
    MockLLM,
    NodeRejectedError,
    Overwrite,
    Reject,
    RunMismatchError,
    RunPaused,
    Send,
    ask,
    step,
)


class State(TypedDict, total=False):
    count: int
    log: Annotated[list[str], operator.add]
    data: Any


@pytest.fixture(params=["memory", "journal"])
def journal(request):
    return MemoryJournal() if request.param == "journal" else None


def line(state=State, **nodes):
    graph, last = Graph(state), START
    for name, node in nodes.items():
        graph.add_node(name, node).add_edge(last, last := name)
    return graph.add_edge(last, END)


async def paused(work):
    with pytest.raises(RunPaused) as caught:
        await work
    return caught.value


def answer(graph, pause, value):
    return graph.resume(pause.run_id, {pause.pending[0].id: value})


def random_graph(seed, ran):
    """Branches of uneven length inside a loop, with every kind of node. Each notes how much it saw."""
    rng = random.Random(seed)

    def function(name):
        naps = rng.randrange(4)

        async def node(state):
            seen = len(state["log"])
            state["log"].clear()
            for _ in range(naps):
                await asyncio.sleep(0)
            return {"log": [await step("work", work, f"{name}@{seen}")]}

        return node

    async def work(label):
        ran[label] += 1
        return label

    async def reply(messages):
        return await work(messages[-1].content)

    async def fork(state):
        return Command(update={"count": state["count"] + 1, "data": [f"{state['count']}{x}" for x in "xyz"]})

    async def sent(label):
        return {"log": [await step("work", work, label)]}

    graph = Graph(State).add_node(fork).add_edge(START, "fork")
    names = ["fork"]
    for name in "abcde":
        kind, sources = rng.randrange(5), rng.sample(names, min(len(names), rng.randint(1, 2)))
        if kind == 0:
            graph.add_node(Agent(name, reply), input=lambda s, n=name: f"{n}@{len(s['log'])}", output="log")
        elif kind == 1:
            graph.add_node(name, line(x=function(name + "x"), y=function(name + "y")))
        elif kind == 2:
            graph.add_node(Agent(name, reply), over="data", input=name.__add__, output="log")
        elif kind == 3:
            graph.add_node(name, sent).add_conditional_edge(
                sources.pop(), lambda s, n=name: [Send(n, f"{n}{i}@{len(s['log'])}") for i in (1, 2)], [name]
            )
            sources = []
        else:
            graph.add_node(name, function(name))
        for source in sources:
            graph.add_edge(source, name)
        graph.add_edge(name, "join")
        names.append(name)
    graph.add_node("join", function("join"))
    return graph.add_conditional_edge("join", lambda s: "fork" if s["count"] < 2 else END, ["fork", END])


async def cut_off(record, entries):
    """A journal as a killed process leaves it."""
    journal = MemoryJournal()
    record.status, record.output = "running", None
    await (await journal.acquire(record.id, record, entries)).release()
    return journal


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(n, marks=pytest.mark.slow) for n in range(6, 60))]
)
async def test_a_crash_after_every_step_resumes_to_the_same_state(seed):
    ran, journal = Counter(), MemoryJournal()
    graph = random_graph(seed, ran)
    expected = await graph.invoke({"count": 0})
    assert sum(label.startswith("join") for label in expected["log"]) == 2
    assert await graph.set_journal(journal).invoke({"count": 0}, run_id="r") == expected
    record, entries = await journal.read("r")
    calls = [entry.seq for entry in entries if entry.kind in ("step", "model")]
    for kept in range(len(entries) + 1):
        ran.clear()
        graph.set_journal(await cut_off(record, entries[:kept]))
        assert await graph.resume("r") == expected
        assert ran.total() == sum(seq > kept for seq in calls)
        assert (await graph.snapshots("r"))[-1].state == expected


async def test_a_join_keeps_what_came_before_a_pause_and_sees_only_its_round(journal):
    ran = Counter()

    async def fork(state):
        return {"count": state["count"] + 1, "log": Overwrite([])}

    async def quick(state):
        ran["quick"] += 1
        return {"log": [f"quick {state['count']}"]}

    async def slow(state):
        return {"log": [await ask("Well?")]}

    graph = Graph(State).set_journal(journal).add_node(fork).add_node(quick).add_node("hop", lambda s: None)
    graph.add_node(slow).add_node("join", lambda state: {"data": [*state["data"], state["log"]]})
    for edge in [
        (START, "fork"),
        ("fork", "quick"),
        ("fork", "hop"),
        ("hop", "slow"),
        (["quick", "slow"], "join"),
    ]:
        graph.add_edge(*edge)
    graph.add_conditional_edge("join", lambda state: "fork" if state["count"] < 2 else END, ["fork", END])
    pause = await paused(graph.invoke({"count": 0, "data": []}))
    pause = await paused(answer(graph, pause, "first"))
    assert (await answer(graph, pause, "second"))["data"] == [["quick 1", "first"], ["quick 2", "second"]]
    assert ran["quick"] == 2


async def test_parallel_questions_answered_in_reverse(journal):
    async def one(item):
        return await ask(f"{item}?")

    graph = Graph(State).add_node(one, over="data", output="log").set_journal(journal)
    pause = await paused(graph.add_edge(START, "one").add_edge("one", END).invoke({"data": ["a", "b"]}))
    ids = {question.prompt: question.id for question in pause.pending}
    await paused(graph.resume(pause.run_id, {ids["b?"]: "B"}))
    assert (await graph.resume(pause.run_id, {ids["a?"]: "A"}))["log"] == ["A", "B"]


async def test_mutation_before_a_pause_does_not_reach_the_resume(journal):
    kept, given = [1], {"log": ["in"]}

    async def b(state):
        state["data"].append(2)
        return {"count": await ask("n?"), "log": [str(state["data"])]}

    graph = line(a=lambda state: {"data": kept}, b=b).set_journal(journal)
    pause = await paused(graph.invoke(given))
    kept.append("late")
    given["log"].append("late")
    assert await answer(graph, pause, 3) == {"log": ["in", "[1, 2]"], "data": [1], "count": 3}


async def test_interrupts_show_the_state_and_take_edits(journal):
    graph = line(a=lambda s: {"count": 1, "log": ["a"]}, b=lambda s: {"count": s["count"] * 2})
    graph.interrupt_before("b").interrupt_after("b", show=["count"]).set_journal(journal)
    pause = await paused(graph.invoke({}))
    assert pause.pending[0].arguments == {"count": 1, "log": ["a"]}
    pause = await paused(answer(graph, pause, Approve({"cuont": 5})))
    assert "Did you mean 'count'" in pause.pending[0].prompt
    pause = await paused(answer(graph, pause, Approve({"count": 5, "log": ["edited"]})))
    assert pause.pending[0].arguments == {"count": 10}
    assert await answer(graph, pause, True) == {"count": 10, "log": ["edited"]}


async def test_a_rejection_stops_the_parent_too(journal):
    ran = []
    graph = line(inner=line(a=lambda s: {"count": 1}, b=ran.append).interrupt_before("b"), c=ran.append)
    pause = await paused(graph.set_journal(journal).invoke({}))
    with pytest.raises(NodeRejectedError, match=r"before 'b'\. Too risky") as caught:
        await answer(graph, pause, Reject("Too risky"))
    assert (caught.value.state["count"], ran) == (1, [])


class Row(BaseModel):
    day: date


def add_row(rows, row):
    return [*rows, row]


class Typed(BaseModel):
    rows: Annotated[list[Row], add_row] = []
    tags: Annotated[set[str], operator.or_] = set()
    pair: tuple[int, int] = (0, 0)
    by_id: dict[int, Message] = {}


async def test_resume_fork_and_a_second_invoke_give_the_same_kind():
    update = {
        "rows": Row(day=date(2030, 1, 2)),
        "tags": {"b"},
        "pair": (1, 2),
        "by_id": {1: Message.user("x")},
    }
    graph = (
        line(Typed, a=lambda s: update, b=lambda s: None).interrupt_before("b").set_journal(MemoryJournal())
    )
    expected = Typed(**{**update, "rows": [update["rows"]], "tags": {"a", "b"}})
    assert await answer(graph, await paused(graph.invoke({"tags": {"a"}}, run_id="r")), True) == expected
    assert await graph.invoke({"tags": {"a"}}, run_id="r") == expected
    assert await graph.fork("r", (await graph.snapshots("r"))[-1].entries[0]) == expected
    with pytest.raises(RunMismatchError, match="another input"):
        await graph.invoke({}, run_id="r")


@pytest.mark.parametrize(
    "data",
    [
        [{"count": 1}, {"goto": [END]}],
        {"goto": "a", "update": {}, "overwrites": {"log": [True]}, "state": {}},
        {"role": "user", "content": "x", "__class__": "os.system", "decision": "approve"},
    ],
)
async def test_data_that_looks_like_an_envelope_stays_data(data):
    graph = line(a=lambda s: {"data": [s["data"], data]}, b=lambda s: {"count": 2}).set_journal(
        MemoryJournal()
    )
    first = await graph.invoke({"data": data}, run_id="r")
    assert first == await graph.resume("r") == {"data": [data, data], "count": 2, "log": []}


async def test_what_json_cannot_hold_is_refused_not_changed():
    graph = line(a=lambda state: {"data": date.today()}).set_journal(MemoryJournal())
    with pytest.raises(ConfigError, match="state key 'data' cannot be journaled"):
        await graph.invoke({"data": date.today()})
    with pytest.raises(ConfigError, match="'a' cannot be journaled"):
        await graph.invoke({})


async def test_a_fork_with_an_edited_result_reruns_only_what_follows():
    ran = Counter()

    def node(name, change):
        return lambda state: ran.update([name]) or {"count": change(state["count"])}

    graph = line(a=node("a", lambda n: n + 1), b=node("b", lambda n: n + 1), c=node("c", lambda n: n * 10))
    await graph.set_journal(MemoryJournal()).invoke({"count": 0}, run_id="r")
    snapshots = await graph.snapshots("r")
    assert [(s.step, s.nodes, s.state["count"]) for s in snapshots] == [
        (0, (), 0),
        (1, ("a",), 1),
        (2, ("b",), 2),
        (3, ("c",), 20),
    ]
    assert (await graph.fork("r", snapshots[2].entries[0], result={"count": 7}, new_run_id="f"))[
        "count"
    ] == 70
    assert ran == {"a": 1, "b": 1, "c": 2}
    assert [s.state["count"] for s in await graph.snapshots("f")] == [0, 1, 7, 70]


async def test_a_failed_run_resumes_at_its_node_and_a_changed_graph_is_named():
    llm, journal = MockLLM(["one", OSError("down"), "two"]), MemoryJournal()

    def build():
        graph = Graph().add_node(Agent("a", llm)).add_node(Agent("b", llm)).set_journal(journal)
        return graph.add_edge(START, "a").add_edge("a", "b").add_edge("b", END)

    with pytest.raises(OSError, match="down"):
        await build().run("hi", run_id="r")
    with pytest.raises(RunMismatchError, match=r"graph\.edges was changed"):
        await build().add_edge(START, "b").resume("r")
    result = await build().resume("r")
    assert ([message.content for message in result.messages], llm.call_count) == (["one", "two"], 3)
    assert (await build().run("hi", run_id="r")).output == "two"


async def test_the_journal_grows_with_the_updates_alone():
    async def grow(state):
        return {"log": ["x" * 1024]}

    async def stored(steps):
        journal = MemoryJournal()
        graph = Graph(State).add_node(grow).add_edge(START, "grow").set_journal(journal)
        graph.add_conditional_edge("grow", lambda state: "grow" if len(state["log"]) < steps else END)
        await graph.invoke({}, run_id="r")
        return len(repr(await journal.read("r")))

    half, whole = await stored(500), await stored(1000)
    assert whole < min(2.2 * half, 1_500_000)
