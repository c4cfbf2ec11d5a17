"""The ways to install, and the web UI in each. tools/test_wheels.py checks each wheel alone."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

ROOT = Path(__file__).parent.parent

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def clean_environment():
    left_out = ("VIRTUAL_ENV", "PYTHONPATH", "STRETTO_UI_DIR", "STRETTO_SKIP_UI_BUILD")
    return {key: value for key, value in os.environ.items() if key not in left_out}


def run(*command, cwd, **environment):
    variables = clean_environment() | environment
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def install(folder, *arguments):
    run("uv", "venv", "--python", sys.executable, "env", cwd=folder)
    run("uv", "pip", "install", "--python", "env", *arguments, cwd=folder)
    return folder / "env" / "bin"


def serves_the_ui(*stretto, cwd):
    """Starts the server, and fetches a page, its script and the manual."""
    command = [*stretto, "serve", "--port", "0", "--json"]
    variables = clean_environment() | {"STRETTO_API_KEY": "a-key-for-this-test"}
    with subprocess.Popen(command, cwd=cwd, env=variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for line in server.stdout if (found := re.search(r"http://[\d.:]+", line)))

            def get(path):
                request = Request(url + path, headers={"authorization": "Bearer a-key-for-this-test"})
                with urlopen(request) as response:
                    return response.read().decode()

            script = re.search(r'src="(/assets/[^"]+\.js)"', get("/p/default/overview"))[1]
            return "Skip to the content" in get(script) and "agents" in get("/api/docs")
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def without_node(tmp_path_factory):
    """A PATH that has every program of this one, except Node's."""
    folder = tmp_path_factory.mktemp("programs")
    programs = {path.name: path for place in reversed(os.get_exec_path()) for path in Path(place).glob("*")}
    for name in programs.keys() - {"node", "nodejs", "npm", "npx"}:
        (folder / name).symlink_to(programs[name])
    return str(folder)


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(
        "uv",
        "build",
        "--all-packages",
        "--wheel",
        "--no-sources",
        "-o",
        folder,
        cwd=ROOT,
        STRETTO_RELEASE="1",
    )
    return folder


def test_the_demo_and_the_ui_run_from_wheels(wheels, tmp_path):
    scripts = install(tmp_path, *wheels.glob("*.whl"))
    assert "scripted" in run(scripts / "stretto", "demo", cwd=tmp_path)
    assert serves_the_ui(scripts / "stretto", cwd=tmp_path)


def test_the_demo_and_the_ui_run_from_a_git_url_without_node(tmp_path, without_node):
    places = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    command = ["uv", "tool", "install", "--python", sys.executable, f"git+{ROOT.as_uri()}"]
    run(*command, cwd=tmp_path, PATH=without_node, **places)
    assert "scripted" in run(tmp_path / "bin" / "stretto", "demo", cwd=tmp_path)
    assert serves_the_ui(tmp_path / "bin" / "stretto", cwd=tmp_path)


def test_one_package_installs_from_a_git_url(tmp_path):
    scripts = install(tmp_path, f"git+{ROOT.as_uri()}#subdirectory=packages/patterns")
    code = "from stretto_patterns import *; print(Agent('a', MockLLM(['hi'])).run_sync('x').content)"
    assert run(scripts / "python", "-c", code, cwd=tmp_path) == "hi\n"


def test_the_sdist_carries_the_built_ui(tmp_path, without_node):
    run("uv", "build", "--package", "stretto-studio", "--sdist", "-o", tmp_path, cwd=ROOT)
    (sdist,) = tmp_path.glob("*.tar.gz")
    # npm could fetch nothing here, so the UI can only come from the sdist.
    offline = {"npm_config_offline": "true", "npm_config_cache": str(tmp_path / "empty")}
    run("uv", "build", sdist, "--wheel", "-o", tmp_path, cwd=tmp_path, PATH=without_node, **offline)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as archive:
        names = archive.namelist()
    assert "stretto_studio/server/static/index.html" in names
    assert "stretto_studio/server/manual/agents.md" in names


def test_a_fresh_clone_serves_the_ui(tmp_path):
    run("git", "clone", "--quiet", ROOT, "clone", cwd=tmp_path)
    stretto = ["uv", "run", "--no-dev", "--python", sys.executable, "stretto"]
    assert serves_the_ui(*stretto, cwd=tmp_path / "clone")
