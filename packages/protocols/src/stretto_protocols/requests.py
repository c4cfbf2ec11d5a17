"""What goes to a model and what comes back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal

from stretto_protocols.codec import canonical
from stretto_protocols.errors import ConfigError, did_you_mean
from stretto_protocols.messages import Message
from stretto_protocols.usage import Usage

FinishReason = Literal["stop", "tool_calls", "length", "refusal"]


class Capability(StrEnum):
    """What a model is good at, and which parts of a request it can take."""

    GENERAL = "general"
    CODE = "code"
    MATH = "math"
    REASONING = "reasoning"
    CREATIVE = "creative"
    VISION = "vision"
    TOOLS = "tools"
    STRUCTURED_OUTPUT = "structured_output"
    STREAMING = "streaming"


@dataclass(frozen=True)
class Schema:
    """A named JSON Schema: a tool's parameters, or the shape of an answer."""

    name: str
    schema: dict[str, Any] = field(hash=False)
    description: str = ""

    @cached_property
    def text(self) -> str:
        return canonical([self.name, self.description, self.schema])


@dataclass(frozen=True)
class ModelSettings:
    """Options for a call. `None` leaves the choice to the provider; `extra` joins the body as it is."""

    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    stop: Sequence[str] | None = None
    seed: int | None = None
    reasoning_effort: str | None = None
    tool_choice: str | None = None
    parallel_tool_calls: bool | None = None
    cache: bool | None = None
    extra: Mapping[str, Any] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        if self.max_tokens is not None and self.max_tokens < 1:
            raise ConfigError(f"max_tokens must be at least 1, not {self.max_tokens}.")
        if isinstance(self.stop, str):
            object.__setattr__(self, "stop", (self.stop,))

    def updated(self, **changes: Any) -> ModelSettings:
        for key in changes:
            if key not in self.__dataclass_fields__:
                raise ConfigError(
                    f"There is no option '{key}'. {did_you_mean(key, [*self.__dataclass_fields__])}"
                )
        return replace(self, **changes) if changes else self

    @cached_property
    def given(self) -> dict[str, Any]:
        """The options that are set."""
        return {key: value for key in self.__dataclass_fields__ if (value := getattr(self, key)) is not None}

    @cached_property
    def text(self) -> str:
        return canonical(self.given)


NO_SETTINGS = ModelSettings()


@dataclass(slots=True)
class ModelRequest:
    messages: Sequence[Message]
    tools: Sequence[Schema] = ()
    output: Schema | None = None
    settings: ModelSettings = NO_SETTINGS


@dataclass(slots=True)
class ModelReply:
    message: Message
    usage: Usage
    finish_reason: FinishReason = "stop"
    model: str = ""
    response_id: str = ""

    def to_dict(self) -> dict[str, Any]:
        return {
            "message": self.message.to_dict(),
            "usage": self.usage.to_dict(),
            "finish_reason": self.finish_reason,
            "model": self.model,
            "response_id": self.response_id,
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> ModelReply:
        message, usage = Message.from_dict(data["message"]), Usage.from_dict(data["usage"])
        return cls(message, usage, data["finish_reason"], data["model"], data["response_id"])
