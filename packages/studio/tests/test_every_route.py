"""Who gets what from each operation of the OpenAPI document. A new one is walked, or fails here."""

import logging
import re

import pytest

from stretto_studio.gateway.compose import open_gateway
from stretto_studio.server.api import Api
from stretto_studio.storage import metadata

from .world import REQUESTS, SLOT, build, fill, operations, signed_in, templates

WORD = "zanzibar"
DOCUMENT = Api().openapi()
OPERATIONS = [*operations(DOCUMENT)]

PUBLIC = {"get_health", "get_session", "sign_in", "sign_out", "start_oidc", "finish_oidc"}
#: These are not about a project that exists.
PERSONAL = {"sign_in", "sign_out", "create_project", "create_example_project"}
FOR_ADMINS = {"list_users", "create_user", "delete_user"}
#: Not GET, but they leave the project as it is.
READING = {
    *("validate_blueprint", "diff_blueprints", "read_trace", "preview_dataset_file", "check_evaluator"),
    "duplicate_project",
}
#: What the owner is told of objects that are in use, or not in the state for it.
CONFLICTS = {
    *("save_agent_draft", "save_workflow_draft", "delete_agent", "delete_workflow", "delete_dataset"),
    *("delete_evaluator", "pause_evaluation", "cancel_evaluation", "resume_evaluation", "pause_experiment"),
    *("cancel_experiment", "resume_experiment", "promote_experiment", "promote_optimization"),
    *("review_optimization_candidate", "export_optimization", "pause_optimization", "resume_optimization"),
    *("start_optimization", "delete_project", "cancel_run", "delete_run"),
}
#: This server has no identity provider, and the manual no such image.
ABSENT = {"start_oidc", "finish_oidc", "get_doc_image"}
#: The fields of text that name nothing outside the object, or the project, that the request is about.
NOT_IDS = """
    name description note email password current_password token code state cursor after path q search key
    yaml pattern revision text content file encoding config input user thread idempotency_key prompt reason
    question candidate remove model models try_models proposer allow_tools bundle event_type
""".split()  # noqa: SIM905
#: Filters on a trace that came with the request.
OF_A_TRACE = {("read_trace", "agent"), ("read_trace", "run_id")}
WALK = [
    (name, method, template)
    for name, method, path, operation in OPERATIONS
    for template in templates(name, path, operation)
    if name not in PERSONAL
]


def send(client, method, request):
    """The status and the text. Of an endless stream, the runs that it begins with."""
    with client.stream(method, **request) as response:
        if request["url"] != "/api/events" or not response.is_success:
            return response.status_code, response.read().decode()
        return 200, next(text for text in response.iter_text() if "data:" in text).partition("data:")[2]


def stored(studio, model_server):
    with studio.database.read() as connection:
        rows = {
            name: sorted(map(repr, connection.execute(table.select())))
            for name, table in metadata.tables.items()
            if name not in ("sessions", "run_feed", "run_signals", "jobs")
        }
    return rows, studio.keys.list_keys(), studio.journal.runs(limit=1_000), len(model_server.requests)


def test_every_field_that_could_hold_an_id_is_tried():
    def text_fields(name, schema, seen=()):
        if "$ref" in schema:
            target = schema["$ref"].rpartition("/")[2]
            inner = [] if target in seen else [DOCUMENT["components"]["schemas"][target]]
            return {field for each in inner for field in text_fields(name, each, (*seen, target))}
        parts = [*schema.get("properties", {}).items(), *((name, each) for each in schema.get("anyOf", ()))]
        parts += [(name, schema["items"])] if "items" in schema else []
        is_text = schema.get("type") == "string" and not schema.keys() & {"enum", "const", "format"}
        return {name} if is_text else {field for part in parts for field in text_fields(*part, seen)}

    assert REQUESTS.keys() <= {name for name, *_ in OPERATIONS}
    for name, _, path, operation in OPERATIONS:
        given = [
            (each["name"], each["schema"])
            for each in operation.get("parameters", ())
            if each["in"] == "query"
        ]
        given += [
            ("", each["schema"]) for each in operation.get("requestBody", {}).get("content", {}).values()
        ]
        fields = {field for each in given for field in text_fields(*each)}
        tried = re.findall(r'"(\w+)": \[?"<', "".join(templates(name, path, operation)))
        assert {(name, field) for field in fields - {*tried, *NOT_IDS}} <= OF_A_TRACE


def test_no_route_answers_without_a_key(serve):
    api = serve()
    with open_gateway(api.studio, log_calls=False) as gateway:
        routes = [(method, route.path) for route in gateway.routes for method in route.methods - {"HEAD"}]
    routes.remove(("GET", "/health"))
    routes += [(method, path) for name, method, path, _ in OPERATIONS if name not in PUBLIC]
    revoked = api("POST /keys", {"name": "revoked", "admin": True})
    api(f"DELETE /keys/{revoked['id']}")
    for client in (api.using(), api.using(revoked["secret"])):
        for method, path in [*routes, ("GET", "/api/openapi.json")]:
            status = client.request(method, re.sub(r"\{.*?\}", "1", path), json={}).status_code
            assert status == 401, (method, path)
    assert {name for name, _, _, operation in OPERATIONS if not operation["security"]} == PUBLIC

    gateway_only = api.using(api("POST /keys", {"name": "gateway"})["secret"])
    for name, method, path, _ in OPERATIONS:
        if name not in PUBLIC:
            assert gateway_only.request(method, re.sub(r"\{.*?\}", "1", path)).status_code == 403, name


def check_outsider(client, walk, own, ids):
    missing = {
        name: re.sub("[0-9a-f]{16}", "0" * 16, id).replace(WORD, "nowhere") for name, id in ids.items()
    }
    for name, method, template in walk:
        slots = len(SLOT.findall(template))
        # All of the ids at once, then each among ids of their own.
        for at in (None, *range(slots if slots > 1 else 0)):
            if slots or method == "GET":
                status, text = send(client, method, fill(template, own, ids, at))
                assert not any(each in text for each in (WORD, *ids.values())), (name, template, at)
            if slots:
                assert (status, text) == send(client, method, fill(template, own, missing, at)), (name, at)
                assert status in (200, 403, 404), (name, text)


def check_viewer(client, walk, ids):
    for name, method, template in walk:
        if name == "duplicate_project" or (name == "import_blueprint" and "project_id" not in template):
            continue  # a user gets a project of their own
        if method != "GET" and name not in READING:
            status, text = send(client, method, fill(template, ids))
            assert status == (404 if name == "revoke_key" else 403), (name, text)
        elif name not in {"list_keys", *FOR_ADMINS, *ABSENT}:
            status, text = send(client, method, fill(template, ids))
            assert status == 200 or (status == 409 and name in CONFLICTS), (name, text)


def check_owner(owner, admin, ids):
    """The control: the same requests do reach the objects."""

    def turn(request):
        name, method, _ = request
        last = [
            "cancel_optimization",
            "start_optimization",
            "cancel_run",
            "import_blueprint",
            "duplicate_project",
        ]
        return method != "GET", method == "DELETE", name in ("delete_user", "delete_project"), name in last

    showing, done = set(), set()
    for name, method, template in sorted(WALK, key=turn):
        status, text = send(admin if name in FOR_ADMINS else owner, method, fill(template, ids))
        assert status < 300 or name in {404: ABSENT, 409: CONFLICTS | done}.get(status, ()), (name, text)
        done.add(name)  # what it has made cannot be made again
        showing |= {name} if WORD in text else set()
    lists = {"list_runs", "list_questions", "list_threads", "follow_runs", "follow_run", "get_usage"}
    assert lists | {"list_keys", "list_projects", "list_datasets", "list_evaluations"} <= showing


@pytest.mark.timeout(600)
def test_outsiders_learn_nothing_and_viewers_change_nothing(database, serve, server, caplog):
    caplog.set_level(logging.DEBUG, "stretto")
    admin = serve()
    owner, ids = build(admin, server, WORD)
    outsider, own = build(admin, server, "elsewhere")
    viewer, _ = signed_in(admin, "viewer@example.test")
    owner(f"POST /projects/{ids['project_id']}/members", {"email": "viewer@example.test", "role": "viewer"})
    outside_key, viewing_key = (
        admin.member(own["project_id"], "owner"),
        admin.member(ids["project_id"], "viewer"),
    )
    while admin.studio.runs.index.catch_up():
        pass
    before = stored(admin.studio, server)
    # A key and a user are alike once they are identified, so in the quick variant they take turns.
    of_users, of_keys = (WALK[::2], WALK[1::2]) if database == "sqlite" else (WALK, WALK)
    check_outsider(outsider, of_users, own, ids)
    check_outsider(outside_key, of_keys, own, ids)
    check_viewer(viewer, of_users, ids)
    check_viewer(viewing_key, of_keys, ids)
    assert stored(admin.studio, server) == before
    check_owner(owner, admin, ids)
    # The log says who asked for which path, and nothing of what is in it.
    lines = [
        f"{each.getMessage()} {getattr(each, 'facts', '')}"
        for each in caplog.records
        if "stretto" in each.name
    ]
    assert any(f"{WORD}@example.test" in line for line in lines)
    assert not [line for line in lines if re.search(f"{WORD}(?!@|_flow/plan)", line)]
