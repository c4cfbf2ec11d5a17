"""The headless services, and the routes that report what they do."""

import os
from pathlib import Path

import pytest

from stretto_blueprint import load_blueprint
from stretto_patterns import Agent, MockLLM
from stretto_protocols import ConfigError
from stretto_studio import BlueprintService, GovernanceService, SimulationService, TraceService
from stretto_studio.launch import ModelChoice
from stretto_trace import JsonlExporter, TraceEventBus


def test_a_blueprint_is_found_loaded_and_compiled():
    Path("other.yaml").write_text("jobs: {}")
    service = BlueprintService()
    with pytest.raises(ConfigError, match="load"):
        service.summary()
    (found,) = service.discover_blueprints()
    service.load(found)
    assert (service.validate(), service.summary()["agents"], service.path.name) == ([], 2, "desk.yaml")
    with service.compile(simulate=True):
        assert service.graph.workflow_names == ["desk", "reviewed"]


async def test_a_simulation_tells_a_finished_run_from_one_that_waits():
    Path("desk.yaml").write_text(Path("desk.yaml").read_text().replace(", approval: true", ""))
    finished, waiting = await SimulationService().run_all(load_blueprint("desk.yaml"))
    assert finished.success
    assert "[simulated]" in finished.output
    assert (waiting.success, waiting.pending[0].kind) == (False, "review")


def test_governance_counts_only_what_is_in_force(serve):
    Path("desk_tools.py").write_text(
        Path("desk_tools.py")
        .read_text()
        .replace(
            "async def stall", "from stretto_patterns import tool\n@tool(approval=True)\nasync def stall"
        )
    )
    Path("desk.yaml").write_text(
        Path("desk.yaml").read_text().replace("Begin.,", "Begin., guardrails: [pii_redact],")
    )
    service = GovernanceService()
    report = service.check_compliance(load_blueprint("desk.yaml"))
    assert "FAIL  Guardrails: No guardrail covers second." in service.format_report(report)
    assert [each.approval for each in report.workflows[0].tools] == ["yes", "unknown", "unknown"]
    api = serve("desk.yaml")
    served = api(f"GET /projects/{api('GET /workflows')['items'][0]['project_id']}/governance")
    desk, reviewed = (
        {each["name"] for each in one["checks"] if each["passed"]} for one in served["workflows"]
    )
    assert (desk, reviewed) == ({"record", "tools"}, {"record", "guardrails"})
    Path("bare.yaml").write_text(Path("desk.yaml").read_text().replace(" guardrails: [pii_redact],", ""))
    assert "removes the guardrail pii_redact" in service.diff_summary("desk.yaml", "bare.yaml")


def test_traces_come_from_text_or_for_admins_from_the_servers_own_files(serve):
    api, file = serve(), Path(os.environ["STRETTO_HOME"], "trace.jsonl")
    with JsonlExporter(file) as exporter:
        Agent("a", MockLLM(["x"], price=(3, 15))).set_trace_bus(TraceEventBus([exporter])).run_sync("hi")
    service = TraceService().load(file)
    (call,) = service.query("model_end", "a")
    assert service.summary().cost_usd == call.payload["usage"]["cost"] > 0
    assert [each["name"] for each in api("GET /traces")["items"]] == ["trace.jsonl"]
    member = api.member("default")
    read = api("POST /traces", {"file": "trace.jsonl", "limit": 1})
    assert (read["next"], read["summary"]["model_calls"]) == (1, 1)
    assert member("POST /traces", {"text": file.read_text(), "limit": 1}) == read
    member("POST /traces", {"file": "trace.jsonl"}, 403)
    api("POST /traces", {"file": str(file)}, 404)
    api("POST /traces", {"text": "hello"}, 422)


def test_the_manual_is_listed_searched_and_read(serve):
    api = serve()
    assert api("GET /docs", q="blueprints")["pages"][0]["path"] == "blueprints.md"
    assert api("GET /docs/page", path="blueprints")["title"] == "Blueprints"
    assert "```json" in api("GET /docs/page", path="blueprint.schema.json")["markdown"]
    api("GET /docs/page", status=404, path="../README.md")
    api("GET /docs/image", status=404, path="blueprints.md")


def test_the_example_is_simulated_without_a_model_and_runs_with_one(database, serve, server):
    keyless = serve(models=ModelChoice())
    made = keyless("POST /examples", status=201)
    support, classify = (each["id"] for each in made["workflows"])
    assert keyless("GET /datasets", project=made["project"]["id"])["items"]
    assert not keyless(f"GET /workflows/{support}/plan")["ready"]
    run = keyless("POST /runs", {"workflow": support, "input": "billing", "simulate": True})
    keyless.until(f"/runs/{run['id']}", "waiting")
    keyless.cleanup.close()

    api = serve()
    assert api(f"GET /workflows/{classify}/plan")["ready"]
    server.script += ["delivery", [("lookup_order", {"order": "A-1042"})]]
    run = api("POST /runs", {"workflow": support, "input": "Where is A-1042?"})
    assert "desk lamp" in api.until(f"/runs/{run['id']}", "completed", "failed")["output"]
