"""Annotated Docs as records, sentences and episodes, and episodes as Docs."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from spacy.tokens import Doc, Span
from spacy.util import filter_spans
from spacy.vocab import Vocab

from ..data.records import Mark, Record
from ..data.types import Episode, Sentence
from .annotations import read_chars
from .passages import Range, read_words

# Span groups of an episode: its two kinds of sentence, and the support's mentions.
SUPPORT, QUERY, SUPPORT_MENTIONS = "support", "query", "support_mentions"
# The span group that holds all of a Doc's gold mentions, where some are nested.
MENTIONS = "sc"


def _marks(spans: Iterable[Span]) -> tuple[Mark, ...]:
    return tuple(sorted({Mark(*read_chars(span), span.label_.strip()) for span in spans}))


def to_sentence(
    doc: Doc | Span, spans: Iterable[Span], unknown: Sequence[Range] = (), raw_text: bool = False
) -> Sentence:
    """The words of `doc` with `spans` as mentions."""
    marks = _marks(spans)
    return read_words(doc, raw_text, (mark[:2] for mark in marks)).marked(marks, unknown)


def gold_spans(doc: Doc) -> list[Span]:
    return [*doc.ents, *doc.spans.get(MENTIONS, ())]


def missing_tokens(doc: Doc) -> list[int]:
    if MENTIONS in doc.spans and not doc.has_annotation("ENT_IOB"):
        return []
    return [token.i for token in doc if token.ent_iob == 0]


def _unknown(doc: Doc) -> tuple[Range, ...]:
    runs = groupby(enumerate(missing_tokens(doc)), key=lambda pair: pair[1] - pair[0])
    gaps = (doc[tokens[0] : tokens[-1] + 1] for tokens in ([i for _, i in run] for _, run in runs))
    return tuple((gap.start_char, gap.end_char) for gap in gaps)


def gold_sentence(doc: Doc, raw_text: bool = False) -> Sentence:
    return to_sentence(doc, gold_spans(doc), _unknown(doc), raw_text)


def to_record(doc: Doc, where: str = "") -> Record:
    marks = _marks(gold_spans(doc))
    return Record(doc.text, marks, where, _unknown(doc), sentence=gold_sentence(doc))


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


def doc_to_episode(doc: Doc, raw_text: bool = False) -> Episode:
    def sentences(group: str, spans: Sequence[Span]) -> list[Sentence]:
        return [
            to_sentence(x, (s for s in spans if x.start <= s.start < x.end), raw_text=raw_text)
            for x in doc.spans[group]
        ]

    support = sentences(SUPPORT, list(doc.spans[SUPPORT_MENTIONS]))
    return Episode(support, sentences(QUERY, doc.ents), dict(doc.spans[SUPPORT].attrs["names"]))
