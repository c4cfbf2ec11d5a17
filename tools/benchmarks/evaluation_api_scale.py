"""Do a dataset's and an evaluation's pages cost the same at any size, and does the event loop stay free?

    uv run tools/benchmarks/evaluation_api_scale.py [--cases 500 5000]

It calls the server's services on SQLite, with a simulated model. Times are CPU time.
"""

import argparse
import asyncio
import os
import time
from statistics import median
from tempfile import TemporaryDirectory

from figures import table

from stretto_studio.services.access import OPERATOR
from stretto_studio.services.measuring.models.datasets import NewCase, NewDataset
from stretto_studio.services.measuring.models.evaluations import NewEvaluation
from stretto_studio.services.measuring.models.evaluators import NewEvaluator
from stretto_studio.services.paging import Paging
from stretto_studio.studio import Studio

BLUEPRINT = """
metadata: {name: scale}
agents: {namer: {prompt: Name it.}}
workflows: {flow: {pattern: single, agents: {agent: namer}}}
"""


def milliseconds(call, times=9):
    def once():
        began = time.thread_time()
        call()
        return 1_000 * (time.thread_time() - began)

    return median(once() for _ in range(times))


async def evaluate(studio, request):
    """The evaluation's id, and the most CPU that the loop's thread used between two of its turns."""
    longest = 0.0

    async def watch():
        nonlocal longest
        while True:
            before = time.thread_time()
            await asyncio.sleep(0.001)
            longest = max(longest, time.thread_time() - before)

    async with studio.running():
        id = studio.evaluations.create(OPERATOR, None, request).id
        watcher = asyncio.create_task(watch())
        while (status := studio.evaluations.get(OPERATOR, id).status) in ("queued", "running"):
            await asyncio.sleep(0.5)
        watcher.cancel()
    assert status == "completed", status
    return id, 1_000 * longest


def measure(studio, size):
    project = studio.definitions.pin(OPERATOR, "flow").project_id
    cases = [NewCase(input=f"item {number}", expected="red") for number in range(size)]
    dataset = studio.datasets.create(OPERATOR, project, NewDataset(name="items", cases=cases)).id
    evaluator = studio.evaluators.create(OPERATOR, project, NewEvaluator(name="same", kind="exact_match")).id
    request = NewEvaluation(workflow="flow", dataset=dataset, evaluators=[evaluator], simulate=True)
    began = time.process_time()
    id, longest = asyncio.run(evaluate(studio, request))
    each = 1_000 * (time.process_time() - began) / size
    results, page = studio.results, Paging()
    return {
        "each case": each,
        "the loop's longest turn": longest,
        "a page of the dataset": milliseconds(lambda: studio.cases.list(OPERATOR, dataset, None, "", page)),
        "a page of failed cases": milliseconds(lambda: results.cases(OPERATOR, id, "failed", None, page)),
        "the first comparison": milliseconds(lambda: results.compare(OPERATOR, id, id), 1),
        "a page of its grid": milliseconds(lambda: results.side_by_side(OPERATOR, id, id, None, False, page)),
        "deleting it": milliseconds(lambda: studio.evaluations.delete(OPERATOR, id), 1),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", nargs="+", type=int, default=[500, 5_000])
    columns = {}
    for size in parser.parse_args().cases:
        with TemporaryDirectory() as folder:
            os.environ["STRETTO_HOME"] = folder
            with open(file := f"{folder}/scale.yaml", "w") as text:
                text.write(BLUEPRINT)
            with Studio([file]) as studio:
                columns[f"{size:,} cases"] = figures = measure(studio, size)
    rows = [[name.capitalize(), *(column[name] for column in columns.values())] for name in figures]
    table(["CPU ms", *columns], rows)
