"""What holds for every registered pattern."""

import asyncio
import json
import re
from collections import Counter
from types import SimpleNamespace
from zlib import crc32

import pytest

import stretto_patterns as sp
from stretto_patterns import Agent, MemoryJournal, MockLLM, ProviderError


def lookup(query: str) -> str:
    return f"found {query}"


# Each builds its pattern from `m(role)`, which makes a member. Roles in SCRIPTS give verdicts.
BUILDERS = {
    "pipeline": lambda m: sp.Pipeline([m("a"), m("b")]),
    "supervisor": lambda m: sp.Supervisor(m("router"), {"x": m("a"), "y": m("b")}, m("c"), max_iterations=3),
    "fan_out_fan_in": lambda m: sp.FanOutFanIn([m("a"), m("b")], m("c")),
    "hierarchical": lambda m: sp.Hierarchical(
        m("a"), [sp.Team("t", m("b"), [m("c"), m("d")]), sp.Team("u", m("e"), [m("f")])]
    ),
    "orchestrator_workers": lambda m: sp.OrchestratorWorkers(m("planner"), [m("a"), m("b")]),
    "self_reflection": lambda m: sp.SelfReflection(m("a"), m("critic"), 2),
    "cross_reflection": lambda m: sp.CrossReflection(m("a"), m("critic")),
    "debate": lambda m: sp.Debate([m("a"), m("b")], m("c"), 2),
    "voting": lambda m: sp.Voting([m("a"), m("b"), m("c")]),
    "evaluator_optimizer": lambda m: sp.EvaluatorOptimizer(m("a"), m("scorer"), max_rounds=2),
    "role_based": lambda m: sp.RoleBased([m("a"), m("b")], 2),
    "layered": lambda m: sp.Layered([sp.Layer("k", [m("a"), m("b")]), sp.Layer("l", [m("c")])]),
    "topology": lambda m: sp.Topology([m("a"), m("b")], "mesh"),
    "topology_chain": lambda m: sp.Topology([m("a"), m("b")], "chain"),
    "topology_star": lambda m: sp.Topology([m("a"), m("b"), m("c")], "star"),
    "blackboard": lambda m: sp.Blackboard(
        [sp.BlackboardAgent(m("a"), [], ["p"]), sp.BlackboardAgent(m("b"), ["p"], ["q"])], 2
    ),
    "talker_reasoner": lambda m: sp.TalkerReasoner(m("doubter"), m("a"), m("sorter")),
    "swarm": lambda m: sp.Swarm([m("a"), m("b"), m("c")], 2, 1),
    "human_in_the_loop": lambda m: sp.HumanInTheLoop(m("a"), lambda _, info: info["revision"] == 1),
    "react": lambda m: sp.ReAct(m("actor"), [sp.tool(lookup, idempotent=True)]),
    "composite": lambda m: sp.CompositePattern(
        [m("doubter"), m("a")], lambda result: "sure" not in result.output
    ),
}
SCRIPTS = {
    "router": lambda text: "FINISH" if "Work so far" in text else "x",
    "planner": lambda text: answer("merged", text) if "Results of" in text else "a: one\nb: two",
    "critic": lambda text: "Say more.",
    "scorer": lambda text: "SCORE: 5",
    "sorter": lambda text: "simple",
    "doubter": lambda text: "I'm not sure.",
    "actor": lambda text: (
        f"FINISH: {answer('acted', text)}" if "Observation:" in text else "Action: lookup(it)"
    ),
}

every_pattern = pytest.mark.parametrize("kind", BUILDERS)


def answer(role, text):
    """Depends on all that was asked, so a mixed-up prompt shows in the result, and names the runs in it."""
    return " ".join([f"{role} says {crc32(text.encode())}", *sorted(set(re.findall(r"task\d+", text)))])


def say(role, text):
    return SCRIPTS[role](text) if role in SCRIPTS else answer(role, text)


class Cast:
    """Makes agents whose answers depend only on their input. Call number `fail_at` raises, or hangs."""

    def __init__(self, fail_at=None, error=None, delay=0):
        self.fail_at, self.error, self.delay = fail_at, error, delay
        self.calls, self.hanging = [], asyncio.Event()

    def __call__(self, role):
        cast = self

        class Model(MockLLM):
            async def respond(self, request, emit):
                cast.calls.append((role, request.messages[-1].content))
                if len(cast.calls) - 1 == cast.fail_at:
                    if cast.error:
                        raise cast.error
                    cast.hanging.set()
                    await asyncio.Future()
                await asyncio.sleep(cast.delay * (crc32(role.encode()) % 3))
                return await super().respond(request, emit)

        return Agent(role, Model([lambda request: say(role, request.messages[-1].content)]))


def essence(result):
    return result.output, result.metadata, [(message.name, message.content) for message in result.messages]


async def baseline(kind):
    cast = Cast()
    result = await BUILDERS[kind](cast).run("task0")
    return SimpleNamespace(result=result, essence=essence(result), calls=cast.calls)


def test_every_built_in_pattern_is_covered():
    built_in = [
        name for name in sp.list_patterns() if sp.get_pattern_class(name).__module__.startswith("stretto_")
    ]
    assert len(built_in) == 18
    for name in built_in:
        assert type(BUILDERS[name](Cast())) is sp.get_pattern_class(name)


@every_pattern
async def test_result_and_call_range(kind):
    plain, pattern = await baseline(kind), BUILDERS[kind](Cast())
    least, most = pattern.call_range()
    assert least <= len(plain.calls) <= most
    assert plain.result.metadata["pattern_type"].startswith(kind)
    assert json.loads(json.dumps(plain.result.metadata)) == plain.result.metadata
    assert sum(message.role == "assistant" for message in plain.result.messages) == len(plain.calls)
    assert plain.result.usage.total_tokens > 0


@every_pattern
async def test_every_pattern_nests_in_it(kind):
    for inner, build in BUILDERS.items():
        cast = Cast()
        outer = BUILDERS[kind](nesting(build, cast))
        result = await outer.run("task0")
        least, most = outer.call_range()
        assert "task0" in result.output, inner
        assert least <= len(cast.calls) <= most, inner
        assert sum(message.usage is not None for message in result.messages) == len(cast.calls), inner
        assert "subgraph" in outer.to_mermaid()


def nesting(build, cast):
    """Puts a pattern in the place of the member "a", or in front of ReAct's agent."""

    def member(role):
        if role == "actor":
            return sp.Pipeline([build(cast), cast("z"), lambda text: f"FINISH: {text}"])
        if role != "a":
            return cast(role)
        # The last stage gives a one-line answer, whatever the inner pattern's looks like.
        return sp.Pipeline([build(cast), cast("z")], name="a")

    return member


@every_pattern
@pytest.mark.parametrize("is_async", [False, True])
async def test_functions_are_members(kind, is_async):
    def member(role):
        async def awaited(text):
            return say(role, text)

        function = awaited if is_async else lambda text: say(role, text)
        function.__name__ = role
        return function

    pattern = BUILDERS[kind](member)
    assert "task0" in (await pattern.run("task0")).output
    assert tuple(pattern.call_range()) == (0, 0)


@every_pattern
async def test_streaming_equals_the_plain_result(kind):
    plain = await baseline(kind)
    *chunks, final = [chunk async for chunk in BUILDERS[kind](Cast()).stream("task0")]
    assert (final.chunk_type, final.content) == ("final", plain.result.output)
    assert essence(final.result) == plain.essence
    spoken = {}
    for chunk in chunks:
        if chunk.chunk_type == "text":
            spoken[chunk.step_id] = spoken.get(chunk.step_id, "") + chunk.content
    said = [message.content for message in plain.result.messages if message.role == "assistant"]
    assert sorted(spoken.values()) == sorted(said)


@every_pattern
async def test_cancelling_during_any_call_leaves_no_task(kind):
    before = asyncio.all_tasks()
    for number in range(len((await baseline(kind)).calls)):
        cast = Cast(fail_at=number)
        task = asyncio.create_task(BUILDERS[kind](cast).run("task0"))
        await cast.hanging.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert asyncio.all_tasks() == before


@every_pattern
async def test_a_failure_of_any_call_is_raised_as_it_is(kind):
    before = asyncio.all_tasks()
    for number in range(len((await baseline(kind)).calls)):
        error = ProviderError("down")
        with pytest.raises(ProviderError) as raised:
            await BUILDERS[kind](Cast(number, error)).run("task0")
        assert raised.value is error
        assert asyncio.all_tasks() == before


@every_pattern
async def test_concurrent_runs_do_not_see_each_other(kind):
    plain, pattern = await baseline(kind), BUILDERS[kind](Cast(delay=0.001))
    results = await asyncio.gather(*[pattern.run(f"task{number}") for number in range(20)])
    assert essence(results[0]) == plain.essence
    for number, result in enumerate(results):
        assert set(re.findall(r"task\d+", str(essence(result)))) == {f"task{number}"}
    assert essence(await pattern.run("task0")) == plain.essence


@every_pattern
async def test_resume_after_a_crash_at_every_step(kind):
    plain, whole = await baseline(kind), MemoryJournal()
    await BUILDERS[kind](Cast(delay=0.001)).set_journal(whole).run("task0", run_id="r")
    record, entries = await whole.read("r")
    record.status, record.output, record.result, record.usage = "running", None, None, None
    for kept in range(len(entries) + 1):
        # A crash leaves what was committed before it, and nothing else.
        journal, cast = MemoryJournal(), Cast()
        await (await journal.acquire("r", record, entries[:kept])).release()
        pattern = BUILDERS[kind](cast).set_journal(journal)
        assert essence(await pattern.resume("r")) == plain.essence
        finished = sum(entry.kind == "model" and entry.status == "done" for entry in entries[:kept])
        assert len(cast.calls) == len(plain.calls) - finished
        assert not Counter(cast.calls) - Counter(plain.calls)
        assert essence(await pattern.run("task0", run_id="r")) == plain.essence


@every_pattern
async def test_resume_after_a_failure_of_any_call(kind):
    plain = await baseline(kind)
    for number in range(len(plain.calls)):
        pattern = BUILDERS[kind](Cast(number, ProviderError("down"))).set_journal(MemoryJournal())
        with pytest.raises(ProviderError):
            await pattern.run("task0", run_id="r")
        assert essence(await pattern.resume("r")) == plain.essence


@every_pattern
async def test_a_compressor_touches_neither_answers_nor_verdicts(kind):
    class Cutter:
        def compress(self, text):
            return SimpleNamespace(compressed="CUT")

    plain, cast = await baseline(kind), Cast()
    result = await BUILDERS[kind](cast).set_compressor(Cutter()).run("task0")
    assert "CUT" not in result.output
    assert all("CUT" not in message.content for message in result.messages if message.role == "assistant")
    assert len(cast.calls) == len(plain.calls)


@every_pattern
async def test_its_prompts_can_be_replaced(kind):
    pattern = BUILDERS[kind](cast := Cast())
    sp.Pattern.__init__(pattern, prompts={key: f"{text} OURS" for key, text in pattern.PROMPTS.items()})
    await pattern.run("task0")
    assert any("OURS" in text for _, text in cast.calls) == (
        kind not in ("pipeline", "topology_chain", "composite")
    )


@every_pattern
def test_its_diagram_has_each_member_on_a_way_from_task_to_result(kind):
    pattern = BUILDERS[kind](Cast())
    diagram = pattern.to_mermaid()
    labels = dict(re.findall(r'^ +(n\d+)[\[({]+"(.*)"', diagram, re.MULTILINE))
    edges = re.findall(r"^ +(n\d+) -.*(n\d+)$", diagram, re.MULTILINE)

    def reached(start, edges):
        found = {start}
        while more := {target for source, target in edges if source in found} - found:
            found |= more
        return found

    assert {member.name for member in pattern.members()} <= set(labels.values())
    assert reached("n0", edges) == reached("n1", [edge[::-1] for edge in edges]) == set(labels)
