"""Sentences as the encoder takes them. Only arrays, so that other processes can prepare them."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..data.types import GAPS, GLUED, LINE, PARAGRAPH, SPACE, START, Sentence
from ..data.windows import breaks, sentence_ends, split
from .pieces import SHAPES, Pieces
from .settings import Settings

# A mask-reducible prompt: the words with insertions, and True where a word is the sentence's own.
Prompt = Callable[[Sentence], tuple[Sequence[str], Sequence[bool]]]
# In place of a gap: for a word that starts inside a piece, and for a piece that starts no word.
SAME_PIECE, SAME_WORD = len(GAPS), len(GAPS) + 1
GAP_FEATURES = len(GAPS) + 2
# A line of up to this many words was ended by its writer, and not for lack of room.
SHORT_LINE = 4


class EncoderInput(NamedTuple):
    """Windows of word pieces, laid end to end in order of length."""

    pieces: np.ndarray  # [3, pieces]: ids, shapes and gaps
    lengths: np.ndarray  # [windows]
    # The pieces of each word of the sentences, joined, and where each word starts among them.
    bags: np.ndarray
    offsets: np.ndarray


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, joined."""
    return np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())


def _prompted(sentence: Sentence, prompt: Prompt) -> tuple[Sentence, Sequence[bool]]:
    """The sentence's words keep their gaps, but nothing is glued to the prompt's."""
    words, mask = prompt(sentence)
    own = iter(sentence.layout())
    gaps = [next(own) if is_own else SPACE for is_own in mask]
    for i in range(1, len(gaps)):
        if gaps[i] == GLUED and not mask[i - 1]:
            gaps[i] = SPACE
    return Sentence(tuple(words), gaps=bytes(gaps)), mask


class InputBuilder(NamedTuple):
    pieces: Pieces
    settings: Settings

    def _cuts(self, sentence: Sentence, costs: Sequence[int]) -> Sequence[int]:
        if self.settings.by_sentence:
            return sentence_ends(sentence.words)
        return breaks(sentence, costs, self.settings.window) if self.settings.raw_text else ()

    def __call__(
        self, sentences: Sequence[Sentence], prompts: Sequence[Prompt] = ()
    ) -> EncoderInput:
        """`prompts`, if given, has one for each sentence."""
        ids: list[int] = []
        shapes: list[int] = []
        gaps = bytearray()
        counts: list[int] = []  # pieces of each word that is read, special tokens included
        lengths: list[int] = []  # pieces of each window
        kept: list[int] = []  # the sentences' own words, as indices into `counts`
        first, last = ((self.pieces.first,), 0), ((self.pieces.last,), 0)
        for index, sentence in enumerate(sentences):
            pieces, layout = self.pieces.of(sentence), sentence.layout()
            costs = [len(word_ids) for word_ids, _ in pieces]
            cuts = self._cuts(sentence, costs)
            for window in split(costs, self.settings.window, self.settings.margin, cuts):
                read = pieces[window.start : window.end]
                read_gaps = layout[window.start : window.end]
                own: Sequence[int] = range(len(counts) + 1, len(counts) + 1 + len(read))
                if prompts:
                    text, mask = _prompted(sentence.slice(window.start, window.end), prompts[index])
                    read, read_gaps = self.pieces.of(text), text.gaps
                    own = [i for i, is_own in enumerate(mask, len(counts) + 1) if is_own]
                kept.extend(own[window.keep_start - window.start : window.keep_end - window.start])
                word_ids, word_shapes = zip(first, *read, last, strict=True)
                before = len(ids)
                ids.extend(chain.from_iterable(word_ids))
                counts.extend(map(len, word_ids))
                shapes.extend(word_shapes)
                gaps += b"%c%b%c" % (START, read_gaps, START)
                lengths.append(len(ids) - before)
        arrays = (np.array(x, np.int64) for x in (ids, shapes, gaps, counts, lengths, kept))
        return _by_length(*arrays)


def _with_hard_breaks(gaps: np.ndarray) -> np.ndarray:
    """The end of a short line is read as the end of a paragraph."""
    firsts = np.flatnonzero((gaps == START) | (gaps == LINE) | (gaps == PARAGRAPH))
    after_short = firsts[1:][np.diff(firsts) <= SHORT_LINE]
    marked = gaps.copy()
    marked[after_short[gaps[after_short] == LINE]] = PARAGRAPH
    return marked


def _by_length(
    ids: np.ndarray,
    shapes: np.ndarray,
    gaps: np.ndarray,
    counts: np.ndarray,
    lengths: np.ndarray,
    kept: np.ndarray,
) -> EncoderInput:
    order = np.argsort(lengths, kind="stable")
    moved = ranges((lengths.cumsum() - lengths)[order], lengths[order])
    starts, sizes = counts.cumsum() - counts, counts[kept]
    piece_gaps = np.full_like(ids, SAME_WORD)
    piece_gaps[starts] = np.where(shapes < SHAPES, _with_hard_breaks(gaps), SAME_PIECE)
    pieces = np.stack([ids, np.repeat(shapes % SHAPES, counts), piece_gaps])[:, moved]
    bags = np.argsort(moved)[ranges(starts[kept], sizes)]
    return EncoderInput(pieces, lengths[order], bags, sizes.cumsum() - sizes)
