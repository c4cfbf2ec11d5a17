"""The toolkit and the factory with real journals, budgets, blueprints and the command."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from typer.testing import CliRunner

from stretto_blueprint import BlueprintError, compile_blueprint, load_blueprint_from_str
from stretto_compress import CostBudget
from stretto_patterns import (
    Agent,
    AgentFactory,
    BudgetExceededError,
    MetaOrchestrator,
    MockLLM,
    RunPaused,
    ToolCall,
)
from stretto_studio.cli import app
from stretto_toolkit import MCPServerManager, ToolWriter
from stretto_trace import Journal, drill

SMALL_SERVER = Path(__file__).parent.parent / "packages/toolkit/tests/stdio_server.py"
STRETTO = ["-c", "from stretto_studio.cli import main; main()"]

# Every model answers from its request alone, so a new process needs no script position.
TEAM = """
import os, signal, sys
from stretto_patterns import Agent, MetaOrchestrator, MockLLM, ToolCall, tool
from stretto_toolkit import Sandbox, ToolStore, ToolWriter

SPEC = {
    "name": "double", "description": "Twice n.", "code": "return args['n'] * 2",
    "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}},
    "examples": [{"args": {"n": 1}, "expected": 2}],
}
PLAN = {
    "agents": [
        {"name": "maths", "system_prompt": "maths", "tools": ["write_tool"]},
        {"name": "boss", "system_prompt": "boss", "tools": ["spawn_agent", "send"]},
        {"name": "editor", "system_prompt": "editor", "tools": ["run_tool"]},
    ],
    "subtasks": [
        {"id": "sum", "task": "Double 21.", "agents": ["maths"]},
        {"id": "mail", "task": "Tell Kim.", "agents": ["boss"]},
        {"id": "end", "task": "Double 50.", "agents": ["editor"], "depends_on": ["sum", "mail"]},
    ],
}
def double(n):
    return ToolCall("run_tool", {"name": "double", "arguments": {"n": n}})
TURNS = {
    "maths": [ToolCall("write_tool", {"need": "Double a number."}), double(21)],
    "boss": [ToolCall("spawn_agent", dict(name="clerk", system_prompt="clerk", task="Go.", tools=["send"]))],
    "clerk": [ToolCall("send")],
    "editor": [double(50)],
}
SANDBOX = Sandbox()

def build(store=None, log=lambda line: None):
    def answer(request):
        who, kind = request.messages[0].content[:6], request.output and request.output.name
        log(f"{who}:{kind}:{len(request.messages)}")
        if kind == "TeamPlan":
            return PLAN
        if kind == "GeneratedToolSpec":
            return SPEC if len(request.messages) > 2 else SPEC | {"code": "return 0"}
        if kind == "self_rating":
            return {"self_confidence": 0.9, "uncertain_about": [], "outside_my_capability": False}
        turn = sum(message.role == "tool" for message in request.messages)
        return TURNS[who][turn] if turn < len(TURNS[who]) else request.messages[-1].content

    async def send() -> str:
        log("sent")
        return "sent"

    llm = MockLLM([answer])
    tools = [send, ToolWriter(llm, SANDBOX, store)]
    planner = Agent("planner", llm, "plan")
    return MetaOrchestrator(planner, tools, max_depth=2, max_concurrency=1, plan_cache=False)

if __name__ == "__main__":
    from stretto_trace import Journal

    def log(line):
        if line == sys.argv[1]:
            os.kill(os.getpid(), signal.SIGKILL)
        with open("world", "a") as world:
            world.write(line + "\\n")

    store = ToolStore("tools.db", promote_after=2)
    with Journal("runs.db") as journal:
        result = build(store, log).set_journal(journal).run_sync("Go.", run_id="r", user="kim")
    versions = [kept.version for kept in store.tools("kim")]
    print(result.output, result.metadata["subtasks"]["sum"]["output"], versions)
"""


def test_a_team_that_spawned_agents_and_wrote_a_tool_resumes_after_kills(tmp_path):
    def run(dies_at):
        return subprocess.run(
            [sys.executable, "-c", TEAM, dies_at], cwd=tmp_path, capture_output=True, text=True
        )

    # While the tool is being repaired, and after a grandchild's side effect.
    for moment in ("You wr:GeneratedToolSpec:4", "clerk:None:4"):
        assert (killed := run(moment)).returncode == -signal.SIGKILL, killed.stderr
    assert (done := run("never")).stdout == "100 42 [1]\n", done.stderr
    world = (tmp_path / "world").read_text().splitlines()
    assert "sent" in world
    assert len(world) == len(set(world)) == 16


@pytest.mark.slow
async def test_that_team_passes_the_crash_drill():
    exec(TEAM, team := {"__name__": "team"})
    report = await drill(team["build"], "Go.", real_tools=True)
    assert report.ok, report


PLAN = {
    "agents": [{"name": "a", "system_prompt": "Work.", "tools": ["write_tool"]}],
    "subtasks": [{"id": "s", "task": "Work.", "agents": ["a"]}],
}


@pytest.mark.parametrize("holder", ["orchestrator", "planner", "parent"])
async def test_a_budget_binds_spawned_agents_and_their_tool_writer_across_a_resume(holder, tmp_path):
    author = MockLLM(["x" * 400], price=(0, 1000))  # ten cents a draft
    writer = ToolWriter(author, max_repairs=50)
    worker, budget = MockLLM([ToolCall("write_tool", {"need": "Anything."})]), CostBudget(usd=0.35)
    if holder == "parent":
        spawn = ToolCall("spawn_agent", {"task": "Work.", **PLAN["agents"][0]})
        tools = [*writer.get_all_tools(), AgentFactory(None, worker).as_tool()]
        flow = Agent("parent", MockLLM([spawn]), tools=tools).set_budget(budget)
    else:
        flow = MetaOrchestrator(Agent("planner", MockLLM([PLAN])), [writer], worker)
        (flow.planner if holder == "planner" else flow).set_budget(budget)
    with Journal(tmp_path / "runs.db") as journal:
        for _ in range(2):
            with pytest.raises(BudgetExceededError):
                await flow.set_journal(journal).run("Go.", run_id="r")
        assert 0.3 <= journal.get("r").usage.cost <= 0.35 + 1e-9


def blueprint(tools, workflow="{pattern: single, agents: {agent: a}}"):
    text = {
        "metadata": {"name": "kit"},
        "tools": tools,
        "agents": {"a": {"prompt": "Work.", "tools": [*tools]}},
    }
    lines = [f"{key}: {json.dumps(value)}" for key, value in text.items()]
    return "\n".join([*lines, f"workflows: {{main: {workflow}}}"])


def small(tmp_path, **options):
    return {
        "mcp": {
            "command": sys.executable,
            "args": ["-S", str(SMALL_SERVER), str(tmp_path / "calls")],
            **options,
        }
    }


def last(request):
    return " ".join(message.content for message in request.messages if message.role == "tool")


async def test_a_blueprint_gives_an_agent_each_kind_of_tool(tmp_path):
    tools = {
        "files": small(tmp_path, allow=["pid", "delete_thread"], approval="writes"),
        "python": {"sandbox": {"timeout_seconds": 2}},
        "author": {"writer": {"keep": True}},
        "screen": {"ui": {"components": ["badge"]}},
        "finder": {"discovery": {"hosts": ["http://127.0.0.1:1"], "allow": ["read"]}},
    }
    badge = {"component_type": "badge", "component_id": "b", "data": {"text": "ok"}}
    calls = [ToolCall("pid"), ToolCall("python", {"code": "6 * 7"}), ToolCall("show_component", badge)]
    llm = MockLLM([calls, ToolCall("delete_thread", {"text": "7"}), last])
    with compile_blueprint(load_blueprint_from_str(blueprint(tools)), model=llm) as graph:
        with pytest.raises(RunPaused) as pause:
            await graph.run("main", "Go.")
        result = await graph.resume("main", pause.value.run_id, {pause.value.pending[0].id: True})
    pid, rest = result.output.split(" ", 1)
    assert rest == """{"output":42} Shown as 'b'. delete_thread 7"""
    assert {"write_tool", "saved_tools", "find_tools"} < {spec.name for spec in llm.last_request.tools}
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)


async def test_a_blueprints_planner_lends_its_tools_and_a_simulation_starts_nothing():
    workflow = "{pattern: meta_orchestrator, agents: {planner: a}, config: {confidence_threshold: null}}"
    plan = PLAN | {"agents": [PLAN["agents"][0] | {"tools": ["python"]}]}
    llm = MockLLM([plan, ToolCall("python", {"code": "6 * 7"}), last])
    with compile_blueprint(
        load_blueprint_from_str(blueprint({"python": {"sandbox": {}}}, workflow)), model=llm
    ) as graph:
        assert (await graph.run("main", "Go.")).output == '{"output":42}'
    unreal = blueprint({"files": {"mcp": {"command": "no-such-program"}}}, workflow.replace("null", "0.5"))
    with compile_blueprint(load_blueprint_from_str(unreal), simulate=True) as graph:
        result = await graph.run("main", "Go.")
    assert ("[simulated]" in result.output, result.metadata["replans"]) == (True, 0)


async def test_a_graph_node_calls_a_servers_one_allowed_tool(tmp_path):
    workflow = (
        "{pattern: graph, graph: {start: n, nodes: {n: {tool: files, arguments: {text: '{{ input }}'}}}}}"
    )
    one, many = (
        load_blueprint_from_str(blueprint({"files": small(tmp_path, allow=[names])}, workflow))
        for names in ("read", "read|pid")
    )
    with compile_blueprint(one, model=MockLLM()) as graph:
        assert (await graph.run("main", "hi")).output == "read hi"
    with pytest.raises(BlueprintError, match="A node calls one tool"):
        compile_blueprint(many, model=MockLLM())


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ({"t": {"mcp": {"comand": "x"}}}, "Did you mean 'command'"),
        ({"t": {"mcp": {"command": "./no-such-program"}}}, "Cannot reach the MCP server 't'"),
        ({"t": {"mcp": {"command": "x", "approval": "write"}}}, "Did you mean 'writes'"),
        ({"t": {"sandbox": {"packages": ["numpy"]}}}, "needs the tier bubblewrap"),
        ({"t": {"sandbox": {}, "ui": {}}}, "only one of"),
        ({"t": {"ui": {"components": ["chrat"]}}}, "Did you mean 'chart'"),
        ({"t": {"discovery": {"allow": ["x"]}}}, "there is no default"),
        ({"t": {"ui": {}}, "u": {"ui": {}}}, "Two of these entries"),
    ],
)
def test_a_faulty_entry_is_refused_with_its_line(tools, message):
    with pytest.raises(BlueprintError, match=message) as error:
        compile_blueprint(load_blueprint_from_str(blueprint(tools)), model=MockLLM())
    assert all(issue.line in (2, 3) for issue in error.value.issues)


@pytest.mark.slow
async def test_the_official_client_uses_stretto_mcp_and_a_person_approves_from_the_command_line(tmp_path):
    (file := tmp_path / "kit.yaml").write_text(blueprint({"pay": {"approval": True, "example": "paid"}}))
    home = ["--home", str(tmp_path / "home")]
    process = StdioServerParameters(
        command=sys.executable, args=[*STRETTO, "mcp", str(file), "--simulate", *home]
    )
    async with Client(process) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["main"]
        waiting = (await client.call_tool("main", {"input": "Pay."})).structured_content
        assert waiting["status"] == "waiting"
        subprocess.run([sys.executable, *STRETTO, "runs", "approve", waiting["run_id"], *home], check=True)
        done = await client.call_tool("main", {"input": "Pay.", "run_id": waiting["run_id"]})
    assert (done.is_error, done.content[0].text) == (False, "[simulated] An answer from a.")


def test_stretto_mcp_refuses_an_unknown_workflow(tmp_path):
    (file := tmp_path / "kit.yaml").write_text(blueprint({}))
    result = CliRunner().invoke(app, ["mcp", str(file), "man", "--simulate"])
    assert (result.exit_code, result.stdout) == (2, "")
    assert "Did you mean 'main'" in result.stderr


@pytest.mark.slow
async def test_stretto_mcp_over_http(tmp_path):
    (file := tmp_path / "kit.yaml").write_text(blueprint({}))
    command = [sys.executable, *STRETTO, "mcp", str(file), "--simulate", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = server.stderr.readline() + server.stderr.readline()
            url, header = re.search(r"(http\S+)\n.*(Bearer \S+)", said).groups()
            config = {"mcpServers": {"kit": {"url": url, "headers": {"Authorization": header}}}}
            async with MCPServerManager(config) as manager:
                assert "[simulated]" in await manager.get_all_tools()[0](input="Go.")
        finally:
            server.send_signal(signal.SIGINT)
        assert server.wait() == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
async def test_closing_a_blueprint_ends_its_sandboxes_workers():
    def children():
        return {
            pid for file in Path("/proc/self/task").glob("*/children") for pid in file.read_text().split()
        }

    before, llm = children(), MockLLM([ToolCall("python", {"code": "6 * 7"}), last])
    with compile_blueprint(
        load_blueprint_from_str(blueprint({"python": {"sandbox": {}}})), model=llm
    ) as graph:
        await graph.run("main", "Go.")
        assert children() - before
    assert not children() - before
