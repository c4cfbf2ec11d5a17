"""What users install, outside the checkout. A shared workspace would hide a missing dependency."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGES = sorted(path.parent.name for path in ROOT.glob("packages/*/pyproject.toml"))
EVERY_NAME = "import {0}; [getattr({0}, name) for name in {0}.__all__]"

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def run(*command, cwd, **environment):
    clean = {key: value for key, value in os.environ.items() if key not in ("VIRTUAL_ENV", "PYTHONPATH")}
    done = subprocess.run(command, cwd=cwd, env=clean | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def install(folder, *arguments):
    run("uv", "venv", "--python", sys.executable, "env", cwd=folder)
    run("uv", "pip", "install", "--python", "env", *arguments, cwd=folder)
    return folder / "env" / "bin"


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


def ours(wheels, *names):
    """Our wheels by path, so that no index is asked for a package of the same name."""
    return [path for name in names for path in wheels.glob(f"stretto_{name}-*.whl")]


def test_wheels_are_typed_and_name_no_local_path(wheels):
    assert len(list(wheels.glob("*.whl"))) == len(PACKAGES) + 1
    for wheel in wheels.glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            names = archive.namelist()
            metadata = archive.read(next(name for name in names if name.endswith("/METADATA")))
        assert b"file://" not in metadata
        assert wheel.name.startswith("stretto-") or any(name.endswith("/py.typed") for name in names)


@pytest.mark.parametrize("package", [package for package in PACKAGES if package != "studio"])
def test_a_package_installs_and_imports_alone(package, wheels, tmp_path):
    needs = {"protocols", package, "patterns" if package == "blueprint" else package}
    scripts = install(tmp_path, *ours(wheels, *needs))
    run(scripts / "python", "-c", EVERY_NAME.format(f"stretto_{package}"), cwd=tmp_path)


def test_the_demo_runs_from_wheels(wheels, tmp_path):
    scripts = install(tmp_path, *wheels.glob("*.whl"))
    assert "scripted" in run(scripts / "stretto", "demo", cwd=tmp_path)


def test_the_demo_runs_from_a_git_url(tmp_path):
    places = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    run("uv", "tool", "install", "--python", sys.executable, f"git+{ROOT.as_uri()}", cwd=tmp_path, **places)
    assert "scripted" in run(tmp_path / "bin" / "stretto", "demo", cwd=tmp_path)


def test_one_package_installs_from_a_git_url(tmp_path):
    scripts = install(tmp_path, f"git+{ROOT.as_uri()}#subdirectory=packages/patterns")
    code = "from stretto_patterns import *; print(Agent('a', MockLLM(['hi'])).run_sync('x').content)"
    assert run(scripts / "python", "-c", code, cwd=tmp_path) == "hi\n"
