"""What a component has been taught: examples, terms and labels."""

import json
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from spacy.tokens import Doc

from ..data.formats.terms import Terms, read_terms
from ..data.labels import Labels, label_names, plain_words
from ..data.records import Mark, Record
from ..data.types import Mention, Sentence, labels_of
from ..errors import FewshotError, FewshotWarning
from ..networks.spans import WIDEST
from .docs import gold_sentence, to_sentence
from .sources import Examples, read_docs

# The share of its mentions that a partly labelled example is taken to mark.
PARTIAL_COVERAGE = 0.3


class SupportExample(NamedTuple):
    text: str
    sentence: Sentence

    def record(self) -> Record:
        starts, ends = [], [0]
        for word in self.sentence.words:
            starts.append(self.text.index(word, ends[-1]))
            ends.append(starts[-1] + len(word))
        marks = tuple(Mark(starts[s], ends[e], label) for s, e, label in self.sentence.mentions)
        unknown = tuple((starts[i], ends[i + 1]) for i in sorted(self.sentence.unknown))
        return Record(self.text, marks, unknown=unknown)


def _order(example: SupportExample) -> tuple:
    sentence = example.sentence
    known = sorted(sentence.checked or ()), sorted(sentence.unknown)
    return sentence.words, sentence.mentions, sentence.coverage, known, example.text


@dataclass(frozen=True)
class SupportSet:
    """Never changed in place, and always sorted, so the order of teaching does not matter."""

    examples: tuple[SupportExample, ...] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    # The user listed the labels, so examples add none.
    closed: bool = False

    @property
    def sentences(self) -> list[Sentence]:
        return [example.sentence for example in self.examples]

    def with_labels(self, labels: Iterable[str]) -> "SupportSet":
        return (
            self
            if self.closed
            else replace(self, names=label_names({**label_names(labels), **self.names}))
        )

    def extended(
        self,
        make_doc: Callable[[str], Doc],
        examples: Examples | None,
        labels: Labels | None,
        terms: Terms | None,
        partial: bool,
    ) -> "SupportSet":
        """This support_set and more. A new example replaces an older one with the same words."""
        docs = read_docs(examples, make_doc) if examples is not None else []
        coverage = PARTIAL_COVERAGE if partial else 1.0
        new = [_show(doc, coverage) for doc in docs]
        if terms is not None:
            new += [_term(make_doc(term), label) for label, term in read_terms(terms)]
        new = [example for example in new if example.sentence.words]

        support_set = self
        if labels is not None:
            names = dict(sorted({**self.names, **label_names(labels)}.items()))
            support_set = replace(self, names=names, closed=self.closed or not self.names)
        marked = labels_of([example.sentence for example in new])
        support_set = support_set.with_labels(marked)
        if not support_set.names:
            raise FewshotError(
                "There is nothing to find: no example marks a mention and no `labels` are given. "
                'Mark a mention as in "Stop [ibuprofen](DRUG) today."'
            )
        unlisted = [label for label in marked if label not in support_set.names]
        if unlisted and (labels is None or unlisted == marked):
            message = (
                f"{unlisted} are not in `labels` {list(support_set.names)}, and count as unmarked."
            )
            warnings.warn(message, FewshotWarning, stacklevel=3)

        spellings = Counter(map(plain_words, support_set.names))
        if twins := [label for label in support_set.names if spellings[plain_words(label)] > 1]:
            message = f"{twins} are separate labels, and differ only in spelling."
            warnings.warn(message, FewshotWarning, stacklevel=3)

        wanted, checked = (
            {label: label for label in support_set.names},
            frozenset(support_set.names),
        )
        new = [SupportExample(text, replace(s.relabel(wanted), checked=checked)) for text, s in new]
        new = [example for example in new if example.sentence.coverage or example.sentence.mentions]
        replaced = {example.sentence.words for example in new if example.sentence.coverage == 1}
        kept = [example for example in self.examples if example.sentence.words not in replaced]
        return replace(support_set, examples=tuple(sorted({*kept, *new}, key=_order)))

    def to_json(self) -> bytes:
        label_sets = list(dict.fromkeys(s.checked for s in self.sentences))
        rows = [
            {
                "text": text,
                "words": s.words,
                "mentions": s.mentions,
                "coverage": s.coverage,
                "checked": label_sets.index(s.checked),
                "unknown": sorted(s.unknown),
            }
            for text, s in self.examples
        ]
        content = {
            "names": self.names,
            "closed": self.closed,
            "label_sets": [sorted(labels or ()) for labels in label_sets],
            "examples": rows,
        }
        return json.dumps(content, ensure_ascii=False).encode()

    @classmethod
    def from_json(cls, data: bytes) -> "SupportSet":
        content = json.loads(data)
        label_sets = [frozenset(labels) for labels in content["label_sets"]]

        def example(row: dict[str, Any]) -> SupportExample:
            mentions = tuple(Mention(*mention) for mention in row["mentions"])
            known = label_sets[row["checked"]], frozenset(row["unknown"])
            return SupportExample(
                row["text"], Sentence(tuple(row["words"]), mentions, row["coverage"], *known)
            )

        return cls(tuple(map(example, content["examples"])), content["names"], content["closed"])


def _show(doc: Doc, coverage: float) -> SupportExample:
    sentence = gold_sentence(doc)
    for mention in sentence.mentions:
        if mention.end - mention.start > WIDEST:
            raise FewshotError(
                f"A {mention.label} mention that starts {' '.join(sentence.text(mention)[:6])!r} "
                f"has {mention.end - mention.start} tokens, and the limit is {WIDEST}."
            )
    return SupportExample(doc.text, replace(sentence, coverage=coverage))


def _term(doc: Doc, label: str) -> SupportExample:
    words = to_sentence(doc, ()).words
    return SupportExample(doc.text, Sentence(words, (Mention(0, len(words), label),), coverage=0.0))
