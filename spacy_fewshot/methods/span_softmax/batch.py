"""Episodes in one grid of spans. Only arrays, so that other processes can prepare them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...data.types import Episode
from ...networks.inputs import EncoderInput, InputBuilder
from ...networks.spans import WIDEST, widest
from ...networks.targets import Targets
from ..three_stage.protonet_head import as_sentences

FILLER, SUPPORT, QUERY = range(3)


class LabelSet(NamedTuple):
    gold: Targets
    rows: np.ndarray  # [episodes, labels]: each label's index in the batch's names, or -1


class EpisodeBatch(NamedTuple):
    """A filler sentence after each episode makes them all equally long."""

    inputs: EncoderInput  # every sentence, then every name
    names: list[str]
    lengths: np.ndarray  # [sentences]
    width: int
    parts: np.ndarray  # [words]: FILLER, SUPPORT or QUERY
    wanted: LabelSet
    glossary: LabelSet
    # Mentions of any label, in the episodes that have a glossary.
    untyped: Targets


def lay_out(
    episodes: Sequence[Episode], builder: InputBuilder, most_width: int = WIDEST
) -> EpisodeBatch:
    texts = [[*episode.support, *episode.query] for episode in episodes]
    sentences = [sentence for text in texts for sentence in text]
    wanted = [episode.names for episode in episodes]
    glossaries = [e.names if e.glossary is None else e.glossary for e in episodes]
    names = sorted({name for labels in (*wanted, *glossaries) for name in labels.values()})
    row = {name: i for i, name in enumerate(names)}
    size = max(sum(map(len, text)) for text in texts)

    lengths, parts = [], []
    for episode, text in zip(episodes, texts, strict=True):
        lengths += [*map(len, text), size - sum(map(len, text))]
        parts += [SUPPORT] * len(episode.support) + [QUERY] * len(episode.query) + [FILLER]

    def label_set(labels: Sequence[Mapping[str, str]]) -> LabelSet:
        gold = Targets.joined([*map(Targets.of, texts, map(list, labels), strict=True)], size)
        rows = np.full((len(episodes), gold.chance.shape[1]), -1)
        for i, own in enumerate(labels):
            rows[i, : len(own)] = [row[name] for name in own.values()]
        return LabelSet(gold, rows)

    untyped = [Targets.of(text if own else []) for text, own in zip(texts, glossaries, strict=True)]
    return EpisodeBatch(
        builder([*sentences, *as_sentences(names)]),
        names,
        np.array(lengths),
        min(widest(sentences, builder.settings.max_width), most_width),
        np.repeat(parts, lengths),
        label_set(wanted),
        label_set(glossaries),
        Targets.joined(untyped, size),
    )
