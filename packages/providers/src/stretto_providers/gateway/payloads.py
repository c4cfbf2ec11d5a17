"""JSON and server-sent events as bytes.

JavaScript clients that cut a string inside a character send half a surrogate pair. That is valid JSON,
which orjson refuses, so such bodies take the standard library's slower path.
"""

from __future__ import annotations

import json
from typing import Any

from stretto_providers.gateway.extra import require
from stretto_providers.wire.common import Json


def parse(data: bytes | str) -> Any:
    orjson = require("orjson")
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        return json.loads(data, parse_constant=_refuse)


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a JSON number")


def render(value: Any) -> bytes:
    orjson = require("orjson")
    try:
        data: bytes = orjson.dumps(value)
        return data
    except orjson.JSONEncodeError:
        return json.dumps(value, separators=(",", ":")).encode()


def data_frame(event: Json) -> bytes:
    return b"data: %b\n\n" % render(event)


def named_frame(event: Json) -> bytes:
    # The name comes from the data, which may be an upstream's: it must stay on one line.
    return b"event: %b\ndata: %b\n\n" % (render(event.get("type", "message"))[1:-1], render(event))
