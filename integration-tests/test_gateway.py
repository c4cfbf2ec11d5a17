"""`stretto serve` as its users meet it: budgets, workflows, keys, profiles, and stopping."""

import asyncio
import json
import os
import runpy
import shutil
import signal
import subprocess
import sys
import tomllib
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx2
import pytest
from typer.testing import CliRunner

from stretto_context import ContextLedger, LocalMemoryStore, MemoryContext
from stretto_patterns import Agent, Pipeline
from stretto_protocols import MockLLM
from stretto_providers import Gateway, model
from stretto_studio.cli import app
from stretto_studio.gateway import compose
from stretto_studio.gateway.keys import key_budgets, open_keys
from stretto_studio.launch import ModelChoice
from stretto_studio.studio import Studio

ROOT = Path(__file__).parent.parent
Upstream = runpy.run_path(ROOT / "packages/providers/tests/api_server.py")["Server"]
STRETTO = [sys.executable, "-c", "from stretto_studio.cli import main; main()"]
NAMES = {"chat": "openai:m", "responses": "openai-responses:m", "messages": "anthropic:m"}
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
# A call of 100 output tokens costs $0.10.
PRICE = (0, 1000)

BLUEPRINT = """\
metadata: {name: desk}
agents:
  first: {prompt: Begin.}
  second: {prompt: Finish.}
workflows:
  support: {pattern: pipeline, agents: {stages: [first, second]}}
  reviewed: {pattern: human_in_the_loop, agents: {agent: first}}
  twice: {pattern: pipeline, agents: {stages: [reviewed, second]}}
"""


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    """No test may come near the real user's client settings."""
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "STRETTO_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "user"


@pytest.fixture
async def upstream():
    server = Upstream()
    server.strict = False
    await server.start()
    yield server
    await server.runner.cleanup()


def stretto(*words, code=0):
    result = CliRunner().invoke(app, words)
    assert result.exit_code == code, result.output
    return result


def client(target, key):
    where = (
        {"base_url": target}
        if isinstance(target, str)
        else {"base_url": "http://gateway", "transport": httpx2.ASGITransport(target)}
    )
    return httpx2.AsyncClient(headers={"x-api-key": key}, trust_env=False, timeout=60, verify=False, **where)


def question(dialect, name="m", limit=100, **fields):
    if dialect == "responses":
        return {"model": name, "input": "Hi", "max_output_tokens": limit, **fields}
    return {"model": name, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": limit, **fields}


def spend_the_limit(upstream):
    def answer(body):
        limit = body.get("max_tokens") or body["max_output_tokens"]
        return upstream.Answer(tokens=(10, 0, 0, limit), delay=0.005)

    upstream.default = answer


def spent(upstream):
    return sum(body.get("max_tokens") or body["max_output_tokens"] for body in upstream.bodies) / 1000


@contextmanager
def open_gateway(blueprints=(), config_file=None, models=None, **options):
    with (
        Studio(blueprints, config_file, models) as studio,
        compose.open_gateway(studio, **options) as gateway,
    ):
        yield gateway


@asynccontextmanager
async def served(*arguments, **environment):
    process = await asyncio.create_subprocess_exec(
        *STRETTO,
        "serve",
        "--port",
        "0",
        "--json",
        *arguments,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | environment,
    )
    try:
        yield process, json.loads(await process.stdout.readuntil(b"}"))
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


# Budgets


@pytest.mark.parametrize(("dialect", "backend"), [*zip(NAMES, NAMES, strict=True), ("messages", "chat")])
async def test_a_keys_budget_holds_for_fifty_calls_at_once(upstream, dialect, backend):
    spend_the_limit(upstream)
    keys = open_keys()
    gateway = Gateway(
        keys, {"m": model(NAMES[backend], base_url=upstream.url, price=PRICE)}, budgets=key_budgets
    )
    async with client(gateway, keys.create("capped", daily_usd=1)) as http:
        replies = await asyncio.gather(
            *[http.post(PATHS[dialect], json=question(dialect, stream=n % 2 == 0)) for n in range(50)]
        )
    assert sum(reply.status_code == 200 for reply in replies) == 10
    assert spent(upstream) == pytest.approx(1)
    refusal = next(reply for reply in replies if reply.status_code != 200)
    assert (refusal.status_code, refusal.headers["x-should-retry"]) == (
        402 if dialect == "messages" else 429,
        "false",
    )
    assert "daily_usd" in refusal.text
    async with client(gateway, keys.create("other", daily_usd=1)) as http:
        assert (await http.post(PATHS[dialect], json=question(dialect))).status_code == 200


async def test_nothing_in_a_relayed_body_gets_round_a_budget(upstream):
    keys = open_keys()
    models = {name: model(NAMES[name], base_url=upstream.url, price=(1000, 1000)) for name in NAMES}
    gateway = Gateway(
        keys, models | {"unpriced": model("openai:m", base_url=upstream.url)}, budgets=key_budgets
    )
    pdf = [
        {
            "role": "user",
            "content": [{"type": "document", "source": {"type": "url", "url": "https://x.test"}}],
        }
    ]
    async with client(gateway, keys.create("capped", daily_usd=1)) as http:
        for dialect, fields, status in (
            ("chat", {"n": 5}, 400),
            ("chat", {"service_tier": "priority"}, 400),
            ("chat", {"model": "unpriced"}, 400),
            ("chat", {"documents": ["long " * 1000]}, 429),
            ("messages", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, 400),
            ("messages", {"messages": pdf}, 402),
        ):
            assert (
                await http.post(PATHS[dialect], json=question(dialect, dialect) | fields)
            ).status_code == status
        assert not upstream.bodies
        await http.post(
            PATHS["chat"], json=question("chat", "chat", 10**6, max_completion_tokens=10**5, n_predict=-1)
        )
        await http.post(
            PATHS["responses"], json={"model": "responses", "input": "Hi", "tools": [{"type": "web_search"}]}
        )
    first, second = upstream.bodies
    assert first["max_tokens"] == first["max_completion_tokens"] < 1000
    assert ("n_predict" in first, second["tools"], second["max_output_tokens"] < 1000) == (False, [], True)
    async with client(gateway, keys.create("counted", daily_tokens=200)) as http:
        assert (await http.post(PATHS["chat"], json=question("chat", "unpriced"))).status_code == 200
        assert upstream.bodies[-1]["max_tokens"] < 100


async def test_a_keys_budget_covers_the_calls_inside_a_workflow():
    keys, llm = open_keys(), MockLLM(["word" * 100], price=PRICE)
    flow = Pipeline([Agent(name, llm) for name in "abc"])
    gateway = Gateway(keys, {"m": flow}, budgets=key_budgets, show_work=True)
    async with client(gateway, keys.create("capped", daily_usd=0.5)) as http:
        first = await http.post(PATHS["chat"], json=question("chat", stream=True))
        second = await http.post(PATHS["chat"], json=question("chat"))
    assert '"reasoning_content":"a: word' in first.text
    assert (first.text.count('"content":"word'), second.status_code, llm.call_count) == (1, 429, 5)
    assert keys.usage(keys.get("capped"))["mock"].cost == pytest.approx(0.5)


@pytest.mark.parametrize("show_work", [False, True])
async def test_a_workflow_remembers_for_each_key_apart(show_work):
    keys, llm = open_keys(), MockLLM(["Noted."])
    with LocalMemoryStore("memory.db") as store:
        agent = Agent("desk", llm).set_context(ContextLedger(memory=MemoryContext(store, remember=True)))
        gateway = Gateway(keys, {"m": agent}, show_work=show_work)
        ada, bob = keys.create("ada"), keys.create("bob")
        recalled = []
        for key, text in ((ada, "My locker code is 4711"), (bob, "Locker code?"), (ada, "Locker code?")):
            async with client(gateway, key) as http:
                reply = await http.post(
                    PATHS["responses"], json={"model": "m", "input": text, "stream": True}
                )
            assert "response.completed" in reply.text
            recalled.append("4711" in str(llm.call_log[-1]))
    assert recalled == [True, False, True]


# The command


async def test_serve_makes_a_key_drains_on_a_signal_and_remembers(upstream):
    spend_the_limit(upstream)
    arguments = (
        "--model",
        "openai:m",
        "--base-url",
        upstream.url,
        "--price",
        "0,1000",
        "--trace",
        "trace.jsonl",
    )
    async with served(*arguments) as (process, info):
        assert info["url"].startswith("http://127.0.0.1:")
        key = stretto("keys", "create", "capped", "--daily-usd", "0.25").stdout.strip()
        async with client(info["url"], info["key"]) as admin, client(info["url"], key) as http:
            assert (await admin.get("/api/v1/client-proxy/profiles")).status_code == 200
            assert (await http.get("/api/v1/client-proxy/profiles")).status_code == 403
            upstream.answer("Drained", tokens=(10, 0, 0, 100), delay=0.5)
            call = asyncio.create_task(
                http.post(PATHS["responses"], json=question("responses", "openai:m", 200, stream=True))
            )
            while not upstream.in_flight:
                await asyncio.sleep(0.01)
            process.send_signal(signal.SIGTERM)
            last = json.loads((await call).text.rpartition("data: ")[2])
        assert (last["type"], await process.wait()) == ("response.completed", 0)
        assert "gateway_end" in (await process.stderr.read()).decode()
    trace = Path("trace.jsonl").read_text()
    assert ("model_end" in trace, "Drained" in trace, key in trace) == (True, False, False)
    assert "1 call, $0.1000" in stretto("keys", "list").stdout

    with open_gateway(models=ModelChoice("openai:m", upstream.url, PRICE), log_calls=False) as gateway:
        async with client(gateway, key) as http:
            assert "Drained" in (await http.get(f"/v1/responses/{last['response']['id']}")).text
            await http.post(PATHS["chat"], json=question("chat", "openai:m", 1000))
            assert upstream.bodies[-1]["max_tokens"] == 150
            stretto("keys", "revoke", "capped")
            assert (await http.get("/v1/models")).status_code == 401


@pytest.mark.slow
async def test_a_budget_holds_across_a_kill_and_a_stream_past_the_drain_is_told(upstream):
    Path("gateway.yaml").write_text("limits: {drain_seconds: 1}")
    arguments = (
        "--model",
        "openai:m",
        "--base-url",
        upstream.url,
        "--price",
        "0,1000",
        "--config",
        "gateway.yaml",
    )
    key = stretto("keys", "create", "capped", "--daily-usd", "0.25").stdout.strip()
    upstream.answer("Some words", fault="pings", times=2)
    for ending in (signal.SIGKILL, signal.SIGINT):
        async with served(*arguments) as (process, info), client(info["url"], key) as http:
            async with http.stream(
                "POST", PATHS["chat"], json=question("chat", "openai:m", stream=True)
            ) as stream:
                process.send_signal(ending)
                if ending == signal.SIGINT:
                    assert b"shutting down" in await stream.aread()
            await process.wait()
    spend_the_limit(upstream)
    async with served(*arguments) as (_, info), client(info["url"], key) as http:
        await asyncio.gather(*[http.post(PATHS["chat"], json=question("chat", "openai:m")) for _ in range(5)])
    assert spent(upstream) == pytest.approx(0.25)


@pytest.mark.slow
def test_a_thousand_streams_half_abandoned_leak_nothing():
    command = [sys.executable, ROOT / "tools/benchmarks/gateway.py", "--seconds", "0.2", "--rounds", "6"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = [line.split("|") for line in report.strip().splitlines()[-6:]]
    megabytes, files = ([float(row[column]) for row in rows] for column in (3, 4))
    assert megabytes[-1] <= megabytes[2] + 5, report
    assert max(files) < 100, report


async def test_a_blueprints_workflows_are_models_and_a_waiting_one_can_be_approved(upstream):
    Path("desk.yaml").write_text(BLUEPRINT)
    upstream.answer("Draft").answer("Final").answer("For review")
    with open_gateway(
        [Path("desk.yaml")], models=ModelChoice("openai:m", upstream.url, PRICE), log_calls=False
    ) as gateway:
        async with client(gateway, gateway.keys.create("user")) as http:
            names = [each["id"] for each in (await http.get("/v1/models")).json()["data"]]
            assert {"support", "desk/support", "reviewed"} <= set(names)
            messages = [
                {"role": "user", "content": "My order"},
                {"role": "system", "content": "It is Friday."},
            ]
            reply = await http.post(
                PATHS["messages"], json=question("messages", "support", messages=messages)
            )
            assert (reply.json()["content"], reply.json()["usage"]["output_tokens"]) == (
                [{"type": "text", "text": "Final"}],
                10,
            )
            assert upstream.bodies[0]["messages"][-1]["content"] == "My order"
            assert float(reply.headers["x-stretto-cost-usd"]) == pytest.approx(0.01)
            waiting = await http.post("/v1/runs", json=question("responses", "reviewed"))
    assert (waiting.status_code, waiting.json()["error"]["code"]) == (409, "run_paused")
    approved = await asyncio.to_thread(stretto, "runs", "approve", waiting.headers["x-stretto-run-id"])
    assert approved.stdout.strip() == "For review"


async def test_an_approved_run_stays_within_its_keys_budget(upstream):
    Path("desk.yaml").write_text(BLUEPRINT)
    upstream.default = lambda body: upstream.Answer(tokens=(10, 0, 0, 100))
    runs = {}
    with open_gateway(
        [Path("desk.yaml")], models=ModelChoice("openai:m", upstream.url, PRICE), log_calls=False
    ) as gateway:
        for name, dollars in (("spent", 0.1), ("ample", 1), ("revoked", 1)):
            async with client(gateway, gateway.keys.create(name, daily_usd=dollars)) as http:
                waiting = await http.post("/v1/runs", json=question("responses", "twice"))
                runs[name] = waiting.headers["x-stretto-run-id"]

    async def approve(name, *flags, code=0):
        return await asyncio.to_thread(stretto, "runs", "approve", runs[name], *flags, code=code)

    assert "daily_usd" in (await approve("spent", code=1)).stderr
    assert len(upstream.bodies) == 3
    await approve("ample")
    assert upstream.bodies[-1]["max_tokens"] == 900
    assert "2 calls, $0.2000" in stretto("keys", "list").stdout
    stretto("keys", "revoke", "revoked")
    assert "--budget" in (await approve("revoked", code=2)).stderr
    await approve("revoked", "--budget", "1")


async def test_the_configuration_names_aliases_upstreams_and_hooks(upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-alone-123")
    monkeypatch.setenv("LAB_TOKEN", "lab-secret-1")
    for name, value in (("BASE_URL", upstream.url), ("AUTH_TOKEN", "Basic abc")):
        monkeypatch.setenv(f"STRETTO_PRIVATE_{name}", value)
    upstream.models = [{"id": "qwen"}]
    Path("gateway_policy.py").write_text(
        "from stretto_providers import GatewayHook\n"
        "class Policy(GatewayHook):\n"
        "    async def before(self, call): call.add_context('House rules.')\n"
    )
    Path("gateway.yaml").write_text(f"""
vendor_models: false
hooks: [gateway_policy.py:Policy]
upstreams:
  lab: {{base_url: "{upstream.url}", auth_header: X-Lab, api_key_env: LAB_TOKEN}}
models:
  local: {{model: "openai:m", base_url: "{upstream.url}", price: [0, 0]}}
  safe: {{fallback: [local, "mock:echo"]}}
  spread: {{route: [local, "mock:echo"], strategy: round_robin}}
""")
    with open_gateway(config_file=Path("gateway.yaml"), log_calls=False) as gateway:
        async with client(gateway, gateway.keys.create("user")) as http:

            async def answer(name):
                return (await http.post(PATHS["chat"], json=question("chat", name))).json()["choices"][0][
                    "message"
                ]["content"]

            upstream.answer(status=500)
            assert [await answer(name) for name in ("safe", "spread", "spread")] == [
                "[mock] Hi",
                "Hello.",
                "[mock] Hi",
            ]
            assert (await answer("lab/qwen"), upstream.headers[-1]["x-lab"]) == ("Hello.", "lab-secret-1")
            assert (await answer("private/qwen"), upstream.headers[-1]["authorization"]) == (
                "Hello.",
                "Basic abc",
            )
    assert "sk-for-openai" not in str(upstream.headers)
    assert upstream.bodies[-1]["messages"][0]["content"] == "House rules."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modles: {}", "Did you mean 'models'?"),
        ("models: {a: {model: 'openai:m', base_ur: x}}", "models: a: A model has no option 'base_ur'"),
        ("models: {a: {model: 'openai:m', api_key: x}}", "api_key_env"),
        ("upstreams: {a: {base_url: 'http://127.0.0.1:1', api_key_env: UNSET}}", "Set the variable UNSET"),
        ("models: {a: {fallback: ['anthropic:claude-haiku-4-5']}}", "Set ANTHROPIC_API_KEY"),
        ("limits: {max_calls: 0}", "max_calls must be"),
        ("models: {a: 'mock:', a: 'mock:'}", "duplicate key"),
    ],
)
def test_a_bad_configuration_stops_the_server_from_starting(text, message):
    Path("gateway.yaml").write_text(text)
    assert message in stretto("serve", "--port", "0", "--config", "gateway.yaml", code=2).stderr


def test_a_blueprint_for_another_engine_is_not_served_on_ours():
    Path("desk.yaml").write_text(
        "metadata: {name: desk}\npackage: {name: desk, runtime: langgraph}\nagents: {a: {prompt: Hi}}\n"
        "workflows: {main: {pattern: pipeline, agents: {stages: [a]}}}"
    )
    assert "runtime is 'langgraph'" in stretto("serve", "desk.yaml", "--port", "0", code=2).stderr


def test_the_server_will_not_be_its_own_upstream(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://localhost:8080")
    assert "ANTHROPIC_BASE_URL points at this server" in stretto("serve", code=2).stderr


# Profiles


@pytest.mark.parametrize(
    ("name", "file", "own", "parse"),
    [
        (
            "claude-code",
            ".claude/settings.json",
            '{"theme": "dark", "env": {"ANTHROPIC_MODEL": "mine"}}',
            json.loads,
        ),
        (
            "codex",
            ".codex/config.toml",
            '# My notes\nmodel = "mine"\n\n[tui]\ntheme = "dark"\n',
            tomllib.loads,
        ),
    ],
)
def test_a_profile_replaces_a_users_settings_only_when_asked_and_puts_them_back(
    user_home, name, file, own, parse
):
    (file := user_home / file).parent.mkdir(parents=True)
    file.write_text(own)
    for profile in ("one", "two"):
        stretto("profiles", "create", profile, "--client", name, "--model", f'{profile}"\n')
    assert "already" in stretto("profiles", "activate", "one", code=2).stderr
    assert file.read_text() == own
    stretto("profiles", "activate", "one", "--overwrite")
    stretto("profiles", "activate", "two")
    settings = parse(file.read_text())
    assert (settings.get("model") or settings["env"]["ANTHROPIC_MODEL"]) == 'two"\n'
    assert ("dark" in file.read_text(), file.stat().st_mode & 0o077) == (True, 0)
    listed = stretto("profiles", "list", "--json").stdout
    assert ([each["active"] for each in json.loads(listed)], "stretto-" in listed.replace(str(file), "")) == (
        [False, True],
        False,
    )
    stretto("profiles", "deactivate", "two")
    assert parse(file.read_text()) == parse(own)
    assert ("# My notes" in file.read_text()) == (name == "codex")
    file.write_text("{ broken")
    assert "left as it is" in stretto("profiles", "activate", "one", "--overwrite", code=2).stderr


def test_a_profile_that_cannot_be_written_changes_nothing(user_home):
    stretto("profiles", "create", "good", "--model", "m")
    stretto("profiles", "activate", "good")
    assert (
        "Deactivate"
        in stretto("profiles", "create", "good", "--model", "m", "--client", "codex", code=2).stderr
    )
    stretto("profiles", "create", "bad", "--model", "half a character \udc80")
    assert "left as it is" in stretto("profiles", "activate", "bad", code=2).stderr
    stretto("profiles", "deactivate", "good")
    assert [file.read_text() for file in (user_home / ".claude").iterdir()] == ["{}\n"]


async def test_profiles_over_http(user_home, monkeypatch):
    monkeypatch.setenv("STRETTO_API_KEY", "the-owners-key-1")
    with open_gateway(log_calls=False) as gateway:
        async with client(gateway, "the-owners-key-1") as http:
            made = await http.post(
                "/api/v1/client-proxy/proxy", json={"name": "p", "model": "mock:echo", "api_key": "k"}
            )
            assert (made.json()["base_url"], user_home.exists()) == ("http://gateway", False)
            assert (await http.post("/api/v1/client-proxy/activate", json={"name": "p"})).json()["active"]
            file = user_home / ".claude/settings.json"
            file.write_text(file.read_text().replace('"k"', '"mine"'))
            assert (await http.post("/api/v1/client-proxy/activate", json={"name": "p"})).status_code == 409
            assert (
                await http.post("/api/v1/client-proxy/proxy", json={"name": "../x", "model": "m"})
            ).status_code == 400
            await http.post("/api/v1/client-proxy/deactivate", json={"name": "p"})
    assert json.loads(file.read_text()) == {"env": {"ANTHROPIC_AUTH_TOKEN": "mine"}}


# The real clients

CODING_CLIENTS = {
    "claude-code": ("claude", "-p", "Read note.txt", "--allowedTools", "Read"),
    "codex": ("codex", "exec", "--skip-git-repo-check", "Read note.txt"),
}
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTOUPDATER": "1",
}
QUIET_CODEX = (
    "check_for_update_on_startup = false\n[analytics]\nenabled = false\n[feedback]\nenabled = false\n"
)


@pytest.mark.slow
@pytest.mark.timeout(400)
@pytest.mark.parametrize("name", CODING_CLIENTS)
def test_a_real_coding_client_uses_a_tool_through_every_upstream(name, tmp_path):
    """This file runs again as a program, with an empty home, where there is no network but loopback."""
    if not shutil.which(CODING_CLIENTS[name][0]):
        pytest.skip(f"{CODING_CLIENTS[name][0]} is not on PATH")
    (tmp_path / "user").mkdir()
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    environment = {"PATH": os.environ["PATH"] + ":/usr/sbin", "HOME": str(tmp_path / "user"), **QUIET}
    if not shutil.which("unshare"):
        pytest.skip("unshare is not on PATH")
    if (trial := subprocess.run([*isolated, "true"], env=environment, capture_output=True)).returncode:
        pytest.skip(f"no network namespace can be made here: {trial.stderr.decode().strip()}")
    done = subprocess.run(
        [*isolated, sys.executable, __file__, name], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


async def use_a_tool(name):
    assert not Path("/proc/net/route").read_text().splitlines()[1:], "the namespace has a way out"
    upstream = Upstream()
    await upstream.start()
    note = Path("note.txt").absolute()
    note.write_text("The password is marzipan.")
    call = (
        ("Read", {"file_path": str(note)})
        if name == "claude-code"
        else ("exec_command", {"cmd": "cat note.txt"})
    )

    def script(body):
        if "marzipan" in json.dumps(body):
            return upstream.Answer("It says marzipan.")
        return upstream.Answer(
            "Reading it.", calls=((call[0], json.dumps(call[1])),), thinking="I should read it."
        )

    upstream.default = script
    backends = {
        "chat": "openai:m",
        "responses": "openai-responses:gpt-5-mini",
        "messages": "anthropic:claude-sonnet-4-6",
    }
    models = {
        f"via-{api}": {"model": backend, "base_url": upstream.url, "api_key_env": "DUMMY", "price": [1, 1]}
        for api, backend in backends.items()
    }
    Path("gateway.yaml").write_text(json.dumps({"models": models}))
    if name == "codex":
        (Path.home() / ".codex").mkdir()
        (Path.home() / ".codex/config.toml").write_text(QUIET_CODEX)
    os.environ["CLIENT_KEY"] = stretto("keys", "create", "coder", "--daily-usd", "5").stdout.strip()
    async with served("--config", "gateway.yaml", DUMMY="dummy") as (_, info):
        for api in backends:
            # What the gateway translates must pass the strict checks. What it relays is the client's own.
            upstream.strict = api != ("responses" if name == "codex" else "messages")
            upstream.bodies.clear()
            stretto(
                "profiles",
                "create",
                "p",
                "--client",
                name,
                "--model",
                f"via-{api}",
                "--base-url",
                info["url"],
                "--key-env",
                "CLIENT_KEY",
            )
            stretto("profiles", "activate", "p")
            done = await asyncio.to_thread(
                subprocess.run,
                CODING_CLIENTS[name],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=100,
            )
            assert not upstream.refused, upstream.refused[0][0]
            assert (done.returncode, done.stdout.strip()) == (0, "It says marzipan."), (
                api,
                done.stdout,
                done.stderr,
            )
            assert len(upstream.bodies) == 2, api
            assert api == "chat" or "SIGNED" in json.dumps(upstream.bodies[1]), api
    await upstream.runner.cleanup()


if __name__ == "__main__":
    asyncio.run(use_a_tool(sys.argv[1]))
