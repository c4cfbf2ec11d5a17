import pytest
from playwright.sync_api import expect


def test_an_unknown_address_says_so(page, accessible):
    for path in ("/nowhere", "/p/nothing/overview"):
        page.goto(path)
        expect(page.get_by_role("main").get_by_role("heading", level=1)).to_have_text("Page not found")
    expect(page).to_have_title("Page not found · Stretto")
    accessible(page)


def test_the_keyboard_reaches_pages_and_agents(page, accessible):
    page.goto("/")
    expect(page).to_have_title("Overview · desk · Stretto")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("main")).to_be_focused()

    page.keyboard.press("Control+k")
    expect(page.get_by_role("option", name="second")).to_be_attached()
    accessible(page)
    page.keyboard.type("secon")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("second")

    page.get_by_role("button", name="Project: desk").press("Enter")
    expect(page.get_by_role("menuitemradio", name="desk")).to_be_focused()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page).to_have_url("/p/default/agents")


def test_the_theme_is_remembered(page):
    page.goto("/projects")
    page.get_by_role("button", name="Theme").click()
    page.get_by_role("menuitemradio", name="Dark theme").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_the_inbox_counts_the_questions_that_wait(page, api):
    run = api("POST /runs", {"workflow": "reviewed", "input": "hi"})
    api.until(f"/runs/{run['id']}", "waiting")
    page.goto("/")
    expect(page.get_by_role("navigation", name="Main").get_by_role("link", name="Inbox 1")).to_be_visible()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 390)])
def test_pages_are_accessible_and_fit_the_screen(api, visit, accessible, scheme, width):
    page = visit(api, color_scheme=scheme, viewport={"width": width, "height": 850})
    names = ["overview", "agents", "diff", "governance", "providers", "members"]
    projects = [project["id"] for project in api("GET /projects")["items"]]
    for path in ["/projects", "/users", "/docs", *(f"/p/{id}/{name}" for id in projects for name in names)]:
        page.goto(path)
        expect(page.get_by_role("main").get_by_role("heading", level=1)).to_be_visible()
        page.wait_for_load_state("networkidle")
        accessible(page)
        assert page.locator(".page-body").evaluate("body => body.scrollWidth <= body.clientWidth"), path
