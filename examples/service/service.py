"""Prices each order that is moved into inbox/, or only the orders that are named as arguments."""

import json
import logging
import sys
import time
from pathlib import Path

import pricing


def handle(text: str) -> None:
    order = json.loads(text)
    total = pricing.total(order)
    quality = 10 if total == order["quoted"] else 3
    logging.info("priced order %s at %.2f quality=%d", order["id"], total, quality)


def serve(inbox: Path) -> None:
    inbox.mkdir(exist_ok=True)
    logging.info("ready")
    while True:
        for file in sorted(inbox.glob("*.json")):
            text = file.read_text()
            file.unlink()
            handle(text)
        time.sleep(0.05)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s [%(process)d] %(levelname)s %(message)s")
    for name in sys.argv[1:]:
        handle(Path(name).read_text())
    if not sys.argv[1:]:
        serve(Path("inbox"))
