"""Writing what was found onto a Doc, and reading scores back."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from spacy.tokens import Doc, Span, SpanGroup

# The labels of spaCy's stock pipelines: OntoNotes' eighteen, then those of other languages.
STOCK_LABELS = [
    *("CARDINAL", "DATE", "EVENT", "FAC", "GPE", "LANGUAGE", "LAW", "LOC", "MONEY", "NORP"),
    *("ORDINAL", "ORG", "PERCENT", "PERSON", "PRODUCT", "QUANTITY", "TIME", "WORK_OF_ART"),
    *("MISC", "PER"),
]
Overwrite = bool | Collection[str]


class Scored(NamedTuple):
    """A range of a Doc's tokens."""

    start: int
    end: int
    label: str
    score: float


def write_group(doc: Doc, key: str, found: Sequence[Scored]) -> None:
    found = sorted(found)
    spans = [Span(doc, start, end, label) for start, end, label, _ in found]
    attrs = {"scores": [span.score for span in found], "fewshot": True}
    doc.spans[key] = SpanGroup(doc, name=key, spans=spans, attrs=attrs)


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
    return [doc[i : i + 1] for i in ((tags[:, 0] == 3) & (tags[:, 1] == 0)).nonzero()[0].tolist()]


def write_ents(doc: Doc, found: Sequence[Scored], overwrite: Overwrite, longest: bool) -> None:
    """Add the best spans that do not overlap. An existing entity stays or goes whole."""
    existing = doc.ents
    blocked = _blocked(doc) if doc.has_annotation("ENT_IOB") else []

    def gives_way(entity: Span) -> bool:
        return overwrite if isinstance(overwrite, bool) else entity.label_ in overwrite

    taken = bytearray(len(doc))  # 1 for what stays, 2 for ours
    for span in [*(entity for entity in existing if not gives_way(entity)), *blocked]:
        taken[span.start : span.end] = b"\1" * len(span)
    ours = []
    for start, end, label, _ in sorted(
        found, key=lambda s: ((s.start - s.end) * longest, -s.score, s)
    ):
        if not any(taken[start:end]):
            taken[start:end] = b"\2" * (end - start)
            ours.append(Span(doc, start, end, label))
    kept = [entity for entity in existing if 2 not in taken[entity.start : entity.end]]
    doc.set_ents([*kept, *ours], blocked=blocked)
