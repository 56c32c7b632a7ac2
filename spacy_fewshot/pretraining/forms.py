"""Generated episodes of forms and records, in which a value's key or place often decides."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..data.types import Episode, Sentence, words_in
from .pages import Page, Style, written
from .records import Cell, Template
from .source import QUERY_WORDS, SUPPORT_WORDS, Source, take
from .values import MAKERS, Draw

ROLES = (
    "first", "last", "previous", "next", "old", "new", "minimum", "maximum", "sender", "receiver",
    "opening", "closing", "planned", "actual", "home", "work", "buyer", "seller", "main", "other",
    "from", "to", "due", "paid", "issued", "expiry", "net", "gross", "left", "right", "arrival",
    "departure", "parent", "child", "before", "after", "created", "updated", "owner", "average",
)  # fmt: skip
AFFIXES = (*[("", "")] * 14, ("#", ""), ("No. ", ""), ("", " pcs"), ("", "x"), ("~", ""), ("$", ""))


@dataclass(frozen=True)
class Field:
    key: str
    label: str
    draw: Draw
    affixes: tuple[str, str]
    # What stands between its values if it has several, and whether those are one mention.
    between: str
    is_one_mention: bool
    chance: float

    def cell(self, key: str, rng: random.Random) -> Cell:
        values = [self.draw() for _ in range(rng.randint(1, 3) if self.between else 1)]
        parts: list[tuple[str, str | None]] = []
        for value in [self.between.join(values)] if self.is_one_mention else values:
            parts += [(self.between if parts else self.affixes[0], None), (value, self.label)]
        return Cell(key, [*parts, (self.affixes[1], None)])


def _kinds(source: Source, rng: random.Random) -> Iterator[tuple[str, Draw]]:
    """Kinds of value: the source's own mentions, generated values and runs of free text."""
    word = partial(source.any_word, rng)
    for level in source.topic(rng.randint(1, 4), rng):
        yield level, lambda level=level: written(source.mention_of(level, rng).words, rng)  # type: ignore[misc]
    for kind in rng.sample(list(MAKERS), rng.choice((0, 1, 2, 3, 4))):
        yield kind, MAKERS[kind](rng, word)
    if rng.random() < 0.4:
        case = rng.choice((str, str.title, str.capitalize))
        yield (
            "subject|note|heading|description",
            lambda: case(written(source.any_run(rng, 16), rng)),
        )


def _fields(source: Source, rng: random.Random) -> list[Field]:
    fields = []
    for kind, draw in _kinds(source, rng):
        name, count = rng.choice(kind.split("|")), rng.choice((1, 1, 1, 2, 2, 3, 4))
        by_role = count > 1 and rng.random() < 0.75
        for role in rng.sample(ROLES, count):
            role = role if rng.random() < 0.6 else source.any_word(rng)
            phrase = written(source.any_run(rng, 3), rng)
            key = rng.choice(
                (f"{role} {name}", f"{role} {name}", role, phrase, *[name] * (count == 1))
            )
            between = rng.choice((*[""] * 20, ", ", ", ", " and ", "; ", "\n", " - "))
            label = f"{role} {name}" if by_role else name
            chance = rng.choice((1, 1, 0.85, 0.5))
            fields.append(
                Field(key, label, draw, rng.choice(AFFIXES), between, rng.random() < 0.5, chance)
            )
    return rng.sample(fields, min(len(fields), 10))


def _reworded(key: str, source: Source, rng: random.Random) -> str:
    extra = source.any_word(rng)
    return rng.choice((key, key, key, key.split()[0], f"{key} {extra}", f"{extra} {key}"))


def _pages(fields: Sequence[Field], source: Source, rng: random.Random) -> Iterator[Sentence]:
    """Pages from one template or from many, with some prose among their fields."""
    shows_keys, varied = rng.random() < 0.75, rng.random() < 0.5
    template, prose = Template(rng.random(), shows_keys), rng.choice((0, 0, 0.5))
    rows, upper = rng.choice((1, 1, 1, 1, 1, 1, 2, 3)), rng.random() < 0.1
    while True:
        page = Page(rng, Style())
        shown = [field for field in fields if rng.random() < field.chance] or [fields[0]]
        keys = [field.key for field in shown]
        if varied:
            template = Template(rng.random(), shows_keys)
        if varied and shows_keys:
            rng.shuffle(shown)
            keys = [_reworded(field.key, source, rng) for field in shown]
        for is_prose in rng.sample((False, True), 2):
            if not is_prose:
                pairs = list(zip(shown, keys, strict=True))
                template.write(page, [[x.cell(key, rng) for x, key in pairs] for _ in range(rows)])
            elif rng.random() < prose:
                sentence = rng.choice(source.sentences)
                named = words_in(sentence.mentions)
                page.write(rng.choice(("\n", "\n\n")))
                page.write_sentence(replace(sentence, mentions=(), unknown=named))
        if upper and len(page.text.upper()) == len(page.text):
            page.text = page.text.upper()
        yield page.read()


def form_episode(source: Source, rng: random.Random) -> Episode:
    fields = _fields(source, rng)
    pages = _pages(fields, source, rng)
    support = take(pages, SUPPORT_WORDS, rng.choice((1, 2, 3, 5, 5, 8)))
    labels = sorted({m.label for page in support for m in page.mentions})
    wanted = rng.sample(labels, min(len(labels), rng.choice((1, 2, 3, 4, 6, 10))))
    return Episode(support, take(pages, QUERY_WORDS, 12), {x: x.lower() for x in wanted}, {})
