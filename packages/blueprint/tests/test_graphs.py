import random

import pytest

from stretto_blueprint import BlueprintError, ExpressionError, compile_blueprint, plan_blueprint
from stretto_patterns import LimitExceededError, MockLLM, RunPaused
from stretto_protocols import RunMismatchError
from stretto_trace import Journal, drill

TYPED = {
    "type": "object",
    "properties": {"ok": {"type": "boolean"}, "topics": {"type": "array", "items": {"type": "string"}}},
}
LOOP = {
    "a": {"next": "judge"},
    "judge": {"branches": [{"when": "!judge.ok && visits.a < 3", "next": "a"}]},
}


@pytest.fixture
def graph_of(spec_of):
    def make(nodes, sections=None, **keys):
        main = {"pattern": "graph", "graph": {"nodes": nodes, **keys}}
        return spec_of(
            main, agents={"judge": {"prompt": "You are judge.", "output": TYPED}}, **sections or {}
        )

    return make


def speaking(judge=()):
    """Each agent answers with its name, and the judge from a script."""
    script = iter(judge)

    def answer(request):
        name = request.messages[0].content.split()[-1][:-1]
        return next(script) if name == "judge" else name.upper()

    return MockLLM([answer])


def heard(llm):
    return [messages[-1].content for messages in llm.call_log]


async def test_a_loop_ends_by_its_condition(graph_of):
    spec = graph_of(LOOP, output="{{ a }} after {{ visits.a }}")
    llm = speaking([{"ok": False}, {"ok": True}])
    assert (await compile_blueprint(spec, model=llm).run("main", "go")).output == "A after 2"
    assert heard(llm)[:3] == ["go", "go\n\n[a]\nA", 'go\n\n[judge]\n{"ok":false}']
    never = compile_blueprint(spec, model=speaking([{"ok": False}] * 9))
    assert (await never.run("main", "go")).output == "A after 3"
    with pytest.raises(LimitExceededError, match="max_steps=3"):
        await compile_blueprint(graph_of(LOOP, max_steps=3), model=speaking([{"ok": False}] * 9)).run(
            "main", "go"
        )


async def test_the_first_branch_that_holds_is_taken(graph_of):
    branches = [{"when": "input.contains('x')", "next": "b"}, {"when": "size(input) > 1", "next": ["b", "c"]}]
    graph = compile_blueprint(
        graph_of({"a": {"branches": branches, "next": "d"}, "b": None, "c": None, "d": None}),
        model=speaking(),
    )
    assert [(await graph.run("main", task)).output for task in ("xx", "yy", "y")] == [
        "B",
        "[b]\nB\n\n[c]\nC",
        "D",
    ]


async def test_a_join_runs_once_and_hears_each_branch(graph_of):
    llm, nodes = speaking(), {"a": {"next": "b"}, "b": {"next": "d"}, "c": {"next": "d"}, "d": {}}
    result = await compile_blueprint(graph_of(nodes, start=["a", "c"]), model=llm).run("main", "go")
    assert (result.output, heard(llm)[3:]) == ("D", ["go\n\n[b]\nB\n\n[c]\nC"])


async def test_over_maps_a_list_and_is_bounded(graph_of):
    nodes = {
        "judge": {"next": "a"},
        "a": {"over": "judge.topics", "input": "{{ input }}: {{ item }}", "max_items": 2},
    }
    llm = speaking([{"topics": ["x", "{{ input }}"]}, {"topics": []}, {"topics": list("xyz")}])
    graph = compile_blueprint(graph_of(nodes), model=llm)
    assert (await graph.run("main", "go")).parsed == ["A", "A"]
    assert heard(llm)[1:] == ["go: x", "go: {{ input }}"]
    assert (await graph.run("main", "go")).output == "[]"
    with pytest.raises(LimitExceededError, match="max_items=2"):
        await graph.run("main", "go")


async def test_a_tool_node_waits_for_approval_and_its_rules_are_part_of_the_run(graph_of, tmp_path):
    paid = []

    def pay(to: str, usd: int) -> dict:
        paid.append((to, usd))
        return {"status": "paid"}

    def spec(when):
        arguments = {"to": "{{ a.lowerAscii() }}", "usd": "{{ size(input) }}"}
        node = {
            "tool": "pay",
            "arguments": arguments,
            "approval": True,
            "branches": [{"when": when, "next": "b"}],
        }
        tools = {"pay": {"example": {"status": "paid"}}}
        return graph_of({"a": {"next": "pay"}, "pay": node, "b": {}}, {"tools": tools})

    def build(when="pay.status == 'paid'", **options):
        graph = compile_blueprint(spec(when), model=speaking(), tools={"pay": pay}, **options)
        return graph.wire_journal(Journal(tmp_path / "runs.db"))

    with pytest.raises(RunPaused) as pause:
        await build().run("main", "go", run_id="r")
    answers = {pause.value.pending[0].id: True}
    assert (pause.value.pending[0].arguments, paid) == ({"a": "A", "input": "go"}, [])
    with pytest.raises(RunMismatchError, match=r"nodes\.pay\.rules"):
        await build("pay.status != 'paid'").resume("main", "r", answers)
    assert ((await build().resume("main", "r", answers)).output, paid) == ("B", [("a", 2)])
    with pytest.raises(RunPaused) as pause:
        await build(simulate=True).run("main", "go", run_id="s")
    result = await build(simulate=True).resume("main", "s", {pause.value.pending[0].id: True})
    assert (result.output, len(paid)) == ("[simulated] An answer from b.", 1)


async def test_graphs_nest_and_survive_a_crash_at_any_step(graph_of):
    inner = {"pattern": "graph", "graph": {"nodes": {"b": {"over": "['x', 'y']"}}}}
    nodes = {"a": {"next": ["inner", "c"]}, "inner": {"next": "d"}, "c": {"next": "d"}, "d": {}}
    spec = graph_of(nodes, {"workflows": {"inner": inner}})
    report = await drill(lambda: compile_blueprint(spec, model=MockLLM()).workflow("main"), "go")
    assert report, report
    assert (
        '[inner]\n["[mock] x","[mock] y"]'
        in (await compile_blueprint(spec, model=MockLLM()).run("main", "go")).output
    )


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ("judge.okay", "'judge' has no 'okay'. Did you mean 'ok'?"),
        ("jugde.ok", "Did you mean 'judge'?"),
        ("a.ok", "'a' is text"),
        ("visits.jugde > 1", "Did you mean 'judge'?"),
        ("a.startswith('x')", "Did you mean 'startsWith'?"),
        ("judge.ok and true", "not valid CEL at character 10"),
        ("__import__('os') == 1", "nodes.judge.branches[0].when"),
        ("1" + "+1" * 2000, "at most 1000 characters"),
        ("(" * 450 + "true" + ")" * 450, "not valid CEL"),
    ],
    ids=lambda value: value[:20],
)
def test_conditions_are_checked_when_loading(graph_of, refusal, when, message):
    assert message in refusal(graph_of, {**LOOP, "judge": {"branches": [{"when": when, "next": "a"}]}})


def test_what_only_looks_like_a_wrong_name_is_accepted(graph_of):
    when = "judge.topics.exists(a, a.size() > 1) && input != 'a.b' && type(input) == string && has(judge.ok)"
    assert graph_of({**LOOP, "judge": {"branches": [{"when": when, "next": "a"}]}})


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (
            {"a": {"next": "judg"}, "judge": {}},
            "nodes.a.next: There is no node 'judg'. Did you mean 'judge'?",
        ),
        ({"a": {}, "b": {}}, "nodes.b: Nothing leads to this node"),
        ({"a": {"next": "b"}, "b": {"next": "a"}}, "loop for ever"),
        ({"a": {"branches": [{"when": "true", "nxt": "a"}]}}, "Did you mean 'next'?"),
        ({"a-b": {"run": "a"}}, "only letters"),
        ({"input": {"run": "a"}}, "reserved word"),
        ({"x": {"run": "main"}}, "cannot contain itself"),
        ({"a": {"input": "{{ input"}}, "never closed"),
        ({"a": {"input": "{{ item }}"}}, "no value 'item'"),
        ({"a": {"arguments": {"x": 1}}}, "are for a 'tool'"),
    ],
)
def test_graphs_that_cannot_work(graph_of, refusal, nodes, message):
    assert message in refusal(graph_of, nodes)


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ("judge.ok", "no key 'ok'"),
        ("size(b) > 0", "'b' has no value yet"),
        ("input", "true or false, not str"),
    ],
)
async def test_a_condition_that_fails_stops_the_run_and_says_where(graph_of, when, message):
    spec = graph_of({"judge": {"branches": [{"when": when, "next": "b"}]}, "b": {}})
    with pytest.raises(ExpressionError, match=rf"<blueprint>:\d+:\d+: .*when: .*{message}"):
        await compile_blueprint(spec, model=speaking([{}])).run("main", "go")


async def test_random_graphs_that_validate_run_within_their_plan(graph_of):
    rng, accepted = random.Random(5), 0
    for _ in range(200):
        names = list("abcd")[: rng.randint(1, 4)]

        def way(names=names):
            return rng.sample([*names, "END"], rng.choice([1, 1, 2]))

        nodes = {name: {"next": way()} for name in names}
        for name in rng.sample(names, len(names) // 2 + 1):
            when = rng.choice(["true", "false", f"visits.{name} > 1", f"visits.{name} < 2"])
            nodes[name]["branches"] = [{"when": when, "next": way()}]
        try:
            spec = graph_of(nodes, max_steps=12)
            result = await compile_blueprint(spec, simulate=True).run("main", "go")
        except LimitExceededError:
            continue
        except BlueprintError as error:
            assert "Nothing leads" in str(error) or "for ever" in str(error)  # noqa: PT017
            continue
        (plan,) = plan_blueprint(spec)
        assert plan.least_calls <= result.usage.calls <= plan.most_calls, nodes
        assert "[simulated]" in result.output, nodes
        accepted += 1
    assert accepted > 25


async def test_a_graph_streams_under_guards_and_keeps_a_thread(graph_of):
    spec, llm = graph_of({"a": {"next": "b"}, "b": {"input": "{{ a }}"}}), MockLLM(["al@example.org"])
    spec.workflows["main"].guardrails = ["pii_redact"]
    graph = compile_blueprint(spec, model=llm)
    chunks = [chunk async for chunk in graph.stream("main", "first", thread="t")]
    assert not any("@" in chunk.content for chunk in chunks)
    await graph.run("main", "second", thread="t")
    assert [message.content for message in llm.call_log[2][1:]] == ["first", chunks[-1].content, "second"]


async def test_templates_are_filled_in_at_any_depth_of_a_tools_arguments(graph_of):
    def send(to: list[str], about: dict) -> str:
        return repr((to, about))

    def mail(to):
        arguments = {"to": [to], "about": {"text": "re {{ input }}", "copies": [2, None]}}
        return graph_of({"a": {"next": "mail"}, "mail": {"tool": "send", "arguments": arguments}})

    graph = compile_blueprint(mail("{{ a }}"), model=MockLLM(["amy"]), tools={"send": send})
    assert (await graph.run("main", "tea")).output == repr((["amy"], {"text": "re tea", "copies": [2, None]}))
    with pytest.raises(BlueprintError, match=r"arguments\.to\[0\]"):
        mail("{{ nobody }}")


@pytest.mark.parametrize(
    "template",
    ["{{ input.replace('', input) }}", "{{ input.split('').join(input) }}", "{{ input }}" * 4_000],
    ids=["replace", "join", "template"],
)
async def test_a_template_cannot_fill_the_memory(graph_of, template):
    graph = compile_blueprint(graph_of({"a": {"input": template}}), model=speaking())
    with pytest.raises(ExpressionError, match="text of over"):
        await graph.run("main", "x" * 10_000)
