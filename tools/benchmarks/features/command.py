"""Through the `stretto` command. Each time is that of a whole process, start-up included."""

import asyncio
import os
import resource
import subprocess
import sys

from mcp import StdioServerParameters

from features import inputs
from features.inputs import QUESTION, Interface, blueprint, fresh
from features.library import call_tools, fill
from stretto_trace import Journal

PROGRAM = [sys.executable, "-m", "stretto_studio"]
WAITING = 3


class Command(Interface):
    name = "CLI"

    def cpu_seconds(self):
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def close(self):
        pass

    def _stretto(self, *words, stdin="", exits=(0,)):
        command = [*PROGRAM, *map(str, words)]
        done = subprocess.run(command, input=stdin, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode in exits, done.stderr or done.stdout

    def _time(self, *words, **options):
        with self.timed():
            self._stretto(*words, **options)

    def _started(self, text, exits=(0,)):
        self._stretto("run", self.file(text), "flow0", QUESTION, "--run-id", id := fresh("run"), exits=exits)
        return id

    def _measuring(self, size):
        return [self.file(blueprint(1)), "-d", self.file(inputs.cases(size), ".csv"), "-e", "exact_match"]

    def run(self, size):
        self._time("run", self.file(blueprint(size)), "flow0", QUESTION, "--quiet")

    def stream(self, size):
        self._time("run", self.file(blueprint(size)), "flow0", QUESTION)

    def simulate(self, size):
        self._time("simulate", self.file(blueprint(size)), "flow0", QUESTION)

    def resume(self, size):
        self._time("runs", "approve", self._started(inputs.needing_approval(size), [WAITING]))

    def fork(self, size):
        self._time("runs", "fork", self._started(blueprint(size)), "--at", size, "--prompt", "Be brief.")

    def list_runs(self, size):
        (home := self.folder / fresh("home")).mkdir()
        with Journal(home / "runs.db") as journal:
            asyncio.run(fill(journal, size))
        self._time("runs", "list", "--limit", 50, "--home", home)

    def show_run(self, size):
        self._time("runs", "show", self._started(blueprint(size)))

    def validate(self, size):
        self._time("validate", self.file(blueprint(3, size)))

    def diff(self, size):
        self._time("diff", *map(self.file, inputs.versions(size)))

    def plan(self, size):
        self._time("plan", self.file(blueprint(size)))

    def package(self, size):
        self._time("package", self.file(blueprint(3, size)))

    def evaluate(self, size):
        self._time("eval", *self._measuring(size))

    def compare(self, size):
        given, ids = self._measuring(size), [fresh("evaluation"), fresh("evaluation")]
        for id in ids:
            self._stretto("eval", *given, "--id", id)
        self._time("compare", *ids)

    def optimize(self, size):
        self._time("optimize", *self._measuring(size), "--strategy", "examples")

    def guardrails(self, size):
        self._time("run", self.file(inputs.guarded()), stdin=inputs.prose(size))

    def mcp(self, size):
        words = [*PROGRAM[1:], "mcp", str(self.file(blueprint(1)))]
        server = StdioServerParameters(command=PROGRAM[0], args=words, env=dict(os.environ), cwd=self.folder)
        with self.timed():
            asyncio.run(call_tools(server, size))
