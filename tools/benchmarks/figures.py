"""How the benchmarks print their figures: as Markdown, which all.py puts into docs/benchmarks.md."""

import re
from typing import NamedTuple

_RATIO_ROW = re.compile(
    r"^\| ([^|]+) \| ([^|]+) \| ([\d,.]+)x \| ([\d.]+)x \| (?:met|\*\*missed\*\*) \|$", re.M
)


class Ratio(NamedTuple):
    """How many times better than the best peer Stretto is. Below 1, it is worse."""

    what: str
    peer: str
    value: float
    target: float = 2


def number(value):
    """Three digits at most before the noise begins, and no exponent."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 1 else 2}f}"


def markdown(heads, rows, labels=1):
    """The first `labels` columns are aligned left."""
    cells = [
        [number(cell) if isinstance(cell, float) else str(cell) for cell in row] for row in [heads, *rows]
    ]
    lines = [f"| {' | '.join(row)} |" for row in cells]
    lines.insert(1, "|---" * labels + "|--:" * (len(heads) - labels) + "|")
    return "\n".join(lines) + "\n"


def table(heads, rows, labels=1):
    print(markdown(heads, rows, labels), flush=True)


def beside_best(what, ours, peers, target=2):
    """From costs, of which less is better. `peers` maps names to theirs."""
    best = min(peers, key=peers.get)
    return Ratio(what, best, peers[best] / ours, target)


def ratio_table(ratios):
    def row(what, peer, value, target):
        shown = int(value * 10) / 10  # rounded down, so that no miss reads as its target
        return what, peer, f"{number(shown)}x", f"{target:g}x", "met" if value >= target else "**missed**"

    return markdown(
        ["Beside the best peer", "Peer", "Ratio", "Target", "Result"], [row(*each) for each in ratios], 2
    )


def read_ratios(text):
    found = _RATIO_ROW.findall(text)
    return [
        Ratio(what, peer, float(value.replace(",", "")), float(goal)) for what, peer, value, goal in found
    ]
