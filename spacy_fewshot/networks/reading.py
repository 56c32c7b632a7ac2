"""Sentences as the encoder takes them. Only arrays, so that other processes can prepare them."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..data.types import Sentence
from ..data.windows import sentence_ends, split
from .pieces import Pieces
from .settings import Settings

# A mask-reducible prompt: the words with insertions, and True where a word is the sentence's own.
Prompt = Callable[[Sentence], tuple[Sequence[str], Sequence[bool]]]
WINDOW_MARGIN = 24


class Reading(NamedTuple):
    """Windows of word pieces, laid end to end in order of length."""

    pieces: np.ndarray  # [2, pieces]: ids and shapes
    lengths: np.ndarray  # [windows]
    # The pieces of each word of the sentences, joined, and where each word starts among them.
    bags: np.ndarray
    offsets: np.ndarray


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, joined."""
    return np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())


class Reader(NamedTuple):
    pieces: Pieces
    settings: Settings

    def __call__(self, sentences: Sequence[Sentence], prompts: Sequence[Prompt] = ()) -> Reading:
        """`prompts`, if given, has one for each sentence."""
        ids: list[int] = []
        shapes: list[int] = []
        counts: list[int] = []  # pieces of each word that is read, special tokens included
        lengths: list[int] = []  # pieces of each window
        kept: list[int] = []  # the sentences' own words, as indices into `counts`
        first, last = ((self.pieces.first,), 0), ((self.pieces.last,), 0)
        for index, sentence in enumerate(sentences):
            pieces = list(map(self.pieces, sentence.words))
            costs = [len(word_ids) for word_ids, _ in pieces]
            cuts = sentence_ends(sentence.words) if self.settings.by_sentence else ()
            for window in split(costs, self.settings.window, WINDOW_MARGIN, cuts):
                read = pieces[window.start : window.end]
                own: Sequence[int] = range(len(counts) + 1, len(counts) + 1 + len(read))
                if prompts:
                    words, mask = prompts[index](sentence.slice(window.start, window.end))
                    read = list(map(self.pieces, words))
                    own = [i for i, is_own in enumerate(mask, len(counts) + 1) if is_own]
                kept.extend(own[window.keep_start - window.start : window.keep_end - window.start])
                word_ids, word_shapes = zip(first, *read, last, strict=True)
                before = len(ids)
                ids.extend(chain.from_iterable(word_ids))
                counts.extend(map(len, word_ids))
                shapes.extend(word_shapes)
                lengths.append(len(ids) - before)
        return _by_length(*(np.array(x, np.int64) for x in (ids, shapes, counts, lengths, kept)))


def _by_length(
    ids: np.ndarray, shapes: np.ndarray, counts: np.ndarray, lengths: np.ndarray, kept: np.ndarray
) -> Reading:
    order = np.argsort(lengths, kind="stable")
    moved = ranges((lengths.cumsum() - lengths)[order], lengths[order])
    starts, sizes = (counts.cumsum() - counts)[kept], counts[kept]
    pieces = np.stack([ids, np.repeat(shapes, counts)])[:, moved]
    bags = np.argsort(moved)[ranges(starts, sizes)]
    return Reading(pieces, lengths[order], bags, sizes.cumsum() - sizes)
