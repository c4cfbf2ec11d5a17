from contextlib import closing

import anthropic
import pytest

from stretto_protocols import ConfigError, Usage
from stretto_providers import (
    KeyStore,
)


def test_two_stores_share_keys_usage_and_the_signing_secret(either_database):
    with closing(KeyStore(either_database)) as one, closing(KeyStore(either_database)) as other:
        key = other.find(one.create("ci", project="p", role="editor", created_by="ana"))
        assert (key.project, key.role, key.created_by) == ("p", "editor", "ana")
        assert (other.with_id(key.id), other.with_id("\0"), other.list_keys()) == (key, None, [key])
        assert one.signing_secret() == other.signing_secret()
        for store in (one, other):
            store.add_usage(key, "priced", 2**31, 5, 0.25)
            store.add_usage(key, "odd\0\1", 1, 1, None)
        one.flush()
        assert other.usage(key) == {
            "priced": Usage(2**32, 10, cost=0.5, calls=2),
            "odd\0\1": Usage(2, 2, cost=None, calls=2),
        }
        with pytest.raises(ConfigError, match="viewer, editor or owner"):
            one.create("boss", role="admin")


def test_an_outage_is_a_503_and_loses_no_usage(postgres_server, postgres_url, gateway, monkeypatch):
    if f":{postgres_server.port}/" not in postgres_url:
        pytest.skip("needs the tests' own server")
    monkeypatch.setattr("stretto_protocols.databases.pool.RESTART_SECONDS", 0)
    running = gateway(keys=postgres_url)
    keys = running.gateway.keys
    key = keys.find(running.key)
    postgres_server.stop()
    try:
        refused = running.ask("chat", "chat")
        keys.add_usage(key, "m", 1, 2, 0.5)
        keys.flush()
    finally:
        postgres_server.start()
    assert (refused.status_code, "127.0.0.1" in refused.text) == (503, False)
    assert keys.usage(key) == {"m": Usage(1, 2, cost=0.5, calls=1)}
    assert running.ask("chat", "chat").status_code == 200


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
