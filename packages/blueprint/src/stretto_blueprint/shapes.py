"""JSON Schemas in a blueprint: typed outputs, and the two ends of a contract."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import cache
from typing import Any

from stretto_blueprint.errors import Location, dotted
from stretto_blueprint.findings import Findings
from stretto_protocols import ConfigError, GuardrailResult, estimate_tokens

_ONE_SCHEMA = ("items", "additionalProperties", "not", "contains", "propertyNames", "if", "then", "else")
_MANY_SCHEMAS = (
    "properties",
    "patternProperties",
    "dependentSchemas",
    "anyOf",
    "oneOf",
    "allOf",
    "prefixItems",
)
_OTHER_KEYWORDS = ("title", "description", "default", "examples", "then", "else", "$comment")
# JSON Schema applies these only to values of their type, so without one any other answer would pass.
_KEYWORDS_OF = {
    "object": {"properties", "required", "additionalProperties", "patternProperties", "minProperties"},
    "array": {"items", "prefixItems", "contains", "minItems", "maxItems", "uniqueItems"},
    "number": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
    "string": {"pattern", "format", "minLength", "maxLength"},
}


def check_shape(schema: Mapping[str, Any], at: Location, findings: Findings) -> None:
    from jsonschema import Draft202012Validator as Validator

    meta = Validator(Validator.META_SCHEMA, format_checker=Validator.FORMAT_CHECKER)
    problems = list(meta.iter_errors(dict(schema)))
    for problem in problems:
        findings.add((*at, *problem.absolute_path), f"This is not valid JSON Schema: {problem.message}.")
    if not problems:
        # A reference could name a URL, and aliases already allow reuse.
        keywords = [keyword for keyword in Validator.VALIDATORS if not keyword.startswith("$")]
        _check_keywords(schema, at, [*keywords, *_OTHER_KEYWORDS], findings)


def _check_keywords(schema: Any, at: Location, known: list[str], findings: Findings) -> None:
    """JSON Schema ignores a misspelt keyword, which would leave it unenforced."""
    for keyword, value in schema.items() if isinstance(schema, Mapping) else ():
        if keyword in ("$ref", "$defs"):
            findings.add(
                (*at, keyword), "Write the schema out, or reuse one with a YAML anchor.", at_key=True
            )
        elif keyword not in known:
            findings.unknown_key((*at, keyword), known)
        elif keyword in _ONE_SCHEMA:
            _check_keywords(value, (*at, keyword), known, findings)
        elif keyword in _MANY_SCHEMAS:
            for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
                _check_keywords(inner, (*at, keyword, key), known, findings)


@cache
def validator_class() -> Any:
    """It matches `pattern` in linear time, unless that looks around or refers back."""
    from jsonschema import Draft202012Validator, ValidationError, validators

    from stretto_patterns.guardrails.linear import linear_search

    def pattern(validator: Any, regex: str, value: Any, schema: Any) -> Iterator[ValidationError]:
        search: Callable[[str], object]
        try:
            search = linear_search(regex)
        except ConfigError:
            search = re.compile(regex).search
        if isinstance(value, str) and not search(value):
            yield ValidationError(f"{value!r} does not match {regex!r}")

    return validators.extend(Draft202012Validator, {"pattern": pattern})  # type: ignore[no-untyped-call]


def _misfit(schema: Mapping[str, Any], value: Any) -> str:
    """Why the value does not fit, or nothing."""
    from jsonschema.exceptions import best_match

    kind = validator_class()
    problem = best_match(kind(dict(schema), format_checker=kind.FORMAT_CHECKER).iter_errors(value))
    return f"{dotted(tuple(problem.absolute_path))} {problem.message[:300]}".strip() if problem else ""


def output_type(schema: dict[str, Any]) -> type:
    """An `output_type` whose values are plain JSON data that fit the schema."""
    from pydantic_core import core_schema

    def validate(value: Any) -> Any:
        if problem := _misfit(schema, value):
            raise ValueError(problem)
        return value

    hooks = {
        "schema": schema,
        "__get_pydantic_core_schema__": lambda *_: core_schema.no_info_plain_validator_function(validate),
        "__get_pydantic_json_schema__": lambda *_: deepcopy(schema),
    }
    return type("answer", (), hooks)


def split_contract(end: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
    """The schema and the `max_tokens` of a contract's input or output."""
    schema = {key: value for key, value in end.items() if key != "max_tokens"}
    implied = [name for name, keywords in _KEYWORDS_OF.items() if keywords & schema.keys()]
    if implied:
        schema.setdefault("type", implied if implied[1:] else implied[0])
    return {} if schema == {"type": "string"} else schema, end.get("max_tokens")


class Contract:
    """A guard for one end of a workflow."""

    def __init__(self, stage: str, schema: dict[str, Any], max_tokens: int | None) -> None:
        self.stages, self.schema, self.max_tokens = (stage,), schema, max_tokens

    def check(self, content: str) -> GuardrailResult:
        if self.max_tokens and (tokens := estimate_tokens(content)) > self.max_tokens:
            return GuardrailResult(False, f"it has about {tokens} tokens, over max_tokens={self.max_tokens}.")
        if not self.schema:
            return GuardrailResult(True)
        problem = self._problem(content)
        return GuardrailResult(not problem, problem)

    def _problem(self, content: str) -> str:
        """The content may fit as text, where the schema allows text, or as the JSON that it holds."""
        given = self.schema.get("type", "string")
        types = [given] if isinstance(given, str) else given
        if "string" in types:
            problem = _misfit(self.schema, content)
        else:
            problem = f"it must be JSON of the type {' or '.join(types)}."
        if not problem or self.schema.get("type") == "string":
            return problem
        try:
            value = json.loads(content)
        except (ValueError, RecursionError):
            return problem
        return problem if isinstance(value, str) else _misfit(self.schema, value)
