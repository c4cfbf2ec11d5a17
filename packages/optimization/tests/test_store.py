import asyncio

import pytest

from stretto_optimization import Store, StoreError, evaluate, exact_match
from stretto_patterns import Agent, MockLLM


def test_documents_and_items_keep_their_order_when_they_change(store):
    for id in ("b", "a", "b"):
        store.put("dataset", id, {"id": id})
    assert store.list("dataset") == [{"id": "a"}, {"id": "b"}]
    store.put_items("e", "case", ((f"{-n}\0", {"n": n}) for n in range(450)))
    store.put_item("e", "case", "0\0", {"n": "\ud800"})
    assert [each["n"] for each in store.items("e", "case")] == ["\ud800", *range(1, 450)]
    assert [*store.items_named("e", "case", ["-7\0", "gone", "-2\0"])] == [{"n": 7}, {"n": 2}]


def test_deleting_takes_only_an_id_and_its_parts(store):
    ids = ["e", "e.0", "e.0.held-out", "e-1", "e0", "e/", "E.0"]
    for id in ids:
        store.put("evaluation", id, {})
        store.put_item(id, "result", "0", {})
    store.delete("e")
    assert [id for id in ids if store.get("evaluation", id) is not None] == ids[3:]
    assert [id for id in ids if store.item(id, "result", "0") is not None] == ids[3:]
    store.close()
    with pytest.raises(StoreError, match="closed"):
        store.list("evaluation")


async def test_an_evaluation_never_waits_for_a_server_on_the_loop(postgres_url, monkeypatch):
    from stretto_protocols.databases.pool import Pool

    def borrow(pool, original=Pool.borrow):
        with pytest.raises(RuntimeError):
            asyncio.get_running_loop()
        return original(pool)

    with Store(postgres_url) as store:
        monkeypatch.setattr(Pool, "borrow", borrow)
        cases = [(f"q{n}", "A") for n in range(20)]
        done = await evaluate(Agent("a", MockLLM(["A"])), cases, exact_match(), store=store, reuse=True)
    assert (done.passed, done.spent.runs) == (20, 20)
