"""Each set of peers, in an environment that uv makes once and keeps in its cache."""

import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

NO_TELEMETRY = {
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "AGNO_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
    "ENABLE_INSTRUMENTATION": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
_DESCRIBE = "import sys, importlib.metadata as m; print(sys.prefix, *map(m.version, sys.argv[1:]), sep='\\n')"


class Peers(NamedTuple):
    """Libraries go on top of our environment. A set with a `program` has one apart from ours."""

    packages: tuple[str, ...] = ()
    program: str | None = None

    def python(self):
        """The command that runs a benchmark."""
        if self.program or not self.packages:
            return [sys.executable]
        return ["uv", "run", "--quiet", "--no-sync", *(f"--with={name}" for name in self.packages), "python"]

    def path(self):
        return str(Path(_installed(self)[0], "bin", self.program))

    def versions(self):
        found = zip(_names(self), _installed(self)[1:], strict=True) if self.packages else ()
        return [f"{name} {version}" for name, version in found]


def _names(peers):
    return [re.sub(r"\[.*", "", name) for name in peers.packages]


@cache
def _installed(peers):
    """The environment's folder, then each package's version."""
    first, *others = peers.packages
    apart = ["uv", "tool", "run", "--quiet", f"--python={sys.executable}", f"--from={first}"]
    python = [*apart, *(f"--with={name}" for name in others), "python"] if peers.program else peers.python()
    return subprocess.check_output([*python, "-c", _DESCRIBE, *_names(peers)], text=True).splitlines()


AGENTS = Peers(("agno", "agent-framework-core", "agent-framework-openai", "langchain", "langchain-openai"))
LANGGRAPH = Peers(("langgraph", "langgraph-checkpoint-sqlite"))
LANGGRAPH_SERVER = Peers(("langgraph-cli[inmem]", "langchain-openai"), "langgraph")
LITELLM = Peers(("litellm[proxy]",), "litellm")
PRESIDIO = Peers(("presidio-analyzer",))
PYAGENT = Peers(("pyagent-studio",), "pyagent")
PYAGENT_MEMORY = Peers(("pyagent-context",))
TRAINING = Peers(("scikit-learn", "onnxruntime", "huggingface-hub"))
