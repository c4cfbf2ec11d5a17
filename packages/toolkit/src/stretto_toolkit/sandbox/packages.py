"""Where the allowed packages are installed."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cache
from importlib import metadata, util
from pathlib import Path

from stretto_protocols import ConfigError


def require_installed(packages: tuple[str, ...]) -> None:
    for name in packages:
        if util.find_spec(name) is None:
            raise ConfigError(f"The package '{name}' is not installed here. Give the name that imports it.")


@cache
def package_files(packages: tuple[str, ...]) -> list[Path]:
    """The top-level files and folders of these packages and of all that they depend on."""
    if not packages:
        return []
    owners = metadata.packages_distributions()
    wanted = [owner for name in packages for owner in owners.get(name, [name])]
    found: dict[str, Path] = {}
    for name in wanted:
        with suppress(metadata.PackageNotFoundError):  # a dependency for another platform
            distribution = metadata.distribution(name)
            for top in {file.parts[0] for file in distribution.files or ()} - {"..", "__pycache__"}:
                found.setdefault(top, Path(str(distribution.locate_file(top))))
            for requirement in distribution.requires or ():
                needed = re.split(r"[^\w.-]", requirement)[0]
                if not re.search(r"\bextra\s*==", requirement) and needed not in wanted:
                    wanted.append(needed)
    for name in packages:  # an editable install lists none of its modules
        if spec := util.find_spec(name):
            for place in spec.submodule_search_locations or [spec.origin or ""]:
                found.setdefault(Path(place).name, Path(place))
    return [path for path in found.values() if path.is_absolute() and path.exists()]
