"""Messages and their parts: plain data with no vendor type in it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, TypeVar

from stretto_protocols.usage import Usage

T = TypeVar("T")


class Role(StrEnum):
    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


@dataclass(frozen=True, slots=True)
class Text:
    text: str


@dataclass(frozen=True, slots=True)
class Image:
    """An image at an `https:` address, or inline as a `data:` URL."""

    url: str

    @classmethod
    def from_bytes(cls, data: bytes, media_type: str) -> Image:
        import base64

        return cls(f"data:{media_type};base64,{base64.b64encode(data).decode()}")

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Image:
        import mimetypes

        media_type, _ = mimetypes.guess_type(path)
        if not media_type or not media_type.startswith("image/"):
            raise ValueError(f"{path} has no image extension; use Image.from_bytes(data, media_type).")
        with open(path, "rb") as file:
            return cls.from_bytes(file.read(), media_type)


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's request to run a tool. `arguments` stays text when it is not a JSON object."""

    name: str
    arguments: dict[str, Any] | str = field(default_factory=dict)
    id: str = ""


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    name: str
    content: str
    is_error: bool = False


@dataclass(frozen=True, slots=True)
class Reasoning:
    """A model's thinking. `data` holds the signed original, which goes back only to its `vendor`."""

    text: str
    vendor: str = ""
    data: dict[str, Any] | None = None


Part = Text | Image | ToolCall | ToolResult | Reasoning

_PART_TYPES: dict[str, type[Part]] = {
    "text": Text,
    "image": Image,
    "tool_call": ToolCall,
    "tool_result": ToolResult,
    "reasoning": Reasoning,
}
_PART_TAGS = {kind: tag for tag, kind in _PART_TYPES.items()}


@dataclass(frozen=True, init=False)
class Message:
    """One immutable turn of a conversation.

    `content` is always the text. `parts` is empty for plain text; otherwise it is everything in
    order, the text included. An agent's answer also has `parsed`, `usage` and `run_id`.
    """

    role: Role
    content: str
    name: str | None
    metadata: dict[str, Any] = field(hash=False)
    parts: tuple[Part, ...] = field(default=(), hash=False)
    parsed: Any = field(default=None, compare=False, repr=False)
    usage: Usage | None = field(default=None, compare=False, repr=False)
    run_id: str | None = field(default=None, compare=False, repr=False)

    def __init__(
        self,
        role: Role | str,
        content: str,
        name: str | None = None,
        metadata: dict[str, Any] | None = None,
        parts: tuple[Part, ...] = (),
        parsed: Any = None,
        usage: Usage | None = None,
        run_id: str | None = None,
    ) -> None:
        # Filling the dict directly takes a third of the time of a frozen dataclass's own __init__.
        values = self.__dict__
        values["role"] = role if type(role) is Role else Role(role)
        values["content"] = content
        values["name"] = name
        values["metadata"] = {} if metadata is None else metadata
        if parts:
            values["parts"] = parts if _text_of(parts) == content else _with_text(parts, content)
        if run_id is not None or usage is not None or parsed is not None:
            values["parsed"], values["usage"], values["run_id"] = parsed, usage, run_id

    @classmethod
    def of(cls, role: Role | str, parts: Iterable[Part], name: str | None = None) -> Message:
        """Build a message from its parts, keeping their order."""
        parts = tuple(parts)
        plain = len(parts) == 1 and type(parts[0]) is Text
        return cls(role, _text_of(parts), name, None, () if plain else parts)

    @classmethod
    def system(cls, content: str) -> Message:
        return cls(Role.SYSTEM, content)

    @classmethod
    def user(cls, content: str, *images: Image, name: str | None = None) -> Message:
        return cls(Role.USER, content, name, None, images)

    @classmethod
    def assistant(cls, content: str, name: str | None = None) -> Message:
        return cls(Role.ASSISTANT, content, name)

    @classmethod
    def tool(cls, result: ToolResult) -> Message:
        return cls(Role.TOOL, result.content, result.name, None, (result,))

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [part for part in self.parts if type(part) is ToolCall]

    def derived(self, key: str, compute: Callable[[Message], T]) -> T:
        """Compute a value (a hash, a size, a wire form) once, so a long history is not redone each turn."""
        values = self.__dict__
        if key not in values:
            values[key] = compute(self)
        value: T = values[key]
        return value

    def to_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = {"role": self.role.value}
        if self.parts:
            data["parts"] = [
                {"type": _PART_TAGS[type(part)], **{key: getattr(part, key) for key in part.__slots__}}
                for part in self.parts
            ]
        else:
            data["content"] = self.content
        if self.name is not None:
            data["name"] = self.name
        if self.metadata:
            data["metadata"] = self.metadata
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Message:
        parts = tuple(
            _PART_TYPES[part["type"]](**{key: value for key, value in part.items() if key != "type"})
            for part in data.get("parts", ())
        )
        content = _text_of(parts) if parts else data["content"]
        return cls(data["role"], content, data.get("name"), data.get("metadata"), parts)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        """Let messages sit in pydantic models and graph state."""
        from pydantic_core import core_schema

        return core_schema.no_info_plain_validator_function(
            lambda value: value if isinstance(value, cls) else cls.from_dict(value),
            serialization=core_schema.plain_serializer_function_ser_schema(cls.to_dict, when_used="json"),
        )


def _text_of(parts: tuple[Part, ...]) -> str:
    text = ""
    for part in parts:
        if type(part) is Text:
            text += part.text
        elif type(part) is ToolResult:
            text += part.content
    return text


def _with_text(parts: tuple[Part, ...], text: str) -> tuple[Part, ...]:
    """Make the parts agree with `text`, so that redacting `content` leaves no copy behind."""
    first = parts[0]
    if type(first) is ToolResult:
        return (ToolResult(first.call_id, first.name, text, first.is_error),)
    thoughts = [part for part in parts if type(part) is Reasoning]
    others = [part for part in parts if type(part) not in (Text, Reasoning)]
    return (*thoughts, Text(text), *others) if text else (*thoughts, *others)
