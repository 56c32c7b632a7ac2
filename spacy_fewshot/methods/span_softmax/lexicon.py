"""Known mentions as evidence: a span with the very same words gets a higher logit.

Only hashes are kept, so a pipeline that is saved without its examples holds none of their text.
"""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from ...data.types import Sentence
from ...networks.pieces import Pieces

TERM_BONUS = 5.0
# A term that is one word piece is an everyday word, and often means something else: Nice, May.
EVERYDAY_TERM_BONUS = 2.5
EXAMPLE_BONUS = 1.0
MULTIPLIER = np.int64(0x5851F42D4C957F2D)


def _span_hashes(words: Iterable[str], width: int) -> np.ndarray:
    """[width, words], laid out as a `SpanGrid`. Case is ignored."""
    codes = np.array([zlib.crc32(word.lower().encode()) + 1 for word in words], dtype=np.int64)
    padded = np.pad(codes, (0, width))
    rows = [codes]
    for w in range(1, width):
        rows.append(rows[-1] * MULTIPLIER + padded[w : w + len(codes)])
    return np.stack(rows)


def build(
    support: Sequence[Sentence], labels: Sequence[str], pieces: Pieces
) -> tuple[Tensor, Tensor]:
    """Sorted hashes, each with its label and the bonus that it earns."""
    index = {label: i for i, label in enumerate(labels)}
    entries: dict[tuple[int, int], float] = {}
    for sentence in support:
        bonus = EXAMPLE_BONUS
        if not sentence.coverage:
            everyday = sum(len(pieces(word)[0]) for word in sentence.words) == 1
            bonus = EVERYDAY_TERM_BONUS if everyday else TERM_BONUS
        for m in sentence.mentions:
            key = int(_span_hashes(sentence.text(m), m.end - m.start)[-1, 0]), index[m.label]
            entries[key] = max(bonus, entries.get(key, 0))
    keys = sorted(entries)
    lexicon = torch.tensor(keys, dtype=torch.long).view(-1, 2).T.contiguous()
    return lexicon, torch.tensor([entries[key] for key in keys])


def add_bonuses(
    logits: Tensor, sentences: Sequence[Sentence], lexicon: Tensor, bonuses: Tensor
) -> None:
    """Raise logits [width, words, labels] in place."""
    known, labels = lexicon.cpu().numpy()
    if not len(known):
        return
    hashes = _span_hashes((word for s in sentences for word in s.words), len(logits))
    entry = np.searchsorted(known, hashes)
    w, i = np.nonzero(known.take(entry, mode="clip") == hashes)
    entry = entry[w, i]
    while len(entry):  # one round for each label that a mention has
        logits[w, i, labels[entry]] += bonuses.to(logits.device)[entry]
        more = (entry + 1 < len(known)) & (known.take(entry + 1, mode="clip") == known[entry])
        w, i, entry = w[more], i[more], entry[more] + 1
