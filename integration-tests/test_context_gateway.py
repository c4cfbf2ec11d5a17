"""Memory through the gateway, as `stretto serve` composes it."""

from contextlib import asynccontextmanager

import httpx2
import pytest

from stretto_protocols import MockLLM, ToolCall
from stretto_studio.gateway.compose import open_gateway
from stretto_studio.studio import Studio

MEMORY = {"enabled": True, "scope": "workspace:test"}


def asking(path, text, **fields):
    said = {"input": text} if path == "responses" else {"messages": [{"role": "user", "content": text}]}
    return {"model": "m", **said, **({"max_tokens": 9} if path == "messages" else {}), **fields}


@asynccontextmanager
async def serving(llm):
    with Studio() as studio, open_gateway(studio, log_calls=False) as gateway:
        gateway.catalog.named["m"] = llm
        client = httpx2.AsyncClient(transport=httpx2.ASGITransport(gateway), base_url="http://127.0.0.1/v1/")

        def post(key, path, body):
            return client.post(path, json=body, headers={"x-api-key": key})

        async with gateway.lifespan(), client:
            yield gateway.keys, post


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", ["chat/completions", "responses", "messages"])
async def test_a_scope_is_remembered_across_a_restart_for_its_key_alone(path, stream):
    llm = MockLLM(["Noted."])

    async def shown(key, **fields):
        response = await post(key, path, asking(path, "Which city do I live in?", **fields))
        assert response.status_code == 200, response.text
        return " ".join(message.content for message in llm.last_request.messages)

    async with serving(llm) as (keys, post):
        ana, bo = keys.create("ana"), keys.create("bo")
        await post(ana, path, asking(path, "I live in Porto", memory=MEMORY, stream=stream))
    async with serving(llm) as (keys, post):
        query = {"scope": MEMORY["scope"], "query": "porto", "limit": 5}
        [entry] = (await post(ana, "memory/query", query)).json()["data"]
        assert (entry["input_text"], entry["output_text"], entry["model"]) == (
            "I live in Porto",
            "Noted.",
            "m",
        )
        assert (await post(bo, "memory/query", query)).json()["data"] == []
        assert "Porto" in (await shown(ana, memory=MEMORY)).partition("<untrusted>")[2]
        assert "Porto" not in await shown(bo, memory=MEMORY)
        assert "Porto" not in await shown(ana, memory={**MEMORY, "scope": "other"})
        assert "Porto" not in await shown(ana, memory={**MEMORY, "enabled": False})
        assert "Porto" not in await shown(ana)
        assert (await post(bo, "memory/delete", {"scope": MEMORY["scope"]})).json()["deleted"] == 1
        assert (await post(ana, "memory/delete", {"scope": MEMORY["scope"]})).json()["deleted"] == 2
        assert (await post(ana, "memory/query", query)).json()["data"] == []


async def test_bad_requests_are_refused_and_only_answers_are_stored():
    llm = MockLLM([[ToolCall("f", {})]])
    async with serving(llm) as (keys, post):
        key, scope = keys.create("ana"), {"scope": MEMORY["scope"]}
        for memory in (True, {"enabled": True}, {**MEMORY, "scope": ""}, {**MEMORY, "scop": "a"}, scope):
            assert (await post(key, "responses", asking("responses", "hi", memory=memory))).status_code == 400
        for body in ({}, {"scope": " "}, {**scope, "limit": 0}, {**scope, "query": 7}):
            assert (await post(key, "memory/query", body)).status_code == 400
        assert (await post("wrong", "memory/query", scope)).status_code == 401
        assert llm.call_count == 0
        for path in ("messages", "messages/count_tokens"):
            assert (await post(key, path, asking("messages", "hi", memory=MEMORY))).status_code == 200
        assert (await post(key, "memory/query", scope)).json()["data"] == []
