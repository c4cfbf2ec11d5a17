import re

import pytest
from playwright.sync_api import expect

from ..test_accounts import provider  # noqa: F401 (a fixture)

PASSWORD = "a long enough password"


def sign_in(page, email, password=PASSWORD):
    page.get_by_label("Email").fill(email)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()


def test_signing_in_with_a_key_leads_back_to_the_page(api, visit, accessible):
    page = visit(api, signed_in=False)
    page.goto("/projects?q=de")
    page.expected_errors.append("status of 401")
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_be_visible()
    accessible(page)

    page.get_by_label("API key").fill(api.key)
    page.keyboard.press("Enter")
    expect(page).to_have_url("/projects?q=de")

    page.get_by_role("button", name="Account").click()
    page.get_by_role("menuitem", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in to Stretto")).to_be_visible()
    page.goto("/projects")
    expect(page).to_have_url(re.compile("/sign-in"))


@pytest.mark.parametrize("target", ["//127.0.0.1:9/", "/%5C127.0.0.1:9/", "http://127.0.0.1:9/"])
def test_a_sign_in_link_cannot_lead_elsewhere(page, api, target):
    page.goto(f"/sign-in?next={target}")
    expect(page).to_have_url(re.compile(f"^{api.url}/p/.*/overview"))


def test_an_admin_adds_a_viewer_who_can_only_read(page, api, visit, accessible):
    page.goto("/users")
    page.get_by_role("button", name="New user").first.click()
    page.get_by_label("Email").fill("reader@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    accessible(page)
    page.get_by_role("button", name="Create").click()
    expect(page.get_by_role("cell", name="reader@example.com")).to_be_visible()

    page.goto("/p/default/members")
    page.get_by_role("button", name="Add member").first.click()
    page.get_by_label("Email").fill("reader@example.com")
    page.keyboard.press("Enter")
    page.get_by_label("Role of reader").select_option("viewer")
    expect(page.get_by_text("Role changed")).to_be_visible()
    accessible(page)

    reader = visit(api, signed_in=False)
    reader.goto("/p/default/agents")
    sign_in(reader, "reader@example.com")
    expect(reader.get_by_role("heading", name="No agents yet")).to_be_visible()
    expect(reader.get_by_role("button", name="New agent")).to_have_count(0)

    # A session that ends while the page is open leads to the sign-in page.
    reader.expected_errors.append("status of 401")
    api(f"DELETE /users/{api('GET /users')['items'][0]['id']}")
    expect(reader.get_by_role("heading", name="Sign in to Stretto")).to_be_visible()


def test_a_key_is_shown_once_works_and_is_revoked(page, api, accessible):
    page.goto("/p/default/providers?tab=keys")
    page.get_by_role("button", name="New key").click()
    page.get_by_label("Name").fill("ci")
    page.get_by_label("Dollars a day").fill("2.5")
    page.get_by_role("button", name="Create key").click()
    secret = page.get_by_role("dialog").locator("pre").inner_text()
    accessible(page)
    page.get_by_role("button", name="Done").click()
    expect(page.get_by_role("row").filter(has_text="Editor of Default")).to_contain_text("$0.00 of $2.50")
    assert secret not in page.content()
    program = api.using(secret)
    assert [project["id"] for project in program("GET /projects")["items"]] == ["default"]

    page.get_by_role("button", name="Revoke ci").click()
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("Key revoked")).to_be_visible()
    program("GET /projects", status=401)


def test_a_new_password_replaces_the_old(api, visit):
    api("POST /users", {"email": "ada@example.com", "password": PASSWORD})
    page = visit(api, signed_in=False)
    page.expected_errors += ["status of 401", "status of 403"]
    page.goto("/projects")
    sign_in(page, "ada@example.com")
    page.get_by_role("button", name="Account").click()
    page.get_by_role("menuitem", name="Change password").click()
    page.get_by_label("Current password").fill("not the right one")
    page.get_by_label("New password").fill("another long password")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
    page.get_by_label("Current password").fill(PASSWORD)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("heading", name="Sign in to Stretto")).to_be_visible()
    sign_in(page, "ada@example.com")
    expect(page.get_by_role("alert")).to_be_visible()
    sign_in(page, "ada@example.com", "another long password")
    expect(page).to_have_url("/projects")


def test_single_sign_on_leads_back_to_the_page(provider, serve, visit):  # noqa: F811
    provider.put("/users/ada", json={"email": "ada@team.test", "email_verified": True}).raise_for_status()
    page = visit(serve(), signed_in=False)

    # The provider's own form is answered from here, since it loads its styles from another host.
    def consent(route):
        address = route.fetch(max_redirects=0).headers["location"]
        callback = provider.post(address, data={"sub": "ada"}).headers["location"]
        route.fulfill(status=302, headers={"location": callback})

    page.route("**/api/oidc/start", consent)
    page.goto("/docs/patterns")
    page.get_by_role("link", name="Continue with single sign-on").click()
    expect(page.get_by_role("button", name="Account: ada@team.test")).to_be_visible()
    expect(page).to_have_url("/docs/patterns")
