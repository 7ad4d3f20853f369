"""What an order costs. It has a bug, for `ratchet evolve` to find in the log."""

from typing import Any

DISCOUNTS = {"SPRING": 0.10, "STAFF": 0.25}


def total(order: dict[str, Any]) -> float:
    subtotal = sum(item["price"] * item["count"] for item in order["items"])
    discount = DISCOUNTS.get(order["coupon"], 0.0)
    return float(round(subtotal * (1 - discount), 2))
