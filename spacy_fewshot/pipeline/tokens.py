"""Splitting a Doc's tokens, and knowing when that would spoil another component's work."""

import weakref
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from spacy.tokens import Doc, Span, SpanGroup

TAGS = ("TAG", "POS", "MORPH", "LEMMA")
# In these languages the tokenizer itself sets the tags.
TAGGING_TOKENIZERS = ("ja", "ko")
INHERITED = (*TAGS, "ENT_IOB", "ENT_TYPE", "ENT_ID", "ENT_KB_ID", "SENT_START")
DOC_FIELDS = (
    *("cats", "sentiment", "has_unknown_spaces", "user_data"),
    *("user_hooks", "user_span_hooks", "user_token_hooks"),
)
INSIDE, BEGIN = 1, 3


def _is_metadata(value: object) -> bool:
    """An id or a source, as opposed to what may hold spans or a value for each token."""
    if isinstance(value, dict):
        return all(map(_is_metadata, value.values()))
    if isinstance(value, list | tuple):
        return all(isinstance(item, str) for item in value)
    return value is None or isinstance(value, str | int | float)


def _annotated(doc: Doc, names: Iterable[str]) -> list[str]:
    """spaCy says that any Doc of one token has its sentences marked."""
    return [x for x in names if doc.has_annotation(x) and (x != "SENT_START" or len(doc) > 1)]


def relies_on_tokens(doc: Doc) -> bool:
    """Whether it has tags, a parse, sentences, a tensor or user data that follow its tokens."""
    tags = () if doc.lang_ in TAGGING_TOKENIZERS else TAGS
    return (
        doc.tensor.size > 0
        or bool(_annotated(doc, (*tags, "DEP", "SENT_START")))
        # The key of an extension's value is ("._.", name, start, end), with no start for the Doc's.
        or any(
            isinstance(key, tuple) and any(x is not None for x in key[2:]) for key in doc.user_data
        )
        or not _is_metadata(doc.user_data)
    )


def split_tokens(doc: Doc, offsets: Iterable[int]) -> None:
    """Make tokens end at these character offsets. The Doc must have no parse and no tensor.

    Entities and span groups keep their characters, and each part has the tags of the whole.
    `Doc.retokenize` would leave span groups behind, and takes a pass over the Doc for each split.
    """
    starts, lengths, spaces = doc.to_array(["IDX", "LENGTH", "SPACY"]).T.tolist()
    cuts = defaultdict(list)
    for offset in sorted(set(offsets)):
        i = bisect_right(starts, offset) - 1
        if i >= 0 and 0 < offset - starts[i] < lengths[i]:
            cuts[i].append(offset - starts[i])
    if not cuts:
        return
    words = [[token.text] for token in doc]
    for i, places in cuts.items():
        words[i] = [words[i][0][start:end] for start, end in pairwise([0, *places, None])]
    sizes = np.array([len(parts) for parts in words])
    firsts = np.concatenate([[0], sizes.cumsum()])
    is_spaced = np.zeros(firsts[-1], bool)
    is_spaced[firsts[1:] - 1] = spaces

    names: list[Any] = ["NORM", *_annotated(doc, INHERITED)]
    inherited: Any = doc.to_array(names).reshape(len(doc), -1).repeat(sizes, axis=0)
    fields = {name: getattr(doc, name) for name in DOC_FIELDS}
    groups = {key: (group.name, group.attrs, list(group)) for key, group in doc.spans.items()}
    # Tokens that the caller still holds point into the memory that the Doc is about to drop.
    weakref.finalize(doc, id, doc.mem)
    Doc.__init__(doc, doc.vocab, [word for parts in words for word in parts], is_spaced.tolist())

    is_part = (sizes > 1).repeat(sizes)
    is_later_part = is_part.copy()
    is_later_part[firsts[:-1]] = False
    for name, column in zip(names, inherited.T, strict=True):
        if name in ("NORM", "LEMMA"):
            column[is_part] = doc.to_array("NORM" if name == "NORM" else "ORTH")[is_part]
        elif name == "ENT_IOB":
            column[is_later_part & (column == BEGIN)] = INSIDE
        elif name == "SENT_START":
            column.view(np.int64)[is_later_part] = -1
    doc.from_array(names, inherited)
    for name, value in fields.items():
        setattr(doc, name, value)
    for key, (name, attrs, spans) in groups.items():
        moved = [
            Span(doc, firsts[s.start], firsts[s.end], s.label, kb_id=s.kb_id, span_id=s.id)
            for s in spans
        ]
        doc.spans[key] = SpanGroup(doc, name=name, attrs=attrs, spans=moved)
