import shlex


def test_the_story_fits_one_screen_and_ends_in_another_process(stretto, spawn, project, monkeypatch):
    monkeypatch.delenv("STRETTO_HOME")
    process = spawn("demo")
    story, errors = process.communicate()
    lines = story.splitlines()
    assert (process.returncode, errors) == (0, "")
    assert "scripted" in lines[0]
    assert len(lines) <= 23  # and the prompt
    assert max(map(len, lines[:-1])) <= 80
    assert "arrives on Thursday" in story
    assert "Refunded" not in story

    monkeypatch.chdir(project.parent)
    approve = next(shlex.split(line)[1:] for line in lines if "runs approve" in line)
    home = shlex.split(lines[-1].partition("add: ")[2])
    assert "Refunded $10.00 for order A-1007" in stretto(*approve, "--set", "usd=10", *home).stdout


def test_a_rejected_refund_is_not_paid(stretto):
    answered, waiting = stretto("demo", "--json").data
    assert (answered["status"], waiting["status"], waiting["simulated"]) == ("completed", "waiting", True)
    assert "could not settle" in stretto("runs", "reject", waiting["run_id"]).stdout


def test_a_demo_run_can_be_forked(stretto):
    run_id = stretto("demo", "--json").data[0]["run_id"]
    steps = stretto("runs", "show", run_id, "--json").data["steps"]
    lookup = next(step["seq"] for step in steps if step["kind"] == "tool")
    assert "lost" in stretto("runs", "fork", run_id, "--at", lookup, "--result", "lost").stdout


def test_a_key_in_the_environment_picks_a_real_model(stretto, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-planted-0123456789abcdef")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.script = ["general", "From the server.", (401, "Bad key")]
    result = stretto("demo", code=1)
    assert "since OPENAI_API_KEY is set" in result.stdout.splitlines()[0]
    assert "Answer: From the server." in result.stdout
    assert "Check OPENAI_API_KEY" in result.stderr
    assert "scripted" not in result.output
