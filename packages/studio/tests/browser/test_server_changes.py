"""Pages on a server that has no model, whose file is edited, that restarts, or that ends the session."""

import re
from urllib.parse import urlsplit

from playwright.sync_api import expect

from .test_accounts_pages import PASSWORD, sign_in
from .test_builder import POST, Builder
from .test_measuring_pages import field, press, status


def test_without_a_model_the_example_leads_to_stand_ins(serve, visit, accessible):
    page = visit(serve(model=False))
    page.goto("/")
    press(page, "Add the example project")
    press(page, "Simulate a run", "link")
    press(page, "Live")
    field(page, "Message").fill("Where is my parcel?")
    expect(page.get_by_text("cannot run live yet")).to_contain_text("no model")
    expect(page.get_by_role("button", name="Send")).to_be_disabled()
    accessible(page)
    press(page, "Chat with a mock")
    field(page, "Message").fill("Where is my parcel?")
    press(page, "Send")
    expect(page.get_by_role("article")).to_contain_text("[simulated]")

    press(page, "Governance", "link")
    expect(page.get_by_role("row", name="agents.labeller")).to_have_count(1)

    page.goto(page.url.replace("governance", "evaluations/new"))
    field(page, "Workflow").select_option(label="classify")
    expect(page.get_by_text("cannot run live yet")).to_be_visible()
    page.expected_errors.append("status of 422")
    press(page, "Start evaluation")
    expect(page.get_by_role("alert")).to_have_text(re.compile(r"^agents\.labeller: The server has no model"))
    expect(page.get_by_role("alert")).to_be_in_viewport()
    press(page, "Try it with stand-ins")
    press(page, "Start evaluation")
    expect(status(page)).to_have_text("Completed")


def test_open_pages_follow_a_served_file(page, api, project):
    file = project / "desk.yaml"
    served = next(each for each in api("GET /workflows")["items"] if each["name"] == "desk")
    page.goto(f"/p/{served['project_id']}/workflows/{served['id']}")
    first = Builder(page, api).node("/stages/0")
    expect(first).to_contain_text("Begin.")
    good = file.read_text().replace("Begin.", "Start here.")
    file.write_text(good)
    expect(first).to_contain_text("Start here.")
    expect(status(page)).to_have_text("v2")

    press(page, "Overview", "link")
    expect(page.get_by_text("Valid", exact=True)).to_be_visible()
    file.write_text(good.replace("[first, second]", "[first, third]"))
    expect(page.get_by_role("alert")).to_contain_text("has errors")
    file.write_text(good)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_an_edit_outlasts_a_restart_and_the_end_of_a_session(serve, visit):
    api = serve()
    account = {"email": "ada@example.com", "password": PASSWORD}
    api("POST /users", account | {"admin": True})
    page = visit(api, signed_in=False)
    page.expected_errors += ["ERR_", "status of 401"]
    assert page.request.post("/api/session", data=account).ok
    builder = Builder(page, api).open(POST, "post")
    builder.node("writer").click()

    api.process.kill()
    api.process.wait()
    builder.field("Prompt").fill("Typed in the dark.")
    expect(page.get_by_text("may be out of date")).to_be_visible()
    builder.api = serve("--port", str(urlsplit(api.url).port))
    assert "Typed in the dark." in builder.saved()["yaml"]
    expect(page.get_by_text("may be out of date")).to_have_count(0)

    # Text that does not parse is never sent, so only the page has it.
    builder.tab("YAML")
    builder.text.press("Control+End")
    page.keyboard.insert_text("unfinished: [")
    page.context.clear_cookies()
    sign_in(page, account["email"])
    builder.tab("YAML")
    expect(builder.text).to_contain_text("unfinished: [")
