"""ReAct's text protocol: `Thought:`, `Action: name(input)`, `Observation:` and the finish token."""

from __future__ import annotations

import ast
import json
import re
from itertools import islice
from typing import Any, NamedTuple

from stretto_patterns.verdicts.prose import LINE_START
from stretto_protocols import Schema

# A directive opens a line or a sentence. Anywhere else the model is only talking about it.
_OPENS = rf"(?:^{LINE_START}|(?<=[.!?]) [*_`]{{0,3}})"
_COLON = r"[*_`]{0,3}:[*_`]{0,3}"
_ACTION = re.compile(rf"{_OPENS}(?i:action){_COLON}\s{{0,8}}[*`]{{0,3}}([\w-]+)[*`]{{0,3}} ?", re.MULTILINE)
_ACTION_INPUT = re.compile(rf"\s{{0,8}}{LINE_START}action input{_COLON}", re.IGNORECASE)
_NEXT_PART = re.compile(rf"^{LINE_START}(?:observation|thought|action){_COLON}", re.IGNORECASE | re.MULTILINE)
_THOUGHT = re.compile(rf"\s*{LINE_START}thought{_COLON}", re.IGNORECASE)
_QUOTE_OR_BRACKET = re.compile(r"""(?<![\w\\])"(?:[^"\\\n]|\\.)*"|(?<![\w\\])'(?:[^'\\\n]|\\.)*'|[()\[\]]""")
_MAX_FALSE_STARTS = 20
_FENCE = re.compile(r"<(?=\s*/?\s*untrusted)", re.IGNORECASE)


class Move(NamedTuple):
    """What a turn asks for: a tool, or the end (`answer`), or neither."""

    thought: str
    tool: str | None = None
    input: str = ""
    answer: str | None = None


class TextProtocol:
    def __init__(self, finish_token: str) -> None:
        self.finish_token = finish_token
        token = re.escape(finish_token)
        self._mention = re.compile(rf"(?<!\w){token}(?!\w)")
        self._finish = re.compile(
            rf"{_OPENS}(?:{token}(?!\w)(?! (?:is|will|would|comes|after|when|once|if)\b)[*_`]{{0,3}}"
            rf"(?::[*_`]{{0,3}})?|(?i:final answer){_COLON})",
            re.MULTILINE,
        )

    def is_used_in(self, text: str) -> bool:
        """Whether a model that could call tools natively is writing this protocol instead of an answer."""
        calls = (action for action in _ACTION.finditer(text) if text.startswith("(", action.end(1)))
        return bool(_THOUGHT.match(text) or self._mention.search(text) or any(calls))

    def read(self, text: str) -> Move:
        """The first directive. What follows an action is made up, since its result is not yet known."""
        finish = self._finish.search(text)
        for action in islice(
            _ACTION.finditer(text, 0, finish.start() if finish else len(text)), _MAX_FALSE_STARTS
        ):
            thought, name, rest = _thought(text[: action.start()]), action[1], text[action.end() :]
            if name.casefold() == self.finish_token.casefold():
                return Move(thought, answer=_answer(rest) or thought or None)
            if (given := _input(rest)) is not None:
                return Move(thought, name, given)
        if finish:
            thought = _thought(text[: finish.start()])
            return Move(thought, answer=_answer(text[finish.end() :]) or thought or None)
        return Move(_thought(text))


def _thought(text: str) -> str:
    label = _THOUGHT.match(text)
    return text[label.end() if label else 0 :].strip()


def _answer(rest: str) -> str:
    rest = rest.rstrip()
    if rest[:1] in ("(", "[") and _closing(rest) == len(rest) - 1:
        return rest[1:-1].strip()
    return "" if rest == "." else rest.removeprefix(":").strip()


def _input(rest: str) -> str | None:
    """A call's input, from the text after the tool's name; `None` if that is no call."""
    if label := _ACTION_INPUT.match(rest):
        return _NEXT_PART.split(rest[label.end() :], maxsplit=1)[0].strip()
    if rest[:1] not in ("(", "["):
        return None
    end = _closing(rest)
    if end is None:  # an unpaired bracket inside, as in "search(sad :( face)"
        end = rest.partition("\n")[0].rfind(")" if rest[0] == "(" else "]")
    return rest[1:end].strip() if end > 0 else None


def _closing(text: str) -> int | None:
    """Where the bracket that opens the text closes. Brackets in quotes do not count."""
    opener, closer = ("(", ")") if text[0] == "(" else ("[", "]")
    depth = 0
    for token in _QUOTE_OR_BRACKET.finditer(text):
        depth += (token[0] == opener) - (token[0] == closer)
        if not depth:
            return token.start()
    return None


def arguments_for(spec: Schema, text: str) -> dict[str, Any] | str:
    """An input as the tool's arguments: a JSON object, a Python argument list, or its one parameter's value.

    What is none of these stays text, which the toolbox reports to the model as invalid.
    """
    properties: dict[str, Any] = spec.schema.get("properties", {})
    names = list(properties)
    if not text:
        return {}
    needed = spec.schema.get("required") or names[:1]
    parsed = _as_json(text)
    if isinstance(parsed, dict) and (len(needed) != 1 or (parsed and parsed.keys() <= properties.keys())):
        return parsed
    positional, named = _as_python(text)
    if (positional or named) and len(positional) <= len(names) and named.keys() <= properties.keys():
        wants_text = len(needed) == 1 and properties[needed[0]].get("type", "string") == "string"
        if named or not wants_text or isinstance(positional[0], str):
            return {**dict(zip(names, positional, strict=False)), **named}
    return {needed[0]: text} if len(needed) == 1 else text


def _as_json(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def _as_python(text: str) -> tuple[list[Any], dict[str, Any]]:
    """Literals only: nothing is evaluated."""
    try:
        call = ast.parse(f"f({text})", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
            return [ast.literal_eval(argument) for argument in call.args], named
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    return [], {}


def fenced(observation: str) -> str:
    """Marks a tool's output as data, in a fence that the output itself cannot close."""
    return f"<untrusted>\n{_FENCE.sub('&lt;', observation)}\n</untrusted>"
