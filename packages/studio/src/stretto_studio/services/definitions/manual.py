"""The documentation, as it was installed with the server."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

import stretto_studio
from stretto_studio.services.definitions.views import DocEntry, DocIndex, DocPage
from stretto_studio.services.errors import NotFoundError

_PACKAGE = Path(stretto_studio.__file__).parent
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg")
_SOURCES = (".py", ".ts", ".yaml", ".json", ".jsonl", ".csv")
_AROUND = 80


@cache
def _files() -> dict[str, Path]:
    """A request only ever picks from these. A checkout has no bundled copy, but the original."""
    bundled = _PACKAGE / "server" / "manual"
    folder = bundled if bundled.is_dir() else _PACKAGE.parents[3] / "docs"
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


def page(path: str) -> DocPage:
    """`path` is relative to the manual, with or without `.md`. An example's file is shown as a page."""
    if path in _files() and path.endswith(_SOURCES):
        text = _files()[path].read_text("utf-8")
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        markdown = f"# `{path}`\n\n{fence}{path.rpartition('.')[2]}\n{text.rstrip()}\n{fence}\n"
        return DocPage(path=path, title=path, markdown=markdown)
    name = f"{path.removesuffix('.md')}.md"
    if name not in _files():
        raise NotFoundError("page")
    text = _files()[name].read_text("utf-8")
    title = re.search(r"(?m)^# (.+)", text)
    return DocPage(path=name, title=title[1].replace("`", "") if title else name, markdown=text)


def index(query: str | None = None) -> DocIndex:
    """Every page, or those that have all the words of `query`, best first."""
    words, found = (query or "").lower().split(), []
    for each in (page(name) for name in _files() if name.endswith(".md")):
        text = " ".join(each.markdown.split())
        if all(counts := [text.lower().count(word) for word in words]):
            at = text.lower().find(words[0]) if words else 0
            snippet = text[max(0, at - _AROUND) : at + _AROUND] if words else ""
            score = sum(counts) + 100 * sum(word in each.title.lower() for word in words)
            score += 1_000 * (each.title.lower().split() == words)
            found.append((-score, DocEntry(path=each.path, title=each.title, snippet=snippet)))
    return DocIndex(pages=[entry for _, entry in sorted(found, key=lambda pair: pair[0])])


def image(path: str) -> Path:
    if path not in _files() or not path.endswith(_IMAGES):
        raise NotFoundError("image")
    return _files()[path]
