"""Finds the files that a blueprint needs by reading them. Nothing is imported."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel

from stretto_blueprint.unit_format import PackagingError, UnitLimits, check_members


def python_origins(value: Any) -> Iterator[str]:
    """The file or module of each `python:` key, wherever the schema has one."""
    if isinstance(value, BaseModel):
        if reference := getattr(value, "python", ""):
            if "${" in reference:
                raise PackagingError(f"A unit's code is fixed, so '{reference}' cannot hold a variable.")
            yield reference.rpartition(":")[0]
        value = dict(value)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from python_origins(item)


def collect(
    origins: Iterable[str], include: Iterable[str], folder: Path, limits: UnitLimits
) -> dict[str, bytes]:
    """The named Python, what `include` matches, and every module under `folder` that these import."""
    waiting = [path for pattern in include for path in _matching(pattern, folder)]
    for origin in origins:
        waiting += [PurePosixPath(origin)] if origin.endswith(".py") else _modules(origin.split("."), folder)
    files: dict[str, bytes] = {}
    room = limits.max_bytes
    while waiting:
        path = waiting.pop()
        if str(path) not in files:
            files[str(path)] = content = _read(path, folder, room)
            room -= len(content)
            if room < 0 or len(files) > limits.max_files:
                check_members([(name, len(content)) for name, content in files.items()], limits)
            if path.suffix == ".py":
                waiting += [found for name in _imports(path, content) for found in _modules(name, folder)]
    return files


def imported_by_name(origins: Iterable[str], files: Mapping[str, bytes]) -> set[str]:
    """The top-level modules among `files` that are reached by an import, and not only by their path."""
    sources = {PurePosixPath(name): content for name, content in files.items() if name.endswith(".py")}
    names = {origin.partition(".")[0] for origin in origins if not origin.endswith(".py")}
    names |= {name[0] for path, content in sources.items() for name in _imports(path, content)}
    return names & {path.parts[0].removesuffix(".py") for path in sources}


def _read(path: PurePosixPath, folder: Path, most: int) -> bytes:
    real = (folder / path).resolve()
    if path.is_absolute() or ".." in path.parts or not real.is_relative_to(folder):
        raise PackagingError(f"{path} is outside the blueprint's folder, or links there. Move it inside.")
    if not real.is_file():
        raise PackagingError(f"The blueprint needs {path}, which is not in {folder}.")
    with real.open("rb") as file:
        return file.read(most + 1)


def _matching(pattern: str, folder: Path) -> list[PurePosixPath]:
    if not Path(pattern).parts or Path(pattern).is_absolute() or ".." in Path(pattern).parts:
        raise PackagingError(
            f"'{pattern}' must name files inside the blueprint's folder, such as data/*.csv."
        )
    found = [path.relative_to(folder) for path in folder.glob(pattern) if path.is_file()]
    # As in a shell, * passes over hidden files, which is where keys are kept.
    named = set(Path(pattern).parts)
    shown = [
        PurePosixPath(path.as_posix())
        for path in found
        if all(part in named or not part.startswith((".", "__pycache__")) for part in path.parts)
    ]
    if not shown:
        raise PackagingError(f"'{pattern}' matches no file in {folder}.")
    return shown


def _modules(name: list[str], folder: Path) -> list[PurePosixPath]:
    """The files under `folder` that importing this dotted name would run."""
    stems = ["/".join(name[:length]) for length in range(1, len(name) + 1)]
    paths = [PurePosixPath(stem + ending) for stem in stems for ending in (".py", "/__init__.py")]
    return [path for path in paths if (folder / path).is_file()]


def _imports(path: PurePosixPath, content: bytes) -> Iterator[list[str]]:
    try:
        tree = ast.parse(content, str(path))
    except (SyntaxError, ValueError) as error:
        raise PackagingError(f"{path} is not valid Python: {error}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [*path.parts[: -node.level], *(node.module.split(".") if node.module else ())]
            yield from ([*base, alias.name] for alias in node.names)
