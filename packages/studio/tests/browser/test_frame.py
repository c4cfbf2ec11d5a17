from playwright.sync_api import expect


def test_an_unknown_address_says_so(page, accessible):
    for path in ("/nowhere", "/p/nothing/overview"):
        page.goto(path)
        expect(page.get_by_role("main").get_by_role("heading", level=1)).to_have_text("Page not found")
    expect(page).to_have_title("Page not found · Stretto")
    accessible(page)
