"""From Python, in this process, with imports done. Runs are journaled on disk, as the others' are."""

import asyncio
import json
import time

from mcp import Client

import stretto_optimization as optimization
from features import inputs
from features.inputs import QUESTION, Interface, blueprint, fresh
from stretto_blueprint import (
    BlueprintDiffer,
    compile_blueprint,
    load_blueprint,
    load_blueprint_from_str,
    package_blueprint,
    plan_blueprint,
    validate_file,
)
from stretto_compress import MessageCompressor
from stretto_context import LocalMemoryStore, MemoryEntry
from stretto_patterns import Agent, Approve, MockLLM, RunPaused
from stretto_toolkit import create_stretto_server
from stretto_trace import Journal, read_events


class Library(Interface):
    name = "library"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.journal = Journal(self.folder / "runs.db")
        self.store = optimization.Store(self.folder / "evaluations.db")
        self.runner = asyncio.Runner()
        self.wait = self.runner.run

    def close(self):
        self.runner.close()
        self.journal.close()

    def cpu_seconds(self):
        return time.process_time()

    def _flow(self, text, **options):
        graph = compile_blueprint(load_blueprint_from_str(text), **options)
        graph.wire_journal(self.journal)
        return graph.workflow("flow0")

    def _time_run(self, text, question=QUESTION, **options):
        with self.timed():
            self.wait(self._flow(text, **options).run(question))

    def _finished(self, agents):
        self.wait(self._flow(text := blueprint(agents)).run(QUESTION, run_id=(run_id := fresh("run"))))
        return text, run_id

    def _dataset(self, size):
        return optimization.Dataset.load(self.file(inputs.cases(size), ".csv"))

    def _evaluation(self, data):
        stores = {"store": self.store, "journal": self.journal}
        work = optimization.evaluate(self._flow(blueprint(1)), data, optimization.exact_match(), **stores)
        evaluation = self.wait(work)
        assert evaluation.passed
        return evaluation

    def run(self, size):
        self._time_run(blueprint(size))

    def stream(self, size):
        async def read(flow):
            return [chunk async for chunk in flow.stream(QUESTION)]

        with self.timed():
            assert len(self.wait(read(self._flow(blueprint(size))))) > size

    def simulate(self, size):
        self._time_run(blueprint(size), simulate=True)

    def resume(self, size):
        text, run_id = inputs.needing_approval(size), fresh("run")
        try:
            self.wait(self._flow(text).run(QUESTION, run_id=run_id))
        except RunPaused as pause:
            answers = {pause.pending[0].id: Approve()}
        with self.timed():
            self.wait(self._flow(text).resume(run_id, answers))

    def fork(self, size):
        text, run_id = self._finished(size)
        with self.timed():
            self.wait(self._flow(text).fork(run_id, size, prompt="Be brief."))

    def list_runs(self, size):
        with Journal(self.folder / f"{fresh('history')}.db") as journal:
            self.wait(fill(journal, size))
            with self.timed():
                assert journal.runs(limit=50)

    def show_run(self, size):
        _, run_id = self._finished(size)
        with self.timed():
            assert self.journal.get(run_id)
            assert len(self.journal.steps(run_id)) >= size

    def validate(self, size):
        file = self.file(blueprint(3, size))
        with self.timed():
            assert validate_file(file) == []

    def diff(self, size):
        files = [self.file(text) for text in inputs.versions(size)]
        with self.timed():
            old, new = map(load_blueprint, files)
            assert BlueprintDiffer().diff(old, new)
            assert BlueprintDiffer().check_resume(old, new)

    def plan(self, size):
        file = self.file(blueprint(size))
        with self.timed():
            assert plan_blueprint(load_blueprint(file))

    def package(self, size):
        file = self.file(blueprint(3, size))
        with self.timed():
            package_blueprint(load_blueprint(file), file.read_text(), file, self.folder / "dist")

    def import_dataset(self, size):
        file = self.file(inputs.cases(size), ".csv")
        with self.timed():
            assert len(optimization.Dataset.load(file)) == size

    def evaluate(self, size):
        data = self._dataset(size)
        with self.timed():
            self._evaluation(data)

    def compare(self, size):
        data = self._dataset(size)
        ids = [self._evaluation(data).id for _ in range(2)]
        with self.timed():
            optimization.compare(*(optimization.Evaluation.load(self.store, id) for id in ids))

    def optimize(self, size):
        data, spec = self._dataset(size), optimization.read_spec(blueprint(1))
        with self.timed():
            optimizer = optimization.Optimizer(
                *(spec, "flow0", lambda spec: self._flow(json.dumps(spec)), data, optimization.exact_match()),
                strategies=[optimization.FewShot()],
                store=self.store,
                journal=self.journal,
            )
            self.wait(optimizer.run())

    def memory(self, size):
        store = LocalMemoryStore(self.folder / f"{fresh('memory')}.db")
        self.wait(store.store_many(map(MemoryEntry, inputs.prose(size // 10).split(". ")[:size])))
        with self.timed():
            assert self.wait(store.recall("refund for a delay at the depot"))
        store.close()

    def compression(self, size):
        text = inputs.prose(size)
        with self.timed():
            assert MessageCompressor(0.25).compress(text, QUESTION).savings_pct > 0.5

    def guardrails(self, size):
        self._time_run(inputs.guarded(), inputs.prose(size))

    def traces(self, size):
        file = self.file(inputs.trace(size), ".jsonl")
        with self.timed():
            assert len(list(read_events(file))) == size

    def mcp(self, size):
        with self.timed():
            self.wait(call_tools(create_stretto_server([self._flow(blueprint(1))]), size))


async def fill(journal, runs):
    agent = Agent("clerk", MockLLM([inputs.ANSWER])).set_journal(journal)
    for first in range(0, runs, 50):
        await asyncio.gather(*[agent.run(f"Question {n}") for n in range(first, min(runs, first + 50))])


async def call_tools(server, calls):
    async with Client(server) as client:
        name = (await client.list_tools()).tools[0].name
        for number in range(calls):
            assert not (await client.call_tool(name, {"input": f"Question {number}"})).is_error
