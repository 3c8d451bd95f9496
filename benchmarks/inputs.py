"""Payloads of a given size, drawn at random: prose that JSON must escape, and rows of a table."""

import random

_WORDS = ["fare", "Zürich", '"aisle"', "seat", "東京", "C:\\trips", "to", "the", "gate\n", "12:45"]


def prose(size):
    """About `size` bytes, once it is JSON."""
    return " ".join(random.choices(_WORDS, k=size * 2 // 13))


def rows(size):
    """About `size` bytes, once they are JSON."""
    return [
        {"id": number, "label": prose(30), "price": random.randrange(4000) / 4, "tags": ["a", "b"]}
        for number in range(max(size // 86, 1))
    ]
