"""The time of one warm sandbox call, beside that of starting Python for the same job.

    uv run tools/benchmarks/sandbox.py [--calls N]

Times are by the wall clock, since the work happens in other processes. Each call has code of its own, so no
cache helps, and the contenders take turns, so a busy machine slows all alike.
"""

import argparse
import asyncio
import json
import shutil
import statistics
import subprocess
import sys
from time import perf_counter

from figures import Ratio, ratio_table, table

from stretto_toolkit import BubblewrapSandbox, Sandbox, SubprocessSandbox

ARGS = {"numbers": list(range(100))}


def job(offset):
    return f"sum(n * n for n in args['numbers']) + {offset}"


def in_python(*flags):
    async def call(offset):
        program = f"import json, sys; args = json.load(sys.stdin); print(json.dumps({job(offset)}))"
        command = [sys.executable, *flags, "-c", program]
        return json.loads(subprocess.check_output(command, input=json.dumps(ARGS), text=True))

    return call


def in_sandbox(sandbox):
    async def call(offset):
        return (await sandbox.run(f"return {job(offset)}", ARGS)).output

    return call


async def main(calls):
    baseline = "python -I -S"  # its quickest start
    contenders = {
        baseline: in_python("-I", "-S"),
        "python": in_python(),
        "Sandbox": in_sandbox(Sandbox()),
        "SubprocessSandbox": in_sandbox(SubprocessSandbox(unsafe=True)),
    }
    if shutil.which("bwrap"):
        contenders["BubblewrapSandbox"] = in_sandbox(BubblewrapSandbox())
    times = {name: [] for name in contenders}
    for turn in range(calls // 10):
        for name, call in contenders.items():
            for offset in range(turn * 10, turn * 10 + 10):
                unique = offset * len(contenders) + list(contenders).index(name)
                began = perf_counter()
                answer = await call(unique)
                times[name].append((perf_counter() - began) * 1000)
                assert answer == sum(n * n for n in ARGS["numbers"]) + unique, name
    medians = {name: statistics.median(each[1:]) for name, each in times.items()}
    rows = [[f"`{name}`", times[name][0], median] for name, median in medians.items()]
    table(["Wall ms", "First call", "Median"], rows)
    print(ratio_table([Ratio("A warm call", "starting Python", medians[baseline] / medians["Sandbox"], 10)]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--calls", type=int, default=100)
    asyncio.run(main(max(parser.parse_args().calls, 10)))
