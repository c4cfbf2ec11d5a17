"""Datasets, evaluators, evaluations, experiments and optimizations, as a person uses them."""

import json
import re

import pytest
from playwright.sync_api import expect

from ..measuring.conftest import BLUEPRINT, COLOURS, Shop, server  # noqa: F401 (a fixture)

SHORT_PROMPT = "Name the colour, such as red."


@pytest.fixture
def api(serve):
    return serve()


@pytest.fixture
def shop(api):
    return Shop(api)


def press(scope, name, role="button"):
    scope.get_by_role(role, name=name, exact=True).first.click()


def field(scope, label):
    return scope.get_by_label(label, exact=True)


def rows(page, table):
    return page.get_by_role("table", name=table, exact=True).locator("tbody tr:not([aria-hidden])")


def stat(page, label):
    return page.locator(".stat", has=page.get_by_text(label, exact=True)).locator("dd").first


def status(page):
    return page.locator(".page-head .badge").first


def downloaded(page, scope, name, role="button"):
    with page.expect_download() as saving:
        press(scope, name, role)
    return saving.value.path().read_text()


def test_a_new_project_gets_a_dataset_and_an_evaluator(api, page, accessible):
    project = api("POST /blueprints/import", {"yaml": BLUEPRINT})["project"]["id"]
    dialog = page.get_by_role("dialog")
    page.goto(f"/p/{project}/datasets")
    for name in ("Optimizations", "Experiments", "Evaluations", "Evaluators", "Datasets"):
        press(page, name, "link")
        expect(page.get_by_role("heading", name=f"No {name.lower()} yet")).to_be_visible()
        accessible(page)

    press(page, "New dataset")
    table = "Question;Answer;Topic\n" + "".join(f"item {n};{COLOURS[n % 4]};paint\n" for n in range(1000))
    upload = {"name": "items.csv", "mimeType": "text/csv", "buffer": table.encode()}
    dialog.get_by_label("File of cases").set_input_files(upload)
    expect(dialog.get_by_role("button", name="Create")).to_be_disabled()
    field(dialog, "Input column").select_option("question")
    field(dialog, "Expected column").select_option("answer")
    expect(rows(page, "Preview").nth(1)).to_contain_text("green")
    expect(dialog).to_contain_text("1,000 cases found")
    accessible(page)
    press(dialog, "Create")
    expect(page.get_by_role("heading", level=1)).to_have_text("items")
    expect(rows(page, "Cases").first).to_contain_text("item 0")
    assert rows(page, "Cases").count() < 60
    press(page, "Publish")
    expect(status(page)).to_have_text("v1")
    accessible(page)

    press(page, "item 0")
    field(dialog, "Expected answer").fill('["red"')
    dialog.get_by_label("Read it as JSON").check()
    press(dialog, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("not valid JSON")
    accessible(page)
    field(dialog, "Expected answer").fill('["red"]')
    press(dialog, "Save")
    expect(status(page)).to_have_text("Edited since v1")
    rows(page, "Cases").nth(1).get_by_role("button", name="Delete case").click()
    press(dialog, "Delete")
    expect(rows(page, "Cases").nth(1)).to_contain_text("item 2")
    press(page, "Add case")
    field(dialog, "Input").fill("<b>the sky</b>")
    press(dialog, "Add")
    expect(dialog).to_have_count(0)
    field(page, "Search the cases").fill("sky")
    expect(rows(page, "Cases")).to_have_text([re.compile("<b>the sky</b>")])
    press(page, "Export")
    cases = [json.loads(line) for line in downloaded(page, page, "JSON Lines", "menuitem").splitlines()]
    assert (len(cases), cases[0]["expected"], cases[0]["topic"]) == (1000, ["red"], "paint")

    page.get_by_role("tab", name="Versions").click()
    expect(rows(page, "Versions")).to_have_count(1)
    accessible(page)
    press(page, "Version 1", "link")
    expect(rows(page, "Cases").nth(1)).to_contain_text("item 1")
    expect(page.get_by_role("button", name="Delete case")).to_have_count(0)

    press(page, "Evaluators", "link")
    press(page, "New evaluator")
    dialog.get_by_role("radio", name="Model as judge").check()
    expect(field(dialog, "Name")).to_have_value("Model as judge")
    field(dialog, "Model").fill("gpt-4o")
    field(dialog, "Threshold").fill("7")
    expect(field(dialog, "Threshold")).to_have_attribute("aria-invalid", "true")
    expect(dialog.get_by_role("button", name="Create")).to_be_disabled()
    accessible(page)
    dialog.get_by_role("radio", name="Exact match").check()
    press(dialog, "Create")
    press(page, "Exact match")
    field(dialog, "Ignore case").check()
    press(dialog, "Save")
    expect(rows(page, "Evaluators")).to_contain_text("Ignore case: yes")
    accessible(page)
    press(page, "Exact match")
    dialog.get_by_role("tab", name="Revisions").click()
    expect(rows(page, "Revisions")).to_have_count(2)
    accessible(page)


def test_an_evaluation_is_watched_cancelled_resumed_and_compared(shop, server, page, accessible):  # noqa: F811
    dialog = page.get_by_role("dialog")
    server.stall_from = 20
    page.goto(f"/p/{shop.project}/datasets/{shop.dataset}")
    press(page, "Evaluate", "link")
    field(page, "Workflow").select_option(label="flow")
    field(page, "Name").fill("Short prompt")
    accessible(page)
    press(page, "Start evaluation")
    expect(page.get_by_role("progressbar")).to_have_attribute("aria-valuetext", "20 of 36 runs")
    expect(rows(page, "Results").first).to_be_visible()
    accessible(page)
    press(page, "Cancel")
    expect(status(page)).to_have_text("Cancelled")
    server.release()
    press(page, "Resume")
    press(dialog, "Resume")
    expect(status(page)).to_have_text("Completed")
    expect(stat(page, "Score")).to_have_text("25%")
    accessible(page)

    press(page, "Export")
    field(dialog, "Format").select_option("json")
    assert "item 1" not in downloaded(page, dialog, "Download")
    press(page, "Failed 27")
    page.reload()
    expect(rows(page, "Results").first).to_contain_text("Failed")
    rows(page, "Results").first.get_by_role("button").press("Enter")
    expect(dialog.get_by_role("table")).to_contain_text("exact_match")
    accessible(page)
    press(dialog, "Open run", "link")
    expect(page).to_have_url(re.compile("/runs/"))
    expect(status(page)).to_have_text("Completed")

    # The new prompt wins the three other colours, and a second evaluation cannot reach one case.
    shop.edit(SHORT_PROMPT, "Say green, blue or black.")
    server.broken = {35}
    shop.evaluate(name="More colours")
    press(page, "Evaluations", "link")
    field(page, "Compare More colours").check()
    field(page, "Compare Short prompt").check()
    accessible(page)
    press(page, "Compare")
    expect(page.get_by_text("The candidate is better.")).to_be_visible()
    expect(stat(page, "Improved")).to_have_text("26")
    accessible(page)
    press(page, "Swap the two")
    expect(page.get_by_text("The candidate is worse.")).to_be_visible()
    grid = rows(page, "Cases side by side")
    expect(grid.first).to_contain_text("Regressed")
    press(page, "Different 26")
    page.reload()
    expect(grid).to_have_count(26)
    grid.first.get_by_role("button").click()
    expect(dialog.get_by_role("link", name="Open run")).to_have_count(2)
    accessible(page)


def test_what_was_not_measured_is_not_shown_as_zero(shop, server, page, accessible):  # noqa: F811
    server.broken = range(36)
    page.goto(f"/p/{shop.project}/evaluations/{shop.evaluate()['id']}")
    expect(stat(page, "Score")).to_have_text("–")
    expect(stat(page, "Cost per case")).to_have_text("–")
    expect(page.locator(".notice")).to_contain_text(re.compile("36 runs that ended in an error.*broken"))
    accessible(page)
    server.broken = ()
    press(page, "Retry errors")
    press(page.get_by_role("dialog"), "Resume")
    expect(stat(page, "Score")).to_have_text("25%")


def test_a_tool_runs_only_as_allowed(serve, visit, project, accessible):
    api = serve("desk.yaml")
    page = visit(api)
    desk = next(each["id"] for each in api("GET /projects")["items"] if each["file"])
    page.goto(f"/p/{desk}/datasets")
    press(page, "Add a bundle")
    page.get_by_role("radio").first.check()
    accessible(page)
    press(page, "Add to project")
    press(page, "Evaluate", "link")
    field(page, "Workflow").select_option(label="desk")
    field(page, "Most runs").fill("2")
    press(page, "Start evaluation")
    expect(status(page)).to_have_text("Stopped")
    expect(page.get_by_text("2 runs that were skipped")).to_be_visible()
    accessible(page)

    press(page, "More actions")
    press(page, "Evaluate again", "menuitem")
    field(page, "When pay is called").select_option("fixed")
    field(page, "Result of pay").fill("done")
    accessible(page)
    press(page, "Start evaluation")
    expect(status(page)).to_have_text("Stopped")
    expect(page.get_by_role("button", name="Failed 2")).to_be_visible()
    assert not (project / "paid.txt").exists()


def test_an_unconfirmed_leader_is_promoted_only_knowingly(api, page, accessible):
    shop = Shop(api, each=5)
    path = shop.draft(strategies=["examples"])
    api(f"POST {path}/start")
    assert shop.ended(path)["outcome"] == "unconfirmed"
    page.goto(f"/p/{shop.project}{path}")
    expect(page.get_by_text("Not confirmed", exact=True)).to_be_visible()
    accessible(page)
    press(page, "Promote anyway")
    dialog = page.get_by_role("dialog")
    press(dialog, "Promote")
    expect(dialog.get_by_role("checkbox")).to_be_focused()
    page.keyboard.press("Space")
    press(dialog, "Promote")
    expect(page.get_by_text("though the held-out cases did not confirm it")).to_be_visible()


def test_the_winner_of_an_experiment_is_promoted(shop, page, accessible):
    page.goto(f"/p/{shop.project}/experiments/new?workflow={shop.flow}")
    press(page, "Next")
    press(page, "Next")
    expect(page.get_by_role("alert")).to_contain_text("same as the baseline")
    accessible(page)
    page.get_by_role("radio", name="A search space").check()
    field(page, "Path in the blueprint").fill("agents.namer.prompt")
    field(page, "Values to try").fill("Colours: red, green, blue, black\nSay red or green.")
    for heading in ("On which cases?", "What counts as winning?", "What may it use?", "The plan"):
        accessible(page)
        press(page, "Next")
        expect(page.get_by_role("heading", name=heading)).to_be_focused()
    expect(stat(page, "Runs, at most")).to_have_text("108")
    accessible(page)
    press(page, "Start experiment")
    expect(status(page)).to_have_text("Completed", timeout=120_000)
    expect(rows(page, "Ranking").first).to_contain_text(re.compile("Winner.*Colours: red"))
    accessible(page)

    press(page, "Cases", "tab")
    expect(rows(page, "Results").first).to_contain_text("Passed")
    press(page, "Artifacts", "tab")
    assert "Colours: red, green" in downloaded(page, page, "Download winner.yaml")
    accessible(page)
    press(page, "Ranking", "tab")
    press(page, "Promote")
    press(page.get_by_role("dialog"), "Promote")
    expect(page.get_by_text("Promoted to version 2")).to_be_visible()
    assert "Colours: red, green" in shop.api(f"GET /workflows/{shop.flow}/versions/2")["yaml"]
    rows(page, "Ranking").first.get_by_role("link", name="Compare").click()
    expect(page.get_by_text("The candidate is better.")).to_be_visible()
    press(page, "Experiments", "link")
    expect(rows(page, "Experiments")).to_contain_text("Promoted to v2")
    accessible(page)


def test_an_optimization_is_planned_reviewed_and_promoted(shop, page, accessible):
    dialog = page.get_by_role("dialog")
    page.goto(f"/p/{shop.project}/optimizations/new?workflow={shop.flow}")
    press(page, "Next")
    press(page, "Next")
    page.get_by_role("checkbox", name="Tune settings").uncheck()
    page.get_by_label("Wait for a review").check()
    accessible(page)
    press(page, "Next")
    press(page, "Next")
    expect(stat(page, "Held-out cases")).to_have_text("12")
    accessible(page)
    press(page, "Save as draft")
    expect(status(page)).to_have_text("Draft")
    press(page, "Edit", "link")
    for _ in range(4):
        press(page, "Next")
    field(page, "Name").fill("Teach it colours")
    press(page, "Save as draft")
    expect(page.get_by_role("heading", level=1)).to_have_text("Teach it colours")

    shop.edit(SHORT_PROMPT, "Say red, green or blue.", publish=False)
    press(page, "Attach a version")
    field(dialog, "Name").fill("Three colours")
    press(dialog, "Attach")
    expect(dialog).to_have_count(0)
    shop.edit("Say red, green or blue.", SHORT_PROMPT, publish=False)
    accessible(page)
    press(page, "Start")
    for candidate, added, decision in (("c1", "Say", "Reject"), ("c2", "black", "Approve")):
        expect(page.get_by_text(f"Candidate {candidate} waits for a review")).to_be_visible(timeout=120_000)
        accessible(page)
        press(page, "Review")
        expect(dialog.locator("ins", has_text=added).first).to_be_visible()
        field(dialog, "Note").fill("Read it")
        accessible(page)
        press(dialog, decision)
    expect(status(page)).to_have_text("Completed", timeout=120_000)
    expect(stat(page, "Score")).to_have_text("100%")
    accessible(page)

    page.get_by_role("tab", name="Candidates").click()
    expect(rows(page, "Candidates").nth(1)).to_contain_text("Rejected")
    expect(rows(page, "Candidates").nth(2)).to_contain_text("Leader")
    accessible(page)
    press(page, "Timeline", "tab")
    expect(page.get_by_role("list", name="Timeline")).to_contain_text("c2 accepted")
    accessible(page)
    press(page, "Details", "tab")
    accessible(page)
    page.get_by_role("tab", name="Findings").click()
    accessible(page)
    page.get_by_role("link", name="Open the run of case").first.click()
    expect(page.get_by_role("region", name="Selected step")).to_contain_text("Model call")
    page.go_back()
    press(page, "Export")
    field(dialog, "Format").select_option("md")
    assert "c2" in downloaded(page, dialog, "Download")

    press(page, "Overview", "tab")
    press(page, "Promote")
    field(dialog, "Note").fill("Knows all four")
    press(dialog, "Promote")
    expect(page.get_by_text("Promoted to version 2")).to_be_visible()
    assert shop.api(f"GET /workflows/{shop.flow}")["version"] == 2
    accessible(page)


def test_a_viewer_is_offered_no_change(shop, visit):
    evaluation = shop.evaluate()["id"]
    experiment = shop.experiment(candidates=[{"workflow": "better"}])["id"]
    draft = shop.draft()
    account = {"email": "viewer@example.com", "password": "only looking at this"}
    shop.api("POST /users", {"name": "Viewer", **account})
    shop.api(f"POST /projects/{shop.project}/members", {"email": account["email"], "role": "viewer"})
    page = visit(shop.api, signed_in=False)
    assert page.request.post("/api/session", data=account).ok

    changes = re.compile("^(New|Add|Import|Delete|Publish|Evaluate$|Promote|Start|Attach|Edit|More actions)")
    main = page.get_by_role("main")
    for path, shown in {
        "/datasets": "items",
        f"/datasets/{shop.dataset}": "item 1",
        "/evaluators": "exact_match",
        f"/evaluations/{evaluation}": "Pass rate",
        "/evaluations/new": "Viewers cannot start an evaluation",
        f"/experiments/{experiment}": "Ready to promote",
        draft: "The plan",
    }.items():
        page.goto(f"/p/{shop.project}{path}")
        expect(main.get_by_text(shown, exact=True).first).to_be_visible()
        expect(main.get_by_role("button", name=changes)).to_have_count(0)
        expect(main.get_by_role("link", name=changes)).to_have_count(0)
