import json
import os
import secrets
import subprocess
import time
from pathlib import Path

import pytest

from stretto_studio.services.measuring.store import ProjectStore

from ..conftest import Api

TOOLED = """\
metadata: {name: tooled}
tools:
  stamp: {python: stamps.py:stamp}
agents:
  namer: {prompt: red, tools: [stamp]}
workflows:
  flow: {pattern: single, agents: {agent: namer}}
"""
STAMP = """\
def stamp() -> str:
    with open("stamps.txt", "a") as file:
        return str(file.write("x"))
"""


def test_an_evaluation_has_metrics_cases_runs_and_a_redacted_export(shop):
    api, done = shop.api, shop.evaluate()
    path, metrics = f"/evaluations/{done['id']}", done["metrics"]
    assert (done["status"], metrics["passed"], metrics["failed"], metrics["score"]) == (
        "completed",
        9,
        27,
        0.25,
    )
    assert (done["progress"]["done"], done["progress"]["total"], done["spent"]["calls"]) == (36, 36, 36)
    assert api(f"GET {path}/metrics") == {"metrics": metrics}
    assert api(f"GET /evaluations?status=completed&workflow={shop.flow}")["items"][0]["metrics"] == metrics

    first = api(f"GET {path}/cases?status=passed&limit=5")
    rest = api(f"GET {path}/cases?status=passed&cursor={first['next']}")
    assert [each["key"] for each in first["items"] + rest["items"]] == [f"k{n}" for n in range(0, 36, 4)]
    (case,) = api(f"GET {path}/cases", key="k1")["items"]
    assert (case["output"], case["verdicts"]["exact_match"]["status"]) == ("red", "failed")
    run = api.member(shop.project, "viewer")(f"GET /runs/{case['run_id']}")
    assert (run["input"], run["evaluation_id"]) == ("item 1", done["id"])
    assert api("GET /runs", project=shop.project)["items"] == []

    for format in ("json", "md", "html"):
        assert "item 1" not in str(api(f"GET {path}/export", format=format))
        assert "item 1" in str(api(f"GET {path}/export", format=format, content=True))


def test_a_comparison_puts_regressions_first(shop):
    api, old = shop.api, shop.evaluate()
    shop.edit("such as red", "such as green or blue")
    api(
        f"POST /datasets/{shop.dataset}/cases",
        {"cases": [{"key": "k4", "input": "item 4", "expected": "blue"}]},
    )
    api(f"PATCH /evaluators/{shop.evaluator}", {"name": "renamed"})
    new = shop.evaluate()
    assert (new["pins"]["workflow"]["version"], new["pins"]["dataset"]["version"]) == (2, 2)

    pair = {"baseline": new["id"], "candidate": old["id"]}
    found = api("GET /evaluations/compare", **pair)
    assert (found["verdict"], found["regressions"], found["improvements"], found["unpaired"]) == (
        "worse",
        18,
        0,
        1,
    )
    first = api("GET /evaluations/compare/cases", limit=19, **pair)
    assert [each["change"] for each in first["items"]] == ["regressed"] * 18 + ["unpaired"]
    top = first["items"][0]
    assert (top["difference"], top["baseline"][0]["output"], top["candidate"][0]["output"]) == (
        -1,
        "green",
        "red",
    )
    rest = api("GET /evaluations/compare/cases", cursor=first["next"], **pair)
    assert (len(rest["items"]), rest["next"]) == (17, None)
    assert len(api("GET /evaluations/compare/cases", change="unchanged", failing=True, **pair)["items"]) == 9

    again = shop.evaluate(evaluation=old["id"], workflow=None, dataset=None, evaluators=[])
    assert again["pins"]["workflow"] == old["pins"]["workflow"]
    assert again["pins"]["dataset"] == old["pins"]["dataset"]
    api(f"PATCH /evaluators/{shop.evaluator}", {"config": {"ignore_case": True}})
    revised = shop.evaluate(split="train")
    refusal = api("GET /evaluations/compare", status=422, baseline=new["id"], candidate=revised["id"])
    assert "different evaluators" in refusal["error"]["message"]


@pytest.mark.parametrize(("verb", "status", "kept"), [("cancel", "cancelled", 10), ("pause", "paused", 11)])
def test_stopping_keeps_the_results_and_a_resume_runs_only_the_rest(shop, server, verb, status, kept):
    api, server.stall_from = shop.api, 10
    path = "/evaluations/" + api("POST /evaluations", shop.request(concurrency=1))["id"]
    assert server.stalled.wait(60)
    api(f"DELETE {path}", status=409)
    api(f"DELETE /projects/{shop.project}", status=409)
    api(f"POST {path}/{verb}")
    if verb == "pause":
        store, id = ProjectStore(api.studio.result_store, shop.project), path.rpartition("/")[2]
        while not store.get("stop", id)["stop"]:
            time.sleep(0.02)
        server.release()
    stopped = shop.ended(path)
    server.release(drop=True)
    assert (stopped["status"], stopped["metrics"]["calls"]) == (status, kept)
    assert len(api(f"GET {path}/cases")["items"]) == kept

    api(f"POST {path}/resume")
    assert shop.ended(path)["metrics"]["passed"] == 9
    assert (len(server.answered), max(server.answered.values())) == (36, 1)
    api(f"POST {path}/resume", status=409)


def test_errors_have_no_score_and_ceilings_can_be_raised(shop, server):
    api, server.broken = shop.api, range(36)
    done = shop.evaluate(ceilings={"runs": 5})
    path = f"/evaluations/{done['id']}"
    assert (done["status"], done["metrics"]["errors"], done["metrics"]["score"]) == ("stopped", 5, None)
    assert "runs=5" in done["reason"]
    server.broken = [3]
    api(f"POST {path}/resume", {"ceilings": {}})
    assert shop.ended(path)["progress"]["errors"] == 1
    server.broken = ()
    api(f"POST {path}/resume")
    assert (shop.ended(path)["progress"]["errors"], api(f"GET {path}/cases?status=error")["items"]) == (
        0,
        [],
    )
    for wish, setting in [({"concurrency": 65}, "CONCURRENCY=64"), ({"repeats": 101}, "REPEATS=100")]:
        assert setting in api("POST /evaluations", shop.request(**wish), status=422)["error"]["message"]


def test_tools_run_only_if_allowed(serve, open_shop):
    Path("tooled.yaml").write_text(TOOLED)
    Path("stamps.py").write_text(STAMP)
    api = serve("tooled.yaml")
    shop = open_shop(api, api("GET /workflows")["items"][0]["project_id"], each=1)
    blocked = shop.evaluate()
    assert blocked["metrics"]["skipped"] == 3
    assert (
        "Allow it, give it a result, or"
        in api(f"GET /evaluations/{blocked['id']}/cases")["items"][0]["reason"]
    )
    assert shop.evaluate(tool_results={"stamp": "done"})["metrics"]["skipped"] == 0
    assert shop.evaluate(simulate=True)["status"] == "completed"
    assert not Path("stamps.txt").exists()
    shop.evaluate(allow_tools=["stamp"])
    assert Path("stamps.txt").read_text() == "xxx"


def test_a_keys_budget_stops_its_work_and_whoever_resumes_pays(shop, server):
    keys = shop.api.studio.keys
    frugal = shop.api.using(keys.create("frugal", project=shop.project, role="editor", daily_tokens=1_000))
    path = "/evaluations/" + frugal("POST /evaluations", shop.request())["id"]
    stopped = shop.ended(path)
    assert (stopped["status"], "key's budget" in stopped["reason"]) == ("stopped", True)
    used = sum(each.total_tokens for each in keys.usage(keys.get("frugal")).values())
    assert 0 < used == 110 * server.answered.total() <= 1_000
    shop.api(f"POST {path}/resume")
    assert shop.ended(path)["metrics"]["passed"] == 9


def test_projects_share_no_ids_calls_or_results(shop, server, open_shop):
    api, other = shop.api, open_shop(shop.api)
    ours, theirs = (each.evaluate(reuse=True, split="train") for each in (shop, other))
    assert (theirs["metrics"]["reused_calls"], server.answered.total()) == (0, 24)
    assert shop.evaluate(reuse=True, split="train")["metrics"]["reused_calls"] == 12

    member = api.member(shop.project)
    foreign = {"workflow": other.flow, "dataset": other.dataset, "evaluators": [other.evaluator]}
    for name, value in {**foreign, "evaluation": theirs["id"]}.items():
        unknown = member(
            "POST /evaluations", shop.request(**{name: ["x"] if name == "evaluators" else "x"}), 404
        )
        assert member("POST /evaluations", shop.request(**{name: value}), status=404) == unknown
        api("POST /evaluations", shop.request(**{"workflow": shop.flow, name: value}), status=404)
    member("GET /evaluations/compare", status=404, baseline=ours["id"], candidate=theirs["id"])
    member(f"GET /evaluations/{theirs['id']}/cases", status=404)
    assert theirs["id"] not in json.dumps(member("GET /evaluations"))
    api.member(shop.project, "viewer")("POST /evaluations", shop.request(), status=403)


def test_what_is_pinned_stays_and_deleting_erases(shop):
    api, journal = shop.api, shop.api.studio.journal
    first, second = shop.evaluate(split="train"), shop.evaluate(split="train", reuse=True)
    for path in (f"/datasets/{shop.dataset}", f"/evaluators/{shop.evaluator}", f"/workflows/{shop.flow}"):
        api(f"DELETE {path}", status=409)

    def stored():
        return api.studio.result_store._query("SELECT count(*) FROM items")[0][0]

    api(f"DELETE /evaluations/{second['id']}")
    assert (len(journal.runs()), stored()) == (12, 12)
    api(f"DELETE /projects/{shop.project}")
    api(f"GET /evaluations/{first['id']}", status=404)
    assert (journal.runs(), stored()) == ([], 0)


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("kind", ["evaluations", "optimizations"])
def test_a_killed_server_goes_on_with_no_finished_call_repeated(database, spawn, server, open_shop, kind):
    def start():
        model = ["--model", "openai-chat:gpt-4o-mini", "--base-url", server.url]
        env = os.environ | {"STRETTO_API_KEY": "k" * 32}
        process, announced = (
            spawn("serve", "--port", "0", "--json", *model, env=env, stderr=subprocess.DEVNULL),
            "",
        )
        while not announced.rstrip().endswith("}"):
            line = process.stdout.readline()
            assert line
            announced += line
        return process, Api(
            base_url=json.loads(announced)["url"], headers={"x-api-key": "k" * 32}, timeout=60
        )

    process, api = start()
    with api:
        shop, server.stall_from = open_shop(api), 30
        path = f"/{kind}/" + api(f"POST /{kind}", shop.request(concurrency=1))["id"]
        if kind == "optimizations":
            api(f"POST {path}/start")
        assert server.stalled.wait(60)
    process.kill()
    process.wait()
    server.release(drop=True)
    with start()[1] as api:
        done = api.until(path, "completed", "failed", "stopped")
        assert (done["status"], done.get("outcome", "improved")) == ("completed", "improved")
        assert done["progress"]["done"] == len(server.answered)
        assert max(server.answered.values()) == 1


def test_a_cancelled_case_goes_with_its_evaluation(shop, server):
    api, server.stall_from = shop.api, 2
    path = "/evaluations/" + api("POST /evaluations", shop.request(concurrency=1))["id"]
    assert server.stalled.wait(60)
    api(f"POST {path}/cancel")
    shop.ended(path)
    assert len(api.studio.journal.runs()) == 3
    api(f"DELETE {path}")
    assert api.studio.journal.runs() == []


@pytest.mark.timeout(300)
def test_another_worker_goes_on_after_one_is_killed(
    postgres_url, temporal_address, monkeypatch, serve, spawn, server, open_shop
):
    monkeypatch.setenv("STRETTO_DATABASE_URL", postgres_url)
    monkeypatch.setenv("STRETTO_TEMPORAL_ADDRESS", temporal_address)
    monkeypatch.setenv("STRETTO_TEMPORAL_TASK_QUEUE", secrets.token_hex(8))
    monkeypatch.setenv("STRETTO_TAKEOVER_SECONDS", "5")
    command = ["worker", "--model", "openai-chat:gpt-4o-mini", "--base-url", server.url]
    worker = spawn(*command, stderr=subprocess.DEVNULL)
    shop, server.stall_from = open_shop(serve(), each=4), 6
    path = "/evaluations/" + shop.api("POST /evaluations", shop.request(concurrency=1))["id"]
    assert server.stalled.wait(120)
    worker.kill()
    worker.wait()
    server.release(drop=True)
    spawn(*command, stderr=subprocess.DEVNULL)
    done = shop.api.until(path, "completed", "failed", "stopped", seconds=150)
    assert (done["status"], done["metrics"]["passed"], done["progress"]["done"]) == ("completed", 3, 12)
    assert (len(server.answered), max(server.answered.values())) == (12, 1)
