"""State, edges, joins, validation and drawing."""

import asyncio
import copy
import json
import operator
import random
import threading
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import pytest
from pydantic import BaseModel, ConfigDict, Field, model_validator

from stretto_patterns import (
    END,
    START,
    Command,
    ConfigError,
    Graph,
    LimitExceededError,
    MemoryJournal,
    Overwrite,
    Send,
    StepTimeoutError,
)


class State(TypedDict, total=False):
    count: int
    log: Annotated[list[str], operator.add]
    total: NotRequired[Annotated[int, operator.add]]
    data: Any


class Order(BaseModel):
    model_config = ConfigDict(frozen=True)
    order_id: str = Field(alias="orderId")
    count: int = Field(0, ge=0)
    log: Annotated[list[str], operator.add] = []

    @model_validator(mode="after")
    def not_unlucky(self):
        assert self.count != 13
        return self


def logs(name):
    async def node(state):
        return {"log": [name]}

    return node


def wired(*edges, state=State, **nodes):
    """A graph from edges such as "a b" and "a,b c", with ^ and $ for its ends."""
    graph = Graph(state)
    pairs = [edge.replace("^", START).replace("$", END).split() for edge in edges]
    for name in sorted(
        {name for pair in pairs for name in ",".join(pair).split(",")} - {START, END} | {*nodes}
    ):
        graph.add_node(name, nodes.get(name) or logs(name))
    for sources, target in pairs:
        graph.add_edge(sources.split(","), target)
    return graph


def counting(limit, **options):
    async def tick(state):
        return {"count": state["count"] + 1}

    graph = Graph(State, **options).add_node(tick).add_edge(START, "tick")
    return graph.add_conditional_edge(
        "tick", lambda state: state["count"] < limit, {True: "tick", False: END}
    )


async def test_reducers_combine_and_other_keys_are_replaced():
    graph = wired(
        "^ a", "a b", "b $", a=lambda s: {"count": 1, "total": 2}, b=lambda s: {"count": 5, "total": 3}
    )
    assert await graph.invoke({"log": ["in"]}) == {"count": 5, "total": 5, "log": ["in"]}


def test_invoke_sync_and_sync_nodes_off_the_loop():
    graph = wired("^ a", "a $", a=lambda state: {"data": threading.current_thread().name})
    assert graph.invoke_sync({})["data"].startswith("stretto_")


async def test_a_model_goes_in_and_comes_out_validated():
    def build(count):
        return wired("^ a", "a $", state=Order, a=lambda order: {"count": count, "log": [order.order_id]})

    assert await build("2").invoke(Order(orderId="7")) == Order(orderId="7", count=2, log=["7"])
    assert (await build(2).invoke({"order_id": "8"})).log == ["8"]
    with pytest.raises(ConfigError, match=r"'a' wrote an invalid value: count: .*greater"):
        await build(-1).invoke({"order_id": "7"})
    with pytest.raises(ConfigError, match="final state is no valid Order"):
        await build(13).invoke({"order_id": "7"})
    with pytest.raises(ConfigError, match="input is no valid Order: order_id"):
        await build(1).invoke({})


async def test_the_ceiling_is_exact_named_and_adjustable():
    assert (await counting(1000).invoke({"count": 0}))["count"] == 1000
    with pytest.raises(LimitExceededError, match="max_steps=1000 before 'tick'") as caught:
        await counting(1001).invoke({"count": 0})
    assert caught.value.limit == "max_steps"
    assert (await counting(1001, max_steps=1001).invoke({"count": 0}))["count"] == 1001


async def test_branches_overlap_and_merge_in_declaration_order():
    b_ran = asyncio.Event()

    async def a(state):
        await b_ran.wait()
        return {"log": ["a"]}

    async def b(state):
        b_ran.set()
        return {"log": ["b"]}

    graph = wired("^ b", "^ a", "a j", "b j", "j $", a=a, b=b)
    assert (await graph.invoke({}))["log"] == ["a", "b", "j"]


@pytest.mark.parametrize("join", [("a j", "d j"), ("a,d j",)])
async def test_a_join_waits_for_the_longer_branch(join):
    graph = wired("^ a", "^ b", "b c", "c d", *join, "j $")
    assert "".join((await graph.invoke({}))["log"]) == "abcdj"


async def test_a_join_waits_for_a_loop_in_a_branch():
    graph = wired("^ a", "^ b", "a j", "w b", "j $")
    graph.add_conditional_edge("b", lambda state: "w" if state["log"].count("w") < 2 else "j", ["w", "j"])
    assert "".join((await graph.invoke({}))["log"]) == "abwbwbj"


@pytest.mark.parametrize(("join", "expected"), [(("a j", "c j"), "abj"), (("a,c j",), "ab")])
async def test_a_skipped_branch_holds_back_only_an_edge_that_needs_all(join, expected):
    graph = wired("^ a", "^ b", *join, "j $").add_conditional_edge("b", lambda state: END, ["c", END])
    assert "".join((await graph.invoke({}))["log"]) == expected


async def test_an_edge_that_needs_all_does_not_mix_rounds():
    graph = wired("^ f", "a,b j", "a n", "b n", "j $")
    graph.add_conditional_edge("f", lambda state: "b" if "a" in state["log"] else "a", ["a", "b"])
    graph.add_conditional_edge("n", lambda state: END if "b" in state["log"] else "f", ["f", END])
    assert "".join((await graph.invoke({}))["log"]) == "fanfbn"


async def test_a_side_branch_of_a_loop_runs_each_round():
    graph = wired("^ a", "a s", "s $")
    graph.add_conditional_edge("a", lambda state: "a" if state["log"].count("a") < 3 else END, ["a", END])
    assert "".join((await graph.invoke({}))["log"]) == "aasass"


@pytest.mark.parametrize("seed", range(30))
async def test_each_node_of_a_random_dag_runs_once_after_its_sources(seed):
    rng, names = random.Random(seed), list("abcdefghij")
    rng.shuffle(names)
    sources = {n: rng.sample(["^", *names[:i]], min(i + 1, rng.randint(1, 3))) for i, n in enumerate(names)}
    graph = wired(*[f"{s} {n}" for n in names for s in sources[n]], *[f"{n} $" for n in names])
    log = ["^", *(await graph.invoke({}))["log"]]
    assert sorted(log[1:]) == sorted(names)
    assert all(log.index(source) < log.index(name) for name in names for source in sources[name])


async def test_send_maps_under_the_cap_and_keeps_order():
    running = peak = 0

    async def work(item):
        nonlocal running, peak
        peak = max(peak, running := running + 1)
        await asyncio.sleep(0)
        running -= 1
        return {"log": [str(item)]}

    graph = Graph(State, max_concurrency=7).add_node(work).add_node("j", logs("j"))
    graph.add_conditional_edge(START, lambda state: [Send("work", item) for item in range(1200)], ["work"])
    graph.add_edge("work", "j").add_edge("j", END)
    assert (await graph.invoke({}))["log"] == [*map(str, range(1200)), "j"]
    assert peak == 7


@pytest.mark.parametrize("items", [[], ["a", "b", "a"]])
async def test_a_node_maps_over_a_list(items):
    graph = Graph(State).add_node("up", str.upper, over="data", output="log").add_node("j", logs("j"))
    graph.add_edge(START, "up").add_edge("up", "j").add_edge("j", END).set_journal(MemoryJournal())
    assert (await graph.invoke({"data": items}))["log"] == [*map(str.upper, items), "j"]


async def test_a_command_replaces_the_edges_and_its_annotation_declares_targets():
    def a(state) -> Command[Literal["c"]]:
        return Command(update={"log": Overwrite(["fresh"])}, goto=state["data"])

    graph = wired("^ a", "a b", "b $", "c $", a=a)
    assert (await graph.invoke({"data": "c", "log": ["old"]}))["log"] == ["fresh", "c"]
    assert (await graph.invoke({"data": None}))["log"] == ["fresh", "b"]
    with pytest.raises(ConfigError, match="'a' cannot hand off to 'b'"):
        await graph.invoke({"data": "b"})


async def test_a_subgraph_passes_on_its_writes_and_keeps_its_own_keys():
    class Inner(TypedDict):
        log: Annotated[list[str], operator.add]
        total: Annotated[int, operator.add]
        private: int

    inner = wired("^ x", "x y", "y $", state=Inner, y=lambda s: {"log": ["y"], "total": 1, "private": 1})
    graph = wired("^ a", "^ b", "a $", "b $", a=inner, b=inner)
    for journal in (None, MemoryJournal()):
        final = await graph.set_journal(journal).invoke({"log": ["in"], "total": 10})
        assert final == {"log": ["in", "x", "y", "x", "y"], "total": 12}


async def test_a_subgraph_without_a_reducer_does_not_double_the_parents_list():
    class Inner(BaseModel):
        log: list[str]

    inner = wired("^ x", "x $", state=Inner, x=lambda state: {"log": [*state.log, "x"]})
    assert (await wired("^ a", "a $", a=inner).invoke({"log": ["in"]}))["log"] == ["in", "x"]


async def test_a_subgraph_maps_with_its_own_input_and_output():
    graph = Graph(State).add_edge(START, "each").add_edge("each", END)
    graph.add_node(
        "each",
        counting(3),
        over="data",
        input=lambda item: {"count": item},
        output=lambda finals: {"total": sum(final["count"] for final in finals)},
    )
    assert (await graph.invoke({"data": [0, 9]}))["total"] == 13


@dataclass
class Box:
    items: list


MUTATIONS = [
    lambda s: s["data"]["rows"][3]["tags"].append(1),
    lambda s: s.get("data")["box"].items.clear(),
    lambda s: [row.clear() for row in s["data"]["rows"]],
    lambda s: s["data"]["rows"][-2:][0].clear(),
    lambda s: s["data"]["rows"].pop().clear(),
    lambda s: ([] + s["data"]["rows"])[0].clear(),
    lambda s: (s["data"]["rows"] + [])[0].clear(),
    lambda s: sorted(s["data"]["rows"], key=len)[0].clear(),
    lambda s: [*s["data"]["rows"]][0].clear(),  # noqa: RUF015
    lambda s: next(reversed(s["data"]["rows"])).clear(),
    lambda s: {**s}["data"].clear(),
    lambda s: dict(s)["data"].clear(),
    lambda s: s.copy()["data"].clear(),
    lambda s: copy.copy(s)["data"].clear(),
    lambda s: (s | {})["data"].clear(),
    lambda s: ({} | s)["data"].clear(),
    lambda s: s.pop("data").clear(),
    lambda s: [value.clear() for value in s["data"].values() if isinstance(value, list)],
    lambda s: s["log"].append("x"),
]


@pytest.mark.parametrize("mutate", MUTATIONS)
async def test_mutation_stays_inside_the_node(mutate):
    def make():
        return {"log": [], "total": 0, "data": {"rows": [{"tags": [n]} for n in range(40)], "box": Box([1])}}

    async def a(state):
        mutate(state)

    async def b(state):
        assert state == make()

    given = make()
    final = await wired("^ a", "^ b", "a c", "b c", "c $", a=a, b=b, c=b).invoke(given)
    assert final == given == make()
    final["data"]["rows"].clear()
    assert given == make()


async def test_a_node_sees_its_own_changes_and_ordinary_data():
    async def a(state):
        state["data"][20]["n"] = "changed"
        return {"log": [state["data"][20]["n"], json.dumps(state["data"][19:21])], "data": state["data"]}

    final = await wired("^ a", "a $", a=a).invoke({"data": [{"n": n} for n in range(30)]})
    assert final["log"] == ["changed", '[{"n": 19}, {"n": "changed"}]']
    assert type(final["data"]) is list


async def test_returning_the_changed_state_adds_nothing_twice():
    class Model(BaseModel):
        count: int = 0
        log: Annotated[list[str], operator.add] = []
        total: Annotated[int, operator.add] = 0

    def in_dict(state):
        state["log"].append("a")
        state["total"] += 1
        return state

    def in_model(state):
        state.log.append("a")
        state.total += 1
        return state

    start, expected = (
        {"count": 1, "log": ["in"], "total": 5},
        {"count": 1, "log": ["in", "a", "b"], "total": 6},
    )
    assert await wired("^ a", "^ b", "a $", "b $", a=in_dict).invoke(start) == expected
    assert await wired("^ a", "^ b", "a $", "b $", state=Model, a=in_model).invoke(start) == Model(**expected)


async def test_concurrent_runs_share_nothing():
    shared = {"data": []}

    async def b(state):
        state["data"].append(state["count"])
        await asyncio.sleep(0)
        return {"data": state["data"]}

    graph = wired("^ a", "a b", "b $", a=lambda state: shared, b=b)
    finals = await asyncio.gather(*(graph.invoke({"count": n}) for n in range(100)))
    assert [final["data"] for final in finals] == [[n] for n in range(100)]


async def test_a_failing_branch_cancels_its_sibling():
    async def a(state):
        await asyncio.Event().wait()

    async def b(state):
        raise KeyError("boom")

    before = asyncio.all_tasks()
    with pytest.raises(KeyError, match="boom"):
        await wired("^ a", "^ b", "a $", "b $", a=a, b=b).invoke({})
    assert asyncio.all_tasks() == before


@pytest.mark.parametrize(
    ("error", "options", "tries"),
    [(OSError(), {}, 3), (OSError(), {"retry_on": KeyError}, 1), (ConfigError("stop"), {}, 1)],
)
async def test_retries_are_bounded_and_let_stops_through(error, options, tries):
    seen = []

    async def a(state):
        seen.append(list(state["log"]))
        state["log"].append("dirty")
        raise error

    graph = (
        Graph(State).add_node(a, retries=2, retry_delay=0, **options).add_edge(START, "a").add_edge("a", END)
    )
    with pytest.raises(type(error)):
        await graph.invoke({})
    assert seen == [[]] * tries


async def test_a_node_times_out():
    graph = Graph(State).add_node("a", lambda state: asyncio.Event().wait(), timeout=0.01)
    with pytest.raises(StepTimeoutError, match="The node 'a'"):
        await graph.add_edge(START, "a").add_edge("a", END).invoke({})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: wired("a $"), "no first node"),
        (lambda: wired("^ a", "a $", "b $"), "Nothing leads from START to 'b'"),
        (lambda: wired("^ a"), "no way out of 'a'"),
        (lambda: wired("^ a", "a b", "b a", "b $"), "no way out of 'a', 'b'"),
        (lambda: wired("^ a").add_conditional_edge("a", len, ["a"]), "no way out of 'a'"),
        (lambda: wired("^ draft").add_edge("draft", "drafr"), "Did you mean 'draft'"),
        (lambda: wired("^ a", "a $").add_edge(END, "a"), "An edge starts at '__end__'"),
        (lambda: wired("^ a", "a $").interrupt_before("z"), "interrupt is set at 'z'"),
        (lambda: wired("^ a", "a $").add_node("a", len), "already has a node 'a'"),
        (lambda: wired("^ a", "a $", a=wired("^ inner")), "no way out of 'inner'"),
        (lambda: Graph(State).add_node("a", 3), "A node is a function"),
        (lambda: Graph(State).add_node("a", len, output="cuont"), "Did you mean 'count'"),
        (lambda: Graph(State).add_node("a", len, over="log", output="count"), "holds a list"),
        (lambda: Graph(dict), "TypedDict or a pydantic model"),
    ],
)
def test_a_bad_graph_is_refused_before_any_run(build, message):
    with pytest.raises(ConfigError, match=message):
        build().validate()


@pytest.mark.parametrize(
    ("graph", "given", "message"),
    [
        (wired("^ a", "a $"), {"cuont": 1}, r"The input has the key 'cuont'.*Did you mean 'count'"),
        (wired("^ a", "a $"), "text", r"For text, use run\(\)"),
        (wired("^ a", "a $", a=lambda s: {"lgo": []}), {}, r"update of 'a' has the key 'lgo'"),
        (wired("^ a", "a $", a=lambda s: "text"), {}, "'a' returned 'text'"),
        (wired("^ a", "a $", a=lambda s: {"log": "text"}), {}, "reducer of 'log' cannot take 'text'"),
        (wired("^ a").add_conditional_edge("a", lambda s: None), {}, "chose None, which is no node"),
        (wired("^ a").add_conditional_edge("a", lambda s: "a", [END]), {}, "not among its targets"),
        (
            wired("^ a", "^ b", "a $", "b $", a=lambda s: {"count": 1}, b=lambda s: {"count": 2}),
            {},
            "'a' and 'b' both wrote 'count'",
        ),
        (wired("^ a", "^ b", "a $", "b $", b=lambda s: {"log": Overwrite([])}), {}, "'b' overwrites 'log'"),
    ],
)
async def test_mistakes_in_a_run_name_their_cause(graph, given, message):
    with pytest.raises(ConfigError, match=message):
        await graph.invoke(given)


def test_other_frameworks_methods_point_to_ours():
    with pytest.raises(AttributeError, match="add_conditional_edge"):
        Graph(State).add_conditional_edges  # noqa: B018


def test_mermaid_shows_the_shape_and_keeps_names_as_text():
    name = 'x"] --> <b>'
    graph = Graph(State).add_node(name, len).add_edge(START, name).interrupt_before(name)
    graph.add_conditional_edge(name, len, {"again|": name, END: END})
    assert graph.to_mermaid().splitlines()[3:] == [
        '    n2[["x#34;#93; #45;#45;#62; #60;b#62;"]]',
        '    n3{"person"}',
        "    n3 --> n2",
        "    n0 --> n3",
        '    n2 -.->|"again#124;"| n3',
        "    n2 -.-> n1",
    ]


async def test_streaming_reports_each_node_and_ends_with_the_state():
    chunks = [chunk async for chunk in wired("^ a", "a b", "b $").stream({})]
    assert [chunk.metadata for chunk in chunks[:-1]] == [
        {"node": "a", "path": "graph", "step": 1, "update": {"log": ["a"]}},
        {"node": "b", "path": "graph", "step": 2, "update": {"log": ["b"]}},
    ]
    assert chunks[-1].result == {"log": ["a", "b"], "total": 0}


async def test_a_retried_subgraph_starts_from_the_same_state():
    failures = [OSError()]

    async def flaky(state):
        if failures:
            raise failures.pop()
        return {"data": list(state["log"])}

    graph = Graph(State).add_node("inner", wired("^ x", "x y", "y $", y=flaky), retries=1, retry_delay=0)
    final = await graph.add_edge(START, "inner").add_edge("inner", END).invoke({"log": ["in"]})
    assert final["log"] == final["data"] == ["in", "x"]


async def test_a_graph_can_hold_itself():
    graph = Graph(State).add_node("down", lambda state: {"count": state["count"] - 1, "total": 1})
    graph.add_node("again", graph).add_edge(START, "down").add_edge("again", END)
    graph.add_conditional_edge("down", lambda state: "again" if state["count"] else END)
    assert (await graph.invoke({"count": 3}))["total"] == 3
    assert 'subgraph n3["again"]' in graph.to_mermaid()


async def test_returning_the_lent_list_does_not_double_it():
    def appended(state):
        state["log"].append("b")
        return Command(update={"log": state["log"]})

    graph = wired("^ a", "a b", "b $", a=lambda state: {**state, "count": 1}, b=appended)
    assert (await graph.invoke({"log": ["in"]}))["log"] == ["in", "b"]


async def test_a_minimum_does_not_start_at_zero_and_an_optional_key_keeps_its_reducer():
    class Bids(TypedDict):
        lowest: Annotated[int, min]
        log: Annotated[list[str], operator.add] | None

    graph = wired("^ a", "^ b", "a $", "b $", state=Bids, b=lambda state: {"lowest": 3, "log": ["b"]})
    assert await graph.invoke({}) == {"lowest": 3, "log": ["a", "b"]}
