"""What a component has been taught: examples, terms and labels."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from spacy.tokens import Doc

from ..data.labels import Labels, label_names, plain_words
from ..data.records import Mark, Record
from ..data.types import Sentence
from ..data.words import Words, split_at_marks, split_text
from ..errors import FewshotError, FewshotWarning
from ..networks.spans import WIDEST
from .passages import Range, token_words

# The share of its mentions that a partly labelled example is taken to mark.
PARTIAL_COVERAGE = 0.3
# A pipeline's tokenizer, or None for a checkpoint that reads raw text.
Tokenizer = Callable[[str], Doc] | None


class SupportExample(NamedTuple):
    """A text with marks on its characters. The fields are those of `Record` and `Sentence`."""

    text: str
    marks: tuple[Mark, ...]
    unknown: tuple[Range, ...] = ()
    alternatives: tuple[tuple[Mark, ...], ...] = ()
    coverage: float = 1.0
    checked: tuple[str, ...] = ()

    @property
    def places(self) -> list[Mark]:
        """Where a value may be a mention."""
        return [mark for group in self.alternatives for mark in group]

    def record(self) -> Record:
        return Record(self.text, self.marks, unknown=self.unknown, alternatives=self.alternatives)

    def words(self, tokenizer: Tokenizer = None) -> Words:
        """As a network reads them, with the mentions. A value's alternatives are unknown."""
        if tokenizer is None:
            words = split_at_marks(self.text, [*self.marks, *self.places])
        else:
            words = token_words(tokenizer(self.text))[0]
        sentence = words.marked(self.marks, [*self.unknown, *(m[:2] for m in self.places)])
        for m in sentence.mentions:
            if m.end - m.start > WIDEST:
                raise FewshotError(
                    f"A {m.label} mention that starts {sentence.written(m.start, m.start + 6)!r} "
                    f"has {m.end - m.start} words, and the limit is {WIDEST}."
                )
        known = replace(sentence, coverage=self.coverage, checked=frozenset(self.checked))
        return words._replace(sentence=known)

    def restricted(self, labels: tuple[str, ...]) -> SupportExample:
        """Checked for these labels, and without the marks of any other."""
        marks = tuple(mark for mark in self.marks if mark.label in labels)
        alternatives = tuple(group for group in self.alternatives if group[0].label in labels)
        return self._replace(marks=marks, alternatives=alternatives, checked=labels)


def to_sentences(examples: Iterable[SupportExample], tokenizer: Tokenizer) -> list[Sentence]:
    def order(s: Sentence) -> tuple:
        return s.words, s.mentions, s.coverage, sorted(s.checked or ()), sorted(s.unknown), s.gaps

    sentences = (example.words(tokenizer).sentence for example in examples)
    return sorted((sentence for sentence in sentences if sentence.words), key=order)


def _wording(text: str) -> tuple[str, ...]:
    return split_text(text).sentence.words


@dataclass(frozen=True)
class SupportSet:
    """Never changed in place, and always sorted, so the order of teaching does not matter."""

    examples: tuple[SupportExample, ...] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    # The labels that the user named, which outlast the examples.
    listed: frozenset[str] = frozenset()
    # Those are the whole set, so examples add none.
    closed: bool = False
    # The examples were dropped after the fit.
    forgotten: bool = False

    def emptied(self) -> SupportSet:
        names = {label: name for label, name in self.names.items() if label in self.listed}
        return SupportSet((), names, self.listed, self.closed)

    def without(self, texts: Collection[str]) -> SupportSet:
        """Without the examples that have the same words as one of `texts`."""
        if not texts or not self.examples:
            return self
        gone = set(map(_wording, texts))
        kept = (example for example in self.examples if _wording(example.text) not in gone)
        return replace(self, examples=tuple(kept))

    def with_listed(self, labels: Labels, closed: bool = False) -> SupportSet:
        new = label_names(labels)
        names, listed = dict(sorted({**self.names, **new}.items())), self.listed.union(new)
        return replace(self, names=names, listed=listed, closed=self.closed or closed)

    def with_marked(self, labels: Iterable[str]) -> SupportSet:
        if self.closed:
            return self
        return replace(self, names=label_names({**label_names(labels), **self.names}))

    def extended(
        self,
        records: Iterable[Record],
        terms: Iterable[tuple[str, str]],
        labels: Labels | None,
        partial: bool,
    ) -> SupportSet:
        """This set and more. A complete example replaces an older one with the same words."""
        coverage = PARTIAL_COVERAGE if partial else 1.0
        records = list(records)
        only = {r.text: r.checked for r in records if r.checked is not None}
        new = [
            SupportExample(r.text, r.marks, r.unknown, r.alternatives, coverage) for r in records
        ]
        new += [SupportExample(t, (Mark(0, len(t), label),), coverage=0.0) for label, t in terms]
        marked = sorted({mark.label for x in new for mark in (*x.marks, *x.places)})
        result = self if labels is None else self.with_listed(labels, closed=not self.names)
        result = result.with_marked(marked)
        _check_labels(result.names, marked, labels is not None)

        def checked(x: SupportExample) -> tuple[str, ...]:
            own = {*only.get(x.text, result.names), *(m.label for m in (*x.marks, *x.places))}
            return tuple(label for label in result.names if label in own)

        new = [x.restricted(checked(x)) for x in new if x.text.strip()]
        kept = self.without([x.text for x in new if x.coverage == 1]).examples
        examples = {*kept, *(x for x in new if x.coverage or x.marks)}
        return replace(result, examples=tuple(sorted(examples)))


def _check_labels(names: Collection[str], marked: list[str], just_listed: bool) -> None:
    if not names:
        raise FewshotError(
            "There is nothing to find: no example marks a mention and no `labels` are given. "
            'Mark a mention as in "Stop [ibuprofen](DRUG) today."'
        )
    unlisted = [label for label in marked if label not in names]
    if unlisted and (not just_listed or unlisted == marked):
        message = f"{unlisted} are not in `labels` {list(names)}, and count as unmarked."
        warnings.warn(message, FewshotWarning, stacklevel=5)
    spellings = Counter(map(plain_words, names))
    if twins := [label for label in names if spellings[plain_words(label)] > 1]:
        message = f"{twins} are separate labels, and differ only in spelling."
        warnings.warn(message, FewshotWarning, stacklevel=5)
