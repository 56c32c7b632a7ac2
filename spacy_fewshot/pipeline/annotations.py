"""Writing what was found onto a Doc, and reading scores and exact ranges back."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from spacy.tokens import Doc, Span, SpanGroup

from ..data.overlaps import first_come
from .tokens import BEGIN, relies_on_tokens, split_tokens

# The labels of spaCy's stock pipelines: OntoNotes' eighteen, then those of other languages.
STOCK_LABELS = [
    *("CARDINAL", "DATE", "EVENT", "FAC", "GPE", "LANGUAGE", "LAW", "LOC", "MONEY", "NORP"),
    *("ORDINAL", "ORG", "PERCENT", "PERSON", "PRODUCT", "QUANTITY", "TIME", "WORK_OF_ART"),
    *("MISC", "PER"),
]
Overwrite = bool | Collection[str]


class Scored(NamedTuple):
    """A range of a Doc's characters."""

    start: int
    end: int
    label: str
    score: float


def _lookup(span: Span, name: str) -> Any:
    """What our groups hold on a span. Characters are compared, so merging tokens is safe."""
    extent = (span.start_char, span.end_char)
    for group in reversed(list(span.doc.spans.values())):
        if not group.attrs.get("fewshot") or len(group) != len(group.attrs.get(name, ())):
            continue
        i = bisect_left(group, extent, key=lambda s: (s.start_char, s.end_char))
        while i < len(group) and (group[i].start_char, group[i].end_char) == extent:
            if group[i].label == span.label:
                return group.attrs[name][i]
            i += 1
    return None


def read_score(span: Span) -> float | None:
    """The getter of `span._.fewshot_score`."""
    return _lookup(span, "scores")


def read_chars(span: Span) -> tuple[int, int]:
    """The getter of `span._.fewshot_chars`. A span that is not ours has its tokens' range."""
    start, end = _lookup(span, "chars") or (span.start_char, span.end_char)
    return start, end


def _blocked(doc: Doc) -> list[Span]:
    """Tokens that an earlier component ruled out as entities."""
    tags = doc.to_array(["ENT_IOB", "ENT_TYPE"])
    indices = ((tags[:, 0] == BEGIN) & (tags[:, 1] == 0)).nonzero()[0]
    return [doc[i : i + 1] for i in indices.tolist()]


def _is_ours_to_split(doc: Doc) -> bool:
    """No component but ours has annotated the Doc."""
    if relies_on_tokens(doc) or not all(x.attrs.get("fewshot") for x in doc.spans.values()):
        return False
    if not doc.has_annotation("ENT_IOB"):
        return True
    return bool(doc.spans) and not _blocked(doc) and None not in map(read_score, doc.ents)


def _covering(doc: Doc, found: Sequence[Scored]) -> list[Span]:
    return [doc.char_span(*x[:3], alignment_mode="expand") for x in found]  # type: ignore[misc]


def write_group(doc: Doc, key: str, found: Sequence[Scored], split: bool) -> list[Span]:
    """Returns the spans in the order of `found`. Of twins in tokens and label, one stays."""
    spans = _covering(doc, found)
    inexact = [x for x, s in zip(found, spans, strict=True) if x[:2] != (s.start_char, s.end_char)]
    if inexact and split and _is_ours_to_split(doc):
        split_tokens(doc, (edge for x in inexact for edge in x[:2]))
        spans = _covering(doc, found)
    kept: dict[tuple[int, int, str], tuple[Span, Scored]] = {}
    for span, x in zip(spans, found, strict=True):
        kept.setdefault((span.start, span.end, x.label), (span, x))
    ordered = [kept[place] for place in sorted(kept)]
    attrs = {
        "scores": [x.score for _, x in ordered],
        "chars": [[x.start, x.end] for _, x in ordered],
        "fewshot": True,
    }
    doc.spans[key] = SpanGroup(doc, name=key, spans=[span for span, _ in ordered], attrs=attrs)
    return [span for span, _ in kept.values()]


def write_ents(doc: Doc, spans: Sequence[Span], overwrite: Overwrite) -> None:
    """Add the first spans that do not overlap. An existing entity stays or goes whole."""
    existing = doc.ents
    blocked = _blocked(doc) if doc.has_annotation("ENT_IOB") else []
    firm: list[Span] = []
    weak: list[Span] = []
    for entity in existing:
        gives_way = overwrite if isinstance(overwrite, bool) else entity.label_ in overwrite
        (weak if gives_way else firm).append(entity)
    entities = list(first_come([*blocked, *firm, *spans, *weak], len(doc)))[len(blocked) :]
    for token in (token for entity in weak for token in entity):
        token.ent_id = token.ent_kb_id = 0  # set_ents would leave them to the next entity
    doc.set_ents(entities, blocked=blocked)
