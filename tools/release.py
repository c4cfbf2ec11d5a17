"""Versions the packages one by one. Run it with `uv run tools/release.py`; it never commits, tags or pushes.

A package's releases are the git tags NAME-vVERSION, such as patterns-v0.2.0. The root project is `stretto`.
"""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from pathlib import Path

import tomlkit
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

ROOT = "stretto"
PARTS = ("major", "minor", "patch")
#: What a wheel is made from, outside its package's folder.
ALSO_SHIPS = {"studio": ["docs"], ROOT: ["pyproject.toml", "README.md", "tools/hatch_members.py"]}


def git(*words):
    return subprocess.run(["git", *words], check=True, capture_output=True, text=True).stdout.splitlines()


@dataclass
class Package:
    name: str
    folder: Path

    @cached_property
    def manifest(self):
        return tomlkit.parse((self.folder / "pyproject.toml").read_text("utf-8"))

    @property
    def version(self):
        return Version(self.manifest["project"]["version"])

    @property
    def changelog(self):
        return self.folder / "CHANGELOG.md"

    def tag(self, version=None):
        return f"{self.name}-v{version or self.version}"

    @cached_property
    def releases(self):
        tags = git("tag", "--merged", "HEAD", "--list", self.tag("[0-9]*"))
        return sorted(Version(tag.removeprefix(f"{self.name}-v")) for tag in tags)

    @cached_property
    def changes(self):
        """The subjects of the commits that changed what it ships, since its last release."""
        own = [] if self.name == ROOT else [str(self.folder), f":!{self.folder}/tests"]
        paths = [*own, *ALSO_SHIPS.get(self.name, ())]
        if not self.releases:
            return ["First release"]
        last = self.tag(self.releases[-1])
        differs = git("diff", "--name-only", last, "HEAD", "--", *paths)
        return differs and git("log", "--reverse", "--no-merges", "--format=%s", f"{last}..", "--", *paths)

    def siblings(self):
        """Each requirement on another of our packages, extras included: its list, position and name."""
        project = self.manifest["project"]
        for listed in (project.get("dependencies", []), *project.get("optional-dependencies", {}).values()):
            for position, text in enumerate(listed):
                name = Requirement(text).name
                if name.startswith("stretto-") and name != project["name"]:
                    yield listed, position, name.removeprefix("stretto-")


def workspace():
    """Each package comes after those that it needs."""
    found = {
        path.parent.name: Package(path.parent.name, path.parent)
        for path in Path().glob("packages/*/pyproject.toml")
    }
    needs = {name: sorted({need for *_, need in found[name].siblings()}) for name in sorted(found)}
    return {name: found[name] for name in TopologicalSorter(needs).static_order()} | {
        ROOT: Package(ROOT, Path())
    }


def raised(version, part):
    numbers, at = [version.major, version.minor, version.micro], PARTS.index(part)
    return Version(".".join(map(str, [*numbers[:at], numbers[at] + 1, 0, 0][:3])))


def write_changelog(package, notes):
    """What stands under `## Unreleased` is the entry. Without that, the commits' subjects are."""
    text, heading = package.changelog.read_text("utf-8"), f"## {package.version}"
    text, found = re.subn(r"(?mi)^## \[?unreleased\]?$", heading, text, count=1)
    if not found:
        entry = "".join(f"- {note.rstrip('.')}.\n" for note in dict.fromkeys(notes))
        text = text.replace("\n## ", f"\n{heading}\n\n{entry}\n## ", 1)
    package.changelog.write_text(text, "utf-8")


def status(packages, _):
    for package in packages.values():
        state = f"{len(package.changes)} commits since" if package.changes else "unchanged"
        print(f"{package.name:<14}{package.version!s:<10}{state if package.releases else 'never released'}")


def bump(packages, arguments):
    parts = dict(word.partition("=")[::2] for word in arguments.parts)
    if wrong := [
        f"{name}={part}" for name, part in parts.items() if name not in packages or part not in PARTS
    ]:
        sys.exit(
            f"Cannot read {wrong[0]}. Give one of {', '.join(packages)}, then = and {' or '.join(PARTS)}."
        )
    if git("status", "--porcelain", "--untracked-files=no"):
        sys.exit("Commit your changes first: only commits are compared with the last release.")
    due = []
    for package in packages.values():
        notes, part = [*package.changes], parts.get(package.name)
        ranges = [
            (listed, at, Requirement(listed[at]), packages[name]) for listed, at, name in package.siblings()
        ]
        moved = [need for *_, wanted, need in ranges if need.version not in wanted.specifier]
        notes += [f"Needs {need.name} {need.version}" for need in (due if package.name == ROOT else moved)]
        if not (notes or part):
            continue
        # It was tested with its siblings as they are now, so older ones are no longer allowed.
        for listed, position, wanted, need in ranges:
            wanted.specifier = SpecifierSet(f"~={need.version}")
            listed[position] = str(wanted)
        if package.version in package.releases:
            if package.name == ROOT:  # as large a step as its members'
                part = min([part or "patch", *parts.values()], key=PARTS.index)
            package.manifest["project"]["version"] = str(raised(package.version, part or "patch"))
            write_changelog(package, notes or ["No change but the version"])
        (package.folder / "pyproject.toml").write_text(tomlkit.dumps(package.manifest), "utf-8")
        due.append(package)
    if not due:
        print("Nothing has changed since the last releases.")
        return
    print("Read the changelogs and commit. Then, each when the one before it is published:")
    for package in due:
        print(f"git tag {package.tag()} && git push origin {package.tag()}")


def problems(packages, tag):
    for package in packages.values():
        if f"## {package.version}" not in package.changelog.read_text("utf-8").splitlines():
            yield f"{package.changelog} has no entry for {package.version}."
        for listed, position, name in package.siblings():
            allowed, version = Requirement(listed[position]).specifier, packages[name].version
            if version not in allowed or raised(version, "major") in allowed:
                yield f"{package.name} needs {listed[position]}, which must allow {version} and have a cap."
    if tag is None:
        return
    package = next((package for package in packages.values() if package.tag() == tag), None)
    if package is None:
        yield f"The tag {tag} is not the name and the current version of any package."
        return
    names = {*packages} - {ROOT} if package.name == ROOT else {name for *_, name in package.siblings()}
    for need in (packages[name] for name in sorted(names)):
        if need.version not in need.releases or need.changes:
            yield f"{package.name} is tested with {need.name} as it is now. Release that first."


def check(packages, arguments):
    if found := list(problems(packages, arguments.tag)):
        sys.exit("\n".join(found))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("status", help="list what changed since each last release").set_defaults(run=status)
    bumping = commands.add_parser(
        "bump", help="raise the changed packages' versions and write their changelogs"
    )
    bumping.add_argument("parts", nargs="*", metavar="NAME=PART", help="major, minor or (the default) patch")
    bumping.set_defaults(run=bump)
    checking = commands.add_parser("check", help="check changelogs and siblings' ranges")
    checking.add_argument("tag", nargs="?", help="also check that this tag can be published")
    checking.set_defaults(run=check)
    arguments = parser.parse_args()
    arguments.run(workspace(), arguments)


if __name__ == "__main__":
    main()
