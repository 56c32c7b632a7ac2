"""One tagged text in each of the output formats."""

import regex
from spacy.tokens import Doc

from ..data.formats import inline
from ..data.records import Mark, Record
from ..data.rows import Row
from .tagged import Entity, entities

# What a terminal would obey: control characters, and the overrides of writing direction.
CONTROL = regex.compile(r"[^\P{Cc}\n\t]|[\p{Cs}\u2028-\u202e\u2066-\u2069]")
CLINGING = regex.compile(r"[\p{M}\u200c\u200d]*")
RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")


def _score(entity: Entity) -> Row:
    return {} if entity.score is None else {"score": round(entity.score, 4)}


def to_row(doc: Doc, row: Row) -> Row:
    """The row's own fields, with the entities as Prodigy's `spans`."""
    text = doc.text
    spans = [
        {"start": x.start, "end": x.end, "label": x.label, "text": x.text, **_score(x)}
        for x in entities(doc, text)
    ]
    return {**row, "text": text, "spans": spans}


def to_label_studio(doc: Doc, row: Row) -> Row:
    """A task with our guesses as predictions. Label Studio stores offsets in code points."""
    text = doc.text
    results = [
        {
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {"start": x.start, "end": x.end, "text": x.text, "labels": [x.label]},
            **_score(x),
        }
        for x in entities(doc, text)
    ]
    return {"data": {**row, "text": text}, "predictions": [{"result": results}]}


def to_inline(doc: Doc) -> str:
    text = doc.text
    marks = tuple(Mark(x.start, x.end, x.label) for x in entities(doc, text))
    return inline.write(Record(text.replace("\r", " ").replace("\n", " "), marks))


def to_masked(doc: Doc) -> str:
    parts, done, text = [], 0, doc.text
    for entity in entities(doc, text):
        parts += [text[done : entity.start], f"[{entity.label}]"]
        done = entity.end
    return "".join(parts) + text[done:]


def to_highlighted(doc: Doc) -> str:
    """For a terminal. Control characters become spaces, and a letter keeps its marks."""
    text = CONTROL.sub(" ", doc.text)
    # Isolated, a label in Latin letters does not break a right-to-left line in two.
    label_form = "\u2068{}\u2069" if RIGHT_TO_LEFT.search(text) else "{}"
    parts, done = [], 0
    for entity in entities(doc, text):
        start, end = max(entity.start, done), CLINGING.match(text, entity.end).end()
        label = label_form.format(CONTROL.sub(" ", entity.label))
        parts += [text[done:start], f"\033[1;7m{text[start:end]}\033[0m \033[2m{label}\033[0m"]
        done = end
    return "".join(parts) + text[done:]
