"""The options of the commands that run a dataset."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from stretto_studio.cli import options


def option(name: str, metavar: str | None, help: str) -> Any:
    return typer.Option(*name.split(), metavar=metavar, help=help)


Data = Annotated[Path, option("--dataset -d", "FILE", "Cases, as CSV, JSON Lines or YAML.")]
Evaluators = Annotated[
    list[str],
    option(
        "--evaluator -e",
        "NAME",
        "exact_match, contains, json_schema, tool_usage, harness_compliance or llm_judge, perhaps "
        "followed by :{JSON options}; or file.py:function. Repeatable.",
    ),
]
Columns = Annotated[list[str] | None, option("--column", "OURS=THEIRS", "Such as input=text. Repeatable.")]
Encoding = Annotated[str | None, option("--encoding", "NAME", "The dataset's, if it is not UTF-8.")]
Split = Annotated[str | None, option("--split", "NAME", "train, validation or held_out. Default: all rows.")]
Repeats = Annotated[int, option("--repeats", "N", "Run each case this often.")]
Concurrency = Annotated[int, option("--concurrency", "N", "Cases at a time.")]
Timeout = Annotated[float, option("--timeout", "SECONDS", "The longest that one case may take.")]
Allow = Annotated[
    list[str] | None, option("--allow-tool", "NAME", "Let it run for real; '*' is all. Repeatable.")
]
Results = Annotated[
    list[str] | None,
    option("--tool-result", "NAME=TEXT", "What a tool gives in place of running. Repeatable."),
]
Simulate = Annotated[bool, option("--simulate", None, "Use stand-ins for models and tools.")]
Id = Annotated[str | None, option("--id", "ID", "Name the work. Used again, it resumes.")]
Reports = Annotated[
    list[Path] | None, option("--report", "FILE", "Write a .json, .md or .html report. Repeatable.")
]
Content = Annotated[
    bool, option("--content", None, "Include cases, prompts and answers in reports and JSON.")
]
MaxRuns = Annotated[int | None, option("--max-runs", "N", "A ceiling on runs.")]
MaxTokens = Annotated[int | None, option("--max-tokens", "N", "A ceiling on all tokens together.")]
MaxCost = Annotated[float | None, option("--max-cost --budget", "USD", "A ceiling on the whole cost.")]
MaxSeconds = Annotated[float | None, option("--max-seconds", "N", "A ceiling on time.")]
Goal = Annotated[str, option("--goal", "NAME", "quality; or cost, tokens or latency at the same quality.")]
MinQuality = Annotated[float | None, option("--min-quality", "SCORE", "A hard constraint, from 0 to 1.")]
CaseCost = Annotated[float | None, option("--max-case-cost", "USD", "A hard constraint on the mean cost.")]
Latency = Annotated[
    float | None, option("--max-latency", "SECONDS", "A hard constraint on the 95th percentile.")
]
Tolerance = Annotated[float, option("--tolerance", "SCORE", "The quality that a saving may cost.")]


def objective(
    *,
    goal: Goal = "quality",
    min_quality: MinQuality = None,
    max_case_cost: CaseCost = None,
    max_latency: Latency = None,
    tolerance: Tolerance = 0.05,
) -> None:
    """What makes one candidate better than another. `measuring.objective_of` reads these."""


def running(
    *,
    column: Columns = None,
    encoding: Encoding = None,
    repeats: Repeats = 1,
    concurrency: Concurrency = 8,
    timeout: Timeout = 600,
    allow_tool: Allow = None,
    tool_result: Results = None,
    max_runs: MaxRuns = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    max_seconds: MaxSeconds = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    price: options.Price = None,
    simulate: Simulate = False,
    id: Id = None,
    report: Reports = None,
    content: Content = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
    home: options.Home = None,
) -> None:
    """How the cases run, and how the result is shown. `measuring.prepare` and `present` read these."""
