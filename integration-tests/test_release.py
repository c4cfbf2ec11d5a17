import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def release(*words, code=0, cwd=None):
    done = subprocess.run(
        [sys.executable, ROOT / "tools/release.py", *words], capture_output=True, text=True, cwd=cwd
    )
    assert done.returncode == code, done.stderr
    return done.stdout + done.stderr


def git(*words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.test", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *words], check=True, capture_output=True)


def commit(path, text, subject):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)
    git("add", ".")
    git("commit", "-m", subject)


def bump(*parts):
    """Follows the tool's instructions, and gives the tags."""
    tags = [line.split()[2] for line in release("bump", *parts).splitlines()[1:]]
    git("commit", "--all", "--allow-empty", "-m", "Release")
    for tag in tags:
        git("tag", tag)
    return tags


def needs(package):
    return tomllib.loads(Path(f"packages/{package}/pyproject.toml").read_text())["project"]["dependencies"]


@pytest.fixture
def released(tmp_path, monkeypatch):
    """A repository of our manifests, all released at 0.1.0."""
    for path in (ROOT / "pyproject.toml", *ROOT.glob("packages/*/pyproject.toml")):
        (copy := tmp_path / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(re.sub(r'(\nversion = "|"stretto-\S+~=)[\d.]+', r"\g<1>0.1.0", path.read_text()))
        copy.with_name("CHANGELOG.md").write_text("# Changelog\n\n## 0.1.0\n")
    monkeypatch.chdir(tmp_path)
    git("init")
    commit("README.md", "", "Begin")
    tags = bump()
    assert (len(tags), tags[0], tags[-1]) == (12, "protocols-v0.1.0", "stretto-v0.1.0")


def test_this_trees_ranges_and_changelogs_are_in_order():
    assert release("check", cwd=ROOT) == ""


def test_a_fix_releases_its_package_and_the_root_alone(released):
    commit("packages/trace/tests/test_more.py", "", "Test more")
    assert "Nothing has changed" in release("bump")
    commit("packages/router/fix.py", "", "Score empty prompts")
    assert "router        0.1.0     1 commits since" in release("status")
    assert "Release that first" in release("check", "studio-v0.1.0", code=1)
    assert bump() == ["router-v0.1.1", "stretto-v0.1.1"]
    assert (
        "## 0.1.1\n\n- Score empty prompts.\n\n## 0.1.0" in Path("packages/router/CHANGELOG.md").read_text()
    )
    assert "stretto-router~=0.1.0" in needs("studio")
    release("check", "router-v0.1.1")
    assert "not the name and the current version" in release("check", "router-v0.1.0", code=1)


def test_a_minor_step_takes_along_those_whose_range_it_leaves(released):
    commit(
        "packages/patterns/CHANGELOG.md", "# Changelog\n\n## Unreleased\n\n- Auctions.\n\n## 0.1.0\n", "Add"
    )
    assert "Cannot read patterns=big" in release("bump", "patterns=big", code=1)
    assert bump("patterns=minor") == [
        "patterns-v0.2.0",
        "blueprint-v0.1.1",
        "studio-v0.1.1",
        "stretto-v0.2.0",
    ]
    assert "## 0.2.0\n\n- Auctions.\n\n## 0.1.0" in Path("packages/patterns/CHANGELOG.md").read_text()
    assert {"stretto-patterns~=0.2.0", "stretto-blueprint~=0.1.1"} <= {*needs("studio")}
    release("check", "stretto-v0.2.0")

    manifest = Path("packages/blueprint/pyproject.toml")
    manifest.write_text(manifest.read_text().replace("patterns~=0.2.0", "patterns~=0.1.0"))
    assert "must allow 0.2.0" in release("check", code=1)
    assert "Commit your changes" in release("bump", code=1)
