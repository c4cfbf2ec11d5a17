"""Files named on the command line."""

import time
from pathlib import Path

from stretto_studio.launch import ModelChoice
from stretto_studio.services.access import OPERATOR
from stretto_studio.studio import Studio


def edit(old, new):
    """As editors do that save by renaming."""
    Path("desk.new").write_text(Path("desk.yaml").read_text().replace(old, new))
    Path("desk.new").replace("desk.yaml")


def workflows(api):
    return {each["name"]: each for each in api("GET /workflows")["items"]}


def ask(api, model, status=200):
    body = {"model": model, "messages": [{"role": "user", "content": "hi"}]}
    assert api.post("/v1/chat/completions", json=body).status_code == status


def test_a_changed_file_is_reloaded_for_the_api_and_the_gateway(database, api, server):
    desk = workflows(api)["desk"]
    assert (desk["version"], desk["read_only"]) == (1, True)
    api(f"POST /workflows/{desk['id']}/versions", status=409)
    edit("Finish.", "Wrap up.")
    deadline = time.monotonic() + 30
    while workflows(api)["desk"]["version"] == 1:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert workflows(api)["reviewed"]["version"] == 1
    ask(api, "desk")
    assert server.requests[-1]["messages"][0]["content"] == "Wrap up."


def test_a_broken_edit_leaves_the_last_good_version_running(api):
    files, summary = (
        api.studio.definitions.files,
        f"GET /projects/{workflows(api)['desk']['project_id']}/summary",
    )
    for old, new, path in [("[first,", "[frist,", "workflows.desk"), (":stall}", ":gone}", "tools.stall")]:
        edit(old, new)
        files.reload()
        (issue,) = api(summary)["file_issues"]
        assert issue["path"].startswith(path)
        assert issue["line"]
        ask(api, "desk")
        edit(new, old)
        files.reload()
        assert api(summary)["file_issues"] == []
    assert workflows(api)["desk"]["version"] == 1


def test_a_workflow_that_leaves_the_file_keeps_its_versions(api):
    reviewed = workflows(api)["reviewed"]
    edit("reviewed:", "checked:")
    api.studio.definitions.files.reload()
    assert workflows(api).keys() == {"desk", "checked"}
    ask(api, "reviewed", 404)
    assert "reviewed:" in api(f"GET /workflows/{reviewed['id']}/versions/1")["yaml"]


def test_a_process_that_was_given_no_file_builds_an_old_version(database, serve, server):
    first = serve("desk.yaml")
    old = first.studio.definitions.pin(OPERATOR, "desk").version_id
    first.cleanup.close()
    edit("Begin.", "Start.")
    second = serve("desk.yaml")
    assert workflows(second)["desk"]["version"] == 2
    second.cleanup.close()
    Path("desk.yaml").unlink()
    with Studio(models=ModelChoice("openai-chat:gpt-4o-mini", server.url)) as worker:
        graph = worker.definitions.graph(worker.definitions.pinned(old))
        graph.run_sync("desk", "hi")
    assert server.requests[0]["messages"][0]["content"] == "Begin."
    refused = serve()("POST /runs", {"workflow": "desk", "input": "hi"}, 409)
    assert "not being served" in refused["error"]["message"]


def test_a_commands_run_finds_the_version_that_it_ran(api, desk):
    desk()
    definitions = api.studio.definitions
    assert definitions.of_launch(api.studio.journal.get("r").labels).number == 1
    labels = api.studio.journal.get("r").labels
    labels["stretto.launch"]["blueprint"]["agents"]["first"]["prompt"] = "Older."
    found = definitions.of_launch(labels)
    assert (found.number, found.blueprint["agents"]["first"]["prompt"]) == (None, "Older.")


def test_the_dashboard_opens_a_file_that_cannot_run_for_real():
    from stretto_studio.gateway.compose import open_gateway

    edit(":stall}", ":gone}")
    with (
        Studio([Path("desk.yaml")]) as studio,
        open_gateway(studio, log_calls=False, lenient=True) as gateway,
    ):
        plan = studio.inspection.plan(OPERATOR, "desk")
        assert (plan.valid, plan.ready, plan.issues[0].path) == (True, False, "tools.stall")
        edit(":gone}", ":stall}")
        studio.definitions.files.reload()
        assert "desk" in gateway.catalog.named
