from contextlib import closing

import pytest

from stretto_protocols import ConfigError, Usage
from stretto_providers import KeyStore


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
