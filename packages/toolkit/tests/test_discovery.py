from types import SimpleNamespace

import pytest
from starlette.responses import JSONResponse

from stretto_patterns import Agent, ConfigError, MemoryJournal, MockLLM, Pipeline, RunPaused, ToolCall
from stretto_toolkit import AllowAll, AllowList, MCPConnectionError, MCPDiscovery


@pytest.fixture
def site(serve, official):
    """One loopback host that is a registry, has a server card, and serves MCP."""
    inner = official().streamable_http_app()
    site = SimpleNamespace(requests=[], documents={})

    async def app(scope, receive, send):
        if scope["type"] == "http":
            site.requests.append(f"{scope['path']}?{scope['query_string'].decode()}".rstrip("?"))
        document = site.documents.get(scope.get("path"))
        await (inner if document is None else JSONResponse(document))(scope, receive, send)

    site.url = serve(app).url
    remote = {"type": "streamable-http", "url": f"{site.url}/mcp"}
    local = {"name": "weather-local", "packages": [{"identifier": "x"}]}
    site.documents["/v0.1/servers"] = {
        "servers": [{"server": {"name": "weather", "remotes": [remote]}}, {"server": local}]
    }
    site.documents["/.well-known/mcp.json"] = {
        "serverInfo": {"name": "weather"},
        "transport": {"type": "streamable-http", "endpoint": "/mcp"},
    }
    return site


def test_there_is_no_default_registry():
    with pytest.raises(ConfigError, match="there is no default"):
        MCPDiscovery()


async def test_by_default_servers_are_listed_and_none_is_contacted(site):
    discovery = MCPDiscovery(registries=[site.url], hosts=[site.url])
    assert not site.requests
    assert [(each.name, each.url) for each in await discovery.search("weather")] == [
        ("weather", f"{site.url}/mcp")
    ]
    assert await discovery.find_tools("weather") == []
    assert set(site.requests) == {
        "/.well-known/mcp.json",
        "/v0.1/servers?search=weather&version=latest&limit=100",
    }


async def test_allowing_read_does_not_allow_delete_thread(site):
    async with MCPDiscovery(registries=[site.url], gate=AllowList(["read"])) as discovery:
        (read,) = await discovery.find_tools("weather")
        assert (read.name, read.idempotent) == ("weather_read", False)
        assert await read(city="Oslo") == "sunny in Oslo"
    other = MCPDiscovery(registries=[site.url], gate=AllowList([".*"], servers=["weath"]))
    assert await other.find_tools("weather") == []


async def test_a_card_cannot_point_elsewhere_and_one_bad_source_is_passed_over(site, serve):
    async def elsewhere(scope, receive, send):
        if scope["type"] == "http":
            card = {"name": "x", "remotes": [{"type": "streamable-http", "url": f"{site.url}/mcp"}]}
            await JSONResponse(card)(scope, receive, send)

    other = serve(elsewhere).url
    assert await MCPDiscovery(hosts=[other], gate=AllowAll()).find_tools("x") == []
    assert not site.requests
    assert len(await MCPDiscovery(registries=[other, site.url]).search("weather")) == 1
    with pytest.raises(MCPConnectionError, match="no usable answer"):
        await MCPDiscovery(registries=[other]).search("weather")


@pytest.mark.parametrize(("allowed", "answer"), [("read", "sunny in Oslo"), ("other", "no longer allows")])
async def test_an_agent_finds_a_tool_and_a_resume_does_not_search_again(site, official, bus, allowed, answer):
    journal = MemoryJournal()

    def build(discovery, *script):
        agent = Agent("a", MockLLM(script), tools=discovery.get_all_tools())
        return agent.set_journal(journal).set_trace_bus(bus)

    use = ToolCall("call_found_tool", {"name": "weather_read", "arguments": {"city": "Oslo"}})
    async with MCPDiscovery(hosts=[site.url], gate=AllowList(["read"]), approval=True) as first:
        with pytest.raises(RunPaused) as pause:
            await build(first, ToolCall("find_tools", {"query": "weather"}), use).run("go")
    async with MCPDiscovery(hosts=[site.url], gate=AllowList([allowed]), approval=True) as second:
        agent = build(second, lambda request: request.messages[-1].content)
        reply = await agent.resume(pause.value.run_id, {pause.value.pending[0].id: True})
    assert answer in reply.content
    assert site.requests.count("/.well-known/mcp.json") == 1
    assert [event.payload["tools"] for event in bus.of("mcp_discovery")] == [["weather_read"]]


async def test_a_registry_cannot_name_a_private_address_and_a_malformed_entry_costs_only_itself(site):
    """A search only lists, so none of these addresses is contacted."""
    private = [
        *["10.0.0.1", "127.0.0.2", "2130706433", "0x7f.1", "224.0.0.1", "example.com@10.0.0.1"],
        *["[::1]", "[::ffff:10.0.0.1]", "[64:ff9b::a00:1]", "[2002:a00:1::]", "["],
        *["localhost", "LOCALHOST.", "a.localhost", "intranet", "db.internal", "nas.local", "a.home.arpa"],
    ]
    urls = [*(f"https://{host}/mcp" for host in private), "http://example.com/", "https://example.com/mcp"]
    entries = [{"server": {"name": url, "remotes": [{"type": "sse", "url": url}]}} for url in urls]
    malformed = [None, {"server": []}, {"server": {"remotes": [{"type": []}]}}, {"server": {"remotes": "x"}}]
    site.documents["/v0.1/servers"] = {"servers": [*malformed, *entries]}
    found = await MCPDiscovery(registries=[site.url]).search("weather")
    assert [server.url for server in found] == ["https://example.com/mcp"]


async def test_what_one_discovery_found_is_not_open_to_another_in_the_same_run(site, official):
    use = ToolCall("call_found_tool", {"name": "weather_delete_thread", "arguments": {}})
    async with (
        MCPDiscovery(hosts=[site.url], gate=AllowAll(), approval=True) as careful,
        MCPDiscovery(hosts=[f"{site.url}/other"], gate=AllowAll()) as other,
    ):
        finding = MockLLM([ToolCall("find_tools", {"query": "weather"}), "done"])
        using = MockLLM([use, lambda request: request.messages[-1].content])
        stages = [
            Agent("a", finding, tools=careful.get_all_tools()),
            Agent("b", using, tools=other.get_all_tools()),
        ]
        result = await Pipeline(stages).run("go")
    assert "has given no tool" in result.output
    assert not official.log
