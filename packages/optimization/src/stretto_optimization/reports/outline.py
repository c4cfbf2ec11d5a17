"""What a report says, apart from how it is laid out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from stretto_optimization.datasets import as_text
from stretto_optimization.reports.redaction import REDACTED

Data = dict[str, Any]


@dataclass
class Table:
    title: str
    columns: Sequence[str]
    rows: list[list[str]]
    #: Too long for a terminal.
    is_detail: bool = False


@dataclass
class Point:
    name: str
    metrics: Data
    chosen: bool = False


@dataclass
class Outline:
    title: str
    lines: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)


def outline(data: Data) -> Outline:
    kind = data["format"].removeprefix("stretto-")
    page = Outline(f"{kind.capitalize()} {data.get('id', '')}".strip())
    if data.get("pins", {}).get("setup", {}).get("simulated"):
        page.lines.append(
            "Simulated: no real model or tool was used, so the scores say nothing about quality."
        )
    if data.get("status", "completed") != "completed":
        page.lines.append(f"Not finished ({data['status']}). {data['stopped_because']}".strip())
    _KINDS[kind](page, data)
    if spent := data.get("spent"):
        helpers = f" ({spent['helper_tokens']:,} for judges and proposals)" if spent["helper_tokens"] else ""
        page.lines.append(
            f"Spent: {spent['runs']:,} runs, {spent['calls']:,} model calls, {spent['tokens']:,} tokens"
            f"{helpers}, cost {dollars(spent['cost'])}, {spent['seconds']:.1f} s."
        )
    page.tables = [table for table in page.tables if table.rows]
    return page


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:,.2f}" if cost >= 1 or not cost else f"${cost:.6f}"


def _share(value: float | None) -> str:
    return "none" if value is None else f"{value:.1%}"


_METRICS = ("score", "runs", "errors", "cost", "tokens", "p95")


def _metrics(metrics: Data | None) -> list[str]:
    if not metrics or metrics["score"] is None:
        return ["none", *[""] * 5]
    runs = sum(metrics[name] for name in ("passed", "failed", "errors", "skipped"))
    size = [dollars(metrics["cost"]), f"{metrics['tokens']:,.0f}", f"{metrics['seconds_p95']:.2f} s"]
    return [_share(metrics["score"]), str(runs), str(metrics["errors"]), *size]


def _evaluation(page: Outline, data: Data) -> None:
    page.lines.append(
        f"{data['name']} on {data['dataset']} ({data['pins']['dataset']}): {data['passed']} passed, "
        f"{data['failed']} failed, {data['errors']} errors, {data['skipped']} skipped."
    )
    if data["score"] is not None:
        low, high = map(_share, data["score_interval"])
        cost = (
            f"cost unknown (no price for {', '.join(data['unpriced'])})"
            if data["unpriced"]
            else dollars(data["cost"])
        )
        page.lines.append(f"Score {_share(data['score'])} (95% interval {low} to {high}).")
        page.lines.append(f"A case: {cost}, {data['tokens']:,.0f} tokens, {data['seconds']:.2f} s.")
    if len(data["evaluator_scores"]) > 1:
        rows = [[name, _share(score)] for name, score in data["evaluator_scores"].items()]
        page.tables.append(Table("Evaluators", ("evaluator", "score"), rows))
    columns = ("key", "status", "input", "output", "reason", "run_id")
    rows = [
        [each[name] for name in columns] for each in data.get("results", ()) if each["status"] != "passed"
    ]
    page.tables.append(Table("Cases that did not pass", columns, rows, is_detail=True))
    page.points.append(Point(data["name"], data, True))


def _comparison(page: Outline, data: Data) -> None:
    verdict = {"inconclusive": "not shown to differ from"}.get(data["verdict"], f"{data['verdict']} than")
    page.lines.append(f"{data['candidate']} is {verdict} {data['baseline']}, on {data['cases']} cases.")
    _changes(page, data, "Per case")
    for side in ("baseline", "candidate"):
        sizes = {name: data[name] and data[name][side] for name in ("score", "cost", "tokens")}
        page.points.append(Point(data[side], sizes, side == "candidate"))


def _changes(page: Outline, data: Data, title: str) -> None:
    styles = {
        "score": (100, ".1f", "score, %"),
        "cost": (1, ".6f", "cost, $"),
        "tokens": (1, ",.0f", "tokens"),
    }
    rows = []
    for name, (scale, style, label) in {**styles, "seconds": (1, ".3f", "seconds")}.items():
        if change := data[name]:
            sides = [format(scale * change[side], style) for side in ("baseline", "candidate")]
            gap, low, high = (
                format(scale * each, "+" + style) for each in (change["difference"], *change["interval"])
            )
            rows.append([label, *sides, gap, f"{low} to {high}"])
    page.tables.append(
        Table(title, ("", "baseline", "candidate", "change", f"{1 - data['alpha']:.0%} interval"), rows)
    )
    page.lines.append(
        f"{len(data['improvements'])} cases improved, {len(data['regressions'])} regressed, and "
        f"{len(data['unpaired'])} could not be paired."
    )
    if len(data["paths"]) > 1:
        rows = [
            [
                " > ".join(each["path"]),
                *(str(each[name]) for name in ("cases", "wins", "losses")),
                _share(each["candidate"]),
            ]
            for each in data["paths"]
        ]
        page.tables.append(
            Table("Paths through the candidate", ("path", "cases", "wins", "losses", "score"), rows)
        )
    page.tables.append(Table("Regressions", ("key",), [[key] for key in data["regressions"]], is_detail=True))


def _experiment(page: Outline, data: Data) -> None:
    page.lines += filter(None, [data["conclusion"]])
    rows = []
    for arm in data["ranking"]:
        note = "; ".join(arm["violations"]) or ("stopped early" if arm["stopped_early"] else "")
        rows.append(
            [
                arm["name"],
                *_metrics(arm["metrics"]),
                f"{arm['p_value']:.2g}" if arm["p_value"] is not None else "",
                note,
            ]
        )
        page.points.append(Point(arm["name"], arm["metrics"], arm["name"] == data["winner"]))
    page.tables.append(Table("Ranking", ("contestant", *_METRICS, "p", "note"), rows))
    for arm in data["ranking"]:
        if arm["name"] == data["winner"]:
            _changes(page, arm["comparison"], "The winner, per case")


def _session(page: Outline, data: Data) -> None:
    page.lines += filter(None, [data["conclusion"]])
    if data["changes"]:
        page.lines.append(f"Changes: {'; '.join(data['changes'])}.")
    page.lines += data["cautions"]
    rows = [
        [each["id"], each["summary"], *_metrics(each["metrics"])[:2], each["status"], each["decision"]]
        for each in data["candidates"]
    ]
    page.tables.append(
        Table("Candidates, on validation cases", ("id", "change", "score", "runs", "status", "why"), rows)
    )
    if data["confirmation"]:
        _changes(page, data["confirmation"], "Held-out confirmation, per case")
    rows = [
        [
            each["source"],
            f"{each['summary']} {each['hypothesis']}".strip(),
            str(each["count"]),
            "; ".join(_evidence(each)),
        ]
        for each in data["findings"]
    ]
    page.tables.append(
        Table("Why the baseline fails", ("source", "finding", "cases", "evidence"), rows, True)
    )
    rows = [
        [each["id"], as_text(mutation)]
        for each in data["candidates"]
        if each["status"] == "accepted" and each["mutations"] != REDACTED
        for mutation in each["mutations"]
    ]
    page.tables.append(Table("Accepted mutations", ("id", "mutation"), rows, is_detail=True))
    rows = [
        [
            f"{datetime.fromtimestamp(each['time'], UTC):%Y-%m-%d %H:%M:%S}",
            f"{each['message']} {each['detail']}".strip(),
        ]
        for each in data["events"]
    ]
    page.tables.append(Table("Audit trail", ("UTC", "event"), rows, is_detail=True))
    page.points += [
        Point(each["id"], each["metrics"], each["id"] == data["leader"])
        for each in data["candidates"]
        if each["metrics"]
    ]


def _evidence(finding: Data) -> Iterator[str]:
    for each in finding["evidence"][:3]:
        steps = f", step {', '.join(map(str, each['steps']))}" if each["steps"] else ""
        yield f"{each['case']} (run {each['run_id']}{steps})"


def _plan(page: Outline, data: Data) -> None:
    ceilings = ", ".join(f"{name} {limit:g}" for name, limit in data["ceilings"].items() if limit)
    objective = data["objective"]
    limits = ", ".join(
        f"{name} {limit:g}" for name, limit in objective.items() if name[:2] in ("mi", "ma") and limit
    )
    page.lines += [
        f"Cases: {data['train']} training, {data['validation']} validation, {data['held_out']} held out.",
        f"Goal: {objective['goal']}{f' ({limits})' if limits else ''}.",
        f"Strategies: {', '.join(data['strategies'])}.",
        f"Ceilings: {ceilings}.",
        f"At most {data['most_runs']:,} runs, of which {data['confirmation_runs']:,} confirm the winner.",
        *(f"Note: {warning}" for warning in data["warnings"]),
    ]


_KINDS = {
    "evaluation": _evaluation,
    "comparison": _comparison,
    "experiment": _experiment,
    "session": _session,
    "plan": _plan,
}
