import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

NOTES = """\
metadata: {name: notes}
agents:
  # Keeps it short.
  writer: {prompt: Write a short note.}
workflows:
  note: {pattern: single, agents: {agent: writer}}
"""


@pytest.fixture
def notes(api):
    """The address of an editable project."""
    return f"/p/{api('POST /blueprints/import', {'yaml': NOTES})['project']['id']}"


def choose(page, menu, item):
    page.get_by_role("button", name=menu, exact=True).click()
    page.get_by_role("menuitem", name=item).click()


def submit(page, label):
    page.get_by_role("dialog").get_by_role("button", name=label, exact=True).click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_an_empty_project_offers_the_example(page):
    page.goto("/p/default/overview")
    page.get_by_role("button", name="Add the example project").click()
    expect(page.get_by_role("heading", name="No runs yet")).to_be_visible()
    expect(page.get_by_text("Valid", exact=True)).to_be_visible()
    assert "/default/" not in page.url


def test_a_project_is_imported_exported_duplicated_and_deleted(page, api, accessible):
    page.goto("/projects")
    page.get_by_role("button", name="Import YAML").click()
    page.expected_errors.append("status of 422")
    page.get_by_role("textbox", name="Blueprint").fill(NOTES.replace("agent: writer", "agent: writter"))
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text(re.compile("line 6.*writter"))
    accessible(page)

    Path("notes.yaml").write_text(NOTES)
    page.locator("input[type=file]").set_input_files("notes.yaml")
    expect(page.get_by_role("textbox", name="Blueprint")).to_have_value(NOTES)
    submit(page, "Import")
    expect(page).to_have_title("Overview · notes · Stretto")

    with page.expect_download() as download:
        choose(page, "Actions for notes", "Export YAML")
    assert "# Keeps it short." in download.value.path().read_text()

    choose(page, "Actions for notes", "Duplicate")
    expect(page).not_to_have_title("Overview · notes · Stretto")
    copy = api("GET /projects")["items"][0]["name"]
    choose(page, f"Actions for {copy}", "Delete")
    expect(page.get_by_role("dialog").get_by_role("button", name="Delete")).to_be_disabled()
    page.get_by_label("Type its name").fill(copy)
    submit(page, "Delete")
    expect(page.get_by_role("table").get_by_role("link")).to_have_text(["notes", "desk", "Default"])


def test_an_agent_is_edited_published_and_restored(page, notes, accessible):
    page.goto(f"{notes}/agents")
    page.get_by_role("cell", name="Write a short note.").click()
    page.get_by_label("Prompt").fill("Write a long note.")
    page.get_by_label("Max turns").fill("3")
    accessible(page)
    page.get_by_role("link", name="Members").click()
    expect(page.get_by_role("dialog", name="Leave without saving?")).to_be_visible()
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Publish").click()
    page.get_by_label("What changed").fill("Longer")
    submit(page, "Publish")
    page.get_by_role("tab", name="Versions").click()
    expect(page.get_by_role("row", name="Version 2 Current")).to_contain_text("Longer")
    page.get_by_role("button", name="Version 1").click()
    expect(page.locator("del")).to_have_text("short")
    expect(page.locator("ins")).to_have_text(["max_turns: 3", "long"])
    accessible(page)

    page.get_by_role("button", name="Restore").click()
    submit(page, "Restore")
    expect(page.get_by_label("Prompt")).to_have_value("Write a short note.")
    expect(page.get_by_label("Max turns")).to_have_value("")


def test_saving_does_not_overwrite_someone_elses_change(page, api, notes):
    (agent,) = api("GET /agents", project=notes.removeprefix("/p/"))["items"]
    page.goto(f"{notes}/agents/{agent['id']}")
    page.get_by_label("Prompt").fill("Mine.")
    revision = api(f"GET /agents/{agent['id']}/draft")["revision"]
    api(f"PUT /agents/{agent['id']}/draft", {"definition": {"prompt": "Theirs."}, "revision": revision})

    page.expected_errors.append("status of 409")
    page.get_by_role("button", name="Save draft").click()
    expect(page.get_by_role("alert")).to_contain_text("Someone changed this draft")
    expect(page.get_by_label("Prompt")).to_have_value("Mine.")
    page.get_by_role("button", name="Discard").click()
    expect(page.get_by_label("Prompt")).to_have_value("Theirs.")


def test_diff_shows_the_latest_change_and_pasted_blueprints(page, api, notes, accessible):
    changed = {"yaml": NOTES.replace("short note", "<b>bold</b> note"), "replace": True}
    api("POST /blueprints/import", changed, project=notes.removeprefix("/p/"))
    page.goto(f"{notes}/diff")
    expect(page.get_by_role("table", name="Changes")).to_contain_text("agents.writer.prompt")
    expect(page.locator("ins")).to_have_text("<b>bold</b>")
    accessible(page)
    page.get_by_label("To", exact=True).select_option("1")
    page.reload()
    expect(page.get_by_role("heading", name="No differences")).to_be_visible()

    page.get_by_role("tab", name="Two blueprints").click()
    page.get_by_label("Before").fill(NOTES)
    page.get_by_label("After").fill(NOTES.replace("  note:", "  memo:"))
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("table", name="Changes").get_by_role("row").nth(1)).to_contain_text("Breaking")


def test_overview_governance_and_providers_show_what_the_server_has(page, api, server):
    run = api("POST /runs", {"workflow": "desk", "input": "Where is my parcel?"})
    api.until(f"/runs/{run['id']}", "completed")
    page.goto("/")
    expect(page.get_by_role("row", name="Where is my parcel?")).to_contain_text("Completed")
    expect(page.get_by_text("200 in, 20 out")).to_be_visible()

    page.get_by_role("link", name="Governance").click()
    expect(page.get_by_role("row", name="pay")).to_contain_text("Always")
    expect(page.get_by_text("No approval for stall.")).to_be_visible()

    page.get_by_role("link", name="Providers").click()
    row = page.get_by_role("row", name="Check main")
    expect(row).to_be_visible()
    assert len(server.requests) == 2
    row.get_by_role("button").click()
    expect(row).to_contain_text("Healthy")
    server.script.extend([(401, "Wrong key")] * 3)
    row.get_by_role("button").click()
    expect(row).to_contain_text("Unhealthy")


def test_the_docs_have_search_links_and_anchors(page, accessible):
    page.goto("/docs/patterns#voting")
    expect(page.get_by_role("heading", name="Voting", exact=True)).to_be_in_viewport()
    page.get_by_role("article").get_by_role("link", name="Debate").first.click()
    expect(page.get_by_role("heading", name="Debate", exact=True)).to_be_in_viewport()
    accessible(page)

    page.get_by_label("Search the docs").fill("guardrails")
    page.get_by_role("list", name="Results").get_by_role("link").first.click()
    expect(page).to_have_url("/docs/guardrails")
    expect(page.get_by_role("heading", level=1)).to_have_text("Guardrails")
