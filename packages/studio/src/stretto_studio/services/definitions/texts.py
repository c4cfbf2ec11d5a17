"""A blueprint's YAML, brought in line with its entries while its comments and order stay."""

from __future__ import annotations

import io
import json
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import compress
from typing import TYPE_CHECKING

from stretto_blueprint import BlueprintError
from stretto_studio.services.definitions.documents import NAMED, Data, Entries, Key, assemble, mapping, same

if TYPE_CHECKING:
    from stretto_blueprint.source import Node

logger = logging.getLogger("stretto")

#: What errors call a text that is no file.
NAME = "blueprint"

#: For each key, its first line and the one after its last.
_Spans = dict[str, tuple[int, int]]


def is_json(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(text), dict)
    return False


@lru_cache(maxsize=6)
def tree(text: str) -> Node:
    """Raises a `BlueprintError` for text that does not parse."""
    from stretto_blueprint import LoadLimits
    from stretto_blueprint.source import parse

    return parse(text, NAME, is_json(text), LoadLimits())[0]


def read(text: str) -> Data:
    root = tree(text)
    data: Data = root.data()
    for section in ("metadata", "package"):  # 1.10 is not 1.1
        if isinstance(mapping(data.get(section)).get("version"), int | float):
            data[section]["version"] = mapping(mapping(root.items)[section].items)["version"].text
    return data


@lru_cache(maxsize=6)
def _unchanging(text: str) -> tuple[Data, str]:
    """Its data, which nobody may change, and that as JSON. An import cuts each workflow from one text."""
    return (data := read(text)), json.dumps(data)


def write(entries: Entries, like: str = "") -> str:
    """The YAML of these entries, as close to the text `like` as it can be."""
    old, as_json = _unchanging(like) if like else ({}, "")
    new = assemble(entries, old)
    if as_json == json.dumps(new):
        return like
    for text in _attempts(like, new):
        if _holds(text, new):
            return text
    return json.dumps(new, indent=2, ensure_ascii=False) + "\n"


def with_key_renamed(text: str, old: Key, name: str) -> str:
    """So that `write` finds the entry under its new name, and keeps its comments."""
    for section in (old[0], "contracts") if text and old[0] == "workflows" else (old[0],) if text else ():
        holder = mapping(tree(text).items).get(section)
        if holder and (key := holder.keys.get(old[1])) and name not in holder.keys:
            lines = text.split("\n")
            with suppress(BlueprintError, IndexError):
                line, at = lines[key.line - 1], key.column - 1
                lines[key.line - 1] = line[:at] + line[at:].replace(old[1], name, 1)
                tree(changed := "\n".join(lines))
                text = changed
    return text


def _holds(text: str, data: Data) -> bool:
    with suppress(BlueprintError):
        return same(read(text), data)
    return False


def _attempts(like: str, new: Data) -> Iterator[str]:
    from ruamel.yaml import YAML

    if like and not is_json(like):
        like = like.removeprefix("\ufeff").replace("\r\n", "\n")
        cut = _without_entries(like, new)
        yield cut
        for text in (cut, like):  # cutting may have taken an anchor
            yield from _edited(text, new)
        logger.warning("A draft's YAML could not be edited in place, so it is written without its comments.")
    if new:
        yield from _edited(f"{next(iter(new))}: 0\n", new)
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.sort_base_mapping_type_on_output = False, False  # type: ignore[assignment]
    yaml.dump(new, plain := io.StringIO())
    yield plain.getvalue()


def _edited(text: str, new: Data) -> Iterator[str]:
    """Nothing, if ruamel refuses the text, as it does one with a duplicate key."""
    try:
        yield _rewritten(text, json.dumps(new))
    except Exception as error:  # its message would quote the draft
        logger.debug("Editing a draft's YAML failed with %s.", type(error).__name__)


@lru_cache(maxsize=16)
def _rewritten(text: str, new: str) -> str:
    from stretto_optimization.yaml_edits import rewrite

    return rewrite(text, read(text), json.loads(new))


def _without_entries(text: str, new: Data) -> str:
    """Drops the lines of each entry that is gone, with the comments above it."""
    lines, sections, entries = _layout(text)
    dropped = [span for section, span in sections.items() if section not in new]
    for section, spans in entries.items():
        if kept := new.get(section):
            dropped += [span for name, span in spans.items() if name not in kept]
    stays = bytearray(b"\1") * len(lines)
    for first, end in dropped:
        stays[first:end] = bytes(max(end - first, 0))
    return "\n".join(compress(lines, stays))


@lru_cache(maxsize=6)
def _layout(text: str) -> tuple[list[str], _Spans, dict[str, _Spans]]:
    """Its lines, those of each section, and those of each section's entries."""
    root, lines = tree(text), text.split("\n")
    sections, entries = _spans(root, lines, len(lines) - (not lines[-1])), {}
    for section, (first, end) in sections.items():
        if section in NAMED:
            while end > first and not lines[end - 1].strip():
                end -= 1
            entries[section] = _spans(mapping(root.items)[section], lines, end)
    return lines, sections, entries


def _spans(node: Node, lines: list[str], end: int) -> _Spans:
    spans = {}
    for name, key in sorted(node.keys.items(), key=lambda item: -item[1].line):
        first = min(key.line - 1, len(lines))
        while first and re.match(rf" {{0,{key.column - 1}}}#", lines[first - 1]):
            first -= 1
        spans[name], end = (first, end), first
    return spans


def filename(name: str) -> str:
    return (re.sub(r"[^\w-]+", "-", name).strip("-") or "blueprint") + ".yaml"
