"""Five of the blueprints that pyagent publishes, unchanged, on a real model."""

import os
from pathlib import Path

import pytest

FOLDER = os.environ.get("STRETTO_BLUEPRINTS_DIR")


@pytest.mark.live
@pytest.mark.timeout(600)
@pytest.mark.skipif(not FOLDER, reason="set STRETTO_BLUEPRINTS_DIR")
@pytest.mark.parametrize(
    ("name", "workflow", "task"),
    [
        ("research_agent", "research", "What is the capital of France? Answer in one word."),
        ("clinical_summary", "summarize", "Patient has a mild cough. Answer in one short sentence."),
        ("support_router", "route", "I was charged twice. Answer in one short sentence."),
        ("portfolio_review", "route", "Should I hold bonds? Answer in one short sentence."),
        ("essay_grader", "grade", "Essay: Cats sleep a lot. Give only the grade."),
    ],
)
def test_it_runs(stretto, live_url, live_model_name, name, workflow, task):
    model = ("--model", f"openai:{live_model_name}", "--base-url", live_url, "--price", "1,2")
    data = stretto("run", Path(FOLDER, f"{name}.yaml"), workflow, task, *model, "--json").data
    usage = data["usage"]
    assert (data["status"], data["simulated"], usage["estimated"]) == ("completed", False, False)
    assert data["output"].strip()
    assert usage["calls"] >= 2
    assert data["cost"] == pytest.approx((usage["input_tokens"] + 2 * usage["output_tokens"]) / 1e6)
