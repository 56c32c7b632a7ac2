"""Known mentions as evidence: a span with the very same words gets a higher logit.

Only hashes are kept, so a pipeline that is saved without its examples holds none of their text.
"""

import math
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from ...data.types import Sentence
from ...networks.encoder import Encoder
from ...networks.spans import widest

# Pretraining and calibration see up to this many labels.
USUAL_LABELS, CROWDING_BONUS = 20, 2.0
MULTIPLIER = np.int64(0x5851F42D4C957F2D)


def _span_hashes(words: Iterable[str], width: int) -> np.ndarray:
    """[width, words], laid out as a `SpanGrid`. Case is ignored."""
    codes = np.array([zlib.crc32(word.lower().encode()) + 1 for word in words], dtype=np.int64)
    padded = np.append(codes, [0] * width)
    rows = [codes]
    for w in range(1, width):
        rows.append(rows[-1] * MULTIPLIER + padded[w : w + len(codes)])
    return np.stack(rows)


def _hash(words: Sequence[str]) -> int:
    return int(_span_hashes(words, len(words))[-1, 0])


def build(
    support: Sequence[Sentence], labels: Sequence[str], encoder: Encoder
) -> tuple[Tensor, Tensor]:
    """Sorted hashes, each with its label and the bonus that it earns.

    Words that the examples also have unmarked, or under another label, earn none: context decides.
    """
    index, settings = {label: i for i, label in enumerate(labels)}, encoder.settings
    marked = Counter(
        (_hash(s.text(m)), index[m.label]) for s in support if s.coverage for m in s.mentions
    )
    hashes = {key for key, _ in marked}
    seen: Counter[int] = Counter()
    for sentence in (s for s in support if s.coverage == 1):
        found = _span_hashes(sentence.words, widest([sentence], settings.max_width))
        seen.update(key for key in found.ravel().tolist() if key in hashes)
    entries = {key: settings.example_bonus for key, n in marked.items() if n >= seen[key[0]]}
    for term in (s for s in support if not s.coverage):
        everyday = len(term) == 1 and len(encoder.pieces(term.words[0])[0]) == 1
        bonus = settings.everyday_term_bonus if everyday else settings.term_bonus
        entries |= {(_hash(term.text(m)), index[m.label]): bonus for m in term.mentions}
    keys = sorted(entries)
    lexicon = torch.tensor(keys, dtype=torch.long).view(-1, 2).T.contiguous()
    # Many labels share a span's probability, so knowing its words says more.
    crowding = CROWDING_BONUS * math.log(max(len(labels) / USUAL_LABELS, 1))
    return lexicon, torch.tensor([entries[key] + crowding for key in keys])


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
