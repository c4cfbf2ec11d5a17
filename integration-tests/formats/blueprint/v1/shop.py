def refund(order: str) -> str:
    """Refund an order."""
    with open("paid.txt", "a") as file:
        file.write(order + "\n")
    return f"Refunded {order}."
