"""The body of `validate`, apart from Typer so that it can start without it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from stretto_blueprint import validate_file
from stretto_blueprint.cli import terminal


def report_validity(files: Sequence[Path], strict: bool, json: bool) -> int:
    """Returns the exit code."""
    with terminal.reporting(json):
        reports = []
        for file in files:
            issues = validate_file(file)
            errors = sum(issue.severity == "error" for issue in issues)
            valid = not (issues if strict else errors)
            reports.append({"file": str(file), "valid": valid, "issues": issues})
            if not json:
                for issue in issues:
                    terminal.say(issue.labelled())
                counts = (("error", errors), ("warning", len(issues) - errors))
                found = ", ".join(terminal.counted(count, noun) for noun, count in counts if count)
                terminal.show(f"{file} is {'valid' if valid else 'not valid'}{found and f': {found}'}.")
        valid = all(report["valid"] for report in reports)
        if json:
            terminal.show_json({"valid": valid, "files": reports})
    return terminal.DONE if valid else terminal.BAD_INPUT
