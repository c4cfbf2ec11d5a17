"""A new adapter package that works, and passes the conformance suite, before it is changed."""

from __future__ import annotations

import os
import re
from pathlib import Path
from string import Template

from stretto_protocols import ConfigError, install_hint

_PYPROJECT = """\
[build-system]
requires = ["hatchling>=1.27"]
build-backend = "hatchling.build"

[project]
name = "$distribution"
version = "0.1.0"
description = "Runs Stretto blueprints on $name."
readme = "README.md"
requires-python = ">=3.11"
dependencies = ["stretto-blueprint~=0.1.0", "stretto-providers~=0.1.0", "openai>=2"]

[project.entry-points."stretto_blueprint.adapters"]
$name = "$package:$cls"
"""

_README = """\
# $distribution

Runs Stretto blueprints on $name. It starts as a loop around the OpenAI SDK: replace the two methods in
`src/$package/__init__.py` with your engine's agent.

It needs two Stretto packages. $hint './packages/providers'

Then, here:

```sh
uv pip install -e . pytest
pytest
stretto-blueprint execute FILE WORKFLOW INPUT --adapter $name
```
"""

_ADAPTER = '''\
"""Runs Stretto blueprints on $name."""

from typing import Any, ClassVar

from stretto_blueprint import AgentSetup, EngineAdapter, Turn


class $cls(EngineAdapter):
    name = "$name"
    #: Your engine's distributions. Import them inside the methods.
    requires = ("openai",)
    #: Variables that switch off its telemetry.
    environment: ClassVar = {}

    def build_agent(self, setup: AgentSetup) -> Any:
        """Build your engine's agent, on `setup.openai_client()` or `setup.http_client()`."""
        return setup.openai_client()

    async def answer(self, agent: Any, turn: Turn) -> str:
        """Have your engine answer `turn.messages`. Limits, usage and errors are handled around this."""
        setup = turn.setup
        messages: list[Any] = [{"role": "system", "content": setup.prompt}, *turn.messages]
        tools = {"tools": setup.tool_definitions} if setup.tools else {}
        while True:
            completion = await agent.chat.completions.create(
                model=setup.model, messages=messages, extra_body=turn.body, **tools
            )
            reply = completion.choices[0].message
            if not reply.tool_calls:
                return reply.content or ""
            messages.append(reply)
            for call in reply.tool_calls:
                text = await setup.call_tool(call.function.name, call.function.arguments)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
'''

_TEST = """\
import pytest
from stretto_blueprint import AdapterConformanceSuite

from $package import $cls


class TestConformance(AdapterConformanceSuite):
    @pytest.fixture
    def adapter(self):
        return $cls()
"""


def render_adapter_template(framework: str) -> dict[str, str]:
    """The text of each file, by its path."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([ ._-][A-Za-z0-9]+)*", framework):
        raise ConfigError(
            f"Name the engine with letters, digits and -, such as my-engine; not {framework!r}."
        )
    words = re.split(r"[ ._-]", framework.lower())
    name = "_".join(words)
    package = f"stretto_blueprint_adapter_{name}"
    values = {
        "name": name,
        "package": package,
        "distribution": package.replace("_", "-"),
        "cls": "".join(map(str.capitalize, words)).removesuffix("Adapter") + "Adapter",
        "hint": install_hint("blueprint"),
    }
    files = {
        "pyproject.toml": _PYPROJECT,
        "README.md": _README,
        f"src/{package}/__init__.py": _ADAPTER,
        "tests/test_conformance.py": _TEST,
    }
    return {path: Template(text).substitute(values) for path, text in files.items()}


def write_adapter_template(framework: str, output_dir: str | os.PathLike[str]) -> list[Path]:
    """Write the package into `output_dir`. Nothing is written if one of its files is there already."""
    files = {Path(output_dir, path): text for path, text in render_adapter_template(framework).items()}
    for path in files:
        if path.exists():
            raise ConfigError(f"{path} exists already. Choose another folder.")
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return list(files)
