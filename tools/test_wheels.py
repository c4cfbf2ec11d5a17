"""Tests the wheels as users get them, outside the workspace, which would hide a missing dependency.

`uv run tools/test_wheels.py [NAME]...` installs each wheel alone, once with the newest versions of its
dependencies and once with the lowest that it allows, and loads every public name. Then it runs the
packages' tests on the lowest versions that all the wheels and their extras allow together.
"""

import os
import subprocess
import sys
import tomllib
import zipfile
from email import message_from_bytes
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parent.parent
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
EVERY_NAME = "import stretto_{0} as package; [getattr(package, name) for name in package.__all__]"


def run(*command, cwd, **variables):
    clean = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "PYTHONPATH")}
    clean["UV_EXCLUDE_NEWER"] = SETTINGS["tool"]["uv"]["exclude-newer"]
    if subprocess.run(command, cwd=cwd, env=clean | variables).returncode:
        sys.exit(f"Failed in {cwd.name}: {' '.join(map(str, command))}")


def read(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        text = archive.read(next(name for name in names if name.endswith(".dist-info/METADATA")))
    metadata = message_from_bytes(text)
    if b"file://" in text or not (
        metadata["Name"] == "stretto" or any(n.endswith("/py.typed") for n in names)
    ):
        sys.exit(f"{wheel.name} names a local path, or has no py.typed.")
    return metadata["Name"], (wheel, metadata)


def closure(wheels, name, extras=()):
    """Our wheels by path, so that no index is asked for them, and what they need from others, by name."""
    wheel, metadata = wheels[name]
    yield str(wheel)
    for wanted in map(Requirement, metadata.get_all("Requires-Dist", [])):
        if wanted.marker is None or any(wanted.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            wanted.marker = None
            yield from closure(wheels, wanted.name, wanted.extras) if wanted.name in wheels else [str(wanted)]


def install(folder, requirements, resolution):
    run("uv", "venv", "--quiet", "--python", sys.executable, folder, cwd=folder.parent)
    options = ("--quiet", "--python", folder, "--resolution", resolution)
    run("uv", "pip", "install", *options, *dict.fromkeys(requirements), cwd=folder)
    return folder / "bin"


def main(scratch):
    build = ("uv", "build", "--quiet", "--all-packages", "--no-sources", "--out-dir", scratch / "dist")
    run(*build, cwd=ROOT, STRETTO_RELEASE="1")  # each wheel is built from its sdist
    wheels = dict(map(read, scratch.glob("dist/*.whl")))
    packages = sorted(name.removeprefix("stretto-") for name in wheels if name != "stretto")
    chosen = sys.argv[1:] or [*packages, "stretto"]
    for package in chosen:
        for resolution in ("highest", "lowest-direct"):
            print(f"{package}, alone, {resolution}", flush=True)
            needs = closure(wheels, package if package == "stretto" else f"stretto-{package}")
            scripts = install(scratch / f"{package}-{resolution}", needs, resolution)
            if package == "stretto":
                run(scripts / "stretto", "demo", cwd=scripts.parent)
            else:
                run(scripts / "python", "-c", EVERY_NAME.format(package), cwd=scripts.parent)

    print("The tests, lowest-direct", flush=True)
    extras = {name: metadata.get_all("Provides-Extra", []) for name, (_, metadata) in wheels.items()}
    needs = [need for name in wheels for need in closure(wheels, name, extras[name])]
    tools = [need for need in SETTINGS["dependency-groups"]["dev"] if not need.startswith("stretto")]
    scripts = install(scratch / "lowest", needs, "lowest-direct")
    # What is installed stays, unless a test tool cannot work with it.
    run("uv", "pip", "install", "--quiet", "--python", scripts.parent, *tools, cwd=scripts.parent)
    tests = ["integration-tests" if name == "stretto" else f"packages/{name}" for name in chosen]
    run(
        scripts / "python",
        "-m",
        "pytest",
        "-q",
        *tests,
        cwd=ROOT,
        PATH=f"{scripts}{os.pathsep}{os.environ['PATH']}",
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
