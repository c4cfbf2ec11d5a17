"""What a blueprint says about its tools, with the packages that provide and evaluate them."""

import json
from pathlib import Path

import pytest

from stretto_blueprint import BlueprintError, compile_blueprint, load_blueprint_from_str
from stretto_context import LocalMemoryStore
from stretto_optimization import contains, evaluate
from stretto_patterns import ConfigError, MockLLM, ToolCall

SMALL_SERVER = Path(__file__).parent.parent / "packages/toolkit/tests/stdio_server.py"


def obeys(request):
    last = request.messages[-1]
    return last.content if last.role == "tool" else ToolCall(*json.loads(last.content))


def build(entry, **options):
    data = {
        "metadata": {"name": "aide"},
        "tools": {"t": entry},
        "agents": {"aide": {"prompt": "Help.", "tools": ["t"]}},
        "workflows": {"w": {"pattern": "single", "agents": {"agent": "aide"}}},
    }
    spec = load_blueprint_from_str(json.dumps(data), "json")
    return compile_blueprint(spec, model=MockLLM([obeys]), **options)


REMEMBER = json.dumps(["remember", {"content": "Lives in Porto"}])
RECALL = json.dumps(["recall", {"query": "Where do they live?"}])


async def said(entry, task, user, **options):
    with build(entry, **options) as graph:
        return (await graph.run("w", task, user=user)).output


async def test_memory_outlives_the_graph_and_belongs_to_one_user():
    await said({"memory": {}}, REMEMBER, "ana")
    assert "Porto" in await said({"memory": {}}, RECALL, "ana")
    assert "Porto" not in await said({"memory": {}}, RECALL, "bo")
    assert await LocalMemoryStore().delete_user("ana") == 1
    with pytest.raises(ConfigError, match="--user ana"):
        await said({"memory": {}}, REMEMBER, None)


@pytest.mark.parametrize(("options", "user"), [({}, "ana"), ({"user": "me"}, None)])
async def test_scopes_share_no_memory(either_database, monkeypatch, options, user):
    if isinstance(either_database, str):
        monkeypatch.setenv("STRETTO_DATABASE_URL", either_database)
    entry = {"memory": options | {"can_forget": True}}
    await said(entry, REMEMBER, user, scope="one")
    assert "Porto" in await said(entry, RECALL, user, scope="one")
    assert "Porto" not in await said(entry, RECALL, user, scope="two")
    assert "Porto" not in await said(entry, RECALL, user)
    (kept,) = await LocalMemoryStore(either_database if isinstance(either_database, str) else None).recall(
        user=f"one/{user or 'me'}"
    )
    forget = json.dumps(["forget", {"id": kept.id}])
    assert await said(entry, forget, user, scope="two") != "Forgotten."
    assert await said(entry, forget, user, scope="one") == "Forgotten."


async def test_an_evaluation_recalls_but_does_not_remember():
    entry = {"memory": {"user": "me"}}
    await said(entry, REMEMBER, None)
    with build(entry) as graph:
        result = await evaluate(graph.workflow("w"), [(RECALL, "Porto"), (REMEMBER, "x")], contains())
    assert (result.passed, result.skipped) == (1, 1)


@pytest.mark.parametrize(("entry", "passed"), [({"read_only": True}, 1), ({"idempotent": True}, 0)])
async def test_an_evaluation_runs_what_is_marked_read_only(entry, passed):
    with build(entry, tools={"t": lambda: "shipped"}) as graph:
        assert graph.agents["aide"].tools[0].idempotent
        result = await evaluate(graph.workflow("w"), [('["t", {}]', "shipped")], contains())
    assert (result.passed, result.skipped) == (passed, 1 - passed)


async def test_an_mcp_servers_python_is_our_own(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    entry = {"mcp": {"command": "python", "args": [str(SMALL_SERVER), str(tmp_path / "log")]}}
    assert await said(entry, json.dumps(["read", {"text": "it"}]), None) == "read it"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"read_only": True, "idempotent": False}, "always idempotent"),
        ({"read_only": True, "memory": {}}, "'remember' writes"),
        ({"memory": {"k": 0}}, "tools.t.memory.k"),
        ({"python": "sys:path"}, "This is a list.*memory: {}"),
    ],
)
def test_a_wrong_entry_is_explained(entry, message):
    with pytest.raises(BlueprintError, match=message):
        build(entry)
