"""Where the packages keep their files, and how they read the text files of users."""

import codecs
import os
from pathlib import Path


def stretto_home() -> Path:
    """The folder `STRETTO_HOME`, or `.stretto`."""
    return Path(os.environ.get("STRETTO_HOME") or ".stretto").expanduser()


def encoding_of(content: bytes, default: str = "utf-8") -> str:
    """UTF-16 if it begins with that mark, as what Windows PowerShell writes does; or else `default`."""
    return "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else default
