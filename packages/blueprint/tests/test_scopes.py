import os
from pathlib import Path

import pytest

from stretto_blueprint import compile_blueprint
from stretto_protocols import BudgetExceededError, MockLLM


@pytest.fixture(autouse=True)
def _database(either_database, monkeypatch):
    if isinstance(either_database, str):
        monkeypatch.setenv("STRETTO_DATABASE_URL", either_database)
    yield
    assert Path(os.environ["STRETTO_HOME"]).exists() != isinstance(either_database, str)


async def test_each_scope_has_its_own_daily_budget(spec_of):
    spec = spec_of(observability={"cost_budget": {"daily_usd": 0.01}})

    async def run(scope):
        with compile_blueprint(spec, model=MockLLM(["x" * 40], price=(0, 1000)), scope=scope) as graph:
            await graph.workflow("main").run("go")

    for scope in ("one", "two", None):
        await run(scope)
    with pytest.raises(BudgetExceededError, match="Today's runs"):
        await run("one")


@pytest.mark.parametrize("backend", ["json", "sqlite"])
async def test_each_scope_has_its_own_threads(spec_of, backend):
    spec = spec_of(context={"memory": {"session_backend": backend}})

    async def is_shown_the_code(scope, answer="Nothing."):
        seen = []
        llm = MockLLM([lambda request: seen.extend(each.content for each in request.messages) or answer])
        with compile_blueprint(spec, model=llm, scope=scope) as graph:
            await graph.workflow("main").run("go", thread="t")
        return "4711" in "".join(seen)

    await is_shown_the_code("one", "The code is 4711.")
    assert [await is_shown_the_code(scope) for scope in ("two", None, "one")] == [False, False, True]


async def test_a_checkpoint_is_found_by_the_next_compilation(spec_of):
    spec = spec_of({"pattern": "pipeline", "agents": {"stages": ["a"]}, "config": {"checkpoint": True}})
    for answer in ("first", "second"):
        with compile_blueprint(spec, model=MockLLM([answer])) as graph:
            assert (await graph.workflow("main").run("go", run_id="r")).output == "first"
