"""Text as a file to save."""

from __future__ import annotations

import re

from stretto_studio.services.measuring.models.work import Download

_MEDIA_TYPES = {
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "json": "application/json",
    "jsonl": "application/x-ndjson",
    "yaml": "application/yaml",
    "md": "text/markdown",
    "html": "text/html",
}


def download(stem: str, format: str, text: str) -> Download:
    """The name goes into a header, so it keeps only plain characters."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", stem).strip("-") or "export"
    return Download.model_construct(name=f"{plain}.{format}", media_type=_MEDIA_TYPES[format], text=text)
