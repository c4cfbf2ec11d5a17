"""CPU per model call and start-up time, beside Agno, Microsoft Agent Framework and LangGraph.

    uv run --with agno --with agent-framework-core --with langchain tools/benchmarks/model_calls.py

Each framework runs its own agent class on the smallest in-process model that its base class allows,
so only the framework's work is counted. Peers are chained by hand, their fastest form, with telemetry
off. Each contender has a process of its own, and they take turns; a figure is the median of the rounds.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import time

from figures import beside_best, ratio_table, table

PROMPT, ANSWER = "You are a helpful assistant.", "Here is a short answer."
SIZES = {"pipeline": 10, "fan-out": 1_000, "tool loop": 200}
TARGETS = {"pipeline": 10, "fan-out": 5, "tool loop": 10, "start-up": 5}
IMPORTS = {
    "stretto": "from stretto_patterns import Agent",
    "agno": "from agno.agent import Agent",
    "agent_framework": "from agent_framework import Agent",
    "langgraph": "from langchain.agents import create_agent",
}
NAMES = {
    "stretto": "Stretto",
    "stretto_wired": "Stretto, wired",
    "agno": "Agno",
    "agent_framework": "Agent Framework",
    "langgraph": "LangGraph",
}
QUIET = {
    "AGNO_TELEMETRY": "false",
    "LANGSMITH_TRACING": "false",
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
}


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    Script.tool_calls += 1
    return a + b


class Script:
    """Asks for the tool until the last of `turns` calls, then answers."""

    calls = tool_calls = 0

    def __init__(self, turns=1):
        self.turns, self.turn = turns, 0

    def next_call(self):
        Script.calls += 1
        self.turn = (self.turn + 1) % self.turns
        return self.turn


def by_hand(make):
    """The three shapes, from `make(turns)`, which gives one agent as an async function of text."""

    def pipeline(size):
        stages = [make(1) for _ in range(size)]

        async def run(text):
            for stage in stages:
                text = await stage(text)

        return run

    def fan_out(size):
        agents = [make(1) for _ in range(size)]
        return lambda text: asyncio.gather(*(agent(text) for agent in agents))

    return {"pipeline": pipeline, "fan-out": fan_out, "tool loop": make}


def stretto(wired=False):
    from stretto_patterns import Agent, FanOutFanIn, Pipeline
    from stretto_protocols import Capability, Message, Model, ModelReply, Price, Role, ToolCall, Usage

    class Fake(Model):
        capabilities, price = frozenset(Capability), Price(0.1, 0.4)

        def __init__(self, turns):
            self.script = Script(turns)

        async def respond(self, request, emit):
            if turn := self.script.next_call():
                call = ToolCall("add", {"a": turn, "b": 1}, f"call_{turn}")
                return ModelReply(Message(Role.ASSISTANT, "", parts=(call,)), Usage(20, 6), "tool_calls")
            return ModelReply(Message(Role.ASSISTANT, ANSWER), Usage(20, 6))

    def agents(size):
        return [Agent(f"agent{number}", Fake(1), PROMPT) for number in range(size)]

    def wire(flow):
        if wired:
            from stretto_compress import CostBudget
            from stretto_trace import CostTracker, TraceEventBus

            bus = TraceEventBus()
            bus.subscribe(lambda event: None)
            flow.set_trace_bus(bus).set_cost_tracker(CostTracker()).set_budget(CostBudget(usd=100))
        return flow.run

    return {
        "pipeline": lambda size: wire(Pipeline(agents(size))),
        "fan-out": lambda size: wire(FanOutFanIn(agents(size), max_concurrency=size)),
        "tool loop": lambda size: wire(Agent("agent", Fake(size), PROMPT, tools=[add], max_turns=size)),
    }


def stretto_wired():
    return stretto(wired=True)


def agno():
    from agno.agent import Agent
    from agno.models.base import Model
    from agno.models.response import ModelResponse

    class Fake(Model):
        invoke = invoke_stream = ainvoke_stream = _parse_provider_response = (
            _parse_provider_response_delta
        ) = None

        async def ainvoke(self, *args, **kwargs):
            if turn := self.script.next_call():
                function = {"name": "add", "arguments": f'{{"a": {turn}, "b": 1}}'}
                call = {"id": f"call_{turn}", "type": "function", "function": function}
                return ModelResponse(role="assistant", tool_calls=[call])
            return ModelResponse(role="assistant", content=ANSWER)

    def make(turns):
        model = Fake(id="fake")
        model.script = Script(turns)
        agent = Agent(model=model, instructions=PROMPT, tools=[add] if turns > 1 else None, telemetry=False)

        async def run(text):
            return (await agent.arun(text)).content

        return run

    return by_hand(make)


def agent_framework():
    from agent_framework import Agent, BaseChatClient, ChatResponse, Content, FunctionInvocationLayer, Message

    class Fake(BaseChatClient):
        async def _inner_get_response(self, **request):
            if turn := self.script.next_call():
                call = Content.from_function_call(f"call_{turn}", "add", arguments={"a": turn, "b": 1})
                return ChatResponse(messages=[Message("assistant", [call])])
            return ChatResponse(messages=[Message("assistant", [ANSWER])])

    class Client(FunctionInvocationLayer, Fake):
        """An agent warns about a client without this layer."""

    def make(turns):
        client = Client(function_invocation_configuration={"max_iterations": turns + 1})
        client.script = Script(turns)
        agent = Agent(client=client, instructions=PROMPT, tools=[add] if turns > 1 else None)

        async def run(text):
            return (await agent.run(text)).text

        return run

    return by_hand(make)


def langgraph():
    from langchain.agents import create_agent
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    class Fake(BaseChatModel):
        script: object
        _llm_type = "fake"

        def bind_tools(self, tools, **options):
            return self

        def _generate(self, *args, **kwargs):
            turn = self.script.next_call()
            calls = [{"name": "add", "args": {"a": turn, "b": 1}, "id": f"call_{turn}"}] if turn else []
            return ChatResult(
                generations=[ChatGeneration(message=AIMessage("" if turn else ANSWER, tool_calls=calls))]
            )

        async def _agenerate(self, *args, **kwargs):
            return self._generate()

    def make(turns):
        agent = create_agent(Fake(script=Script(turns)), [add] if turns > 1 else [], system_prompt=PROMPT)

        async def run(text):
            state = await agent.ainvoke({"messages": [("user", text)]}, {"recursion_limit": 3 * turns + 5})
            return state["messages"][-1].content

        return run

    return by_hand(make)


CONTENDERS = {make.__name__: make for make in (stretto, stretto_wired, agno, agent_framework, langgraph)}


async def serve_rounds(name, scale):
    """For each line on standard input, print one round's microseconds per call."""
    sizes = {shape: size * scale for shape, size in SIZES.items()}
    flows = {shape: build(sizes[shape]) for shape, build in CONTENDERS[name]().items()}
    for _ in sys.stdin:
        figures = {}
        for shape, run in flows.items():
            Script.calls = Script.tool_calls = runs = 0
            started = time.process_time()
            while time.process_time() - started < 0.4:
                runs += 1
                await run(f"Question {runs}")
            figures[shape] = (time.process_time() - started) / Script.calls * 1e6
            assert Script.calls == runs * sizes[shape]
            assert Script.tool_calls == (Script.calls - runs if shape == "tool loop" else 0)
        print(json.dumps(figures), flush=True)


def start_up(statement, environment):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", statement], check=True, env=environment)
    return (time.perf_counter() - started) * 1e3


def compare(names, rounds, scale):
    # Everyone gets cached bytecode, as after an ordinary install; the first round writes it and is dropped.
    environment = {**os.environ, **QUIET, "PYTHONDONTWRITEBYTECODE": ""}
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": environment}
    command = [sys.executable, __file__, "--scale", str(scale), "--worker"]
    workers = {name: subprocess.Popen([*command, name], **options) for name in names}
    samples = {name: [] for name in names}
    for _ in range(rounds + 1):
        for name, worker in workers.items():
            print(file=worker.stdin, flush=True)
            samples[name].append(json.loads(worker.stdout.readline()))
            samples[name][-1]["start-up"] = start_up(IMPORTS[name.removesuffix("_wired")], environment)
    for worker in workers.values():
        worker.communicate()
    rows = {
        name: {key: statistics.median(row[key] for row in got[1:]) for key in TARGETS}
        for name, got in samples.items()
    }
    heads = [
        "CPU µs per call",
        *(f"{shape.capitalize()} of {size * scale:,}" for shape, size in SIZES.items()),
    ]
    table(
        [*heads, "Start and import `Agent`, ms"], [[NAMES[name], *row.values()] for name, row in rows.items()]
    )
    peers = {NAMES[name]: row for name, row in rows.items() if not name.startswith("stretto")}
    goals = [("stretto", "", TARGETS), ("stretto_wired", ", wired", dict.fromkeys(SIZES, 4))]
    ratios = [
        beside_best(key.capitalize() + how, rows[name][key], {peer: peers[peer][key] for peer in peers}, goal)
        for name, how, targets in goals
        for key, goal in targets.items()
        if peers and name in rows
    ]
    print(ratio_table(ratios))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=int, default=1, help="multiplies the size of each shape")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        asyncio.run(serve_rounds(arguments.worker, arguments.scale))
    else:
        compare(arguments.only, arguments.rounds, arguments.scale)
