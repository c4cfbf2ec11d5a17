"""Who gets what from each operation of the OpenAPI document. A new one is walked, or fails here."""

import logging
import re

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
    *("start_optimization", "delete_project"),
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


def test_outsiders_learn_nothing_viewers_change_nothing_and_the_owner_reaches_it_all(
    database, serve, server, caplog
):
    admin = serve()
    owner, ids = build(admin, server, WORD)
    outsider, own = build(admin, server, "elsewhere")
    viewer, _ = signed_in(admin, "viewer@example.test")
    owner(f"POST /projects/{ids['project_id']}/members", {"email": "viewer@example.test", "role": "viewer"})
    outsiders = [outsider, admin.member(own["project_id"], "owner")]
    viewers = [viewer, admin.member(ids["project_id"], "viewer")]
    missing = {
        name: re.sub("[0-9a-f]{16}", "0" * 16, id).replace(WORD, "nowhere") for name, id in ids.items()
    }
    requests = [
        (name, method, template)
        for name, method, path, operation in OPERATIONS
        for template in templates(name, path, operation)
        if name not in PERSONAL
    ]
    while admin.studio.runs.index.catch_up():
        pass
    before = stored(admin.studio, server)

    for name, method, template in requests:
        slots = SLOT.findall(template)
        # All of the ids at once, then each among ids of their own.
        for client, at in (
            (c, at) for c in outsiders for at in (None, *range(len(slots) * (len(slots) > 1)))
        ):
            if slots or method == "GET":
                real = send(client, method, fill(template, own, ids, at))
                assert WORD not in real[1].lower(), (name, template, at)
                assert not any(id in real[1] for id in ids.values() if id not in own.values()), name
            if slots:
                assert real == send(client, method, fill(template, own, missing, at)), (name, template, at)
                assert real[0] in (200, 403, 404), (name, real)

    for name, method, template in requests:
        # Without a project, a user's import makes one.
        if name not in ("duplicate_project", "import_blueprint") or "project=" in template:
            for client in viewers:
                status, text = send(client, method, fill(template, ids))
                if method != "GET" and name not in READING:
                    assert status == 403 or (name, status) == ("revoke_key", 404), (name, text)
                elif name not in {"list_keys", *FOR_ADMINS, *ABSENT}:
                    assert status == 200 or name in CONFLICTS, (name, text)
    for client in viewers:
        client("POST /blueprints/import", {"yaml": "agents: {}"}, 403, project=ids["project_id"])
    assert stored(admin.studio, server) == before

    def turn(request):
        name, method, _ = request
        late = ("cancel_optimization", "start_optimization", "create_project", "cancel_run")
        return (
            method != "GET",
            method == "DELETE",
            name == "delete_project",
            name == "delete_user",
            name in late,
        )

    caplog.set_level(logging.DEBUG, "stretto")
    showing = set()
    for name, method, template in sorted(requests, key=turn):
        if method != "GET" and '"project": "<' not in template and name in with_project():
            continue  # they may be in several projects by now
        status, text = send(admin if name in FOR_ADMINS else owner, method, fill(template, ids))
        if name in ABSENT:
            assert status == 404
        else:
            assert status < 300 or (status == 409 and name in CONFLICTS | {"cancel_run"}), (name, text)
        showing |= {name} if WORD in text else set()
    lists = {"list_runs", "list_questions", "list_threads", "follow_runs", "follow_run", "get_usage"}
    assert lists | {"list_keys", "list_projects", "list_datasets", "list_evaluations"} <= showing
    # The log says who asked for which path, and nothing of what is in it.
    assert "request" in caplog.messages
    assert WORD not in caplog.text.replace(f"/{WORD}_flow/", "")


def with_project():
    return {
        name for name, _, _, op in OPERATIONS if any(p["name"] == "project" for p in op.get("parameters", ()))
    }
