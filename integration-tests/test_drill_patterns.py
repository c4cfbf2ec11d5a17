"""Every pattern gives the same result, and repeats nothing, wherever it crashes."""

import asyncio
import operator
import time
from collections import Counter
from itertools import count
from typing import Annotated, TypedDict
from zlib import crc32

import pytest

import stretto_patterns as sp
from stretto_patterns import Agent, MockLLM, ProviderError, ToolCall, tool
from stretto_providers import FallbackChain
from stretto_trace import drill

_serial = count()


async def note(text: str) -> str:
    return f"receipt {next(_serial)}"


def worker(name, approval=False):
    """Has a side effect, then gives an answer that no other call gives."""

    def reply(request):
        if request.messages[-1].role != "tool":
            return ToolCall("note", {"text": name})
        return f"{name} says {next(_serial)}"

    delay = crc32(name.encode()) % 3 / 1000
    return Agent(name, MockLLM([reply], delay), tools=[tool(note, approval=approval)])


def says(*script):
    return Agent("scripted", MockLLM(script))


def workers(names):
    return [worker(name) for name in names]


class State(TypedDict):
    log: Annotated[list[str], operator.add]


def graph():
    async def research(state):
        return {"log": [(await worker("r").run(f"{len(state['log'])}")).content]}

    async def confirm(state):
        return {"log": [await sp.ask("Go on?", len(state["log"]))]}

    flow = (
        sp.Graph(State)
        .add_node("research", research)
        .add_node("stamp", lambda _: {"log": [str(time.time())]})
    )
    flow.add_node("confirm", confirm).add_node("fork", lambda _: {})
    flow.add_edge(sp.START, "fork").add_edge("fork", "research").add_edge("fork", "stamp")
    flow.add_edge("research", "confirm").add_edge("stamp", "confirm")
    return flow.add_conditional_edge("confirm", lambda state: sp.END if len(state["log"]) > 3 else "fork")


class OwnGatherAndRetries(sp.Pattern):
    def __init__(self):
        down = ProviderError("down")
        script = [down, ToolCall("note", {"text": "x"}), down, down, "recovered"]
        self.agents = [
            Agent("flaky", MockLLM(script, 0.001), tools=[note]),
            *[worker("twin")] * 2,
            worker("g", True),
        ]
        self.last = worker("last")

    async def _execute(self, ctx):
        async def persist(agent):
            while True:
                try:
                    first = await agent.run(ctx.task)
                except ProviderError:
                    await asyncio.sleep(0.001)
                else:
                    return (await self.last.run(first.content)).content

        return " | ".join(await asyncio.gather(*map(persist, self.agents)))


class OwnRace(sp.Pattern):
    def __init__(self):
        self.agents = workers("abc")
        self.stuck = Agent("stuck", MockLLM(["never"], 60))

    async def _execute(self, ctx):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(self.stuck.run(ctx.task), 0.01)
        tasks = [asyncio.create_task(agent.run(ctx.task)) for agent in self.agents]
        return " ".join(sorted([(await each).content for each in asyncio.as_completed(tasks)]))


BUILT_IN = {
    "pipeline": lambda: sp.Pipeline([worker("a"), str.upper, worker("b")]),
    "supervisor": lambda: sp.Supervisor(
        says("unsure", "y"), {"x": worker("a"), "y": worker("b")}, worker("c")
    ),
    "fan_out_fan_in": lambda: sp.FanOutFanIn(
        [worker("a", True), worker("b"), worker("c", True)], worker("d")
    ),
    "hierarchical": lambda: sp.Hierarchical(
        says("plan", "sum"), [sp.Team("t", says("t"), workers("cd")), sp.Team("u", says("u"), workers("f"))]
    ),
    "orchestrator_workers": lambda: sp.OrchestratorWorkers(says("a: one\nb: two", "merged"), workers("ab")),
    "self_reflection": lambda: sp.SelfReflection(worker("a"), says("Say more.", "APPROVED")),
    "cross_reflection": lambda: sp.CrossReflection(worker("a"), says("Say more.", "APPROVED")),
    "debate": lambda: sp.Debate(workers("ab"), says("a wins"), 2),
    "voting": lambda: sp.Voting(workers("abc")),
    "evaluator_optimizer": lambda: sp.EvaluatorOptimizer(worker("a"), says("hmm", "SCORE: 3", "SCORE: 9")),
    "role_based": lambda: sp.RoleBased(workers("ab"), 2),
    "layered": lambda: sp.Layered([sp.Layer("k", workers("ab")), sp.Layer("l", workers("c"))]),
    "topology": lambda: sp.Topology(workers("ab"), "mesh"),
    "blackboard": lambda: sp.Blackboard(
        [sp.BlackboardAgent(worker("a"), [], ["p"]), sp.BlackboardAgent(worker("b"), ["p"], ["q"])], 2
    ),
    "talker_reasoner": lambda: sp.TalkerReasoner(says("I'm not sure."), worker("a")),
    "swarm": lambda: sp.Swarm(workers("ab"), 1, 1),
    "human_in_the_loop": lambda: sp.HumanInTheLoop(worker("a")),
    "react": lambda: sp.ReAct(
        says("Action: note(it)", ToolCall("note", {"text": "b"}), "FINISH: ok"), [note]
    ),
}
OTHERS = {
    "graph": graph,
    "own_gather_and_retries": OwnGatherAndRetries,
    "composite": lambda: sp.CompositePattern(
        [says("bad"), worker("a")], lambda result: result.output != "bad"
    ),
    "fallback": lambda: Agent(
        "a", FallbackChain([MockLLM([ProviderError("down", retryable=True)]), MockLLM(["ok"])])
    ),
    "agent_as_tool": lambda: Agent(
        "boss",
        MockLLM([ToolCall("pipeline", {"task": "x"}), "done"]),
        tools=[sp.Pipeline([worker("a", True)])],
    ),
}


def test_every_built_in_pattern_is_drilled():
    classes = {name: sp.get_pattern_class(name) for name in sp.list_patterns()}
    ours = {name: cls for name, cls in classes.items() if cls.__module__.startswith("stretto_")}
    assert {name: type(build()) for name, build in BUILT_IN.items()} == ours


@pytest.mark.parametrize("name", [*BUILT_IN, *OTHERS])
async def test_it_passes_the_drill(name):
    asked = Counter()

    def answer(question):
        asked[question.kind] += 1
        if question.kind == "review" and asked["review"] == 1:
            return sp.Reject("Shorter.")
        return "yes" if question.kind == "input" else True

    task = {"log": []} if name == "graph" else "Handle the ticket."
    report = await drill({**BUILT_IN, **OTHERS}[name], task, answer=answer, real_tools=True)
    assert report, report
    assert report.crashes >= 4


@pytest.mark.slow  # a run that has tasks of its own waits a while before it believes that all have paused
async def test_a_pattern_with_its_own_tasks_and_timeout_passes_the_drill():
    report = await drill(OwnRace, "Handle the ticket.", real_tools=True)
    assert report, report
