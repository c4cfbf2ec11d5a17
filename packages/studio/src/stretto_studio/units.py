"""The Agent Units that are unpacked in `STRETTO_HOME`."""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time
from typing import TYPE_CHECKING

from stretto_protocols import digest
from stretto_studio.launch import LABEL, home

if TYPE_CHECKING:
    from stretto_trace import BaseJournal

#: A run that is starting has unpacked its unit, but is not in the journal yet.
_STARTING_SECONDS = 600


def unpacked(archive: Path) -> Path:
    """The blueprint of an Agent Unit, in a folder that stays, since its runs may go on days later."""
    from stretto_blueprint import unpack_unit

    units = home() / "units"
    units.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=units) as scratch:  # so that no other process sees half a unit
        unit = unpack_unit(archive, Path(scratch, "unit"))
        folder = units / digest(unit.metadata.model_dump_json() + unit.blueprint.name, 16)
        with suppress(OSError):  # it is there already
            unit.blueprint.parent.rename(folder)
    folder.touch()  # its age is that of its last use
    return folder / unit.blueprint.name


def prune_units(journal: BaseJournal, seconds: float) -> int:
    """Delete those that no stored run uses, and that none has started from for this long."""
    cutoff = time() - max(seconds, _STARTING_SECONDS)

    def is_old(folder: Path) -> bool:
        return folder.is_dir() and not folder.is_symlink() and folder.stat().st_mtime < cutoff

    unused = {folder.name: folder for folder in (home() / "units").glob("*") if is_old(folder)}
    for record in journal.runs(limit=None) if unused else ():
        unused.pop(Path(record.labels.get(LABEL, {}).get("file", "")).parent.name, None)
    gone = [folder for folder in unused.values() if is_old(folder)]  # reading the runs took time
    for folder in gone:
        shutil.rmtree(folder)
    return len(gone)
