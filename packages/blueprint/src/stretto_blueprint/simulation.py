"""Stand-ins for models and tools, so that a blueprint can be tried with no key and no side effect."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

from stretto_blueprint.schema import ToolSpec
from stretto_protocols import Message, MockLLM, ModelRequest, Role, Schema, ToolCall, current_scope, describe

LABEL = "[simulated]"

_FORMATS = {
    "date": "2000-01-01",
    "time": "12:00:00Z",
    "date-time": "2000-01-01T12:00:00Z",
    "email": "someone@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "ipv4": "192.0.2.1",
}
# A plan's parts name each other, which no sample of its schema would.
_TEAM_PLAN = {
    "agents": [{"name": "worker", "system_prompt": LABEL}],
    "subtasks": [{"id": "work", "task": LABEL, "agents": ["worker"]}],
}
_SURE = {"self_confidence": 1, "uncertain_about": [], "outside_my_capability": False}
_SET_ANSWERS = {"TeamPlan": _TEAM_PLAN, "self_rating": _SURE}
_MOST_ITEMS = 1_000
_MOST_CHARS = 100_000


class SimulatedModel(MockLLM):
    """Calls each of its tools once, then answers in the shape that it is asked for.

    An answer depends only on the request, so a simulated run can be resumed in another process.
    """

    model_id = "simulated"

    def __init__(self, agent: str = "agent", promised: Mapping[str, Any] | None = None) -> None:
        """`promised` has, by workflow, the JSON Schema that its contract holds the answer to."""
        super().__init__([self._answer])
        self.agent, self.promised = agent, promised or {}

    def _plain_answer(self) -> str:
        scope = current_scope()
        while scope and not (scope.kind == "pattern" and scope.name in self.promised):
            scope = scope.parent
        if scope is None:
            return f"{LABEL} An answer from {self.agent}."
        value = sample(self.promised[scope.name])
        return value if isinstance(value, str) else describe(value)

    def _answer(self, request: ModelRequest) -> Any:
        asked = next(
            (each for each in reversed(request.messages) if each.role is Role.USER), Message.user("")
        )
        if request.tools and request.messages[-1].role is not Role.TOOL:
            return [ToolCall(tool.name, sample(tool.schema, asked.content)) for tool in request.tools]
        if request.output and request.output.name in _SET_ANSWERS:
            return _SET_ANSWERS[request.output.name]
        if request.output:
            return describe(sample(request.output.schema, asked.content))
        answer = self._plain_answer()
        if "'Action: " in asked.content:  # ReAct, calling tools through text
            answer = f"Final answer: {answer}"
        return answer[: 4 * (request.settings.max_tokens or len(answer))]


class StandInTool:
    """Takes any arguments and does nothing. It returns the tool's `example`, if there is one."""

    idempotent, timeout = True, None

    def __init__(self, name: str, spec: ToolSpec | None = None) -> None:
        spec = spec or ToolSpec()
        self.spec = Schema(name, {"type": "object", "properties": {}}, spec.description or "A stand-in.")
        self.approval: Any = spec.approval
        self.read_only = bool(spec.read_only)
        self._result = f"{LABEL} {name} did not run." if spec.example is None else spec.example

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return arguments

    async def invoke(self, arguments: dict[str, Any]) -> Any:
        return self._result


def sample(schema: Any, prompt: str = "") -> Any:
    """A value that fits a JSON Schema: its own example, else one that lets a pattern finish."""
    if not isinstance(schema, Mapping):
        return LABEL
    if "const" in schema:
        return schema["const"]
    if schema.get("examples"):
        return schema["examples"][0]
    if "enum" in schema:
        return _choose(schema["enum"], prompt)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return sample(options[0], prompt)
    kind = schema.get("type", "object" if "properties" in schema else "string")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            fields = {**dict.fromkeys(schema.get("required", ())), **schema.get("properties", {})}
            return {key: sample(inner, prompt) for key, inner in fields.items()}
        case "array":
            return _items(schema, prompt)
        case "integer" | "number" as number:
            return _number(schema, number == "integer")
        case "boolean":
            return True
        case "null":
            return None
    text = _FORMATS.get(schema.get("format", ""), LABEL)
    return text.ljust(min(schema.get("minLength", 0), _MOST_CHARS), ".")[: schema.get("maxLength")]


def _choose(choices: list[Any], prompt: str) -> Any:
    """A prompt lists every route alike, so one that it mentions more often is in the input."""
    if "FINISH" in choices:
        return "FINISH"
    if choices and all(type(choice) in (int, float) for choice in choices):
        return max(choices)  # so that a score passes

    def mentions(choice: Any) -> int:
        return len(re.findall(rf"\b{re.escape(str(choice))}\b", prompt, re.IGNORECASE))

    return max(choices, key=mentions, default=None)


def _items(schema: Mapping[str, Any], prompt: str) -> list[Any]:
    """One item for each choice that an item has, so that a plan uses every worker."""
    item = schema.get("items")
    items = [sample(item, prompt)]
    if isinstance(item, Mapping):
        fields = item.get("properties", {}).items()
        key = next((key for key, inner in fields if isinstance(inner, Mapping) and "enum" in inner), None)
        if key is not None:
            items = [{**items[0], key: choice} for choice in item["properties"][key]["enum"]]
        items = list(item.get("enum", items))
    items += items[-1:] * (min(schema.get("minItems", 0), _MOST_ITEMS) - len(items))
    return items[: schema.get("maxItems")]


def _number(schema: Mapping[str, Any], whole: bool) -> float:
    """The highest that is allowed, so that a score passes."""
    low = schema.get("minimum", schema.get("exclusiveMinimum"))
    value: float = 1 if low is None else max(1, math.floor(low) + 1)
    if "maximum" in schema:
        value = schema["maximum"]
    elif (high := schema.get("exclusiveMaximum")) is not None:
        value = math.ceil(high) - 1 if whole or low is None else (low + high) / 2
    return math.floor(value) if whole else value
