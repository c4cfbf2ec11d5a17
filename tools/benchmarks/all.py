"""Runs the benchmarks beside their peers, and writes the figures and the chart of docs/benchmarks.md.

    uv run tools/benchmarks/all.py [DATA] [--only NAME ...]

Each part of the page is written as soon as its benchmark ends. One that fails, or lacks what it needs, keeps
its earlier figures. DATA is the folder of public data sets that the scripts describe. Quality figures belong
to their topics' pages, so those benchmarks only print.
"""

import argparse
import os
import platform
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from datetime import date
from pathlib import Path
from string import Formatter
from typing import NamedTuple

import chart
import peers
from figures import Ratio, ratio_table, read_ratios
from peers import Peers

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


class Benchmark(NamedTuple):
    #: A script and its arguments. {peer} is the peer's program, and other fields are our options.
    command: str
    peers: Peers = Peers()
    #: Arguments that follow under --quick.
    quick: str = ""


SPEED = {
    "model-calls": Benchmark("model_calls.py --rounds 3", peers.AGENTS, "--rounds 1"),
    "http-calls": Benchmark("http_calls.py --rounds 5 --calls 60", peers.AGENTS, "--rounds 1 --calls 5"),
    "graphs": Benchmark("graph_steps.py", peers.LANGGRAPH, "--rounds 1"),
    "journal": Benchmark("journal.py --rounds 3", peers.LANGGRAPH, "--rounds 1 --no-sizes"),
    "gateway": Benchmark(
        "gateway.py --litellm {peer} --seconds 2 --rounds 3", peers.LITELLM, "--seconds 0.2 --streams 20"
    ),
    "server": Benchmark(
        "server.py throughput --langgraph {peer} --runs 300", peers.LANGGRAPH_SERVER, "--runs 10"
    ),
    "validate": Benchmark("validate.py --pyagent {peer}", peers.PYAGENT, "--runs 1"),
    "pii": Benchmark("pii.py {data} --megabytes 1", peers.PRESIDIO, "--megabytes 0.01"),
    "sandbox": Benchmark("sandbox.py --calls 50", quick="--calls 10"),
    "memory": Benchmark("memory.py {data} speed --items 50000", peers.PYAGENT_MEMORY, "--items 2000"),
    "interfaces": Benchmark("interfaces.py", quick="--only run validate"),
    "compression": Benchmark("compression.py {data} speed"),
    "routing": Benchmark("routing.py {data} --speed-only", peers.TRAINING),
    "server-concurrent": Benchmark("server.py concurrent", quick="--runs 10"),
    "server-history": Benchmark("server.py history", quick="--runs 1100"),
    "evaluation": Benchmark("optimizer_scale.py"),
    "evaluation-api": Benchmark("evaluation_api_scale.py", quick="--cases 20"),
    "web": Benchmark("web_ui.py --rounds 3", quick="--runs 100 --steps 50 --rounds 1"),
    "memory-postgres": Benchmark("memory_postgres.py {postgres}", quick="200"),
}
QUALITY = {
    "routing-quality": Benchmark("routing.py {data}", peers.TRAINING),
    "compression-quality": Benchmark("compression.py {data} quality"),
    "memory-quality": Benchmark("memory.py {data} recall", peers.PYAGENT_MEMORY),
    "optimizer-gepa": Benchmark("optimizer_gepa.py --first-seed 100", quick="--seeds 1"),
    "optimizer-errors": Benchmark("optimizer_errors.py --noise independent", quick="--sessions 2"),
    "optimizer-banking": Benchmark("optimizer_banking.py {data} --base-url {base_url} --model {model}"),
}
BENCHMARKS = SPEED | QUALITY


def lacks(benchmark, options):
    fields = [field for _, field, _, _ in Formatter().parse(benchmark.command) if field not in (None, "peer")]
    return [field for field in fields if not getattr(options, field)]


def output_of(benchmark, options, seconds):
    """Servers that a script starts are in its process group, so none outlives it."""
    script, *words = [*benchmark.command.split(), *(benchmark.quick.split() if options.quick else ())]
    values = vars(options) | {"peer": benchmark.peers.program and benchmark.peers.path()}
    command = [*benchmark.peers.python(), str(HERE / script), *(word.format(**values) for word in words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            output, _ = process.communicate(timeout=seconds)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, script)
    return output.strip("\n")


def as_markdown(output):
    """The server's and the browser's scripts print plain text."""
    if output.startswith("|"):
        return output
    rates = {name: float(rate) for name, rate in re.findall(r"^(.+): ([\d.]+) runs/s", output, re.M)}
    costs = {
        name: float(cpu) for name, cpu in re.findall(r"^(.+): .* ([\d.]+) ms of CPU a run", output, re.M)
    }
    ratios = [
        ratio
        for peer in sorted(rates.keys() - {"Stretto"})
        for ratio in (
            Ratio("Runs a second", peer, rates["Stretto"] / rates[peer]),
            Ratio("CPU for a run", peer, costs[peer] / costs["Stretto"]),
        )
    ]
    return f"```\n{output}\n```" + (f"\n\n{ratio_table(ratios).rstrip()}" if ratios else "")


def conditions(benchmark):
    processor = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    machine = f"{os.cpu_count()} cores of {processor[1] if processor else platform.machine()}"
    facts = [str(date.today()), machine, f"Python {platform.python_version()}", *benchmark.peers.versions()]
    return f"*{', '.join(facts)}.*"


def write(page, name, figures):
    """Replace one part, and draw the chart from the ratios of all that the page holds."""
    opening, closing = f"<!-- figures: {name} -->", "<!-- end -->"
    before, rest = page.read_text().split(opening)
    page.write_text(text := f"{before}{opening}\n\n{figures}\n\n{rest[rest.index(closing) :]}")
    sections = [section.partition("\n") for section in re.split(r"^## ", text, flags=re.M)[1:]]
    groups = {title: ratios for title, _, body in sections if (ratios := read_ratios(body))}
    page.with_suffix(".svg").write_text(chart.draw(groups))


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", nargs="?", type=os.path.abspath)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--quality", action="store_true", help="also run the slow benchmarks of quality")
    parser.add_argument("--model", help="a real model, for optimizer-banking")
    parser.add_argument("--base-url", help="that model's server")
    parser.add_argument("--postgres", metavar="URL", help="an empty database with pgvector")
    parser.add_argument("--timeout", type=float, default=240, help="seconds for one speed benchmark")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check the scripts; only prints")
    parser.add_argument(
        "--page", type=os.path.abspath, help="write to this copy of the page, even with --quick"
    )
    return parser.parse_args()


def main():
    options = parse_options()
    page = Path(options.page or ROOT / "docs" / "benchmarks.md")
    os.chdir(ROOT)
    os.environ.update(peers.NO_TELEMETRY)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program has its bytecode
    outcomes = {}
    for name in options.only or (BENCHMARKS if options.quality else SPEED):
        benchmark, began = BENCHMARKS[name], time.monotonic()
        if missing := lacks(benchmark, options):
            outcomes[name] = f"skipped: it needs {' and '.join(missing)}"
            continue
        print(f"\n## {name}\n", flush=True)
        try:
            output = output_of(benchmark, options, options.timeout if name in SPEED else None)
            print(output, flush=True)
            if name in SPEED and (options.page or not options.quick):
                write(page, name, f"{as_markdown(output)}\n\n{conditions(benchmark)}")
            outcomes[name] = (
                f"{'FAILED in part, ' * ('**failed**' in output)}{time.monotonic() - began:.0f} s"
            )
        except Exception as error:  # the others still run
            outcomes[name] = f"FAILED: {error}"
    print("", *(f"{name:20}{outcome}" for name, outcome in outcomes.items()), sep="\n")
    return any(outcome.startswith("FAILED") for outcome in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
