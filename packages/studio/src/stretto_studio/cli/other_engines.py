"""`stretto run` and `stretto simulate` for a blueprint whose runtime is not Stretto's own."""

from __future__ import annotations

from typing import NoReturn

import typer

from stretto_blueprint import BlueprintIR, BlueprintSpec
from stretto_blueprint.adapters.base import concerning
from stretto_blueprint.cli.engines import make_adapter, run_unstored
from stretto_protocols import Usage
from stretto_studio.cli import terminal
from stretto_studio.launch import NATIVE, Launch


def run(
    session: terminal.Session,
    launch: Launch,
    spec: BlueprintSpec,
    task: str,
    waive: list[str] | None,
    quiet: bool,
) -> NoReturn:
    engine = make_adapter(launch.adapter, waive, {"workflows": [launch.workflow], **launch.models.keywords()})
    result = run_unstored(engine, BlueprintIR.from_spec(spec), launch.workflow, task)
    usage = Usage.from_dict(result.usage) if result.usage else None
    if session.json:
        terminal.show_json(
            {
                "run_id": None,
                "status": "completed",
                "workflow": launch.workflow,
                "simulated": False,
                "output": result.output,
                "parsed": getattr(result.raw, "parsed", None),
                "metadata": getattr(result.raw, "metadata", {}),
                "usage": usage,
                "cost": usage.cost if usage else None,
                "pending": [],
                "error": None,
            }
        )
    else:
        terminal.show_answer(result.output)
    if not quiet:
        spent = f" · {terminal.usage_line(usage)}" if usage else ""
        terminal.say(f"Completed on {engine.name}, and not stored{spent}")
    raise typer.Exit(terminal.DONE)


def announce_simulation(launch: Launch, spec: BlueprintSpec, waive: list[str] | None) -> None:
    """Stand-ins exist only on our engine, so say what a real run on the other one would refuse."""
    engine, ir = make_adapter(launch.adapter, waive, {}), BlueprintIR.from_spec(spec)
    terminal.say(f"Warning: This is simulated on '{NATIVE}'. A real run uses '{engine.name}'.")
    for diagnostic in engine.unwaived(concerning(ir, launch.workflow, engine.diagnose(ir))):
        terminal.say(f"  It stops at {diagnostic}")
