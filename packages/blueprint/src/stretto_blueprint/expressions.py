"""CEL expressions, and text with `{{ expressions }}` in it. They read values and can change nothing."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from stretto_blueprint.errors import ExpressionError, Location
from stretto_blueprint.findings import Findings
from stretto_protocols import describe

#: The parser recurses in native code, where running out of stack would end the process.
MAX_EXPRESSION_CHARS = 1_000
#: More than any model reads. A short expression could otherwise fill all memory.
MAX_TEXT_CHARS = 32 * 2**20
_TOO_LONG = f"it makes a text of over {MAX_TEXT_CHARS:,} characters."

#: The JSON Schema of each name that an expression may read, as far as it is known.
Variables = Mapping[str, Mapping[str, Any]]

TYPE_NAMES = frozenset(
    {"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"}
)
_OWN_FUNCTIONS = ("contains", "double", "endsWith", "int", "matches", "size", "startsWith", "string", "type")
_EXTENSIONS = (
    "join",
    "lowerAscii",
    "max",
    "min",
    "replace",
    "split",
    "substring",
    "sum",
    "trim",
    "upperAscii",
)
_MACROS = ("all", "exists", "exists_one", "filter", "has", "map")

_STRING = re.compile(r"""(["'])(?:\\.|(?!\1)[^\\])*\1""")
_BOUND = re.compile(r"\.\s*(?:all|exists|exists_one|filter|map)\s*\(\s*(\w+)\s*,")
_PATH = re.compile(r"(?<![\w.])([A-Za-z_]\w*)((?:\.[A-Za-z_]\w*\b(?!\s*\())+)")


@cache
def _extensions() -> dict[str, Any]:
    from cel.stdlib import STDLIB_FUNCTIONS

    return {name: STDLIB_FUNCTIONS[name] for name in _EXTENSIONS} | {"join": _join, "replace": _replace}


def _require_short(chars: int) -> None:
    if chars > MAX_TEXT_CHARS:
        raise ValueError(_TOO_LONG)


def _join(items: list[str], separator: str = "") -> str:
    _require_short(sum(map(len, items)) + len(separator) * (len(items) - 1))
    return separator.join(items)


def _replace(text: str, old: str, new: str, limit: int = -1) -> str:
    count = text.count(old) if limit < 0 else min(limit, text.count(old))
    _require_short(len(text) + count * (len(new) - len(old)))
    return text.replace(old, new, limit)


class Expression:
    """Checked when it is made: a fault is reported to `findings`, and then it must not be used."""

    def __init__(self, text: str, variables: Variables, at: Location, findings: Findings) -> None:
        import cel  # slow to import, so only a file that has an expression pays for it

        self.text, self.reads = text.strip(), list[str]()
        self._place = findings.source.issue(at, "")
        if len(text) > MAX_EXPRESSION_CHARS:
            findings.add(at, f"An expression has at most {MAX_EXPRESSION_CHARS} characters.")
            return
        try:
            self._program = cel.compile(self.text)
        except ValueError as error:
            column = re.search(r"<input>:\d+:(\d+)", str(error))
            near = f" at character {column[1]}" if column else ""
            findings.add(at, f"This is not valid CEL{near}. Write it like: a.score >= 7 && b != 'no'")
            return
        code = _STRING.sub("''", self.text)
        local = {*_BOUND.findall(code), *TYPE_NAMES}
        for name in self._program.variables():
            if name in variables:
                self.reads.append(name)
            elif name not in local:
                findings.unknown(at, "value", name, variables)
        known = (*_OWN_FUNCTIONS, *_EXTENSIONS)
        for name in self._program.functions():
            if re.fullmatch(r"\w+", name) and name not in known:
                findings.unknown(at, "function", name, (*known, *_MACROS))
        self._functions = [name for name in self._program.functions() if name in _EXTENSIONS]
        for name, path in _PATH.findall(code):
            if name in variables and name not in local:
                _check_path(name, path.split(".")[1:], variables[name], at, findings)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        import cel

        functions = {name: _extensions()[name] for name in self._functions}
        try:
            return self._program.execute(cel.Context({key: values.get(key) for key in self.reads}, functions))
        except Exception as error:
            if empty := [name for name in self.reads if values.get(name) is None]:
                reason = f"'{empty[0]}' has no value yet. Test for that first: {empty[0]} != null && ..."
            elif isinstance(error, KeyError):
                reason = f"there is no key {error}. Test for it with has(), or make it 'required'."
            else:
                reason = str(error).partition(". ")[0].rstrip(".") + "."
            raise self.failure(reason) from None

    def holds(self, values: Mapping[str, Any]) -> bool:
        if not isinstance(value := self(values), bool):
            raise self.failure(f"a condition must be true or false, not {type(value).__name__}.")
        return value

    def failure(self, reason: str) -> ExpressionError:
        return ExpressionError(f"{self._place}: Cannot work out `{self.text}`: {reason}")


def _check_path(name: str, keys: list[str], schema: Any, at: Location, findings: Findings) -> None:
    for key in keys:
        if not isinstance(schema, Mapping):
            return
        if schema.get("type") == "string":
            findings.add(at, f"'{name}' is text, so it has no '{key}'. An agent's 'output' gives it fields.")
            return
        if not (fields := schema.get("properties")) or not isinstance(fields, Mapping):
            return
        if key not in fields:
            if not schema.get("additionalProperties"):
                findings.add(at, f"'{name}' has no '{key}'. {findings.nearest(key, fields)}")
            return
        name, schema = f"{name}.{key}", fields[key]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else describe(value)


class Template:
    """What is filled in is never read as a template again. A lone `{{ expression }}` keeps its type."""

    def __init__(self, text: str, variables: Variables, at: Location, findings: Findings) -> None:
        first, *opened = text.split("{{")
        pieces = [piece.partition("}}") for piece in opened]
        if not all(closed for _, closed, _ in pieces):
            findings.add(at, "A '{{' here is never closed with '}}'.")
            pieces = []
        self._texts = [first, *(after for _, _, after in pieces)]
        self._expressions = [Expression(code, variables, at, findings) for code, _, _ in pieces]
        self.reads = [name for expression in self._expressions for name in expression.reads]

    def __call__(self, values: Mapping[str, Any]) -> Any:
        if len(self._expressions) == 1 and not "".join(self._texts).strip():
            return self._expressions[0](values)
        parts, chars = [self._texts[0]], 0
        for expression, after in zip(self._expressions, self._texts[1:], strict=True):
            parts += (filled := as_text(expression(values)), after)
            if (chars := chars + len(filled)) > MAX_TEXT_CHARS:
                raise expression.failure(_TOO_LONG)
        return "".join(parts)


class Nested:
    """A list or a mapping in which each text, at any depth, is a template."""

    def __init__(
        self, given: list[Any] | dict[str, Any], variables: Variables, at: Location, findings: Findings
    ) -> None:
        self._is_list = isinstance(given, list)
        entries = given.items() if isinstance(given, dict) else enumerate(given)
        self._parts = {key: templated(value, variables, (*at, key), findings) for key, value in entries}
        self.reads = [name for part in self._parts.values() if callable(part) for name in part.reads]

    def __call__(self, values: Mapping[str, Any]) -> Any:
        filled = {key: part(values) if callable(part) else part for key, part in self._parts.items()}
        return [*filled.values()] if self._is_list else filled


def templated(given: Any, variables: Variables, at: Location, findings: Findings) -> Any:
    """What fills in the value, or the value itself if it can hold no text."""
    if isinstance(given, list | dict):
        return Nested(given, variables, at, findings)
    return Template(given, variables, at, findings) if isinstance(given, str) else given
