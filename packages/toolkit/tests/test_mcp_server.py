import pytest
from mcp import Client

from stretto_patterns import (
    Agent,
    AgentFactory,
    ConfigError,
    MemoryJournal,
    MetaOrchestrator,
    MockLLM,
    Pipeline,
    ToolCall,
    tool,
)
from stretto_toolkit import MCPConnectionError, MCPServerManager, create_stretto_server, mcp_http_app


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_official_client_runs_a_workflow(mode):
    flows = {"echo": Pipeline([Agent("a", MockLLM())]), "broken": Agent("b", MockLLM([KeyError("private")]))}
    async with Client(create_stretto_server(flows), mode=mode) as client:
        assert [each.name for each in (await client.list_tools()).tools] == ["echo", "broken"]
        done = await client.call_tool("echo", {"input": "hi"})
        assert (done.is_error, done.content[0].text) == (False, "[mock] hi")
        for name, arguments, message in [
            ("echo", {}, "'input' is a required property"),
            ("eco", {}, "Did you mean 'echo'"),
            ("broken", {"input": "x"}, "failed with a KeyError"),
        ]:
            failed = await client.call_tool(name, arguments)
            assert failed.is_error
            assert message in failed.content[0].text
            assert "private" not in failed.content[0].text


async def test_a_waiting_run_is_answered_by_its_owner_and_then_fetched():
    paid = []
    pay = tool(lambda: paid.append(1), name="pay", approval=True)
    clerk = Agent("clerk", MockLLM([ToolCall("pay"), "Paid."]), tools=[pay]).set_journal(MemoryJournal())
    async with Client(create_stretto_server([clerk])) as client:
        waiting = (await client.call_tool("clerk", {"input": "pay"})).structured_content
        again = {"input": "pay", "run_id": waiting["run_id"]}
        assert (await client.call_tool("clerk", again)).structured_content["status"] == "waiting"
        assert not paid
        await clerk.resume(waiting["run_id"], {waiting["pending"][0]["id"]: True})
        assert (await client.call_tool("clerk", again)).content[0].text == "Paid."
    assert paid == [1]


async def test_the_factory_and_the_planner():
    plan = {
        "agents": [{"name": "a", "system_prompt": "Do."}],
        "subtasks": [{"id": "s", "task": "Do it.", "agents": ["a"]}],
    }
    meta = MetaOrchestrator(Agent("p", MockLLM([plan])), [], MockLLM(["solved"]), confidence_threshold=None)
    server = create_stretto_server(factory=AgentFactory([], MockLLM()), meta=meta, max_agents=1)
    async with Client(server) as client:

        async def said(tool_name, /, **arguments):
            return (await client.call_tool(tool_name, arguments)).content[0].text

        assert "no tool 'shell'" in await said("create_agent", name="x", system_prompt="Hi.", tools=["shell"])
        await said("create_agent", name="x", system_prompt="Hi.")
        assert "max_agents=1" in await said("create_agent", name="y", system_prompt="Hi.")
        assert await said("list_agents") == '{"agents":["x"]}'
        assert await said("run_agent", name="x", input="go") == "[mock] go"
        assert await said("solve_goal", goal="go") == "solved"


async def test_over_http_it_needs_its_key(serve):
    server = create_stretto_server([Agent("echo", MockLLM())])
    url = serve(mcp_http_app(server, "key-4471aa90")).url + "/mcp"

    def manager(key):
        return MCPServerManager(
            {"mcpServers": {"s": {"url": url, "headers": {"Authorization": f"Bearer {key}"}}}}
        )

    async with manager("key-4471aa90") as known:
        assert await known.get_all_tools()[0](input="hi") == "[mock] hi"
    with pytest.raises(MCPConnectionError, match="Authorization: Bearer"):
        await manager("wrong").__aenter__()
    with pytest.raises(ConfigError, match="api_key"):
        mcp_http_app(server, "")


def test_a_factory_in_place_of_the_workflows_is_explained():
    with pytest.raises(ConfigError, match="factory="):
        create_stretto_server(AgentFactory([], MockLLM()))
