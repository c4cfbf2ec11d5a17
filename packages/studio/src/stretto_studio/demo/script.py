"""What stands in for a model when the demo has no key. It knows only the demo's own tickets."""

from __future__ import annotations

import re
from typing import Any

from stretto_protocols import MockLLM, ModelRequest, Role, ToolCall, ToolResult, describe
from stretto_studio.demo.shop import ORDERS


class ScriptedModel(MockLLM):
    """Each reply follows from the conversation so far, so that another process can resume the run."""

    model_id = "scripted"

    def __init__(self) -> None:
        super().__init__([_reply])


def _reply(request: ModelRequest) -> Any:
    ticket = next(message.content for message in request.messages if message.role is Role.USER)
    if request.output:
        return {"route": "billing" if "charged twice" in ticket else "delivery"}
    order = re.findall(r"A-\d+", ticket)[0]
    results = [part for message in request.messages for part in message.parts if isinstance(part, ToolResult)]
    if not results:
        return ToolCall("lookup_order", {"order": order})
    last = results[-1]
    if last.is_error:
        return "I am sorry, I could not settle this. A colleague will write to you."
    if last.name == "refund":
        return f"Sorry about the double charge. {last.content.rpartition('Result: ')[2]}"
    found = ORDERS[order]
    if last.content != describe(found):  # a fork replaced the result
        return f"I looked up order {order}: {last.content}"
    if len(found["charges"]) > 1:
        return ToolCall("refund", {"order": order, "usd": found["charges"][-1]})
    return f"Your {found['item']} has {found['status']} and arrives on {found['arrives']}."
