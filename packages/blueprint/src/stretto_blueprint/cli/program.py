"""How a process of either command starts. Nothing heavy is imported until the arguments ask for it."""

import atexit
import gc
import os
import sys
from importlib import import_module


def run_program(module: str, name: str) -> None:
    """Run the Typer `app` of that module."""
    # Imports make many objects and no garbage, and the system frees them all at the end.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if sys.argv[1:2] == ["validate"]:
        # pydantic would read every installed package's metadata, to look for plugins.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
        gc.disable()  # it is over in a moment
        _validate_if_plain(sys.argv[2:])
    from stretto_blueprint.cli.commands import start

    start(import_module(module).app, name)


def _validate_if_plain(words: list[str]) -> None:
    """Editors and hooks validate on every save, and Typer takes longer to import than a file to check."""
    files = [word for word in words if word not in ("--strict", "--json")]
    # Help, mistakes and the wildcards that a Windows shell leaves are for Typer.
    if not files or any(word.startswith("-") or not os.path.isfile(word) for word in files):
        return
    from pathlib import Path

    from stretto_blueprint.cli.validating import report_validity

    try:
        sys.exit(report_validity([*map(Path, files)], "--strict" in words, "--json" in words))
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os._exit(1)  # a normal exit would flush, and fail again
