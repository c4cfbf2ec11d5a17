"""The commands in docs/server.md generate clients that work."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[3] / "docs"

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.mark.skipif(not shutil.which("npx"), reason="it needs Node")
def test_generated_clients_run_a_workflow(api, project):
    variables = {
        "STRETTO_API_KEY": api.headers["authorization"].split()[1],
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }

    def run(command):
        done = subprocess.run(
            ["bash", "-ec", command], env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    shutil.copytree(DOCS / "examples/clients", project, dirs_exist_ok=True)
    generating = re.search(r"<!-- clients -->\n```sh\n(.*?)```", (DOCS / "server.md").read_text(), re.DOTALL)
    said = run(generating[1])
    assert "will not be generated" not in said, said
    task = f"{api.base_url} desk hello"
    assert run(
        f"uv run -q --no-project --with httpx --with attrs --with python-dateutil client.py {task}"
    ) == ("completed re: re: hello\n")

    (project / "package.json").write_text('{"type": "module"}')
    run("npm install --silent --no-audit --no-fund openapi-fetch@0.17 typescript@5 @types/node@20")
    run("npx tsc client.ts --strict --module nodenext --target es2022 --skipLibCheck")
    assert run(f"node client.js {task}") == "completed re: re: hello\n"
