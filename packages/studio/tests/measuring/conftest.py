import json
import re
import threading
from collections import Counter
from http.server import ThreadingHTTPServer

import pytest

from ..conftest import ModelServer

COLOURS = ["red", "green", "blue", "black"]
BLUEPRINT = """\
metadata: {name: colours}
agents:
  namer:
    # Too short.
    prompt: Name the colour, such as red.
  expert: {prompt: red green blue black}
workflows:
  flow: {pattern: single, agents: {agent: namer}}
  better: {pattern: single, agents: {agent: expert}}
"""
ENDED = ("completed", "failed", "stopped", "paused", "cancelled", "waiting")


class Painter(ModelServer):
    """Item N has colour N mod 4, which it knows only if its prompt mentions that colour, or it is big."""

    def reply_to(self, request):
        prompt, asked = request["messages"][0]["content"], request["messages"][-1]["content"]
        number = int(found[1]) if (found := re.search(r"item (\d+)", asked)) else 0
        if number >= self.server.stall_from:
            self.server.stalled.set()
            self.server.go_on.wait(60)
            if self.server.drop_stalled:
                return None
        if number in self.server.broken:
            return 400, "broken"
        self.server.answered[json.dumps(request, sort_keys=True)] += 1
        if "rubric" in prompt:
            return json.dumps({"reason": "Fine.", "score": 8})
        if request.get("tools") and request["messages"][-1]["role"] == "user":
            return [(request["tools"][0]["function"]["name"], {})]
        colour = COLOURS[number % 4]
        return colour if colour in prompt or request["model"] == "gpt-4o" else "red"


class PainterServer(ThreadingHTTPServer):
    request_queue_size, stall_from, drop_stalled, broken = 128, 10**9, False, ()

    def release(self, drop=False):
        self.stall_from, self.drop_stalled = 10**9, drop
        self.go_on.set()


@pytest.fixture
def server():
    with PainterServer(("127.0.0.1", 0), Painter) as server:
        server.url, server.answered = f"http://127.0.0.1:{server.server_port}/v1", Counter()
        server.stalled, server.go_on = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.release(drop=True)
        server.shutdown()


class Shop:
    """A project with the colours blueprint, a dataset and an evaluator."""

    def __init__(self, api, project=None, each=12):
        self.api = api
        self.project = project or api("POST /blueprints/import", {"yaml": BLUEPRINT})["project"]["id"]
        splits = ["train", "validation", "held_out"]
        cases = [
            {"key": f"k{n}", "input": f"item {n}", "expected": COLOURS[n % 4], "split": splits[n // each]}
            for n in range(3 * each)
        ]
        self.dataset = api("POST /datasets", {"name": "items", "cases": cases}, project=self.project)["id"]
        self.evaluator = self.add_evaluator("exact_match")
        self.flow = next(
            each["id"]
            for each in api("GET /workflows", project=self.project)["items"]
            if each["name"] == "flow"
        )

    def add_evaluator(self, kind, **config):
        return self.api(
            "POST /evaluators", {"name": kind, "kind": kind, "config": config}, project=self.project
        )["id"]

    def request(self, **own):
        return {"workflow": "flow", "dataset": self.dataset, "evaluators": [self.evaluator], **own}

    def ended(self, path):
        return self.api.until(path, *ENDED)

    def evaluate(self, **own):
        return self.ended(f"/evaluations/{self.api('POST /evaluations', self.request(**own))['id']}")

    def experiment(self, **own):
        made = self.api("POST /v1/harness/experiments", self.request(**own))
        return self.ended(f"/v1/harness/experiments/{made['id']}")

    def draft(self, **own):
        return f"/optimizations/{self.api('POST /optimizations', self.request(**own))['id']}"

    def edit(self, old, new, publish=True):
        draft = self.api(f"GET /workflows/{self.flow}/draft")
        assert old in draft["yaml"]
        change = {"yaml": draft["yaml"].replace(old, new), "revision": draft["revision"]}
        self.api(f"PUT /workflows/{self.flow}/draft", change)
        if publish:
            self.api(f"POST /workflows/{self.flow}/versions", {})


@pytest.fixture
def open_shop():
    return Shop


@pytest.fixture
def shop(database, serve):
    return Shop(serve())
