"""What comes out of tagging: Docs with their rows, and entities on exact characters."""

from collections.abc import Iterable
from typing import NamedTuple

from spacy.tokens import Doc

from ..data.rows import Row

Tagged = Iterable[tuple[Doc, Row]]


class Entity(NamedTuple):
    start: int
    end: int
    label: str
    text: str
    score: float | None


def entities(doc: Doc, text: str) -> list[Entity]:
    """`doc.ents` on their exact characters. `text` is `doc.text`, which is slow to ask for."""
    found = []
    for span in doc.ents:
        start, end = span._.fewshot_chars
        found.append(Entity(start, end, span.label_, text[start:end], span._.fewshot_score))
    return found
