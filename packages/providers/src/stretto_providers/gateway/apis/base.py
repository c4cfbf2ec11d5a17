"""What the three APIs share."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from stretto_protocols import (
    Image,
    Message,
    ModelReply,
    ModelRequest,
    ModelSettings,
    Part,
    Reasoning,
    Role,
    Schema,
    Text,
    ToolResult,
)
from stretto_providers.gateway.apis.seals import Sealer, is_seal
from stretto_providers.gateway.errors import GatewayError
from stretto_providers.wire.common import Dialect, Json, Target, decode_call

#: Marks a user message that the caller sent as system text in the middle of a conversation.
SYSTEM_TEXT = "system_text"
NUMBER = (int, float)
_USER, _ASSISTANT = Role.USER, Role.ASSISTANT  # looking up an enum member is slow on Python 3.11
_TYPE_NAMES = {str: "text", int: "a whole number", bool: "true or false", list: "a list", dict: "an object"}
# Content that cannot be translated, but has all its text in the body.
_INLINE_TEXT = ("tool_", "search_result", "server_tool_use", "apply_patch", "local_shell")
_VENDOR_TOOL_TOKENS = 10_000
_LISTED_TIERS = (None, "auto", "default", "flex", "standard", "standard_only")
# Other proxies and servers read these to pick an address, a model or a length that the gateway did not.
_NEVER_RELAYED = frozenset(
    {"api_base", "base_url", "api_key", "user_config", "models", "fallbacks", "n_predict", "max_new_tokens"}
)


def field(source: Json, name: str, kind: Any, required: bool = False) -> Any:
    """A field's value, or `None` if it is absent. A value of another type is the caller's error."""
    value = source.get(name)
    if type(value) is kind or (value is None and not required) or (kind is NUMBER and type(value) in NUMBER):
        return value
    raise GatewayError(f"'{name}' must be {_TYPE_NAMES.get(kind, 'a number')}, not {value!r:.60}.")


def new_id(prefix: str) -> str:
    return f"{prefix}{os.urandom(16).hex()}"


class Reader:
    """Reads one request. What our vocabulary has no place for is noted, as it can still be relayed."""

    #: The fields that may hold the output limit, the first taking precedence.
    limit_fields: ClassVar[tuple[str, ...]]
    #: Whether reasoning is asked of every model, and not only of those that the user knows to have it.
    always_asks_to_think: ClassVar[bool] = False

    def __init__(self, body: Json, sealer: Sealer) -> None:
        self.body, self._sealer = body, sealer
        #: What only an upstream of this dialect understands.
        self.untranslatable: list[str] = []
        #: What makes the cost impossible to bound beforehand.
        self.unbounded: list[str] = []
        #: Tools that clients offer unasked, which a translation leaves out; and those that a budget does.
        self.optional_tools: set[str] = set()
        self.optional_hosted_tools: set[str] = set()
        #: Whether some input, such as a document, may take more tokens than bytes.
        self.has_documents = False
        #: Room for the definitions that a vendor adds to the prompt for tools of its own.
        self.hidden_tokens = 0
        #: Whether some of the input is cached for an hour, which costs more.
        self.caches_long = False
        self.has_seals = False
        #: The body's bytes as JSON, if that is known without writing it.
        self.size: int | None = None
        self.images: list[Image] = []
        self.tools: list[Schema] = []
        self.output: Schema | None = None
        self._messages: list[Message] = []
        self._said: list[Part] = []
        self._sealed: list[tuple[int, Reasoning]] = []
        self._result_images: list[Part] = []
        self._call_names: dict[str, str] = {}
        try:
            options = self._read()
        except (AttributeError, KeyError, TypeError) as error:
            cause = (
                f"the field {error} is missing"
                if isinstance(error, KeyError)
                else "a field has the wrong type"
            )
            raise GatewayError(f"The request is not in this API's format: {cause}.") from None
        self._end_turn()
        self._end_results()
        if not self._messages and not self.untranslatable:
            raise GatewayError("The request has no messages.")
        for name in ("service_tier", "speed"):
            if body.get(name) not in _LISTED_TIERS:
                self.unbounded.append(f"{name} {body[name]!r:.30}")
        limits = [limit for name in self.limit_fields if (limit := field(body, name, int)) is not None]
        settings = ModelSettings(
            field(body, "temperature", NUMBER),
            field(body, "top_p", NUMBER),
            limits[0] if limits else None,
            **options,
        )
        self.parts_read = (tuple(self._messages), tuple(self.tools), self.output, settings)
        self.request = ModelRequest(*self.parts_read)

    def _read(self) -> dict[str, Any]:
        """Read the messages, tools and output, and return the settings that the dialects name differently."""
        raise NotImplementedError

    @staticmethod
    def add_context(body: Json, text: str) -> None:
        """Add system text to a body, after the caller's own."""
        raise NotImplementedError

    def for_upstream(self, target: Target, limit: int | None, stream: bool, bounded: bool) -> Json:
        """The caller's own body for a server of this dialect. `bounded` says that a budget covers it."""
        body = {name: value for name, value in self.body.items() if name not in _NEVER_RELAYED}
        body["model"] = target.model
        if stream:
            body["stream"] = True
        else:
            body.pop("stream", None)
            body.pop("stream_options", None)
        if limit:
            given = [name for name in self.limit_fields if body.get(name) is not None]
            body |= dict.fromkeys(given or [self._limit_field(target)], limit)
        return body

    def _limit_field(self, target: Target) -> str:
        return self.limit_fields[0]

    def _image(self, url: str) -> Image:
        if not url.startswith(("data:", "https://", "http://")):
            raise GatewayError("An image's address starts with data:, https:// or http://.")
        self.images.append(image := Image(url))
        return image

    def _unknown_content(self, kind: object) -> None:
        self.untranslatable.append(f"content of type {kind!r:.40}")
        if not str(kind).startswith(_INLINE_TEXT):
            self.has_documents = True

    def _unknown_tool(self, kind: object, hosted: bool) -> None:
        self.untranslatable.append(described := f"a tool of type {kind!r:.40}")
        if hosted:
            self.unbounded.append(described)
        else:
            self.hidden_tokens += _VENDOR_TOOL_TOKENS

    def _tool(self, spec: Json, schema_field: str, name: str = "") -> None:
        schema = field(spec, schema_field, dict) or {"type": "object", "properties": {}}
        name = name or field(spec, "name", str, True)
        self.tools.append(Schema(name, schema, field(spec, "description", str) or ""))

    def _format(self, kind: str | None, spec: Json) -> None:
        if kind == "json_schema":
            self.output = Schema(field(spec, "name", str) or "answer", field(spec, "schema", dict, True))
        elif kind == "json_object":
            self.output = Schema("answer", {"type": "object"})
        elif kind not in (None, "text"):
            self.untranslatable.append(f"an output format of type {kind!r:.40}")

    def _stop(self, name: str) -> list[str] | None:
        value = self.body.get(name)
        stop = [value] if isinstance(value, str) else field(self.body, name, list)
        if stop and not all(isinstance(each, str) for each in stop):
            raise GatewayError(f"'{name}' must be a list of texts.")
        return stop or None

    def _add_plain(self, role: Any, content: Any) -> bool:
        """Most of a long conversation is plain turns, and this adds one in a fifth of the time."""
        if type(content) is not str or not content or self._said or self._sealed or self._result_images:
            return False
        if role != "user" and role != "assistant":
            return False
        self._messages.append(Message(_USER if role == "user" else _ASSISTANT, content))
        return True

    def _add(self, role: str, parts: Sequence[Part]) -> None:
        if role == "assistant":
            self._end_results()
            self._said += parts
            return
        if role not in ("user", "system", "developer"):
            raise GatewayError(f"A message cannot have the role {role!r:.40}.")
        self._end_turn()
        self._end_results()
        texts = [part.text for part in parts if type(part) is Text]
        messages = self._messages
        if role == "user":
            plain = len(texts) == len(parts)
            messages.append(Message(Role.USER, "\n\n".join(texts)) if plain else Message.of(Role.USER, parts))
        elif messages and messages[-1].role is Role.SYSTEM:  # many chat templates allow only one
            messages[-1] = Message.system("\n\n".join([messages[-1].content, *texts]))
        else:
            messages.append(Message.system("\n\n".join(texts)))

    def _call(self, name: str, arguments: Any, call_id: str) -> None:
        self._call_names[call_id] = name
        self._add("assistant", [decode_call(name, arguments, call_id, set())])

    def _seal(self, value: Any) -> None:
        if is_seal(value):
            self.has_seals = True
            self._sealed += self._sealer.open(value)

    def _result(self, call_id: str, parts: list[Part], is_error: bool = False) -> None:
        self._end_turn()
        text = "\n\n".join([part.text for part in parts if type(part) is Text])
        self._messages.append(
            Message.tool(ToolResult(call_id, self._call_names.get(call_id, ""), text, is_error))
        )
        self._result_images += [part for part in parts if type(part) is Image]

    def _end_turn(self) -> None:
        if self._said:
            for position, reasoning in self._sealed:
                self._said.insert(position, reasoning)
            self._messages.append(Message.of(Role.ASSISTANT, self._said))
            self._said = []
        if self._sealed:
            self._sealed = []

    def _end_results(self) -> None:
        """Not every API takes an image in a tool's result, and none takes anything between two results."""
        if self._result_images:
            self._messages.append(Message.of(Role.USER, self._result_images))
            self._result_images = []


def text_of(source: Json, name: str = "text") -> Text:
    return Text(field(source, name, str, True))


class Writer:
    """Writes one answer: as frames for a stream, and at the end as the whole `body`."""

    body: Json

    def __init__(self, reader: Reader, model: str, sealer: Sealer) -> None:
        self.asked, self.model, self._sealer = reader.body, model, sealer
        self.started = False

    def start(self) -> bytes:
        """The frames that open the stream, the first time that it is called."""
        if self.started:
            return b""
        self.started = True
        return self._opening()

    def _opening(self) -> bytes:
        raise NotImplementedError

    def delta(self, text: str, kind: str) -> bytes:
        """The frames for a piece of `text` or `reasoning`."""
        raise NotImplementedError

    def _closing(self, reply: ModelReply) -> None:
        """Make `body`, and leave the frames that end the stream in `ending`."""
        raise NotImplementedError

    ending = b""

    def finish(self, reply: ModelReply, streamed: Iterable[str]) -> bytes:
        """The rest of the stream, given the kinds of piece that have been sent already."""
        frames = [self.start()]
        thoughts = "\n\n".join(
            [part.text for part in reply.message.parts if type(part) is Reasoning and part.text]
        )
        for kind, text in (("reasoning", thoughts), ("text", reply.message.content)):
            if text and kind not in streamed:
                frames.append(self.delta(text, kind))
        self._closing(reply)
        return b"".join([*frames, self.ending])

    def ping(self) -> bytes:
        return b": keep-alive\n\n"

    def failure(self, error: GatewayError) -> bytes:
        """The frames that end a stream with an error."""
        raise NotImplementedError

    # The rest is for answers that an upstream of the same dialect wrote.

    def is_content(self, event: Json) -> bool:
        """Whether, once this is sent, no other upstream can take over."""
        raise NotImplementedError

    def relay(self, event: Json) -> bytes:
        """The frame for an upstream's event. The last one is left to `finish_relay`."""
        raise NotImplementedError

    def finish_relay(self, body: Json) -> bytes:
        """Take the upstream's whole answer as `body`, and return the stream's last frame."""
        raise NotImplementedError


class Api(NamedTuple):
    name: str
    dialect: Dialect
    reader: type[Reader]
    writer: type[Writer]
    #: The request headers that go on to an upstream of the same dialect.
    relayed_headers: tuple[str, ...]
