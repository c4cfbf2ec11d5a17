import json
from pathlib import Path

from stretto_studio.launch import ModelChoice

EXPERIMENTS = "/v1/harness/experiments"
KNOWING = "red green blue black"
SERVED = """\
metadata: {name: served}
providers:
  small: {model: "openai-chat:gpt-4o-mini"}
  big: {model: "openai-chat:gpt-4o"}
guardrails:
  short: {type: length, config: {max_chars: 100}}
agents:
  namer: {prompt: red, provider: small, guardrails: [short]}
  expert: {prompt: red, provider: big}
workflows:
  flow: {pattern: single, agents: {agent: namer}}
  better: {pattern: single, agents: {agent: expert}}
"""


def test_evaluate_optimize_and_promote(shop):
    api, before = shop.api, shop.evaluate()
    request = {"evaluation": before["id"]}
    plan = api("POST /optimizations/plan", request)
    assert (plan["ok"], plan["held_out"], plan["issues"][0]["severity"]) == (True, 12, "warning")
    path = "/optimizations/" + api("POST /optimizations", request)["id"]
    api(f"POST {path}/promote", status=409)
    api(f"POST {path}/start")
    api(f"POST {path}/start", status=409)
    done = shop.ended(path)
    assert (done["status"], done["outcome"], done["gate"]["allowed"]) == ("completed", "improved", True)
    assert (done["confirmation"]["score"]["candidate"], done["findings"][0]["source"]) == (1, "rule")

    report = api(f"GET {path}/report")
    assert api(f"GET {path}/timeline")["items"] == report["timeline"]
    assert [report["timeline"][at]["kind"] for at in (0, -1)] == ["started", "concluded"]
    (leader,) = (each for each in api(f"GET {path}/candidates")["items"] if each["leader"])
    assert (leader["mutations"][0]["kind"], leader["metrics"]["score"]) == ("set_examples", 1)
    assert "Output: blue" in api(f"GET {path}/candidates/{leader['id']}")["diff"]
    assert api(f"GET /evaluations/{leader['evaluation']}/cases")["items"]
    pair = {side: done["confirmation"][side] for side in ("baseline", "candidate")}
    assert api("GET /evaluations/compare", **pair)["improvements"] == 9
    assert "item" not in api(f"GET {path}/export", format="md")

    api.member(shop.project, "viewer")(f"POST {path}/promote", status=403)
    promotion = api(f"POST {path}/promote", {"note": "Knows its colours"})
    assert (promotion["from_version"], promotion["to_version"], promotion["forced"]) == (1, 2, False)
    assert api(f"GET {path}")["promotion"] == promotion
    assert promotion["by"] == done["created_by"]
    api(f"POST {path}/promote", status=409)
    draft = api(f"GET /workflows/{shop.flow}/draft")["yaml"]
    assert "# Too short." in draft
    assert "Output: blue" in draft
    assert shop.evaluate()["metrics"]["score"] == 1


def test_hand_built_candidates_wait_for_a_review(shop):
    api = shop.api
    path = shop.draft(strategies=[], review=True)
    half = {"mutations": [{"kind": "set_instruction", "agent": "namer", "text": "red green"}]}
    assert api(f"POST {path}/candidates", half)["id"] == "c1"
    api(f"POST {path}/candidates", half, status=409)
    for bad in (
        {"kind": "set_instruction", "agent": "namer", "text": 1},
        {"kind": "set_config", "path": [], "value": 1},
    ):
        api(f"POST {path}/candidates", {"mutations": [bad]}, status=422)
    api(f"POST {path}/start")
    waiting = shop.ended(path)
    assert (waiting["status"], waiting["parked"], waiting["leader"]) == ("waiting", "c1", "baseline")
    api(f"POST {path}/resume", status=409)

    shop.edit("such as red", KNOWING, publish=False)
    assert api(f"POST {path}/candidates", {"draft": True})["id"] == "c2"
    api(f"POST {path}/review", {"candidate": "c2", "decision": "approve"}, status=409)
    api(f"POST {path}/review", {"candidate": "c1", "decision": "reject", "note": "Half."})
    assert shop.ended(path)["parked"] == "c2"
    api(f"POST {path}/review", {"candidate": "c2", "decision": "approve"})
    assert shop.ended(path)["outcome"] == "improved"
    _, first, second = api(f"GET {path}/candidates")["items"]
    assert (first["status"], first["review"]["note"], second["summary"]) == ("rejected", "Half.", "the draft")

    shop.edit(KNOWING, "something else")
    assert "not the workflow's current version" in api(f"GET {path}")["gate"]["reason"]
    api(f"POST {path}/promote", {"force": True}, status=409)


def test_an_unconfirmed_leader_takes_force_and_a_start_seals_the_draft(shop):
    api, path = shop.api, shop.draft(max_cases=100)
    api(f"PUT {path}", shop.request(strategies=[], name="by hand"))
    api(
        f"POST {path}/candidates",
        {"mutations": [{"kind": "set_instruction", "agent": "namer", "text": "red green"}]},
    )
    shop.edit("Name the", "Say the")
    assert api(f"POST {path}/start")["pins"]["workflow"]["version"] == 2
    api(f"PUT {path}", shop.request(), status=409)
    done = shop.ended(path)
    assert (done["outcome"], done["gate"]["allowed"], done["gate"]["forceable"]) == (
        "unconfirmed",
        False,
        True,
    )
    api(f"POST {path}/promote", status=409)
    assert api(f"POST {path}/promote", {"force": True})["forced"]


def test_an_experiment_ranks_versions_workflows_and_a_space(shop):
    api = shop.api
    shop.edit("such as red", "red green", publish=False)
    wish = {
        "candidates": [{"draft": True}, {"workflow": "better"}],
        "space": {"agents.namer.prompt": ["nothing"]},
    }
    plan = api(f"POST {EXPERIMENTS}/plan", shop.request(**wish))
    assert plan["candidates"] == ["flow draft", "better v1", "agents.namer.prompt=nothing"]
    assert (plan["ok"], plan["most_runs"], api(f"GET /datasets/{shop.dataset}")["version"]) == (
        True,
        144,
        None,
    )
    done = shop.experiment(**wish)
    path = f"{EXPERIMENTS}/{done['id']}"
    assert [arm["name"] for arm in done["ranking"]][:3] == ["better v1", "flow draft", "baseline"]
    assert (done["winner"], done["ranking"][0]["comparison"]["improvements"]) == ("better v1", 27)
    assert api(f"GET {EXPERIMENTS}")["items"][0]["winner"] == "better v1"
    assert len(api(f"GET /evaluations/{done['ranking'][0]['evaluation']}/cases")["items"]) == 36

    artifacts = {name: api.get(f"/api{path}/artifacts/{name}").text for name in done["artifacts"]}
    assert json.loads(artifacts["report.json"])["winner"] == "better v1"
    assert len(artifacts["results.jsonl"].splitlines()) == done["progress"]["done"]
    assert KNOWING in artifacts.pop("winner.yaml")
    assert not any("item 1" in text for text in artifacts.values())
    better = next(each["id"] for each in api("GET /workflows")["items"] if each["name"] == "better")
    api(f"DELETE /workflows/{better}", status=409)
    assert api(f"POST {path}/promote")["to_version"] == 2
    assert shop.evaluate()["metrics"]["score"] == 1


def test_a_plan_names_what_cannot_run(shop):
    for wish, cause in [
        ({}, "Give `candidates`"),
        ({"candidates": [{"version": 1}]}, "same as the baseline"),
        ({"candidates": [{"model": "gpt-4o"}]}, "could change nothing"),
        ({"space": {"tools.x": [{"python": "desk_tools.py:pay"}]}}, "cannot have 'python'"),
        ({"space": {"agents.namer.prompt": ["${HOME}"]}}, "HOME"),
        ({"space": {"agents": [1], "agents.namer.prompt": ["a"]}}, "no place"),
        ({"space": {f"agents.namer.settings.{n}": [1, 2] for n in range(7)}}, "max_candidates=64"),
    ]:
        plan = shop.api(f"POST {EXPERIMENTS}/plan", shop.request(**wish))
        assert not plan["ok"]
        assert cause in plan["issues"][0]["message"]
        shop.api(f"POST {EXPERIMENTS}", shop.request(**wish), status=422)


def test_a_bundle_a_simulation_and_a_team_against_one_agent(serve, open_shop):
    shop = open_shop(serve(), each=2)
    bundles = shop.api("GET /v1/harness/bundles")["items"]
    assert all("Generated" in each["origin"] for each in bundles)
    wish = {"dataset": None, "evaluators": [], "bundle": "extraction", "split": "held_out", "simulate": True}
    done = shop.experiment(candidates=[{"workflow": "better"}], **wish)
    assert (done["status"], len(done["pins"]["evaluators"])) == ("completed", 2)
    assert "simulated" in done["gate"]["reason"]
    assert shop.experiment(vs_single=True)["conclusion"].startswith("Not shown")


def test_a_served_file_is_measured_within_its_reach_and_never_rewritten(serve, server, open_shop):
    Path("served.yaml").write_text(SERVED)
    api = serve("served.yaml", models=ModelChoice(None, server.url))
    shop = open_shop(api, api("GET /workflows")["items"][0]["project_id"], each=4)
    for space in (
        {"tools.x": [{"python": "desk_tools.py:pay"}]},
        {"providers.small.base_url": [server.url + "/other"]},
        {"agents.namer.prompt": ["${HOME}"]},
        {"agents.namer.guardrails": [[]]},
        {"guardrails.short.config.max_chars": [10_000]},
        {"metadata.name": ["another"]},
    ):
        api(f"POST {EXPERIMENTS}", shop.request(space=space), status=422)
    done = shop.experiment(candidates=[{"model": "big"}, {"workflow": "better"}])
    assert [arm["metrics"]["score"] for arm in done["ranking"]] == [1, 1, 0.25]
    refusal = api(f"POST {EXPERIMENTS}/{done['id']}/promote", status=409)
    assert "stretto promote" in refusal["error"]["message"]
    assert Path("served.yaml").read_text() == SERVED
