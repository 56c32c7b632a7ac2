"""Episodes that only context can solve, in ordinary sentences."""

import random
import string
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from ..data.augmentation import swap_mentions
from ..data.types import Episode, Mention, Sentence
from .source import QUERY_WORDS, SUPPORT_WORDS, Source, take

SAMPLE = 150
Cue = Callable[[Sentence, Mention, int], str]


def _word_before(sentence: Sentence, mention: Mention, rank: int) -> str:
    words = [x.lower() for x in sentence.words[max(mention.start - 2, 0) : mention.start]]
    return next((word for word in reversed(words) if word not in ("the", "a", "an")), "")


def _word_after(sentence: Sentence, mention: Mention, rank: int) -> str:
    return "".join(sentence.words[mention.end : mention.end + 1]).lower()


def _rank(sentence: Sentence, mention: Mention, rank: int) -> str:
    return ("first", "second", "later")[min(rank, 2)]


def cued_episode(source: Source, rng: random.Random) -> Episode | None:
    """Mentions of one kind, of which only those with a certain cue are wanted."""
    level = source.any_label(rng)
    cue: Cue = rng.choice((_word_before, _word_before, _word_before, _word_after, _rank))
    sentences, holding = [], defaultdict(list)
    for sentence in rng.sample(source.holding[level], min(SAMPLE, len(source.holding[level]))):
        own = [m for m in sentence.mentions if level in source.levels[m.label]]
        if cue is not _rank or len(own) > 1:
            cued = tuple(m._replace(label=cue(sentence, m, i)) for i, m in enumerate(own))
            sentences.append(replace(sentence, mentions=cued))
            for label in dict.fromkeys(m.label for m in cued):
                holding[label].append(sentences[-1])
    usable = [label for label, found in holding.items() if label.isalpha() and len(found) >= 6]
    if not usable or len(holding) < 2:
        return None
    wanted = rng.sample(usable, min(len(usable), rng.choice((1, 1, 2, 3))))
    pools = [sentences, *(holding[label] for label in wanted)]
    shots = rng.choice((2, 3, 5, 5))
    support = take((rng.choice(x) for _ in range(shots) for x in pools[::-1]), SUPPORT_WORDS)
    drawn = (rng.choice(rng.choice(pools)) for _ in range(40))
    query = take((sentence for sentence in drawn if sentence not in support), QUERY_WORDS)
    name = level.split("|")[0]
    return Episode(support, query or support, {x: f"{x} {name}" for x in wanted}, {})


def coded(episode: Episode, source: Source, rng: random.Random) -> Episode:
    """Every mention becomes a made-up code or any word, which only context or shape can type."""
    alphabets = (string.ascii_uppercase, string.digits, string.digits, "-")
    alike, as_words = rng.random() < 0.6, rng.random() < 0.35

    @cache
    def shape(label: str) -> list[str]:
        runs = [rng.choice(alphabets[:2]), *rng.choices(alphabets, k=rng.randrange(3))]
        return [run for run in runs for _ in range(1 if run == "-" else rng.randint(2, 4))]

    def code(mention: Mention) -> Sentence:
        made_up = "".join(map(rng.choice, shape("" if alike else mention.label)))
        return Sentence((source.any_word(rng) if as_words else made_up,))

    support, query = ([swap_mentions(s, code) for s in x] for x in (episode.support, episode.query))
    return Episode(support, query, episode.names, {})


def with_own_names(episode: Episode, source: Source, rng: random.Random) -> Episode:
    """Where a label's examples are all proper names, its own name in the text is no mention."""
    common = {m.label for s in episode.support for m in s.mentions if not s.text(m)[0].istitle()}
    proper = {m.label for s in episode.support for m in s.mentions} - common

    def altered(sentence: Sentence) -> Sentence:
        wanted = [m for m in sentence.mentions if m.label in proper and m.label in episode.names]
        if not wanted or rng.random() < 0.6:
            return sentence
        chosen = rng.choice(wanted)
        extra = [source.any_word(rng)] * (rng.random() < 0.3)
        words = ["the", *(x.title() for x in (*extra, *episode.names[chosen.label].split()))]

        def own_name(mention: Mention) -> Sentence | None:
            return Sentence(tuple(words)) if mention == chosen else None

        swapped, at = swap_mentions(sentence, own_name), sentence.mentions.index(chosen)
        if swapped is sentence:
            return sentence
        return replace(swapped, mentions=swapped.mentions[:at] + swapped.mentions[at + 1 :])

    return replace(episode, query=[*map(altered, episode.query)], glossary={})
