"""What is short to write, but could take so long that it stalls the server. Each check gives the reason."""

from __future__ import annotations

import json
import re
from collections import Counter
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from string import Formatter
from typing import Any

from stretto_protocols import ConfigError
from stretto_studio.services.definitions.documents import mapping, members_of

MOST_REGEXES, _MAX_REGEX_CHARS, _MOST_MEMBERS = 100, 1_000, 10_000

_CEL_TOKEN = re.compile(
    r"""(?:[rR][bB]?|[bB][rR])('''|\"\"\"|'|").*?\1 | [bB]?('''|\"\"\"|'|")(?:\\.|[^\\])*?\2 | //[^\n]*
    | (?P<code>\w+|\S)""",
    re.DOTALL | re.VERBOSE,
)
_LOOPS = ("all", "exists", "exists_one", "existsOne", "filter", "map")
_CONSTANTS = ("true", "false", "null", "in")


def in_regex(regex: str) -> str | None:
    """Python's own matcher backtracks, and cannot be interrupted."""
    from stretto_patterns.guardrails.linear import linear_search

    if len(regex) > _MAX_REGEX_CHARS:
        return f"A regular expression has at most {_MAX_REGEX_CHARS} characters."
    try:
        linear_search(regex)
    except ConfigError as error:
        return f"So that it cannot stall the server, this must be matched in linear time, but: {error}"
    return None


def in_format(template: str) -> str | None:
    """A format can ask for any width, and so for any amount of memory."""
    with suppress(ValueError):  # the pattern reports that
        if any(spec for _, _, spec, _ in Formatter().parse(template)):
            return "A placeholder is only a name in braces, with no ':' after it."
    return None


def in_expression(cel: str) -> str | None:
    """A loop whose body reads only its item does work in proportion to its list."""
    from stretto_blueprint.expressions import MAX_EXPRESSION_CHARS

    tokens = [each["code"] for each in _CEL_TOKEN.finditer(cel[:MAX_EXPRESSION_CHARS]) if each["code"]]
    depth, item, maps = 0, "", 0
    for before, token, after, first in zip(
        ["", *tokens], tokens, [*tokens[1:], ""], [*tokens[2:], "", ""], strict=False
    ):
        is_call = after == "("
        if token in _LOOPS and is_call:
            if item or (maps := maps + (token == "map")) > 1:
                return "An uploaded expression cannot have a loop inside a loop, or map() twice."
            item = first
        elif item and token in "()":
            depth += 1 if token == "(" else -1
            item = item if depth else ""
        elif item and token.isidentifier() and token not in (item, *_CONSTANTS):
            is_field = before == "."
            if not (is_call or is_field) or (is_call and token in ("replace", "join")):
                return f"In an uploaded expression, a loop reads only its item, and cannot use '{token}'."
    return None


def in_template(text: str) -> str | None:
    codes = (piece.partition("}}")[0] for piece in text.split("{{")[1:])
    return next(filter(None, map(in_expression, codes)), None)


def in_references(schema: dict[str, Any], most_chars: int) -> str | None:
    """Written out, the schema must be no longer than `most_chars`."""
    parts = {f"#/$defs/{name}": json.dumps(each) for name, each in mapping(schema.get("$defs")).items()}
    parts["the root"] = json.dumps(schema | {"$defs": {}})
    uses = {name: re.findall(r'"\$ref": "(.*?)"', text) for name, text in parts.items()}
    sizes: dict[str, int] = {}
    with suppress(CycleError, KeyError):
        for name in TopologicalSorter(uses).static_order():
            sizes[name] = len(parts[name]) + sum(sizes[each] for each in uses[name])
            if sizes[name] > most_chars or not re.fullmatch(r"the root|#/\$defs/[\w.-]+", name):
                break
        else:
            return None
    return f"Each $ref must be #/$defs/NAME, with no circle, and add up to at most {most_chars} characters."


def in_nesting(blueprint: Any) -> str | None:
    """Twenty workflows that each use the next one twice are a million when they are written out."""
    workflows, agents = (mapping(mapping(blueprint).get(section)) for section in ("workflows", "agents"))
    uses = {name: Counter(members_of(entry)) for name, entry in workflows.items()}
    inner = {name: each.keys() & workflows.keys() - agents.keys() for name, each in uses.items()}
    sizes: dict[str, int] = {}
    with suppress(CycleError):  # the validator reports that
        for name in TopologicalSorter(inner).static_order():
            sizes[name] = uses[name].total() + sum(uses[name][each] * sizes[each] for each in inner[name])
            if sizes[name] > _MOST_MEMBERS:
                return f"With the workflows inside it, '{name}' has over {_MOST_MEMBERS:,} members."
    return None
