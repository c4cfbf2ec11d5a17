"""The demo's tools. The shop is made up, and a refund moves no money."""

from typing import Annotated, Any

from pydantic import Field

from stretto_protocols import ToolError

OrderNumber = Annotated[str, Field(max_length=12)]

ORDERS: dict[str, dict[str, Any]] = {
    "A-1042": {"status": "shipped", "arrives": "Thursday", "item": "desk lamp", "charges": [39.0]},
    "A-1007": {"charges": [24.5, 24.5], "status": "delivered", "item": "kettle"},
}


def lookup_order(order: OrderNumber) -> dict[str, Any]:
    """Get the status and the charges of an order, by its number."""
    if order not in ORDERS:
        raise ToolError(f"There is no order {order}. Ask the customer for the order number.")
    return ORDERS[order]


def refund(order: OrderNumber, usd: float) -> str:
    """Pay an amount in US dollars back to the customer."""
    paid = sum(lookup_order(order)["charges"])
    if not 0 < usd <= paid:
        raise ToolError(f"A refund for {order} must be above $0 and at most ${paid:.2f}.")
    return f"Refunded ${usd:.2f} for order {order}."
