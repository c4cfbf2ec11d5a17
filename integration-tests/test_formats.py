"""Every sample in formats/ opens whole, a newer one is refused, and docs/formats.md has the versions."""

import json
import re
import runpy
import shutil
import sqlite3
import sys
import time
import zlib
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest

from stretto_blueprint import compile_blueprint, load_blueprint, run_unit, verify_unit
from stretto_compress import CostBudget
from stretto_context import ContextLedger, LocalMemoryStore, MemoryFilter, SessionMemory
from stretto_optimization import Dataset, Evaluation, Experiment, Store
from stretto_patterns import MockLLM, RunPaused
from stretto_protocols import ConfigError, Message, ModelRequest, StrettoError
from stretto_providers import KeyStore
from stretto_providers.gateway.apis.seals import is_seal
from stretto_router import DifficultyScorer
from stretto_toolkit import Sandbox, ToolStore
from stretto_trace import Journal, Recorder, Recording, read_events

ROOT = Path(__file__).parent.parent
with patch.object(sys, "path", [str(ROOT / "tools"), *sys.path]):
    import stored_formats as samples

    TOOL = runpy.run_path(str(ROOT / "tools" / "write_format_fixtures.py"))
FIXTURES, contents = TOOL["FIXTURES"], TOOL["contents"]

#: For each format, what checks its content, and a pattern for what comes before its version.
CHECKS = {}
SQLITE, JSON = r"user_version = ", r'"version": ?'
ANSWER = "Your money is on its way."


def opens(name, version, on_postgres=None):
    def register(check):
        CHECKS[name] = check, version
        if on_postgres:
            CHECKS[f"{name}-postgres"] = check, on_postgres
        return check

    return register


def store(name):
    return rf"stretto_formats VALUES \('{name}', "


@opens("journal", SQLITE, r"stretto_journal.format VALUES \(")
async def journal(url=None):
    with samples.open_journal(url) as journal:
        done, waiting = journal.get("done"), journal.get("waiting")
        assert (done.output, done.user, done.labels) == ("Olá, Ann.", "ann", {"team": "desk"})
        assert done.usage.cost > 0
        assert {change.run_id for change in journal.changes()} == {"done", "waiting"}
        llm, paid = MockLLM([ANSWER], price=(1, 2)), []
        agent = samples.billing(llm, paid).set_journal(journal)
        assert (await agent.resume("waiting", {waiting.pending[0].id: True})).content == ANSWER
        assert (paid, llm.call_count) == (["A1"], 1)
        said = [message.content for message in journal.messages("chat")]
        assert (said[:3], said[-1]) == (["Hello", "Olá, Ann.", "Refund A1"], ANSWER)
        assert (await agent.run("Thanks", run_id="new")).content == ANSWER


async def command(*words):
    done = await samples.stretto(*words, "--json")
    if done.exit_code:
        raise ConfigError(done.output)
    return json.loads(done.stdout)


@opens("launch", JSON)
async def launch():
    Path("desk.yaml").rename("moved.yaml")  # so that the stored blueprint is used
    try:
        assert (await command("runs", "approve", "waiting"))["output"] == "Refunded A1."
    finally:
        Path("moved.yaml").rename("desk.yaml")
    assert Path("paid.txt").read_text() == "A1\n"


@opens("context-step", JSON)
async def context_step():
    with Journal("runs.db") as journal:
        llm, paid = MockLLM([ANSWER], price=(1, 2)), []
        agent = samples.billing(llm, paid).set_context(ContextLedger()).set_journal(journal)
        # The ledger is empty now, so the first request is the same only with the stored context.
        await agent.resume("waiting", {journal.get("waiting").pending[0].id: True})
        assert (paid, llm.call_count) == (["A1"], 1)


@opens("compaction", JSON)
async def compaction():
    messages = map(Message.from_dict, json.loads(Path("messages.json").read_text()))
    llm = MockLLM(["Yes."])
    await samples.compactor(llm, MockLLM(["Written anew."])).generate(
        ModelRequest([*messages, Message.user("All?")])
    )
    assert any("Parcels have left." in message.content for message in llm.call_log[0])


def keys_in(data, above=""):
    if isinstance(data, list):
        return {key for item in data for key in keys_in(item, above)}
    found = data.items() if isinstance(data, dict) else ()
    return {above}.union(*(keys_in(item, f"{above}/{key}") for key, item in found))


@opens("run-export", None)
async def run_export():
    """Only other programs read it, so a version never loses a field."""
    old, new = json.loads(Path("run.json").read_text()), await samples.exported_run()
    assert old["run"]["pending"][0]["prompt"] == new["run"]["pending"][0]["prompt"]
    assert old["version"] < new["version"] or keys_in(old) <= keys_in(new)


@opens("recording", JSON)
async def recording():
    llm, paid = MockLLM(["Not recorded."]), []
    with Recording("refund.json", "none"):
        reply = await samples.billing(llm, paid, approval=False).run("Refund A1")
    assert (reply.content, reply.usage.calls, llm.call_count, paid) == (ANSWER, 2, 0, [])


@opens("recorder", JSON)
async def recorder():
    _, refund, answer = Recorder.load("calls.jsonl")
    assert (refund.event_type, refund.response, answer.response) == ("tool_call", "Refunded A1.", ANSWER)
    assert answer.messages_in[1]["content"] == "Refund A1"


@opens("trace", r'"v":')
async def trace():
    events = list(read_events("trace.jsonl"))
    ends = {event.event_type: event.payload.get("output") for event in events}
    assert (len(events), ends["tool_end"], ends["agent_end"]) == (8, "Refunded A1.", ANSWER)


@opens("memory", SQLITE, store("memory"))
async def memory(url=None):
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return samples.embed(texts)

    embed.__qualname__ = "embed"  # the name under which its vectors are stored
    with closing(LocalMemoryStore(url, embed)) as memories:
        found = await memories.recall(MemoryFilter("snack", user="ann"))
        assert (found[0].content, embedded) == ("Allergic to peanuts", ["snack"])
        assert await memories.get("language", user="ann") == "pt"
        [hit] = await memories.recall(MemoryFilter("refund", "procedural"))
        assert hit.skill.steps == ["check", "pay"]


@opens("sessions", SQLITE, store("sessions"))
async def sessions(url=None, backend="sqlite"):
    [item] = SessionMemory("chat", backend, url or ".").load()
    assert (item.content, item.source) == ("Order A1 is late.", "clerk")


@opens("session-json", JSON)
async def session_json():
    await sessions(backend="json")


@opens("snapshot", JSON)
async def snapshot():
    hours, safe = ContextLedger.from_snapshot(json.loads(Path("ledger.json").read_text())).items
    assert (hours.content, safe.sensitivity) == ("The depot closes at five.", "restricted")


@opens("tools", SQLITE)
async def tools():
    [kept] = ToolStore("tools.db").tools("ann")
    with closing(Sandbox()) as sandbox:
        assert (kept.version, (await sandbox.run(kept.spec.code, {"n": 21})).output) == (1, 42)


@opens("budgets", SQLITE, store("budgets"))
async def budgets(url=None):
    spent = await CostBudget(daily_usd=5, name="desk", path=url).spent_today()
    assert spent == pytest.approx(float(Path("spent.txt").read_text()))
    assert spent > 0


@opens("keys", SQLITE, store("gateway"))
async def keys(url=None):
    with closing(KeyStore(url)) as keys:
        key = keys.find(samples.KEY)
        assert (key.name, key.models, key.daily_usd, key.role) == ("ci", ("openai:*",), 5, "editor")
        assert keys.usage(key)["openai:small"].cost == 0.25


@opens("responses", SQLITE, store("responses"))
async def responses(url=None):
    llm = MockLLM(["Yes."])
    request = {"model": "desk", "input": "Sure?", "previous_response_id": Path("id.txt").read_text().strip()}
    async with samples.responses(url, llm) as client:
        answer = await client.post("/v1/responses", json=request)
    if not answer.is_success:
        raise ConfigError(answer.text)
    assert [message.content for message in llm.call_log[0]] == ["Where is A1?", "It ships today.", "Sure?"]


@opens("seal", r"^stretto\.")
async def seal():
    opened = samples.Sealer(b"sample").open(Path("seal.txt").read_text().strip())
    assert [(part.vendor, part.data["item"]["signature"]) for _, part in opened] == [("anthropic", "sample")]


@opens("profiles", JSON)
async def profiles():
    listed = json.dumps(await command("profiles", "list"))
    assert '"name": "work", "client": "claude-code", "model": "desk"' in listed


@opens("evaluations", SQLITE, store("evaluations"))
async def evaluations(url=None):
    with Store(url or "evaluations.db") as results:
        monday = Evaluation.load(results, "monday")
        assert (monday.score, sorted(each.output for each in monday.results())) == (0.5, ["no", "yes"])
        datasets = [Dataset.from_store(results, each["id"]) for each in results.list("dataset")]
        assert samples.CASES in [[(case.input, case.expected) for case in each.cases] for each in datasets]
        assert {arm.name for arm in Experiment.load(results, "trial").ranking} == {"baseline", "echo"}


@opens("results", JSON)
async def results():
    data = json.loads(Path("report.json").read_text())
    monday = Evaluation.from_dict(data)
    assert (monday.id, monday.passed, monday.score) == ("monday", 2, 1)
    assert [each["output"] for each in data["results"]] == ["yes", "yes"]


@opens("scorer", JSON)
async def scorer():
    loaded, scores = DifficultyScorer.load("scorer.json"), json.loads(Path("scores.json").read_text())
    assert {task: loaded.score(task).score for task in scores} == pytest.approx(scores)
    assert scores["The tax?"] > scores["The address?"]


@opens("blueprint", r"stretto/v")
async def blueprint():
    with compile_blueprint(load_blueprint("desk.yaml"), model=MockLLM([ANSWER])) as graph:
        assert (await graph.run("reply", "Hello")).output == ANSWER
        with pytest.raises(RunPaused, match="refund"):
            await graph.run("pay", "A1")


@opens("unit", r'"unit_schema_version": "')
async def unit():
    archive = shutil.make_archive("../desk.agentunit", "zip")
    assert list(verify_unit(archive).files) == ["shop.py"]
    assert (await run_unit(archive, "reply", "Hello", model=MockLLM([ANSWER]))).output == ANSWER


@opens("studio", r"""alembic_version"? VALUES ?\('""", r"alembic_version VALUES \('")
async def studio(url=None):
    async with samples.studio(url) as api:

        async def listed(path, **query):
            return (await api(f"GET {path}", **query))["items"]

        await api("POST /session", samples.USER)
        [project] = await listed("/projects")
        assert (project["name"], project["role"]) == ("desk", "editor")
        [reply] = [each["id"] for each in await listed("/workflows") if each["name"] == "reply"]
        assert (await listed(f"/workflows/{reply}/versions"))[0]["note"] == "Shorter"
        assert "prompt: Reply.}" in (await api(f"GET /workflows/{reply}/versions/1"))["yaml"]
        assert "a comment that drafts keep" in (await api(f"GET /workflows/{reply}/draft"))["yaml"]

        waiting, done = [await api(f"GET /runs/{run['id']}") for run in await listed("/runs")]
        assert (done["output"], done["pins"]["version"], waiting["status"]) == ("[mock] A1", 2, "waiting")
        await api(f"POST /runs/{waiting['id']}/answers", {"answers": [{"decision": "approve"}]})
        assert (await api(f"GET /runs/{waiting['id']}", until="completed"))["output"] == "Refunded A1."
        assert Path("paid.txt").read_text() == "A1\n"

        [dataset], [evaluation] = await listed("/datasets"), await listed("/evaluations")
        cases = await listed(f"/datasets/{dataset['id']}/cases")
        assert [(case["input"], case["expected"]) for case in cases] == samples.CASES
        scored = await listed(f"/evaluations/{evaluation['id']}/cases")
        assert [case["status"] for case in scored] == ["passed", "failed"]


@pytest.fixture
def restore(request, tmp_path, monkeypatch):
    """Puts a sample in the working directory, perhaps with another version. Gives its database's URL."""
    folder = tmp_path / "sample"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("STRETTO_HOME", str(folder))
    monkeypatch.setattr(sys, "path", [*sys.path])

    def restore(sample, newer=None):
        url, changed = None, 0
        for path in filter(Path.is_file, (FIXTURES / sample).iterdir()):
            text = path.read_text(encoding="utf-8").replace(TOOL["FOLDER"], str(folder))
            if sample.startswith("budgets"):
                text = re.sub(r"\d{4}-\d\d-\d\d", time.strftime("%Y-%m-%d", time.gmtime()), text)
            if newer:
                text, count = re.subn(rf"({newer})\d+", r"\g<1>99", text)
                changed += count
            if path.name == "postgres.sql":
                import psycopg

                with psycopg.connect(url := request.getfixturevalue("postgres_url")) as connection:
                    connection.execute(text)
            elif path.suffix == ".sql":
                with closing(sqlite3.connect(f"{path.stem}.db")) as db:
                    db.executescript(text)
                    if path.stem == "runs" and sample.startswith(("launch", "context-step")):
                        _fit_checksums(db)
            else:
                Path(path.name).write_text(text, encoding="utf-8")
        assert changed or not newer
        return url

    return restore


def _fit_checksums(journal):
    """For the samples whose rows are edited above."""
    journal.create_function("crc32", 1, lambda body: zlib.crc32(body.encode()))
    journal.executescript("UPDATE runs SET crc = crc32(body); UPDATE entries SET crc = crc32(body)")


def each(samples):
    return [pytest.param(name, marks=[pytest.mark.slow] * ("-postgres/" in name)) for name in samples]


CURRENT = [f"{name}/{format.version}" for name, format in samples.FORMATS.items()]
#: These are only a shortcut, so what a newer release made is passed over.
PASSED_OVER = ("compaction", "seal")


@pytest.mark.parametrize("sample", each(sorted(f"{p.parent.name}/{p.name}" for p in FIXTURES.glob("*/*"))))
async def test_a_sample_opens_whole(sample, restore):
    check, _ = CHECKS[sample.partition("/")[0]]
    await (check(url) if (url := restore(sample)) else check())


@pytest.mark.parametrize("sample", each(name for name in CURRENT if not name.startswith("run-export")))
async def test_a_newer_version_is_refused_and_left_alone(sample, restore, caplog):
    check, version = CHECKS[name := sample.partition("/")[0]]
    url = restore(sample, newer=version)
    before = contents(Path(), url)
    with pytest.raises(AssertionError if name in PASSED_OVER else StrettoError) as refusal:
        await (check(url) if url else check())
    # A gateway tells its log, and not its caller.
    said = caplog.text if name.startswith("responses") else str(refusal.value)
    assert name in PASSED_OVER or re.search(r"(format '?|version |/v)99\b|newer Stretto", said)
    # A step is read after the run has taken its answer, and a gateway makes its other tables as it starts.
    if name not in ("context-step", "responses-postgres"):
        assert before.items() <= contents(Path(), url).items()


async def test_a_newer_request_in_the_studios_database_is_refused(restore):
    restore(f"studio/{samples.FORMATS['studio'].version}", newer=r'"format": ?')
    with pytest.raises(RuntimeError, match=r"409.*format 99"):
        await studio()


@pytest.mark.parametrize("erase", [SessionMemory.clear, lambda session: session.save(replace=True)])
def test_a_newer_session_is_not_erased(restore, erase):
    restore("session-json/1", newer=JSON)
    with pytest.raises(StrettoError, match="format 99"):
        erase(session := SessionMemory("chat", "json", "."))
    assert "Order A1 is late." in session.path.read_text()


def test_a_newer_seal_is_not_taken_for_a_vendors_signature():
    assert (is_seal("stretto.99.abc"), is_seal("EqQBCkYIBxgC")) == (True, False)


def test_a_newer_dataset_in_a_store_is_refused():
    with Store() as results:
        results.put("dataset", "d", {"format": "stretto-dataset", "version": 99, "name": "words"})
        with pytest.raises(StrettoError, match="version 99"):
            Dataset.from_store(results, "d")


def test_tools_are_not_kept_in_another_stores_file(restore):
    restore("keys/1")
    with pytest.raises(ConfigError, match="another database"):
        ToolStore("keys.db")


def own_file(sample):
    return sample.partition("/")[0].replace("journal", "runs") + ".sql"


def tables_in(db):
    columns = 'm.name, c.name, c."notnull", c.pk'
    return set(db.execute(f"SELECT {columns} FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c"))


@pytest.mark.parametrize("sample", [name for name in CURRENT if (FIXTURES / name / own_file(name)).exists()])
@pytest.mark.usefixtures("restore")
async def test_tables_do_not_change_within_a_version(sample):
    await samples.FORMATS[sample.partition("/")[0]].write()
    path = FIXTURES / sample / own_file(sample)
    with closing(sqlite3.connect(":memory:")) as old, closing(sqlite3.connect(f"{path.stem}.db")) as new:
        old.executescript(path.read_text("utf-8"))
        assert tables_in(new) == tables_in(old), "give the format its next version: see docs/formats.md"


def test_every_current_version_has_a_sample():
    assert [name for name in CURRENT if not (FIXTURES / name).is_dir()] == [], "run write_format_fixtures.py"


def test_every_version_in_the_source_is_a_known_format():
    declares = re.compile(r"^(?:\w+, )?(?:\w*_)?(?:FORMAT|VERSION) = .*\d\"?$|= Tables\(", re.MULTILINE)
    modules = {
        ".".join(path.with_suffix("").parts[path.parts.index("src", len(ROOT.parts)) + 1 :])
        for path in ROOT.glob("packages/*/src/**/*.py")
        if declares.search(path.read_text("utf-8"))
    }
    known = {
        f"stretto_{name}" for name in re.findall(r'"([\w.]+):', Path(samples.__file__).read_text("utf-8"))
    }
    assert modules - known == {
        "stretto_compress.text.ranking",  # its weights ship with it
        "stretto_context.memory.postgres",  # these two have the version of memory.database
        "stretto_context.memory.sqlite",
        "stretto_studio.services.runs.requests",  # a column of the studio's database
    }


def test_the_page_lists_every_format_with_its_version():
    page = (ROOT / "docs" / "formats.md").read_text("utf-8")
    rows = re.findall(r"^\|.*\| ([\w.]+) \|[^|]*\| (`.*`) \|$", page, re.MULTILINE)
    listed = {name: version for version, names in rows for name in re.findall(r"`(.+?)`", names)}
    assert listed == {name: format.version for name, format in samples.FORMATS.items()}
