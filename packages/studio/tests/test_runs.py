import json
import shlex
import signal

import pytest

PAY = ("pay", {"to": "1001", "usd": 5})


def printed_commands(text):
    return [shlex.split(line)[1:] for line in text.splitlines() if line.startswith("  stretto ")]


@pytest.fixture
def waiting(desk, server):
    server.script = ["draft", [PAY]]
    return desk(code=3)


def test_the_printed_command_works_from_another_folder(stretto, waiting, project, monkeypatch, server):
    assert not (project / "paid.txt").exists()
    monkeypatch.chdir(project.parent)
    approve = printed_commands(waiting.stderr)[0]
    assert stretto(*approve, "--json").data["output"] == "re: paid"
    assert "waits for nothing" in stretto(*approve, code=2).stderr
    assert ((project / "paid.txt").read_text(), len(server.requests)) == ("'1001' 5.0\n", 3)


def test_arguments_can_be_edited_and_are_checked(stretto, waiting, project):
    assert "NAME=VALUE" in stretto("runs", "approve", "r", "--set", "usd", code=2).stderr
    assert "takes no --answer" in stretto("runs", "approve", "r", "--answer", "no", code=2).stderr
    assert "were refused" in stretto("runs", "approve", "r", "--set", "usd=lots", code=3).stderr
    stretto("runs", "approve", "r", "--set", "usd=2.5", "--set", "to=1002")
    assert (project / "paid.txt").read_text() == "'1002' 2.5\n"


def test_several_questions_each_get_their_own_answer(stretto, desk, server, project):
    server.script = ["draft", [PAY, ("ask_colour", {})]]
    ids = {question["kind"]: question["id"] for question in desk("--json", code=3).data["pending"]}
    assert ids["input"] in stretto("runs", "approve", "r", code=2).stderr
    assert "needs --answer" in stretto("runs", "approve", "r", ids["input"], code=2).stderr
    stretto("runs", "approve", "r", ids["input"], "--answer", "teal", code=3)
    stretto("runs", "reject", "r", "--reason", "Too much")
    rejected, colour = (message["content"] for message in server.requests[-1]["messages"][-2:])
    assert ("Too much" in rejected, colour) == (True, "teal")
    assert not (project / "paid.txt").exists()


def test_a_review_is_rejected_and_then_rewritten(stretto, desk, server):
    desk(workflow="reviewed", code=3)
    stretto("runs", "reject", "r", "--reason", "Shorter", code=3)
    assert "Shorter" in server.requests[-1]["messages"][-1]["content"]
    assert stretto("runs", "approve", "r", "--answer", "Mine").stdout == "Mine\n"


def test_a_changed_blueprint_is_refused_by_name(stretto, waiting, project):
    file = project / "desk.yaml"
    file.write_text(file.read_text().replace("Finish.", "Stop."))
    assert "second.prompt was changed" in stretto("runs", "approve", "r", code=2).stderr
    assert stretto("runs", "approve", "r", "--as-started").stdout == "re: paid\n"


def test_a_deleted_blueprint_is_not_needed(stretto, waiting, project):
    (project / "desk.yaml").unlink()
    assert stretto("runs", "approve", "r").stdout == "re: paid\n"


def test_a_server_named_by_the_environment_is_remembered(stretto, server, monkeypatch):
    server.script = ["draft", [PAY]]
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    stretto("run", "desk.yaml", "desk", "hi", "--run-id", "r", code=3)
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert stretto("runs", "approve", "r").stdout == "re: paid\n"


def test_a_url_that_may_hold_a_credential_is_not_stored(stretto, desk, server):
    server.script, url = ["draft", [PAY]], f"{server.url}?code=hush"
    desk("--base-url", url, code=3)
    assert "hush" not in stretto("runs", "export", "r", "--content").stdout
    assert "Give --base-url" in stretto("runs", "approve", "r", code=2).stderr
    stretto("runs", "approve", "r", "--base-url", url)


def test_a_budget_holds_across_processes_until_it_is_raised(stretto, desk, server):
    server.script = ["draft", [PAY]]
    assert "--budget 0.2" in desk("--price", "100,0", "--budget", "0.1", code=1).stderr
    stretto("runs", "resume", "r", code=1)
    assert len(server.requests) == 1
    approve = printed_commands(stretto("runs", "resume", "r", "--budget", "1", code=3).stderr)[0]
    assert stretto(*approve, "--json").data["cost"] == pytest.approx(0.03)


def test_running_the_same_id_again_resumes_under_the_new_options(stretto, desk, server):
    server.script = ["draft", [PAY]]
    desk("--price", "100,0", "--budget", "0.1", code=1)
    approve = printed_commands(desk("--price", "100,0", "--budget", "1", code=3).stderr)[0]
    assert stretto(*approve).stdout == "re: paid\n"


def test_forks_pay_only_for_what_changed(stretto, desk, server):
    desk()
    first, second = (step["seq"] for step in stretto("runs", "show", "r", "--json").data["steps"])
    assert stretto("runs", "fork", "r", "--at", first, "--result", "other").stdout == "re: other\n"
    server.script = [[PAY]]
    edit = ("--at", second, "--prompt", "Be brief.", "--model", "openai:big", "--base-url", server.url)
    stretto("runs", "fork", "r", *edit, "--run-id", "f", code=3)
    stretto("runs", "approve", "f")
    assert [(each["model"], each["messages"][0]["content"]) for each in server.requests[3:]] == [
        ("big", "Be brief.")
    ] * 2
    assert "Fork of  r" in stretto("runs", "show", "f").stdout
    assert "runs show r" in stretto("runs", "fork", "r", "--at", "99", code=2).stderr
    assert "Say where" in stretto("runs", "fork", "r", "--model", "anthropic:other", code=2).stderr


def test_show_export_prune_and_cancel(stretto, waiting, project):
    shown = stretto("runs", "show", "r").stdout
    assert "draft" in shown
    assert printed_commands(shown) == printed_commands(waiting.stderr)
    assert "draft" not in stretto("runs", "export", "r").stdout
    stretto("runs", "export", "r", "--content", "-o", "r.json")
    assert json.loads((project / "r.json").read_text())["run"]["input"] == "hi"
    prune = ("runs", "prune", "--older-than", "0s", "--json")
    assert stretto(*prune).data == {"pruned": 0, "units": 0}
    assert [run["run_id"] for run in stretto("runs", "list", "--status", "waiting", "--json").data] == ["r"]
    stretto("runs", "cancel", "r")
    assert stretto(*prune).data == {"pruned": 1, "units": 0}
    assert stretto("runs", "show", "r", "--json", code=2).data["error"]["code"] == "unknown_run"


def test_looking_for_runs_creates_nothing(stretto, project):
    assert stretto("runs", "list", "--home", "none", "--json").data == []
    assert "There are no runs in" in stretto("runs", "resume", "r", "--home", "none", code=2).stderr
    assert not (project / "none").exists()


def test_ctrl_c_leaves_a_run_that_asks_before_repeating_its_tool(stretto, spawn, server):
    server.script = ["draft", [("stall", {})]]
    process = spawn("run", "desk.yaml", "desk", "hi", "--base-url", server.url, "--run-id", "r")
    assert "stalling\n" in process.stderr
    stretto("runs", "resume", "r", code=1)  # it is still being executed
    process.send_signal(signal.SIGINT)
    assert process.stderr.read().endswith("Go on with: stretto runs resume r\n")
    assert process.wait() == 130
    assert "may or may not have taken effect" in stretto("runs", "resume", "r", code=3).stderr
    assert stretto("runs", "approve", "r", "--answer", "it ran").stdout == "re: it ran\n"
    assert len(server.requests) == 3


def test_the_budget_that_is_suggested_is_enough_for_the_next_call(stretto, desk, server):
    resume = desk("--price", "100,0", "--budget", "0.0001", code=1).stderr.partition("--budget: stretto ")[2]
    assert not server.requests
    stretto(*resume.split(), code=1)
    assert len(server.requests) == 1


def test_a_blueprints_own_cap_is_raised_in_the_blueprint(stretto, desk, project):
    file = project / "desk.yaml"
    file.write_text(file.read_text() + "contracts: {desk: {sla: {cost_max_usd: 0.0001}}}")
    said = desk("--price", "100,0", "--budget", "5", code=1).stderr
    assert "sla.cost_max_usd" in said
    assert "higher --budget" not in said
    file.write_text(file.read_text().replace("0.0001", "5"))
    stretto("runs", "resume", "r")


def test_a_held_thread_says_how_to_see_its_question(stretto, desk, server):
    server.script = ["draft", [PAY]]
    desk("--thread", "t", code=3)
    said = stretto("run", "desk.yaml", "desk", "hi", "--base-url", server.url, "--thread", "t", code=1).stderr
    assert "stretto runs show r" in said
    assert "Answer or cancel" in said
