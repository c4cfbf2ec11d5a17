import json
import os
from importlib.metadata import EntryPoint, EntryPoints

import pytest

from stretto_blueprint import AdapterRegistry, EngineAdapter
from stretto_blueprint.adapters import registry


class Toy(EngineAdapter):
    name = "toy"

    def build_agent(self, setup):
        return setup

    async def answer(self, agent, turn):
        client = agent.openai_client()
        reply = await client.chat.completions.create(model=agent.model, messages=turn.messages)
        return f"toy({reply.choices[0].message.content})"


@pytest.fixture
def on(project, monkeypatch):
    """Gives desk.yaml a runtime. `toy` is registered."""
    monkeypatch.setattr(registry, "Toy", Toy, raising=False)
    toy = EntryPoint("toy", f"{registry.__name__}:Toy", AdapterRegistry.GROUP)
    known = EntryPoints([*registry.entry_points(group=AdapterRegistry.GROUP), toy])
    monkeypatch.setattr(registry, "entry_points", lambda group: known)

    def declare(runtime):
        with (project / "desk.yaml").open("a") as file:
            file.write(f"package: {{name: desk, runtime: {runtime}}}\n")

    return declare


def test_the_declared_engine_runs_it_once_its_diagnostics_are_waived(on, stretto, server, desk):
    on("toy")
    words = ("run", "desk.yaml", "desk", "hi", "--base-url", server.url)
    assert "APPROVAL_UNSUPPORTED" in stretto(*words, code=2).stderr
    assert "--adapter stretto" in desk("--waive", "APPROVAL_UNSUPPORTED", code=2).stderr
    assert not server.requests
    done = stretto(*words, "--waive", "APPROVAL_UNSUPPORTED", "--json").data
    assert (done["output"], done["usage"]["calls"], done["run_id"]) == ("toy(re: toy(re: hi))", 2, None)
    native = desk("--adapter", "stretto", "--json").data
    assert (native["output"], native.keys()) == ("re: re: hi", done.keys())
    assert stretto("runs", "resume", "r").stdout == "re: re: hi\n"


def test_a_simulation_says_where_the_engine_would_stop(on, stretto):
    on("toy")
    said = stretto("simulate", "desk.yaml", "desk", "hi", code=3).stderr
    assert "A real run uses 'toy'" in said
    assert "It stops at APPROVAL_UNSUPPORTED" in said


def test_a_command_that_cannot_use_the_engine_refuses(on, stretto, server):
    on("toy")
    assert "runtime is 'toy'" in stretto("mcp", "desk.yaml", "--base-url", server.url, code=2).stderr


def test_an_echo_runtime_gets_the_native_one_with_one_warning(on, desk):
    on("simple_loop")
    result = desk()
    assert (result.stdout, result.stderr.count("'simple_loop' is pyagent's")) == ("re: re: hi\n", 1)


def test_an_unknown_runtime_stops_the_run(on, desk):
    on("langraph")
    assert "Did you mean 'langgraph'" in desk(code=2).stderr


def test_a_unit_waits_and_goes_on_without_its_archive(on, stretto, server, project):
    on("stretto")
    archive = project / stretto("package", "desk.yaml").stdout.strip()
    (project / "desk.yaml").unlink()
    (project / "desk_tools.py").unlink()
    stretto("simulate", archive, "desk", "hi", code=3)
    server.script = ["draft", [("pay", {"to": "amy", "usd": 5})], "Paid."]
    stretto("run", archive, "desk", "hi", "--base-url", server.url, "--run-id", "r", code=3)
    archive.unlink()
    assert json.loads(stretto("runs", "approve", "r", "--json").stdout)["output"] == "Paid."
    assert (project / "paid.txt").read_text() == "'amy' 5.0\n"


@pytest.mark.parametrize(("stdin", "said"), [(" ", "no input"), (b"\xff\xfe", "not UTF-8")])
def test_execute_refuses_the_input_that_run_refuses(stretto, server, stdin, said):
    words = ("execute", "desk.yaml", "desk", "-", "--base-url", server.url)
    assert said in stretto(*words, stdin=stdin, code=2).stderr
    assert not server.requests


def test_unit_commands_take_json_and_explain_a_wrong_path(on, stretto):
    on("stretto")
    archive = stretto("package", "desk.yaml", "--json").data["archive"]
    assert "unpack it first" in stretto("validate", archive, code=2).stderr
    assert "Cannot write to" in stretto("unpack", archive, "desk.yaml/inside", code=2).stderr
    stretto("validate", stretto("unpack", archive, "out", "--json").data["blueprint"])
    assert len(stretto("adapter-template", "mine", "--json").data["files"]) == 4


def test_pruning_deletes_a_unit_once_no_run_needs_it(on, stretto, server, project, tmp_path):
    on("stretto")
    archive = project / stretto("package", "desk.yaml").stdout.strip()
    (project / "desk_tools.py").unlink()
    server.script = ["draft", [("pay", {"to": "amy", "usd": 5})], "Paid."]
    stretto("run", archive, "desk", "hi", "--base-url", server.url, "--run-id", "r", code=3)
    (unit,) = (tmp_path / "stretto-home/units").iterdir()
    prune = ("runs", "prune", "--older-than", "0s", "--json")
    os.utime(unit, (0, 0))
    assert stretto(*prune).data == {"pruned": 0, "units": 0}
    stretto("runs", "approve", "r")
    stretto("run", archive, "desk", "hi", "--base-url", server.url)
    assert stretto(*prune).data == {"pruned": 2, "units": 0}  # another run may be starting from it
    os.utime(unit, (0, 0))
    assert stretto(*prune).data == {"pruned": 0, "units": 1}
    assert not unit.exists()
