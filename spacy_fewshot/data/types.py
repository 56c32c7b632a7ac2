"""Tokenised sentences and episodes: what the networks learn from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

# What stands before a word: nothing, a space, a tab or several spaces, a line break, a blank line,
# or the start of the text.
GLUED, SPACE, WIDE, LINE, PARAGRAPH, START = GAPS = range(6)


class Mention(NamedTuple):
    """A labelled run of words. `end` is exclusive."""

    start: int
    end: int
    label: str


@dataclass(frozen=True, slots=True)
class Sentence:
    """Words of any number, with their mentions and what the unmarked words tell us."""

    words: tuple[str, ...]
    mentions: tuple[Mention, ...] = ()
    # The chance that a true mention was marked: 1 if labelling is complete, 0 for a bare term.
    coverage: float = 1.0
    # The labels that the sentence was checked for. None means all of them.
    checked: frozenset[str] | None = None
    # Words whose tag is missing.
    unknown: frozenset[int] = frozenset()
    # The gap before each word. Text that came tokenised has none, and is read as spaced.
    gaps: bytes = b""

    def __len__(self) -> int:
        return len(self.words)

    def text(self, mention: Mention) -> tuple[str, ...]:
        return self.words[mention.start : mention.end]

    def layout(self) -> bytes:
        """The gap before each word, also for tokenised text."""
        return self.gaps or bytes([START, *[SPACE] * len(self)][: len(self)])

    def written(self, start: int = 0, end: int | None = None) -> str:
        """Some words as they would be written on one line."""
        pairs = zip(self.layout()[start:end], self.words[start:end], strict=True)
        return "".join(word if gap == GLUED else f" {word}" for gap, word in pairs).lstrip()

    def is_one_paragraph(self, start: int, end: int) -> bool:
        """No blank line lies between these words, so they can be an entity."""
        return PARAGRAPH not in self.gaps[start + 1 : end]

    def has_overlaps(self) -> bool:
        return any(left.end > right.start for left, right in pairwise(self.mentions))

    def is_complete_for(self, label: str) -> bool:
        return self.coverage == 1 and (self.checked is None or label in self.checked)

    def slice(self, start: int, end: int) -> Sentence:
        """The words from `start` to `end`. What is left of a cut mention becomes unknown."""
        if start == 0 and end == len(self):
            return self
        mentions, unknown = [], {i for i in range(start, end) if i in self.unknown}
        for m in self.mentions:
            if start <= m.start and m.end <= end:
                mentions.append(Mention(m.start - start, m.end - start, m.label))
            elif m.start < end and start < m.end:
                unknown.update(range(max(m.start, start), min(m.end, end)))
        return replace(
            self,
            words=self.words[start:end],
            gaps=self.gaps[start:end],
            mentions=tuple(mentions),
            unknown=frozenset(i - start for i in unknown),
        )

    def relabel(self, labels: Mapping[str, str]) -> Sentence:
        """Rename mentions, and unmark those whose label is not a key of `labels`."""
        kept = (m._replace(label=labels[m.label]) for m in self.mentions if m.label in labels)
        return replace(self, mentions=tuple(kept))

    def unlabelled(self) -> Sentence:
        return Sentence(self.words, gaps=self.gaps)


@dataclass(frozen=True)
class Episode:
    """One task: find the labels of `names` in `query`, given `support`."""

    support: Sequence[Sentence]
    query: Sequence[Sentence]
    # Label to the plain words that the network reads for it.
    names: Mapping[str, str]
    # Pretraining only: other labels and names for the loss on names alone. Empty skips that loss.
    glossary: Mapping[str, str] | None = None


def words_in(mentions: Iterable[Mention]) -> frozenset[int]:
    return frozenset(i for m in mentions for i in range(m.start, m.end))


def labels_of(sentences: Sequence[Sentence]) -> list[str]:
    return sorted({m.label for sentence in sentences for m in sentence.mentions})
