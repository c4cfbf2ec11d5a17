"""Agents and workflows: drafts, versions, and whole projects as blueprints."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from stretto_studio.services.access import OPERATOR

TEAM = """\
# Who writes what.
metadata: {name: team, version: 1.10}

providers:
  main: {model: gpt-4o-mini}  # cheap

agents:
  # Shared by both.
  writer:
    prompt: Write.  # keep it short
    provider: main
  # Only reviews.
  editor: {provider: main, prompt: Edit.}

workflows:
  quick: {pattern: single, agents: {agent: writer}}
  # The careful one.
  careful:
    pattern: pipeline
    agents:
      stages: [writer, editor]
"""


class Team:
    def __init__(self, api, text=TEAM):
        self.api, made = api, api("POST /blueprints/import", {"yaml": text}, 201)
        self.id = made["project"]["id"]

    def path(self, name):
        for kind in ("workflows", "agents"):
            for each in self.api(f"GET /{kind}", project=self.id)["items"]:
                if each["name"] == name:
                    return f"/{kind}/{each['id']}"
        return None

    def draft(self, name):
        return self.api(f"GET {self.path(name)}/draft")

    def edit(self, name, old, new, status=200, draft=None):
        draft = draft or self.draft(name)
        assert old in draft["yaml"]
        body = {"yaml": draft["yaml"].replace(old, new), "revision": draft["revision"]}
        return self.api(f"PUT {self.path(name)}/draft", body, status)

    def publish(self, name, status=200, **body):
        return self.api(f"POST {self.path(name)}/versions", body, status)

    def export(self):
        return self.api(f"GET /projects/{self.id}/export")["yaml"]


@pytest.fixture
def team(database, serve):
    return Team(serve())


def test_an_import_comes_back_as_it_went_in_and_each_draft_has_only_what_it_uses(team):
    assert team.export() == TEAM
    quick = team.draft("quick")
    assert quick["yaml"] == (
        TEAM[: TEAM.index("  # The careful")].replace(
            "  # Only reviews.\n  editor: {provider: main, prompt: Edit.}\n", ""
        )
    )
    assert (quick["issues"], quick["changed"]) == ([], False)
    writer = team.api(f"GET {team.path('writer')}")
    assert (writer["version"], [each["name"] for each in writer["used_by"]]) == (1, ["careful", "quick"])
    assert team.api(f"GET /projects/{team.id}/summary")["version"] == "1.10"


def test_versions_are_found_by_content_and_pin_their_agents(team):
    api, path = team.api, team.path("careful")
    draft = team.edit("careful", "# cheap", "# cheaper")
    api(f"PUT {path}/draft", {"yaml": draft["yaml"], "revision": draft["revision"], "layout": {"x": 1}})
    assert team.publish("careful")["number"] == 1

    assert team.edit("careful", "Edit.", "Edit hard.")["changed"]
    second = team.publish("careful", note="Stricter.")
    assert (second["number"], second["note"]) == (2, "Stricter.")
    assert second["agent_versions"] == {"writer": 1, "editor": 2}
    assert second["created_by"]
    assert "Edit hard." not in api(f"GET {path}/versions/1")["yaml"]

    assert "Edit hard." not in api(f"POST {path}/versions/1/restore")["yaml"]
    assert api(f"GET {path}")["version"] == 2
    assert team.publish("careful")["number"] == 1
    assert [each["current"] for each in api(f"GET {path}/versions")["items"]] == [False, True]

    team.edit("careful", "[writer, editor]", "[editor, writer]")
    assert team.publish("careful")["number"] == 3


def test_a_save_never_loses_an_edit_to_a_shared_agent(team):
    before = team.draft("careful")
    team.edit("quick", "Write.", "Write well.")
    assert team.edit("careful", "Edit.", "Cut.", 409, before)["error"]["code"] == "stale_draft"
    assert "prompt: Write well. # keep it short" in team.draft("careful")["yaml"]
    assert "Write well. # keep it short" in team.export()
    assert team.api(f"POST {team.path('careful')}/versions/1/restore", status=409)
    assert (
        "Write well."
        not in team.api(f"POST {team.path('careful')}/versions/1/restore", {"force": True})["yaml"]
    )

    refused = team.edit("quick", "agents:\n", "agents:\n  editor: {prompt: Mine.}\n", 422)["error"]
    assert [(each["path"], each["line"]) for each in refused["issues"]] == [("agents.editor", 8)]
    assert "prompt: Edit." in team.edit("quick", "agent: writer", "agent: editor")["yaml"]


def test_of_saves_at_the_same_time_one_wins(team):
    draft, path = team.draft("quick"), team.path("quick")

    def save(number):
        body = {"yaml": draft["yaml"].replace("Write.", f"No {number}."), "revision": draft["revision"]}
        return team.api.put(f"/api{path}/draft", json=body).status_code

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(save, range(4))) == [200, 409, 409, 409]


def test_leaving_an_agent_out_deletes_only_one_that_was_never_published_or_shared(team):
    team.edit("quick", "agents:\n", "agents:\n  half: {prompt: x}\n")
    assert team.path("half")
    team.edit("quick", "half:", "whole:")
    assert team.path("whole")
    assert not team.path("half")

    draft = team.draft("careful")
    alone = "metadata: {name: team}\nagents: {solo: {prompt: x}}\n"
    alone += "workflows: {careful: {pattern: single, agents: {agent: solo}}}\n"
    assert team.edit("careful", draft["yaml"], alone)["yaml"] == alone
    assert all(map(team.path, ["writer", "editor", "whole"]))
    assert team.draft("quick")["issues"] == []


def test_a_draft_with_errors_is_saved_but_not_published(team):
    saved = team.edit("quick", "prompt: Write.", "promt: Write.")
    assert ("agents.writer.promt", 10, "error") in [
        (i["path"], i["line"], i["severity"]) for i in saved["issues"]
    ]
    assert team.publish("quick", 422)["error"]["issues"]
    assert not team.api(f"GET {team.path('quick')}/plan", draft=True)["valid"]
    assert team.api(f"GET {team.path('quick')}/plan")["ready"]
    assert team.edit("quick", "agents:\n", "agents: [\n", 422)["error"]["issues"][0]["line"]
    team.edit("quick", "quick:", "other:", 422)


@pytest.mark.slow
def test_any_text_that_parses_is_saved_and_can_be_taken_back(serve):
    team, chance = Team(serve()), random.Random(7)
    api, path, good = team.api, team.path("quick"), team.draft("quick")["yaml"]
    for _ in range(40):
        data = holder = yaml.safe_load(good)
        while isinstance(holder[key := chance.choice(list(holder))], dict) and chance.random() < 0.7:
            holder = holder[key]
        holder[key] = chance.choice([None, 3, "x", [], [{"a": [1]}], {}, {"pattern": []}, True])
        for text in (yaml.safe_dump(data), good):
            body = {"yaml": text, "revision": api(f"GET {path}/draft")["revision"]}
            status = api.put(f"/api{path}/draft", json=body).status_code
            assert status == 200 or (status == 422 and text != good), text
            for route in ("/agents", "/workflows", f"/projects/{team.id}/summary"):
                api(f"GET {route}")
    assert team.draft("careful")["issues"] == []


def test_renaming_reaches_every_draft_and_leaves_versions_alone(team):
    api = team.api
    assert not api(f"PATCH {team.path('writer')}", {"name": "author"})["changed"]
    assert "  # Shared by both.\n  author:\n    prompt: Write.  # keep it short\n" in team.export()
    assert "stages: [author, editor]" in team.draft("careful")["yaml"]
    api(f"PATCH {team.path('quick')}", {"name": "editor"}, 409)
    api(f"PATCH {team.path('quick')}", {"name": "fast"})
    assert team.draft("fast")["issues"] == []
    pinned = api.studio.definitions.pin(OPERATOR, "team/fast")
    assert api.studio.definitions.graph(pinned).run_sync(pinned.workflow, "hi").output == "re: hi"
    assert "fast: {" in api(f"POST {team.path('fast')}/versions/1/restore")["yaml"]


def test_what_is_used_or_pinned_cannot_be_deleted(team):
    api = team.api

    def refusal(name):
        return api(f"DELETE {team.path(name)}", status=409)["error"]["message"]

    assert "'careful'" in refusal("editor")
    team.edit("careful", "[writer, editor]", "[quick]")
    assert "version 1 of the workflow 'careful'" in refusal("editor")
    assert "'careful'" in refusal("quick")
    run = api("POST /runs", {"workflow": "quick", "input": "hi"})
    api.until(f"/runs/{run['id']}", "completed")
    api(f"DELETE {team.path('careful')}")
    api(f"DELETE {team.path('editor')}")
    assert run["id"] in refusal("quick")
    api(f"DELETE /projects/{team.id}")
    assert api("GET /agents")["items"] == []


def test_agents_have_drafts_and_versions_of_their_own(team):
    api, path = team.api, team.path("editor")
    draft = api(f"GET {path}/draft")
    change = {"definition": {"prompt": "New.", "provider": "mian"}, "revision": draft["revision"]}
    saved = api(f"PUT {path}/draft", change)
    assert "Did you mean 'main'" in saved["issues"][0]["message"]
    team.publish("editor", 422)
    api(f"PUT {path}/draft", {**change, "definition": {"prompt": "New."}}, 409)
    api(f"PUT {path}/draft", {"definition": {"prompt": "New."}, "revision": saved["revision"]})
    assert team.publish("editor")["number"] == 2
    assert api(f"GET {team.path('careful')}/versions/1")["agent_versions"]["editor"] == 1
    assert api(f"GET {team.path('careful')}")["changed"]
    assert api(f"POST {path}/versions/1/restore")["definition"]["prompt"] == "Edit."
    assert api(f"POST {path}/duplicate", status=201)["name"] == "editor_copy"
    assert yaml.safe_load(api(f"GET {path}/export")["yaml"])["agents"].keys() == {"editor"}
    api("POST /agents", {"name": "bad", "definition": {}}, 422, project=team.id)
    assert not team.path("bad")


@pytest.mark.slow
def test_a_new_workflow_of_any_pattern_runs_at_once_and_its_graph_has_its_steps(serve):
    api = serve()
    definitions = api.studio.definitions
    for pattern in api("GET /catalog")["patterns"]:
        name = pattern["name"]
        made = api("POST /workflows", {"name": name, "pattern": name}, 201)
        assert (made["version"], made["changed"]) == (1, False)
        assert api(f"GET /workflows/{made['id']}/plan")["ready"], name
        if name not in ("human_in_the_loop", "meta_orchestrator"):
            graph = definitions.graph(definitions.pin(OPERATOR, name), simulate=True)
            graph.wire_journal(api.studio.journal).run_sync(name, "hi", run_id=name)
            drawn = api(f"GET /workflows/{made['id']}/graph")
            called = {step.path for step in api.studio.journal.steps(name) if step.kind == "model"}
            assert called <= {node["path"] for node in drawn["nodes"]}, name


def test_a_workflow_is_made_from_yaml_or_as_a_duplicate(team):
    api = team.api
    text = "# Mine.\nmetadata: {name: x}\n"
    text += "workflows:\n  any: {pattern: single, agents: {agent: editor}}  # short\n"
    made = api("POST /workflows", {"name": "mine", "yaml": text}, 201, project=team.id)
    assert made["agents"] == ["editor"]
    assert "mine: {pattern: single, agents: {agent: editor}}  # short" in team.draft("mine")["yaml"]
    copy = api(f"POST {team.path('careful')}/duplicate", status=201)
    assert (copy["name"], copy["version"], copy["agents"]) == ("careful_copy", 1, ["editor", "writer"])
    assert team.draft("careful")["issues"] == []


def test_importing_into_a_project_replaces_nothing_unasked(team):
    api, changed = team.api, TEAM.replace("Edit.", "Polish.")
    refused = api("POST /blueprints/import", {"yaml": changed}, 409, project=team.id)
    assert "agents.editor" in refused["error"]["message"]
    made = api("POST /blueprints/import", {"yaml": changed, "replace": True}, 201, project=team.id)
    assert {each["name"]: each["version"] for each in made["workflows"]} == {"quick": 1, "careful": 2}
    api("POST /blueprints/import", {"yaml": TEAM.replace("editor]", "nobody]")}, 422)
    assert len(api("GET /projects")["items"]) == 2


def test_a_snapshot_of_a_draft_has_no_number_until_it_is_published(team):
    api, definitions = team.api, team.api.studio.definitions
    team.edit("quick", "Write.", "Try this.")
    snapshot = definitions.pin(OPERATOR, "quick", draft=True)
    assert (snapshot.number, definitions.pin(OPERATOR, "quick").number) == (None, 1)
    assert "Try this." in api(f"GET {team.path('quick')}/pins/{snapshot.version_id}")["yaml"]
    api(f"GET {team.path('careful')}/pins/{snapshot.version_id}", status=404)
    assert team.publish("quick")["id"] == snapshot.version_id
    assert definitions.pinned(snapshot.version_id).agent_versions == {"writer": 2}


def test_a_promotion_keeps_comments_and_unpublished_edits(team):
    from stretto_studio.services.errors import ConflictError

    studio = team.api.studio
    baseline = studio.definitions.pin(OPERATOR, "careful")
    team.edit("careful", "Edit.", "Not yet.")
    winner = studio.definitions.pin(OPERATOR, "careful").blueprint
    winner["agents"]["writer"]["prompt"] = "Write better."
    with studio.database.write() as connection:
        promoted = studio.definitions.promote(connection, OPERATOR, baseline, winner, "It won.")
    assert (promoted.number, promoted.blueprint) == (2, winner)
    draft = team.draft("careful")
    assert "Write better. # keep it short" in draft["yaml"]
    assert "Not yet." in draft["yaml"]
    assert draft["changed"]
    with pytest.raises(ConflictError, match="not the current"), studio.database.write() as connection:
        studio.definitions.promote(connection, OPERATOR, baseline, winner, "")


def test_outsiders_learn_nothing_and_viewers_change_nothing(team):
    api, path = team.api, team.path("quick")
    outsider, viewer = api.member("default"), api.member(team.id, "viewer")
    for route in ("", "/draft", "/versions", "/versions/1", "/export", "/plan", "/graph"):
        viewer(f"GET {path}{route}")
        assert outsider(f"GET {path}{route}", status=404) == outsider(f"GET /workflows/no{route}", status=404)
    outsider("POST /blueprints/diff", {"old": {"workflow": "quick"}, "new": {"yaml": TEAM}}, 404)
    outsider("POST /blueprints/diff", {"old": {"project": team.id}, "new": {"yaml": TEAM}}, 404)
    assert outsider("GET /workflows")["items"] == []
    viewer(f"POST {path}/versions", status=403)
    viewer("POST /blueprints/import", {"yaml": TEAM}, 403)


def test_diff_tells_what_changed_and_whether_paused_runs_could_go_on(serve):
    team = Team(serve())
    team.edit("careful", "[writer, editor]", "[editor]")
    sides = {"old": {"workflow": "careful", "version": 1}, "new": {"workflow": "careful", "version": "draft"}}
    diff = team.api("POST /blueprints/diff", sides)
    assert [each["path"] for each in diff["changes"]] == ["workflows.careful.agents.stages"]
    assert diff["resume"][0]["verdict"] == "cannot resume"
    assert "stages: [editor]" in diff["new_yaml"]
    broken = team.api("POST /blueprints/diff", {"old": {"project": team.id}, "new": {"yaml": "a: 1"}})
    assert broken["new_issues"]


def test_comments_outlast_any_edit_to_other_entries():
    from stretto_studio.services.definitions import texts
    from stretto_studio.services.definitions.documents import entries_of

    chance = random.Random(3)
    text = TEAM.replace("provider: main\n", "provider: main\n    settings: &brief {seed: 1}\n")
    text = text.replace("prompt: Edit.}", "prompt: Edit., settings: *brief}")
    for _ in range(20):
        entries = entries_of(texts.read(text))
        entry = entries["agents", chance.choice(["writer", "editor"])]
        del entry[chance.choice(list(entry))]
        entry[chance.choice(["description", "tools"])] = chance.choice(
            ["yes", "1.10", "a: b\n", ["x"], "é #"]
        )
        entries.pop(chance.choice([("agents", "writer"), ("workflows", "quick"), ("agents", "none")]), None)
        written = texts.write(entries, text)
        assert entries_of(texts.read(written)) == entries
        assert all(comment in written for comment in ("# Who writes what.", "# cheap", "# The careful one."))


def test_a_graphs_nodes_keep_their_names_inside_its_review_and_recovery(serve):
    nodes = "{a: {run: writer, next: b}, b: {tool: note, approval: true, next: quick}, quick: {}}"
    wrapped = f"  g:\n    pattern: graph\n    graph: {{nodes: {nodes}}}\n    recovery: {{}}\n"
    team = Team(serve(), TEAM + wrapped + "    config: {human_in_the_loop: true}\n")
    drawn = team.api(f"GET {team.path('g')}/graph")["nodes"]
    assert [(each["id"], each["kind"], each["path"]) for each in drawn if each["name"]] == [
        ("a", "agent", "g/g/g/writer"),
        ("b", "tool", "g/g/g/note"),
        ("quick", "workflow", "g/g/g/quick"),
    ]


def test_a_name_is_sought_in_the_callers_projects(team):
    api, other, body = team.api, Team(team.api), {"workflow": "quick", "input": "hi"}
    assert other.path("quick").rpartition("/")[2] in api("POST /runs", body, 422)["error"]["message"]
    key = api("POST /keys", {"name": "ci", "project": team.id, "role": "editor"})["secret"]
    run = api.using(key)("POST /runs", body)
    assert api.until(f"/runs/{run['id']}", "completed")["project_id"] == team.id
    narrow = api.studio.keys.create("narrow", project=team.id, role="editor", models=["careful"])
    api.using(narrow)("POST /runs", body, 403)
