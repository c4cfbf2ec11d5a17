"""Keeps configured keys out of errors, events, tool results and the journal."""

import json

MASK = "[secret]"

_secrets: tuple[str, ...] = ()


def register_secret(value: str | None) -> None:
    """Have `scrub` remove this value from now on. Providers register their keys."""
    global _secrets
    # Local servers take placeholders such as "not-needed", which also occur in ordinary text.
    if value and value not in _secrets and len(value) >= (8 if any(map(str.isdigit, value)) else 16):
        _secrets = tuple(
            sorted({*_secrets, value, json.dumps(value, ensure_ascii=False)[1:-1]}, key=len, reverse=True)
        )


def scrub(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, MASK)
    return text
