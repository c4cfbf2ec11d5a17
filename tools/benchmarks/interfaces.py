"""Every feature through each of its interfaces, at a usual size and at ten times it.

    uv run tools/benchmarks/interfaces.py [--only FEATURE ...] [--through library CLI HTTP] [--wall]

Inputs are generated, and new for each measurement. All interfaces call one loopback model, whose time is not
counted. Each figure is one measurement of CPU time, after a small one that loads what the feature needs.
"""

import argparse
import gc
import os
import sys
import tempfile
import traceback
from contextlib import ExitStack, closing
from pathlib import Path

from features.command import Command
from features.http import Http
from features.library import Library
from figures import number, table
from gateway import started

#: The method's name, the usual size, and what the size counts.
FEATURES = {
    "run": (10, "agents in a row"),
    "stream": (10, "agents in a row"),
    "simulate": (10, "agents in a row"),
    "resume": (10, "finished steps"),
    "fork": (10, "finished steps"),
    "list_runs": (100, "runs stored"),
    "show_run": (10, "steps"),
    "validate": (20, "workflows of 3 agents"),
    "diff": (20, "workflows of 3 agents"),
    "plan": (10, "agents in a row"),
    "package": (20, "workflows of 3 agents"),
    "import_blueprint": (20, "workflows of 3 agents"),
    "publish": (20, "workflows in the project"),
    "import_dataset": (1_000, "cases"),
    "evaluate": (100, "cases"),
    "compare": (50, "cases a side"),
    "optimize": (50, "cases"),
    "memory": (1_000, "entries, first search"),
    "compression": (10, "KB"),
    "guardrails": (10, "KB in a run"),
    "traces": (1_000, "events read"),
    "mcp": (10, "calls served"),
    "gateway": (20, "KB in a call"),
    "start_server": (20, "workflows served"),
}
INTERFACES = {each.name: each for each in (Library, Command, Http)}


def measure(interface, feature, usual):
    """The milliseconds at both sizes."""
    method, times = getattr(interface, feature), []
    if not isinstance(interface, Command) and feature != "start_server":  # those start afresh each time
        method(min(usual, 30))
    for size in (usual, usual * 10):
        method(size)
        times.append(interface.seconds * 1000)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=list(FEATURES), metavar="FEATURE")
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the usual sizes")
    parser.add_argument("--wall", action="store_true", help="wall time in place of CPU time")
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith(("STRETTO_", "PYTHONDONTWRITE"))]:
        del os.environ[name]
    gc.freeze()
    rows = []
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        program = [sys.executable, str(Path(__file__).resolve().with_name("server.py")), "model"]
        url = f"http://127.0.0.1:{stack.enter_context(started(program, folder)).port}/v1"
        os.environ.update(OPENAI_BASE_URL=url, OPENAI_API_KEY="none", STRETTO_HOME=f"{folder}/home")
        interfaces = [
            stack.enter_context(closing(INTERFACES[name](Path(folder, name), url, options.wall)))
            for name in options.through
        ]
        for feature in options.only:
            usual, unit = round(FEATURES[feature][0] * options.scale), FEATURES[feature][1]
            rows.append(row := [feature.replace("_", " "), f"{usual:,} {unit}"])
            for interface in interfaces:
                try:
                    small, large = (
                        measure(interface, feature, usual) if hasattr(interface, feature) else (0, 0)
                    )
                    row.append(f"{number(small)} → {number(large)} ({large / small:.1f}x)" if small else "")
                except Exception:
                    traceback.print_exc()
                    row.append("**failed**")
            print(*row, sep=" | ", file=sys.stderr)
    table(["Wall ms" if options.wall else "CPU ms", "Usual size", *options.through], rows, labels=2)


if __name__ == "__main__":
    main()
