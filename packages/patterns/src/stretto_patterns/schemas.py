"""JSON Schemas for models, from Python types. Importing this imports pydantic."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable
from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import TypedDict

from stretto_protocols import ConfigError


class _WithoutTitles(GenerateJsonSchema):
    """A field's title only repeats its name, and is paid for in each call."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_of(adapter: TypeAdapter[Any]) -> dict[str, Any]:
    schema = adapter.json_schema(schema_generator=_WithoutTitles)
    if "$ref" in schema:  # a recursive type; providers want an object at the root
        schema = {**schema["$defs"][schema["$ref"].rpartition("/")[2]], "$defs": schema["$defs"]}
    schema.pop("title", None)
    return schema


def explain(error: ValueError) -> str:
    """A validation error in a few words that a model can act on."""
    if not isinstance(error, ValidationError):
        return str(error)
    problems = error.errors(include_url=False)[:10]
    return "; ".join(f"{'.'.join(map(str, item['loc'])) or 'value'}: {item['msg']}" for item in problems)


def read_docstring(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """The description, and those of the parameters, in Google, NumPy or Sphinx style."""
    text = inspect.getdoc(getattr(function, "func", function)) or ""
    if "\n" not in text:
        return text, {}
    import docstring_parser

    parsed = docstring_parser.parse(text)
    parameters = {item.arg_name: item.description for item in parsed.params if item.description}
    return (parsed.description or "").strip(), parameters


def arguments_of(
    name: str, function: Callable[..., Any], descriptions: dict[str, str]
) -> tuple[TypeAdapter[dict[str, Any]], dict[str, Any], list[str]]:
    """A validator for the function's arguments, their schema, and those that must go by position."""
    fields: dict[str, Any] = {}
    positional = []
    config = ConfigDict(extra="forbid")
    # What functools.partial has bound is the application's choice, not the model's.
    bound = getattr(function, "keywords", {})
    try:
        for key, parameter in inspect.signature(function).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                config = ConfigDict(extra="allow")
            elif parameter.kind is not parameter.VAR_POSITIONAL and key not in bound:
                fields[key] = _field(function, parameter, descriptions.get(key))
                if parameter.kind is parameter.POSITIONAL_ONLY:
                    positional.append(key)
        for key in bound if config["extra"] == "allow" else ():
            raise ValueError(f"**kwargs would let the model replace the bound argument '{key}'")
        arguments = TypedDict(name, fields)  # type: ignore[misc]
        arguments.__pydantic_config__ = config  # type: ignore[attr-defined]
        adapter: TypeAdapter[Any] = TypeAdapter(arguments)
        return adapter, schema_of(adapter), positional
    except (PydanticUserError, NameError, ValueError) as error:
        reason = str(error).split(". ")[0].splitlines()[0]
        raise ConfigError(
            f"A model cannot supply the parameters of the tool '{name}': {reason}. Use JSON types, "
            "dataclasses or pydantic models, and bind other objects with functools.partial."
        ) from error


def _field(function: Callable[..., Any], parameter: inspect.Parameter, description: str | None) -> Any:
    hint = _resolve(function, parameter.annotation)
    if description:
        hint = Annotated[hint, Field(description=description)]
    default = parameter.default
    if default is parameter.empty:
        return hint
    if isinstance(default, FieldInfo):
        return Annotated[hint, default]
    return NotRequired[Annotated[hint, Field(default=default)]]


def _resolve(function: Callable[..., Any], annotation: Any) -> Any:
    """One parameter's type. Resolving them singly spares bound parameters and the return type."""
    if annotation is inspect.Parameter.empty:
        return Any
    source = inspect.unwrap(getattr(function, "func", function))
    module = inspect.getmodule(source)
    namespace = getattr(source, "__globals__", vars(module) if module else {})
    holder = type("Holder", (), {"__annotations__": {"value": annotation}})
    return typing.get_type_hints(holder, namespace, include_extras=True)["value"]
