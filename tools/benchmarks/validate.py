"""CPU time of `stretto validate` beside `pyagent validate`, and its growth with the number of agents.

    uv run --with pyagent-studio tools/benchmarks/validate.py [BLUEPRINTS] [--pyagent PROGRAM]

BLUEPRINTS is a folder of pyagent's published files; without it only generated files are used. Each figure
is the least of several runs of the whole process, with bytecode cached for both programs.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from figures import Ratio, ratio_table, table

from stretto_blueprint import validate_file

SIZES = (10, 100, 1_000)


def generated(agents):
    """A `pyagent/v1` file with a pipeline for every ten agents."""
    lines = ["api_version: pyagent/v1", "metadata: {name: large}", "providers:", "  main: {model: gpt-4o}"]
    lines.append("agents:")
    for number in range(agents):
        lines += [f"  agent{number}:", f"    prompt: Do step {number} of the work.", "    provider: main"]
    lines.append("workflows:")
    for first in range(0, agents, 10):
        lines += [f"  flow{first}:", "    pattern: pipeline", "    agents:", "      stages:"]
        lines += [f"        step{number}: agent{number}" for number in range(first, first + 10)]
    return "\n".join(lines) + "\n"


def process_ms(command, env):
    process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed.")
    return (usage.ru_utime + usage.ru_stime) * 1000


def side_by_side(programs, file, env, runs):
    """The programs take turns, so that a busy moment slows both."""
    rounds = [[process_ms([program, "validate", file], env) for program in programs] for _ in range(runs)]
    return [min(times) for times in zip(*rounds, strict=True)]


def call_ms(file):
    began = time.process_time()
    assert validate_file(file) == []
    return (time.process_time() - began) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("blueprints", nargs="?", type=Path)
    parser.add_argument("--pyagent", default=shutil.which("pyagent"))
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    if not options.pyagent:
        parser.error("pyagent is not on the PATH. Give --pyagent.")
    programs = [shutil.which("stretto", path=Path(sys.executable).parent) or "stretto", options.pyagent]
    with tempfile.TemporaryDirectory() as folder:
        env = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
        files = {size: Path(folder, f"{size}.yaml") for size in (*SIZES, 10 * SIZES[-1])}
        for size, file in files.items():
            file.write_text(generated(size))
        side_by_side(programs, files[SIZES[0]], env, 1)
        rows = {f"{size:,} agents": side_by_side(programs, files[size], env, options.runs) for size in SIZES}
        if options.blueprints:
            valid = [file for file in sorted(options.blueprints.glob("*.yaml")) if "invalid" not in file.name]
            times = [side_by_side(programs, file, env, 2) for file in valid]
            rows[f"Median of {len(valid)} files"] = [*map(statistics.median, zip(*times, strict=True))]
        table(["CPU ms", "Stretto", "pyagent"], [[label, *times] for label, times in rows.items()])
        print(ratio_table(Ratio(label, "pyagent", theirs / ours) for label, (ours, theirs) in rows.items()))
        alone = [min(call_ms(file) for _ in range(3)) for file in files.values()]
        table(["Agents", *(f"{size:,}" for size in files)], [["`validate_file()` alone, CPU ms", *alone]])


if __name__ == "__main__":
    main()
