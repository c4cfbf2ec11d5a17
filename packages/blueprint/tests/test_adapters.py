import json
import sys
from importlib.metadata import EntryPoint, EntryPoints

import pytest
from typer.testing import CliRunner

from stretto_blueprint import (
    AdapterRegistry,
    AgentSpec,
    BlueprintIR,
    BlueprintSpec,
    CrewAIAdapter,
    DiagnosticCode,
    EngineAdapter,
    StrettoAdapter,
    UnsupportedFeatureError,
    render_adapter_template,
    write_adapter_template,
)
from stretto_blueprint.adapters import registry
from stretto_blueprint.adapters.loopback import LoopbackModel
from stretto_blueprint.cli.commands import app
from stretto_patterns import MockLLM, tool
from stretto_protocols import ConfigError, ToolCall

_template = {}
exec(render_adapter_template("toy")["src/stretto_blueprint_adapter_toy/__init__.py"], _template)
ToyAdapter = _template["ToyAdapter"]

SINGLE = {"pattern": "single", "agents": {"agent": "a"}}
MODELS = {"small": {"model": "gpt-small"}, "large": {"model": "gpt-large"}}


def found_in(spec, **options):
    return [
        (each.code.code, each.path) for each in CrewAIAdapter(**options).diagnose(BlueprintIR.from_spec(spec))
    ]


def agent(**keys):
    return {"agents": {"a": {"prompt": "You are a.", **keys}}}


@pytest.fixture
def server():
    with LoopbackModel(lambda request: f"{request.body['model']} heard {request.text('user')}") as model:
        yield model


@pytest.fixture
def registered(monkeypatch):
    """The toy adapter and a broken one, beside ours."""
    monkeypatch.setitem(sys.modules, "toy", type("Module", (), {"Adapter": ToyAdapter}))
    group, real = AdapterRegistry.GROUP, registry.entry_points
    more = [EntryPoint("toy", "toy:Adapter", group), EntryPoint("broken", "absent_module:Adapter", group)]
    points = EntryPoints([*real(group=group), *more])
    monkeypatch.setattr(registry, "entry_points", lambda group: points)


@pytest.mark.parametrize(
    ("sections", "code", "path"),
    [
        (agent(guardrails=["pii_redact"]), "GUARDRAIL", "agents.a.guardrails"),
        (agent(settings={"tool_choice": "none", "seed": 1}), "SETTING", "agents.a.settings.tool_choice"),
        ({"main": {**SINGLE, "guardrails": ["cost_cap"]}}, "GUARDRAIL", "workflows.main.guardrails"),
        ({"main": {**SINGLE, "recovery": {}}}, "RECOVERY", "workflows.main.recovery"),
        (
            {"main": {**SINGLE, "config": {"checkpoint": True}}},
            "CHECKPOINT",
            "workflows.main.config.checkpoint",
        ),
        ({"main": {**SINGLE, "pattern": "human_in_the_loop"}}, "CHECKPOINT", "workflows.main.pattern"),
        ({"main": {**SINGLE, "pattern": "react"}}, "PATTERN", "workflows.main.pattern"),
        (
            {"main": {"pattern": "graph", "graph": {"nodes": {"a": {"approval": True}}}}},
            "APPROVAL",
            "workflows.main.graph.nodes.a.approval",
        ),
        ({"observability": {"cost_budget": {}, "tracing": {}}}, "BUDGET", "observability.cost_budget"),
        ({"tools": {"code": {"sandbox": {}}}, **agent(tools=["code"])}, "FEATURE", "tools.code.sandbox"),
        ({"context": {"compression": {"policy": "fifo"}}}, "MEMORY_TIER", "context"),
        (
            {"providers": {**MODELS, "x": {"model": "m", "fallback_ref": "large"}}, **agent(provider="x")},
            "ROUTING",
            "providers.x.fallback_ref",
        ),
        (
            {
                "providers": {**MODELS, "x": {"routing": {"models": ["small", "large"]}}},
                **agent(provider="x"),
            },
            "ROUTING",
            "providers.x.routing",
        ),
        (
            {"providers": {"x": {"model": "m", "requests_per_minute": 5}}, **agent(provider="x")},
            "FEATURE",
            "providers.x.requests_per_minute",
        ),
    ],
)
async def test_each_gap_stops_the_run_until_it_is_waived(
    spec_of, server, monkeypatch, caplog, sections, code, path
):
    monkeypatch.setenv("STRETTO_MODEL", "m")
    spec, code = spec_of(**sections), f"{code}_UNSUPPORTED"
    assert found_in(spec) == [(code, path)]
    adapter = ToyAdapter(base_url=server.url)
    with adapter.compile(BlueprintIR.from_spec(spec)) as compiled:
        with pytest.raises(UnsupportedFeatureError, match=f"--waive {code}"):
            await adapter.run(compiled, "main", "hi")
        assert not server.requests
        result = await adapter.waive(code).run(compiled, "main", "hi")
    assert ("gpt-large" if path.endswith("routing") else "m") + " heard hi" in result.output
    assert f"Waived: {code} {path}" in caplog.text


def test_a_contract_is_also_a_budget(spec_of):
    assert found_in(spec_of(contracts={"main": {}})) == [
        ("SLA_UNSUPPORTED", "contracts.main"),
        ("BUDGET_UNSUPPORTED", "contracts.main.sla.cost_max_usd"),
    ]


def test_a_key_that_the_schema_gains_is_refused(spec_of):
    class LaterAgent(AgentSpec):
        sandbox: bool = False

    class LaterBlueprint(BlueprintSpec):
        schedule: str = ""

    spec = LaterBlueprint(**dict(spec_of()), schedule="daily")
    spec.agents |= {"a": LaterAgent(prompt="", sandbox=True), "b": LaterAgent(prompt="")}
    assert found_in(spec) == [
        ("FEATURE_UNSUPPORTED", "agents.a.sandbox"),
        ("FEATURE_UNSUPPORTED", "schedule"),
    ]


async def test_only_what_a_workflow_uses_stops_it(spec_of, server):
    others = {"inner": {"pattern": "single", "agents": {"agent": "b"}}}
    others["outer"] = {"pattern": "pipeline", "agents": {"stages": ["a", "inner"]}}
    spec = spec_of(workflows=others, agents={"b": {"prompt": "", "guardrails": ["pii_redact"]}})
    adapter = ToyAdapter(model="m", base_url=server.url)
    compiled = adapter.compile(BlueprintIR.from_spec(spec))
    assert (await adapter.run(compiled, "main", "hi")).output == "m heard hi"
    with pytest.raises(UnsupportedFeatureError, match=r"agents\.b\.guardrails"):
        await adapter.waive("BUDGET_UNSUPPORTED").run(compiled, "outer", "hi")
    with pytest.raises(ConfigError, match="Did you mean 'BUDGET_UNSUPPORTED'"):
        adapter.waive("budgets_unsupported")


async def test_an_approval_holds_when_the_handle_is_run_directly(spec_of):
    paid = []

    @tool(approval=True)
    def pay() -> str:
        paid.append(1)
        return "paid"

    with LoopbackModel(lambda request: request.text("tool") or [ToolCall("pay")]) as model:
        adapter = ToyAdapter(model="m", base_url=model.url, tools={"pay": pay})
        runtime = adapter.compile(BlueprintIR.from_spec(spec_of(**agent(tools=["pay"])))).handle.runtime
        with pytest.raises(UnsupportedFeatureError):
            await runtime.run("main", "go")
        assert not paid
        adapter.waive(DiagnosticCode.APPROVAL_UNSUPPORTED)
        assert (await runtime.run("main", "go")).output == "paid"
    assert pay.approval


async def test_each_vendor_gets_only_its_own_key(spec_of, server, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, f"{name}-1")
    ir = BlueprintIR.from_spec(spec_of(**agent(settings={"max_tokens": 9})))
    for model in ("gpt-5.4-mini", "claude-haiku-4-5", "ollama:qwen3"):
        adapter = ToyAdapter(model=model, base_url=server.url, workflows=["main"])
        await adapter.run(adapter.compile(ir), "main", "hi")
    sent = [
        (each.headers.get("authorization"), "openai-organization" in each.headers) for each in server.requests
    ]
    assert sent == [("Bearer OPENAI_API_KEY-1", True), ("Bearer ANTHROPIC_API_KEY-1", False), (None, False)]
    assert [each.body.get("max_completion_tokens") for each in server.requests] == [9, None, None]


async def test_models_that_an_engine_cannot_call(spec_of, server):
    ir = BlueprintIR.from_spec(spec_of())
    with pytest.raises(ConfigError, match="needs the name of a model"):
        ToyAdapter(model=MockLLM()).compile(ir)
    adapter = ToyAdapter(model="openai-responses:m", base_url=server.url, workflows=["main"])
    with pytest.raises(UnsupportedFeatureError, match="PROVIDER_UNSUPPORTED"):
        await adapter.run(adapter.compile(ir), "main", "hi")


def test_the_registry(registered, caplog):
    found = AdapterRegistry.discover()
    assert (found["stretto"], found["toy"]) == (StrettoAdapter, ToyAdapter)
    assert "'broken' cannot be imported" in caplog.text
    engines = AdapterRegistry.discover(installed_only=False)
    assert {"langgraph", "openai_agents", "crewai", "semantic_kernel"} < engines.keys()
    assert issubclass(engines["crewai"], EngineAdapter)
    assert "crewai" not in found
    with pytest.raises(ConfigError, match="uv pip install crewai"):
        AdapterRegistry.get("crewai")
    with pytest.raises(ConfigError, match="Did you mean 'langgraph'"):
        AdapterRegistry.get("langraph")
    assert AdapterRegistry.get("single_agent") is StrettoAdapter
    assert "'single_agent' is pyagent's" in caplog.text


def test_the_template_overwrites_nothing(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(ConfigError, match="exists already"):
        write_adapter_template("My Engine", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["README.md"]
    with pytest.raises(ConfigError, match="letters, digits"):
        write_adapter_template('../x"', tmp_path)


def test_the_commands(registered, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = {"metadata": {"name": "t"}, "workflows": {"main": SINGLE}, **agent(guardrails=["pii_redact"])}
    (tmp_path / "b.json").write_text(json.dumps(data | {"package": {"name": "t", "runtime": "toy"}}))
    model = ["--model", "m", "--base-url", server.url]

    def command(*words):
        return CliRunner().invoke(app, words)

    assert "uv pip install semantic-kernel" in command("adapters").stdout
    assert "my_engine/__init__.py" in command("adapter-template", "my-engine").stdout
    assert command("adapter-template", "--framework", "x", "-o", "my-engine").exit_code == 2
    refused = command("compile", "b.json", "--adapter", "crewai", "--json")
    assert refused.exit_code == 2
    assert [row["code"] for row in json.loads(refused.stdout)["diagnostics"]] == ["GUARDRAIL_UNSUPPORTED"]
    assert "compiles on stretto" in command("compile", "b.json", "--adapter", "stretto", "--simulate").stdout
    assert command("execute", "b.json", "main", "hi", *model).exit_code == 2
    assert not server.requests
    archive = command("package", "b.json").stdout.strip()
    assert "t 0.1.0 is intact" in command("verify", archive).stdout
    done = command("execute", archive, "main", "hi", *model, "--waive", "GUARDRAIL_UNSUPPORTED")
    assert (done.exit_code, done.stdout) == (0, "m heard hi\n")
    assert "Waived: GUARDRAIL_UNSUPPORTED" in done.stderr
    assert command("validate", command("unpack", archive, "out").stdout.strip()).exit_code == 0
