import asyncio
import gc
import json
import os
import random
import socket
import time
import weakref
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

import anthropic
import httpx2
import openai
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from stretto_protocols import ConfigError, Message
from stretto_providers import (
    FallbackChain,
    Gateway,
    GatewayError,
    GatewayHook,
    GatewayLimits,
    KeyStore,
    ProviderRegistry,
    ProviderRouter,
    Upstream,
    model,
)

DIALECTS = ("chat", "responses", "messages")
by_dialect = pytest.mark.parametrize("dialect", DIALECTS)
by_upstream = pytest.mark.parametrize("upstream", DIALECTS)
NAMES = {"chat": "openai:m", "responses": "openai-responses:m", "messages": "anthropic:m"}


class Events(list):
    emit = list.append

    def payloads(self, kind):
        return [event.payload for event in self if event.event_type == kind]


def events_of(reply):
    lines = [line[6:] for line in reply.text.splitlines() if line.startswith("data: {")]
    return [json.loads(line) for line in lines]


def until(condition):
    for _ in range(2000):
        if condition():
            return
        time.sleep(0.005)
    pytest.fail("it never happened")


def raw_request(running, path, body=b"", length=None):
    address = urlsplit(running.url)
    client = socket.create_connection((address.hostname, address.port), 10)
    length = length or len(body)
    head = f"POST {path} HTTP/1.1\r\nhost: x\r\nx-api-key: {running.key}\r\ncontent-length: {length}"
    client.sendall(f"{head}\r\n\r\n".encode() + body)
    return client


# Pass-through and translation


@by_dialect
@pytest.mark.parametrize("stream", [False, True])
def test_the_same_dialect_passes_unknown_fields_both_ways(gateway, server, dialect, stream, monkeypatch):
    server.strict = False
    api = list(server.apis.values())[DIALECTS.index(dialect)]
    whole = api.whole
    monkeypatch.setattr(api, "whole", lambda *given: {**whole(*given), "novel_reply": 7})
    running = gateway(
        {"alias": [model(NAMES[dialect], base_url=server.url, api_key=server.key, temperature=0.5)]}
    )
    beta = "anthropic-beta" if dialect == "messages" else "openai-beta"
    headers = {beta: "novel-2027", "cookie": "private", "x-api-key": running.key}
    reply = running.ask(
        dialect, "alias", headers=headers, stream=stream, novel={"a": [1]}, api_base="http://x"
    )
    assert '"novel_reply":7' in reply.text
    sent, sent_headers = server.bodies[0], server.headers[0]
    assert (sent["novel"], sent["model"], sent["temperature"]) == ({"a": [1]}, "m", 0.5)
    assert "api_base" not in sent
    assert (sent_headers[beta], sent_headers["authorization"]) == ("novel-2027", f"Bearer {server.key}")
    assert running.key not in str(sent_headers)
    assert "cookie" not in sent_headers


def test_a_relayed_chat_stream_is_priced_without_showing_usage(gateway, server):
    reply = gateway(trace_bus=(bus := Events())).ask("chat", "chat", stream=True)
    assert all(event["choices"] for event in events_of(reply))
    assert reply.text.endswith("data: [DONE]\n\n")
    assert not bus.payloads("gateway_end")[0]["usage"].estimated


def test_claude_codes_request_fits_a_model_that_cannot_think(gateway, server):
    running = gateway({"old": model("openai:gpt-4o", base_url=server.url)})
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    uses = [{"type": "tool_use", "id": name, "name": "Read", "input": {}} for name in "ab"]
    reply = running.ask(
        "messages",
        "old",
        system=[{"type": "text", "text": text} for text in ("x-anthropic-billing-header: 1", "Be", "brief.")],
        messages=[
            {"role": "user", "content": "Look"},
            {"role": "system", "content": "It is Friday."},
            {"role": "assistant", "content": uses},
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": n, "content": [picture]} for n in "ab"],
            },
        ],
        max_tokens=32_000,
        thinking={"type": "adaptive"},
        context_management={},
    )
    sent = server.bodies[0]
    assert reply.status_code == 200
    assert (sent["max_completion_tokens"], sent["messages"][0]["content"]) == (16_384, "Be\n\nbrief.")
    assert [m["role"] for m in sent["messages"]] == [
        "system",
        "user",
        "user",
        "assistant",
        "tool",
        "tool",
        "user",
    ]
    assert "reasoning_effort" not in sent


def test_codexs_tools_reach_another_api_and_come_back_in_their_own_form(gateway, server):
    tools = [
        {"type": "custom", "name": "apply_patch", "format": {"type": "grammar", "definition": "start: x"}},
        {"type": "namespace", "name": "goals", "tools": [{"type": "function", "name": "get"}]},
        {"type": "web_search"},
    ]
    server.answer("", calls=(("apply_patch", '{"input": "*** Begin"}'), ("goals__get", "{}")))
    running = gateway()
    reply = running.ask("responses", "messages", tools=tools)
    patch, goal = reply.json()["output"]
    assert (patch["type"], patch["input"]) == ("custom_tool_call", "*** Begin")
    assert (goal["namespace"], goal["name"]) == ("goals", "get")
    assert reply.headers["x-stretto-dropped-tools"] == "web_search"
    results = [
        {"type": f"{item['type']}_output", "call_id": item["call_id"], "output": "ok"}
        for item in (patch, goal)
    ]
    running.ask("responses", "messages", input=results, tools=tools, previous_response_id=reply.json()["id"])
    assert [block["name"] for block in server.bodies[1]["messages"][1]["content"]] == [
        "apply_patch",
        "goals__get",
    ]


@by_upstream
def test_structured_output_is_translated(gateway, server, upstream):
    schema = {"type": "object", "properties": {"quux": {"type": "string"}}, "required": ["quux"]}
    running = gateway()
    running.ask(
        "chat",
        upstream,
        response_format={"type": "json_schema", "json_schema": {"name": "a", "schema": schema}},
    )
    running.ask(
        "responses", upstream, text={"format": {"type": "json_schema", "name": "a", "schema": schema}}
    )
    running.ask("messages", upstream, output_config={"format": {"type": "json_schema", "schema": schema}})
    assert ["json_schema" in json.dumps(body) and "quux" in json.dumps(body) for body in server.bodies] == [
        True
    ] * 3


def test_what_cannot_be_translated_is_refused_and_still_relayed(gateway, server):
    running = gateway()
    pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "AAAA"}}
    refused = running.ask("messages", "chat", [pdf])
    assert (refused.status_code, server.bodies) == (400, [])
    assert "document" in refused.json()["error"]["message"]
    assert running.ask("messages", "messages", [pdf]).status_code == 200
    assert running.ask("chat", "messages", n=2).status_code == 400


def test_half_a_character_from_a_javascript_client_is_accepted(gateway, server):
    running = gateway()
    for upstream in ("chat", "messages"):
        body = json.dumps(running.question("chat", upstream, "cut \ud83d")[1]).encode()
        assert running.request("POST", "/v1/chat/completions", content=body).status_code == 200


def test_no_mangled_request_is_a_server_error(gateway, server):
    server.strict, chance, running = False, random.Random(6), gateway()
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    rich = {
        "chat": {
            "messages": [
                {"role": "assistant", "tool_calls": [call]},
                {"role": "tool", "tool_call_id": "a", "content": "x"},
            ],
            "tools": [{"type": "function", "function": {"name": "f", "parameters": {}}}],
            "tool_choice": {"type": "function", "function": {"name": "f"}},
            "stream_options": {"include_usage": True},
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "a", "schema": {"type": "object"}},
            },
        },
        "responses": {
            "input": [{"role": "user", "content": [{"type": "input_image", "image_url": "data:,"}]}],
            "tools": [{"type": "custom", "name": "f", "format": {"definition": "x"}}],
            "reasoning": {"effort": "low"},
            "previous_response_id": None,
        },
        "messages": {
            "system": [{"type": "text", "text": "x", "cache_control": {"ttl": "1h"}}],
            "thinking": {"type": "enabled", "budget_tokens": 1024},
            "tool_choice": {"type": "any"},
            "stop_sequences": ["x"],
        },
    }

    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    for _ in range(int(os.environ.get("STRETTO_FUZZ_ROUNDS", 200))):
        path, body = running.question(dialect := chance.choice(DIALECTS), chance.choice(DIALECTS))
        body = json.loads(json.dumps(body | rich[dialect] | {"stream": chance.random() < 0.5}))
        holder, key = chance.choice(list(places(body)))
        holder[key] = chance.choice([None, -1, 1.5, True, "", "x", [], [1], {}, {"type": []}])
        reply = running.request("POST", path, body)
        assert reply.status_code in (200, 400, 404), (body, reply.text)


# Failures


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


# Keys


def test_keys_are_needed_hashed_and_revoked_at_once(either_database, gateway, tmp_path):
    running = gateway(keys=either_database)
    assert running.request("GET", "/health", key="wrong").status_code == 200
    for path in ("/v1/models", "/v1/models/chat", "/v1/responses/x", "/v1/responses/x/input_items"):
        assert running.request("GET", path, key="wrong").status_code == 401
    with pytest.raises(anthropic.AuthenticationError):
        running.anthropic("wrong").messages.count_tokens(model="chat", messages=[])
    assert running.ask("messages", "chat", key="other", headers={"x-api-key": running.key}).status_code == 200
    for file in tmp_path.glob("store.db*"):
        assert running.key.encode() not in file.read_bytes()
        assert file.stat().st_mode & 0o077 == 0
    KeyStore(either_database).revoke("caller0")
    assert running.ask("chat", "chat").status_code == 401


def test_a_key_has_its_models_and_its_rate(gateway, server):
    running = gateway()
    key = running.gateway.keys.create("narrow", models=["mock:*", "chat"], requests_per_minute=3)
    assert [each.id for each in running.openai(key).models.list()] == ["chat", "mock:echo"]
    assert running.ask("chat", "messages", key=key).status_code == 403
    replies = [running.ask("chat", "mock:any", key=key) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert replies[0].json()["choices"][0]["message"]["content"] == "[mock] Hi"
    assert 0 < int(replies[2].headers["retry-after"]) <= 60
    assert running.ask("chat", "chat").status_code == 200


def test_a_budget_that_cannot_be_held_refuses_the_key(gateway, server):
    running = gateway()
    assert (
        running.ask("chat", "chat", key=running.gateway.keys.create("capped", daily_usd=1)).status_code == 403
    )
    assert not server.bodies


@pytest.mark.parametrize(
    "options",
    [
        {"name": "a b"},
        {"name": "owner"},
        {"name": "taken"},
        {"daily_usd": float("nan")},
        {"requests_per_minute": 0},
        {"models": []},
    ],
)
def test_a_key_that_cannot_work_is_refused(options, either_database):
    keys = KeyStore(either_database)
    keys.create("taken")
    with pytest.raises(ConfigError):
        keys.create(**{"name": "new", **options})


# Models


def test_a_vendors_models_are_served_only_with_its_credentials(gateway, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("MISTRAL_API_KEY", "x")
    server.models = [{"id": "gpt-4o"}]
    running = gateway()
    assert "openai:gpt-4o" in [each.id for each in running.anthropic().models.list()]
    key = running.gateway.keys.create("vendor", models=["openai:*"])
    reply = running.ask("messages", "gpt-4o", key=key)
    assert (reply.headers["x-stretto-model"], reply.headers["x-stretto-cost-usd"]) == (
        "openai:gpt-4o",
        "0.00007500",
    )
    assert "ANTHROPIC_API_KEY" in running.ask("chat", "anthropic:claude-haiku-4-5").text
    for name in ("litellm:groq/x", f"litellm:mistral/{server.url}", server.url, ""):
        assert running.ask("chat", name).json()["error"]["code"] == "model_not_found"
    assert gateway(vendor_models=False).ask("chat", "gpt-4o").status_code == 404
    assert len(server.bodies) == 1


def test_a_private_servers_models_are_discovered(gateway, server, dead_url, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-alone-123")
    server.models = [{"id": "org/qwen"}]
    upstreams = [
        Upstream("private", base_url=server.url, headers={"X-Token": "t0ken"}),
        Upstream("down", base_url=dead_url),
    ]
    running = gateway(upstreams=upstreams, vendor_models=False)
    assert running.ask("messages", "private/org/qwen").status_code == 200
    assert server.bodies[0]["model"] == "org/qwen"
    assert all(each["x-token"] == "t0ken" and "authorization" not in each for each in server.headers)
    assert running.openai().models.retrieve("private/org/qwen").upstream_model == "openai:org/qwen"
    assert "private/org/qwen" in running.request("GET", "/v1/models").text
    assert "Did you mean 'private/org/qwen'" in running.ask("chat", "private/org/qwem").text
    assert running.ask("chat", "down/x").status_code == 502


def test_tokens_are_counted_upstream_or_estimated(gateway, server):
    running, messages = gateway(), [{"role": "user", "content": "word " * 80}]
    counting = running.anthropic().messages.with_raw_response.count_tokens
    for upstream in ("chat", "messages"):
        reply = counting(model=upstream, messages=messages)
        assert (reply.parse().input_tokens, reply.headers["x-stretto-estimated"]) == (100, "true")
    server.token_count = 93
    assert counting(model="messages", messages=messages).parse().input_tokens == 93
    assert not server.bodies


# Stored responses


@pytest.mark.parametrize("upstream", ["chat", "responses"])
def test_responses_belong_to_their_key_and_survive_a_restart(either_database, gateway, server, upstream):
    gateway = partial(gateway, keys=either_database)
    first = gateway()
    server.answer("Noted.")
    stream = first.request(
        "POST",
        "/v1/runs",
        {"model": upstream, "input": "I am Ada.", "instructions": "Rhyme.", "stream": True},
    )
    (stored,) = {event["response"]["id"] for event in events_of(stream) if "response" in event}
    unstored = first.ask("responses", upstream, store=False).json()["id"]

    second = gateway()
    owner, stranger = second.openai(first.key).responses, second.openai().responses
    assert owner.retrieve(stored).output_text == "Noted."
    assert "I am Ada." in second.request("GET", f"/v1/responses/{stored}/input_items", key=first.key).text
    follow = owner.create(model=upstream, input="Who?", previous_response_id=stored)
    sent = json.dumps(server.bodies[-1])
    assert follow.previous_response_id == stored
    assert ["I am Ada." in sent, "Noted." in sent, "Rhyme." in sent, stored in sent] == [
        True,
        True,
        False,
        False,
    ]
    for attempt in (
        lambda: stranger.retrieve(stored),
        lambda: stranger.delete(stored),
        lambda: stranger.create(model=upstream, input="Who?", previous_response_id=stored),
        lambda: owner.retrieve(unstored),
        lambda: (owner.delete(stored), owner.retrieve(stored)),
    ):
        with pytest.raises(openai.NotFoundError):
            attempt()
    expired = gateway(limits=GatewayLimits(response_days=1e-9))
    assert "response_days" in expired.request("GET", f"/v1/responses/{follow.id}", key=first.key).text


# Hooks


class Notes(GatewayHook):
    """Adds a field and a route, as a memory would."""

    def __init__(self):
        self.kept = {}

    def routes(self, gateway):
        async def query(request, key):
            return self.kept.get((key.id, (await gateway.read_json(request))["scope"]))

        return [gateway.route("/v1/notes", query, methods=["POST"])]

    async def before(self, call):
        call.state["scope"] = call.take("notes")
        if "forbidden" in call.request.messages[-1].content:
            raise GatewayError("Not that.", 403)
        call.add_context("Ada likes tea.")

    async def after(self, call, reply):
        self.kept[call.key.id, call.state["scope"]] = reply.message.content
        raise RuntimeError("an observer's fault")


@by_dialect
def test_a_hook_adds_a_field_context_and_a_route_and_keeps_pass_through(gateway, server, dialect):
    server.strict = False
    running = gateway(hooks=[Notes()])
    reply = running.ask(
        dialect, dialect, notes="desk", novel=1, system=[{"type": "text", "text": "First"}], stream=True
    )
    assert "Hello." in reply.text
    sent = server.bodies[0]
    assert ("notes" in sent, sent["novel"], sent["system"][0]["text"]) == (False, 1, "First")
    assert "Ada likes tea." in json.dumps(sent)
    assert running.request("POST", "/v1/notes", {"scope": "desk"}).json() == "Hello."
    assert running.request("POST", "/v1/notes", {"scope": "desk"}, key="wrong").status_code == 401
    assert running.ask(dialect, dialect, "forbidden").json()["error"]["message"] == "Not that."


@by_dialect
@pytest.mark.parametrize("stream", [False, True])
def test_what_a_hook_changes_is_never_sent_as_it_was(gateway, server, dialect, stream):
    class Redact(GatewayHook):
        async def before(self, call):
            call.model, call.request = dialect, replace(call.request, messages=[Message.user("[name]")])

        async def rewrite(self, call, reply):
            reply.message = Message.assistant(reply.message.content.replace("1234", "****"))
            return reply

    server.answer("PIN 1234")
    reply = gateway(hooks=[Redact()]).ask(dialect, "mock:echo", "Ada", stream=stream)
    assert ("PIN ****" in reply.text, "PIN 1234" in reply.text) == (True, False)
    assert "Ada" not in json.dumps(server.bodies)


@pytest.mark.parametrize("upstream", ["chat", "responses"])
@pytest.mark.parametrize("stream", [False, True])
def test_a_hooks_context_is_neither_shown_to_the_caller_nor_stored(gateway, server, upstream, stream):
    class Rules(GatewayHook):
        async def before(self, call):
            call.add_context("House rules.")

    running = gateway(hooks=[Rules()])
    reply = running.ask("responses", upstream, instructions="Be brief.", stream=stream)
    response = events_of(reply)[-1]["response"] if stream else reply.json()
    stored = running.request("GET", f"/v1/responses/{response['id']}")
    assert "House rules." in json.dumps(server.bodies)
    assert "House rules." not in reply.text + stored.text
    assert stored.json()["instructions"] == "Be brief."


def test_input_items_are_listed_in_the_form_that_the_sdk_declares(gateway):
    responses = gateway().openai().responses
    (item,) = responses.input_items.list(responses.create(model="chat", input="Hi").id)
    assert item.id
    assert (item.content[0].type, item.content[0].text) == ("input_text", "Hi")


def test_each_call_is_traced_under_its_request_id(gateway, server):
    reply = gateway(trace_bus=(bus := Events())).ask(
        "messages", "chat", headers={"x-claude-code-session-id": "s1"}
    )
    assert [event.event_type for event in bus] == ["gateway_start", "model_start", "model_end", "gateway_end"]
    assert {(event.run_id, event.agent_name) for event in bus} == {(reply.headers["request-id"], "caller0")}
    assert bus[1].parent_id == bus[0].step_id
    assert (bus[3].payload["session_id"], bus[3].payload["usage"].cost) == ("s1", pytest.approx(0.000105))


async def test_another_app_mounts_it_and_shares_its_keys():
    keys = KeyStore()
    gateway = Gateway(keys)

    async def whoami(request, key):
        return key.name

    routes = [gateway.route("/whoami", whoami, admin=True), Mount("/llm", gateway)]
    app = Starlette(routes=routes, lifespan=gateway.lifespan)
    admin, user = ({"x-api-key": keys.create(name, admin=name == "admin")} for name in ("admin", "user"))
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://app") as http:
        assert (await http.get("/whoami", headers=admin)).json() == "admin"
        assert (await http.get("/whoami", headers=user)).status_code == 403
        body = {"model": "mock:echo", "input": "Hi"}
        assert "[mock] Hi" in (await http.post("/llm/v1/responses", json=body, headers=user)).text


def test_an_hours_caching_is_priced_at_its_own_rate(gateway, server, monkeypatch):
    api = server.apis["/v1/messages"]
    whole = api.whole

    def cached_for_an_hour(*given):
        reply = whole(*given)
        reply["usage"]["cache_creation"] = {"ephemeral_1h_input_tokens": 1000}
        return reply

    monkeypatch.setattr(api, "whole", cached_for_an_hour)
    server.answer(tokens=(0, 0, 1000, 0))
    assert float(gateway().ask("messages", "messages").headers["x-stretto-cost-usd"]) == pytest.approx(0.006)
