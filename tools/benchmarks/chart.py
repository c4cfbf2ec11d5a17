"""The ratios to the best peer as an SVG: bars from 1x on a logarithmic axis, each with its target."""

from html import escape
from math import ceil, floor, log10

WIDTH, ROW, TOP = 880, 20, 78
LEFT, RIGHT = 330, 690
# The picture has its own ground, so it reads even where a page's theme differs from the system's.
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #1f2328 } .head { font-weight: 600 } .ground { fill: #fff }
.grid { stroke: #d8dee4 } .mark { stroke: #1f2328; stroke-width: 2 }
.met { fill: #0969da } .missed { fill: #bc4c00; font-weight: 600 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .ground { fill: #0d1117 } .grid { stroke: #30363d } .mark { stroke: #e6edf3 }
  .met { fill: #58a6ff } .missed { fill: #f0883e }
}"""


def draw(groups):
    """`groups` maps each benchmark's title to its ratios."""
    ratios = [ratio for group in groups.values() for ratio in group]
    values = [1, 10, *(max(value, 0.1) for ratio in ratios for value in (ratio.value, ratio.target))]
    low, high = floor(log10(min(values))), ceil(log10(max(values)))
    height = TOP + ROW * (len(ratios) + len(groups)) + 6 * len(groups) + 10
    missed = sum(ratio.value < ratio.target for ratio in ratios)
    summary = f"{len(ratios) - missed} targets met, {missed} missed"

    def x(value):
        return round(LEFT + (log10(max(value, 0.1)) - low) / (high - low) * (RIGHT - LEFT), 1)

    def text(at, y, words, style="", anchor="start"):
        return f'<text x="{at}" y="{y}" class="{style}" text-anchor="{anchor}">{escape(words)}</text>'

    def line(at, top, bottom, style):
        return f'<path d="M{at} {top}V{bottom}" class="{style}"/>'

    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {height}" role="img">',
        f"<title>Stretto beside its best peer: {summary}</title><style>{STYLE}\n</style>",
        f'<rect width="{WIDTH}" height="{height}" rx="6" class="ground"/>',
        text(12, 22, f"Times better than the best peer: {summary}", "head"),
        text(12, 40, "The axis is logarithmic. A tick marks each target. Left of 1x, the peer is better."),
    ]
    for power in range(low, high + 1):
        shapes.append(line(x(10**power), TOP - 8, height - 10, "grid"))
        shapes.append(text(x(10**power), TOP - 14, f"{10**power:,g}x", anchor="middle"))
    y = TOP
    for title, group in groups.items():
        shapes.append(text(12, y + 16, title, "head"))
        y += ROW + 6
        for ratio in group:
            style = "met" if ratio.value >= ratio.target else "missed"
            start, end = sorted((x(1), x(ratio.value)))
            verdict = f"{ratio.value:,g}x" + ("" if style == "met" else f", missed {ratio.target:g}x")
            shapes += [
                text(24, y + 11, ratio.what),
                f'<path d="M{start} {y + 1}H{max(end, start + 2)}v12H{start}z" class="{style}"/>',
                line(x(ratio.target), y - 1, y + 15, "mark"),
                text(max(end, x(ratio.target)) + 8, y + 11, verdict, "" if style == "met" else style),
                text(WIDTH - 12, y + 11, ratio.peer, anchor="end"),
            ]
            y += ROW
    return "\n".join([*shapes, "</svg>\n"])
