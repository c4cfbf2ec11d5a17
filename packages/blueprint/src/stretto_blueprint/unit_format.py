"""The Agent Unit archive: a zip of a blueprint, its files and `unit.json`. Reading one runs nothing."""

from __future__ import annotations

import hashlib
import io
import json
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ConfigDict, ValidationError

from stretto_protocols import ConfigError

MANIFEST = "unit.json"
UNIT_SCHEMA_VERSION = "1.0"

# One part of a path that means the same on every system: no drive, stream, backslash or device.
_PART = re.compile(r'(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))[^\x00-\x1f\x7f\\:*?"<>|]{1,200}(?<![. ])', re.I)
_LONGEST_PATH = 500


class PackagingError(ConfigError):
    """An Agent Unit cannot be made, or is not what it says."""

    code = "packaging"


@dataclass(frozen=True)
class UnitLimits:
    #: Of the archive, and of all its files once unpacked.
    max_bytes: int = 50_000_000
    max_files: int = 1_000


class AgentUnitMetadata(BaseModel):
    """The content of `unit.json`."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    name: str
    version: str
    author: str = ""
    runtime: str
    dependencies: list[str] = []
    spec_sha256: str
    unit_schema_version: str = UNIT_SCHEMA_VERSION
    #: The SHA-256 of each file other than the blueprint, by its path.
    files: dict[str, str] = {}


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def check_members(sizes: Collection[tuple[str, int]], limits: UnitLimits) -> None:
    """Refuse too much, and paths that could leave their folder or land on each other."""
    if len(sizes) > limits.max_files:
        raise PackagingError(f"The unit has more than max_files={limits.max_files} files.")
    if sum(size for _, size in sizes) > limits.max_bytes:
        raise PackagingError(f"Unpacked, the unit is larger than max_bytes={limits.max_bytes}.")
    files: set[str] = set()
    folders: set[str] = set()
    for name, _ in sizes:
        if len(name) > _LONGEST_PATH or not all(map(_PART.fullmatch, name.split("/"))):
            raise PackagingError(f"{name!r:.100} is not a plain path inside the unit.")
        key = unicodedata.normalize("NFC", name).casefold()
        above = set(map(str, PurePosixPath(key).parents))
        if key in files or key in folders or above & files:
            raise PackagingError(f"{name!r} would land on another file of the unit.")
        files.add(key)
        folders |= above


def pack(members: Mapping[str, bytes]) -> bytes:
    """The same members always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(members):
            info = zipfile.ZipInfo(name)
            info.create_system, info.external_attr = 3, (stat.S_IFREG | 0o644) << 16
            archive.writestr(info, members[name], zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def read_unit(path: Path, limits: UnitLimits) -> tuple[AgentUnitMetadata, str, dict[str, bytes]]:
    """The metadata, the blueprint's file name and every member, once all digests match."""
    members = _read_members(path, limits)
    metadata = _read_manifest(members)
    others = sorted(members.keys() - {MANIFEST, *metadata.files})
    if len(others) != 1 or "/" in others[0]:
        raise PackagingError(
            f"Beside the files that {MANIFEST} lists, a unit holds one blueprint. This has: {others[:5]}."
        )
    for name, digest in {**metadata.files, others[0]: metadata.spec_sha256}.items():
        if name not in members or sha256(members[name]) != digest:
            raise PackagingError(f"{name!r} is missing, or has changed since the unit was packaged.")
    return metadata, others[0], members


def _read_members(path: Path, limits: UnitLimits) -> dict[str, bytes]:
    try:
        with path.open("rb") as file:
            content = file.read(limits.max_bytes + 1)
    except OSError as error:
        raise PackagingError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(content) > limits.max_bytes:
        raise PackagingError(f"{path} is larger than max_bytes={limits.max_bytes}.")
    # Each entry of the zip's directory starts with this. Counting is far quicker than parsing a million.
    if content.count(b"PK\x01\x02") > 10 * limits.max_files:
        raise PackagingError(f"The unit has more than max_files={limits.max_files} files.")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            infos = [info for info in archive.infolist() if not info.filename.endswith("/")]
            check_members([(info.orig_filename, info.file_size) for info in infos], limits)
            return {info.filename: _read_member(archive, info) for info in infos}
    except PackagingError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, RuntimeError) as error:
        raise PackagingError(f"{path} is not a readable zip archive: {error}") from None


def _read_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    if stat.S_IFMT(info.external_attr >> 16) not in (0, stat.S_IFREG):
        raise PackagingError(f"{info.filename!r} is a link or a device. A unit holds only plain files.")
    # Only for these does zipfile stop unpacking at the size that it is asked for.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise PackagingError(f"{info.filename!r} must be stored or deflated.")
    with archive.open(info) as member:
        return member.read(info.file_size + 1)


def _read_manifest(members: Mapping[str, bytes]) -> AgentUnitMetadata:
    try:
        data = json.loads(members[MANIFEST])
        version = data["unit_schema_version"]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise PackagingError(f"This is not an Agent Unit: it has no readable {MANIFEST}.") from None
    if version != UNIT_SCHEMA_VERSION:
        raise PackagingError(
            f"The unit has format {version!r:.20}, not {UNIT_SCHEMA_VERSION}. Upgrade Stretto."
        )
    try:
        return AgentUnitMetadata.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        raise PackagingError(f"{MANIFEST}: {problem['loc'][0]!s:.50}: {problem['msg']}.") from None
