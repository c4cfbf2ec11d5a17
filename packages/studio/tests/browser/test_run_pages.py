"""Runs, the inbox, the chat, traces and costs, as a person uses them."""

import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from ..conftest import ModelServer

PAY = [("pay", {"to": "1001", "usd": 40})]

LIBRARY_RUNS = """
import asyncio
from stretto_patterns import Agent, MockLLM, Pipeline
from stretto_studio.launch import open_journal

async def main():
    journal = open_journal()
    for number in range(130):
        await Agent("short", MockLLM(["Fine."], price=(3, 15))).set_journal(journal).run(f"task {number}")
    stages = [Agent(f"stage-{number}", MockLLM([f"reply {number}"], price=(3, 15))) for number in range(400)]
    await Pipeline(stages).set_journal(journal).run("long", run_id="long")
    journal.close()

asyncio.run(main())
"""

TRACED_RUN = """
import asyncio
from stretto_patterns import Agent, MockLLM, Pipeline
from stretto_trace import JsonlExporter, TraceEventBus

llm = MockLLM(["A double charge.", "Refunded."], price=(3, 15))
flow = Pipeline([Agent("triage", llm), Agent("billing", llm)])
asyncio.run(flow.set_trace_bus(TraceEventBus([JsonlExporter("trace.jsonl")])).run("Charged twice"))
"""


@pytest.fixture
def at(api):
    """The address of a page of the desk's project."""
    project = api("GET /workflows")["items"][0]["project_id"]
    return lambda path: f"/p/{project}/{path}"


@pytest.fixture
def start(api, server):
    def start(*replies, until="completed", workflow="desk", text="hi"):
        server.script += replies
        run = api("POST /runs", {"workflow": workflow, "input": text})
        return api.until(f"/runs/{run['id']}", until)["id"] if until else run["id"]

    return start


@pytest.fixture
def gate(server):
    """The model's next reply is "One two", and stops after its first word until the gate is set."""
    gate, held = threading.Event(), []

    class Gated(ModelServer):
        def send(self, status, kind, body):
            if held:
                super().send(status, kind, body)
                return
            held.append(self)
            self.send_response(200)
            self.send_header("content-type", kind)
            self.end_headers()
            first = {"choices": [{"index": 0, "delta": {"role": "assistant", "content": "One "}}]}
            self.wfile.write(f"data: {json.dumps(first)}\n\n".encode())
            gate.wait(120)
            self.wfile.write(body.encode())

    server.RequestHandlerClass = Gated
    server.script.append("two")
    yield gate
    gate.set()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def step(page, name):
    return page.get_by_role("treeitem", name=name)


def status(page):
    return page.locator(".page-head .badge").first


def test_empty_pages_lead_somewhere(page, at, accessible):
    titles = {
        "runs": "No runs yet",
        "inbox": "Nothing is waiting for you",
        "traces": "Listening for runs",
        "costs": "Nothing spent in this period",
        "simulate": "Chat with desk",
    }
    for path, title in titles.items():
        page.goto(at(path))
        expect(page.get_by_role("heading", name=title)).to_be_visible()
        accessible(page)


def test_a_run_is_read_approved_forked_and_kept(page, api, at, start, server, project, accessible):
    run = start("Sorted.", PAY, "Paid.", until="waiting")
    page.goto(at(f"runs/{run}"))
    button(page, "Edit arguments").click()
    page.get_by_label("usd").fill("twenty")
    expect(button(page, "Approve with these")).to_be_disabled()
    page.get_by_label("usd").fill("20")
    page.get_by_label("to", exact=True).fill("1002")
    accessible(page)
    button(page, "Approve with these").click()
    expect(status(page)).to_have_text("Completed")
    expect(page.get_by_role("region", name="The run")).to_contain_text("Paid.")
    assert (project / "paid.txt").read_text() == "'1002' 20.0\n"

    tree = page.get_by_role("tree")
    tree.press("ArrowDown")
    tree.press("ArrowLeft")
    expect(step(page, "agent first")).to_have_attribute("aria-expanded", "false")
    tree.press("ArrowRight")
    tree.press("ArrowRight")
    detail = page.get_by_role("region", name="Selected step")
    expect(detail).to_contain_text("Model call")
    page.reload()
    expect(detail).to_contain_text(re.compile("Tokens in100.*SystemBegin.*Userhi.*Reply.*Sorted."))
    accessible(page)

    button(page, "Fork from here").click()
    page.get_by_label("System prompt").fill("Be brief.")
    server.script.append("Sorted.")
    button(page, "Fork").click()
    expect(page.get_by_text("Forked from")).to_be_visible()
    expect(status(page)).to_have_text("Completed")
    assert server.requests[-1]["messages"][0]["content"] == "Be brief."
    page.get_by_role("link", name=run[:12]).click()
    expect(page.get_by_text("Forks", exact=True)).to_be_visible()

    button(page, "Add to dataset").click()
    page.get_by_label("Name").fill("Good answers")
    button(page, "Add").click()
    expect(page.get_by_text("Added to the dataset.")).to_be_visible()
    assert [(each["name"], each["cases"]) for each in api("GET /datasets")["items"]] == [("Good answers", 1)]

    for choice, has_content in {"Export without content": False, "Export with content": True}.items():
        button(page, "More actions").click()
        with page.expect_download() as saved:
            page.get_by_role("menuitem", name=choice).click()
        assert ("Sorted." in saved.value.path().read_text()) is has_content


def test_a_live_run_streams_and_lights_its_graph(page, at, start, gate):
    page.goto(at(f"runs/{start(until=None)}"))
    expect(page.locator("[data-speech]")).to_have_text("firstOne")
    expect(step(page, "agent first running")).to_be_visible()
    page.get_by_role("tab", name="Graph").click()
    first = page.locator(".react-flow__node > [data-kind]", has_text="first")
    expect(first).to_have_attribute("data-status", "running")
    gate.set()
    expect(first).to_have_attribute("data-status", "done")
    expect(page.get_by_role("region", name="The run")).to_contain_text("re: One two")


def test_a_run_is_cancelled_resumed_and_retried(page, at, start, server):
    page.goto(at(f"runs/{start('Sorted.', [('stall', {})], until='running')}"))
    expect(step(page, "tool stall running")).to_be_visible()
    button(page, "Cancel run").click()
    expect(status(page)).to_have_text("Cancelled")
    button(page, "Resume").click()
    expect(page.get_by_role("article", name="Outcome unknown")).to_be_visible()
    button(page, "It did happen").click()
    page.get_by_label("What the tool returned").fill("It stalled")
    button(page, "Use this result").click()
    expect(page.get_by_role("region", name="The run")).to_contain_text("re: It stalled")

    page.goto(at(f"runs/{start((400, 'No such model'), until='failed')}"))
    expect(page.get_by_role("alert")).to_contain_text("No such model")
    button(page, "Retry").click()
    expect(page.get_by_text("Retry of")).to_be_visible()
    expect(status(page)).to_have_text("Completed")


def test_the_inbox_takes_each_kind_of_answer(page, api, at, start, project, accessible):
    page.goto(at("inbox"))
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    paying = start("Sorted.", [("pay", {"to": "a\u202eb", "usd": 40})], until="waiting")
    asking = start("Sorted.", [("ask_colour", {})], until="waiting")
    reviewing = start("A draft.", until="waiting", workflow="reviewed")
    expect(page.get_by_role("article")).to_have_count(3)
    expect(page.get_by_role("article").first).to_contain_text(r"a\u{202e}b")
    accessible(page)

    button(page.get_by_role("article", name="Approval needed"), "Reject…").click()
    page.get_by_label("Reason").fill("Too much")
    button(page, "Reject").click()
    assert "Too much" in api.until(f"/runs/{paying}", "completed")["output"]
    assert not (project / "paid.txt").exists()

    page.get_by_label("Your answer").fill("teal")
    button(page, "Send answer").click()
    assert api.until(f"/runs/{asking}", "completed")["output"] == "re: teal"

    button(page, "Edit the draft").click()
    expect(page.get_by_label("Draft")).to_have_value("A draft.")
    page.get_by_label("Draft").fill("A better one.")
    button(page, "Approve this text").click()
    assert api.until(f"/runs/{reviewing}", "completed")["output"] == "A better one."
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()


def test_a_chat_streams_and_survives_a_reload(page, at, server, gate, accessible):
    def say(text):
        page.get_by_label("Message", exact=True).fill(text)
        button(page, "Send").click()

    page.goto(at("simulate"))
    say("Anyone there?")
    button(page, "Approve").click()
    expect(button(page, "Copy the answer")).to_be_visible()
    expect(page.get_by_role("article").locator("footer")).to_contain_text("Mock")
    assert server.requests == []

    button(page, "Live").click()
    expect(page.get_by_role("article")).to_have_count(0)
    server.script += [PAY, "Paid."]
    say("Pay them")
    expect(page.locator("[data-speech]")).to_have_text("firstOne")
    page.reload()
    expect(page.locator("[data-speech]")).to_have_text("firstOne")
    gate.set()
    button(page, "Approve").click()
    expect(button(page, "Copy the answer")).to_be_visible()
    page.locator("summary", has_text="pay").click()
    expect(page.get_by_text("paid", exact=True)).to_be_visible()

    say("Thanks")
    expect(button(page, "Copy the answer")).to_have_count(2)
    assert "Pay them" in json.dumps(server.requests[-1])
    page.reload()
    expect(page.get_by_role("article")).to_contain_text(["Paid.", "re: re: Thanks"])
    accessible(page)
    page.get_by_role("button", name="Anyone there?").click()
    expect(button(page, "Mock")).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_role("article")).to_have_count(1)


def test_history_follows_new_runs_and_keeps_its_filters(page, at, start, accessible):
    start(text="First ticket")
    page.goto(at("runs"))
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(1)
    start((400, "No"), until="failed", text="Second ticket")
    expect(rows).to_contain_text(["Second ticket", "First ticket"])
    accessible(page)
    page.get_by_label("Status").select_option("failed")
    expect(page).to_have_url(re.compile("status=failed"))
    page.reload()
    expect(rows).to_contain_text(["Second ticket"])
    page.get_by_role("searchbox").fill("first")
    button(page, "Clear the filters").click()
    expect(rows).to_have_count(2)


def test_long_lists_draw_only_what_is_in_view(page, api):
    subprocess.run([sys.executable, "-c", LIBRARY_RUNS], check=True)
    page.goto("/p/default/runs")
    expect(page.get_by_role("link", name="long", exact=True)).to_be_visible()
    with page.expect_response(re.compile("cursor=")):
        page.locator(".table-scroll").press("End")
    expect(page.get_by_role("table")).to_have_attribute("aria-rowcount", "132")
    page.locator(".table-scroll").evaluate("(box) => box.scrollTo(0, box.scrollHeight)")
    expect(page.get_by_role("link", name="task 0", exact=True)).to_be_visible()
    assert page.get_by_role("row").count() < 60

    page.goto("/p/default/runs/long")
    expect(page.get_by_text("400 steps", exact=True)).to_be_visible()
    page.get_by_role("tree").press("End")
    expect(page.get_by_role("region", name="Selected step")).to_contain_text("reply 399")
    page.reload()
    expect(page.get_by_role("treeitem", selected=True)).to_be_in_viewport()
    assert page.get_by_role("treeitem").count() < 60
    page.get_by_label("Find a step").fill("stage-123")
    expect(page.get_by_role("treeitem")).to_have_count(2)


def test_traces_follow_runs_and_open_files(page, at, start, project, accessible):
    page.goto(at("traces"))
    expect(page.get_by_text("Listening for runs")).to_be_visible()
    start(text="Early")
    step(page, "agent second").click()
    expect(page.get_by_role("region", name="Selected step")).to_contain_text("re: re: Early")
    accessible(page)
    button(page, "Pause").click()
    start(text="Late")
    page.wait_for_timeout(1_500)
    expect(step(page, "Late")).to_have_count(0)
    button(page, "Resume").click()
    expect(step(page, "Late")).to_be_visible()
    page.get_by_label("Status").select_option("failed")
    expect(page.get_by_text("Listening for runs that match")).to_be_visible()

    picker = page.locator("input[type=file]")
    picker.set_input_files(project / "desk.yaml")
    expect(page.get_by_role("alert")).to_contain_text("line 1 is not JSON")
    subprocess.run([sys.executable, "-c", TRACED_RUN], check=True)
    with open("trace.jsonl", "a") as file:
        file.write('{"v":1,"event_ty')
    picker.set_input_files(project / "trace.jsonl")
    expect(page.get_by_text("was cut short")).to_be_visible()
    expect(page.get_by_role("treeitem")).to_have_count(5)
    page.get_by_role("treeitem").last.click()
    expect(page.get_by_role("region", name="Selected step")).to_contain_text(
        re.compile(r"Cost\$0\.0000.*A double charge.*Refunded")
    )
    accessible(page)

    Path(os.environ["STRETTO_HOME"], "kept.jsonl").write_text(Path("trace.jsonl").read_text())
    page.reload()
    button(page, "Files on the server").click()
    page.get_by_role("menuitem", name="kept.jsonl").click()
    expect(page.get_by_role("treeitem")).to_have_count(5)


def test_an_unknown_price_is_not_shown_as_free(page, spawn, server, at, start, accessible):
    start()
    unpriced = ["--model", "openai-chat:home-made", "--base-url", server.url]
    assert spawn("run", "desk.yaml", "desk", "hi", *unpriced).wait() == 0
    page.goto(at("runs"))
    expect(page.get_by_role("cell", name="unknown")).to_be_visible()
    page.goto(at("costs"))
    expect(page.get_by_role("row", name="home-made")).to_contain_text("unknown")
    expect(page.get_by_role("row", name="first")).to_contain_text("$0.000021 + unknown")
    page.get_by_role("img", name="Cost over time, by model").press("End")
    expect(page.get_by_text("and 2 calls of unknown cost")).to_be_visible()
    accessible(page)
