"""The tests that every adapter passes, on its real engine and a scripted model."""

from __future__ import annotations

import asyncio
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from stretto_blueprint.adapters.base import AdapterResult, Capability, RuntimeAdapter
from stretto_blueprint.adapters.diagnostics import UnsupportedFeatureError
from stretto_blueprint.adapters.loopback import CutOff, LoopbackModel, Reply, Request
from stretto_blueprint.errors import UnknownWorkflowError
from stretto_blueprint.ir import BlueprintIR
from stretto_blueprint.loading import load_blueprint
from stretto_protocols import (
    IncompleteOutputError,
    MaxTurnsError,
    ProviderError,
    RunPaused,
    StrettoError,
    ToolCall,
    VerdictError,
)

E = TypeVar("E", bound=BaseException)

_TOOLS = '''
from pathlib import Path
from stretto_patterns import tool

def add(x: int, config: int = 1) -> str:
    """Add two numbers."""
    with Path(__file__).with_name("calls").open("a") as calls:
        calls.write(f"{x}+{config} ")
    return f"sum {x + config}"

def broken() -> str:
    raise OSError("out of order")

guarded = tool(add, approval=True)
'''

# Refuses, and reports, each look-up or connection that is not for this machine.
_FENCED_RUN = """
import asyncio, importlib, os, sys

def fence(event, arguments):
    address = arguments[1] if event == "socket.connect" else event == "socket.getaddrinfo" and arguments
    if isinstance(address, tuple) and address[0] not in ("127.0.0.1", b"127.0.0.1"):
        os.write(1, f"refused {address[0]}".encode())
        raise OSError("refused")

sys.addaudithook(fence)
from stretto_blueprint import BlueprintIR, load_blueprint

adapter = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])()
compiled = adapter.compile(BlueprintIR.from_spec(load_blueprint("blueprint.json")))
print(asyncio.run(adapter.run(compiled, "main", "hello")).output)
"""

_SINGLE = {"pattern": "single", "agents": {"agent": "a"}}
_SUPERVISOR = {"pattern": "supervisor", "agents": {"classifier": "a", "routes": {"bills": "b", "tech": "c"}}}


def _echo(request: Request) -> Reply:
    return f"{_speaker(request)}({request.text('user')})"


def _speaker(request: Request) -> str:
    return request.prompt.partition("You are ")[2][:1]


def _calling(*calls: ToolCall) -> Callable[[Request], Reply]:
    return lambda request: request.text("tool") or list(calls)


def _same(actual: Any, expected: Any) -> None:
    assert actual == expected, f"expected {expected!r}, got {actual!r}"


def _raises(kind: type[E], function: Callable[[], Any]) -> E:
    try:
        value = function()
    except kind as error:
        return error
    raise AssertionError(f"expected {kind.__name__}, got {value!r}")


class _Trial:
    """A blueprint with the agents a to d and the workflow `main`, on one adapter."""

    def __init__(self, adapter: RuntimeAdapter, folder: Path, model: LoopbackModel, data: Any) -> None:
        self.adapter, self.folder, self.requests, self.url = adapter, folder, model.requests, model.url
        (folder / "tools.py").write_text(_TOOLS)
        (folder / "blueprint.json").write_text(json.dumps(data))
        self.compiled = adapter.compile(BlueprintIR.from_spec(load_blueprint(folder / "blueprint.json")))

    def run(self, input: str = "hello", workflow: str = "main") -> AdapterResult:
        return asyncio.run(self.adapter.run(self.compiled, workflow, input))

    @property
    def speakers(self) -> str:
        return "".join(map(_speaker, self.requests))

    @property
    def tool_calls(self) -> list[str]:
        calls = self.folder / "calls"
        return sorted(calls.read_text().split()) if calls.exists() else []

    def refuses(self, code: str) -> bool:
        """Whether it has that diagnostic, which must then stop a run before any call."""
        if code not in [diagnostic.code.code for diagnostic in self.compiled.diagnostics]:
            return False
        assert code in str(_raises(UnsupportedFeatureError, self.run))
        _same(self.requests, [])
        return True


@contextmanager
def _trial(
    adapter: RuntimeAdapter,
    folder: Path,
    script: Callable[[Request], Reply] = _echo,
    main: Any = _SINGLE,
    a: Any = None,
    **sections: Any,
) -> Iterator[_Trial]:
    with LoopbackModel(script) as model:
        server = {"provider": "openai", "base_url": model.url, "price": {"input": 1, "output": 2}}
        agents = {name: {"prompt": f"You are {name}.", "provider": name} for name in "abcd"}
        data = {
            "metadata": {"name": "conformance"},
            "providers": {name: {"model": f"model-{name}", **server} for name in "abcd"},
            "tools": {name: {"python": f"tools.py:{name}"} for name in ("add", "broken", "guarded")},
            "agents": agents | {"a": agents["a"] | (a or {})},
            "workflows": {"main": main},
        }
        for section, entries in sections.items():
            given: Any = data.setdefault(section, {})
            given |= {name: given.get(name, {}) | entry for name, entry in entries.items()}
        trial = _Trial(adapter, folder, model, data)
        with trial.compiled:
            yield trial


class AdapterConformanceSuite:
    """Subclass it in a pytest file, and give it an `adapter` fixture that makes a new adapter."""

    def test_sends_the_declared_model_prompt_and_settings(self, adapter: Any, tmp_path: Path) -> None:
        prompt, task = "You are a. Keep {input}, {{add}} and <b>.", "Is {tools} or {{$x}} <é>?"
        settings = {"temperature": 0.25, "max_tokens": 77, "seed": 3, "stop": ["END"]}
        with _trial(adapter, tmp_path, a={"prompt": prompt, "settings": settings}) as trial:
            result = trial.run(task)
        [request] = trial.requests
        _same((request.prompt, request.text("user"), result.output), (prompt, task, f"a({task})"))
        _same({key: request.body.get(key) for key in ("model", *settings)}, {"model": "model-a", **settings})
        _same((request.body.get("tools"), request.headers.get("authorization")), (None, None))
        _same(trial.compiled.intent, {"main": "single"})

    def test_sends_the_declared_key(self, adapter: Any, tmp_path: Path, monkeypatch: Any) -> None:
        monkeypatch.setenv("OWN_KEY", "own-key-123")
        monkeypatch.setenv("OPENAI_API_KEY", "other-key-456")
        with _trial(adapter, tmp_path, providers={"a": {"api_key_env": "OWN_KEY"}}) as trial:
            trial.run()
        _same(trial.requests[0].headers["authorization"], "Bearer own-key-123")

    def test_returns_the_whole_answer(self, adapter: Any, tmp_path: Path) -> None:
        for text in ("The sum is 3.\nFinal Answer: 3", "Thought: act.\nAction: call\nAction Input: the bank"):
            with _trial(adapter, tmp_path, lambda _, text=text: text) as trial:  # type: ignore[misc]
                _same((trial.run().output, len(trial.requests)), (text, 1))

    def test_pipeline_passes_each_output_on(self, adapter: Any, tmp_path: Path) -> None:
        main = {"pattern": "pipeline", "agents": {"stages": ["c", "a", "c"]}}
        with _trial(adapter, tmp_path, main=main) as trial:
            result = trial.run()
        _same(result.output, "c(a(c(hello)))")
        _same([request.body["model"] for request in trial.requests], ["model-c", "model-a", "model-c"])
        _same([result.usage[key] for key in ("calls", "input_tokens", "output_tokens")], [3, 30, 15])
        _same(round(result.usage["cost"] * 1e6), 60)

    def test_supervisor_runs_only_the_chosen_route(self, adapter: Any, tmp_path: Path) -> None:
        main = {**_SUPERVISOR, "agents": {**_SUPERVISOR["agents"], "formatter": "d"}}  # type: ignore[dict-item]
        routing = lambda request: "tech" if _speaker(request) == "a" else _echo(request)  # noqa: E731
        with _trial(adapter, tmp_path, routing, main, agents={"c": {"description": "Fixes bugs."}}) as trial:
            output = trial.run().output
        _same(trial.speakers, "acd")
        assert "tech: Fixes bugs." in trial.requests[0].text("user")
        assert output.startswith("d(Request:\nhello\n\nAnswer:\nc(hello)"), output

    def test_supervisor_never_guesses_a_route(self, adapter: Any, tmp_path: Path) -> None:
        with _trial(adapter, tmp_path, lambda _: "Who knows?", _SUPERVISOR) as trial:
            _raises(VerdictError, trial.run)
        _same(trial.speakers, "aa")

    def test_fan_out_asks_all_at_once_and_merges_in_order(self, adapter: Any, tmp_path: Path) -> None:
        together = threading.Barrier(3)

        def script(request: Request) -> Reply:
            if _speaker(request) != "d":
                together.wait(30)
            return _echo(request)

        main = {"pattern": "fan_out_fan_in", "agents": {"agents": ["c", "a", "b"], "aggregator": "d"}}
        with _trial(adapter, tmp_path, script, main) as trial:
            output = trial.run().output
        _same((output[:2], len(trial.requests)), ("d(", 4))
        assert "[c]\nc(hello)\n\n[a]\na(hello)\n\n[b]\nb(hello)" in output, output

    def test_runs_a_workflow_inside_another(self, adapter: Any, tmp_path: Path) -> None:
        main = {"pattern": "pipeline", "agents": {"stages": ["a", "inner"]}}
        inner = {"pattern": "fan_out_fan_in", "agents": {"agents": ["b", "c"]}}
        with _trial(adapter, tmp_path, main=main, workflows={"inner": inner}) as trial:
            _same(trial.run().output, "[b]\nb(a(hello))\n\n[c]\nc(a(hello))")
            _raises(UnknownWorkflowError, lambda: trial.run(workflow="absent"))

    def test_runs_do_not_see_each_other(self, adapter: Any, tmp_path: Path) -> None:
        async def several() -> list[str]:
            runs = [adapter.run(trial.compiled, "main", str(number)) for number in range(12)]
            return [result.output for result in await asyncio.gather(*runs)]

        def script(request: Request) -> Reply:
            return request.text("tool") or [ToolCall("add", {"x": int(request.text("user"))})]

        with _trial(adapter, tmp_path, script, a={"tools": ["add"]}) as trial:
            trial.run("99")
            _same(asyncio.run(several()), [f"sum {number + 1}" for number in range(12)])

    def test_offers_and_calls_the_declared_tools(self, adapter: Any, tmp_path: Path) -> None:
        script = _calling(ToolCall("addUp-2", {"x": 2, "config": 3}), ToolCall("addUp-2", {"x": 7}))
        tools = {"addUp-2": {"python": "tools.py:add"}}
        with _trial(adapter, tmp_path, script, a={"tools": ["addUp-2"]}, tools=tools) as trial:
            result = trial.run()
        [offered] = [tool["function"] for tool in trial.requests[0].body["tools"]]
        _same((offered["name"], offered["description"]), ("addUp-2", "Add two numbers."))
        _same(offered["parameters"]["required"], ["x"])
        _same((sorted(result.output.split("\n")), trial.tool_calls), (["sum 5", "sum 8"], ["2+3", "7+1"]))
        _same(result.usage["calls"], 2)

    def test_tells_the_model_of_a_failed_call(self, adapter: Any, tmp_path: Path) -> None:
        calls = [("broken", "{}", "out of order"), ("add", '{"x": "two"}', "integer"), ("add", '{"x', "JSON")]
        for name, arguments, told in [*calls, ("absent", "{}", "")]:
            script = _calling(ToolCall(name, arguments))
            with _trial(adapter, tmp_path, script, a={"tools": ["add", "broken"]}) as trial:
                output = trial.run().output
            assert told in output, output
            _same((trial.tool_calls, len(trial.requests)), ([], 2))

    def test_reads_a_typed_output(self, adapter: Any, tmp_path: Path) -> None:
        answers = iter(['{"n": "many"}', '{"n": 4}'])
        shape = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
        with _trial(adapter, tmp_path, lambda _: next(answers), a={"output": shape}) as trial:
            if not trial.refuses("FEATURE_UNSUPPORTED"):
                _same(json.loads(trial.run().output), {"n": 4})

    def test_stops_at_max_turns(self, adapter: Any, tmp_path: Path) -> None:
        agent = {"tools": ["add"], "max_turns": 3}
        with _trial(adapter, tmp_path, lambda _: [ToolCall("add", {"x": 1})], a=agent) as trial:
            usage = _raises(MaxTurnsError, trial.run).usage
        _same((len(trial.requests), usage and usage.input_tokens), (3, 30))

    def test_a_failure_is_never_an_answer(self, adapter: Any, tmp_path: Path) -> None:
        with _trial(adapter, tmp_path, lambda _: 401) as trial:
            _same(_raises(ProviderError, trial.run).status, 401)
        with _trial(adapter, tmp_path, lambda _: CutOff("The answer is")) as trial:
            _raises(IncompleteOutputError, trial.run)

    def test_a_cancelled_run_calls_no_tool(self, adapter: Any, tmp_path: Path) -> None:
        asked, cancelled = threading.Event(), threading.Event()

        def script(request: Request) -> Reply:
            asked.set()
            cancelled.wait(30)
            return [ToolCall("add", {"x": 1})]

        async def cancel() -> None:
            run = asyncio.ensure_future(adapter.run(trial.compiled, "main", "hello"))
            await asyncio.to_thread(asked.wait, 30)
            run.cancel()
            await asyncio.wait([run])
            cancelled.set()
            await asyncio.sleep(0.3)  # room for an engine that has not stopped to show it

        with _trial(adapter, tmp_path, script, a={"tools": ["add"]}) as trial:
            asyncio.run(cancel())
        _same((trial.tool_calls, len(trial.requests)), ([], 1))

    def test_an_approval_holds_or_stops_the_run(self, adapter: Any, tmp_path: Path) -> None:
        for name in ("add", "guarded"):  # declared in the file, and in Python
            script = _calling(ToolCall(name, {"x": 1}))
            tools = {"add": {"approval": True}}
            with _trial(adapter, tmp_path, script, a={"tools": [name]}, tools=tools) as trial:
                if not trial.refuses("APPROVAL_UNSUPPORTED"):
                    _raises(RunPaused, trial.run)
            _same(trial.tool_calls, [])

    def test_a_guardrail_holds_or_needs_a_waiver(self, adapter: Any, tmp_path: Path) -> None:
        with _trial(adapter, tmp_path, a={"guardrails": ["pii_redact"]}) as trial:
            if trial.refuses("GUARDRAIL_UNSUPPORTED"):
                adapter.waive("GUARDRAIL_UNSUPPORTED")
                _same(trial.run().output, "a(hello)")
            else:
                trial.run("Write to ada@example.com")
                assert "ada@" not in trial.requests[0].text("user")

    def test_a_fallback_holds_or_stops_the_run(self, adapter: Any, tmp_path: Path) -> None:
        script = lambda request: 503 if request.body["model"] == "model-a" else "backup"  # noqa: E731
        with _trial(adapter, tmp_path, script, providers={"a": {"fallback_ref": "b"}}) as trial:
            if not trial.refuses("ROUTING_UNSUPPORTED"):
                _same(trial.run().output, "backup")

    def test_a_cost_cap_holds_or_stops_the_run(self, adapter: Any, tmp_path: Path) -> None:
        with _trial(adapter, tmp_path, contracts={"main": {"sla": {"cost_max_usd": 1e-9}}}) as trial:
            if not trial.refuses("BUDGET_UNSUPPORTED"):
                _same((_raises(StrettoError, trial.run).code, trial.requests), ("budget_exceeded", []))

    def test_has_the_capabilities_that_it_declares(self, adapter: Any, tmp_path: Path) -> None:
        for capability, method in ((Capability.STREAMING, "stream"), (Capability.ROUND_TRIP, "export")):
            has_own = getattr(type(adapter), method) is not getattr(RuntimeAdapter, method)
            _same((method, has_own), (method, capability in adapter.capabilities))

    def test_nothing_else_leaves_the_process(self, adapter: Any, tmp_path: Path) -> None:
        """In a new process and an empty home, where telemetry has its defaults or is asked for."""
        off = getattr(adapter, "environment", {})
        env = {k: v for k, v in os.environ.items() if k not in off and not k.upper().endswith("_PROXY")}
        with _trial(adapter, tmp_path) as trial:
            env |= {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path), "OPENAI_API_KEY": "key-12345"}
            env |= {"LANGSMITH_TRACING": "true", "LANGSMITH_ENDPOINT": trial.url, "LANGSMITH_API_KEY": "key"}
            env |= {"PYTHONPATH": os.pathsep.join(sys.path)}
            command = [sys.executable, "-c", _FENCED_RUN, type(adapter).__module__, type(adapter).__name__]
            done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=110)
        assert done.stdout == "a(hello)\n", done.stdout + done.stderr
        _same([request.path for request in trial.requests], ["/v1/chat/completions"])
