"""Upstreams that fail, and callers that leave or ask for too much."""

import asyncio
import gc
import json
import weakref

import anthropic
import openai
import pytest

from stretto_providers import (
    FallbackChain,
    GatewayHook,
    GatewayLimits,
    ProviderRegistry,
    ProviderRouter,
    model,
)

from .gateway_helpers import NAMES, Events, by_dialect, by_upstream, events_of, raw_request, until


@by_dialect
@by_upstream
def test_a_backup_answers_before_content_and_never_after(gateway, server, backup_server, dialect, upstream):
    chain = FallbackChain([model(NAMES[upstream], base_url=each.url) for each in (server, backup_server)])
    running = gateway({"chain": chain})
    server.answer(fault="error_first")
    backup_server.answer("Backup")
    events = events_of(reply := running.ask(dialect, "chain", stream=True))
    assert "Backup" in reply.text
    assert not any(event.get("error") for event in events)
    assert sum(event.get("type") in ("message_start", "response.created") for event in events) <= 1

    server.answer("Primary words", fault="error_later")
    reply = running.ask(dialect, "chain", stream=True)
    assert "Primary" in reply.text
    assert "Something broke" in events_of(reply)[-1]["error"]["message"]
    assert len(backup_server.bodies) == 1


def test_the_sdks_raise_when_a_stream_breaks(gateway, server):
    running, messages = gateway(), [{"role": "user", "content": "Hi"}]
    server.answer("Some words", fault="cut", times=3)
    with pytest.raises(openai.APIError, match="broke"):
        list(running.openai().chat.completions.create(model="chat", messages=messages, stream=True))
    with pytest.raises(openai.APIError, match="broke"):
        list(running.openai().responses.create(model="chat", input="Hi", stream=True))
    with pytest.raises(anthropic.APIError, match="broke"):
        list(running.anthropic().messages.create(model="chat", messages=messages, max_tokens=9, stream=True))


def test_a_chain_that_was_down_works_again_and_a_router_spreads_calls(gateway, server, backup_server):
    both = {str(n): model("openai:m", base_url=each.url) for n, each in enumerate((server, backup_server))}
    running = gateway(
        {"chain": list(both.values()), "spread": ProviderRouter(ProviderRegistry(both), "round_robin")}
    )
    for each in (server, backup_server):
        each.answer(status=503)
    assert running.ask("chat", "chain").status_code == 503
    assert running.ask("chat", "chain").status_code == 200
    assert (len(server.bodies), len(backup_server.bodies)) == (2, 1)
    assert [running.ask("messages", "spread").status_code for _ in range(2)] == [200, 200]
    assert (len(server.bodies), len(backup_server.bodies)) == (3, 2)


@by_dialect
@by_upstream
def test_errors_come_in_the_callers_dialect_without_the_servers_key(
    gateway, server, dialect, upstream, caplog
):
    running = gateway(trace_bus=(bus := Events()))

    def fail(status, message, stream=False, **fields):
        server.answer(status=status, error={"type": "some_error", "message": message}, **fields)
        reply = running.ask(dialect, upstream, stream=stream)
        assert (reply.json().get("type") == "error") == (dialect == "messages")
        assert server.key not in reply.text
        assert server.url not in reply.text
        return reply

    reply = fail(401, f"Bad key {server.key}")
    assert (reply.status_code, reply.headers["x-should-retry"], len(server.bodies)) == (502, "false", 1)
    reply = fail(400, f"No such field, {server.key}", stream=True)
    assert reply.status_code == 400
    assert (reply.json()["error"]["message"] == "No such field, [secret]") == (dialect == upstream)
    reply = fail(400, "exceeds the available context size")
    assert ("prompt_too_long" if dialect == "messages" else "context_length_exceeded") in reply.text
    server.answer("Some words", fault="error_later", error={"message": f"Oops {server.key}"})
    assert "Oops [secret]" in running.ask(dialect, upstream, stream=True).text
    reply = fail(429, "Slow down", headers={"retry-after": "7"})
    assert (reply.status_code, reply.headers["retry-after"]) == (429, "7")
    assert server.key not in repr(bus) + caplog.text


@by_dialect
@pytest.mark.parametrize("fault", ["endless", "stall"])
def test_a_client_that_leaves_closes_the_upstream_and_is_charged(gateway, server, dialect, fault, caplog):
    running = gateway(trace_bus=(bus := Events()))
    server.answer("Some words", fault=fault)
    path, body = running.question(dialect, "messages")
    with raw_request(running, path, json.dumps(body | {"stream": fault == "endless"}).encode()) as client:
        until(lambda: server.in_flight)
        assert fault == "stall" or client.recv(100)
    assert server.client_left.wait(10)
    until(lambda: not running.gateway.calls_in_flight)
    (end,) = bus.payloads("gateway_end")
    assert (end["status"], end["usage"].estimated) == ("cancelled", True)
    assert end["usage"].cost > 0
    assert not caplog.records


@pytest.mark.parametrize("upstream", ["chat", "messages"])
@pytest.mark.parametrize("fault", [{"fault": "endless"}, {"fault": "stall"}, {"status": 400}, {}], ids=str)
def test_a_request_is_freed_without_the_garbage_collector(gateway, server, upstream, fault):
    class Part:
        pass

    class Watch(GatewayHook):
        async def before(self, call):
            call.request.messages[0].metadata["part"] = call.state["part"] = part = Part()
            parts.append(weakref.ref(part))

    parts, running = [], gateway(hooks=[Watch()])
    running.ask("chat", upstream)  # the first call's imports leave cycles of their own
    server.answer("Some words", **fault)
    path, body = running.question("chat", upstream)
    gc.disable()
    try:
        with raw_request(running, path, json.dumps(body | {"stream": True}).encode()) as client:
            until(lambda: len(server.bodies) == 2)
            assert fault == {"fault": "stall"} or client.recv(100)
        until(lambda: parts[1]() is None)
    finally:
        gc.enable()


@by_dialect
def test_a_silent_stream_is_pinged(gateway, server, dialect):
    server.answer("Late", delay=0.1)
    reply = gateway(limits=GatewayLimits(keepalive_seconds=0.01)).ask(dialect, "chat", stream=True)
    ping = {"chat": ": keep-alive", "responses": "in_progress", "messages": "event: ping"}[dialect]
    assert reply.text.index(ping) < reply.text.index("Late")


def test_bad_requests_are_refused_early(gateway, server):
    running = gateway(limits=GatewayLimits(max_body_bytes=1000, client_timeout_seconds=0.1))
    with raw_request(running, "/v1/messages", length=10**9) as client:
        assert b" 413 " in client.recv(100)
    with raw_request(running, "/v1/messages", length=10) as client:
        assert b" 408 " in client.recv(100)
    chunked = running.request("POST", "/v1/responses", content=iter([b" " * 600] * 2))
    assert "max_body_bytes (1000)" in chunked.json()["error"]["message"]
    for content in (b"{", b"[]", b"\xff", b'{"model": NaN}', b"{}"):
        assert running.request("POST", "/v1/chat/completions", content=content).status_code == 400
    assert running.request("GET", "/v1/nothing").json()["error"]["code"] == "not_found"
    assert not server.bodies


@by_dialect
def test_a_deep_body_or_an_endless_name_is_the_callers_error(gateway, server, dialect):
    running = gateway()
    path, body = running.question(dialect, "mock:echo")
    deep = json.dumps(body)[:-1] + f', "metadata": {"[" * 1010}{"]" * 1010}}}'
    reply = running.request("POST", path, content=deep)
    assert (reply.status_code, "max_json_depth" in reply.text) == (400, True)
    reply = running.ask(dialect, "mock:" + "x" * 100_000)
    assert (reply.status_code, len(reply.text) < 500) == (400, True)


def test_what_a_route_does_not_offer_is_refused_in_the_callers_dialect(gateway):
    running = gateway()
    for path, kind in (("/v1/messages", "error"), ("/v1/chat/completions", None)):
        reply = running.request("GET", path)
        assert (reply.status_code, reply.headers["allow"], reply.json().get("type")) == (405, "POST", kind)
    with pytest.raises(openai.BadRequestError, match="not streamed again"):
        running.openai().responses.retrieve(running.ask("responses", "chat").json()["id"], stream=True)


def test_calls_beyond_max_calls_are_told_to_come_back(gateway, server):
    running = gateway(limits=GatewayLimits(max_calls=1))
    server.answer(fault="stall")
    path, body = running.question("chat", "chat")
    with raw_request(running, path, json.dumps(body).encode()):
        until(lambda: server.in_flight)
        assert running.ask("messages", "chat").json()["error"]["type"] == "overloaded_error"


async def test_a_client_that_reads_nothing_is_cut_off(gateway, server):
    running = gateway(limits=GatewayLimits(max_backlog_bytes=1000))
    server.answer("word" * 100, fault="endless")
    path, body = running.question("chat", "chat")
    scope = {
        "type": "http",
        "method": "POST",
        "path": path,
        "headers": [(b"x-api-key", running.key.encode())],
    }
    incoming, sent = asyncio.Queue(), []
    incoming.put_nowait({"type": "http.request", "body": json.dumps(body | {"stream": True}).encode()})

    async def send(message):
        sent.append(message.get("body"))
        await asyncio.to_thread(server.client_left.wait, 10)

    await running.gateway(scope, incoming.get, send)
    assert b"max_backlog_bytes" in sent[-1]
