"""What a request asks of a model, and what to say when none can take it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from stretto_protocols import (
    Capability,
    ConfigError,
    ContextWindowError,
    Image,
    Message,
    ModelReply,
    ModelRequest,
    Role,
    StrettoError,
    describe,
)

_IMAGE_TOKENS = 1_000


class NoCapableModelError(ConfigError):
    """None of the models has the capabilities that a request needs."""

    code = "no_capable_model"


class Needs(NamedTuple):
    capabilities: frozenset[Capability]
    input_tokens: int
    max_tokens: int | None = None

    @classmethod
    def of(cls, request: ModelRequest, required: Capability | None = None) -> Needs:
        sizes = [message.derived("routing_size", _size) for message in request.messages]
        schemas = [*request.tools, request.output] if request.output else request.tools
        tokens = sum([size for size, _ in sizes]) + sum([_tokens(schema.text) for schema in schemas])
        wanted = {
            Capability.VISION: any(images for _, images in sizes),
            Capability.TOOLS: request.tools,
            Capability.STRUCTURED_OUTPUT: request.output,
        }
        needed = [capability for capability, used in wanted.items() if used]
        return cls(
            frozenset([*needed, required] if required else needed), tokens, request.settings.max_tokens
        )

    def unmet_by(self, capabilities: Collection[Capability], window: int | None) -> str | None:
        """Why a model cannot take the request, or `None` if it can. An unknown window is assumed to fit."""
        if missing := self.capabilities.difference(capabilities):
            return f"lacks {', '.join(sorted(missing))}"
        tokens = self.input_tokens + (self.max_tokens or 0)
        if window is not None and tokens > window:
            return f"holds {window:,} tokens, and this needs about {tokens:,}"
        return None


def refusal(excluded: Mapping[str, str]) -> StrettoError:
    """The error for a request that every model was excluded from."""
    causes = "; ".join(f"{name} {cause}" for name, cause in excluded.items())
    if all(cause.startswith("lacks") for cause in excluded.values()):
        return NoCapableModelError(
            f"No model can take this request: {causes}. Add one that can, or declare what one of these "
            "can do with capabilities= on its provider or its ModelSpec."
        )
    return ContextWindowError(f"No model can take this request: {causes}. Shorten it or add a larger model.")


def tool_loop_note(request: ModelRequest, key: str) -> Any:
    """What `annotate` put under `key` on the latest tool call, unless that loop has ended."""
    for message in reversed(request.messages):
        if message.role is Role.ASSISTANT:
            return message.metadata.get(key) if message.tool_calls else None
        if message.role is Role.USER:
            break
    return None


def user_turns(request: ModelRequest) -> Iterator[str]:
    """What the user said, latest first."""
    return (message.content for message in reversed(request.messages) if message.role is Role.USER)


def annotate(reply: ModelReply, **notes: Any) -> ModelReply:
    return replace(reply, message=replace(reply.message, metadata={**reply.message.metadata, **notes}))


def _tokens(text: str) -> int:
    # Bytes, because other scripts take several times the tokens of English for each character.
    return (len(text if text.isascii() else text.encode(errors="replace")) + 3) // 4


def _size(message: Message) -> tuple[int, int]:
    """Its estimated tokens and its number of images."""
    images = sum(isinstance(part, Image) for part in message.parts)
    calls = sum(_tokens(describe(call.arguments)) for call in message.tool_calls)
    return _tokens(message.content) + calls + images * _IMAGE_TOKENS, images
