"""Names, addresses, keys, prices and limits."""

import asyncio
import subprocess
import sys
import time
from importlib.metadata import entry_points
from types import SimpleNamespace

import pytest

from stretto_patterns import Agent, FanOutFanIn
from stretto_protocols import (
    ConfigError,
    IncompleteOutputError,
    Message,
    ModelNotFoundError,
    ModelRequest,
    ProviderUnavailableError,
    Usage,
)
from stretto_providers import Capability, FallbackChain, Price, default_model, discover, model

HI = ModelRequest([Message.user("Hi")])


@pytest.mark.parametrize(
    ("name", "options", "model_id", "api"),
    [
        ("gpt-5-mini", {}, "openai:gpt-5-mini", "chat"),
        ("o3-pro", {}, "openai:o3-pro", "responses"),
        ("gpt-5.6-luna", {}, "openai:gpt-5.6-luna", "responses"),
        ("gpt-5.6-luna", {"base_url": "http://127.0.0.1:1"}, "openai:gpt-5.6-luna", "chat"),
        ("openai-chat:gpt-5.6-luna", {}, "openai:gpt-5.6-luna", "chat"),
        ("ft:gpt-4o-mini:acme::1", {}, "openai:ft:gpt-4o-mini:acme::1", "chat"),
        ("claude-haiku-4-5", {}, "anthropic:claude-haiku-4-5", None),
        ("gemini-2.5-pro", {}, "gemini:gemini-2.5-pro", "chat"),
        ("ollama:qwen3:8b", {}, "ollama:qwen3:8b", "chat"),
        ("qwen3:8b", {"base_url": "http://127.0.0.1:1"}, "openai:qwen3:8b", "chat"),
        ("bedrock/amazon.nova-pro-v1:0", {}, "litellm:bedrock/amazon.nova-pro-v1:0", None),
    ],
)
def test_a_name_finds_its_backend(name, options, model_id, api):
    llm = model(name, **options)
    assert (llm.model_id, getattr(llm, "api", None)) == (model_id, api)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("opnai:gpt-5", {}, "Did you mean 'openai:gpt-5'"),
        ("llama3", {}, "Cannot tell who serves"),
        ("openai:", {}, "Name a model"),
        ("gpt-5", {"temprature": 0}, "Did you mean 'temperature'"),
        ("gpt-5", {"base_url": "localhost:8080"}, "http or https"),
        ("gpt-5", {"base_url": "http://me:pw@127.0.0.1:1"}, "must not hold a password"),
        ("gpt-5", {"api_key": "sk-1\nHost: x"}, "line break"),
        ("gpt-5", {"price": (1, -1)}, "dollars per million"),
        ("gpt-5", {"timeout": 0}, "above zero"),
        ("gpt-5", {"max_concurrency": 0.5}, "whole number"),
        ("gpt-5", {"max_retries": -1}, "zero or more"),
        ("gpt-5", {"max_tokens": 0}, "at least 1"),
        ("gpt-5", {"capabilities": ["vison"]}, "Did you mean 'vision'"),
    ],
)
def test_a_bad_definition_is_refused_with_the_fix(name, options, message):
    with pytest.raises(ConfigError, match=message):
        model(name, **options)


@pytest.mark.parametrize("vendor", ["openai", "anthropic", "gemini"])
def test_a_hosted_model_without_a_key_names_the_variable(vendor, monkeypatch, tmp_path):
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path))
    with pytest.raises(ConfigError, match=f"Set {vendor.upper()}_API_KEY"):
        asyncio.run(model(f"{vendor}:x").warm_up())


async def test_a_missing_sdk_gives_the_install_command(monkeypatch, server):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with pytest.raises(ConfigError, match=r"packages/providers\[anthropic\]"):
        await model("anthropic:x", base_url=server.url)("Hi")


@pytest.mark.parametrize("vendor", ["openai", "openai-responses", "anthropic", "gemini", "ollama"])
async def test_a_private_server_needs_no_key_and_no_v1(server, vendor):
    for suffix in ("", "/", "/v1", "/v1/"):
        assert await model(f"{vendor}:x", base_url=server.url + suffix)("Hi") == "Hello."
    assert not any("authorization" in headers for headers in server.headers)


@pytest.mark.parametrize("vendor", ["openai", "anthropic", "gemini", "ollama"])
async def test_each_vendor_gets_its_own_variables_and_no_others(server, monkeypatch, vendor):
    for name in ("OPENAI", "ANTHROPIC", "GEMINI", "OLLAMA"):
        monkeypatch.setenv(f"{name}_API_KEY", f"key-of-{name.lower()}-0123\n")
        monkeypatch.setenv(f"{name}_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "admin-0123456")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-of-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: team-of-openai")
    await model(f"{vendor}:x")("Hi")
    assert server.headers[0]["authorization"] == f"Bearer key-of-{vendor}-0123"
    assert str(server.headers).count("-of-openai") == (3 if vendor == "openai" else 0)


async def test_ollama_host_is_understood(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url.removeprefix("http://"))
    assert await model("ollama:x")("Hi") == "Hello."


async def test_own_headers_and_query_are_sent_and_kept_secret(server):
    server.answer(status=500, error={"message": "No entry for hunter-two"})
    llm = model("x", base_url=f"{server.url}?api-version=1", headers={"X-Auth": "hunter-two"}, max_retries=0)
    with pytest.raises(ProviderUnavailableError, match=r"No entry for \[secret\]"):
        await llm("Hi")
    assert (server.headers[0]["x-auth"], server.paths) == (
        "hunter-two",
        ["/v1/chat/completions?api-version=1"],
    )


async def test_the_proxy_variable_is_honoured(server, dead_url, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    assert await model("x", base_url=dead_url)("Hi") == "Hello."


def test_the_default_model_follows_the_key_in_the_environment(monkeypatch):
    assert default_model() is None
    for variable in ("GOOGLE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(variable, "key-0123456789")
        found = default_model()
        assert found.variable == variable
        assert model(found.name).price_for(1) is not None


@pytest.mark.parametrize("name", ["claude-sonnet-4-5", "gpt-5.6", "gemini-2.5-pro", "deepseek-chat"])
@pytest.mark.parametrize("inputs", [3_000, 200_000, 200_001, 900_000])
def test_prices_agree_with_genai_prices_at_any_address(name, inputs):
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=inputs, output_tokens=70, cache_read_tokens=900, cache_write_tokens=80
    )
    price = model(f"openai:{name}", base_url="http://127.0.0.1:1").price_for(inputs)
    expected = genai_prices.calc_price(counts, name).total_price
    assert price.cost(Usage(inputs, 70, 900, 80)) == pytest.approx(float(expected))


async def test_a_call_is_priced_by_name_by_the_user_or_not_at_all(server):
    server.answer(times=4, tokens=(100, 10_000, 2_000, 50))
    listed = model("claude-sonnet-4-6", base_url=server.url)
    own = model("x", base_url=server.url, price=(1, 2))
    costs = [(await llm.generate(HI)).usage.cost for llm in (listed, own, own.with_model("y"))]
    assert costs == [pytest.approx(0.01155), pytest.approx(0.0122), None]
    assert (listed.context_window > 100_000, own.context_window) == (True, None)
    assert model("litellm:anthropic/claude-sonnet-4-6").price_for(1) == Price(3, 15, 0.3, 3.75)


@pytest.mark.parametrize("vendor", ["openai", "openai-responses", "anthropic"])
async def test_usage_that_the_server_leaves_out_is_estimated_and_says_so(server, vendor):
    server.answer(tokens=None)
    usage = (await model(f"{vendor}:x", base_url=server.url).generate(HI)).usage
    assert (usage.estimated, usage.input_tokens > 0, usage.output_tokens > 0) == (True, True, True)


async def test_an_answer_that_fills_the_limit_is_cut_whatever_the_server_says(server):
    with pytest.raises(IncompleteOutputError):
        await model("openai-responses:x", base_url=server.url, max_tokens=5)("Hi")


async def test_a_very_long_claude_answer_is_fetched_as_a_stream(server):
    assert await model("claude-x", base_url=server.url, max_tokens=64_000)("Hi") == "Hello."
    assert server.bodies[0]["stream"]


@pytest.mark.parametrize("fault", ["late_cut", "late_stall"])
@pytest.mark.parametrize("vendor", ["openai", "openai-responses", "anthropic"])
async def test_a_finished_stream_is_kept_whatever_its_connection_does_next(server, vendor, fault):
    server.answer("Paid for.", fault=fault)
    agent = Agent("a", model(f"{vendor}:x", base_url=server.url))
    assert [chunk async for chunk in agent.stream("Hi")][-1].result.content == "Paid for."


async def test_calls_streams_and_providers_share_a_connection(server):
    for vendor in ("openai", "openai-responses", "anthropic"):
        agent = Agent("a", model(f"{vendor}:x", base_url=server.url))
        assert [chunk async for chunk in agent.stream("Hi")]
        await agent.run("Hi")
    assert len(server.connections) < 3


async def test_litellm_needs_a_provider_in_the_name_but_no_key_for_a_private_server(server):
    assert await model("litellm:anthropic/x", base_url=server.url)("Hi") == "Hello."
    assert await model("litellm:openai/x", base_url=f"{server.url}/v1")("Hi") == "Hello."
    with pytest.raises(ModelNotFoundError, match="provider/model"):
        await model("litellm:nonsense", base_url=server.url)("Hi")


async def test_the_size_of_a_reply_is_bounded(server):
    server.answer("word " * 1000)
    with pytest.raises(ProviderUnavailableError, match="max_reply_bytes"):
        await model("x", base_url=server.url, max_reply_bytes=1000, max_retries=0)("Hi")


@pytest.mark.parametrize("vendor", ["openai", "anthropic"])
async def test_discovery_lists_a_servers_models(server, vendor):
    server.models = [{"id": "a", "max_model_len": 4096}, {"id": "b", "meta": {"n_ctx": 8192}}, {"id": "c"}]
    found = await discover(vendor, base_url=server.url, price=(0, 0), capabilities=["vision"])
    assert [(llm.model, llm.context_window) for llm in found] == [("a", 4096), ("b", 8192), ("c", None)]
    assert Capability.VISION in found[1].capabilities
    assert (await found[1].generate(HI)).usage.cost == 0
    assert server.bodies[0]["model"] == "b"


async def test_a_fan_out_has_no_hidden_cap(server):
    server.strict = False
    server.answer(times=150, fault="stall")
    llm = model("x", base_url=server.url)
    calls = asyncio.gather(*[llm("Hi") for _ in range(150)], return_exceptions=True)
    while server.in_flight < 150:
        await asyncio.sleep(0.01)
    assert calls.cancel()
    await asyncio.wait([calls])
    calls.exception()


async def test_max_concurrency_holds_across_loops(server):
    server.answer(times=24, delay=0.01)
    llm = model("x", base_url=server.url, max_concurrency=2)

    async def burst():
        return await asyncio.gather(*[llm("Hi") for _ in range(12)])

    await asyncio.gather(burst(), asyncio.to_thread(asyncio.run, burst()))
    assert (len(server.bodies), server.most_in_flight <= 2) == (24, True)


async def test_calls_cancelled_in_the_queue_cost_nothing_and_lose_no_slot(server):
    server.answer(fault="stall")
    llm, events = model("x", base_url=server.url, max_concurrency=1), []
    bus = SimpleNamespace(emit=events.append)
    flow = FanOutFanIn([Agent(f"a{n}", llm) for n in range(5)], Agent("end", llm)).set_trace_bus(bus)
    run = asyncio.create_task(flow.run("Hi"))
    while not server.in_flight:
        await asyncio.sleep(0.01)
    run.cancel()
    await asyncio.wait([run])
    assert sum(bool(event.payload.get("usage")) for event in events if event.event_type == "model_end") == 1
    assert await llm("Hi") == "Hello."


@pytest.mark.parametrize(
    ("limit", "calls"), [({"requests_per_minute": 1200}, 25), ({"tokens_per_minute": 18_000}, 26)]
)
async def test_a_rate_limit_spreads_calls_out(server, limit, calls):
    # Both allow 20 of these calls a second, and save up a second's worth.
    llm = model("x", base_url=server.url, **limit)
    await llm.warm_up()
    started = time.monotonic()
    for _ in range(calls):
        await llm("Hi")
    assert time.monotonic() - started >= 0.2


async def test_retry_after_holds_back_every_call_of_the_provider(server):
    arrivals = []
    server.default = lambda body: arrivals.append(time.monotonic()) or server.Answer()
    server.answer(status=429, headers={"retry-after-ms": "200"})
    llm = model("x", base_url=server.url, max_concurrency=1)
    await llm.warm_up()
    started = time.monotonic()
    assert await asyncio.gather(llm("Hi"), llm("Ho")) == ["Hello."] * 2
    assert min(arrivals) - started >= 0.2


def test_blueprints_find_their_parts_by_entry_point():
    components = entry_points(group="stretto.components")
    assert (components["model"].load(), components["fallback_chain"].load()) == (model, FallbackChain)


PROGRAM = """
import asyncio, sys
from stretto_patterns import Agent
from stretto_providers import model

llms = [model(name, base_url=sys.argv[1]) for name in ("gpt-5-mini", "claude-x", "litellm:openai/x")]
assert not {"openai", "anthropic", "litellm", "genai_prices", "aiohttp", "pydantic"} & set(sys.modules)

async def first_call():
    call, ticks = asyncio.ensure_future(llms[0]("Hi")), 0
    while "aiohttp" not in sys.modules or "openai" not in sys.modules or not call.done():
        ticks += "openai" in sys.modules and not hasattr(sys.modules["openai"], "AsyncOpenAI")
        await asyncio.sleep(0.001)
    assert ticks, "the loop stood still while the SDK was imported"

asyncio.run(first_call())
closed, left_open = asyncio.new_event_loop(), asyncio.new_event_loop()
closed.run_until_complete(llms[0]("Hi"))
closed.close()
left_open.run_until_complete(llms[0]("Hi"))
print(Agent("a", llms[0]).run_sync("Hi").content)
"""


def test_a_program_starts_light_stays_responsive_and_exits_quietly(server):
    done = subprocess.run([sys.executable, "-c", PROGRAM, server.url], capture_output=True, text=True)
    assert (done.stderr, done.stdout) == ("", "Hello.\n")
