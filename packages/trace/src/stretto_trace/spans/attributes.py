"""The names and attributes of spans: OpenTelemetry's GenAI conventions, and our own."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

Attributes = dict[str, Any]


class StrettoAttributes:
    """The `stretto.*` span attributes."""

    RUN_ID = "stretto.run.id"
    STEP_ID = "stretto.step.id"
    STEP_KIND = "stretto.step.kind"
    STATUS = "stretto.status"
    INPUT = "stretto.input"
    OUTPUT = "stretto.output"
    PATTERN_TYPE = "stretto.pattern.type"
    PATTERN_ROUNDS = "stretto.pattern.rounds"
    PATTERN_CONSENSUS = "stretto.pattern.consensus"
    PATTERN_ESCALATED = "stretto.pattern.escalated"
    AGENT_NAME = "stretto.agent.name"
    AGENT_ROLE = "stretto.agent.role"
    ROUTER_DIFFICULTY = "stretto.router.difficulty"
    ROUTER_SELECTED_MODEL = "stretto.router.selected_model"
    ROUTER_COST_ESTIMATE = "stretto.router.cost_estimate"
    ROUTER_ALTERNATIVES = "stretto.router.alternatives"
    ROUTER_CATEGORY = "stretto.router.category"
    COMPRESS_INPUT_TOKENS = "stretto.compress.input_tokens"
    COMPRESS_OUTPUT_TOKENS = "stretto.compress.output_tokens"
    COMPRESS_SAVINGS_PCT = "stretto.compress.savings_pct"
    COST_TOTAL_USD = "stretto.cost.total_usd"
    USAGE_ESTIMATED = "stretto.usage.estimated"
    EXEC_DURATION_MS = "stretto.exec.duration_ms"
    EXEC_TOKEN_ESTIMATE = "stretto.exec.token_estimate"
    EXEC_OUTPUT_LENGTH = "stretto.exec.output_length"


A = StrettoAttributes

_OPERATIONS = {"model": "chat", "tool": "execute_tool", "agent": "invoke_agent", "pattern": "invoke_workflow"}
_PROVIDERS = {"gemini": "gcp.gemini"}
_SETTINGS = ("max_tokens", "temperature", "top_p", "seed")

# Payload keys that become attributes as they are, by step kind or event type.
_COPIED: dict[str, dict[str, str]] = {
    "model": {
        "stream": "gen_ai.request.stream",
        "response_id": "gen_ai.response.id",
        "response_model": "gen_ai.response.model",
        "first_chunk_seconds": "gen_ai.response.time_to_first_chunk",
    },
    "tool": {
        "tool": "gen_ai.tool.name",
        "call_id": "gen_ai.tool.call.id",
        "arguments": "gen_ai.tool.call.arguments",
        "output": "gen_ai.tool.call.result",
    },
    "agent": {"agent_name": "gen_ai.agent.name", "input": A.INPUT, "output": A.OUTPUT},
    "pattern": {
        "name": "gen_ai.workflow.name",
        "input": A.INPUT,
        "output": A.OUTPUT,
        "token_estimate": A.EXEC_TOKEN_ESTIMATE,
        "output_length": A.EXEC_OUTPUT_LENGTH,
    },
    "question": {"question": A.INPUT, "output": A.OUTPUT},
    "function": {"output": A.OUTPUT},
    "step": {"output": A.OUTPUT},
    "provider_call": {"model": "gen_ai.request.model", "output_length": A.EXEC_OUTPUT_LENGTH},
    "routing_decision": {
        "difficulty": A.ROUTER_DIFFICULTY,
        "selected_model": A.ROUTER_SELECTED_MODEL,
        "estimated_cost": A.ROUTER_COST_ESTIMATE,
    },
    "compression": {
        "original_tokens": A.COMPRESS_INPUT_TOKENS,
        "compressed_tokens": A.COMPRESS_OUTPUT_TOKENS,
        "savings_pct": A.COMPRESS_SAVINGS_PCT,
    },
}
_USAGE = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_write.input_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
    "estimated": A.USAGE_ESTIMATED,
}
_METADATA = {"rounds": A.PATTERN_ROUNDS, "consensus": A.PATTERN_CONSENSUS, "escalated": A.PATTERN_ESCALATED}


def opening(kind: str, data: Mapping[str, Any]) -> tuple[str, Attributes]:
    """A span's name, and the attributes that say what it is. `data` is an exported event."""
    payload = data["payload"]
    subject = next(filter(None, map(payload.get, ("tool", "model", "name"))), None)
    subject = str(subject or data["agent_name"] or data["pattern_type"] or "")
    attributes = {
        "gen_ai.operation.name": _OPERATIONS.get(kind),
        A.RUN_ID: data["run_id"],
        A.STEP_ID: data["step_id"],
        A.STEP_KIND: kind,
        A.AGENT_NAME: data["agent_name"] or None,
        A.PATTERN_TYPE: data["pattern_type"] or None,
    }
    if kind == "model":
        vendor, _, model = subject.partition(":")
        subject = attributes["gen_ai.request.model"] = model or vendor
        attributes["gen_ai.provider.name"] = _PROVIDERS.get(vendor, vendor)
    return f"{_OPERATIONS.get(kind, kind)} {subject}".rstrip(), attributes


def details(kind: str, payload: Mapping[str, Any]) -> Attributes:
    """What an exported payload adds to its span. It holds content only if that was asked for."""
    found = _renamed(payload, _COPIED.get(kind, {}))
    if kind in ("model", "pattern") and (usage := payload.get("usage")):
        found[A.COST_TOTAL_USD] = usage.get("cost")
        if kind == "model":  # only here, or a backend would count the tokens twice
            found |= _renamed(usage, _USAGE)
    if kind == "model":
        found |= _renamed(payload.get("settings"), {key: f"gen_ai.request.{key}" for key in _SETTINGS})
        if reason := payload.get("finish_reason"):
            found["gen_ai.response.finish_reasons"] = (reason,)
        if "messages" in payload:
            found["gen_ai.input.messages"] = [_message(message) for message in payload["messages"]]
        if "message" in payload:
            found["gen_ai.output.messages"] = [{**_message(payload["message"]), "finish_reason": reason}]
    elif kind == "pattern":
        found |= _renamed(payload.get("metadata"), _METADATA)
    elif kind == "routing_decision":
        found[A.ROUTER_ALTERNATIVES] = ", ".join(map(str, payload.get("alternatives") or ()))
    return found


def as_attributes(values: Mapping[str, Any]) -> Attributes:
    """Unknown values are left out, and structures become JSON text."""
    return {
        key: json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
        for key, value in values.items()
        if value is not None
    }


def _renamed(source: object, names: Mapping[str, str]) -> Attributes:
    return (
        {name: source[key] for key, name in names.items() if key in source}
        if isinstance(source, dict)
        else {}
    )


def _message(message: Mapping[str, Any]) -> dict[str, Any]:
    parts = message.get("parts") or [{"type": "text", "text": message.get("content", "")}]
    return {"role": message.get("role"), "parts": [_part(part) for part in parts]}


def _part(part: Mapping[str, Any]) -> dict[str, Any]:
    match part["type"]:
        case "tool_call":
            return {key: part[key] for key in ("type", "id", "name", "arguments")}
        case "tool_result":
            return {"type": "tool_call_response", "id": part["call_id"], "response": part["content"]}
        case "image":  # inline bytes would make a span larger than collectors accept
            uri = part["url"].partition(",")[0] if part["url"].startswith("data:") else part["url"]
            return {"type": "uri", "modality": "image", "uri": uri}
    return {"type": part["type"], "content": part["text"]}
