"""Pass-through and translation, the catalog of models, and stored responses."""

import json
import os
import random
from functools import partial

import openai
import pytest

from stretto_providers import (
    GatewayLimits,
    Upstream,
    model,
)

from .gateway_helpers import DIALECTS, NAMES, Events, by_dialect, by_upstream, events_of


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
