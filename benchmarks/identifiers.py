"""A generated task: product codes beside order numbers that look like them."""

import random

from spacy_fewshot.data.types import Mention, Sentence

# The examples come from the first six templates.
TEMPLATES = [
    "Please add two of {P} to order {O} .",
    "Order {O} has not arrived yet .",
    "Is item {P} back in stock ?",
    "I was sent {P} by mistake in {O} .",
    "Can you cancel {O} and refund me ?",
    "The {P} charger stopped working after a week .",
    "Where is my order {O} ?",
    "Does part {P} fit the older model ?",
    "We shipped {O} on Monday without the {P} .",
    "What is the price of {P} in blue ?",
    "The invoice for {O} shows the wrong address .",
    "Thanks , everything came on 12 May .",
]


def _code(rng: random.Random, letters: int, digits: int) -> str:
    return "".join(
        [*rng.choices("ABCDEFGHKMNPRSTVXZ", k=letters), *rng.choices("0123456789", k=digits)]
    )


def generate(templates: list[str], rng: random.Random) -> list[Sentence]:
    """Both kinds are two letters and five digits, so only context tells them apart."""
    slots = {"{P}": "PRODUCT_CODE", "{O}": "ORDER_NUMBER"}
    return [
        Sentence(
            tuple(_code(rng, 2, 5) if word in slots else word for word in words),
            tuple(Mention(i, i + 1, slots[word]) for i, word in enumerate(words) if word in slots),
        )
        for words in map(str.split, templates)
    ]
