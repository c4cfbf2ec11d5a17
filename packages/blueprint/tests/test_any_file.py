"""Whatever a file holds, it is refused with a place, or else everything can be done with it."""

import copy
import json
import random

import pytest
from jsonschema import Draft202012Validator

from stretto_blueprint import (
    BlueprintDiffer,
    BlueprintError,
    BlueprintRenderer,
    as_written,
    blueprint_json_schema,
    compile_blueprint,
    load_blueprint_from_str,
    plan_blueprint,
)
from stretto_patterns import MockLLM

SHAPE = {
    "type": "object",
    "properties": {"ok": {"type": "boolean"}, "all": {"type": "array"}},
    "required": ["ok"],
}
NODES = {
    "typed": {"branches": [{"when": "typed.ok", "next": ["a", "t"]}], "next": "END", "retries": 1},
    "a": {"over": "typed.all", "input": "{{ item }}", "max_items": 2, "approval": True},
    "t": {"tool": "t", "arguments": {"x": "{{ input }}"}, "timeout_seconds": 5},
}
EVERY_SECTION = {
    "metadata": {"name": "all", "tags": ["x"]},
    "providers": {
        "p": {"model": "m", "fallback_ref": "q", "price": {"input": 1, "output": 2}},
        "q": {"model": "${MODEL:-n}", "provider": "ollama"},
        "r": {"routing": {"strategy": "cascade", "models": ["p", "q"], "accept": "answer != ''"}},
    },
    "tools": {"t": {"approval": True, "example": {"n": 1}, "description": "T."}},
    "guardrails": {"g": {"type": "length", "config": {"max_chars": 500}}},
    "agents": {
        "a": {
            "prompt": "A.",
            "provider": "r",
            "tools": ["t"],
            "guardrails": ["g", "cost_cap"],
            "max_turns": 3,
        },
        "b": {"prompt": "B.", "provider": "p", "settings": {"max_tokens": 99, "stop": ["x"]}},
        "typed": {"prompt": "T.", "provider": "q", "output": SHAPE},
    },
    "workflows": {
        "main": {
            "pattern": "supervisor",
            "agents": {"classifier": "b", "routes": {"x": "loop", "y": "flow"}},
            "config": {"human_in_the_loop": True, "default_route": "x"},
            "recovery": {"max_retries": 1, "fallback_provider": "q"},
        },
        "loop": {"pattern": "react", "agents": {"agent": "a"}, "config": {"native": False}},
        "flow": {"pattern": "graph", "graph": {"nodes": NODES, "start": "typed", "output": "{{ a }}"}},
    },
    "contracts": {"main": {"output": {"max_tokens": 500}, "cases": [{"input": "x", "expect": "true"}]}},
    "context": {"memory": {"working_max_tokens": 99}, "compression": {"policy": "fifo", "floor_tokens": 9}},
}
JUNK = [
    None,
    0,
    -1,
    2,
    0.5,
    10**6,
    True,
    "",
    "a",
    "b",
    "typed",
    "t",
    "p",
    "r",
    "flow",
    "main",
    "END",
    "graph",
]
JUNK += ["pipeline", "${X:-a}", "{{ 1 }}", [], ["a"], ["a", "a"], ["t", "t"], ["END"], [1], {}, {"a": "b"}]


def places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from places(value)


@pytest.mark.parametrize("rounds", [80, pytest.param(600, marks=pytest.mark.slow)])
def test_what_validates_compiles_and_can_be_planned_drawn_and_compared(rounds):
    rng, accepted, editor = random.Random(rounds), 0, Draft202012Validator(blueprint_json_schema())
    original, differ = load_blueprint_from_str(json.dumps(EVERY_SECTION)), BlueprintDiffer()
    for _ in range(rounds):
        data = copy.deepcopy(EVERY_SECTION)
        holder, key = rng.choice([*places(data)])
        holder[key] = copy.deepcopy(rng.choice(JUNK))
        try:
            spec = load_blueprint_from_str(json.dumps(data), "json")
        except BlueprintError as error:
            assert all(issue.line for issue in error.issues)  # noqa: PT017
            continue
        accepted += 1
        editor.validate(data)
        compile_blueprint(spec, simulate=True)
        compile_blueprint(
            spec,
            model=None if all(agent.provider for agent in spec.agents.values()) else MockLLM(),
            providers={name: MockLLM() for name, binding in spec.providers.items() if binding.model},
            tools=dict.fromkeys(map(str, JUNK), lambda: None),
            guardrails={name: Passing() for name in {"g", *map(str, JUNK)} - {*spec.guardrails}},
        )
        assert len(plan_blueprint(spec, price=(1, 1))) == len(spec.workflows)
        assert BlueprintRenderer().to_markdown(spec)
        assert differ.summary(differ.diff(original, spec))
        assert differ.check_resume(original, spec)
        assert differ.diff(spec, load_blueprint_from_str(json.dumps(as_written(spec)), "json")) == []
    assert accepted > rounds // 10


class Passing:
    def check(self, content):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("closed", "message"), [(True, "cannot contain itself"), (False, "more than 20 deep")]
)
def test_a_long_chain_of_workflows_is_refused(spec_of, refusal, closed, message):
    chain = {f"w{n}": {"pattern": "single", "agents": {"agent": f"w{n + 1}"}} for n in range(1_200)}
    chain["w1199"]["agents"]["agent"] = "w0" if closed else "a"
    said = refusal(spec_of, workflows=chain)
    assert message in said
    assert len(said) < 500
