"""An episode of tokenised sentences as raw text: sentences, documents, lists and forms."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..data.types import Episode, Sentence
from .pages import Page, Style, documents, one_each, written
from .records import Cell, Template, write_list
from .source import LEVELS


def _listed(sentences: Sequence[Sentence], style: Style, rng: random.Random) -> Sentence:
    """The mentions of all sentences but the first, as lists or a form, beside that first one."""
    cells = defaultdict(list)
    for sentence in sentences[1:]:
        for m in sentence.mentions:
            key = m.label.split(LEVELS)[0].split("|")[0]
            cells[m.label].append(Cell(key, [(written(sentence.text(m), rng), m.label)]))
    page, prose_first = Page(rng, style), rng.random() < 0.5
    if prose_first or not cells:
        page.write_sentence(sentences[0])
    if rng.random() < 0.6:
        for items in cells.values():
            write_list(page, items, rng)
    elif row := [cell for items in cells.values() for cell in items]:
        Template(rng.random()).write(page, [rng.sample(row, len(row))])
    if cells and not prose_first and rng.random() < 0.5:
        page.write("\n")
        page.write_sentence(sentences[0])
    return page.read(sentences[0].coverage)


def as_raw_text(episode: Episode, rng: random.Random, may_list: bool) -> Episode:
    """Examples are often single sentences where the text to tag is not."""
    style, chance = Style.draw(rng), rng.random()
    packs = not style.tokenised and chance < 0.6 or chance < 0.15
    has_terms = not all(sentence.coverage for sentence in episode.support)
    write = documents if packs and not has_terms and rng.random() < 0.6 else one_each
    support, query, lists = list(write(episode.support, style, rng)), episode.query, []
    if may_list and not style.tokenised and rng.random() < 0.3:
        half = (len(query) + 1) // 2
        lists = [_listed(query[i : i + 4], style, rng) for i in range(half, len(query), 4)]
        query = query[:half]
    query = [*(documents if packs else one_each)(query, style, rng), *lists]
    support, query = ([s for s in part if s.words] for part in (support, query))
    return replace(episode, support=support, query=query)
