"""Pretraining episodes that look like use: few examples, and text that may hold nothing."""

import json
import random
import string
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..data.augmentation import recase, swap_mentions
from ..data.corpus import read_sentences
from ..data.types import Episode, Mention, Sentence, labels_of
from ..errors import FewshotError
from .recipe import BROADER, Recipe, SourceOptions
from .source import LEAST_SENTENCES, LEVELS, Source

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


def _task(source: Source, rng: random.Random) -> Episode:
    """Mentions of labels that are not wanted are negatives."""
    wanted = source.topic(rng.choice(WAYS), rng)
    support = source.support(wanted, rng.choice(SHOTS), rng)
    query = source.query(wanted, support, rng)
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

    def another(mention: Mention) -> Sequence[str] | None:
        return source.other_words(mention, rng) if rng.random() < SWAP_CHANCE else None

    support, query = (
        [swap_mentions(s, another).relabel(rename) for s in part] for part in (support, query)
    )
    return Episode(support, query, {label: glossary[label] for label in wanted}, glossary)


def _merged(episode: Episode, rng: random.Random) -> Episode:
    """Several labels as one, as in a catch-all label."""
    first, *others = merged = rng.sample(list(episode.names), rng.randint(2, 3))
    name = rng.choice(("other", " or ".join(episode.names[label] for label in merged)))
    rename = {x: first if x in others else x for x in labels_of([*episode.support, *episode.query])}
    support, query = ([s.relabel(rename) for s in x] for x in (episode.support, episode.query))
    names, glossary = (
        {label: words for label, words in labels.items() if label not in others} | {first: name}
        for labels in (episode.names, episode.glossary or {})
    )
    return Episode(support, query, names, glossary if name != "other" else {})


def _coded(episode: Episode, rng: random.Random) -> Episode:
    """Every mention becomes a made-up code, which only its context or its shape can type."""
    alphabets = (string.ascii_uppercase, string.digits, string.digits, "-")
    alike = rng.random() < 0.6

    @cache
    def shape(label: str) -> list[str]:
        runs = [rng.choice(alphabets[:2]), *rng.choices(alphabets, k=rng.randrange(3))]
        return [run for run in runs for _ in range(1 if run == "-" else rng.randint(2, 4))]

    def code(mention: Mention) -> list[str]:
        return ["".join(map(rng.choice, shape("" if alike else mention.label)))]

    support, query = ([swap_mentions(s, code) for s in x] for x in (episode.support, episode.query))
    return Episode(support, query, episode.names, {})


def _opaque(episode: Episode, rng: random.Random) -> Episode:
    pattern = rng.choice(OPAQUE_NAMES)
    shown = (label for label in labels_of(episode.support) if label in episode.names)
    hidden = {label: pattern.format(rng.randrange(20)) for label in shown}
    return replace(episode, names={**episode.names, **hidden})


def _terms(episode: Episode) -> Episode:
    """The support's mentions without their sentences, as a word list gives them."""
    terms = [
        Sentence(sentence.text(m), (Mention(0, m.end - m.start, m.label),), coverage=0.0)
        for sentence in episode.support
        for m in sentence.mentions
        if m.label in episode.names
    ]
    return replace(episode, support=terms)


def _recased(episode: Episode, rng: random.Random) -> Episode:
    case, chance = str.lower if rng.random() < 0.9 else str.upper, rng.random()
    support = [recase(s, case) for s in episode.support] if chance < 0.6 else episode.support
    return replace(episode, support=support, query=[recase(s, case) for s in episode.query])


class Mixture:
    """Sources drawn by weight. A label means something only in its file, so an episode has one."""

    def __init__(self, recipe: Recipe, data: Path, model_labelled: Path | None = None) -> None:
        files = {data / name: options for name, options in recipe.sources.items()}
        wordnet = {}
        if model_labelled is not None:
            files |= {model_labelled / name: x for name, x in recipe.model_labelled.items()}
            wordnet = json.loads((model_labelled / BROADER).read_text(encoding="utf-8"))
        if missing := [str(path) for path in files if not path.is_file()]:
            raise FewshotError(f"The recipe lists files that are not there: {', '.join(missing)}.")
        self.sources: list[tuple[Source, SourceOptions]] = []
        for path, options in files.items():
            sentences, broader = read_sentences(path, options.coverage), {}
            for label in labels_of(sentences) if options.kinds else ():
                if kind := recipe.kinds.get(label) or recipe.kinds.get(label.split()[-1]):
                    broader[label] = kind if label in kind.split("|") else label + LEVELS + kind
            broader |= wordnet if options.wordnet else {}
            source = Source(sentences, broader)
            if not source.labels:
                raise FewshotError(
                    f"{path} has no label that occurs in {LEAST_SENTENCES} sentences."
                )
            self.sources.append((source, options))

    def episode(self, rng: random.Random) -> Episode:
        [(source, options)] = rng.choices(self.sources, [x.weight for _, x in self.sources])
        episode = _task(source, rng)
        if len(episode.names) > 2 and rng.random() < 0.12:
            episode = _merged(episode, rng)
        if len(episode.names) < 5 and rng.random() < 0.04:
            episode = _coded(episode, rng)
        if rng.random() < 0.2:
            episode = _opaque(episode, rng)
        if rng.random() < 0.07:
            episode = _terms(episode)
        if rng.random() < 0.15:
            episode = _recased(episode, rng)
        return episode if options.names else replace(episode, glossary={})
