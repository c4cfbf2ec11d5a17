import asyncio
import json
import logging
import os
import shutil
import signal

import pytest

from stretto_patterns import Agent, ConfigError, MockLLM, RunPaused, ToolCall, ToolError, UseResult
from stretto_toolkit import MCPConnectionError, MCPInterruptedError, MCPServerManager


def manage(server, **options):
    return MCPServerManager({"mcpServers": {"small": server}}, **options)


def by_name(manager):
    return {tool.remote_name: tool for tool in manager.get_all_tools()}


def user_of(manager, *calls):
    llm = MockLLM([*calls, lambda request: request.messages[-1].content])
    return Agent("user", llm, tools=manager.get_all_tools())


async def test_an_agent_uses_the_tools_of_every_page_and_each_call_is_traced(small, bus):
    async with manage(small) as manager:
        agent = user_of(manager, ToolCall("delete_thread", {"text": "7"})).set_trace_bus(bus)
        assert (await agent.run("go")).content == "delete_thread 7"
        tools = by_name(manager)
        assert [name for name, tool in tools.items() if tool.idempotent] == ["read", "pid", "env"]
        assert tools["files.list"].name.startswith("files_list_")
        assert await tools["files.list"](text="x") == "files.list x"
        assert await tools["picture"]() == "[image image/png: not shown]"
        with pytest.raises(ToolError, match="fail why"):
            await tools["fail"](text="why")
        with pytest.raises(ValueError, match="text: 5 is not of type 'string'"):
            await tools["read"](text=5)
    assert [event.payload["tool"] for event in bus.of("tool_end")] == ["delete_thread"]


async def test_opened_in_one_task_used_in_ten_and_closed_in_another(small, caplog):
    manager = manage(small)
    await asyncio.create_task(manager.__aenter__())
    tools = by_name(manager)
    pid = int(await tools["pid"]())
    answers = await asyncio.gather(*(tools["delete_thread"](text=str(n)) for n in range(10)))
    await asyncio.create_task(manager.aclose())
    assert answers == [f"delete_thread {n}" for n in range(10)]
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
    with pytest.raises(MCPConnectionError, match="was closed"):
        await tools["pid"]()


def test_tools_work_from_plain_code_and_several_loops(small):
    with manage(small) as manager:
        agent = user_of(manager, ToolCall("pid"))
        assert agent.run_sync("go").content == asyncio.run(agent.run("go")).content


@pytest.mark.parametrize("tool", ["read", "delete_thread"])
async def test_after_its_process_dies_the_next_calls_work_and_run_once(small, calls, tool):
    async with manage(small) as manager:
        tools = by_name(manager)
        os.kill(int(await tools["pid"]()), signal.SIGKILL)
        assert await asyncio.gather(*(tools[tool](text="a") for _ in range(3))) == [f"{tool} a"] * 3
    assert calls.read_text().split() == ["pid", tool, tool, tool]


@pytest.mark.parametrize("kind", ["http", "sse"])
async def test_over_http_the_next_call_works_after_a_restart(serve, official, kind):
    def app():
        return official().streamable_http_app() if kind == "http" else official().sse_app()

    first = serve(app())
    async with manage({"url": first.url + ("/mcp" if kind == "http" else "/sse")}) as manager:
        read = by_name(manager)["read"]
        assert await read(city="Oslo") == "sunny in Oslo"
        first.stop()
        second = serve(app(), first.port)
        assert await read(city="Rome") == "sunny in Rome"
        second.stop()
        with pytest.raises(MCPConnectionError, match="Cannot reach the MCP server 'small'"):
            await read(city="Bern")
    assert official.log == ["Oslo", "Rome"]


async def test_a_call_that_is_cut_off_is_left_to_a_person(small, calls):
    async with manage(small) as manager:
        agent = user_of(manager, ToolCall("die"))
        with pytest.raises(RunPaused) as pause:
            await agent.run("go")
        (question,) = pause.value.pending
        assert question.kind == "unknown_outcome"
        assert (await agent.resume(pause.value.run_id, {question.id: UseResult("done")})).content == "done"
        assert await by_name(manager)["read"](text="on") == "read on"
    assert calls.read_text().split() == ["die", "read"]


async def test_a_slow_call_times_out_and_the_next_works(small):
    async with manage(small | {"timeout": 0.3}) as manager:
        with pytest.raises(MCPInterruptedError, match=r"timeout=0\.3"):
            await by_name(manager)["hang"]()
        assert await by_name(manager)["read"](text="on") == "read on"


async def test_allowing_read_does_not_allow_delete_thread(small):
    async with manage(small | {"allow": ["read"]}) as manager:
        assert list(by_name(manager)) == ["read"]


@pytest.mark.parametrize(
    ("own", "rule"),
    [
        (["delete_.*"], False),
        (False, "writes"),
        (False, ["delete_thread"]),
        (False, lambda server, tool, arguments: arguments["text"] == "b"),
    ],
)
async def test_approval_rules(small, calls, own, rule):
    async with manage(small | {"approval": own}, approval=rule) as manager:
        agent = user_of(manager, ToolCall("read", {"text": "a"}), ToolCall("delete_thread", {"text": "b"}))
        with pytest.raises(RunPaused) as pause:
            await agent.run("go")
        assert calls.read_text().split() == ["read"]
        await agent.resume(pause.value.run_id, {pause.value.pending[0].id: True})
    assert calls.read_text().split() == ["read", "delete_thread"]


async def test_a_misspelt_approval_rule_is_refused(small):
    with pytest.raises(ConfigError, match="Did you mean 'delete_thread'"):
        await manage(small | {"approval": ["delete_tread"]}).__aenter__()


async def test_a_name_that_two_servers_have_gets_a_prefix(small, tmp_path):
    servers = {"a": small | {"allow": ["read", "pid"]}, "b": small | {"allow": ["read"]}}
    (path := tmp_path / "mcp.json").write_text(
        json.dumps({"mcpServers": servers | {"c": {"disabled": True}}})
    )
    async with MCPServerManager(path) as manager:
        assert [tool.name for tool in manager.get_all_tools()] == ["a_read", "pid", "b_read"]
        assert [tool.name for tool in manager.get_tools("b")] == ["b_read"]


async def test_a_server_gets_only_its_own_variables_and_a_key_is_masked(small, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "tok-51f0c2d9e7")
    async with manage(small | {"env": {"GIVEN": "${SHOP_TOKEN}", "MODE": "${NO_SUCH:-test}"}}) as manager:
        env = by_name(manager)["env"]
        assert [await env(text=name) for name in ("SHOP_TOKEN", "MODE")] == ["unset", "test"]
        assert (await user_of(manager, ToolCall("env", {"text": "GIVEN"})).run("go")).content == "[secret]"


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ({}, "either 'command' or 'url'"),
        ({"comand": "x"}, "Did you mean 'command'"),
        ({"command": "x", "type": "sse"}, "does not go with"),
        ({"command": "x", "args": "-y"}, "args: Input should be a valid list"),
        ({"command": "${NO_SUCH_VARIABLE}"}, "needs the environment variable NO_SUCH_VARIABLE"),
        ("x", "looks like"),
    ],
)
def test_a_bad_configuration_is_explained(server, message):
    with pytest.raises(ConfigError, match=message):
        manage(server)


async def test_a_server_that_cannot_start_or_never_answers_is_named(small, tmp_path):
    with pytest.raises(MCPConnectionError, match=r"'small'.*No such file"):
        await manage({"command": str(tmp_path / "missing")}).__aenter__()
    silent = small | {"args": ["-S", "-c", "import sys; sys.stdin.read()"]}
    with pytest.raises(MCPConnectionError, match=r"connect_timeout=0\.2"):
        await manage(silent, connect_timeout=0.2).__aenter__()


@pytest.mark.slow
async def test_a_published_server():
    program = shutil.which("mcp-server-everything") or pytest.skip("needs mcp-server-everything from npm")
    async with manage({"command": program, "args": ["stdio"]}) as manager:
        reply = await user_of(manager, ToolCall("get-sum", {"a": 20, "b": 22})).run("go")
        assert "42" in reply.content
        assert "héllo" in await by_name(manager)["echo"](message="héllo")
        assert "image/png" in await by_name(manager)["get-tiny-image"]()


@pytest.mark.parametrize("kind", [iter, frozenset])
async def test_approval_holds_whatever_collection_names_the_tools(small, kind):
    async with manage(small, approval=kind(["delete_thread"])) as manager:
        assert [tool.name for tool in manager.get_all_tools() if tool.approval] == ["delete_thread"]
    with pytest.raises(ConfigError, match="matches no tool"):
        await manage(small, approval=kind(["delete"])).__aenter__()
    with pytest.raises(ConfigError, match="approval is"):
        manage(small, approval=None)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, ["read", "pid", "env"]),
        ({"read_only": ["picture"]}, ["picture"]),
        ({"idempotent": ["pid"]}, ["pid"]),
    ],
)
async def test_the_configuration_overrules_a_server_about_what_only_reads(small, given, expected):
    async with manage(small | given | {"approval": "writes"}) as manager:
        readers = [tool for tool in manager.get_all_tools() if tool.read_only]
    assert [tool.name for tool in readers] == expected
    assert all(tool.idempotent and not tool.approval for tool in readers)


async def test_a_server_that_ends_at_once_is_named_by_its_command(small):
    with pytest.raises(MCPConnectionError, match=r"its command, .*python.*, ended.*stderr"):
        await manage(small | {"args": ["-c", "pass"]}).__aenter__()
