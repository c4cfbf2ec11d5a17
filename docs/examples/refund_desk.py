"""A support desk whose refund waits for a person, and is paid once however often the run is resumed."""

from stretto_compress import CostBudget
from stretto_patterns import Agent, MockLLM, PIIGuard, RunPaused, Supervisor, ToolCall, tool
from stretto_trace import Journal


@tool(idempotent=True)
def look_up(order: str) -> dict:
    """Find an order's charges."""
    return {"order": order, "charges": [40, 40]}


@tool(approval=lambda arguments: arguments["usd"] > 25)
def refund(order: str, usd: float) -> str:
    """Pay money back."""
    print(f"Paying ${usd:.2f} back on {order}")
    return "refunded"


# For a real model: llm = stretto_providers.model("openai:gpt-5-mini")
llm = MockLLM(
    [
        "billing",
        ToolCall("look_up", {"order": "A17"}),
        ToolCall("refund", {"order": "A17", "usd": 40}),
        "We have refunded the second charge.",
    ]
)
desk = Supervisor(
    Agent("triage", llm),
    {
        "billing": Agent("billing", llm, "Settle billing problems.", tools=[look_up, refund]),
        "delivery": Agent("delivery", llm, "Say where an order is.", tools=[look_up]),
    },
)
desk.set_guardrails([PIIGuard()]).set_budget(CostBudget(usd=0.25)).set_journal(Journal("runs.db"))

try:
    result = desk.run_sync("I was charged twice for A17.", run_id="ticket-17")
except RunPaused as pause:
    print(pause.pending[0].prompt, "Yes.")
    result = desk.resume_sync("ticket-17", {pause.pending[0].id: True})
print(result.output)
