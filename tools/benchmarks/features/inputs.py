"""Generated inputs, and what the interfaces share."""

import gc
import json
import random
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

MODEL = "openai-chat:gpt-4o-mini"
#: What the loopback model says to everything.
ANSWER = " ".join(["word"] * 10)
QUESTION = "Where is my order?"

_WORDS = "order parcel refund invoice carrier depot address delay customer payment the a was to of and"
_serial = count()


class Interface:
    def __init__(self, folder, model_url, wall):
        self.folder, self.model_url, self.wall = Path(folder), model_url, wall
        self.seconds = None
        self.folder.mkdir()

    def cpu_seconds(self):
        raise NotImplementedError

    @contextmanager
    def timed(self):
        clock = time.perf_counter if self.wall else self.cpu_seconds
        gc.collect()  # what the setting up left
        began = clock()
        yield
        self.seconds = clock() - began

    def file(self, text, ending=".yaml"):
        (path := self.folder / f"{fresh('input')}{ending}").write_text(text)
        return path


def fresh(prefix):
    """A name that was never used, so that no cache knows it."""
    return f"{prefix}{next(_serial)}"


def blueprint(agents, workflows=1, *, agent="", workflow="", rest="", prompt="Do step"):
    """Pipelines named flow0, flow1 and so on, each of `agents` agents of its own."""
    name = fresh("desk")
    lines = [f"metadata: {{name: {name}}}", f"package: {{name: {name}, version: 1.0.0, runtime: stretto}}"]
    lines += ["providers:", f'  main: {{model: "{MODEL}"}}', "agents:"]
    for number in range(agents * workflows):
        lines += [f"  agent{number}:  # one of many", f"    prompt: {prompt} {number} for {name}."]
        lines += ["    provider: main", f"    {agent}".rstrip()]
    lines.append("workflows:")
    for number in range(workflows):
        stages = ", ".join(f"agent{number * agents + place}" for place in range(agents))
        lines += [f"  flow{number}:", "    pattern: pipeline", f"    agents: {{stages: [{stages}]}}"]
        lines.append(f"    {workflow}".rstrip())
    return "\n".join([*lines, rest, ""])


def needing_approval(agents):
    return blueprint(agents, workflow="config: {human_in_the_loop: true}")


def guarded():
    return blueprint(1, agent="guardrails: [pii_redact]")


def versions(workflows):
    """A blueprint, and the same with every prompt changed."""
    old = blueprint(3, workflows)
    return old, old.replace("Do step", "Carry out step")


def prose(kilobytes):
    """Sentences, of which one in ten has an email address."""
    chance, sentences = random.Random(fresh("text")), []
    for number in range(kilobytes * 14):
        ending = f" for user{number}@example.com." if number % 10 == 0 else f" {number}."
        sentences.append(" ".join(chance.choices(_WORDS.split(), k=10)).capitalize() + ending)
    return " ".join(sentences)


def cases(size):
    """As CSV. The loopback model gets two in three right."""
    tag = fresh("ticket")
    rows = (f"{tag} number {number},{ANSWER if number % 3 else 'other'}" for number in range(size))
    return "\n".join(["input,expected", *rows, ""])


def trace(events):
    """As the JSONL exporter writes it."""
    import asyncio
    import tempfile

    from stretto_patterns import Agent, MockLLM
    from stretto_trace import JsonlExporter, TraceEventBus

    with tempfile.TemporaryDirectory() as folder:
        exporter = JsonlExporter(path := Path(folder, "trace.jsonl"))
        asyncio.run(Agent("clerk", MockLLM([ANSWER])).set_trace_bus(TraceEventBus([exporter])).run(QUESTION))
        exporter.shutdown()
        run = [json.loads(line) for line in path.read_text().splitlines()]
    return "".join(
        json.dumps(run[n % len(run)] | {"run_id": f"r{n // len(run)}"}) + "\n" for n in range(events)
    )
