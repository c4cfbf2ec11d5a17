"""CPU time and peak memory of an evaluation, at 1,000 and 10,000 mock cases with 4 KB answers.

uv run tools/benchmarks/optimizer_scale.py
"""

import asyncio
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from figures import number

from stretto_optimization import Store, contains, evaluate
from stretto_patterns import Agent
from stretto_trace import Journal


async def model(messages):
    return "yes " * 1000


def measure(cases):
    with tempfile.TemporaryDirectory() as folder:
        options = {"store": Store(Path(folder, "results.db")), "journal": Journal(Path(folder, "runs.db"))}
        began = time.process_time()
        data = ((f"question {n}", "yes") for n in range(cases))
        evaluation = asyncio.run(evaluate(Agent("a", model), data, contains(), **options))
        each = (time.process_time() - began) / evaluation.passed
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"| {evaluation.passed:,} | {number(1000 * each)} | {peak:.0f} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(int(sys.argv[1]))
    else:
        print("| Cases | CPU ms a case | Peak MB |\n|--:|--:|--:|", flush=True)
        for cases in ("1000", "10000"):
            subprocess.run([sys.executable, __file__, cases], check=True)
