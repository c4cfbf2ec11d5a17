"""A made-up shop's support desk for screenshots.py: a scripted model, and a project with some history."""

import json
import re
import shutil
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

SHOP = Path(__file__).parents[1] / "docs/examples/support-desk/shop.py"

CONFIG = """\
models:
  small: {model: "openai-chat:scripted-small", base_url: "URL", price: [0.4, 1.6]}
  large: {model: "openai-chat:scripted-large", base_url: "URL", price: [2.5, 10]}
tools:
  look_up_order: {python: "shop.py:look_up_order", read_only: true}
  refund: {python: "shop.py:refund", approval: true}
"""

BLUEPRINT = """\
metadata:
  name: Support desk
  description: Sorts a ticket, looks up the order and answers. A refund waits for a person.
providers:
  fast: {model: small}
  careful: {model: large}
agents:
  triage:
    provider: fast
    description: Sorts a ticket
    prompt: Sort the ticket into billing, delivery or general. Answer with the label alone.
    settings: &brief {max_tokens: 400}
  billing:
    provider: careful
    description: Settles charges
    prompt: You settle billing problems. Look the order up first. Refund a duplicate charge, and nothing else.
    tools: [look_up_order, refund]
    settings: *brief
  delivery:
    provider: fast
    description: Where an order is
    prompt: You say where an order is. Look it up first.
    tools: [look_up_order]
    settings: *brief
  general:
    provider: fast
    description: Anything else
    prompt: You answer questions about the shop.
    settings: *brief
  editor:
    provider: fast
    description: Polishes the reply
    prompt: Rewrite the reply so that it is short and kind.
    settings: *brief
workflows:
  support:
    pattern: graph
    guardrails: [pii_redact]
    graph:
      nodes:
        triage:
          branches:
            - {when: triage == 'billing', next: billing}
            - {when: triage == 'delivery', next: delivery}
          next: general
        billing: {input: "{{ input }}", next: editor}
        delivery: {input: "{{ input }}", next: editor}
        general: {input: "{{ input }}", next: editor}
        editor: {}
  classify: {pattern: single, agents: {agent: triage}}
  router:
    pattern: supervisor
    agents: {classifier: triage, routes: {billing: billing, delivery: delivery, general: general}}
observability:
  cost_budget: {daily_usd: 5}
"""

# The small model sorts a ticket rightly if the cue is an easy one, or if its prompt mentions the cue.
TICKETS = {
    "charged": ("billing", "I was charged twice for the {}."),
    "invoice": ("billing", "Please send an invoice for the {}."),
    "parcel": ("delivery", "Where is the parcel with my {}?"),
    "courier": ("delivery", "The courier left a card instead of my {}."),
    "green": ("general", "Does the {} come in green?"),
}
EASY = ("charged", "parcel")
GOODS = [
    *("kettle", "teapot", "lamp", "toaster", "blender", "rug", "clock", "mirror"),
    *("vase", "stool", "fan", "radio", "scale", "tray", "jug"),
]
REPLIES = {
    "billing": "You were charged twice, and I am sorry about that. I have refunded the **extra charge**, "
    "which should reach your card in three to five days.",
    "delivery": "Your desk lamp is on its way, and is due on **Friday**.",
    "general": "It comes in green, white and black.",
}


def write_files(folder: Path, model_url: str) -> None:
    shutil.copy(SHOP, folder)
    (folder / "server.yaml").write_text(CONFIG.replace("URL", model_url))
    served = BLUEPRINT.replace("Support desk", "desk-file") + CONFIG[CONFIG.index("tools:") :]
    for name in ("small", "large"):
        served = served.replace(
            f"model: {name}", f'model: "openai-chat:scripted-{name}", base_url: "{model_url}"'
        )
    (folder / "desk.yaml").write_text(served)


def reply_to(request: dict[str, Any]) -> dict[str, Any]:
    messages = request["messages"]
    prompt, last = messages[0]["content"], messages[-1]
    ticket = [each["content"] for each in messages if each["role"] == "user"][-1]
    cue = next((cue for cue in TICKETS if cue in ticket), "green")
    topic = TICKETS[cue][0]
    if prompt.startswith("Sort"):
        return {
            "content": topic if cue in EASY or cue in prompt or "large" in request["model"] else "general"
        }

    def call(name: str, **arguments: Any) -> dict[str, Any]:
        function = {"name": name, "arguments": json.dumps(arguments)}
        return {"tool_calls": [{"index": 0, "id": f"call_{name}", "type": "function", "function": function}]}

    order = re.search(r"[A-C]\d\d", ticket)
    if order and request.get("tools") and last["role"] == "user":
        return call("look_up_order", order=order[0])
    if order and topic == "billing" and "charges" in last["content"]:
        return call("refund", order=order[0], usd=json.loads(last["content"])["price"])
    return {"content": REPLIES[topic]}


class ScriptedModel(BaseHTTPRequestHandler):
    """Chat Completions. A ticket with an attachment fails, and one about a wholesale order never ends."""

    def do_POST(self) -> None:
        text = self.rfile.read(int(self.headers["content-length"])).decode()
        request = json.loads(text)
        if "attached" in text:
            error = {"error": {"message": "The request is longer than the model's context."}}
            return self.send(400, "application/json", json.dumps(error))
        message = {"role": "assistant", **reply_to(request)}
        sorting = request["messages"][0]["content"].startswith("Sort")
        if "wholesale" in text and not sorting:
            return time.sleep(3600)
        usage = {"prompt_tokens": len(text) // 4, "completion_tokens": len(json.dumps(message)) // 4}
        time.sleep(0.2 if sorting else usage["completion_tokens"] / 80)
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "delta" if request.get("stream") else "message": message,
        }
        body = json.dumps({"choices": [choice], "usage": usage})
        if request.get("stream"):
            return self.send(200, "text/event-stream", f"data: {body}\n\ndata: [DONE]\n\n")
        return self.send(200, "application/json", body)

    def send(self, status: int, kind: str, body: str) -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: Any) -> None:
        pass


def fill(api: Callable[..., Any]) -> dict[str, str]:
    """Makes the project through `api("POST /runs", body)`, and gives the ids that its pages need."""

    def ended(path: str) -> str:
        deadline = time.monotonic() + 300
        while (found := api(f"GET {path}"))["status"] in ("queued", "running"):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{path} is still {found['status']}.")
            time.sleep(0.3)
        return str(found["id"])

    def work(path: str, body: dict[str, Any]) -> str:
        return ended(f"{path}/{api(f'POST {path}', body)['id']}")

    def run(ticket: str, **more: Any) -> str:
        return work("/runs", {"workflow": ids["support"], "input": ticket, **more})

    ids = {"empty": api("POST /projects", {"name": "New project"})["id"]}
    ids["file"] = next(each["id"] for each in api("GET /projects")["items"] if each["file"])
    ids["served"] = api(f"GET /workflows?project={ids['file']}")["items"][-1]["id"]
    imported = api("POST /blueprints/import", {"yaml": BLUEPRINT})
    project = ids["project"] = imported["project"]["id"]
    ids |= {each["name"]: each["id"] for each in imported["workflows"]}
    ids["agent"] = api(f"GET /agents?project={project}")["items"][0]["id"]

    run("Does the kettle come in green?")
    run("Can I collect my order from the shop?", simulate=True)
    ids["failed"] = run("I have attached all my receipts since 2019.")
    run("Where is the parcel with my order B42?", thread="chat")
    ids["completed"] = run("I was charged twice for order A17")
    api(f"POST /runs/{ids['completed']}/answers", {"answers": [{"decision": "approve"}]})
    ended(f"/runs/{ids['completed']}")
    api(f"POST /runs/{run('Order A17 was charged twice, I think')}/cancel")
    ids["waiting"] = run("My teapot, order C90, was charged twice", thread="chat")

    splits = ("train", "validation", "held_out")
    cases = [
        {"input": ticket.format(thing), "expected": topic, "split": splits[n % 3]}
        for n, thing in enumerate(GOODS)
        for topic, ticket in TICKETS.values()
    ]
    dataset = {"name": "Tickets", "description": "Made-up tickets, each with its queue.", "cases": cases}
    ids["dataset"] = api(f"POST /datasets?project={project}", dataset)["id"]
    evaluator = api(f"POST /evaluators?project={project}", {"name": "Right queue", "kind": "exact_match"})
    subject = {"workflow": ids["classify"], "dataset": ids["dataset"], "evaluators": [evaluator["id"]]}
    ids["baseline"] = work("/evaluations", subject | {"name": "First prompt"})
    models = {"name": "Is the large model worth it?", "candidates": [{"model": "large"}]}
    ids["experiment"] = work("/v1/harness/experiments", subject | models)

    draft = api(f"GET /workflows/{ids['classify']}/draft")
    yaml = draft["yaml"].replace("Answer with", "An invoice is billing. Answer with")
    api(f"PUT /workflows/{ids['classify']}/draft", {"yaml": yaml, "revision": draft["revision"]})
    api(f"POST /workflows/{ids['classify']}/versions", {"note": "Explain invoices"})
    ids["candidate"] = work("/evaluations", subject | {"name": "With invoices explained"})
    search = api("POST /optimizations", subject | {"name": "Sort more tickets rightly"})
    api(f"POST /optimizations/{search['id']}/start")
    ids["optimization"] = ended(f"/optimizations/{search['id']}")

    slow = {"workflow": ids["support"], "input": "Do you take wholesale orders?"}
    ids["running"] = api("POST /runs", slow)["id"]
    api(
        "POST /users",
        {"name": "Support team", "email": "support@example.com", "password": "a made-up password"},
    )
    api(f"POST /projects/{project}/members", {"email": "support@example.com", "role": "editor"})
    api("POST /keys", {"name": "help-centre", "project": project, "role": "editor", "daily_usd": 5})
    return ids
