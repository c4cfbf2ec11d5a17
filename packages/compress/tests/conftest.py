import asyncio

import pytest

from stretto_patterns import Agent, Pattern
from stretto_protocols import Message, Model, ModelReply, Price, Usage, parallel


class Metered(Model):
    """Charges $1 per 1,000 output tokens, obeys the output limit, and keeps the true bill."""

    model_id = "metered"
    price = Price(0, 1000)
    max_output_tokens = 100

    def __init__(self, writes=100, reads=0, gate=None):
        self.writes, self.reads, self.gate = writes, reads, gate
        self.billed = self.tokens = self.active = self.peak = 0
        self.limits = []

    def input_bound(self, request):
        return self.reads

    async def respond(self, request, emit):
        limit = request.settings.max_tokens
        self.limits.append(limit)
        usage = Usage(self.reads, min(self.writes, limit or self.writes))
        self.billed += self.price.cost(usage)
        self.tokens += usage.total_tokens
        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            await (self.gate() if self.gate else asyncio.sleep(0))
        finally:
            self.active -= 1
        return ModelReply(
            Message.assistant("ok"),
            usage,
            "length" if self.writes > usage.output_tokens else "stop",
            "metered",
        )


class Together(Pattern):
    def __init__(self, agents):
        super().__init__()
        self.agents = agents

    async def _execute(self, ctx):
        await parallel([agent.run(f"task {number}") for number, agent in enumerate(self.agents)])
        return "done"


@pytest.fixture
def metered():
    return Metered


@pytest.fixture
def together():
    """A pattern that runs these agents at once; or `count` agents on one model."""

    def build(agents, count=None):
        return Together([Agent(f"a{n}", agents) for n in range(count)] if count else agents)

    return build


@pytest.fixture
def until():
    async def wait(condition):
        async with asyncio.timeout(20):
            while not condition():
                await asyncio.sleep(0.001)

    return wait
