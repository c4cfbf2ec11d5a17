import re

import pytest

from stretto_blueprint import compile_blueprint, load_blueprint_from_str
from stretto_optimization import Dataset, Store
from stretto_protocols import MockLLM, describe

COLOURS = ["red", "green", "blue", "black"]


class Shop:
    """Item N has colour N mod 4. The model knows a colour only if its prompt mentions it."""

    def __init__(self):
        self.llm = MockLLM([self.answer], price=(10, 10))
        self.cheap = MockLLM([self.answer], price=(1, 1))
        self.broken = MockLLM(["no idea"], price=(0.1, 0.1))
        self.tools = {}
        self.spec = {
            "metadata": {"name": "shop", "version": "1.0.0"},
            "providers": {name: {"model": "gpt-4o"} for name in ("main", "cheap", "broken")},
            "agents": {"namer": {"prompt": "Name the colour, such as red.", "provider": "main"}},
            "workflows": {"flow": {"pattern": "single", "agents": {"agent": "namer"}}},
        }

    @staticmethod
    def answer(request):
        asked = request.messages[-1].content
        if not (number := re.search(r"item (\d+)", asked)):
            return asked
        colour = COLOURS[int(number[1]) % 4]
        colour = colour if colour in request.messages[0].content else "red"
        return {"value": colour} if request.output else colour

    def build(self, spec):
        providers = {"main": self.llm, "cheap": self.cheap, "broken": self.broken}
        checked = load_blueprint_from_str(describe(spec), "json")
        return compile_blueprint(checked, providers=providers, tools=self.tools).workflow("flow")

    def data(self, each=24):
        splits = ["train", "validation", "held_out"]
        rows = range(3 * each)
        return Dataset(
            {"input": f"item {n}", "expected": COLOURS[n % 4], "split": splits[n // each]} for n in rows
        )

    def knowing(self, *colours, **agent):
        namer = {**self.spec["agents"]["namer"], "prompt": f"One of: {' '.join(colours)}", **agent}
        return {**self.spec, "agents": {"namer": namer}}


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def store(either_database):
    with Store(either_database) as opened:
        yield opened
