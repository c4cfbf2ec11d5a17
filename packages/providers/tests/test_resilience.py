"""Fallback, routing, negotiation and tracing."""

import asyncio
import random
import re

import pytest

from stretto_patterns import Agent, Pipeline
from stretto_protocols import (
    BadRequestError,
    BudgetExceededError,
    ConfigError,
    ContextWindowError,
    Image,
    MemoryJournal,
    Message,
    ProviderUnavailableError,
    RateLimitError,
)
from stretto_providers import (
    AllProvidersFailedError,
    Breaker,
    Capability,
    CapabilityNegotiator,
    CostOptimizer,
    FallbackChain,
    HealthStatus,
    MockProvider,
    NoProviderError,
    ProviderProtocol,
    ProviderRegistry,
    ProviderRouter,
    TracedProvider,
    model,
)

DOWN = ProviderUnavailableError("down")


class Events(list):
    emit = list.append

    def of(self, kind):
        return [event.payload for event in self if event.event_type == kind]


def mock(name, *responses, **options):
    return MockProvider(name, responses or [name], **options)


def registry_of(*providers):
    return ProviderRegistry({provider.name: provider for provider in providers})


async def test_a_chain_says_who_answered_and_what_was_tried():
    async def plain(messages):
        raise ConnectionError("refused")

    result = await FallbackChain([plain, mock("a", DOWN), mock("b")]).complete([Message.user("Hi")])
    assert (result.output, result.provider_name) == ("b", "b")
    assert [(a.provider_name, a.error) for a in result.attempts] == [
        ("plain", "refused"),
        ("a", "down"),
        ("b", None),
    ]


async def test_a_chain_that_fails_gives_every_cause():
    with pytest.raises(AllProvidersFailedError, match=r"a: down\n  b: slow") as caught:
        await FallbackChain([mock("a", DOWN), mock("b", RateLimitError("slow"))])("Hi")
    assert [type(error) for error in caught.value.errors] == [ProviderUnavailableError, RateLimitError]


@pytest.mark.parametrize(
    "error", [BudgetExceededError("no"), BadRequestError("no"), asyncio.CancelledError()]
)
async def test_stops_and_bad_requests_are_not_passed_to_the_backup(error):
    backup = mock("b")
    with pytest.raises(type(error)):
        await FallbackChain([mock("a", error), backup])("Hi")
    assert backup.call_count == 0


async def test_a_long_input_goes_to_the_backup_and_opens_no_breaker():
    chain = FallbackChain([mock("a", ContextWindowError("long")), mock("b")], {"a": Breaker(1)})
    assert (await chain("Hi"), chain.breakers[0].state) == ("b", "closed")


async def test_an_open_breaker_spares_the_primary_and_lets_one_trial_through():
    primary = mock("a", DOWN, delay=0.01)
    chain = FallbackChain([primary, mock("b")])
    for _ in range(10):
        await chain("Hi")
    assert primary.call_count == 3
    chain.breakers[0].trip(0)
    assert await asyncio.gather(*[chain("Hi") for _ in range(10)]) == ["b"] * 10
    assert (primary.call_count, chain.breakers[0].state) == (4, "open")


async def test_a_chain_does_not_wait_out_retry_after(server):
    server.answer(status=429, headers={"retry-after": "50"})
    chain = FallbackChain([model("x", base_url=server.url), mock("b")])
    assert [await chain("Hi"), await chain("Hi"), len(server.bodies)] == ["b", "b", 1]


async def test_the_backup_retries_while_the_primary_is_known_to_be_down(server):
    server.answer(status=500)
    chain = FallbackChain([mock("a", DOWN), model("x", base_url=server.url, max_retry_wait=0.01)])
    chain.breakers[0].trip()
    assert (await chain("Hi"), chain.providers[0].call_count) == ("Hello.", 0)


def test_a_chain_is_checked_when_it_is_built():
    with pytest.raises(ConfigError, match="at least one"):
        FallbackChain([])
    with pytest.raises(ConfigError, match="Did you mean 'primary'"):
        FallbackChain([mock("primary")], {"primry": Breaker()})


async def crash_and_resume(first_llm, second_llm):
    """Two agents finish and the third fails; another process then resumes with `second_llm`."""
    journal, last = MemoryJournal(), mock("last", RuntimeError("crash"), lambda r: r.messages[-1].content)

    def flow(llm):
        return Pipeline([Agent("one", llm), Agent("two", llm), Agent("three", last)]).set_journal(journal)

    with pytest.raises(RuntimeError):
        await flow(first_llm).run("Hi", run_id="r")
    return (await flow(second_llm).resume("r")).output


async def test_a_resume_replays_the_chains_choices_and_moves_no_breaker():
    before = FallbackChain([mock("a", DOWN), mock("b")], {"a": Breaker(1)})
    after = FallbackChain([mock("a"), mock("b")], {"a": Breaker(1)})
    after.breakers[1].failures = 2
    assert await crash_and_resume(before, after) == "b"
    assert [provider.call_count for provider in after.providers] == [0, 0]
    assert [breaker.failures for breaker in after.breakers] == [0, 2]


async def test_a_resume_replays_the_routers_choices():
    before = ProviderRouter(registry_of(mock("a"), mock("b")), "round_robin")
    after = ProviderRouter(registry_of(mock("b"), mock("a")), "round_robin")
    assert await crash_and_resume(before, after) == "b"
    assert [info.latency_seconds for info in after.registry.list_providers()] == [None, None]


async def test_a_resume_replays_retries_and_needs_no_server(server, dead_url):
    server.answer(status=500).answer("one").answer("two")
    before = model("x", base_url=server.url, max_retry_wait=0.01)
    assert await crash_and_resume(before, model("x", base_url=dead_url, requests_per_minute=0.01)) == "two"


async def test_routing_strategies():
    registry = registry_of(
        mock("strong", models=["gpt-5", "gpt-5-mini"], capabilities=["code", "vision"], delay=0.1),
        mock("cheap", models=["gpt-5-nano"], capabilities=["general"]),
    )

    async def routes(strategy, messages="Hi", required=None):
        router = ProviderRouter(registry, strategy)
        return [(await router.route(messages, required))[1] for _ in range(3)]

    assert await routes("capability_first") == ["gpt-5"] * 3
    assert await routes("cost_first") == ["gpt-5-nano"] * 3
    assert await routes("cost_first", required={Capability.CODE}) == ["gpt-5-mini"] * 3
    assert (
        await routes("cost_first", [Message.user("?", Image("data:image/png;base64,"))]) == ["gpt-5-mini"] * 3
    )
    assert await routes("round_robin") == ["gpt-5", "gpt-5-nano", "gpt-5"]
    with pytest.raises(NoProviderError, match="strong lacks math; cheap lacks math"):
        await routes("cost_first", required=["math"])
    with pytest.raises(ConfigError, match="Did you mean 'cost_first'"):
        await routes("cost-first")


async def test_latency_first_measures_and_measures_again():
    a, b = mock("a"), mock("b")
    router = ProviderRouter(registry_of(a, b), "latency_first")
    assert [await router("Hi"), await router("Hi")] == ["a", "b"]
    assert all(info.latency_seconds > 0 for info in router.registry.list_providers())
    router.registry.entries["a"].record_success(100)
    assert [await router("Hi") for _ in range(3)] == ["b"] * 3
    router.remeasure_seconds = 1e-9
    assert await router("Hi") == "a"


async def test_a_router_learns_that_a_provider_is_down_and_that_it_is_back():
    registry = registry_of(mock("a", DOWN, DOWN, DOWN, "a", "a"), mock("b"))
    chain = FallbackChain([ProviderRouter(registry), mock("spare")], [Breaker(9), Breaker()])
    assert [await chain("Hi") for _ in range(4)] == ["spare", "spare", "spare", "b"]
    assert [info.health for info in registry.list_providers()] == ["unhealthy", "healthy"]
    registry.entries["a"].breaker.trip(0)
    assert [await chain("Hi"), await chain("Hi")] == ["a", "a"]


async def test_health_checks_and_discovery_feed_the_registry(server, dead_url):
    registry = ProviderRegistry({"dead": model("x", base_url=dead_url)})
    server.models = [{"id": "old"}]
    await registry.discover("lab", base_url=server.url)
    server.models = [{"id": "new", "max_model_len": 4096}]
    assert await registry.discover("lab", base_url=server.url) == ["lab/new"]
    assert [info.health for info in registry.list_providers()] == [None, None]

    reports = await registry.check_health()
    assert {name: report.status for name, report in reports.items()} == {
        "dead": "unhealthy",
        "lab/new": "healthy",
    }
    assert "cannot connect" in reports["dead"].detail
    assert (await ProviderRouter(registry).route("Hi"))[1] == "new"
    with pytest.raises(ConfigError, match="Did you mean 'dead'"):
        registry.get("daed")
    with pytest.raises(ConfigError, match="registered already"):
        registry.register("dead", mock("dead"))


def test_negotiation():
    negotiator = CapabilityNegotiator(
        registry_of(
            mock("down", health_status=HealthStatus.UNHEALTHY),
            mock("small", capabilities=["tools"], max_context=8_000),
            mock("unknown", max_context=None),
            mock("large", capabilities=["vision", "code"], max_context=200_000),
        )
    )
    assert [match.provider_name for match in negotiator.negotiate_all(needs_tools=True)] == [
        "small",
        "unknown",
    ]
    assert negotiator.negotiate({Capability.CODE}, 100_000, needs_vision=True).provider_name == "large"
    with pytest.raises(
        NoProviderError, match=r"small holds 8000 tokens.*no known context.*large lacks tools"
    ):
        negotiator.negotiate(min_context=9_000, needs_tools=True)


def test_costs_are_compared_and_an_unknown_price_is_never_the_cheapest():
    registry = ProviderRegistry({"local": model("ollama:x"), "own": model("ollama:y", price=(100, 100))})
    registry.register("openai", model("gpt-5"), models=["gpt-5-nano"])
    registry.register("down", mock("down", health_status=HealthStatus.UNHEALTHY))
    optimizer = CostOptimizer(registry)
    estimates = optimizer.compare("word " * 800, output_tokens=100)
    assert [estimate.model for estimate in estimates] == ["gpt-5-nano", "gpt-5", "y", "x"]
    assert [estimate.cost for estimate in estimates[2:]] == [pytest.approx(0.11), None]
    assert optimizer.cheapest_provider("Hi")[0].model_id == "openai:gpt-5-nano"
    assert optimizer.cheapest("Hi", healthy_only=False).provider_name == "down"
    with pytest.raises(NoProviderError, match="has no price"):
        CostOptimizer(ProviderRegistry({"local": model("ollama:x")})).cheapest("Hi")


async def test_a_traced_provider_has_the_shape_of_what_it_wraps():
    events, inner = Events(), mock("m", "two words", DOWN, models=["small", "large"])
    traced = TracedProvider(inner, events)
    chunks = [chunk.content async for chunk in Agent("a", traced).stream("Hi") if chunk.chunk_type == "text"]
    with pytest.raises(ProviderUnavailableError):
        await traced.complete("Hi", model="large")

    assert (chunks, traced.call_count, isinstance(traced, ProviderProtocol)) == (["two ", "words"], 2, True)
    assert [event.event_type.rpartition("_")[2] for event in events] == ["start", "end", "start", "error"]
    assert (events[0].agent_name, events[0].payload["provider_name"]) == ("a", "m")
    assert (events[1].payload["output_length"], events[3].payload["model"]) == (9, "m:large")


@pytest.mark.parametrize(
    "calls", [150, pytest.param(5_000, marks=[pytest.mark.slow, pytest.mark.timeout(600)])]
)
@pytest.mark.parametrize("vendor", ["openai", "openai-responses", "anthropic"])
async def test_a_flaky_primary_and_a_healthy_backup_give_the_right_text_and_bill(
    server, backup_server, vendor, calls
):
    rng = random.Random(calls)
    faults = [{"status": 429}, {"status": 500}, {"status": 529}, {"fault": "stall"}, {"fault": "cut"}]
    plan = [rng.choice(faults) if rng.random() < 0.3 else {} for _ in range(calls)]

    def answer(body, plan):
        number = int(re.search(r"question (\d+)", str(body))[1])
        return server.Answer(f"the answer is {number}", tokens=(100, 0, 0, 10), **plan[number])

    server.default = lambda body: answer(body, plan)
    backup_server.default = lambda body: answer(body, [{}] * calls)
    server.strict = backup_server.strict = False
    primary = model(f"{vendor}:a", base_url=server.url, price=(1, 2), timeout=1)
    backup = model(
        "anthropic:b" if "openai" in vendor else "openai:b", base_url=backup_server.url, price=(10, 20)
    )
    await asyncio.gather(primary.warm_up(), backup.warm_up())
    # A breaker that stays closed makes every planned fault happen.
    agent, slots = (
        Agent("a", FallbackChain([primary, backup], [Breaker(calls)] * 2)),
        asyncio.Semaphore(40),
    )

    async def check(number):
        async with slots:
            if number % 2:
                result, shown = await agent.run(f"question {number}"), f"the answer is {number}"
            else:
                shown = ""
                async for chunk in agent.stream(f"question {number}"):
                    shown = {"text": shown + chunk.content, "restart": ""}.get(chunk.chunk_type, shown)
                    result = chunk.result
        assert shown == result.content == f"the answer is {number}"
        usage, fault = result.usage, plan[number]
        if not fault and not usage.estimated:  # on a busy machine a healthy call can time out too
            assert usage.cost == pytest.approx(120e-6)
        else:
            # The backup's bill, plus an estimate at the primary's rates if that may have done the work.
            lost = (usage.input_tokens - 100) * 1e-6 + (usage.output_tokens - 10) * 2e-6
            assert usage.cost == pytest.approx(1200e-6 + lost)
            assert usage.estimated == (lost > 0)
            assert usage.estimated or "status" in fault
        return usage.estimated

    estimated = sum(await asyncio.gather(*map(check, range(calls))))
    # None is sent twice. On a busy machine a few time out before the server has read them.
    assert 0.9 * calls < len(server.bodies) <= calls
    assert estimated < calls / 2


async def test_a_router_offers_what_any_of_its_providers_can_do():
    def lookup() -> str:
        """Look it up."""
        return "42"

    plain, able = mock("plain", capabilities=["code"], max_context=100), mock("able", max_context=9_000)
    router = ProviderRouter(registry_of(plain, able))
    assert (await Agent("a", router, tools=[lookup]).run("Hi")).content == "able"
    assert (await Agent("a", router).run("Hi")).content == "plain"
    assert router.context_window == 9_000


@pytest.mark.parametrize(("second", "too_long"), [(ContextWindowError("long"), True), (DOWN, False)])
async def test_a_chain_says_when_the_input_is_too_long_for_all(second, too_long):
    with pytest.raises(AllProvidersFailedError) as caught:
        await FallbackChain([mock("a", ContextWindowError("long")), mock("b", second)])("Hi")
    assert isinstance(caught.value, ContextWindowError) == too_long


async def test_latency_first_learns_from_calls_to_the_providers_that_it_names(server, backup_server):
    server.answer(delay=0.5)
    slow, fast = (model("openai:x", base_url=each.url) for each in (server, backup_server))
    router = ProviderRouter(ProviderRegistry({"slow": slow, "fast": fast}), "latency_first")
    chosen = []
    for _ in range(4):
        provider, name = await router.route("Hi")
        await provider.complete("Hi", name)
        chosen.append(provider)
    assert chosen == [slow, fast, fast, fast]


async def test_latency_first_knows_a_mocks_delay():
    router = ProviderRouter(registry_of(mock("slow", delay=9), mock("fast", delay=1)), "latency_first")
    assert (await router.route("Hi"))[0].name == "fast"
