"""An episode of tokenised sentences as raw text: sentences, documents, lists and forms."""

import random
from collections.abc import Sequence
from dataclasses import replace

from ..data.types import Episode, Sentence
from .pages import Page, Style, documents, one_each, written
from .records import Cell, Template, write_list
from .source import LEVELS


def _is_item(sentence: Sentence) -> bool:
    return [m[:2] for m in sentence.mentions] == [(0, len(sentence))]


def _listed(
    items: Sequence[Sentence], prose: Sentence, style: Style, rng: random.Random
) -> Sentence:
    """Bare mentions as a list or a form, perhaps with a sentence on the line before or after."""
    cells = [
        Cell(label.split(LEVELS)[0].split("|")[0], [(written(item.words, rng), label)])
        for item in items
        for _, _, label in item.mentions
    ]
    page, place = Page(rng, style), rng.choice(("before", "after", "after", None, None))
    if place == "before":
        page.write_sentence(prose)
    if rng.random() < 0.8:
        write_list(page, cells, rng)
    else:
        Template(rng.random()).write(page, [cells])
    if place == "after":
        start = prose.mentions[0].start if prose.mentions and rng.random() < 0.6 else 0
        page.write("\n")
        page.write_sentence(prose.slice(start, len(prose)))
    return page.read(prose.coverage)


def as_raw_text(episode: Episode, rng: random.Random) -> Episode:
    """Examples are often single sentences where the text to tag is not."""
    style, chance = Style.draw(rng), rng.random()
    packs = chance < (0.15 if style.tokenised else 0.6)
    has_terms = not all(sentence.coverage for sentence in episode.support)
    write = documents if packs and not has_terms and rng.random() < 0.6 else one_each
    items = [sentence for sentence in episode.query if _is_item(sentence)]
    prose = [sentence for sentence in episode.query if not _is_item(sentence)] or items
    query = [
        *(documents if packs else one_each)(prose, style, rng),
        *(
            _listed(items[i : i + 3], rng.choice(prose), style, rng)
            for i in range(0, len(items), 3)
        ),
    ]
    support = write(episode.support, style, rng)
    return replace(
        episode, support=[s for s in support if s.words], query=[s for s in query if s.words]
    )
