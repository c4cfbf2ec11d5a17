"""Carries one vendor's signed reasoning through another vendor's client, which sends it back unread."""

from __future__ import annotations

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode

from stretto_protocols import Message, Reasoning
from stretto_providers.gateway.payloads import parse, render

#: Starts every signature that the gateway made. Alone, it marks reasoning that need not come back.
MARK = "stretto.1."


def is_seal(value: object) -> bool:
    """Of any version, so that a later release's is never sent to a vendor as that vendor's own."""
    return isinstance(value, str) and value.startswith("stretto.")


class Sealer:
    """What is inside a seal goes to the upstream unchecked, so only the gateway can make one."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def _sign(self, payload: bytes) -> bytes:
        return hmac.digest(self._secret, payload, "sha256")

    def seal(self, message: Message) -> str:
        """Empty unless the message calls tools: only then do models need their reasoning back."""
        parts = [
            [position, part.vendor, part.data]
            for position, part in enumerate(message.parts)
            if type(part) is Reasoning and part.data and part.data.get("item")
        ]
        if not parts or not message.tool_calls:
            return ""
        payload = render(parts)
        return MARK + urlsafe_b64encode(self._sign(payload) + payload).decode()

    def open(self, seal: str) -> list[tuple[int, Reasoning]]:
        """Each piece of reasoning with its place in its message; none if the seal is not ours."""
        if not seal.startswith(MARK):
            return []
        try:
            data = urlsafe_b64decode(seal.removeprefix(MARK))
        except ValueError:
            return []
        if not hmac.compare_digest(data[:32], self._sign(data[32:])):
            return []
        return [(position, Reasoning("", vendor, item)) for position, vendor, item in parse(data[32:])]
