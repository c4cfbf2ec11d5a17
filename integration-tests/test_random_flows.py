"""Seeded random flows of the user's own code, crashed at random writes and resumed until they end."""

import asyncio
import random
from collections import Counter
from contextlib import suppress

import pytest

from stretto_patterns import (
    Agent,
    BoundedExecution,
    JournalError,
    MemoryJournal,
    MockLLM,
    Pattern,
    Pipeline,
    Role,
    RunPaused,
    ToolCall,
    UseResult,
    parallel,
    tool,
)
from stretto_protocols import ProviderUnavailableError


class CrashingJournal(MemoryJournal):
    """Loses a write now and then, and all that the same execution writes after it."""

    def __init__(self, chance, rng):
        super().__init__()
        self.chance, self.rng = chance, rng

    async def acquire(self, *args):
        lease = await super().acquire(*args)
        write, dead = lease.write, []

        def unreliable(*written):
            if dead or self.rng.random() < self.chance:
                dead.append(True)
                raise JournalError("crashed")
            return write(*written)

        lease.write = unreliable
        return lease


class World:
    """Builds a flow from a seed. Timing comes from another generator, so it differs in each execution."""

    def __init__(self, seed):
        self.rng, self.timing = random.Random(seed), random.Random(-seed)
        self.paid, self.failed, self.count = Counter(), set(), 0

    async def jitter(self):
        for _ in range(self.timing.randrange(30)):
            await asyncio.sleep(0)

    def agent(self):
        self.count += 1
        name = f"a{self.count}"
        orders = [f"{name}.{n}" for n in range(self.rng.randrange(3))]
        flaky, world = self.rng.random() < 0.3, self

        async def pay(order: str) -> str:
            await self.jitter()
            self.paid[order] += 1
            await self.jitter()
            return "paid"

        class Model(MockLLM):
            async def respond(self, request, emit):
                await world.jitter()
                return await super().respond(request, emit)

        def answer(request):
            if orders and request.messages[-1].role is not Role.TOOL:
                return [ToolCall("pay", {"order": order}) for order in orders]
            if flaky and name not in self.failed:
                self.failed.add(name)
                return ProviderUnavailableError("down")
            return f"{name}({request.messages[0].content[-40:]})"

        agent = Agent(name, Model([answer]), tools=[tool(pay, approval=self.rng.random() < 0.3)])

        return Own(agent.run, f"around_{name}")

    def flow(self, depth):
        if not depth:
            return self.agent()
        parts = [self.flow(self.rng.randrange(depth)) for _ in range(self.rng.randint(1, 3))]

        async def chain(task):
            for part in parts:
                task = (await part.run(task)).output
            return task

        async def gather(task):
            return "+".join(await asyncio.gather(*(retried(part, task) for part in parts)))

        async def race(task):
            """What follows depends on which branch ended first."""
            order = []

            async def branch(part):
                order.append(await retried(part, task))

            await asyncio.gather(*map(branch, parts))
            await Agent("witness", MockLLM()).run(" ".join(order))
            return "+".join(sorted(order))

        async def capped(task):
            return "+".join(await parallel([retried(part, task) for part in parts], limit=2))

        async def function(task):
            return (await Pipeline([chain]).run(task)).output

        async def bounded(task):
            return (await BoundedExecution(chain, max_retries=99, degrade=False).run(task)).output

        self.count += 1
        return Own(self.rng.choice([chain, gather, race, capped, function, bounded]), f"part{self.count}")


async def retried(part, task):
    while True:
        with suppress(ProviderUnavailableError):
            return (await part.run(task)).output


class Own(Pattern):
    def __init__(self, code, name):
        super().__init__(name=name)
        self.code = code

    async def _execute(self, ctx):
        return await self.code(ctx.task)


async def finish(seed, journal):
    world = World(seed)
    flow = world.flow(3).set_journal(journal)
    answers = None
    for _ in range(2_000):
        try:
            result = await (flow.resume("r", answers) if answers else flow.run("go", run_id="r"))
        except RunPaused as pause:
            chosen = world.timing.sample(pause.pending, world.timing.randint(1, len(pause.pending)))
            assert all(question.kind != "repeat" for question in chosen)
            # A person checks the books.
            answers = {
                question.id: UseResult("paid") if world.paid[question.arguments["order"]] else True
                for question in chosen
            }
        except ProviderUnavailableError:
            answers = None
            if journal is None:
                return None
        except JournalError as error:
            if str(error) != "crashed":
                raise
            answers = None
        else:
            assert asyncio.all_tasks() == {asyncio.current_task()}
            return result.output, +world.paid
    raise AssertionError("the run never ended")


async def check(seed):
    output, paid = await finish(seed, MemoryJournal())
    assert set(paid.values()) <= {1}
    assert await finish(seed, CrashingJournal(0.1, random.Random(seed))) == (output, paid)
    assert await finish(seed, None) in (None, (output, paid))


@pytest.mark.parametrize("seed", range(1, 41))
async def test_a_crashed_flow_ends_as_an_undisturbed_one(seed):
    await check(seed)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(100, 600, 100))
async def test_many_more_flows(first):
    for seed in range(first, first + 100):
        await check(seed)
