import random

import pytest

from stretto_protocols import MockLLM
from stretto_router import Outcome


@pytest.fixture
def mock():
    """A scripted model with a price, and any other attributes of a provider."""

    def make(*responses, price=(1, 1), **attributes):
        llm = MockLLM(responses, price=price)
        vars(llm).update(attributes)
        return llm

    return make


@pytest.fixture
def tickets():
    """Outcomes on which the weak model usually fails at tax, which the shipped scorer cannot know."""

    def make(count, seed):
        rng = random.Random(seed)
        things = ["lamp", "desk", "chair", "sofa", "rug", "shelf", "mirror", "bed"]
        rows = []
        for _ in range(count):
            topic = rng.choice(["tax", "delivery", "warranty", "colour"])
            prompt = f"A question about the {topic} of my {rng.choice(things)}, order {rng.randrange(10**6)}."
            rows.append(Outcome(prompt, rng.random() < (0.3 if topic == "tax" else 0.95), True))
        return rows

    return make


@pytest.fixture
def bus():
    class Bus(list):
        emit = list.append

        def payloads(self, event_type):
            return [event.payload for event in self if event.event_type == event_type]

    return Bus()
