"""Between Docs and the sentences that the networks read."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from spacy.tokens import Doc, Span
from spacy.util import filter_spans
from spacy.vocab import Vocab

from ..data.records import Mark, Record
from ..data.types import Episode, Mention, Sentence
from ..data.windows import split
from ..networks.spans import WIDEST

# Span groups of an episode: its two kinds of sentence, and the support's mentions.
SUPPORT, QUERY, SUPPORT_MENTIONS = "support", "query", "support_mentions"
# The span group that holds all of a Doc's gold mentions, where some are nested.
MENTIONS = "sc"
BLANK = re.compile(r"[\s\u200b-\u200f\u2060\ufeff]*")
PARAGRAPH_BREAK = re.compile(r"\n[^\n]*\n|[\f\u2029]")
PASSAGE_WORDS = 1000


class Passage(NamedTuple):
    """Words that are tagged together, and the index of each one's token in its Doc."""

    sentence: Sentence
    tokens: Sequence[int]
    # A span belongs to the passage if it starts at one of these words.
    owned: range

    def words_of(self, ranges: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
        """Of sorted ranges of tokens, those that lie in this passage, as ranges of words."""
        first = bisect_left(ranges, (self.tokens[0], 0))
        last = bisect_left(ranges, (self.tokens[-1] + 1, 0))
        words = (
            (bisect_left(self.tokens, start), bisect_left(self.tokens, end))
            for start, end in ranges[first:last]
            if end <= self.tokens[-1] + 1
        )
        return [(start, end) for start, end in words if start < end]


def _paragraphs(doc: Doc | Span) -> Iterator[tuple[list[str], list[int]]]:
    words: list[str] = []
    tokens: list[int] = []
    for token in doc:
        word = token.text
        if word[0].isalnum() or not BLANK.fullmatch(word):
            words.append(word)
            tokens.append(token.i)
        elif PARAGRAPH_BREAK.search(word):
            yield words, tokens
            words, tokens = [], []
    yield words, tokens


def passages(doc: Doc | Span) -> Iterator[Passage]:
    """A Doc without its blank tokens, cut at blank lines and into parts of bounded size."""
    for words, tokens in _paragraphs(doc):
        for start, end, keep_start, keep_end in split([1] * len(words), PASSAGE_WORDS, WIDEST):
            owned = range(keep_start - start, keep_end - start)
            yield Passage(Sentence(tuple(words[start:end])), tokens[start:end], owned)


def to_sentence(doc: Doc | Span, spans: Iterable[Span], missing: Iterable[int] = ()) -> Sentence:
    """The words of `doc` with `spans` as mentions. `missing` is the tokens without a tag."""
    words, tokens = (
        [x for part in parts for x in part] for parts in zip(*_paragraphs(doc), strict=True)
    )
    mentions = (
        Mention(bisect_left(tokens, span.start), bisect_left(tokens, span.end), span.label_.strip())
        for span in spans
    )
    missing = set(missing)
    return Sentence(
        tuple(words),
        tuple(sorted({m for m in mentions if m.start < m.end})),
        unknown=frozenset(i for i, token in enumerate(tokens) if token in missing),
    )


def gold_spans(doc: Doc) -> list[Span]:
    return [*doc.ents, *doc.spans.get(MENTIONS, ())]


def missing_tokens(doc: Doc) -> list[int]:
    if MENTIONS in doc.spans and not doc.has_annotation("ENT_IOB"):
        return []
    return [token.i for token in doc if token.ent_iob == 0]


def gold_sentence(doc: Doc) -> Sentence:
    return to_sentence(doc, gold_spans(doc), missing_tokens(doc))


def to_record(doc: Doc, where: str = "") -> Record:
    marks = {Mark(span.start_char, span.end_char, span.label_.strip()) for span in gold_spans(doc)}
    runs = groupby(enumerate(missing_tokens(doc)), key=lambda pair: pair[1] - pair[0])
    gaps = (doc[tokens[0] : tokens[-1] + 1] for tokens in ([i for _, i in run] for _, run in runs))
    unknown = tuple((gap.start_char, gap.end_char) for gap in gaps)
    return Record(doc.text, tuple(sorted(marks)), where, unknown, sentence=gold_sentence(doc))


def episode_to_doc(episode: Episode, vocab: Vocab) -> Doc:
    """The query's mentions are `doc.ents`. The support's tokens are marked as missing there."""
    sentences = [*episode.support, *episode.query]
    doc = Doc(vocab, words=[word or " " for sentence in sentences for word in sentence.words])
    extents, mentions, offset = [], [], 0
    for sentence in sentences:
        extents.append(doc[offset : offset + len(sentence)])
        mentions.append([Span(doc, offset + s, offset + e, x) for s, e, x in sentence.mentions])
        offset += len(sentence)
    cut = len(episode.support)
    doc.spans[SUPPORT], doc.spans[QUERY] = extents[:cut], extents[cut:]
    doc.spans[SUPPORT].attrs["names"] = list(episode.names.items())
    doc.spans[SUPPORT_MENTIONS] = [span for spans in mentions[:cut] for span in spans]
    gold = filter_spans([span for spans in mentions[cut:] for span in spans])
    doc.set_ents(gold, missing=extents[:cut])
    return doc


def is_episode(doc: Doc) -> bool:
    return SUPPORT in doc.spans and QUERY in doc.spans


def doc_to_episode(doc: Doc) -> Episode:
    def sentences(group: str, spans: Sequence[Span]) -> list[Sentence]:
        return [
            to_sentence(extent, (s for s in spans if extent.start <= s.start < extent.end))
            for extent in doc.spans[group]
        ]

    support = sentences(SUPPORT, list(doc.spans[SUPPORT_MENTIONS]))
    return Episode(support, sentences(QUERY, doc.ents), dict(doc.spans[SUPPORT].attrs["names"]))
