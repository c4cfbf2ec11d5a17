"""`stretto run` answers a banking ticket with the demo's blueprint on a real model."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from stretto_studio.demo import BLUEPRINT, WORKFLOW

pytestmark = [pytest.mark.live, pytest.mark.timeout(600)]


@pytest.fixture
def ticket():
    """From Banking77 (PolyAI, CC BY 4.0) if STRETTO_DATA_DIR names a folder with it."""
    folder = os.environ.get("STRETTO_DATA_DIR")
    if not folder:
        return "How can I change the PIN of my card?"
    files = sorted(Path(folder).rglob("classify_banking*.jsonl.gz"))
    assert files, f"STRETTO_DATA_DIR has no classify_banking*.jsonl.gz: {folder}"
    with gzip.open(files[0], "rt", encoding="utf-8") as lines:
        return next(row["text"] for row in map(json.loads, lines) if row["label"] == "change_pin")


def stretto(*words):
    program = [sys.executable, "-c", "from stretto_studio.cli import main; main()", *words, "--json"]
    process = subprocess.run(program, capture_output=True, encoding="utf-8")
    assert process.returncode in (0, 1, 3), process.stderr
    return json.loads(process.stdout)


def answer(ticket, model):
    run = stretto("run", str(BLUEPRINT), WORKFLOW, ticket, *model)
    while run["pending"]:  # a small model may ask for a refund whatever the ticket says
        run = stretto("runs", "reject", run["run_id"], run["pending"][0]["id"], "--reason", "Just answer.")
    return run


@pytest.mark.parametrize("wire", ["openai-chat", "openai-responses", "anthropic"])
def test_the_demo_answers_a_ticket(wire, ticket, live_url, live_model_name):
    model = ("--model", f"{wire}:{live_model_name}", "--base-url", live_url, "--price", "1,2")
    for _ in range(3):
        run = answer(ticket, model)
        # A small model sometimes never stops. Any other failure is ours, and gets no second try.
        if not run["error"] or run["error"]["code"] not in ("incomplete_output", "max_turns"):
            break
    assert run["error"] is None
    usage = run["usage"]
    assert (run["status"], run["simulated"]) == ("completed", False)
    assert run["output"].strip()
    assert run["metadata"]["route_key"] in ("delivery", "billing", "general")
    assert usage["calls"] >= 2
    assert not usage["estimated"]
    assert run["cost"] == pytest.approx((usage["input_tokens"] + 2 * usage["output_tokens"]) / 1e6)
