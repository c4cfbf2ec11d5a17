"""Agent Units: a blueprint and the files that it needs, as one archive to hand over and run."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from stretto_blueprint.adapters.registry import PYAGENT_RUNTIMES, AdapterRegistry
from stretto_blueprint.ir import BlueprintIR
from stretto_blueprint.loading import load_blueprint, load_blueprint_from_str
from stretto_blueprint.schema import NATIVE, BlueprintSpec
from stretto_blueprint.unit_format import (
    MANIFEST,
    AgentUnitMetadata,
    PackagingError,
    UnitLimits,
    check_members,
    pack,
    read_unit,
    sha256,
)
from stretto_blueprint.unit_sources import collect, imported_by_name, python_origins
from stretto_protocols import ConfigError

if TYPE_CHECKING:
    from stretto_blueprint.adapters.base import AdapterResult

PathLike = str | os.PathLike[str]

_LIMITS = UnitLimits()


@dataclass(frozen=True)
class AgentUnit:
    """An unpacked unit."""

    metadata: AgentUnitMetadata
    #: The blueprint's file; the unit's other files are beside it.
    blueprint: Path

    def load(self) -> BlueprintSpec:
        return load_blueprint(self.blueprint)


@dataclass
class _OpenUnit:
    """One temporary copy of a unit, shared by all who have it open."""

    metadata: AgentUnitMetadata
    modules: set[str]
    scratch: TemporaryDirectory[str]
    users: int = 0

    def close(self) -> None:
        folder = str(Path(self.scratch.name).resolve())
        ours = []
        for name, module in list(sys.modules.items()):
            held = getattr(module, "__dict__", {})  # a lazy module would import on any attribute
            packaged = held.get("__path__", ()) if name.partition(".")[0] in self.modules else ()
            if any(str(place).startswith(folder + os.sep) for place in [held.get("__file__"), *packaged]):
                ours.append(name)
        for name in ours:
            del sys.modules[name]
        if folder in sys.path:
            sys.path.remove(folder)
        self.scratch.cleanup()


_open: dict[str, _OpenUnit] = {}
_lock = threading.Lock()


def package_blueprint(
    spec: BlueprintSpec,
    raw_source: str,
    source_filename: PathLike,
    output_dir: PathLike = "dist",
    *,
    include: Iterable[str] = (),
    limits: UnitLimits = _LIMITS,
) -> Path:
    """Write `NAME-VERSION.agentunit.zip`, with the Python that the blueprint names and what that imports.

    `raw_source` is the text that `spec` was loaded from, and is stored as it is, `${NAME}` included.
    `include` has patterns for other files, relative to the blueprint.
    """
    name, content = Path(source_filename).name, raw_source.encode()
    written = _read_blueprint(name, content)
    if (package := written.package) is None:
        raise PackagingError("Add a 'package' section, such as package: {name: desk, runtime: stretto}")
    if (written.agents.keys(), written.workflows.keys()) != (spec.agents.keys(), spec.workflows.keys()):
        raise PackagingError("raw_source is not the text that the spec was loaded from.")
    stem = f"{package.name}-{package.version}"
    if not re.fullmatch(r"\w[\w.+-]{0,150}", stem):
        raise PackagingError(f"{stem!r} cannot name a file. Use letters, digits, _, . and - in 'package'.")
    try:
        runtime = AdapterRegistry.resolve(package.runtime)
    except ConfigError as error:
        raise PackagingError(f"package.runtime: {error}") from None
    folder = (spec.source.folder or Path(source_filename).parent).resolve()
    files = collect(python_origins(written), include, folder, limits)
    files.pop(name, None)
    metadata = AgentUnitMetadata(
        **package.model_dump(include={"name", "version", "author", "dependencies"}),
        runtime=runtime,
        spec_sha256=sha256(content),
        files={path: sha256(files[path]) for path in sorted(files)},
    )
    members = [*files.items(), (name, content), (MANIFEST, metadata.model_dump_json(indent=2).encode())]
    check_members([(path, len(data)) for path, data in members], limits)
    target = Path(output_dir, f"{stem}.agentunit.zip")
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent) as scratch:  # so that no reader sees half an archive
        Path(scratch, "unit").write_bytes(pack(dict(members)))
        Path(scratch, "unit").replace(target)
    return target


def verify_unit(archive: PathLike, *, limits: UnitLimits = _LIMITS) -> AgentUnitMetadata:
    """Check the archive's paths, sizes and digests, and its blueprint. Nothing is written or imported."""
    return _verified(archive, limits)[0]


def unpack_unit(archive: PathLike, folder: PathLike, *, limits: UnitLimits = _LIMITS) -> AgentUnit:
    """Verify the archive, then write its files into a folder that is new or empty."""
    metadata, blueprint, members = _verified(archive, limits)
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PackagingError(f"{folder} is not an empty folder. Choose a new one.")
    try:
        _write(members, folder)
    except OSError as error:
        raise PackagingError(f"Cannot write to {folder}: {error.strerror}.") from None
    return AgentUnit(metadata, folder / blueprint)


@contextmanager
def open_unit(archive: PathLike, *, limits: UnitLimits = _LIMITS) -> Iterator[AgentUnit]:
    """The unit in a temporary folder. Afterwards its modules are forgotten, which frees their names."""
    metadata, blueprint, members = _verified(archive, limits)
    modules = imported_by_name(python_origins(_read_blueprint(blueprint, members[blueprint])), members)
    with _lock:
        # Python has one module of each name, so one unit would run the other's code.
        for other in _open.values():
            if other.metadata != metadata and (shared := modules & other.modules):
                raise PackagingError(
                    f"The unit '{other.metadata.name}' is open, and also has the module '{min(shared)}'. "
                    "Run them one after the other, or in two processes."
                )
        key = metadata.model_dump_json()
        if key not in _open:
            scratch = TemporaryDirectory(prefix="stretto-unit-")
            _write(members, Path(scratch.name))
            _open[key] = _OpenUnit(metadata, modules, scratch)
        unit = _open[key]
        unit.users += 1
    try:
        yield AgentUnit(metadata, Path(unit.scratch.name, blueprint))
    finally:
        with _lock:
            unit.users -= 1
            if not unit.users:
                _open.pop(key).close()


async def run_unit(
    archive: PathLike,
    workflow: str,
    input: Any,
    *,
    waive: Iterable[str] = (),
    limits: UnitLimits = _LIMITS,
    **options: Any,
) -> AdapterResult:
    """Run a workflow on the unit's runtime. Other keywords are `compile_blueprint`'s."""
    with open_unit(archive, limits=limits) as unit:
        spec = unit.load()
        engine = AdapterRegistry.get(AdapterRegistry.runtime_of(spec))
        adapter = engine(workflows=[workflow], **options).waive(*waive)
        with adapter.compile(BlueprintIR.from_spec(spec)) as compiled:
            return await adapter.run(compiled, workflow, input)


def _write(members: dict[str, bytes], folder: Path) -> None:
    for name, content in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _read_blueprint(name: str, content: bytes) -> BlueprintSpec:
    try:
        text = content.decode()
    except UnicodeDecodeError:
        raise PackagingError(f"{name} is not UTF-8 text.") from None
    fmt = "json" if name.lower().endswith(".json") else "yaml"
    return load_blueprint_from_str(text, fmt, name=name, allow_unset=True)


def _verified(archive: PathLike, limits: UnitLimits) -> tuple[AgentUnitMetadata, str, dict[str, bytes]]:
    metadata, blueprint, members = read_unit(Path(archive), limits)
    spec = _read_blueprint(blueprint, members[blueprint])
    if spec.package is None:
        raise PackagingError(f"{blueprint} has no 'package' section.")
    declared = spec.package.model_dump()
    if metadata.runtime == NATIVE and declared["runtime"] in PYAGENT_RUNTIMES:
        del declared["runtime"]
    for key, value in declared.items():
        if getattr(metadata, key, value) != value:
            raise PackagingError(f"{MANIFEST} and {blueprint} disagree about the {key}.")
    for origin in python_origins(spec):
        if origin.endswith(".py") and str(PurePosixPath(origin)) not in metadata.files:
            raise PackagingError(f"{blueprint} names {origin}, which is not in the unit.")
    return metadata, blueprint, members
