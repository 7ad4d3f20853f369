"""Prints a receipt. It has a bug, for `ratchet evolve` to find in till.log."""


def receipt_line(name, price):
    return name + ": " + price


if __name__ == "__main__":
    print(receipt_line("tea", 3))
    print(receipt_line("jam", 4))
