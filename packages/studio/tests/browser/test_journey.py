"""From an empty server to a promoted workflow, through the pages alone."""

import json
import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from ..measuring.conftest import COLOURS, server  # noqa: F401 (a fixture)
from .test_builder import Builder
from .test_measuring_pages import field, press, rows, stat, status

CONFIG = """\
tools:
  mix: {python: paint.py:mix, approval: true}
"""

TOOL = '''\
def mix() -> str:
    """Mix a tin of paint."""
    with open("tins.txt", "a") as file:
        file.write("tin\\n")
    return "mixed"
'''

# The scripted model knows only the colours that its prompt mentions, and calls any tool that it has.
PROMPT = "Name the colour, such as red."
WORK_MS = 180_000


@pytest.fixture
def dashboard(launch, server, project):  # noqa: F811
    (project / "config.yaml").write_text(CONFIG)
    (project / "paint.py").write_text(TOOL)
    model = ["--model", "openai-chat:gpt-4o-mini", "--base-url", server.url]
    _, announced = launch("dashboard", "--no-open", "--port", "0", "--config", "config.yaml", *model)
    return SimpleNamespace(**announced)


def test_a_workflow_is_built_run_forked_measured_and_improved(dashboard, visit, project, accessible):
    page = visit(dashboard, signed_in=False)
    dialog, heading = page.get_by_role("dialog"), page.get_by_role("heading", level=1)
    tins = project / "tins.txt"

    def go(name):
        page.get_by_role("navigation", name="Main").get_by_role("link", name=name).click()
        expect(heading).to_have_text(name)

    def submit(name):
        accessible(page)
        press(dialog, name)
        expect(dialog).to_have_count(0)

    # Sign in, and make a project.
    page.goto(dashboard.link)
    expect(page.get_by_role("heading", name="Start with a workflow")).to_be_visible()
    assert "token" not in page.url
    accessible(page)
    press(page, "Project: Default")
    press(page, "All projects", "menuitem")
    press(page, "New project")
    field(dialog, "Name").fill("Paint shop")
    submit("Create")
    expect(page).to_have_title("Overview · Paint shop · Stretto")

    # Build: the operator's tool, and then an agent.
    go("Workflows")
    press(page, "New workflow")
    field(dialog, "Name").fill("colours")
    submit("Create")
    builder = Builder(page, api=None)
    builder.node("answer").click()
    builder.field("Prompt").fill(PROMPT)
    builder.node("START").click()
    press(page, "Add mix")
    expect(builder.wire("Start to mix")).to_be_attached()
    expect(builder.wire("mix to answer")).to_be_attached()
    builder.node("answer").click()
    builder.field("Input").fill("{{ input }}")
    accessible(page)
    press(page, "Publish")
    field(dialog, "Note").fill("Mixes first")
    submit("Publish")
    expect(status(page)).to_have_text("v2")

    # Run, and approve.
    press(page, "Run")
    expect(page.get_by_role("region", name="Verdict")).to_contain_text(re.compile("ready to run.*mix"))
    dialog.get_by_role("textbox", name="Input").fill("item 37")
    submit("Run live")
    expect(status(page)).to_have_text("Waiting")
    accessible(page)
    first_run = page.url
    go("Inbox")
    expect(page.get_by_role("article", name="Approval needed")).to_contain_text("mix")
    accessible(page)
    assert not tins.exists()
    press(page, "Approve")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    page.go_back()
    expect(status(page)).to_have_text("Completed")
    answer = page.get_by_role("region", name="The run")
    expect(answer.get_by_text("red", exact=True)).to_be_visible()
    assert tins.read_text() == "tin\n"
    accessible(page)

    # Fork with a better prompt, and keep its answer.
    page.get_by_role("treeitem", name="gpt-4o-mini").click()
    press(page, "Fork from here")
    field(dialog, "System prompt").fill("Name the colour: red or green.")
    submit("Fork")
    expect(page.get_by_text("Forked from")).to_be_visible()
    expect(status(page)).to_have_text("Completed")
    expect(answer.get_by_text("green", exact=True)).to_be_visible()
    accessible(page)
    press(page, "Add to dataset")
    field(dialog, "Name").fill("Items")
    expect(field(dialog, "Expected answer")).to_have_value("green")
    submit("Add")

    go("Datasets")
    press(page, "Items", "link")
    expect(rows(page, "Cases")).to_have_text([re.compile("item 37.*green")])
    press(page, "Import")
    splits = ["train", "validation", "held_out"]
    cases = [{"input": f"item {n}", "expected": COLOURS[n % 4], "split": splits[n // 12]} for n in range(36)]
    lines = "\n".join(map(json.dumps, cases)).encode()
    dialog.get_by_label("File of cases").set_input_files(
        {"name": "items.jsonl", "mimeType": "text/plain", "buffer": lines}
    )
    expect(dialog).to_contain_text("36 cases found")
    submit("Import")
    expect(rows(page, "Cases").nth(1)).to_contain_text("item 0")
    accessible(page)

    # Evaluate, with a fixed result in the tool's place.
    press(page, "Evaluate", "link")
    press(page, "New evaluator")
    dialog.get_by_role("radio", name="Exact match").check()
    submit("Create")
    expect(page.get_by_role("checkbox", name="Exact match")).to_be_checked()
    field(page, "When mix is called").select_option("fixed")
    field(page, "Result of mix").fill("mixed")
    accessible(page)
    press(page, "Start evaluation")
    expect(status(page)).to_have_text("Completed", timeout=WORK_MS)
    expect(stat(page, "Score")).to_have_text(re.compile(r"^24(\.3)?%"))  # The nine red items of 37.
    accessible(page)

    # Optimize, and promote.
    press(page, "More actions")
    press(page, "Optimize on these cases", "menuitem")
    for _ in range(4):
        accessible(page)
        press(page, "Next")
    expect(stat(page, "Held-out cases")).to_be_visible()
    accessible(page)
    press(page, "Start optimization")
    expect(page).to_have_url(re.compile("/optimizations/(?!new)"))
    expect(status(page)).to_have_text("Completed", timeout=WORK_MS)
    expect(stat(page, "Score")).to_have_text("100%")
    accessible(page)
    press(page, "Promote")
    submit("Promote")
    expect(page.get_by_text("Promoted to version 3")).to_be_visible()

    # It is all still there.
    page.reload()
    expect(page.get_by_text("Promoted to version 3")).to_be_visible()
    accessible(page)
    for name, shown in {
        "Optimizations": ["Promoted to v3"],
        "Evaluations": ["Completed"],
        "Datasets": [re.compile("Items.*37")],
        "Runs": ["Fork", "item 37"],
    }.items():
        go(name)
        expect(rows(page, name)).to_contain_text(shown)
        accessible(page)
    go("Workflows")
    press(page, "colours", "link")
    expect(status(page)).to_have_text("v3")
    expect(builder.wire("mix to answer")).to_be_attached()
    builder.node("answer").click()
    expect(builder.field("Prompt")).to_have_value(re.compile(f"^{PROMPT}.*black", re.DOTALL))
    accessible(page)
    page.goto(first_run)
    expect(answer.get_by_text("red", exact=True)).to_be_visible()
    assert tins.read_text() == "tin\n"
