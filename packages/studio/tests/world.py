"""A project with one of every object, and a request that is valid in it for each operation of the API."""

import base64
import json
import re
from datetime import UTC, datetime, timedelta

PASSWORD = "correct horse battery"
EXPERIMENTS = "/v1/harness/experiments"
SLOT = re.compile(r"<(\w+)>")
BLUEPRINT = """\
metadata: {name: WORD, description: WORD}
providers:
  WORD_model: {model: "openai-chat:WORD"}
agents:
  WORD_agent: {prompt: WORD, provider: WORD_model}
  WORD_rival: {prompt: WORD again}
workflows:
  WORD_flow: {pattern: single, agents: {agent: WORD_agent}}
  WORD_other: {pattern: single, agents: {agent: WORD_rival}}
  WORD_gated: {pattern: human_in_the_loop, agents: {agent: WORD_rival}}
"""


def signed_in(admin, email):
    user = admin("POST /users", {"email": email, "password": PASSWORD})
    browser = admin.using()
    browser("POST /session", {"email": email, "password": PASSWORD})
    return browser, user["id"]


def build(admin, model_server, word):
    """Its owner's client, and its ids. Every name and text in it has `word`."""
    api, owner_id = signed_in(admin, f"{word}@example.test")
    made = api("POST /blueprints/import", {"yaml": BLUEPRINT.replace("WORD", word)})
    project, (flow, other, gated) = made["project"]["id"], (each["id"] for each in made["workflows"])
    guest = admin("POST /users", {"email": f"{word}-guest@example.test"})
    api(f"POST /projects/{project}/members", {"email": guest["email"]})
    newcomer = admin("POST /users", {"email": f"{word}-new@example.test"})

    def run(workflow, status, **more):
        started = api("POST /runs", {"workflow": workflow, "input": word, **more})
        return api.until(f"/runs/{started['id']}", status)

    model_server.script.append((400, word))
    failed = run(flow, "failed")
    done, waiting = run(flow, "completed", thread=word, idempotency_key="once"), run(gated, "waiting")
    splits = ("train", *("validation", "held_out") * 5)
    cases = [{"input": f"{word} {n}", "expected": word, "split": split} for n, split in enumerate(splits)]
    dataset = api("POST /datasets", {"name": word, "cases": cases})["id"]
    evaluator = api("POST /evaluators", {"name": word, "kind": "contains", "config": {"text": word}})["id"]
    work = {"name": word, "workflow": flow, "dataset": dataset, "evaluators": [evaluator]}
    evaluation = api("POST /evaluations", work)["id"]
    experiment = api(f"POST {EXPERIMENTS}", {**work, "candidates": [{"workflow": other}]})["id"]
    api.until(f"/evaluations/{evaluation}", "completed")
    api.until(f"{EXPERIMENTS}/{experiment}", "completed")
    return api, {
        "project_id": project,
        "owner_id": owner_id,
        "user_id": guest["id"],
        "email": newcomer["email"],
        "key_id": api("POST /keys", {"name": word, "project": project})["id"],
        "agent_id": api("GET /agents")["items"][0]["id"],
        "agent_name": f"{word}_agent",
        "workflow_id": flow,
        "workflow_name": f"{word}_flow",
        "full_name": f"{word}/{word}_flow",
        "other_id": other,
        "version_id": done["pins"]["version_id"],
        "provider": f"{word}_model",
        "run_id": done["id"],
        "failed_id": failed["id"],
        "waiting_id": waiting["id"],
        "question_id": waiting["pending"][0]["id"],
        "thread": word,
        "dataset_id": dataset,
        "evaluator_id": evaluator,
        "evaluation_id": evaluation,
        "experiment_id": experiment,
        "arm_id": f"{experiment}.1",
        "optimization_id": api("POST /optimizations", work)["id"],
    }


#: Parameters that mean the same in every project.
PLAIN = {
    "number": 1,
    "seq": 1,
    "case_id": 1,
    "candidate_id": "baseline",
    "bundle_id": "extraction",
    "artifact": "report.md",
}

_YAML = BLUEPRINT.replace("WORD", "fresh")
_FILE = {"name": "more.csv", "content": base64.b64encode(b"input,expected\na,b\n").decode()}
_PAIR = {"baseline": "<evaluation_id>", "candidate": "<arm_id>"}
_FILTERS = [{"query": {"workflow": "<workflow_id>"}}, {"query": {"dataset": "<dataset_id>"}}]
_RENAME = [{"body": {"name": "renamed"}}]
_KIND = {"kind": "exact_match"}
_SCORERS = ["<evaluator_id>", {"id": "<evaluator_id>", "revision": 1}]


def _work(**own):
    return [
        {"body": {"workflow": "<workflow_id>", "dataset": "<dataset_id>", "evaluators": _SCORERS, **own}},
        {"body": {"evaluation": "<evaluation_id>", **own}},
    ]


#: By operation, unless it needs only its path and `?project=`. `<NAME>` stands for an id of `build`.
REQUESTS = {
    "sign_in": [{"body": {"token": "wrong"}}],
    "create_user": [{"body": {"email": "someone@example.test"}}],
    "change_user": [{"path": {"user_id": "<owner_id>"}, **_RENAME[0]}],
    "create_key": [{"body": {"name": "another", "project": "<project_id>"}}],
    "create_project": _RENAME,
    "change_project": [{"body": {"description": "New."}}],
    "add_member": [{"body": {"email": "{email}"}}],
    "change_member": [{"body": {"role": "viewer"}}],
    "create_agent": [{"body": {"name": "new_agent"}}],
    "rename_agent": [{"body": {"name": "{agent_name}"}}],
    "save_agent_draft": [{"body": {"definition": {"prompt": "New."}, "revision": "stale"}}],
    "create_workflow": [{"body": {"name": "new_flow"}}],
    "rename_workflow": [{"body": {"name": "{workflow_name}"}}],
    "save_workflow_draft": [{"body": {"yaml": _YAML, "revision": "stale"}}],
    "plan_workflow": [{}, {"path": {"workflow_id": "<workflow_name>"}}],
    "draw_workflow": [{"query": {"version_id": "<version_id>"}}],
    "import_blueprint": [{"body": {"yaml": _YAML, "replace": True}}],
    "validate_blueprint": [{"body": {"yaml": _YAML}}],
    "diff_blueprints": [
        {"body": {"old": {"project": "<project_id>"}, "new": {"workflow": "<workflow_id>"}}},
        {"body": {"old": {"workflow": "<full_name>"}, "new": {"project": "<project_id>"}}},
    ],
    "check_model": [{"body": {"model": "{provider}"}}],
    "read_trace": [{"body": {"text": ""}}],
    "get_doc": [{"query": {"path": "server"}}],
    "get_doc_image": [{"query": {"path": "none.png"}}],
    "start_run": [
        {"body": {"workflow": name, "input": "hi"}}
        for name in ("<workflow_id>", "<workflow_name>", "<full_name>")
    ],
    "list_runs": [
        {"query": query}
        for query in (
            {},
            {"workflow": "<workflow_id>"},
            {"workflow": "<workflow_name>", "version": 1},
            {"version": "<version_id>"},
            {"agent": "<agent_name>"},
            {"thread": "<thread>"},
            {"evaluation": "<evaluation_id>"},
            {"q": "<run_id>"},
        )
    ],
    "cancel_run": [{"path": {"run_id": "<waiting_id>"}}],
    "resume_run": [{"path": {"run_id": "<failed_id>"}}],
    "answer_run": [
        {
            "path": {"run_id": "<waiting_id>"},
            "body": {"answers": [{"question": "{question_id}", "decision": "approve"}]},
        }
    ],
    "export_run": [{"query": {"content": True}}],
    "list_threads": [{}, {"query": {"workflow": "<workflow_id>"}}],
    "follow_runs": [{"query": {"after": "0"}}],
    "get_usage": [
        {"query": {"since": "{yesterday}", "until": "{tomorrow}", **more}}
        for more in ({}, {"workflow": "<workflow_name>"})
    ],
    "create_dataset": _RENAME,
    "preview_dataset_file": [{"body": _FILE}],
    "change_dataset": _RENAME,
    "edit_dataset_cases": [{"body": {"cases": [{"input": "a"}]}}],
    "add_case_from_run": [{"body": {"run_id": "<run_id>"}}],
    "replace_dataset_case": [{"body": {"input": "b", "expected": "b", "split": "train"}}],
    "import_dataset_cases": [{"body": {"file": _FILE}}],
    "create_evaluator": [{"body": {"name": "new", **_KIND}}],
    "check_evaluator_query": [{"query": _KIND}],
    "check_evaluator": [{"body": _KIND}],
    "change_evaluator": _RENAME,
    "create_evaluation": _work(),
    "compare_evaluations": [{"query": _PAIR}],
    "list_compared_cases": [{"query": _PAIR}],
    "list_evaluations": _FILTERS,
    "rename_evaluation": _RENAME,
    "list_evaluation_cases": [{}, {"path": {"evaluation_id": "<arm_id>"}}],
    "score_run": [{"body": {"evaluators": _SCORERS}}],
    "create_experiment": _work(candidates=[{"workflow": "<other_id>"}]),
    "plan_experiment": _work(candidates=[{"workflow": "<other_id>"}]),
    "list_experiments": _FILTERS,
    "rename_experiment": _RENAME,
    "create_optimization": _work(),
    "plan_optimization": _work(),
    "redraft_optimization": _work(),
    "list_optimizations": _FILTERS,
    "rename_optimization": _RENAME,
    "attach_optimization_candidate": [
        {"body": {"mutations": [{"kind": "set_instruction", "agent": "{agent_name}", "text": "New."}]}}
    ],
    "review_optimization_candidate": [{"body": {"candidate": "c1", "decision": "approve"}}],
}


def operations(document):
    """Each as its id, method, path and description."""
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield operation["operationId"], method.upper(), path, operation


def templates(name, path, operation):
    """The operation's requests, as JSON text with `<NAME>` for each id. Each that can names its project."""
    takes_project = any(each["name"] == "project" for each in operation.get("parameters", ()))
    for given in REQUESTS.get(name, [{}]):
        values = {each: PLAIN.get(each, f"<{each}>") for each in re.findall(r"\{(\w+)\}", path)}
        request = {"url": path.format(**values | given.get("path", {})), "json": given.get("body")}
        for project in ({"project": "<project_id>"}, {}) if takes_project else ({},):
            yield json.dumps({**request, "params": given.get("query", {}) | project})


def fill(template, own, others=None, at=None):
    """With the ids of `others` in the slot number `at`, or without that in all slots."""
    slots = iter(range(100))

    def id_for(slot):
        return (others if at in (next(slots), None) and others else own)[slot[1]]

    days = {"yesterday": -1, "tomorrow": 2}
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    texts = {name: (today + timedelta(n)).isoformat() for name, n in days.items()} | own
    return json.loads(re.sub(r'"\{(\w+)\}"', lambda m: f'"{texts[m[1]]}"', SLOT.sub(id_for, template)))
