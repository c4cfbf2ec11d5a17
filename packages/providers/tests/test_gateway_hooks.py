"""Hooks, tracing and mounting."""

import json
from dataclasses import replace

import httpx2
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from stretto_protocols import Message
from stretto_providers import (
    Gateway,
    GatewayError,
    GatewayHook,
    KeyStore,
)

from .gateway_helpers import Events, by_dialect, events_of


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
