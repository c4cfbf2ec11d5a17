"""An outline as plain text or Markdown, and the choice among formats."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

from stretto_optimization.reports.outline import Outline, outline
from stretto_optimization.reports.page import html_page
from stretto_optimization.reports.redaction import Redact, Reportable, report_data
from stretto_protocols import ConfigError


def report(result: Reportable, format: str = "md", *, redact: Redact = True) -> str:
    """The result as `json`, `md` or `html`.

    By default it has keys, scores and costs, but no text from cases, prompts or answers. `redact=False`
    includes that text, and a function gets to rewrite each piece of it.
    """
    if format not in ("json", "md", "html"):
        raise ConfigError(f"A report is json, md or html, not '{format}'.")
    data = report_data(result, redact)
    if format == "json":
        return json.dumps(data, indent=2) + "\n"
    return _markdown(outline(data)) if format == "md" else html_page(outline(data))


def write_report(result: Reportable, path: str | os.PathLike[str], *, redact: Redact = True) -> None:
    """The file's ending chooses the format."""
    text = report(result, Path(path).suffix.lower().lstrip("."), redact=redact)
    Path(path).write_text(text, encoding="utf-8", errors="replace")


def summarize(result: Reportable) -> str:
    """The short form, for a terminal."""
    page = outline(report_data(result, False, cases=False))
    lines = [page.title, *page.lines]
    for table in page.tables:
        if not table.is_detail:
            rows = [table.columns, *table.rows]
            widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
            lines += [
                "",
                table.title,
                *("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows),
            ]
    return "\n".join(lines)


def _markdown(page: Outline) -> str:
    blocks = [f"# {_escape(page.title)}", *map(_escape, page.lines)]
    for table in page.tables:
        rows = [
            map(_escape, table.columns),
            ["---"] * len(table.columns),
            *(map(_escape, row) for row in table.rows),
        ]
        blocks += [f"## {table.title}", "\n".join(f"| {' | '.join(row)} |" for row in rows)]
    return "\n\n".join(blocks) + "\n"


def _escape(text: str) -> str:
    """An answer must not become a link, an image or a tag where the report is shown."""
    return re.sub(r"[\\`*\[\]<>|&~]|:(?=//)|(?<=www)\.|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))
