"""Pretraining episodes that look like use: few examples, and text that may hold nothing."""

import random
from collections.abc import Sequence
from dataclasses import replace

from ..data.augmentation import recase, swap_mentions
from ..data.types import Episode, Mention, Sentence, labels_of
from .source import Source

WAYS = (1, 1, 1, 2, 2, 3, 4, 6, 8, 12, 16)
SHOTS = (1, 1, 2, 3, 5, 5, 5, 8)
MOST_LABELS = 20
DISTRACTORS = 10
OPAQUE_NAMES = ("t {}", "label {}", "l {}", "type {}", "class {}", "e {}", "tag {}", "x {}", "{}")
SWAP_CHANCE = 0.15


def _name(level: str, rng: random.Random) -> str:
    """Names as users write them: a synonym, or longer, or plural."""
    synonyms, chance = level.split("|"), rng.random()
    name = synonyms[0] if rng.random() < 0.5 else rng.choice(synonyms)
    if chance < 0.04:
        return f"{name} name"
    if chance < 0.09 and name[-1] not in "hsxy":
        return f"{name}s"
    return name


def _with_more(
    source: Source,
    labels: list[str],
    sentences: Sequence[Sentence],
    share: float,
    rng: random.Random,
) -> list[str]:
    """`labels`, and a label for a share of the kinds of mention that none of them takes."""
    labels = list(labels)
    for label in labels_of(sentences):
        if (
            len(labels) < MOST_LABELS
            and not source.narrowest(label, labels)
            and rng.random() < share
        ):
            labels.append(source.level_of(label, rng))
    return labels


def draw_task(source: Source, rng: random.Random, with_items: bool = False) -> Episode:
    """Mentions of labels that are not wanted are negatives. Items are bare mentions, for lists."""
    wanted = source.topic(rng.choice(WAYS), rng)
    support = source.support(wanted, rng.choice(SHOTS), rng)
    query = source.query(wanted, support, rng)
    if with_items:
        levels = [*rng.choices(wanted, k=3), source.related(wanted[0], rng)]
        items = [source.mention_of(x, rng) for x in levels for _ in range(rng.randint(2, 4))]
        query = [*query[: 1 + len(query) * 2 // 3], *items]
    sentences = [*support, *query]
    if rng.random() < (0.6 if len(wanted) > 1 else 0.15):
        wanted = _with_more(source, wanted, support, 0.9, rng)
    if rng.random() < 0.1:
        wanted = _with_more(source, wanted, query, 0.3, rng)

    # The loss on names alone has more labels, some of which do not occur.
    listed = _with_more(source, wanted, sentences, rng.choice((1, 0.5, 0)), rng)
    rename = {label: source.narrowest(label, listed) or label for label in labels_of(sentences)}
    others = [source.related(rng.choice(wanted), rng) for _ in range(DISTRACTORS // 2)]
    others += [source.any_label(rng) for _ in range(DISTRACTORS // 2)]
    present = source.levels_in(sentences)
    glossary = {x: _name(x, rng) for x in [*listed, *(x for x in others if x not in present)]}

    def another(mention: Mention) -> Sentence | None:
        level = source.levels[mention.label][0]
        return source.mention_of(level, rng) if rng.random() < SWAP_CHANCE else None

    support, query = (
        [swap_mentions(s, another).relabel(rename) for s in part] for part in (support, query)
    )
    return Episode(support, query, {label: glossary[label] for label in wanted}, glossary)


def merged(episode: Episode, rng: random.Random) -> Episode:
    """Several labels as one, as in a catch-all label."""
    first, *others = chosen = rng.sample(list(episode.names), rng.randint(2, 3))
    name = rng.choice(("other", " or ".join(episode.names[label] for label in chosen)))
    rename = {x: first if x in others else x for x in labels_of([*episode.support, *episode.query])}
    support, query = ([s.relabel(rename) for s in x] for x in (episode.support, episode.query))
    names, glossary = (
        {label: words for label, words in labels.items() if label not in others} | {first: name}
        for labels in (episode.names, episode.glossary or {})
    )
    return Episode(support, query, names, glossary if name != "other" else {})


def opaque(episode: Episode, rng: random.Random) -> Episode:
    pattern = rng.choice(OPAQUE_NAMES)
    shown = (label for label in labels_of(episode.support) if label in episode.names)
    hidden = {label: pattern.format(rng.randrange(20)) for label in shown}
    return replace(episode, names={**episode.names, **hidden})


def as_terms(episode: Episode) -> Episode:
    """The support's mentions without their sentences, as a word list gives them."""
    terms = [
        Sentence(sentence.text(m), (Mention(0, m.end - m.start, m.label),), coverage=0.0)
        for sentence in episode.support
        for m in sentence.mentions
        if m.label in episode.names
    ]
    return replace(episode, support=terms)


def recased(episode: Episode, rng: random.Random) -> Episode:
    case, chance = str.lower if rng.random() < 0.9 else str.upper, rng.random()
    support = [recase(s, case) for s in episode.support] if chance < 0.6 else episode.support
    return replace(episode, support=support, query=[recase(s, case) for s in episode.query])
