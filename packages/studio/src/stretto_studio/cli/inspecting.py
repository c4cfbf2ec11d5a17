"""The commands that read and tidy the journal. They load no blueprint and call no model."""

from __future__ import annotations

import os
import re
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stretto_studio.cli import options

if TYPE_CHECKING:
    from stretto_protocols import RunRecord

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def list_runs(
    status: Annotated[
        list[str] | None,
        typer.Option("--status", help="waiting, running, interrupted, completed, failed or cancelled."),
    ] = None,
    thread: Annotated[str | None, typer.Option("--thread", metavar="NAME", help="Only this thread.")] = None,
    limit: Annotated[int, typer.Option("--limit", min=1, help="The most runs to show.")] = 20,
    json: options.Json = False,
    home: options.Home = None,
) -> None:
    """List runs, newest first."""
    from stretto_protocols import database_url
    from stretto_studio import launch
    from stretto_studio.cli import terminal

    with terminal.session(json, home):
        records = []
        if launch.has_journal():
            with launch.open_journal() as journal:
                records = journal.runs(status=status or None, thread=thread, limit=limit + 1)
        if json:
            terminal.show_json([_overview(record) for record in records[:limit]])
        elif records:
            rows = [
                [
                    record.id,
                    record.status,
                    record.name + _mode_label(record),
                    _when(record.created),
                    terminal.dollars(record.usage.cost) if record.usage else "",
                    _input_text(record),
                ]
                for record in records[:limit]
            ]
            terminal.show_table(["RUN", "STATUS", "WORKFLOW", "STARTED", "COST", "INPUT"], rows)
        else:
            terminal.say(f"No such runs in {'the database' if database_url() else launch.home()}.")
        if len(records) > limit:
            terminal.say(f"There are more than --limit {limit}.")


def show(run_id: options.RunId, json: options.Json = False, home: options.Home = None) -> None:
    """Show a run: its input, its numbered steps, and its answer or what it waits for."""
    from stretto_studio.cli import questions, server_runs, terminal
    from stretto_studio.launch import open_journal
    from stretto_studio.services.runs.records import find

    with terminal.session(json, home) as session, open_journal(create=False) as journal:
        if find(journal, run_id) or not server_runs.has_studio():
            record, steps = journal.get(run_id), journal.steps(run_id)
        else:
            with server_runs.opened(run_id) as (studio, caller):
                record, steps = server_runs.record_of(studio, caller, run_id), []
        if json:
            pending = questions.pending_data(session, record)
            terminal.show_json({**_overview(record), "pending": pending, "steps": steps})
            return
        facts = {
            "Run": f"{record.id} {record.status}",
            "Workflow": record.name + _mode_label(record),
            "Started": _when(record.created),
            "Thread": record.thread,
            "Fork of": record.parent,
            "Usage": record.usage and terminal.usage_line(record.usage),
            "Input": _input_text(record),
        }
        terminal.show("\n".join(f"{label:<9}{value}" for label, value in facts.items() if value) + "\n")
        rows = [
            [
                str(step.seq),
                step.path.rpartition("/")[2],
                f"{step.kind} {step.name}",
                step.status,
                f"{step.usage.total_tokens:,}" if step.usage else "",
                step.text,
            ]
            for step in steps
        ]
        terminal.show_table(["STEP", "IN", "WHAT", "STATUS", "TOKENS", "RESULT"], rows)
        if record.output is not None:
            terminal.show(f"\n{record.output}")
        if record.error:
            terminal.show(f"\nError: {record.error}")
        if record.pending:
            terminal.show(f"\n{questions.how_to_answer(session, record)}")
        elif record.status not in ("completed", "running", "queued"):
            terminal.show(f"\nGo on with: {session.command('resume', run_id)}")


def cancel(run_id: options.RunId, json: options.Json = False, home: options.Home = None) -> None:
    """Give up a run that waits, was interrupted, or is the server's. That frees its thread."""
    from stretto_protocols import RunBusyError, UnknownRunError
    from stretto_studio.cli import server_runs, terminal
    from stretto_studio.launch import open_journal

    with terminal.session(json, home), open_journal(create=False) as journal:
        try:
            record = journal.cancel(run_id)
        except (RunBusyError, UnknownRunError):
            if not server_runs.has_studio():
                raise
            with server_runs.opened(run_id) as (studio, caller):
                studio.runs.control.cancel(caller, run_id)
                record = server_runs.record_of(studio, caller, run_id)
        state = "cancelled" if record.status == "cancelled" else "told to stop"
        terminal.show_json(_overview(record)) if json else terminal.show(f"Run {run_id} is {state}.")


def export(
    run_id: options.RunId,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write it here, not to stdout.")
    ] = None,
    content: Annotated[
        bool, typer.Option("--content", help="Include prompts, answers and tool arguments.")
    ] = False,
    json: options.Json = False,
    home: options.Home = None,
) -> None:
    """Write a run and its steps as JSON. Its content is redacted unless you ask for it."""
    from stretto_studio.cli import terminal
    from stretto_studio.launch import open_journal

    with terminal.session(json, home), open_journal(create=False) as journal:
        data = journal.export(run_id, redact=not content)
        if output is None:
            terminal.show_json(data)
        else:
            with open(output, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                terminal.write(file, terminal.as_json(data))
            terminal.show_json({"run_id": run_id, "file": output}) if json else terminal.say(
                f"Wrote {output}."
            )
        if not content:
            terminal.say("Prompts, answers and arguments are redacted. Add --content to include them.")


def prune(
    older_than: Annotated[
        str, typer.Option("--older-than", metavar="AGE", help="Such as 30d, 12h or 0s. There is no default.")
    ],
    json: options.Json = False,
    home: options.Home = None,
) -> None:
    """Delete the runs that ended long ago, and the unpacked Agent Units that no other run uses.

    Runs that wait, execute or lost their process are kept.
    """
    from stretto_protocols import ConfigError
    from stretto_studio.cli import terminal
    from stretto_studio.launch import open_journal
    from stretto_studio.units import prune_units

    with terminal.session(json, home):
        age = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([smhdw])", older_than)
        if age is None:
            raise ConfigError(
                f"--older-than takes a number and one of s, m, h, d, w, such as 30d; not '{older_than}'."
            )
        seconds = float(age[1]) * _SECONDS[age[2]]
        with open_journal(create=False) as journal:
            pruned, units = journal.prune(seconds), prune_units(journal, seconds)
        if json:
            terminal.show_json({"pruned": pruned, "units": units})
        else:
            also = f" and {terminal.counted(units, 'Agent Unit')}" if units else ""
            terminal.show(f"Deleted {terminal.counted(pruned, 'run')}{also}.")


def _overview(record: RunRecord) -> dict[str, Any]:
    fields = (
        "status",
        "input",
        "output",
        "error",
        "thread",
        "parent",
        "created",
        "updated",
        "usage",
        "pending",
    )
    return {
        "run_id": record.id,
        "workflow": record.name,
        "simulated": bool(_mode_label(record)),
        "cost": record.usage.cost if record.usage else None,
        **{name: getattr(record, name) for name in fields},
    }


def _mode_label(record: RunRecord) -> str:
    from stretto_studio.services.runs.records import mode_of

    return "" if (mode := mode_of(record)) == "real" else f" ({mode})"


def _input_text(record: RunRecord) -> str:
    from stretto_studio.services.runs.records import input_text

    return input_text(record.input)


def _when(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp).strftime("%Y-%m-%d %H:%M")
