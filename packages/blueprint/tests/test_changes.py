"""The differ, and its word on whether a run can resume, checked against real resumes."""

import copy
import json

import pytest

from stretto_blueprint import BlueprintDiffer, compile_blueprint, load_blueprint_from_str
from stretto_patterns import MemoryJournal, MockLLM, RunPaused, ToolCall
from stretto_protocols import Diverged, RunMismatchError

BASE = {
    "metadata": {"name": "desk"},
    "providers": {"p": {"model": "one"}, "q": {"model": "two"}, "twin": {"model": "one"}},
    "tools": {"pay": {"approval": True}},
    "agents": {
        "a": {"prompt": "Begin.", "provider": "p"},
        "b": {"prompt": "Pay.", "provider": "p", "tools": ["pay"], "guardrails": ["pii_redact"]},
        "spare": {"prompt": "Wait.", "provider": "p"},
    },
    "workflows": {
        "main": {"pattern": "pipeline", "agents": {"stages": {"first": "a", "second": "inner"}}},
        "inner": {"pattern": "single", "agents": {"agent": "b"}, "recovery": {}},
    },
    "contracts": {"main": {"sla": {"cost_max_usd": 1}}},
    "observability": {"cost_budget": {"daily_usd": 10}},
}


def edited(path=None, value=None):
    data = holder = copy.deepcopy(BASE)
    if path:
        *way, last = path.split(".")
        for key in way:
            holder = holder[key]
        holder[last] = value
        if value is None:
            del holder[last]
    return load_blueprint_from_str(json.dumps(data), "json")


@pytest.mark.parametrize(
    ("path", "value", "severity"),
    [
        ("agents.b.guardrails", None, "breaking"),
        ("agents.b.guardrails", ["pii_redact", "cost_cap"], "warning"),
        ("tools.pay.approval", False, "breaking"),
        ("tools.pay", None, "breaking"),
        ("contracts.main.sla.cost_max_usd", 2, "warning"),
        ("observability.cost_budget.daily_usd", 99, "warning"),
        ("observability", None, "breaking"),
        ("contracts", None, "breaking"),
        ("contracts.main.output", {"type": "object"}, "breaking"),
        ("workflows.main.agents.stages", {"second": "inner", "first": "a"}, "warning"),
        ("workflows.main.agents", {"second": "inner", "first": "a"}, "warning"),
        ("workflows.inner.pattern", "react", "breaking"),
        ("workflows.inner.recovery", None, "warning"),
        ("api_version", "pyagent/v1", "breaking"),
        ("agents.a.prompt", "Start.", "warning"),
        ("agents.new", {"prompt": "Hi."}, "info"),
        ("metadata.owner", "us", "info"),
    ],
)
def test_severity(path, value, severity):
    (change,) = BlueprintDiffer().diff(edited(), edited(path, value))
    assert change.severity == severity
    assert change.path.startswith(path)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("workflows.main.agents", {"stages": ["a", "inner"]}),
        ("workflows.main.agents", {"x": "a", "y": "inner"}),
        ("workflows.inner.recovery", {"max_retries": 2}),
        ("agents", dict(reversed(BASE["agents"].items()))),
    ],
)
def test_another_way_to_write_it_is_no_change(path, value):
    assert BlueprintDiffer().diff(edited(), edited(path, value)) == []


def test_the_summary_shows_where_long_texts_differ():
    differ, same = BlueprintDiffer(), "Be kind. " * 50
    changes = differ.diff(
        edited("agents.a.prompt", same + "Refund."), edited("agents.a.prompt", same + "Refuse.")
    )
    assert all(part in differ.summary(changes) for part in ("Refund.", "Refuse.", "1 change: 1 warning."))


@pytest.mark.parametrize(
    ("path", "value", "verdict"),
    [
        ("agents.a.prompt", "Start.", "cannot resume"),
        ("agents.b.settings", {"temperature": 0}, "cannot resume"),
        ("agents.b.provider", "q", "cannot resume"),
        ("providers.p.fallback_ref", "q", "cannot resume"),
        ("tools.pay.approval", False, "cannot resume"),
        ("tools.pay.description", "Pays.", "cannot resume"),
        ("workflows.inner.recovery", None, "cannot resume"),
        ("workflows.inner.recovery.fallback_provider", "q", "cannot resume"),
        ("workflows.main.config", {"human_in_the_loop": True}, "cannot resume"),
        ("agents.b.guardrails", None, "may not resume"),
        ("agents.b.provider", "twin", "can resume"),
        ("agents.spare.prompt", "Other.", "can resume"),
        ("providers.q.model", "three", "can resume"),
        ("workflows.inner.recovery.max_retries", 5, "can resume"),
        ("contracts.main.sla.cost_max_usd", 2, "can resume"),
    ],
)
async def test_the_verdict_on_resuming_is_what_happens(path, value, verdict):
    journal = MemoryJournal()

    def answer(request):
        return (
            ToolCall("pay", {}) if request.tools and request.messages[-1].role == "user" else "al@example.org"
        )

    def build(spec):
        models = {name: MockLLM([answer]) for name in spec.providers}
        for name, model in models.items():
            model.model_id = spec.providers[name].model
        spec = spec.model_copy(update={"observability": None})
        return compile_blueprint(spec, providers=models, tools={"pay": lambda: "paid"}).wire_journal(journal)

    old, new = edited(), edited(path, value)
    with pytest.raises(RunPaused) as pause:
        await build(old).run("main", "go", run_id="r")
    try:
        await build(new).resume("main", "r", {pause.value.pending[0].id: True})
        happened = "can resume"
    except RunMismatchError:
        happened = "cannot resume"
    except Diverged:
        happened = "may not resume"
    assert BlueprintDiffer().check_resume(old, new)["main"].verdict == verdict == happened
