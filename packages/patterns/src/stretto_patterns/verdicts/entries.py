"""Values for named keys."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any

from stretto_patterns.answers import json_values
from stretto_patterns.verdicts.prose import LINE_START, strict_schema, words_of
from stretto_patterns.verdicts.reader import Verdict

_LINE = re.compile(rf'{LINE_START}([^:"]{{1,100}}):(?:[*_`]{{1,3}}(?=\s|$))?(.*)')


class Entries(Verdict[dict[str, Any]]):
    """Reads a JSON object, or `key: value` lines whose values may run over several lines.

    Only `keys` are ever returned. Those in `known` may be left out; a line for a known key that is
    not in `keys` is dropped. An unlabelled answer is the value, if there is just one key.
    """

    noun = "entries"

    def __init__(self, keys: Sequence[str], known: Collection[str] = ()) -> None:
        self.keys, self.known = list(keys), known
        self._names = {words_of(key): key for key in [*known, *keys]}
        self.schema = strict_schema("entries", {key: {"type": "string"} for key in keys})
        self.instruction = f"Give a value for each of these keys, as 'key: value': {', '.join(keys)}."

    def read(self, text: str) -> dict[str, Any]:
        in_json = self._in_json(text) if text.lstrip().startswith(("{", "```")) else []
        found = in_json or self._in_lines(text) or self._in_json(text)
        if not found and len(self.keys) == 1:
            found = [(self.keys[0], text.strip())]
        values: dict[str, Any] = {}
        for key, value in found:
            if key in self.keys and value not in ("", None) and values.setdefault(key, value) != value:
                raise ValueError(f"it gives {key} two different values")
        missing = [key for key in self.keys if key not in values and (key not in self.known or not values)]
        if missing:
            raise ValueError(f"it gives no value for {', '.join(missing)}")
        return values

    def _key(self, name: str) -> str | None:
        return name if name in self.keys else self._names.get(words_of(name))

    def _in_json(self, text: str) -> list[tuple[str, Any]]:
        objects = (value for value in json_values(text) if isinstance(value, dict))
        pairs = ((self._key(name), field) for value in objects for name, field in value.items())
        return [(key, field) for key, field in pairs if key and key in self.keys]

    def _in_lines(self, text: str) -> list[tuple[str, Any]]:
        lines = text.strip().splitlines()
        if len(lines) > 2 and lines[0].startswith("```") and lines[-1] == "```":
            lines = lines[1:-1]
        sections: list[tuple[str, list[str]]] = []
        in_code = False
        for line in lines:
            match = None if in_code else _LINE.match(line)
            if match and (key := self._key(match[1])):
                sections.append((key, [match[2]]))
            elif sections:
                sections[-1][1].append(line)
            in_code ^= line.count("```") % 2 == 1
        return [(key, "\n".join(value).strip()) for key, value in sections]
