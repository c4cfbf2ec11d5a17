from types import SimpleNamespace

import pytest

from stretto_patterns import Agent
from stretto_protocols import BudgetExceededError, MockLLM
from stretto_router import Cascade, RouterMiddleware


class Cap:
    """The least that the `Budget` protocol asks: it refuses a call that could cost more than `usd`."""

    def __init__(self, usd):
        self.usd, self.rates, self.settled = usd, [], []

    def attach(self, holder):
        pass

    async def reserve(self, quote, step):
        self.rates.append(quote.price.input)
        if quote.price.ceiling(quote.input_tokens, quote.max_output_tokens) > self.usd:
            raise BudgetExceededError("Too dear.")
        return SimpleNamespace(max_output_tokens=quote.max_output_tokens, settle=self.settled.append)


async def test_a_routed_call_is_reserved_at_the_chosen_models_price(mock):
    cap, big = Cap(0.01), mock(price=(10, 10))
    routed = RouterMiddleware([mock("Paris"), big]).wrap(Agent("a", MockLLM()).set_budget(cap))
    answer = await routed.run("What is the capital of France?")
    with pytest.raises(BudgetExceededError):
        await routed.run("Prove that the halting problem is undecidable.")
    assert (cap.rates, cap.settled, big.call_count) == ([1, 10], [answer.usage], 0)


async def test_every_call_of_a_cascade_is_reserved_and_a_refusal_stops_it(mock):
    cap, last = Cap(0.01), mock()
    cascade = Cascade([mock("Lyon", '{"confidence": 0.1}'), mock(price=(10, 10)), last], min_confidence=0.5)
    with pytest.raises(BudgetExceededError) as stopped:
        await Agent("a", cascade).set_budget(cap).run("?")
    assert (cap.rates, stopped.value.usage.calls, last.call_count) == ([1, 1, 10], 2, 0)
