"""How much of a window a text takes, and making one fit."""

from __future__ import annotations

import re

from stretto_compress.compressor import MessageCompressor
from stretto_compress.text.prose import CUT
from stretto_protocols import Image, Message, ModelRequest, Reasoning, ToolCall, describe

_MESSAGE_TOKENS = 4
_PART_TOKENS = 12
_IMAGE_TOKENS = 1_600
_DENSE = re.compile(r"[^a-zA-Z ]+")


def text_size(text: str) -> int:
    """Tokens, erring upwards. Digits, punctuation and other scripts take far more than English letters."""
    dense = "".join(_DENSE.findall(text))
    extra_bytes = 0 if dense.isascii() else len(dense.encode("utf-8", "replace")) - len(dense)
    return (len(text) + len(dense) + extra_bytes + 3) // 4


def size(message: Message) -> int:
    return message.derived("compaction_size", _measure)


def _measure(message: Message) -> int:
    tokens = _MESSAGE_TOKENS + text_size(message.content) + _PART_TOKENS * len(message.parts)
    for part in message.parts:
        if type(part) is Image:
            tokens += _IMAGE_TOKENS
        elif type(part) is ToolCall:
            tokens += text_size(part.name + describe(part.arguments))
        elif type(part) is Reasoning:
            # Sealed reasoning counts as its plain text, which is shorter than its cipher.
            tokens += max(text_size(part.text), len(describe(part.data)) // 6)
    return tokens


def schemas_size(request: ModelRequest) -> int:
    schemas = [*request.tools, request.output] if request.output else request.tools
    return sum([len(schema.text) // 3 for schema in schemas])


def fit(text: str, tokens: int, query: str | None) -> str:
    """The text in at most `tokens`: by its best sentences, or failing that by its two ends."""
    whole = text_size(text)
    if whole <= tokens:
        return text
    for margin in (0.95, 0.7):
        shorter = MessageCompressor(max(tokens, 1) * margin / whole).compress(text, query).compressed
        if (left := text_size(shorter)) <= tokens:
            return shorter
    length = len(shorter)
    while length:
        length = int(length * min(0.9, tokens / left))
        ends = f"{shorter[: length * 3 // 4]} {CUT} {shorter[len(shorter) - length // 4 :]}"
        if (left := text_size(ends)) <= tokens:
            return ends
    return CUT
