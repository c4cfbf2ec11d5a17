"""Runs through the API of a real server, on a loopback model."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from stretto_protocols import JournalError, register_secret

PAY = [("pay", {"to": "ann", "usd": 5})]
ENDED = ("completed", "failed", "cancelled", "waiting")

SHOP = """\
metadata: {name: shop}
providers:
  main: {model: gpt-4o-mini, max_retries: 0}
tools:
  pay: {python: desk_tools.py:pay}
  screen: {ui: {}}
guardrails:
  private: {type: pii}
agents:
  clerk: {prompt: Serve., provider: main, tools: [pay, screen], guardrails: [private]}
workflows:
  shop: {pattern: pipeline, agents: {stages: [clerk]}}
"""


@pytest.fixture
def api(database, serve, project):
    (project / "shop.yaml").write_text(SHOP)
    return serve("desk.yaml", "shop.yaml")


def start(api, workflow="desk", input="hi", **more):
    return "/runs/" + api("POST /runs", {"workflow": workflow, "input": input, **more}, 201)["id"]


def settle(api, path, status="completed"):
    run = api.until(path, *ENDED)
    assert run["status"] == status, run
    return run


def answer(api, path, status=None, **given):
    return api(f"POST {path}/answers", {"answers": [given]}, status)


def paid():
    return Path("paid.txt").read_text().splitlines() if Path("paid.txt").exists() else []


def ids(api, **query):
    return [f"/runs/{run['id']}" for run in api.get("/api/runs", params=query).json()["items"]]


def eventually(check):
    deadline = time.monotonic() + 30
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def events(api, path, last=None):
    """Each as (id, data)."""
    with api.stream("GET", f"/api{path}", headers={"last-event-id": last} if last else {}) as response:
        assert response.status_code == 200, response.read()
        id = None
        for line in response.iter_lines():
            if line.startswith("id: "):
                id = line[4:]
            elif line.startswith("data: "):
                yield id, json.loads(line[6:])
            elif not line:
                id = None


def test_a_run_has_its_output_steps_usage_and_pins(api, server):
    server.script += ["one", "two"]
    run = settle(api, path := start(api))
    assert (run["output"], run["input"], run["error"], run["step_count"]) == ("two", "hi", None, 2)
    assert [(s["kind"], s["path"], s["preview"]) for s in run["steps"]] == [
        ("model", ["desk", "first"], "one"),
        ("model", ["desk", "second"], "two"),
    ]
    assert run["usage"] == {
        "input_tokens": 200,
        "output_tokens": 20,
        "calls": 2,
        "cost": pytest.approx(42e-6),
    }
    assert run["pins"]["version"] == 1
    assert run["pins"]["hash"]
    assert "first" in run["pins"]["models"]
    page = api(f"GET {path}/steps", limit=1)
    assert api(f"GET {path}/steps", cursor=page["next"]) == {"items": run["steps"][1:], "next": None}
    assert '"one"' not in json.dumps(api(f"GET {path}/export"))
    assert '"one"' in json.dumps(api(f"GET {path}/export", content=True))
    usage = api("GET /usage", project=run["project_id"], interval="hour")
    assert usage["total"]["cost"] == pytest.approx(42e-6)
    assert [(each["name"], each["calls"]) for each in usage["by_agent"]] == [("first", 1), ("second", 1)]


def test_a_step_shows_the_request_that_the_model_got(api, server):
    settle(api, start(api, "shop", "earlier", thread="t"))
    server.script += [PAY, PAY, "done"]
    run = settle(api, path := start(api, "shop", thread="t"))
    step = api(f"GET {path}/steps/{run['steps'][-1]['seq']}")
    sent = [(each["role"], each.get("content") or "") for each in server.requests[-1]["messages"]]
    assert [(each["role"], each["content"]) for each in step["request"]] == sent
    assert len(sent) == 8
    assert step["reply"]["content"] == "done"
    api(f"GET {path}/steps/999", status=404)


def test_of_people_who_answer_together_one_is_heard(api, server):
    server.script += ["one", PAY, "done"]
    run = settle(api, path := start(api), "waiting")
    (question,) = api("GET /questions")["items"]
    assert [question] == run["pending"]
    assert question["decisions"] == ["approve", "reject"]
    for wrong in ({}, {"value": "yes"}, {"decision": "approve", "value": "no"}, {"decision": "result"}):
        answer(api, path, 422, **wrong)
    assert "usd" in answer(api, path, 422, decision="approve", arguments={"usd": "x"})["error"]["message"]
    answer(api.member(run["project_id"], "viewer"), path, 403, decision="approve")

    def approve(usd):
        body = {"answers": [{"question": question["id"], "decision": "approve", "arguments": {"usd": usd}}]}
        return api.post(f"/api{path}/answers", json=body).status_code

    with ThreadPoolExecutor(6) as pool:
        codes = list(pool.map(approve, range(6)))
    assert sorted(codes) == [200, *[409] * 5]
    (answered,) = settle(api, path)["answered"]
    assert paid() == [f"'ann' {codes.index(200)}.0"]
    assert (answered["decision"], answered["answered_by"]) == ("approve", run["created_by"])
    assert api("GET /questions")["items"] == []


def test_questions_are_answered_one_at_a_time(api, server):
    server.script += ["one", [*PAY, ("ask_colour", {})], "done"]
    path = start(api)
    asked = {each["kind"]: each["id"] for each in settle(api, path, "waiting")["pending"]}
    answer(api, path, 422, value="red")
    answer(api, path, question=asked["input"], value="red")
    answer(api, path, question=asked["approval"], decision="reject", reason="too much")
    settle(api, path)
    assert "red" in (told := json.dumps(server.requests[-1]))
    assert "too much" in told
    assert not paid()


def test_cancel_reaches_running_waiting_and_queued_runs(api, server):
    server.script += ["one", [("stall", {})]]
    running, queued = start(api, thread="t"), start(api, thread="t")
    eventually(lambda: any(s["status"] == "started" for s in api(f"GET {running}")["steps"]))
    assert api(f"GET {queued}")["behind"] in running
    api(f"DELETE {running}", status=409)
    assert api(f"POST {queued}/cancel")["status"] == "cancelled"
    assert api(f"POST {running}/cancel")["cancelling"]
    assert not settle(api, running, "cancelled")["cancelling"]
    server.script += ["one", PAY]
    api(f"POST {queued}/resume")
    settle(api, queued, "waiting")
    assert api(f"POST {queued}/cancel")["status"] == "cancelled"
    answer(api, queued, 409, decision="approve")
    assert api("GET /questions")["items"] == []
    assert len(server.requests) == 4
    api(f"POST {queued}/resume")
    settle(api, queued, "waiting")
    answer(api, queued, decision="approve")
    settle(api, queued)
    api(f"POST {queued}/cancel", status=409)


def test_resume_repeats_no_step_and_retry_asks_before_a_side_effect(api, server):
    server.script += [PAY, (400, "broken"), (400, "still broken")]
    path = start(api, "shop")
    assert "broken" in settle(api, path, "failed")["error"]
    assert api(f"POST {path}/resume")["status"] == "queued"
    assert "still broken" in settle(api, path, "failed")["error"]
    assert len(server.requests) == 3
    server.script += [[("pay", {"to": "Ann", "usd": 5})], "done"]
    retry = "/runs/" + api(f"POST {path}/retry", status=201)["id"]
    run = settle(api, retry, "waiting")
    assert run["retry_of"] in path
    assert [each["kind"] for each in run["pending"]] == ["repeat"]
    api(f"POST {path}/retry", status=409)
    api(f"POST {path}/resume", status=409)
    answer(api, retry, decision="result", value="paid")
    assert settle(api, retry)["output"] == "done"
    assert len(paid()) == 1
    assert api(f"GET {path}")["retries"] == [run["id"]]


def test_a_second_retry_knows_what_the_first_did(api, server):
    server.script += [(400, "broken"), PAY, "done", PAY]
    settle(api, path := start(api, "shop"), "failed")
    settle(api, "/runs/" + api(f"POST {path}/retry")["id"])
    settle(api, "/runs/" + api(f"POST {path}/retry")["id"], "waiting")
    assert len(paid()) == 1


def test_a_fork_pays_only_for_what_changed_and_is_deleted_with_its_source(api, server):
    path = start(api)
    first, second = (step["seq"] for step in settle(api, path)["steps"])

    def fork(**edit):
        return settle(api, "/runs/" + api(f"POST {path}/fork", edit, 201)["id"])

    assert fork(at=second, prompt="Be brief.")["usage"]["calls"] == 1
    assert server.requests[-1]["messages"][0]["content"] == "Be brief."
    assert fork(at=first, result="other")["output"] == "re: other"
    assert fork(at=second, model="main")["fork_of"] in path
    for wrong in ({"prompt": "x"}, {"at": 99}, {"at": first, "prompt": "x", "result": "y"}):
        api(f"POST {path}/fork", wrong, 422)
    assert len(api(f"GET {path}")["forks"]) == 3
    api(f"DELETE {path}", status=204)
    assert ids(api) == [] == api.studio.journal.runs()
    assert api("GET /usage")["total"]["calls"] == 5


def test_runs_on_a_thread_take_turns_and_threads_never_meet(api, server):
    server.script += ["one", PAY, "done"]
    paths = [start(api, input=f"m{n}", thread="t") for n in range(4)]
    settle(api, paths[0], "waiting")
    other = settle(api, start(api, "shop", "apart", thread="t"))
    assert len(server.requests[-1]["messages"]) == 2
    settle(api, start(api, "shop", "placeholder", thread="t", simulate=True))
    answer(api, paths[0], decision="approve")
    settle(api, paths[-1])
    said = [each["content"] for each in server.requests[-2]["messages"] if each["role"] == "user"]
    assert said == ["m0", "m1", "m2", "m3"]
    settle(api, start(api, "shop", thread="t"))
    assert "placeholder" not in json.dumps(server.requests)
    listed = api("GET /threads", project=other["project_id"], simulated=False)["items"]
    assert [(each["name"], each["title"]) for each in listed] == [("t", "apart")]


def test_an_idempotency_key_gives_one_run_in_each_project(api):
    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(lambda _: start(api, idempotency_key="k"), range(4)))
    again = api.post("/api/runs", json={"workflow": "desk", "input": "hi"}, headers={"idempotency-key": "k"})
    assert again.json()["id"] in path
    assert start(api, "shop", idempotency_key="k") != path
    api("POST /runs", {"workflow": "desk", "input": "other", "idempotency_key": "k"}, 409)


def test_the_history_is_filtered_and_paged(api, server):
    server.script += [(400, "broken")]
    failed = settle(api, a := start(api, input="Zebra 100%"), "failed")
    settle(api, b := start(api, "shop", "apple", thread="t"))
    last = settle(api, c := start(api, input="Äpfel", simulate=True), "waiting")
    for query, expected in [
        ({}, [c, b, a]),
        ({"status": ["failed", "completed"]}, [b, a]),
        ({"status": "failed"}, [a]),
        ({"project": failed["project_id"]}, [c, a]),
        ({"workflow": "shop"}, [b]),
        ({"workflow": failed["workflow_id"], "version": "1"}, [c, a]),
        ({"workflow": "desk", "version": "2"}, []),
        ({"version": failed["pins"]["version_id"], "simulated": False}, [a]),
        ({"agent": "second"}, [c]),
        ({"thread": "t"}, [b]),
        ({"source": "cli"}, []),
        ({"since": failed["ended"], "until": failed["ended"]}, []),
        ({"since": failed["ended"]}, [c, b]),
        ({"q": "zebra 1"}, [a]),
        ({"q": "äp"}, [c]),
        ({"q": "%"}, []),
        ({"q": last["id"][:12]}, [c]),
    ]:
        assert ids(api, **query) == expected, query
    cursor = api("GET /runs", limit=2)["next"]
    assert ids(api, limit=2) == [c, b]
    assert ids(api, cursor=cursor) == [a]
    stranger = api.member(api(f"GET {b}")["project_id"])
    assert ids(stranger) == [b] == ids(stranger, q="run_")
    assert stranger("GET /usage")["total"]["calls"] == 1
    assert stranger(f"GET {a}", status=404) == stranger("GET /runs/none", status=404)


def test_guards_and_scrubbing_come_before_anything_is_stored(serve, project):
    (project / "shop.yaml").write_text(SHOP)
    api = serve("shop.yaml")
    register_secret("sk-planted-12345")
    run = settle(
        api, start(api, "shop", "kim@example.com has sk-planted-12345", thread="t", idempotency_key="k")
    )
    assert "[secret]" in run["input"]
    home = api.studio.journal.path.parent
    api.cleanup.close()
    stored = b"".join(file.read_bytes() for file in home.iterdir() if file.is_file())
    assert run["id"].encode() in stored
    assert b"kim@example" not in stored
    assert b"sk-planted" not in stored


def test_a_keys_budget_rate_and_usage_cover_its_runs(api, server):
    keys = api.studio.keys
    project = settle(api, start(api))["project_id"]
    broke = api.using(keys.create("broke", project=project, role="editor", daily_tokens=1))
    path = start(broke)
    assert "BudgetExceeded" in settle(api, path, "failed")["error"]
    api(f"POST {path}/resume")
    settle(api, path, "failed")
    keys.revoke("broke")
    api(f"POST {path}/resume")
    settle(api, path)

    server.script += ["one", PAY, "done"]
    slow = api.using(keys.create("slow", project=project, role="editor", requests_per_minute=1))
    settle(api, path := start(slow), "waiting")
    slow("POST /runs", {"workflow": "desk", "input": "hi"}, 429)
    answer(api, path, decision="approve")
    settle(api, path)
    assert sum(usage.calls for usage in keys.usage(keys.get("slow")).values()) == 3

    path = start(api, budget=1e-9)
    assert "BudgetExceeded" in settle(api, path, "failed")["error"]
    api(f"POST {path}/resume", {"budget": 1})
    assert settle(api, path)["pins"]["limits"]["budget"] == 1


@pytest.mark.parametrize(("limit", "value"), [("MAX_MODEL_CALLS", "1"), ("MAX_SECONDS", "0.3")])
def test_the_operators_ceilings_stop_a_run(serve, server, monkeypatch, limit, value):
    monkeypatch.setenv(f"STRETTO_RUN_{limit}", value)
    server.script += ["one", [("stall", {})]]
    api = serve("desk.yaml")
    assert f"STRETTO_RUN_{limit}={value}" in settle(api, start(api), "failed")["error"]


def test_deleting_a_project_erases_its_runs(api):
    kept = settle(api, start(api, thread="t"))
    copy = api(f"POST /projects/{kept['project_id']}/duplicate", {"name": "copy"})
    copy = copy.get("project", copy)["id"]
    settle(api, start(api, "copy/reviewed", thread="t"), "waiting")
    settle(api, start(api, "copy/desk", thread="u"))
    api(f"DELETE /projects/{copy}", status=204)
    assert [run.id for run in api.studio.journal.runs()] == [kept["id"]]
    assert api.studio.journal.messages(f"{copy}:real:u") == []
    assert len(ids(api)) == 1


def test_a_stream_goes_on_after_any_event_with_none_lost_or_doubled(api, server):
    chart = {"component_type": "text", "component_id": "c", "data": {"text": "a"}}
    more = {"component_id": "c", "op": "append", "path": "data.text", "value": "b"}
    server.script += [[("show_component", chart)], [("update_component", more)], "done"]
    settle(api, path := start(api, "shop"))
    whole = list(events(api, f"{path}/events"))
    assert [data["type"] for _, data in whole] == ["step"] * 7 + ["run", "end"]
    assert [data["step"]["ui"]["event"] for _, data in whole[:7] if data["step"]["ui"]] == [
        "ui_init",
        "ui_delta",
    ]
    for number, (id, _) in enumerate(whole[:-1], 1):
        assert list(events(api, f"{path}/events", id)) == whole[number:]
    assert api(f"GET {path}/components")["items"] == [{**chart, "data": {"text": "ab"}}]
    api(f"GET {path}/events", status=422, after="x")


def test_a_restart_loses_no_run_and_no_event(api, serve, server):
    server.script += ["one", PAY, "done"]
    feed = events(api, "/events", "0")
    path = start(api)
    seen = []
    for id, data in (stream := events(api.using(api.studio.keys.create("k", admin=True)), f"{path}/events")):
        seen += [(id, data)] * bool(id)
        if data["type"] == "run" and data["run"]["status"] == "waiting":
            break
    position = next(id for id, data in feed if data["run"]["status"] == "waiting")
    feed.close()
    api.studio.stopping.set()
    assert [data for id, data in stream if id] == []
    api.cleanup.close()
    api = serve("desk.yaml")
    answer(api, path, decision="approve")
    seen += list(events(api, f"{path}/events", seen[-1][0]))
    sent = [data["step"] for _, data in seen if data["type"] == "step" and data["step"]["status"] == "done"]
    assert sent == settle(api, path)["steps"]
    assert next(events(api, "/events", position))[1]["run"]["status"] == "completed"


def test_a_stream_ends_with_its_readers_access(api, server, monkeypatch):
    monkeypatch.setattr("stretto_studio.services.runs.streams.CHECK_SECONDS", 0)
    run = settle(api, path := start(api, "reviewed"), "waiting")
    reader = api.using(api.studio.keys.create("reader", project=run["project_id"], role="viewer"))
    streams = [events(reader, f"{path}/events"), events(reader, "/events", "0")]
    assert all(map(next, streams))
    api.studio.keys.revoke("reader")
    assert all(data["type"] != "end" for stream in streams for _, data in stream)


def test_a_shutdown_leaves_a_run_to_go_on(api, serve, server, monkeypatch):
    asked, gate, respond = threading.Event(), threading.Event(), server.RequestHandlerClass.send

    def held(handler, *args):
        if len(server.requests) == 2:
            asked.set()
            return gate.wait(30)
        return respond(handler, *args)

    monkeypatch.setattr(server.RequestHandlerClass, "send", held)
    path = start(api, thread="t")
    assert asked.wait(30)
    heard = events(api, f"{path}/events")
    said = next(data for _, data in heard if data["type"] == "text")
    assert (said["agent"], said["text"], said["replace"]) == ("first", "re: hi", True)
    active = next(data for _, data in heard if data["type"] == "active")["active"]
    assert active[-1]["path"] == ["desk", "second"]
    heard.close()
    api.cleanup.close()
    gate.set()
    assert settle(serve("desk.yaml"), path)["usage"]["calls"] == 2
    assert [each["messages"][0]["content"] for each in server.requests] == ["Begin.", "Finish.", "Finish."]


def test_a_commands_run_shows_up_and_is_answered(api, server, desk, stretto):
    server.script += ["one", PAY, "done"]
    desk(code=3)
    run = api("GET /runs/r")
    assert (run["source"], run["status"], run["usage"]["calls"]) == ("cli", "waiting", 2)
    assert ids(api, workflow=run["workflow_id"], version="1") == ["/runs/r"]
    answer(api, "/runs/r", decision="approve")
    assert settle(api, "/runs/r")["output"] == "done"
    assert len(paid()) == 1
    fork = api("POST /runs/r/fork", {"at": run["steps"][0]["seq"], "result": "other"})
    assert settle(api, f"/runs/{fork['id']}")["output"] == "re: other"
    stretto("runs", "prune", "--older-than", "0s")
    assert ids(api) == []


def test_a_run_of_a_file_that_is_not_served_is_only_watched(database, serve, server, desk):
    server.script += ["one", PAY]
    desk(code=3)
    api = serve()
    assert api("GET /runs/r")["project_id"] == "default"
    assert "not being served" in answer(api, "/runs/r", 409, decision="approve")["error"]["message"]
    assert api("POST /runs/r/cancel")["status"] == "cancelled"


def test_a_gateways_run_shows_up(api):
    reply = api.post(
        "/v1/chat/completions", json={"model": "desk", "messages": [{"role": "user", "content": "x"}]}
    )
    run = settle(api, f"/runs/{reply.headers['x-stretto-run-id']}")
    assert run["source"] == "gateway"
    assert run["project_id"] != "default"
    assert run["created_by"]


def test_commands_work_on_the_servers_runs(api, server, stretto, monkeypatch):
    server.script += ["one", PAY, (400, "broken"), "done"]
    run = settle(api, start(api, thread="t"), "waiting")["id"]
    queued = start(api, thread="t").removeprefix("/runs/")
    assert [each["run_id"] for each in stretto("runs", "list", "--json").data] == [run]
    assert stretto("runs", "show", queued, "--json").data["status"] == "queued"
    assert stretto("runs", "cancel", queued, "--json").data["status"] == "cancelled"
    assert "its own models" in stretto("runs", "approve", run, "--model", "other", code=2).stderr
    assert "broken" in stretto("runs", "approve", run, "--set", "usd=3", code=1).stderr
    assert stretto("runs", "resume", run).stdout == "done\n"
    assert paid() == ["'ann' 3.0"]
    assert api(f"GET /runs/{run}")["answered"][0]["answered_by"] == "operator"
    assert stretto("runs", "fork", run, "--at", "1", "--result", "other").stdout == "re: other\n"
    assert "no run 'none'" in stretto("runs", "resume", "none", code=2).stderr
    api.cleanup.close()
    monkeypatch.setattr("stretto_studio.cli.server_runs.PATIENCE_SECONDS", 0)
    assert "when a server takes it" in stretto("runs", "resume", queued, code=3).stderr


@pytest.fixture
def worker(api, server):
    """Executes jobs as another machine would: with no server and no chores. The server executes none."""
    from stretto_studio.launch import ModelChoice
    from stretto_studio.studio import Studio

    api.studio.handlers["run"] = lambda run_id: asyncio.sleep(0)
    with Studio(models=ModelChoice("openai-chat:gpt-4o-mini", server.url)) as studio:
        yield lambda path: studio.handlers["run"](path.removeprefix("/runs/"))


async def test_a_run_on_another_machine_is_watched_and_cancelled(api, server, worker):
    server.script += ["one", [("stall", {})]]
    executing = asyncio.create_task(worker(path := start(api)))

    def watch():
        heard = []
        for _, data in events(api, f"{path}/events"):
            heard.append(data)
            if data["type"] == "active" and [each["name"] for each in data["active"][-1:]] == ["stall"]:
                api(f"POST {path}/cancel")
        return heard

    heard = await asyncio.to_thread(watch)
    await executing
    assert [data["text"] for data in heard if data["type"] == "text"] == ["one"]
    assert heard[-2]["run"]["status"] == "cancelled"
    await worker(path)
    assert api(f"GET {path}")["status"] == "cancelled"
    assert len(server.requests) == 2


async def test_a_job_that_is_delivered_again_does_nothing_again(api, server, worker):
    server.script += ["one", PAY, (400, "broken")]
    path = start(api)
    for expected in ("waiting", "failed"):
        await asyncio.gather(worker(path), worker(path), return_exceptions=True)
        await worker(path)
        assert api(f"GET {path}")["status"] == expected
        answer(api, path, 200 if expected == "waiting" else 409, decision="approve")
    assert len(server.requests) == 3
    assert len(paid()) == 1


async def test_a_worker_that_loses_its_lease_records_nothing(api, server, worker, monkeypatch):
    respond, journal = server.RequestHandlerClass.send, api.studio.journal
    path = start(api)

    def replaced(handler, *args):
        if len(server.requests) == 2:
            with journal._database.transaction(write=True) as connection:
                connection.execute("UPDATE runs SET epoch = epoch + 1")
        return respond(handler, *args)

    monkeypatch.setattr(server.RequestHandlerClass, "send", replaced)
    with pytest.raises(JournalError):
        await worker(path)
    assert api(f"GET {path}")["status"] == "running"
    await worker(path)
    assert api(f"GET {path}")["status"] == "completed"
    assert len(server.requests) == 3


@pytest.mark.slow
def test_a_killed_server_finishes_its_run_after_a_restart(database, server, spawn, monkeypatch, project):
    import httpx2

    (project / "shop.yaml").write_text(SHOP)
    monkeypatch.setenv("STRETTO_API_KEY", "k")
    monkeypatch.setenv("STRETTO_TAKEOVER_SECONDS", "5")
    asked, respond = threading.Event(), server.RequestHandlerClass.send
    monkeypatch.setattr(
        server.RequestHandlerClass,
        "send",
        lambda *args: asked.set() or time.sleep(5) if len(server.requests) == 2 else respond(*args),
    )

    def boot():
        process = spawn("serve", "shop.yaml", "--port", "0", "--json", "--base-url", server.url)
        lines = ""
        while not lines.rstrip(" ").endswith("}\n") or lines.count("{") > lines.count("}"):
            lines += process.stdout.readline() or pytest.fail(process.stderr.read())
        return process, json.loads(lines)["url"].partition("?")[0].rstrip("/") + "/api/runs"

    server.script += [PAY, "lost", "done"]
    process, url = boot()
    key = {"authorization": "Bearer k"}
    run_id = httpx2.post(url, json={"workflow": "shop", "input": "hi"}, headers=key, timeout=60).json()["id"]
    assert asked.wait(30)
    process.kill()
    process.wait()
    _, url = boot()
    assert (
        eventually(lambda: httpx2.get(f"{url}/{run_id}", headers=key, timeout=60).json()["output"]) == "done"
    )
    assert len(paid()) == 1
    assert len(server.requests) == 3


def test_text_comes_piece_by_piece_and_after_its_guards(api, server, monkeypatch):
    pieces, heard_some = ["Well. " * 200, "Write to kim@exa", "mple.com today."], threading.Event()

    def slowly(handler, *_):
        handler.send_response(200)
        handler.send_header("content-type", "text/event-stream")
        handler.end_headers()
        for piece in pieces:
            choice = {
                "index": 0,
                "delta": {"content": piece},
                "finish_reason": "stop" * (piece == pieces[-1]),
            }
            handler.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
            heard_some.wait(30)
        handler.wfile.write(b"data: [DONE]\n\n")

    monkeypatch.setattr(server.RequestHandlerClass, "send", slowly)
    path, said = start(api, "shop"), []
    for _, data in events(api, f"{path}/events"):
        if data["type"] == "text":
            said.append(data)
            heard_some.set()
    assert [each["replace"] for each in said[:2]] == [True, False]
    assert "".join(each["text"] for each in said) == settle(api, path)["output"]
    assert "kim@" not in str(said)


def test_a_blocked_input_leaves_no_run(serve, project):
    (project / "shop.yaml").write_text(SHOP.replace("{type: pii}", "{type: length, config: {max_chars: 5}}"))
    api = serve("shop.yaml")
    assert (
        api("POST /runs", {"workflow": "shop", "input": "far too long"}, 422)["error"]["code"] == "guardrail"
    )
    assert ids(api) == []


def test_a_forms_answer_is_checked_at_once(api, server):
    form = {"title": "Trip", "fields": [{"name": "nights", "kind": "integer"}]}
    server.script += [[("ask_user", {"component_type": "form", "component_id": "trip", "data": form})]]
    settle(api, path := start(api, "shop"), "waiting")
    assert [each["component_id"] for each in api(f"GET {path}/components")["items"]] == ["trip"]
    assert "nights" in answer(api, path, 422, value={"nights": "two"})["error"]["message"]
    answer(api, path, value={"nights": 2})
    assert '"nights":2' in settle(api, path)["output"]


def test_a_reader_can_wait_until_a_run_settles(api, server):
    server.script += ["one", [("pay", {"to": "shop", "usd": 1})], [("stall", {})]]
    path = f"/runs/{api('POST /runs', {'workflow': 'desk', 'input': 'hi'})['id']}"
    assert api(f"GET {path}", wait=50)["status"] == "waiting"
    api(f"POST {path}/answers", {"answers": [{"decision": "approve"}]})
    assert api(f"GET {path}", wait=0.2)["status"] in ("queued", "running")
    api(f"POST {path}/cancel")
    assert api(f"GET {path}", wait=50)["status"] == "cancelled"
    api(f"GET {path}", status=422, wait=301)
