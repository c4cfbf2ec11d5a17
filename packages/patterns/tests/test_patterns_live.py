"""Each pattern on a real model. A small one proves the wiring, not the quality of the answers."""

from dataclasses import replace

import pytest

import stretto_patterns as sp
from stretto_protocols import Provider

pytestmark = pytest.mark.live

TASK = "What is the capital of France?"


def capital(country: str) -> str:
    """Look up the capital of a country."""
    return f"The capital of {country} is Paris."


class OneToolTurn(Provider):
    """A very small model calls a tool for as long as it may, so this forbids a second call."""

    def __init__(self, llm):
        self.llm, self.capabilities = llm, llm.capabilities

    def generate(self, request):
        choice = "none" if request.messages[-1].role == "tool" else "required"
        return self.llm.generate(replace(request, settings=request.settings.updated(tool_choice=choice)))


def react(agent):
    return sp.ReAct(agent.with_llm(OneToolTurn(agent.llm)), [capital], 2)


BUILDERS = {
    "pipeline": lambda m: sp.Pipeline([m("a"), m("b")]),
    "supervisor": lambda m: sp.Supervisor(m("router", True), {"geography": m("a"), "cooking": m("b")}),
    "fan_out_fan_in": lambda m: sp.FanOutFanIn([m("a"), m("b")], m("c")),
    "hierarchical": lambda m: sp.Hierarchical(m("a"), [sp.Team("maps", m("b"), [m("c")])]),
    "orchestrator_workers": lambda m: sp.OrchestratorWorkers(m("boss", True), [m("geographer")]),
    "self_reflection": lambda m: sp.SelfReflection(m("a", True), max_rounds=1),
    "cross_reflection": lambda m: sp.CrossReflection(m("a"), m("critic", True), 1),
    "debate": lambda m: sp.Debate([m("a"), m("b")], m("c"), 1, ["Paris", "Lyon"]),
    "voting": lambda m: sp.Voting([m("a", True), m("b", True)]),
    "evaluator_optimizer": lambda m: sp.EvaluatorOptimizer(m("a"), m("scorer", True), max_rounds=1),
    "role_based": lambda m: sp.RoleBased([m("a"), m("b")]),
    "layered": lambda m: sp.Layered([sp.Layer("find", [m("a")]), sp.Layer("say", [m("b")])]),
    "topology": lambda m: sp.Topology([m("a"), m("b")], "mesh"),
    "blackboard": lambda m: sp.Blackboard([sp.BlackboardAgent(m("a", True), [], ["city"])]),
    "talker_reasoner": lambda m: sp.TalkerReasoner(m("a"), m("b"), m("sorter", True)),
    "swarm": lambda m: sp.Swarm([m("a"), m("b")], 1),
    "human_in_the_loop": lambda m: sp.HumanInTheLoop(m("a"), lambda _, info: info["revision"] == 1),
    "react": lambda m: react(m("a", True)),
}


@pytest.mark.parametrize("kind", BUILDERS)
async def test_on_a_real_model(kind, live_url, live_model_name):
    from stretto_providers import model

    llm = model(f"openai:{live_model_name}", base_url=f"{live_url}/v1", api_key="none")

    def member(name, gives_json=False):
        # A cut answer is an error, so prose is kept short by stopping at the end of a sentence.
        stop = None if gives_json else [".", "\n"]
        return sp.Agent(name, llm, "Answer in one short sentence.", temperature=0, max_tokens=96, stop=stop)

    pattern = BUILDERS[kind](member)
    result = await pattern.run(TASK)
    assert result.output.strip()
    assert result.usage.output_tokens > 0
    assert not result.usage.estimated
    if kind == "react":
        assert "capital" in result.metadata["tools_used"]
    else:
        least, most = pattern.call_range()
        assert least <= len(result.messages) <= most
