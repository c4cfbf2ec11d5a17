from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from oidc_provider_mock import run_server_in_thread

from stretto_studio.services.accounts import sessions
from stretto_studio.services.accounts.passwords import Throttle
from stretto_studio.services.errors import ThrottledError

PASSWORD = "correct horse battery"


def signed_up(api, email, **more):
    api("POST /users", {"email": email, "password": PASSWORD, **more}, 201)
    browser = api.using()
    browser("POST /session", {"email": email, "password": PASSWORD})
    return browser


def user_id(browser):
    return browser("GET /session")["user"]["id"]


def test_a_key_signs_a_browser_in_until_it_is_revoked(database, serve):
    api = serve()
    key = api("POST /keys", {"name": "laptop", "admin": True})
    browser = api.using()
    assert browser("GET /session") == {"user": None, "methods": ["token"]}
    response = browser.get("/p/default/runs", params={"status": "failed", "token": key["secret"]})
    assert (response.status_code, response.headers["location"]) == (303, "/p/default/runs?status=failed")
    cookie = response.headers["set-cookie"].lower()
    assert ("httponly" in cookie, "samesite=lax" in cookie, key["secret"].lower() in cookie) == (
        True,
        True,
        False,
    )
    assert browser("GET /session")["user"] == {"id": None, "name": "laptop", "admin": True}
    other = {"token": api("POST /keys", {"name": "other", "admin": True})["secret"]}
    browser.get("/", params=other, headers={"sec-fetch-site": "cross-site"})
    assert browser("GET /session")["user"]["name"] == "laptop"
    api(f"DELETE /keys/{key['id']}")
    browser("GET /projects", status=401)


def test_a_ticket_works_once_and_only_to_sign_in(serve):
    api = serve()
    ticket, first, second = api.studio.sessions.ticket(), api.using(), api.using()
    api.using(ticket)("GET /projects", status=401)
    assert (
        first.get(f"{api.base_url}//example.invalid/?token={ticket}").headers["location"]
        == "/example.invalid/"
    )
    second.get(f"/?token={ticket}")
    first("GET /projects", status=200)
    second("GET /projects", status=401)


def test_a_password_is_hashed_and_changing_it_ends_sessions(database, serve):
    api = serve()
    here = signed_up(api, " Ops@Example.test ")
    elsewhere = api.using()
    assert (
        elsewhere("POST /session", {"email": "OPS@example.test", "password": PASSWORD})["user"]["admin"]
        is False
    )
    with api.studio.database.read() as connection:
        assert connection.exec_driver_sql("SELECT password_hash FROM users").scalar().startswith("$argon2id$")

    route = f"PATCH /users/{user_id(here)}"
    here(route, {"admin": True}, 403)
    here(route, {"password": "another long password"}, 403)
    assert "hunter2" not in str(here(route, {"password": "hunter2", "current_password": PASSWORD}, 422))
    here(route, {"password": "another long password", "current_password": PASSWORD})
    elsewhere("GET /projects", status=401)

    here("POST /session", {"email": "ops@example.test", "password": "another long password"})
    elsewhere.cookies = httpx2.Cookies(here.cookies)
    here("DELETE /session")
    elsewhere("GET /projects", status=401)


def test_guesses_are_throttled_even_when_sent_together(database, serve):
    api = serve()
    signed_up(api, "ops@example.test")
    guesser = api.using()

    def guess(password, email="ops@example.test"):
        return guesser.post("/api/session", json={"email": email, "password": password})

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(guess, [f"guess {n}" for n in range(14)]))
    assert sorted(reply.status_code for reply in replies) == [401] * 10 + [429] * 4
    assert 0 < int(guess(PASSWORD).headers["retry-after"]) <= 900
    assert guess("x", "nobody@example.test").text == next(r.text for r in replies if r.status_code == 401)


def test_roles_limit_members_and_leaving_revokes_their_keys(database, serve):
    api = serve()
    owner, other = signed_up(api, "owner@example.test"), signed_up(api, "other@example.test")
    project = owner("POST /projects", {"name": "desk"})["id"]
    members = f"/projects/{project}/members"
    other(f"GET {members}", status=404)
    owner(f"POST {members}", {"email": "other@example.test", "role": "viewer"}, 201)
    assert [each["role"] for each in other(f"GET {members}")["items"]] == ["viewer", "owner"]
    other("POST /keys", {"name": "ci", "project": project}, 403)
    other(f"PATCH {members}/{user_id(other)}", {"role": "owner"}, 403)
    owner(f"DELETE {members}/{user_id(owner)}", status=409)

    owner(f"PATCH {members}/{user_id(other)}", {"role": "owner"})
    robot = api.using(other("POST /keys", {"name": "ci", "project": project, "role": "owner"})["secret"])
    assert [each["id"] for each in robot("GET /projects")["items"]] == [project]
    robot("POST /keys", {"name": "more", "project": project}, 403)
    owner(f"DELETE {members}/{user_id(other)}")
    robot("GET /projects", status=401)
    assert other("GET /projects")["items"] == []


def test_only_an_admin_gives_a_key_the_gateway(serve):
    api = serve()
    owner = signed_up(api, "owner@example.test")
    project = owner("POST /projects", {"name": "desk"})["id"]
    owner("POST /keys", {"name": "a", "project": project, "models": ["*"]}, 403)
    owner("POST /keys", {"name": "a"}, 403)
    call = {"model": "openai-chat:gpt-4o-mini", "messages": [{"role": "user", "content": "hi"}]}
    narrow = api.using(owner("POST /keys", {"name": "a", "project": project})["secret"])
    assert narrow.get("/v1/models").json()["data"] == []
    assert narrow.post("/v1/chat/completions", json=call).is_client_error

    wide = api.using(api("POST /keys", {"name": "b", "project": project, "models": ["*"]})["secret"])
    assert wide.post("/v1/chat/completions", json=call).json()["choices"][0]["message"]["content"] == "re: hi"
    spent = {key["name"]: key["today"]["input_tokens"] for key in owner("GET /keys")["items"]}
    assert spent == {"a": 0, "b": 100}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:9"}, 200),
        ({"host": "[::1]:9"}, 200),
        ({"host": "Studio.Internal"}, 200),
        ({"host": "rebound.invalid"}, 403),
        ({"host": "["}, 403),
        ({"host": "localhost:9", "origin": "http://localhost:9"}, 200),
        ({"host": "localhost:9", "origin": "http://localhost:10"}, 403),
        ({"origin": "https://studio.example.test"}, 200),
        ({"origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(serve, monkeypatch, headers, status):
    monkeypatch.setenv("STRETTO_ALLOWED_HOSTS", "studio.internal, other.internal")
    monkeypatch.setenv("STRETTO_PUBLIC_BASE_URL", "https://studio.example.test/")
    assert serve().get("/api/projects", headers=headers).status_code == status


@pytest.fixture
def provider(monkeypatch):
    """A real OpenID provider on loopback."""
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with (
        run_server_in_thread() as server,
        httpx2.Client(base_url=f"http://127.0.0.1:{server.server_port}") as http,
    ):
        monkeypatch.setenv("STRETTO_OIDC_ISSUER", str(http.base_url))
        monkeypatch.setenv("STRETTO_OIDC_CLIENT_ID", "studio")
        monkeypatch.setenv("STRETTO_OIDC_CLIENT_SECRET", "the client's secret")
        monkeypatch.setenv("STRETTO_OIDC_DOMAINS", "team.test")
        yield http


def test_openid_connect_admits_the_invited_and_the_domain(serve, provider):
    api = serve()

    def sign_in(subject, email, verified=True, finisher=None):
        provider.put(
            f"/users/{subject}", json={"email": email, "email_verified": verified}
        ).raise_for_status()
        browser = api.using()
        callback = provider.post(browser.get("/api/oidc/start").headers["location"], data={"sub": subject})
        landing = (finisher or browser).get(callback.headers["location"]).headers["location"]
        return landing, (finisher or browser)("GET /session")["user"]

    assert api("GET /session")["methods"] == ["token", "oidc"]
    landing, user = sign_in("one", "one@team.test")
    assert (landing, user["name"], user["admin"]) == ("/", "one@team.test", False)
    assert sign_in("one", "renamed@elsewhere.test")[1] == user

    refused = ("/sign-in?error=forbidden", None)
    assert sign_in("two", "guest@elsewhere.test") == refused
    invited = api("POST /users", {"email": "guest@elsewhere.test"})
    assert sign_in("two", "guest@elsewhere.test", verified=False) == refused
    assert sign_in("two", "guest@elsewhere.test")[1]["id"] == invited["id"]
    assert sign_in("three", "guest@elsewhere.test") == refused
    api("POST /users", {"email": "kim@elsewhere.test"})
    assert sign_in("four", "\N{KELVIN SIGN}im@elsewhere.test") == refused
    assert sign_in("four", "no address") == refused
    assert sign_in("one", "one@team.test", finisher=api.using()) == ("/sign-in?error=not_signed_in", None)


def test_the_users_command_makes_accounts_that_can_sign_in(stretto, serve):
    assert "at least 12" in stretto("users", "create", "ops@example.test", stdin="short\n", code=2).stderr
    stretto("users", "create", "ops@example.test", "--admin", stdin="the first password\n")
    stretto("users", "password", "OPS@example.test", stdin=f"{PASSWORD}\n")
    assert "ops@example.test (admin)" in stretto("users", "list").stdout
    browser = serve().using()
    assert browser("POST /session", {"email": "ops@example.test", "password": PASSWORD})["user"]["admin"]
    stretto("users", "delete", "ops@example.test")
    browser("GET /projects", status=401)


def test_a_sign_in_that_a_new_password_overtakes_leaves_no_session(database, serve, monkeypatch):
    api, matches = serve(), sessions.matches
    user = api("POST /users", {"email": "ops@example.test", "password": PASSWORD})

    def overtaken(password, stored):
        api(f"PATCH /users/{user['id']}", {"password": "another long password"})
        return matches(password, stored)

    monkeypatch.setattr(sessions, "matches", overtaken)
    api.using()("POST /session", {"email": "ops@example.test", "password": PASSWORD}, 401)


def test_an_ipv6_network_is_one_address_to_the_throttle(serve):
    database = serve().studio.database
    for host in range(10):
        Throttle(database, "ops@example.test", f"2001:db8::{host}").count()
    with pytest.raises(ThrottledError):
        Throttle(database, "ops@example.test", "2001:db8::ffff").count()
    Throttle(database, "ops@example.test", "2001:db8:1::1").count()


def test_a_proxys_password_is_no_key_and_no_key_is_logged(serve, caplog):
    api = serve()
    browser = signed_up(api, "ops@example.test")
    assert browser.get("/api/projects", auth=("proxy", "password")).status_code == 200
    secret = api("POST /keys", {"name": "gateway"})["secret"]
    api.using()("POST /session", {"token": secret}, 403)
    caplog.set_level("INFO", "stretto")
    api(f"DELETE /keys/{secret}", status=404)
    api.cleanup.close()
    assert [each.facts["path"] for each in caplog.records if each.msg == "request"][-1] == "/api/keys/[key]"


def test_the_keys_command_gives_a_projects_key_only_that_project(stretto, serve):
    assert "default (Default)" in stretto("keys", "create", "ci", "--project", "defualt", code=2).stderr
    secret = stretto("keys", "create", "ci", "--project", "default", "--role", "viewer", "--json").data["key"]
    viewer = serve("desk.yaml").using(secret)
    assert [each["id"] for each in viewer("GET /projects")["items"]] == ["default"]
    assert viewer.get("/v1/models").json()["data"] == []
