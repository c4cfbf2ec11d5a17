"""Every stored format: its version in this release, and how the product writes a small sample of it.

A writer works in an empty folder, which is also `STRETTO_HOME`. One that takes a `url` stores there if it is
given one. integration-tests/test_formats.py opens old samples with the flows here, so do not change those.
"""

import asyncio
import json
import os
import shutil
import zipfile
from collections.abc import Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import httpx2
from typer.testing import CliRunner

from stretto_blueprint import BlueprintSpec, load_blueprint, package_blueprint
from stretto_compress import Compactor, CostBudget
from stretto_context import ContextItem, ContextLedger, LocalMemoryStore, MemoryEntry, SessionMemory, Skill
from stretto_optimization import Store, evaluate, exact_match, experiment, write_report
from stretto_patterns import Agent, MockLLM, RunPaused, ToolCall, tool
from stretto_protocols import Message, ModelRequest, Reasoning
from stretto_providers import Gateway, GatewayLimits, KeyStore
from stretto_providers.gateway.apis.seals import MARK, Sealer
from stretto_router import DifficultyScorer, Outcome
from stretto_studio.cli import app
from stretto_studio.gateway.compose import open_gateway
from stretto_studio.server.app import Server
from stretto_studio.studio import Studio
from stretto_toolkit import ToolStore, ToolWriter
from stretto_trace import Journal, JsonlExporter, PostgresJournal, Recorder, Recording, TraceEventBus

#: These open nothing but the samples.
KEY, USER = "stretto-sample", {"email": "editor@example.com", "password": "only for the sample"}
CASES = [("yes", "yes"), ("no", "yes")]

SHOP = '''\
def refund(order: str) -> str:
    """Refund an order."""
    with open("paid.txt", "a") as file:
        file.write(order + "\\n")
    return f"Refunded {order}."
'''
TOOLS = 'tools:\n  refund: {python: "shop.py:refund", approval: true}\n'
DESK = """\
api_version: stretto/v1
metadata: {name: desk}
agents:
  clerk: {prompt: Reply.} # a comment that drafts keep
workflows:
  reply: {pattern: single, agents: {agent: clerk}}
  pay:
    pattern: graph
    graph:
      nodes:
        paid: {tool: refund, arguments: {order: "{{ input }}"}}
"""


class Format(NamedTuple):
    version: str
    write: Callable[..., Awaitable[None]]
    on_postgres: bool = False


FORMATS: dict[str, Format] = {}


def constant(reference):
    module, name = reference.split(":")
    return getattr(import_module(f"stretto_{module}"), name)


def stored(name, version, postgres=None):
    """`postgres` is the format's version there, or `True` if it is the same."""

    def register(write):
        FORMATS[name] = Format(str(version), write)
        if postgres:
            FORMATS[f"{name}-postgres"] = Format(str(version if postgres is True else postgres), write, True)
        return write

    return register


def billing(llm, paid, approval=True):
    @tool(approval=approval)
    async def refund(order: str) -> str:
        """Refund an order."""
        paid.append(order)
        return f"Refunded {order}."

    return Agent("billing", llm, "Resolve the ticket.", tools=[refund])


def refunding():
    return MockLLM([ToolCall("refund", {"order": "A1"}), "Your money is on its way."], price=(1, 2))


def open_journal(url):
    return PostgresJournal(url) if url else Journal("runs.db")


def embed(texts):
    return [[float("peanut" in text or "snack" in text), 0.1] for text in texts]


def compactor(llm, summarizer):
    return Compactor(llm, max_tokens=400, summarizer=summarizer)


async def stretto(*words):
    """The command's result. It has an event loop of its own."""
    with patch.dict(os.environ):
        return await asyncio.to_thread(CliRunner().invoke, app, words)


@asynccontextmanager
async def client_of(application, key):
    headers = {"authorization": f"Bearer {key}"} if key else {}
    transport = httpx2.ASGITransport(application)
    async with (
        application.lifespan(),
        httpx2.AsyncClient(transport=transport, base_url="http://localhost", headers=headers) as client,
    ):
        yield client


@asynccontextmanager
async def responses(url, llm):
    with closing(KeyStore(url, owner_key=KEY)) as keys:
        gateway = Gateway(keys, {"desk": llm}, limits=GatewayLimits(response_days=100 * 365))
        async with client_of(gateway, KEY) as client:
            yield client


@asynccontextmanager
async def studio(url, key=None):
    """Gives `api("GET /runs/ID", until="completed")`, which raises unless the server agrees."""
    Path("shop.py").write_text(SHOP)
    Path("server.yaml").write_text(f'models:\n  echo: "mock:echo"\n{TOOLS}')
    with (
        patch.dict(os.environ, STRETTO_DATABASE_URL=url or "", STRETTO_API_KEY=KEY),
        Studio((), Path("server.yaml")) as services,
        open_gateway(services, log_calls=False) as gateway,
    ):
        async with client_of(Server(services, gateway), key) as client:

            async def api(route, body=None, until=None, **query):
                method, path = route.split(" ")
                while True:
                    response = await client.request(method, f"/api{path}", json=body, params=query)
                    if not response.is_success:
                        raise RuntimeError(f"{route}: {response.status_code} {response.text}")
                    if until is None or response.json()["status"] == until:
                        return response.json()
                    if response.json()["status"] in ("failed", "stopped"):
                        raise RuntimeError(f"{route}: {response.text}")
                    await asyncio.sleep(0.02)

            yield api


@stored(
    "journal",
    constant("trace.journal.sqlite.schema:VERSION"),
    len(constant("trace.journal.postgres.schema:_FORMATS")),
)
async def journal(url=None):
    with open_journal(url) as journal, suppress(RunPaused):
        greeter = Agent("greeter", MockLLM(["Olá, Ann."], price=(1, 2))).set_journal(journal)
        await greeter.run("Hello", run_id="done", thread="chat", user="ann", labels={"team": "desk"})
        await billing(refunding(), []).set_journal(journal).run("Refund A1", run_id="waiting", thread="chat")


@stored("launch", constant("studio.launch:VERSION"))
async def launch():
    await blueprint()
    done = await stretto("run", "desk.yaml", "pay", "A1", "--run-id", "waiting", "--budget", "2")
    assert done.exit_code == 3, done.output


@stored("context-step", constant("context.journaling:FORMAT"))
async def context_step():
    ledger = ContextLedger()
    ledger.add("The depot closes at five.", "handbook")
    with Journal("runs.db") as journal, suppress(RunPaused):
        await billing(refunding(), []).set_context(ledger).set_journal(journal).run("Hi", run_id="waiting")


@stored("compaction", constant("compress.compaction.compactor:VERSION"))
async def compaction():
    messages = [Message(("user", "assistant")[n % 2], f"Parcel {n} left the depot. " * 8) for n in range(11)]
    llm = compactor(MockLLM(["Noted."]), MockLLM(["Parcels have left."]))
    reply = await llm.generate(ModelRequest(messages))
    write_json("messages.json", [message.to_dict() for message in (*messages, reply.message)])


@stored("run-export", constant("trace.journal.views:EXPORT_VERSION"))
async def run_export():
    write_json("run.json", await exported_run())


async def exported_run():
    with Journal("runs.db") as journal, suppress(RunPaused):
        await billing(refunding(), []).set_journal(journal).run("Refund A1", run_id="waiting")
    with Journal("runs.db") as journal:
        data = journal.export("waiting", redact=False)
    Path("runs.db").unlink()
    return data


@stored("recording", constant("trace.recording.file:VERSION"))
async def recording():
    with Recording("refund.json", "all"):
        await billing(refunding(), [], approval=False).run("Refund A1")


@stored("recorder", constant("trace.recording.recorder:VERSION"))
async def recorder():
    recorder = Recorder()
    await recorder.attach(billing(refunding(), [], approval=False)).run("Refund A1")
    recorder.save("calls.jsonl")


@stored("trace", constant("trace.serialize:FORMAT"))
async def trace():
    with JsonlExporter("trace.jsonl") as exporter:
        await billing(refunding(), [], False).set_trace_bus(TraceEventBus([exporter])).run("Refund A1")


@stored("memory", constant("context.memory.database:FORMAT"), True)
async def memory(url=None):
    with closing(LocalMemoryStore(url, embed)) as store:
        await store.store(MemoryEntry("Allergic to peanuts", user="ann"))
        await store.store(MemoryEntry(structured_content=Skill("refund a customer", ["check", "pay"])))
        await store.put("language", "pt", user="ann")


@stored("sessions", constant("context.session:FORMAT"), True)
async def sessions(url=None, backend="sqlite"):
    SessionMemory("chat", backend, url or ".").save([ContextItem("Order A1 is late.", "clerk")])


@stored("session-json", constant("context.session:FORMAT"))
async def session_json():
    await sessions(backend="json")


@stored("snapshot", constant("context.ledger:FORMAT"))
async def snapshot():
    ledger = ContextLedger()
    ledger.add("The depot closes at five.", "handbook")
    ledger.add("The safe is behind the desk.", "handbook", sensitivity="restricted")
    write_json("ledger.json", ledger.snapshot())


@stored("tools", constant("toolkit.generated.store:FORMAT"))
async def tools():
    spec = {
        "name": "double",
        "description": "Twice n.",
        "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}},
        "code": "return args['n'] * 2",
        "examples": [{"args": {"n": 1}, "expected": 2}],
    }
    writer = ToolWriter(MockLLM([spec]), store=ToolStore("tools.db", promote_after=1))
    await (await writer.write("Double a number.", user="ann"))(n=4)


@stored("budgets", constant("compress.budgets.tables:TABLES").version, True)
async def budgets(url=None):
    budget = CostBudget(daily_usd=5, name="desk", path=url)
    await Agent("clerk", MockLLM(["Done."], price=(0, 100))).set_budget(budget).run("Hello")
    Path("spent.txt").write_text(f"{await budget.spent_today()}\n")


@stored("keys", constant("providers.gateway.keys:_TABLES").version, True)
async def keys(url=None):
    with closing(KeyStore(url)) as keys, patch("secrets.token_urlsafe", lambda size: "sample"):
        secret = keys.create("ci", models=["openai:*"], daily_usd=5, project="default", role="editor")
        keys.add_usage(keys.find(secret), "openai:small", 100, 10, 0.25)


@stored("responses", constant("providers.gateway.stored:_TABLES").version, True)
async def stored_responses(url=None):
    async with responses(url, MockLLM(["It ships today."])) as client:
        made = await client.post("/v1/responses", json={"model": "desk", "input": "Where is A1?"})
    Path("id.txt").write_text(made.json()["id"] + "\n")
    Path("keys.db").unlink(missing_ok=True)


@stored("seal", MARK.split(".")[1])
async def seal():
    thought = Reasoning("", "anthropic", {"item": {"type": "thinking", "signature": "sample"}})
    message = Message.of("assistant", [thought, ToolCall("refund")])
    Path("seal.txt").write_text(Sealer(b"sample").seal(message) + "\n")


@stored("profiles", constant("studio.gateway.profiles:VERSION"))
async def profiles():
    with patch.dict(os.environ, SAMPLE=KEY):
        done = await stretto("profiles", "create", "work", "--model", "desk", "--key-env", "SAMPLE")
    assert done.exit_code == 0, done.output
    Path("keys.db").unlink()


@stored("evaluations", constant("optimization.store:_TABLES").version, True)
async def evaluations(url=None):
    agreeing, echo = Agent("agreeing", MockLLM(["yes"])), Agent("echo", MockLLM(["yes", "no"]))
    with Store(url or "evaluations.db") as store:
        await evaluate(echo, CASES, exact_match(), store=store, id="monday", concurrency=1)
        await experiment(agreeing, {"echo": echo}, CASES[:1], exact_match(), store=store, id="trial")


@stored("results", constant("optimization.records:VERSION"))
async def results():
    result = await evaluate(Agent("agreeing", MockLLM(["yes"])), CASES, exact_match(), id="monday")
    write_report(result, "report.json", redact=False)


@stored("scorer", constant("router.weights:VERSION"))
async def scorer():
    # The shipped words make most of a megabyte, so the sample begins with few of them.
    DifficultyScorer().save("scorer.json")
    data = json.loads(Path("scorer.json").read_text())
    for head in data["heads"].values():
        head["terms"] = dict(list(head["terms"].items())[:3])
    write_json("scorer.json", data)
    topics = [("tax", "address")[n % 2] for n in range(40)]
    outcomes = [Outcome(f"The {t} of order {n}?", t != "tax", strong=1) for n, t in enumerate(topics)]
    fitted = DifficultyScorer.load("scorer.json").fit(outcomes)
    fitted.save("scorer.json")
    write_json("scores.json", {task: fitted.score(task).score for task in ("The tax?", "The address?")})


@stored("blueprint", BlueprintSpec.model_fields["api_version"].default.removeprefix("stretto/"))
async def blueprint():
    Path("shop.py").write_text(SHOP)
    Path("desk.yaml").write_text(DESK + TOOLS)


@stored("unit", constant("blueprint.unit_format:UNIT_SCHEMA_VERSION"))
async def unit():
    """The archive's members, since a zip cannot be reviewed."""
    text = DESK + TOOLS + "package: {name: desk, version: 1.0.0, runtime: stretto}\n"
    Path("shop.py").write_text(SHOP)
    Path("desk.yaml").write_text(text)
    with zipfile.ZipFile(package_blueprint(load_blueprint("desk.yaml"), text, "desk.yaml")) as archive:
        archive.extractall()
    shutil.rmtree("dist")


_MIGRATIONS = Path(constant("studio.storage.migrations:__file__")).parent.glob("versions/[0-9]*.py")


@stored("studio", max(path.name.partition("_")[0] for path in _MIGRATIONS), True)
async def studio_database(url=None):
    async with studio(url, KEY) as api:
        project = (await api("POST /blueprints/import", {"yaml": DESK}))["project"]["id"]
        await api("POST /users", USER)
        await api(f"POST /projects/{project}/members", {"email": USER["email"]})
        [reply] = [each["id"] for each in (await api("GET /workflows"))["items"] if each["name"] == "reply"]
        draft = await api(f"GET /workflows/{reply}/draft")
        edit = {"yaml": draft["yaml"].replace("Reply.", "Reply briefly."), "revision": draft["revision"]}
        await api(f"PUT /workflows/{reply}/draft", edit)
        await api(f"POST /workflows/{reply}/versions", {"note": "Shorter"})
        for workflow, status in (("reply", "completed"), ("pay", "waiting")):
            run = await api("POST /runs", {"workflow": workflow, "input": "A1"})
            await api(f"GET /runs/{run['id']}", until=status)
        cases = [{"input": input, "expected": expected} for input, expected in CASES]
        dataset = await api("POST /datasets", {"name": "words", "cases": cases}, project=project)
        evaluator = await api("POST /evaluators", {"name": "has it", "kind": "contains"}, project=project)
        request = {"workflow": "reply", "dataset": dataset["id"], "evaluators": [evaluator["id"]]}
        await api(f"GET /evaluations/{(await api('POST /evaluations', request))['id']}", until="completed")
    for name in ("shop.py", "server.yaml", "keys.db", "memory.db", "responses.db"):
        Path(name).unlink(missing_ok=True)


def write_json(name, data):
    Path(name).write_text(json.dumps(data, indent=1) + "\n")
