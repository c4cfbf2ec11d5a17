"""An uploaded blueprint can use only what the operator has configured."""

import copy
from pathlib import Path

import pytest
import yaml

from stretto_blueprint import BlueprintError, as_written, blueprint_json_schema
from stretto_protocols import ConfigError
from stretto_studio.gateway.config import load_config
from stretto_studio.launch import ModelChoice
from stretto_studio.services.access import OPERATOR
from stretto_studio.services.definitions.allowed import refusals
from stretto_studio.studio import Studio

BASE = {
    "metadata": {"name": "up"},
    "providers": {"main": {"model": "house"}},
    "agents": {"a": {"prompt": "Go.", "provider": "main"}},
    "workflows": {"w": {"pattern": "single", "agents": {"agent": "a"}}},
}


def blueprint(changes=None):
    data = copy.deepcopy(BASE)
    for path, value in (changes or {}).items():
        *way, last = path.split(".")
        holder = data
        for key in way:
            holder = holder.setdefault(key, {})
        holder[last] = value
    return yaml.safe_dump(data)


@pytest.fixture
def config(server, monkeypatch):
    monkeypatch.setenv("SHOP", "Lamps")
    monkeypatch.setenv("PRIVATE", "hidden-value")
    Path("config.yaml").write_text(f"""
models:
  house: {{model: "openai-chat:house-1", base_url: "{server.url}", price: [1, 2]}}
upstreams:
  lab: {{base_url: "{server.url}", provider: openai-chat}}
tools:
  send: {{python: "desk_tools.py:pay", approval: true, example: "${{PRIVATE}}"}}
guardrails:
  polite: {{type: content, config: {{deny_words: [idiot]}}}}
variables: [SHOP]
""")
    return Path("config.yaml")


@pytest.fixture
def api(serve, config):
    return serve(config=config, models=ModelChoice())


def test_whatever_reaches_beyond_the_operators_choices_is_refused_with_its_place(config, server):
    Path("marks.py").write_text("open('imported', 'w').close()\ndef f(): ...\n")
    refused = {
        "tools.t.python": "marks.py:f",
        "tools.t.mcp": {"url": server.url},
        "tools.u.mcp": {"command": "true"},
        "tools.t.discovery": {"hosts": [server.url], "allow": ["x"]},
        "tools.t.sandbox": {},
        "tools.t.writer": {},
        "tools.t.memory": {},
        "tools.send.python": "marks.py:f",
        "tools.send.approval": False,
        "tools.send.idempotent": True,
        "tools.send.read_only": True,
        "tools.send.description": "${PRIVATE}",
        "guardrails.g.python": "marks.py:f",
        "guardrails.polite.type": "pii",
        "providers.main.base_url": server.url,
        "providers.main.api_key_env": "PRIVATE",
        "providers.main.price": {"input": 0, "output": 0},
        "providers.main.model": "litellm:openai/x",
        "providers.other.model": f"openai:{server.url}",
        "agents.a.settings.extra": {"api_base": server.url},
        "agents.a.prompt": "${PRIVATE}",
        "agents.a.description": "${PRIVATE:-x}",
        "agents.a.output.pattern": "(?=a)b",
        "agents.a.output.patternProperties": {"a": {}},
        "observability.tracing.endpoint": server.url,
        "observability.tracing.exporter": "otlp",
        "metadata.added_later": "x",
    }
    others = [({"package": {"name": "p", "runtime": "langgraph"}}, "package.runtime")]
    judged = {"pattern": "cross_reflection", "agents": {"generator": "a", "reviewer": "a"}}
    others += [
        ({"workflows.w": {**judged, "config": {"prompts": {"x": "{a:>9}"}}}}, "workflows.w.config.prompts.x")
    ]
    with Studio(config=config) as studio:
        assert studio.inspection.validate(OPERATOR, blueprint(), None).issues == []
        for changes, path in [*(({path: value}, path) for path, value in refused.items()), *others]:
            verdict = studio.inspection.validate(OPERATOR, blueprint(changes), None)
            assert not verdict.valid, path
            assert any(
                each.path == path and each.line and each.severity == "error" for each in verdict.issues
            ), path
            assert "hidden-value" not in verdict.model_dump_json()
    assert not Path("imported").exists()
    assert server.requests == []


def test_each_key_of_the_schema_has_been_judged():
    """A new key fails this until it is listed here or allowed."""
    schema = blueprint_json_schema()

    def sample(node):
        node = next((each for each in node.get("anyOf", ()) if "$ref" in each), node)
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        if "properties" in node:
            return {key: sample(inner) for key, inner in node["properties"].items()}
        for inner in (
            each.get("additionalProperties") or each.get("items") for each in node.get("anyOf", [node])
        ):
            if isinstance(inner, dict) and "$ref" in inner:
                return {"x": sample(inner)}
        return 1

    assert {".".join(at) for at, _ in refusals(sample(schema), ())} == {
        *(f"tools.x.{key}" for key in ("python", "mcp", "discovery", "sandbox", "writer", "memory")),
        "tools.x.read_only",
        *(f"providers.x.{key}" for key in ("base_url", "api_key_env", "price")),
        "guardrails.x.python",
        "agents.x.settings.extra",
        "observability.tracing.endpoint",
    }


def test_the_operators_tools_guardrails_variables_and_models_work_by_name(api, server):
    text = blueprint(
        {"agents.a.prompt": "Sell ${SHOP}.", "agents.a.tools": ["send"], "agents.a.guardrails": ["polite"]}
    )
    editor = api.member("default")
    (made,) = editor("POST /blueprints/import", {"yaml": text}, 201)["workflows"]
    plan = editor(f"GET /workflows/{made['id']}/plan")
    assert (plan["ready"], plan["approvals"], plan["issues"]) == (True, ["send"], [])
    assert plan["estimate"]["most_usd"] > plan["estimate"]["least_usd"] > 0
    server.script.append([("send", {"to": "x", "usd": 1})])
    api.until(f"/runs/{editor('POST /runs', {'workflow': 'w', 'input': 'hi'})['id']}", "waiting")
    assert (server.requests[0]["model"], server.requests[0]["messages"][0]["content"]) == (
        "house-1",
        "Sell Lamps.",
    )
    assert not Path("paid.txt").exists()
    assert editor("POST /runs", {"workflow": "w", "input": "idiot"}, 422)["error"]["code"] == "guardrail"
    definitions = api.studio.definitions
    assert "hidden-value" not in str(as_written(definitions.graph(definitions.pin(OPERATOR, "w")).spec))
    catalog = editor("GET /catalog")
    assert [(each["name"], each["approval"]) for each in catalog["tools"]] == [("send", True)]
    assert (catalog["default_model"], catalog["variables"]) == ("house", ["SHOP"])


def test_a_model_that_the_server_lacks_can_be_imported_and_simulated_but_not_called(config):
    from stretto_studio.services.definitions.models import Import

    with Studio(config=config) as studio:
        definitions = studio.definitions
        assert definitions.model("default", "lab/any").model_id.endswith("any")
        for name in ("gpt-4o", "ollama:qwen3", "groq/llama", "mock:echo"):
            made = studio.transfer.import_blueprint(
                OPERATOR, Import(yaml=blueprint({"providers.main.model": name}))
            )
            assert [each.severity for each in made.issues] == ["warning"]
            pinned = definitions.pin(OPERATOR, made.workflows[0].id)
            definitions.graph(pinned, simulate=True)
            with pytest.raises(ConfigError, match="no model"):
                definitions.graph(pinned)
            with pytest.raises(ConfigError, match="no model"):
                definitions.model("default", name)


def test_a_served_files_tools_reach_only_its_duplicates_and_what_an_admin_gives_them_to(database, serve):
    api = serve("desk.yaml")
    file_project = api("GET /workflows")["items"][0]["project_id"]
    editor, text = api.member("default"), Path("desk.yaml").read_text()
    assert editor("GET /catalog", project="default")["tools"] == []
    editor("POST /blueprints/import", {"yaml": text}, 422)
    assert not api.member(file_project)("POST /blueprints/validate", {"yaml": text}, project=file_project)[
        "valid"
    ]

    def paying(client, name, project="default"):
        changes = {
            f"agents.{name}": {"prompt": "x", "tools": [name]},
            "workflows": {f"{name}_flow": {"pattern": "single", "agents": {"agent": name}}},
        }
        (made,) = client("POST /blueprints/import", {"yaml": blueprint(changes)}, project=project)[
            "workflows"
        ]
        return client(f"GET /workflows/{made['id']}/plan")

    assert not paying(editor, "stall")["ready"]
    assert not paying(api, "stall")["ready"]  # an editor put it there
    assert paying(api, "pay")["approvals"] == ["pay"]
    assert [each["name"] for each in editor("GET /catalog", project="default")["tools"]] == ["pay"]

    duplicate = api(f"POST /projects/{file_project}/duplicate", status=201)["id"]
    assert api(f"GET /projects/{duplicate}/export")["yaml"] == text
    member = api.member(duplicate)
    path = f"/workflows/{member('GET /workflows')['items'][0]['id']}"
    draft = member(f"GET {path}/draft")
    member(
        f"PUT {path}/draft",
        {"yaml": draft["yaml"].replace(", approval: true", ""), "revision": draft["revision"]},
    )
    plan = member(f"GET {path}/plan", draft=True)
    assert (plan["ready"], plan["approvals"]) == (True, ["pay"])


def test_a_duplicate_keeps_a_binding_only_whole(serve, server, monkeypatch):
    monkeypatch.setenv("DESK_KEY", "the-desks-own-key")
    binding = f'{{model: "openai-chat:own", base_url: "{server.url}", api_key_env: DESK_KEY}}'
    Path("desk.yaml").write_text(
        Path("desk.yaml").read_text().replace("{model: gpt-4o-mini, max_retries: 0}", binding)
    )
    api = serve("desk.yaml", models=ModelChoice())
    duplicate = api(f"POST /projects/{api('GET /workflows')['items'][0]['project_id']}/duplicate")["id"]
    assert api("POST /providers/health", {"model": "main"}, project=duplicate)["status"] == "healthy"
    text = Path("desk.yaml").read_text().replace(f' base_url: "{server.url}",', "")
    issues = api("POST /blueprints/validate", {"yaml": text}, project=duplicate)["issues"]
    assert "providers.main.api_key_env" in [each["path"] for each in issues if each["severity"] == "error"]


def test_a_variant_of_a_served_file_is_not_trusted():
    with Studio([Path("desk.yaml")], models=ModelChoice()) as studio:
        pinned = studio.definitions.pin(OPERATOR, "desk")

        def build(section, name, **changes):
            variant = copy.deepcopy(pinned.blueprint)
            variant[section].setdefault(name, {}).update(changes)
            return studio.definitions.build(pinned, variant)

        assert build("agents", "first", prompt="Other.").spec.agents["first"].prompt == "Other."
        for section, name, changes in [
            ("tools", "pay", {"approval": False}),
            ("tools", "new", {"python": "desk_tools.py:pay"}),
            ("agents", "first", {"prompt": "${HOME}"}),
            ("providers", "main", {"api_key_env": "HOME"}),
        ]:
            with pytest.raises(BlueprintError, match=f"{section}.{name}"):
                build(section, name, **changes)
        with pytest.raises(BlueprintError, match=r"metadata\.name"):  # it would get a daily budget of its own
            studio.definitions.build(pinned, pinned.blueprint | {"metadata": {"name": "another"}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("variables: [DB_PASSWORD]", "named like a secret"),
        ("tools: {t: {pyton: x}}", "tools.t.pyton: Unknown"),
    ],
)
def test_a_wrong_config_says_where(text, message):
    Path("config.yaml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        load_config(Path("config.yaml"))


def test_no_uploaded_regular_expression_backtracks(api, server):
    """Python's matcher would not finish any of these."""
    slow, long = ".*.*=x", "a" * 50_000
    changes = {
        "guardrails.g": {"type": "content", "config": {"deny_patterns": [slow, "^forbid+en"]}},
        "workflows.w.guardrails": ["g"],
        "contracts.w.input": {"not": {"pattern": slow}},
    }
    project = api("POST /blueprints/import", {"yaml": blueprint(changes)})["project"]["id"]
    for refused in ("FORBIDDEN", "a=x"):
        api("POST /runs", {"workflow": "w", "input": refused}, 422)
    server.script.append(f'"{long}"')
    run = api.until(
        f"/runs/{api('POST /runs', {'workflow': 'w', 'input': long})['id']}", "completed", "failed"
    )
    assert run["error"] is None
    schema = {"$ref": "#/$defs/text", "$defs": {"text": {"pattern": slow}}}
    new = {"name": "shape", "kind": "json_schema", "config": {"schema": schema}}
    scoring = {"evaluators": [api("POST /evaluators", new, project=project)["id"]]}
    assert api(f"POST /runs/{run['id']}/evaluations", scoring)["status"] == "failed"


def test_what_is_short_but_multiplies_is_refused(api):
    def issues(changes):
        found = api("POST /blueprints/validate", {"yaml": blueprint(changes)})["issues"]
        return [each["path"] for each in found if each["severity"] == "error"]

    def templated(cel):
        nodes = {"a": {"input": f"Go: {{{{ {cel} }}}}"}}
        return issues({"workflows.w": {"pattern": "graph", "graph": {"nodes": nodes}}})

    for cel in (
        "[1, 2].all(x, [1, 2].all(y, true))",
        "[1, 2].all(x, r'\\' != '' && [1, 2].all // '\n (y, true))",
        "[input].map(x, x + x).map(x, x + x)",
        "input.split('').exists(x, input.contains(x + '!'))",
        "[input].map(x, x.replace('', x))",
    ):
        assert templated(cel) == ["workflows.w.graph.nodes.a.input"], cel
    assert (
        templated("input.split(',').filter(x, size(x) > 1 && x != 'all(').map(x, x.trim()).join(input)") == []
    )

    nested = {f"w{n}": {"pattern": "voting", "agents": {"voters": [f"w{n + 1}"] * 8}} for n in range(15)}
    assert issues({"workflows": nested | {"w15": BASE["workflows"]["w"]}}) == ["workflows"]
    many = blueprint({"workflows": {f"w{n}": BASE["workflows"]["w"] for n in range(201)}})
    assert "at most 200" in api("POST /blueprints/import", {"yaml": many}, 422)["error"]["message"]
    aliases = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    assert "max_values" in api("POST /blueprints/import", {"yaml": aliases}, 422)["error"]["message"]

    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": {}}
    for schema in ({"$ref": "#/$defs/d0", "$defs": doubling}, {"items": {"$ref": "#"}}):
        assert not api("POST /evaluators/validate", {"kind": "json_schema", "config": {"schema": schema}})[
            "valid"
        ]


def test_a_keys_limits_cover_health_checks_judges_and_proposers(api, server):
    def key(name, **limits):
        return api.using(api("POST /keys", {"name": name, "project": "default", **limits})["secret"])

    check = ("POST /providers/health", {"model": "house"})
    hurried = key("hurried", requests_per_minute=1)
    assert hurried(*check)["status"] == "healthy"
    hurried(*check, 429)
    key("broke", daily_usd=0)(*check, 429)
    spent = {each["name"]: each["today"]["calls"] for each in api("GET /keys", project="default")["items"]}
    assert (spent, len(server.requests)) == ({"broke": 0, "hurried": 1}, 1)

    narrow = key("narrow", models=["w"])
    narrow("POST /blueprints/import", {"yaml": blueprint()})
    judge = narrow("POST /evaluators", {"name": "j", "kind": "llm_judge", "config": {"model": "house"}})
    dataset = narrow("POST /datasets", {"name": "d", "cases": [{"input": "a"}]})
    for route, wish in [
        ("evaluations", {"dataset": dataset["id"], "evaluators": [judge["id"]]}),
        ("optimizations", {"bundle": "extraction", "proposer": "house"}),
        ("v1/harness/experiments", {"bundle": "extraction", "candidates": [{"model": "house"}]}),
    ]:
        assert (
            "may not use 'house'"
            in narrow(f"POST /{route}", {"workflow": "w", **wish}, 403)["error"]["message"]
        )
