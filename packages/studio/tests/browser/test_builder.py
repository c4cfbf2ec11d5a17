import re

import pytest
import ruamel.yaml
from playwright.sync_api import expect

POST = """\
# Written by hand.
metadata: {name: writing}
agents:
    writer:
        prompt: 'Write a post.'   # keep it short
        settings: &brief {max_tokens: 200}
    critic: {prompt: "Say yes or no.", settings: *brief}
workflows:
    post:
        pattern: graph
        graph:
            nodes:
                writer: {next: critic}
                critic:
                    branches:
                        - when: critic == 'no' && visits.writer < 3
                          next: writer
"""

DESK = """\
metadata: {name: lines}
agents:
  a: {prompt: A.}
  b: {prompt: B.}
workflows:
  line: {pattern: pipeline, agents: {stages: [a, b]}}
  desk:
    pattern: supervisor
    agents: {classifier: a, routes: {one: b, two: line}}
"""


class Builder:
    """A workflow's page, as a user sees it."""

    def __init__(self, page, api):
        self.page, self.api = page, api
        self.inspector = page.get_by_role("region", name="Inspector")
        self.text = page.get_by_role("textbox", name="Blueprint YAML")
        self.pane = page.locator(".react-flow__pane")

    def open(self, yaml, name):
        imported = self.api("POST /blueprints/import", {"yaml": yaml})
        self.id = next(each["id"] for each in imported["workflows"] if each["name"] == name)
        self.project, self.name = imported["project"]["id"], name
        self.page.goto(f"/p/{self.project}/workflows/{self.id}")
        expect(self.node("START")).to_be_visible()
        return self

    def node(self, id):
        return self.page.get_by_test_id(f"rf__node-{id}")

    def wire(self, name):
        return self.page.locator(f'.react-flow__edge[aria-label^="{name}"]')

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def field(self, name):
        return self.inspector.get_by_label(name, exact=True)

    def menu(self, button, item):
        self.button(button).click()
        self.page.get_by_role("menuitem", name=item, exact=True).click()

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def submit(self, name):
        self.page.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()

    def connect(self, source, target):
        self.node(source).locator(".source").drag_to(self.node(target), steps=4)

    def saved(self):
        expect(self.page.locator("[data-save]")).to_have_text("Saved")
        return self.api(f"GET /workflows/{self.id}/draft")

    def data(self):
        return ruamel.yaml.YAML(typ="safe").load(self.saved()["yaml"])

    def workflow(self):
        return self.data()["workflows"][self.name]


@pytest.fixture
def builder(page, api):
    return Builder(page, api)


def test_a_graph_is_built_by_click_and_drag_published_and_run(builder, page, api, server, accessible):
    project = api("POST /projects", {"name": "new"})["id"]
    page.goto(f"/p/{project}/workflows")
    builder.button("New workflow").click()
    page.get_by_label("Name", exact=True).fill("help")
    expect(page.get_by_label("Blank graph")).to_be_checked()
    accessible(page)
    builder.submit("Create")
    expect(builder.node("answer")).to_be_visible()
    builder.id, builder.name = page.url.split("/")[-1], "help"

    builder.button("Add New agent").click()
    expect(builder.wire("answer to agent")).to_be_attached()
    builder.field("Prompt").fill("Polish it.\nBe kind: always.")
    builder.field("Agent name").fill("polisher")
    builder.field("Agent name").press("Enter")
    expect(builder.wire("answer to polisher")).to_be_attached()

    builder.button("Add pay").drag_to(builder.pane, target_position={"x": 360, "y": 560})
    expect(builder.node("pay")).to_have_accessible_name(re.compile("error"))
    expect(builder.inspector).to_contain_text("Nothing leads to this node")
    accessible(page)
    builder.button("Publish").click()
    expect(page.get_by_role("dialog").get_by_role("button", name="Publish")).to_be_disabled()
    builder.submit("Cancel")

    builder.connect("polisher", "pay")
    expect(builder.wire("polisher to pay")).to_be_attached()
    expect(builder.node("pay")).not_to_have_accessible_name(re.compile("Nothing"))
    builder.button("Undo").click()
    expect(builder.wire("polisher to End")).to_be_attached()
    page.keyboard.press("Control+Shift+z")
    builder.node("polisher").click()
    builder.button("Disconnect pay").click()
    builder.button("Add a branch").click()
    builder.field("If").fill("polisher.contains('refund')")
    builder.menu("Connect branch 1 to", "pay")
    builder.node("pay").click()
    builder.field("Arguments").fill('{"to": "{{ input }}", "usd": 1}')
    assert builder.workflow()["graph"]["nodes"] == {
        "answer": {"run": "help_agent", "next": "polisher"},
        "polisher": {"branches": [{"when": "polisher.contains('refund')", "next": "pay"}]},
        "pay": {"tool": "pay", "arguments": {"to": "{{ input }}", "usd": 1}},
    }

    builder.button("Publish").click()
    page.get_by_label("Note").fill("Refunds")
    builder.submit("Publish")
    expect(page.get_by_text("Published version 2.")).to_be_visible()
    place = builder.node("pay").evaluate("node => node.style.transform")
    page.reload()
    expect(builder.wire("polisher to pay: polisher.contains")).to_be_attached()
    assert builder.node("pay").evaluate("node => node.style.transform") == place
    expect(builder.button("Publish")).to_be_disabled()

    builder.button("Run").click()
    expect(page.get_by_role("region", name="Verdict")).to_contain_text(
        re.compile("ready to run.*Model calls")
    )
    page.get_by_role("textbox", name="Input").fill("Hello")
    accessible(page)
    builder.submit("Run live")
    page.wait_for_url("**/runs/*")
    api.until(f"/runs/{page.url.split('/')[-1].split('?')[0]}", "completed")
    assert server.requests[1]["messages"][0]["content"] == "Polish it.\nBe kind: always."


def test_the_canvas_and_the_yaml_follow_each_other_without_loss(builder, page, accessible):
    builder.open(POST, "post")
    before = builder.saved()["yaml"]
    assert before == POST
    builder.node("writer").click()
    builder.field("Prompt").fill("Write less.")
    builder.field("Node name").fill("draft")
    builder.field("Node name").press("Enter")
    edited = (
        POST.replace("Write a post.", "Write less.")
        .replace("writer: {next", "draft: {run: writer, next")
        .replace("visits.writer", "visits.draft")
        .replace("next: writer", "next: draft")
    )
    expect(builder.node("draft")).to_be_visible()
    assert builder.saved()["yaml"] == edited

    builder.tab("YAML")
    builder.text.press("Control+End")
    page.keyboard.insert_text("                    next: [nowhere")
    expect(page.get_by_text("does not parse yet")).to_be_visible()
    expect(builder.node("draft")).to_be_visible()
    expect(builder.button("Tidy up")).to_have_count(0)
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(builder.text).to_contain_text("next: [nowhere")

    builder.text.press("Control+End")
    page.keyboard.insert_text("]")
    expect(builder.node("critic")).to_have_accessible_name(re.compile("error"))
    expect(page.locator(".cm-lintRange-error")).to_contain_text("nowhere")
    accessible(page)
    page.keyboard.press("Control+z")
    page.keyboard.press("Control+z")
    expect(builder.text).not_to_contain_text("nowhere")
    assert builder.saved()["yaml"] == edited


def test_a_graph_is_wired_from_the_keyboard(builder, page):
    builder.open(POST, "post")
    builder.node("critic").press("Enter")
    page.keyboard.press("a")
    page.keyboard.type("writ")
    page.keyboard.press("Enter")
    expect(builder.wire("critic to writer_2")).to_be_attached()
    page.keyboard.press("Escape")
    expect(builder.node("writer_2")).to_be_focused()
    page.keyboard.press("c")
    expect(page.get_by_role("menuitem", name="writer", exact=True)).to_be_focused()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(builder.wire("writer_2 to critic: visits.writer_2 < 3")).to_be_attached()
    page.keyboard.press("ArrowDown")
    assert "writer_2" in builder.saved()["layout"]["positions"]
    page.keyboard.press("Delete")
    expect(builder.node("writer_2")).to_have_count(0)
    assert builder.saved()["yaml"] == POST


def test_a_pattern_has_slots(builder, page, api, accessible):
    builder.open(DESK, "desk")
    builder.button("Add New agent").drag_to(builder.node("/formatter"))
    builder.node("+routes").click()
    builder.field("Filled by").select_option("a")
    builder.field("Label").fill("three")
    builder.field("Label").press("Enter")
    builder.button("Move route earlier").click()
    accessible(page)
    builder.node("/routes/one").press("Enter")
    page.keyboard.press("Delete")
    builder.field("Default route").select_option("two")
    workflow = builder.workflow()
    assert list(workflow["agents"]["routes"].items()) == [("three", "a"), ("two", "line")]
    assert (workflow["agents"]["formatter"], workflow["config"]) == ("formatter", {"default_route": "two"})

    builder.node("/classifier").click()
    builder.field("Agent name").fill("triage")
    builder.field("Agent name").press("Enter")
    expect(builder.node("/routes/three")).to_contain_text("triage")
    assert builder.data()["workflows"]["line"]["agents"] == {"stages": ["triage", "b"]}
    names = [each["name"] for each in api("GET /agents", project=builder.project)["items"]]
    assert sorted(names) == ["b", "formatter", "triage"]


def test_undoing_a_rename_leaves_no_second_agent(builder, api):
    def agents():
        builder.saved()
        return {each["name"]: each["id"] for each in api("GET /agents", project=builder.project)["items"]}

    builder.open(DESK, "line")
    before = agents()
    builder.node("/stages/0").click()
    builder.field("Agent name").fill("triage")
    builder.field("Agent name").press("Enter")
    expect(builder.node("/stages/0")).to_contain_text("triage")
    builder.field("Prompt").fill("Sort it.")
    builder.button("Undo").click()
    builder.button("Undo").click()
    assert agents() == before
    assert "triage" not in api(f"GET /projects/{builder.project}/export")["yaml"]
    builder.button("Redo").click()
    assert agents() == {"triage": before["a"], "b": before["b"]}


def test_blocks_and_wires_make_a_graph_that_runs(builder, page, api, server, accessible):
    builder.open(POST, "post")
    builder.node("writer").click()
    builder.button("Add For each").click()
    builder.button("Add Approval").click()
    builder.button("Add Branch").click()
    builder.field("Condition").fill("size(writer) > 1")
    builder.field("Leads to").select_option("critic")
    accessible(page)
    builder.wire("writer to critic: otherwise").press("Enter")
    builder.field("Leads to").select_option(label="End")
    writer = builder.workflow()["graph"]["nodes"]["writer"]
    assert (writer["over"], writer["approval"]) == ("input.split(',')", True)
    assert writer["branches"] == [{"when": "size(writer) > 1", "next": "critic"}]

    builder.button("Run").click()
    page.get_by_role("dialog").get_by_role("textbox", name="Input").fill("cats,dogs")
    builder.submit("Run live")
    expect(page.get_by_role("article").first).to_be_visible()
    assert server.requests == []


def test_every_pattern_starts_with_all_its_agents_on_the_canvas(builder, page, api):
    project = api("POST /projects", {"name": "all"})["id"]
    for pattern in [each["name"] for each in api("GET /catalog")["patterns"]]:
        made = api("POST /workflows", {"name": f"a_{pattern}", "pattern": pattern}, project=project)
        page.goto(f"/p/{project}/workflows/{made['id']}")
        for agent in made["agents"]:
            expect(page.locator(".react-flow__node", has_text=agent).first).to_be_attached()
        expect(page.get_by_role("list", name="Issues")).to_have_count(0)


def test_a_change_made_elsewhere_is_never_overwritten_unasked(builder, page, api):
    page.expected_errors.append("status of 409")
    builder.open(POST, "post")

    def clash(theirs, mine):
        draft = builder.saved()
        change = {"yaml": draft["yaml"] + f"# {theirs}\n", "revision": draft["revision"]}
        api(f"PUT /workflows/{builder.id}/draft", change)
        builder.field("Prompt").fill(mine)
        expect(page.get_by_text("was changed elsewhere")).to_be_visible()

    builder.node("writer").click()
    clash("first", "Mine.")
    page.get_by_role("link", name="Runs", exact=True).click()
    builder.submit("Cancel")
    builder.button("Load theirs").click()
    expect(builder.field("Prompt")).to_have_value("Write a post.")
    assert builder.saved()["yaml"] == POST + "# first\n"

    clash("second", "Mine again.")
    builder.button("Overwrite with mine").click()
    assert builder.saved()["yaml"] == POST.replace("Write a post.", "Mine again.") + "# first\n"

    builder.field("Prompt").fill("Saved on the way out.")
    page.get_by_role("link", name="Runs", exact=True).click()
    page.wait_for_url("**/runs")
    assert "Saved on the way out." in api(f"GET /workflows/{builder.id}/draft")["yaml"]


def test_a_version_is_viewed_and_restored(builder, page, api, accessible):
    builder.open(POST, "post")
    builder.node("critic").click()
    builder.button("Remove").click()
    builder.button("Publish").click()
    builder.submit("Publish")
    builder.tab("History")
    expect(page.get_by_role("link", name="Changes in version 2")).to_have_attribute(
        "href", re.compile("from=1&to=2")
    )
    builder.button("View version 1").click()
    expect(page.get_by_role("dialog").get_by_test_id("rf__node-critic")).to_be_visible()
    accessible(page)
    builder.submit("Close")
    builder.button("Restore version 1").click()
    builder.submit("Restore")
    expect(builder.node("critic")).to_be_visible()
    assert builder.saved()["yaml"] == POST
    assert api(f"GET /workflows/{builder.id}")["version"] == 2


def test_workflows_are_imported_duplicated_renamed_exported_and_deleted(builder, page, api, accessible):
    project = api("POST /projects", {"name": "list"})["id"]
    page.goto(f"/p/{project}/workflows")
    builder.button("Import").click()
    page.locator("input[type=file]").set_input_files(
        {"name": "a.yaml", "mimeType": "text/yaml", "buffer": DESK.encode()}
    )
    expect(page.get_by_role("textbox", name="Blueprint")).to_have_value(DESK)
    builder.submit("Import")
    builder.menu("Actions for desk", "Duplicate")
    builder.menu("Actions for desk_copy", "Rename")
    page.get_by_label("Name", exact=True).fill("front")
    builder.submit("Rename")
    with page.expect_download() as download:
        builder.menu("Actions for front", "Export YAML")
    assert "front:" in download.value.path().read_text()
    builder.menu("Actions for desk", "Delete")
    builder.submit("Delete")
    expect(page.locator(".row-link")).to_have_text(["front", "line"])
    accessible(page)

    page.get_by_role("link", name="front").click()
    expect(builder.node("START")).to_be_visible()
    builder.menu("Actions for front", "Rename")
    page.get_by_label("Name", exact=True).fill("lobby")
    builder.submit("Rename")
    expect(page.get_by_role("heading", level=1)).to_have_text("lobby")
    expect(builder.node("/classifier")).to_be_visible()


def test_a_served_file_is_duplicated_to_be_edited(builder, page, api):
    served = next(each for each in api("GET /workflows")["items"] if each["name"] == "desk")
    page.goto(f"/p/{served['project_id']}/workflows/{served['id']}")
    builder.node("/stages/0").click()
    page.keyboard.press("Delete")
    expect(builder.field("Prompt")).to_be_disabled()
    expect(builder.button("Publish")).to_have_count(0)
    builder.button("Duplicate to edit").click()
    expect(builder.button("Add New agent")).to_be_enabled()
    expect(builder.node("/stages/1")).to_contain_text("second")
    assert served["project_id"] not in page.url
