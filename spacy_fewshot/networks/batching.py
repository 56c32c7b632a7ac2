"""Many sentences in batches of bounded size."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ..data.types import Sentence
from .encoder import Encoder

BATCH_WORDS = {"cpu": 1500, "cuda": 50_000}


def batches(
    sentences: Sequence[Sentence], device: torch.device, most_words: int = 10**9
) -> Iterator[list[int]]:
    """Indices of the sentences, in batches of like length."""
    batch: list[int] = []
    words = 0
    for i in sorted(range(len(sentences)), key=lambda i: len(sentences[i])):
        batch.append(i)
        words += len(sentences[i])
        if words >= min(most_words, BATCH_WORDS.get(device.type, BATCH_WORDS["cpu"])):
            yield batch
            batch, words = [], 0
    if batch:
        yield batch


def word_vectors(encoder: Encoder, sentences: Sequence[Sentence]) -> list[Tensor]:
    """Each sentence's [words, size], on the CPU."""
    vectors: dict[int, Tensor] = {}
    for batch in batches(sentences, encoder.device):
        chosen = [sentences[i] for i in batch]
        vectors.update(zip(batch, encoder(chosen).cpu().split([*map(len, chosen)]), strict=True))
    return [vectors[i] for i in range(len(sentences))]
