"""Through a running `stretto serve`. CPU time is the server's, and includes answering the polls."""

import asyncio
import base64
import json
import time
from contextlib import ExitStack
from urllib.request import ProxyHandler, Request, build_opener

from gateway import KEY, STRETTO, started

from features import inputs
from features.inputs import QUESTION, Interface, blueprint, fresh
from features.library import fill
from stretto_trace import Journal

_DIRECT = build_opener(ProxyHandler({}))


class Http(Interface):
    name = "HTTP"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.stack = ExitStack()
        self.close = self.stack.close
        self.server = self.stack.enter_context(self._serving(self.folder, self.file(blueprint(1))))

    def cpu_seconds(self):
        return self.server.cpu_seconds()

    def _serving(self, home, file):
        model = {"OPENAI_BASE_URL": self.model_url, "OPENAI_API_KEY": "none"}
        return started([*STRETTO, "serve", str(file)], str(home), STRETTO_API_KEY=KEY, **model)

    def _call(self, path, body=None, method=None):
        headers = {"authorization": f"Bearer {KEY}", "content-type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"http://127.0.0.1:{self.server.port}{path}", data, headers, method=method)
        with _DIRECT.open(request, timeout=120) as response:
            return (
                json.load(response) if "json" in response.headers.get("content-type", "") else response.read()
            )

    def _time(self, *request):
        with self.timed():
            return self._call(*request)

    def _settled(self, path, wanted="completed"):
        pause = 0.01
        while (status := (found := self._call(path))["status"]) in ("queued", "running"):
            time.sleep(pause := min(pause * 1.3, 0.25))
        assert status == wanted, found
        return found["id"]

    def _imported(self, text):
        return self._call("/api/blueprints/import", {"yaml": text})["workflows"][0]

    def _run(self, workflow, question=QUESTION, wanted="completed", **options):
        run = self._call("/api/runs", {"workflow": workflow["id"], "input": question, **options})
        return self._settled(f"/api/runs/{run['id']}", wanted)

    def _time_run(self, text, question=QUESTION, **options):
        workflow = self._imported(text)
        with self.timed():
            self._run(workflow, question, **options)

    def _dataset(self, size):
        content = base64.b64encode(inputs.cases(size).encode()).decode()
        return {"name": fresh("cases"), "file": {"name": "cases.csv", "content": content}}

    def _measuring(self, size):
        workflow = self._imported(blueprint(1))
        project = f"?project={workflow['project_id']}"
        dataset = self._call(f"/api/datasets{project}", self._dataset(size))
        evaluator = self._call(f"/api/evaluators{project}", {"name": "same", "kind": "exact_match"})
        return {"workflow": workflow["id"], "dataset": dataset["id"], "evaluators": [evaluator["id"]]}

    def _evaluation(self, request):
        return self._settled(f"/api/evaluations/{self._call('/api/evaluations', request)['id']}")

    def run(self, size):
        self._time_run(blueprint(size))

    def stream(self, size):
        workflow = self._imported(blueprint(size))
        with self.timed():
            run = self._call("/api/runs", {"workflow": workflow["id"], "input": QUESTION})
            assert b"completed" in self._call(f"/api/runs/{run['id']}/events")

    def simulate(self, size):
        self._time_run(blueprint(size), simulate=True)

    def resume(self, size):
        path = f"/api/runs/{self._run(self._imported(inputs.needing_approval(size)), wanted='waiting')}"
        with self.timed():
            self._call(f"{path}/answers", {"answers": [{"decision": "approve"}]})
            self._settled(path)

    def fork(self, size):
        run_id = self._run(self._imported(blueprint(size)))
        with self.timed():
            fork = self._call(f"/api/runs/{run_id}/fork", {"at": size, "prompt": "Be brief."})
            self._settled(f"/api/runs/{fork['id']}")

    def list_runs(self, size):
        with Journal(self.folder / "runs.db") as journal:
            asyncio.run(fill(journal, size))
            newest = journal.runs(limit=1)[0].id
        while newest not in [run["id"] for run in self._call("/api/runs?limit=50")["items"]]:
            time.sleep(0.2)  # the server is still indexing the journal
        self._time("/api/runs?limit=50")

    def show_run(self, size):
        path = f"/api/runs/{self._run(self._imported(blueprint(size)))}"
        with self.timed():
            self._call(path)
            assert len(self._call(f"{path}/steps?limit={size}")["items"]) == size

    def validate(self, size):
        assert self._time("/api/blueprints/validate", {"yaml": blueprint(3, size)})["valid"]

    def diff(self, size):
        old, new = inputs.versions(size)
        self._time("/api/blueprints/diff", {"old": {"yaml": old}, "new": {"yaml": new}})

    def plan(self, size):
        self._time(f"/api/workflows/{self._imported(blueprint(size))['id']}/plan")

    def import_blueprint(self, size):
        assert len(self._time("/api/blueprints/import", {"yaml": blueprint(3, size)})["workflows"]) == size

    def publish(self, size):
        path = f"/api/workflows/{self._imported(blueprint(3, size))['id']}"
        draft = self._call(f"{path}/draft")
        change = {"yaml": draft["yaml"].replace("Do step", "Carry out step"), "revision": draft["revision"]}
        with self.timed():
            self._call(f"{path}/draft", change, "PUT")
            self._call(f"{path}/versions", {})

    def import_dataset(self, size):
        self._time(f"/api/datasets?project={self._imported(blueprint(1))['project_id']}", self._dataset(size))

    def evaluate(self, size):
        request = self._measuring(size)
        with self.timed():
            self._evaluation(request)

    def compare(self, size):
        request = self._measuring(size)
        old, new = self._evaluation(request), self._evaluation(request)
        self._time(f"/api/evaluations/compare?baseline={old}&candidate={new}")

    def optimize(self, size):
        request = self._measuring(size) | {"strategies": ["examples"]}
        with self.timed():
            path = f"/api/optimizations/{self._call('/api/optimizations', request)['id']}"
            self._call(f"{path}/start", {})
            self._settled(path)

    def guardrails(self, size):
        self._time_run(inputs.guarded(), inputs.prose(size))

    def traces(self, size):
        self._time("/api/traces", {"text": inputs.trace(size)})

    def gateway(self, size):
        messages = [{"role": "user", "content": inputs.prose(size)}]
        assert self._time("/v1/chat/completions", {"model": "gpt-4o-mini", "messages": messages})["choices"]

    def start_server(self, size):
        """On a database that exists, up to the first answer of the API."""
        (home := self.folder / fresh("home")).mkdir()
        file, usual = self.file(blueprint(3, size)), self.server
        for _ in range(2):
            began = time.perf_counter()
            with self._serving(home, file) as self.server:
                self._call("/api/health")
                self.seconds = time.perf_counter() - began if self.wall else self.cpu_seconds()
        self.server = usual
