"""A bounded sample of unlabelled text, which does not depend on the order of the texts."""

import hashlib
import heapq
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from spacy.tokens import Doc

from ..data.texts import read_texts
from ..data.types import Sentence
from ..data.words import split_text
from ..errors import FewshotError

Unlabelled = Iterable[str | Doc] | str | Path
SAMPLE_WORDS = 30_000
# Enough for that many words, and quicker to count.
SAMPLE_CHARACTERS = 7 * SAMPLE_WORDS
# A long text is sampled in parts, which end at a line or else at a space where they can.
PART = re.compile(r"(?s)(?=\S)(?:.{1,1500}\Z|.{500,1500}(?=\n)|.{500,1500}(?=\s)|.{1,1500})")


def _texts(source: Unlabelled) -> Iterator[str]:
    if isinstance(source, str | Path):
        yield from (
            row["text"] for row in read_texts([Path(source).expanduser()], whole_files=None)
        )
        return
    for i, text in enumerate(source):
        if not isinstance(text, str | Doc):
            raise FewshotError(f"unlabelled[{i}] is a {type(text).__name__}. Give strings or Docs.")
        yield str(text)


def sample(source: Unlabelled, seed: int, earlier: Sequence[str] = ()) -> tuple[str, ...]:
    """The parts with the highest hashes, of `source` and of an earlier sample."""
    heap: list[tuple[bytes, str]] = []
    held: set[str] = set()
    size = 0
    for part in chain(earlier, (part for text in _texts(source) for part in PART.findall(text))):
        if part not in held:
            heapq.heappush(heap, (hashlib.sha1(f"{seed} {part!a}".encode()).digest(), part))
            held.add(part)
            size += len(part)
        while size - len(heap[0][1]) >= SAMPLE_CHARACTERS:
            held.remove(dropped := heapq.heappop(heap)[1])
            size -= len(dropped)
    return tuple(part for _, part in sorted(heap, reverse=True))


def to_sentences(parts: Sequence[str], raw_text: bool) -> list[Sentence]:
    """Never through the pipeline's tokenizer, whose vocabulary would keep the words."""
    sentences, words = [], 0
    for sentence in (split_text(part).sentence for part in parts):
        if words < SAMPLE_WORDS and sentence.words:
            sentences.append(sentence if raw_text else Sentence(sentence.words))
            words += len(sentence)
    return sentences
