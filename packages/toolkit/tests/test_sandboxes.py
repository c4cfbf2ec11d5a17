import asyncio
import json
import shutil
import socket
import sys
from pathlib import Path

import pytest

from stretto_patterns import Agent, ConfigError, MemoryJournal, MockLLM, Pipeline, RunPaused, ToolCall, ask
from stretto_toolkit import (
    BaseSandbox,
    BubblewrapSandbox,
    ContainerSandbox,
    InProcessSandbox,
    Sandbox,
    SandboxUnavailableError,
    SubprocessSandbox,
)

BUBBLEWRAP = pytest.param(
    "bubblewrap",
    marks=[pytest.mark.slow, pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")],
)
TIERS = {
    "monty": Sandbox,
    "bubblewrap": BubblewrapSandbox,
    "subprocess": lambda *packages, **limits: SubprocessSandbox(*packages, unsafe=True, **limits),
    "in_process": lambda **limits: InProcessSandbox(unsafe=True, **limits),
}


async def still_works(sandbox):
    result = await sandbox.run("return args['n'] + 1", {"n": 1})
    return (result.success, result.output) == (True, 2)


@pytest.mark.parametrize("tier", ["monty", BUBBLEWRAP, "subprocess", "in_process"])
async def test_the_contract(tier):
    async with TIERS[tier]() as sandbox:
        code = 'import math\ntext = """a\nb"""\nprint("é", 1)\nreturn [text, math.floor(args["x"]), 2**70]'
        result = await sandbox.run(code, {"x": 2.5})
        assert (result.success, result.output, result.error) == (True, ["a\nb", 2, 2**70], None)
        assert result.stdout == "é 1\n"
        assert (await sandbox.run("    x = 6\n    x * 7")).output == 42
        failed = await sandbox.run("print('before')\nshare = 1 / 0")
        assert (failed.success, failed.stdout) == (False, "before\n")
        assert failed.error == "ZeroDivisionError: division by zero, in: share = 1 / 0"
        for code, error in [("return (", "SyntaxError"), ("return {1}", "set"), ("return x", "NameError")]:
            assert error in (await sandbox.run(code)).error
        with pytest.raises(TypeError, match="JSON"):
            await sandbox.run("pass", {"x": object()})


@pytest.mark.parametrize("tier", ["monty", BUBBLEWRAP, "subprocess"])
@pytest.mark.parametrize(
    ("code", "limit"),
    [
        ("while True: pass", "timeout=0.2"),
        ("import time\ntime.sleep(30)", "timeout=0.2"),
        ("return len('x' * 10**9)", "memory_mb=128"),
        ("while True: print('x' * 1000)", "max_output_bytes=50000"),
        ("return 'x' * 10**6", "max_output_bytes=50000"),
    ],
)
async def test_a_limit_is_named_and_the_next_call_works(tier, code, limit):
    async with TIERS[tier](timeout=0.2 if "timeout" in limit else 10, max_output_bytes=50_000) as sandbox:
        result = await sandbox.run(code)
        assert not result.success
        assert limit in result.error
        assert len(result.stdout) <= 50_000
        sandbox.timeout = 10
        assert await still_works(sandbox)


@pytest.mark.parametrize("tier", ["monty", BUBBLEWRAP])
async def test_a_file_a_server_and_a_variable_of_the_test_are_out_of_reach(tier, tmp_path, monkeypatch):
    (note := tmp_path / "note.txt").write_text("private")
    monkeypatch.setenv("NOTE", "private")
    with socket.create_server(("127.0.0.1", 0)) as server:
        args = {"path": str(note), "port": server.getsockname()[1]}
        async with TIERS[tier]() as sandbox:
            for code in (
                "return open(args['path']).read()",
                "import socket\nsocket.create_connection(('127.0.0.1', args['port']), 2)",
                "import os\nreturn os.environ['NOTE']",
            ):
                result = await sandbox.run(code, args)
                assert not result.success
                assert "private" not in repr(result)
                assert await still_works(sandbox)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("tier", [BUBBLEWRAP, "subprocess"])
async def test_only_listed_packages_are_imported(tier):
    assert "not in packages=[]" in (await TIERS[tier]().run("import idna")).error
    with pytest.raises(ConfigError, match="not installed"):
        TIERS[tier](["no_such_package"])


@pytest.mark.parametrize("tier", [BUBBLEWRAP])
async def test_a_listed_package_comes_with_its_dependencies_and_no_others(tier):
    sandbox = TIERS[tier](["pydantic"], timeout=30)
    code = "import pydantic, sqlite3, ssl\nreturn pydantic.TypeAdapter(int).validate_python('7')"
    assert (await sandbox.run(code)).output == 7
    found = "import importlib.util\nreturn [bool(importlib.util.find_spec(n)) for n in ('pytest', 'pip')]"
    assert (await sandbox.run(found)).output == [False, False]


@pytest.mark.parametrize("tier", ["monty", BUBBLEWRAP, "subprocess"])
async def test_calls_run_at_once_and_a_cancelled_one_frees_its_place(tier):
    async with TIERS[tier](timeout=20) as sandbox:
        assert await still_works(sandbox)
        loops = [asyncio.create_task(sandbox.run("while True: pass")) for _ in range(2)]
        await asyncio.sleep(0.1)
        for task in loops:
            task.cancel()
        await asyncio.wait(loops)
        async with asyncio.timeout(15):
            results = await asyncio.gather(*(sandbox.run("return args['n']", {"n": n}) for n in range(10)))
    assert [result.output for result in results] == list(range(10))


def test_one_sandbox_serves_several_loops():
    sandbox = Sandbox()
    assert all(asyncio.run(still_works(sandbox)) for _ in range(2))


async def test_no_tier_is_weaker_than_it_was_asked_to_be(tmp_path):
    for tier in (SubprocessSandbox, InProcessSandbox):
        with pytest.raises(ConfigError, match="unsafe=True"):
            tier()
    with pytest.raises(SandboxUnavailableError, match="Install bubblewrap"):
        BubblewrapSandbox(executable=str(tmp_path / "missing"))
    with pytest.raises(SandboxUnavailableError, match="not found"):
        ContainerSandbox(engine=str(tmp_path / "missing"))
    (refusing := tmp_path / "bwrap").write_text("#!/bin/sh\necho no namespaces >&2\nexit 1\n")
    refusing.chmod(0o755)
    with pytest.raises(SandboxUnavailableError, match="no namespaces"):
        await BubblewrapSandbox(executable=str(refusing)).run("return 1")


async def test_an_agent_runs_code_and_is_told_what_failed():
    script = [ToolCall("run_python", {"code": code}) for code in ("1 / 0", "print('hi')\n6 * 7")]
    llm = MockLLM([*script, "42"])
    await Agent("a", llm, tools=[Sandbox().as_tool()]).run("go")
    first, second = (message.content for message in llm.call_log[-1] if message.role == "tool")
    assert first.startswith("ZeroDivisionError")
    assert json.loads(second) == {"output": 42, "stdout": "hi\n"}


async def test_a_resume_does_not_run_code_again(bus):
    drawn = []

    async def stage(text):
        drawn.append(await Sandbox().run("import random\nreturn random.random()"))
        return await ask("Go on?")

    flow = Pipeline([stage]).set_journal(MemoryJournal()).set_trace_bus(bus)
    with pytest.raises(RunPaused) as pause:
        await flow.run("go")
    await flow.resume(pause.value.run_id, {pause.value.pending[0].id: "yes"})
    assert drawn[0] == drawn[1]
    assert [event.payload["name"] for event in bus.of("step_end")] == ["sandbox"]


@pytest.fixture
def engine(tmp_path):
    program = Path(__file__).with_name("stand_in_engine.py")
    (script := tmp_path / "engine").write_text(
        f'#!/bin/sh\nexec "{sys.executable}" -S "{program}" "{tmp_path}" "$@"\n'
    )
    script.chmod(0o755)
    return str(script)


async def test_each_session_has_a_container_of_its_own(engine, tmp_path):
    async with ContainerSandbox(engine=engine, max_sessions=2) as sandbox:

        async def count(text):
            return str(
                (await sandbox.run("f = open('n', 'a')\nf.write('x')\nf.flush()\nreturn f.tell()")).output
            )

        flow = Pipeline([count]).set_journal(MemoryJournal())
        counts = [(await flow.run("go", thread=thread)).output for thread in ("a", "a", "b", None, "b")]
        assert counts == ["1", "2", "1", "1", "2"]
        assert len(list(tmp_path.glob("stretto-????????????????"))) == 2
    assert not list(tmp_path.glob("stretto-????????????????"))
    first = json.loads((tmp_path / "commands").read_text().splitlines()[0])
    assert {"--network=none", "--read-only", "--cap-drop=ALL", "--pull=never", "--memory=2048m"} < set(first)


async def test_a_container_that_overran_is_replaced(engine, tmp_path):
    async with ContainerSandbox(engine=engine, timeout=0.2) as sandbox:
        assert "timeout=0.2" in (await sandbox.run("while True: pass")).error
        assert not list(tmp_path.glob("stretto-????????????????"))
        sandbox.timeout = 10
        assert await still_works(sandbox)
    with pytest.raises(SandboxUnavailableError, match="No such image"):
        await ContainerSandbox(engine=engine, image="missing").run("pass")


def test_a_sandbox_of_your_own_is_not_taken_to_be_harmless_to_repeat():
    class Remote(BaseSandbox):
        pass

    assert (Remote().as_tool().idempotent, Sandbox().as_tool().idempotent) == (False, True)


async def test_code_that_only_defines_a_function_is_no_success():
    async with Sandbox() as sandbox:
        code = "import math\ndef main(args):\n    return math.floor(1.5)"
        assert "never calls it" in (await sandbox.run(code)).error
        assert (await sandbox.run(f"{code}\nmain(args)")).output == 1
