"""One request as hooks see it, and the hooks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from stretto_protocols import Message, ModelReply, ModelRequest, Role
from stretto_providers.gateway.apis.base import Api, Reader, field, new_id
from stretto_providers.gateway.apis.seals import Sealer
from stretto_providers.gateway.errors import GatewayError
from stretto_providers.gateway.keys import ApiKey
from stretto_providers.wire.common import Json

if TYPE_CHECKING:
    from starlette.routing import BaseRoute

    from stretto_providers.gateway.app import Gateway

MAX_NAME_CHARS = 512


class GatewayCall:
    """A caller's request. Editing it through `take`, `add_context` or `body` keeps pass-through."""

    def __init__(self, api: Api, body: Json, key: ApiKey, headers: Mapping[str, str], sealer: Sealer) -> None:
        #: Also the `run_id` of its trace events, and the `x-request-id` of its answer.
        self.id = new_id("req_")
        self.key, self.headers = key, headers
        #: A hook may name another model, even one that the key could not ask for.
        self.model: str = field(body, "model", str, True)
        if len(self.model) > MAX_NAME_CHARS:  # it goes into headers, logs, caches and the key's usage
            raise GatewayError(f"A model's name has at most {MAX_NAME_CHARS} characters.")
        self.stream = bool(field(body, "stream", bool))
        #: For a hook to keep something between `before` and `after`.
        self.state: dict[str, Any] = {}
        self._api, self._body, self._sealer = api, body, sealer
        self._reader: Reader | None = None
        self._size = int(headers["content-length"]) if headers.get("content-length", "").isdecimal() else None
        self._replaced: ModelRequest | None = None

    @property
    def dialect(self) -> str:
        """`chat`, `responses` or `messages`."""
        return self._api.name

    @property
    def body(self) -> Json:
        """The JSON as it came, with any stored conversation filled in. Changes to it count."""
        self._reader = self._size = None
        return self._body

    @property
    def reader(self) -> Reader:
        if self._reader is None:
            self._reader = self._api.reader(self._body, self._sealer)
            self._reader.size = self._size
        return self._reader

    @property
    def request(self) -> ModelRequest:
        """The request in no vendor's terms. Assign another, and that is translated for the upstream."""
        return self._replaced or self.reader.request

    @request.setter
    def request(self, request: ModelRequest) -> None:
        self._replaced = request

    def take(self, name: str) -> Any:
        """Remove a field of your own from the body, so that no upstream sees it, and return it or `None`."""
        return self.body.pop(name) if name in self._body else None

    def add_context(self, text: str) -> None:
        """Add system text, after the caller's own."""
        if self._replaced:
            messages = list(self._replaced.messages)
            own = [messages.pop(0).content] if messages and messages[0].role is Role.SYSTEM else []
            self._replaced = replace(
                self._replaced, messages=[Message.system("\n\n".join([*own, text])), *messages]
            )
        else:
            self.reader.add_context(self.body, text)


class GatewayHook:
    """Policy and post-processing: override what you need. Its model calls count toward the caller's key."""

    def routes(self, gateway: Gateway) -> Sequence[BaseRoute]:
        """More routes to serve. `gateway.route` makes one that needs a key."""
        return ()

    async def before(self, call: GatewayCall) -> None:
        """Check or change the call. Raise `GatewayError` to refuse it. Token counts pass here too."""

    async def rewrite(self, call: GatewayCall, reply: ModelReply) -> ModelReply:
        """Return the reply to send. It needs the whole answer, so streams then arrive in one piece."""
        return reply

    async def after(self, call: GatewayCall, reply: ModelReply) -> None:
        """See the finished reply, just before its end is sent. An error here is only logged."""
