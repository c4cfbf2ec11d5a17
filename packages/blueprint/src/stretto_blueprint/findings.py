"""Collects issues, and words pydantic's errors as issues."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, get_args, get_origin

from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError

from stretto_blueprint.errors import BlueprintError, Location, Severity, ValidationIssue, dotted
from stretto_blueprint.source import Source
from stretto_protocols import describe, did_you_mean

# Each suggestion compares a name with all the others.
_MOST_SUGGESTIONS = 50

_EXPECTED = {
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "list_type": "a list",
    "string_type": "text",
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
}


class Findings:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.issues: list[ValidationIssue] = []
        self.errors = 0

    def add(self, at: Location, message: str, severity: Severity = "error", *, at_key: bool = False) -> None:
        self.issues.append(self.source.issue(at, message, severity, at_key=at_key))
        self.errors += severity == "error"

    def nearest(self, name: str, known: Collection[str]) -> str:
        if len(self.issues) >= _MOST_SUGGESTIONS:
            return ""
        folded = name[:200].casefold()
        return did_you_mean(
            next((each for each in known if each.casefold() == folded), name[:200]), list(known)
        )

    def unknown(self, at: Location, what: str, name: str, known: Collection[str]) -> None:
        self.add(at, f"There is no {what} '{name}'. {self.nearest(name, known)}".strip())

    def unknown_key(self, at: Location, known: Collection[str]) -> None:
        self.add(at, f"Unknown key. {self.nearest(str(at[-1]), known)}".strip(), at_key=True)

    def unset_variables(self, severity: Severity) -> None:
        reported = {(issue.path, issue.message) for issue in self.issues}
        for at, name in self.source.references.unset:
            if (dotted(at), _unset(name)) not in reported:
                self.add(at, _unset(name), severity)

    def in_order(self) -> list[ValidationIssue]:
        return sorted(dict.fromkeys(self.issues), key=lambda issue: (issue.line, issue.column))

    def raise_errors(self) -> None:
        if self.errors:
            raise BlueprintError(issue for issue in self.issues if issue.severity == "error")

    @contextmanager
    def blaming(self, at: Location, config: Collection[str] = ()) -> Iterator[None]:
        """Report a constructor's refusal there, or at the first key of its `config` that it names."""
        try:
            yield
        except (ValueError, TypeError) as error:
            named = next((word for word in re.findall(r"\w+", str(error)) if word in config), None)
            self.add((*at, "config", named) if named else at, str(error))

    def read_model(self, model: type[BaseModel], data: Any, at: Location = ()) -> Any:
        """The validated model, or `None` after reporting why not."""
        try:
            return self._validated(model.model_validate, [data], at)
        except ValidationError as error:
            for problem in error.errors(include_url=False):
                self._report(problem, at, model)
            return None

    def read_keywords(
        self, owner: Callable[..., Any], config: Mapping[str, Any], at: Location, taken: Collection[str] = ()
    ) -> dict[str, Any]:
        """`config` as keywords for a class, checked against its constructor's names and type hints."""
        parameters = inspect.signature(owner).parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        known = [name for name in parameters if name not in taken]
        keywords = {}
        for key, value in config.items():
            if key in taken or not (key in known or takes_any):
                self.unknown_key((*at, key), known)
                continue
            try:
                check = _checker(owner, key) if key in known else lambda value: value
                keywords[key] = self._validated(check, [value], (*at, key))
            except ValidationError as error:
                self._report(error.errors(include_url=False)[0], (*at, key), None)
        return keywords

    def _validated(self, validate: Callable[[Any], Any], holder: list[Any], at: Location) -> Any:
        """Where text is wanted, `1.10` or `true` is the text that was written."""
        try:
            return validate(holder[0])
        except ValidationError as error:
            for problem in error.errors(include_url=False):
                written = self.source.written((*at, *problem["loc"]))
                if problem["type"] == "string_type" and written and problem["input"] is not None:
                    *way, last = (0, *problem["loc"])
                    container: Any = holder
                    for key in way:
                        container = container[key]
                    container[last] = written
        return validate(holder[0])

    def _report(self, problem: Mapping[str, Any], at: Location, model: type[BaseModel] | None) -> None:
        kind, inner = problem["type"], problem["loc"]
        at = (*at, *inner) if model or self.source.written((*at, *inner)) else at
        if unset := next((name for place, name in self.source.references.unset if place == at), None):
            self.add(at, _unset(unset))
        elif kind == "extra_forbidden" and model:
            self.unknown_key(at, _model_at(model, inner[:-1]).model_fields)
        elif kind == "missing":
            self.add(at[:-1], f"The key '{at[-1]}' is missing.")
        elif kind in ("literal_error", "enum"):
            choices = re.findall(r"'([^']*)'", problem["ctx"]["expected"])
            self.add(at, f"This is not a valid choice. {self.nearest(str(problem['input']), choices)}")
        elif kind in _EXPECTED:
            self.add(at, f"This must be {_EXPECTED[kind]}.")
        else:
            self.add(at, problem["msg"].removeprefix("Value error, ").replace("Input", "This", 1) + ".")


def _unset(name: str) -> str:
    return f"The variable {name} is not set. Set it, or give a default: ${{{name}:-value}}"


def _model_at(annotation: Any, location: Location) -> type[BaseModel]:
    for key in location:
        is_many = get_origin(annotation) in (dict, list)
        annotation = get_args(annotation)[-1] if is_many else annotation.model_fields[key].annotation
        if type(None) in get_args(annotation):
            annotation = get_args(annotation)[0]
    model: type[BaseModel] = annotation
    return model


@lru_cache(maxsize=1024)
def _checker(owner: Any, key: str) -> Callable[[Any], Any]:
    hint = inspect.signature(owner).parameters[key].annotation
    try:
        if isinstance(hint, str):
            # As typing.get_type_hints would, which also needs the hints of all the other parameters.
            hint = eval(
                hint, getattr(owner.__init__, "__globals__", None) or getattr(owner, "__globals__", {})
            )
        adapter: TypeAdapter[Any] = TypeAdapter(Any if hint is inspect.Parameter.empty else hint)
    except (NameError, PydanticUserError):
        return lambda value: value

    def check(value: Any) -> Any:
        valid = adapter.validate_json(describe(value), strict=True)
        if isinstance(valid, Iterator):  # only a list is meant, though text and mappings can be iterated
            return list(valid) if isinstance(value, list) else value
        return valid

    return check
