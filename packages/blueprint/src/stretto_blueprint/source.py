"""YAML or JSON text as a tree that remembers where each value stood.

The tree is built from the parser's events, so that every limit holds before anything is expanded,
and no tag can construct an object.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import yaml

from stretto_blueprint.errors import BlueprintError, Location, Severity, ValidationIssue, dotted

if TYPE_CHECKING:
    from ruamel.yaml.error import MarkedYAMLError

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9][0-9_]{0,30}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]{1,30}(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")
_CHARS_PER_VALUE = 64


@dataclass(frozen=True)
class LoadLimits:
    max_bytes: int = 2_000_000
    max_depth: int = 50
    #: With every alias written out. Long text counts as one value for each 64 characters.
    max_values: int = 200_000


@dataclass(slots=True)
class Node:
    line: int
    column: int
    #: A scalar as it was written.
    text: str = ""
    plain: bool = False
    items: list[Node] | dict[str, Node] | None = None
    keys: dict[str, Node] = field(default_factory=dict)
    size: int = 1
    height: int = 0

    def data(self) -> Any:
        if isinstance(self.items, dict):
            return {key: item.data() for key, item in self.items.items()}
        if self.items is not None:
            return [item.data() for item in self.items]
        text = self.text
        if not self.plain:
            return text
        # YAML 1.2: `yes`, `no` and dates stay text.
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        if _INTEGER.fullmatch(text):
            return int(text.replace("_", ""))
        return float(text) if _FLOAT.fullmatch(text) else text


@dataclass
class References:
    """The `${NAME}` references of a file."""

    #: Each value that has one, as it was written.
    written: dict[Location, str] = field(default_factory=dict)
    #: The variables that were filled in, but for secret ones.
    values: dict[str, str] = field(default_factory=dict)
    unset: list[tuple[Location, str]] = field(default_factory=list)
    #: Secret variables in places where they would be shown or sent to a model.
    exposed: list[tuple[Location, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Source:
    """Where a spec came from. A spec made in Python has an empty one."""

    name: str = ""
    #: What the paths of Python files are relative to.
    folder: Path | None = None
    root: Node | None = None
    references: References = field(default_factory=References)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source)  # specs are equal if their content is

    def issue(
        self, location: Location, message: str, severity: Severity = "error", *, at_key: bool = False
    ) -> ValidationIssue:
        key, node = self._find(location)
        place = key if key and (at_key or node is None or node.items is not None) else node or self.root
        line, column = (place.line, place.column) if place else (0, 0)
        return ValidationIssue(dotted(location), message, severity, self.name, line, column)

    def written(self, location: Location) -> str | None:
        """The text of the scalar there, such as `1.10` for what reads as the number 1.1."""
        node = self._find(location)[1]
        return node.text if node and node.items is None else None

    def _find(self, location: Location) -> tuple[Node | None, Node | None]:
        """The last key on the way that exists, and the value if it does."""
        key, node = None, self.root
        for step in location:
            if node and isinstance(node.items, dict) and isinstance(step, str) and step in node.items:
                key, node = node.keys[step], node.items[step]
            elif node and isinstance(node.items, list) and isinstance(step, int) and step < len(node.items):
                key = node = node.items[step]
            else:
                return key, None
        return key, node


def parse(text: str, name: str, is_json: bool, limits: LoadLimits) -> tuple[Node, list[ValidationIssue]]:
    """The tree and its duplicate keys. Text that has no tree is a `BlueprintError`."""
    reader = _Reader(name, limits)
    text = text.removeprefix("\ufeff")
    if is_json:
        try:
            json.loads(text)
        except json.JSONDecodeError as error:
            reader.stop(Node(error.lineno, error.colno), f"This is not valid JSON: {error.msg}.")
        except RecursionError:
            reader.stop(Node(1, 1), f"Values are nested deeper than max_depth={limits.max_depth}.")
        except ValueError as error:
            reader.stop(Node(1, 1), f"This text cannot be read: {error}.")
        text = text.replace("\t", " ")  # in JSON a tab can only be spacing, which YAML forbids
    # libyaml is some twenty times as fast, but knows only YAML 1.1, which also has other line breaks.
    if not re.search("[\x85\u2028\u2029]", text):
        with suppress(yaml.YAMLError, UnicodeError, RecursionError):
            return reader.read(yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))), reader.issues
    return _parse_yaml_1_2(text, _Reader(name, limits))


def _parse_yaml_1_2(text: str, reader: _Reader) -> tuple[Node, list[ValidationIssue]]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError
    from ruamel.yaml.reader import ReaderError

    try:
        return reader.read(YAML(typ="safe", pure=True).parse(text)), reader.issues
    except RecursionError:
        reader.stop(Node(1, 1), f"Values are nested deeper than max_depth={reader.limits.max_depth}.")
    except MarkedYAMLError as error:
        error.problem = error.problem or error.context  # some have only one of the two
        mark = error.problem_mark or error.context_mark
        place = Node(mark.line + 1, mark.column + 1)
        reader.stop(place, f"This is not valid YAML: {error.problem}.{_advice(error, text)}")
    except ReaderError as error:
        before = text[: error.position].split("\n")
        reader.stop(Node(len(before), len(before[-1]) + 1), "Remove the control character here.")
    except BlueprintError:
        raise
    except (ValueError, OverflowError, AssertionError) as error:  # ruamel's, for a bad escape or version
        reader.stop(Node(1, 1), f"This text cannot be read: {error}.")


def _advice(error: MarkedYAMLError, text: str) -> str:
    if text.lstrip().startswith("```"):
        return " Remove the lines of backticks around it."
    if found := re.search(r"(?m)^[ \w-]*:?\xa0", text):
        line = text.count("\n", 0, found.start()) + 1
        return f" Line {line} has a no-break space. Replace it with a plain one."
    if "\\t" in error.problem:
        return " Indent with spaces."
    if "mapping values" in error.problem:
        return " Check the indentation, and put text that holds ': ' in quotes."
    return f" Check what begins on line {error.context_mark.line + 1}." if error.context_mark else ""


def _kind(event: Any) -> str:
    """Both parsers have the same events, in classes of their own."""
    return type(event).__name__


class _Reader:
    events: Iterator[Any]

    def __init__(self, name: str, limits: LoadLimits) -> None:
        self.name, self.limits = name, limits
        self.issues: list[ValidationIssue] = []
        self.anchors: dict[str, Node] = {}
        self.values = 0

    def read(self, events: Iterator[Any]) -> Node:
        self.events = events
        root = None
        for event in self.events:
            if _kind(event) == "DocumentStartEvent":
                document = self._node(next(self.events), 0)
                if root is None:
                    root = document
                elif document.items or document.text:
                    self.stop(document, "A blueprint is one YAML document. Remove the '---' before this.")
        if root is None or not isinstance(root.items, dict):
            self.stop(root or Node(1, 1), "A blueprint is a mapping with metadata, agents and workflows.")
        return root

    def note(self, place: Node, message: str) -> None:
        self.issues.append(ValidationIssue("", message, "error", self.name, place.line, place.column))

    def stop(self, place: Node, message: str) -> NoReturn:
        self.note(place, message)
        raise BlueprintError(self.issues) from None

    def _node(self, event: Any, depth: int) -> Node:
        node = Node(event.start_mark.line + 1, event.start_mark.column + 1)
        if _kind(event) == "AliasEvent":
            if (target := self.anchors.get(event.anchor)) is None:
                self.stop(node, f"No finished value above has the anchor &{event.anchor}.")
            self._count(node, target.size, depth + target.height)
            return target
        if event.tag is not None:
            self.stop(node, "YAML tags are not allowed. Put text that begins with ! in quotes.")
        before = self.values
        is_scalar = _kind(event) == "ScalarEvent"
        self._count(node, 1 + len(event.value) // _CHARS_PER_VALUE if is_scalar else 1, depth)
        if is_scalar:
            # An escaped surrogate pair, as JSON writes an emoji, arrives as two halves.
            node.text = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            node.plain = not event.style
        else:
            children = []
            while not _kind(child := next(self.events)).endswith("EndEvent"):
                children.append(self._node(child, depth + 1))
            node.height = 1 + max((child.height for child in children), default=0)
            is_list = _kind(event) == "SequenceStartEvent"
            node.items = children if is_list else self._entries(node, children)
        node.size = self.values - before
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _count(self, place: Node, values: int, depth: int) -> None:
        self.values += values
        if depth > self.limits.max_depth:
            self.stop(place, f"Values are nested deeper than max_depth={self.limits.max_depth}.")
        if self.values > self.limits.max_values:
            self.stop(
                place, f"With its aliases written out, this is over max_values={self.limits.max_values}."
            )

    def _entries(self, node: Node, children: list[Node]) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        merged: list[Node] = []
        for key, value in zip(children[::2], children[1::2], strict=True):
            if key.items is not None:
                self.stop(key, "A key must be text. Put text that holds braces or brackets in quotes.")
            if key.plain and key.text == "<<":
                merged += value.items if isinstance(value.items, list) else [value]
            elif first := node.keys.get(key.text):
                self.note(key, f"Duplicate key '{key.text}': it is already on line {first.line}.")
            else:
                node.keys[key.text], entries[key.text] = key, value
        for other in merged:
            if not isinstance(other.items, dict):
                self.stop(other, "Only mappings can be merged with <<.")
            for name, value in other.items.items():
                entries.setdefault(name, value)
                node.keys.setdefault(name, other.keys[name])
        return entries
