"""A stand-in for a shop's order system. Each refund that is paid adds a line to refunds.csv."""

import csv
from pathlib import Path

from stretto_patterns import ToolError

REFUNDS = Path(__file__).with_name("refunds.csv")
ORDERS = {
    "A17": {"item": "kettle", "price": 40, "charges": [40, 40], "status": "delivered on 3 May"},
    "B42": {"item": "desk lamp", "price": 25, "charges": [25], "status": "in transit, due on Friday"},
    "C90": {"item": "teapot", "price": 18, "charges": [18, 18], "status": "delivered on 9 May"},
}


def look_up_order(order: str) -> dict:
    """Get an order's price, charges and delivery status.

    Args:
        order: The number on the receipt: a letter and two digits.
    """
    if order not in ORDERS:
        raise ToolError(f"There is no order {order}. Ask the customer for the number on the receipt.")
    return ORDERS[order]


def refund(order: str, usd: float) -> str:
    """Pay money back to the customer.

    Args:
        order: The number on the receipt.
        usd: The amount in dollars.
    """
    charged = sum(look_up_order(order)["charges"])
    if not 0 < usd <= charged:
        raise ToolError(f"A refund on {order} must be above $0 and at most ${charged}.")
    with REFUNDS.open("a", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow([order, f"{usd:.2f}"])
    return f"Refunded ${usd:.2f} on {order}."
