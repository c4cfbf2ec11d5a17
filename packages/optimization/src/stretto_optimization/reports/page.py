"""One HTML file, with no script and nothing to fetch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from stretto_optimization.reports.outline import Outline, Point, dollars

_STYLE = """
:root { color-scheme: light dark; --line: #8884; --accent: #1f7ae0 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
p { margin: .3rem 0 } h2 { font-size: 1.1rem; margin-top: 2rem }
table { border-collapse: collapse; display: block; overflow-x: auto; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .3rem 1rem .3rem 0; white-space: pre-wrap }
tr { border-bottom: 1px solid var(--line) }
svg { max-width: 44rem; font-size: 12px; fill: currentColor } svg line { stroke: var(--line) }
svg .range { stroke: #888 } svg polyline { fill: none; stroke: var(--accent); stroke-dasharray: 4 }
svg .chosen { fill: var(--accent); font-weight: 600 }
"""
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 620, 16, 300


def html_page(page: Outline) -> str:
    body = [f"<h1>{escape(page.title)}</h1>", *(f"<p>{escape(line)}</p>" for line in page.lines)]
    if points := [point for point in page.points if point.metrics["score"] is not None]:
        body += ["<h2>Cost against quality</h2>", _plot(points)]
    for table in page.tables:
        rows = _row("th", table.columns) + "".join(_row("td", row) for row in table.rows)
        body.append(f"<h2>{table.title}</h2><table>{rows}</table>")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" '
        """content="default-src 'none'; style-src 'unsafe-inline'">"""
        f"<title>{escape(page.title)}</title><style>{_STYLE}</style></head>\n<body><main>\n"
        + "\n".join(body)
        + "\n</main></body></html>\n"
    )


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>\n"


def _plot(points: Sequence[Point]) -> str:
    """A dashed line joins the points that nothing beats on both counts."""
    costs = [point.metrics["cost"] for point in points]
    unit = "cost" if None not in costs and any(costs) else "tokens"
    widest = 1.15 * max(point.metrics[unit] for point in points) or 1

    def x(amount: float) -> str:
        return f"{_LEFT + (_RIGHT - _LEFT) * amount / widest:.1f}"

    def y(score: float) -> str:
        return f"{_BOTTOM - (_BOTTOM - _TOP) * score:.1f}"

    marks = []
    for share in (0, 0.25, 0.5, 0.75, 1):
        amount = dollars(share * widest) if unit == "cost" else f"{share * widest:,.0f}"
        marks += [
            f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y(share)}" y2="{y(share)}"/>',
            f'<text x="{_LEFT - 8}" y="{y(share)}" dy="4" text-anchor="end">{share:.0%}</text>',
            f'<text x="{x(share * widest)}" y="{_BOTTOM + 18}" text-anchor="middle">{amount}</text>',
        ]
    front, best = [], -1.0
    for point in sorted(points, key=lambda point: (point.metrics[unit], -point.metrics["score"])):
        score, across = point.metrics["score"], x(point.metrics[unit])
        if score > best:
            best = score
            front.append(f"{across},{y(score)}")
        if interval := point.metrics.get("score_interval"):
            low, high = map(y, interval)
            marks.append(f'<line class="range" x1="{across}" x2="{across}" y1="{low}" y2="{high}"/>')
        name = escape(point.name if len(point.name) <= 24 else "…" + point.name[-23:])
        marks.append(
            f'<g class="{"chosen" if point.chosen else "other"}">'
            f"<title>{escape(point.name)}: {score:.1%}</title>"
            f'<circle cx="{across}" cy="{y(score)}" r="5"/>'
            f'<text x="{across}" y="{y(score)}" dx="8" dy="-5">{name}</text></g>'
        )
    return (
        f'<svg viewBox="0 0 720 344" role="img" aria-label="Score against {unit} per case">'
        f'<polyline points="{" ".join(front)}"/>{"".join(marks)}'
        f'<text x="{(_LEFT + _RIGHT) // 2}" y="338" text-anchor="middle">{unit} per case</text></svg>'
    )
